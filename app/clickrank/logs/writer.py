"""Writing a table in the format that its file's name asks for, whole or not at all."""

import errno
import os
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pydantic_core
from isal import igzip

from clickrank.errors import OptionError
from clickrank.logs.formats.formulas import guarded
from clickrank.logs.formats.nested import has_map
from clickrank.logs.formats.text import joined
from clickrank.values.cells import as_text, decoded, is_numeric

CODECS = {".gz": "gzip", ".zst": "zstd"}
DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
JSON_SUFFIXES, PARQUET_SUFFIXES = (".jsonl", ".ndjson"), (".parquet", ".pq")
ROW_GROUP_BYTES = 32 << 20


class TableWriter(ABC):
    def __init__(self, stream: Any, path: Path) -> None:
        self._stream, self._path = stream, path

    def write(self, table: pa.Table) -> None:
        """Append rows. Every table has the columns of the first."""
        with _naming(self._path):
            self._write(table)

    @abstractmethod
    def _write(self, table: pa.Table) -> None: ...

    def close(self) -> None:  # noqa: B027
        """Write whatever was held back."""


@contextmanager
def table_writer(path: str | Path, inputs: Iterable[str | Path] = ()) -> Iterator[TableWriter]:
    """The file appears under its name only if the block ends without an error."""
    path = Path(path)
    _check_target(path, inputs)
    codec = CODECS.get(path.suffix.lower())
    suffix = (Path(path.stem) if codec else path).suffix.lower()
    if suffix not in (*DELIMITERS, *JSON_SUFFIXES, *PARQUET_SUFFIXES):
        raise OptionError(f"{path}: end the name in .csv, .tsv, .jsonl (or .gz too) or .parquet.")
    draft = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.part")
    stack = ExitStack()
    try:
        with _naming(path):
            stream = stack.enter_context(pa.OSFile(os.fsencode(draft), "wb"))
            if codec:
                stream = stack.enter_context(_packing(stream, codec))
        writer = _writer(stream, path, suffix)
        stack.callback(writer.close)
        yield writer
        with _naming(path):
            stack.close()
            draft.replace(path)
    finally:
        with suppress(OSError, pa.ArrowException):  # The first error is the one to report.
            stack.close()
        with suppress(OSError):
            draft.unlink()


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """The system's errors name no file, or the draft."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise OSError(error.errno or errno.EIO, f"cannot write {path}: {cause}") from None


def _check_target(path: Path, inputs: Iterable[str | Path]) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise OptionError(f"{path}: name a file in a local folder that exists.")
    if path.exists() and any(Path(each).exists() and path.samefile(each) for each in inputs):
        raise OptionError(f"{path}: is also an input, and is never written over: use another name.")


def _packing(stream: Any, codec: str) -> Any:
    if codec == "gzip":
        return igzip.IGzipFile("", "wb", fileobj=stream, mtime=0)
    return pa.CompressedOutputStream(stream, codec)


def _writer(stream: Any, path: Path, suffix: str) -> TableWriter:
    if suffix in DELIMITERS:
        return _DelimitedWriter(stream, path, DELIMITERS[suffix])
    return _JsonWriter(stream, path) if suffix in JSON_SUFFIXES else _ParquetWriter(stream, path)


class _DelimitedWriter(TableWriter):
    """Quotes a cell only where it must, which Arrow's own writer cannot."""

    def __init__(self, stream: Any, path: Path, delimiter: str) -> None:
        super().__init__(stream, path)
        self._delimiter, self._has_header = delimiter, False

    def _write(self, table: pa.Table) -> None:
        if not self._has_header:
            self._write_lines([guarded(pa.array([name])) for name in table.column_names])
            self._has_header = True
        for batch in table.to_batches(1 << 16):
            self._write_lines(list(map(_cell_text, batch.columns)))

    def _write_lines(self, columns: list[pa.Array]) -> None:
        if len(columns[0]):
            cells = [self._quoted(column) for column in columns]
            cells[-1] = pc.binary_join_element_wise(cells[-1], "", "\n", null_handling="replace")
            lines = pc.binary_join_element_wise(*cells, self._delimiter, null_handling="replace")
            self._stream.write(joined(lines))

    def _quoted(self, text: pa.Array) -> pa.Array:
        marks, content = f'"\r\n{self._delimiter}', joined(text).to_pybytes()
        if not any(mark in content for mark in marks.encode()):
            return text
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        return pc.if_else(pc.match_substring_regex(text, f"[{marks}]"), quoted, text)


class _JsonWriter(TableWriter):
    def _write(self, table: pa.Table) -> None:
        rows = _python_values(table, table.schema.types)
        self._stream.write(b"".join(_json(row) + b"\n" for row in rows))


class _ParquetWriter(TableWriter):
    def __init__(self, stream: Any, path: Path) -> None:
        super().__init__(stream, path)
        self._writer: Any = None
        self._waiting: list[pa.Table] = []

    def _write(self, table: pa.Table) -> None:
        self._waiting.append(table)
        if sum(each.get_total_buffer_size() for each in self._waiting) >= ROW_GROUP_BYTES:
            self._flush()

    def close(self) -> None:
        if self._waiting:
            self._flush()
        if self._writer:
            self._writer.close()

    def _flush(self) -> None:
        import pyarrow.parquet as pq

        table, self._waiting = pa.concat_tables(self._waiting), []
        # Dictionaries do most of the shrinking. Compression and statistics would double the time.
        options = {"compression": "none", "write_statistics": False}
        try:
            self._writer = self._writer or pq.ParquetWriter(self._stream, table.schema, **options)
        except pa.ArrowNotImplementedError as error:
            raise OptionError(f"Parquet cannot hold these rows ({error}): write .jsonl.") from None
        self._writer.write_table(table)


def _cell_text(cells: pa.Array) -> pa.Array:
    cells = decoded(cells)
    if pa.types.is_nested(cells.type):
        values = _python_values(cells, [cells.type])
        return pa.array([None if each is None else _json(each) for each in values], pa.string())
    return cells.cast(pa.string()) if is_numeric(cells.type) else guarded(as_text(cells))


def _python_values(cells: Any, types: Iterable[pa.DataType]) -> Any:
    """Maps become dicts. Asking Arrow for that is five times slower, even where there are none."""
    return cells.to_pylist(maps_as_pydicts="lossy" if any(map(has_map, types)) else None)


def _json(value: object) -> bytes:
    return pydantic_core.to_json(value, inf_nan_mode="null", bytes_mode="hex", fallback=str)
