"""Parquet, read in batches of bounded size whatever the size of its row groups."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from clickrank.errors import LogError
from clickrank.logs.files import File
from clickrank.logs.formats.nested import has_map
from clickrank.logs.formats.source import ParseJob, RawRows, Selection, Windows
from clickrank.logs.formats.typed import FEWEST_PART_ROWS, HEAD_ROWS, TypedSource
from clickrank.machine import threads

BUFFER_BYTES = 1 << 16
SMALL_DICTIONARY_BYTES = 1 << 16
CHEAP_CELLS = 8_000_000


class ParquetSource(TypedSource):
    file: File

    def __init__(self, file: File) -> None:
        self.file, self.name, self.size = file, file.name, file.size
        with self._open() as reader:
            schema, metadata = _schema(reader), reader.metadata
            maps = [field.name for field in schema if has_map(field.type)]
            batches = reader.iter_batches(FEWEST_PART_ROWS, columns=maps) if maps else ()
            self._set_schema(schema, map(pa.table, batches))
            self._is_recast = schema != reader.schema_arrow
        groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
        self._group_starts = np.cumsum([0, *(group.num_rows for group in groups)])
        self.row_count = int(self._group_starts[-1])
        self._row_bytes = _bytes_a_row(groups[0]) if groups else 0
        self._dictionary_columns = _small_dictionaries(groups[0], self.schema) if groups else []

    def parts(self, selection: Selection) -> Iterator[ParseJob]:
        coded = self._dictionary_columns if selection.columns is not None else []
        with self._open(coded) as reader:
            for group in range(len(self._group_starts) - 1):
                yield from self._parts_of_group(reader, group, selection)

    def head(self) -> RawRows:
        windows = Windows((0.0,), (HEAD_ROWS / max(self.row_count, 1),))
        for parse in self.parts(Selection(windows)):
            return parse()
        return self._rows(self.schema.empty_table(), 0, windows)

    def affordable(self, windows: Windows, quick: bool) -> Windows:
        """A row costs as much as all before it in its group, so windows move to groups' starts."""
        groups = len(self._group_starts) - 1
        if self.row_count * len(self.schema) <= CHEAP_CELLS or (groups < 8 and not quick):
            return windows
        starts, stops = (
            self._group_starts[:-1] / self.row_count,
            self._group_starts[1:] / self.row_count,
        )
        nearest = np.searchsorted(starts, windows.starts, "right") - 1
        if quick:
            nearest = nearest[np.arange(len(nearest)) // 4 * 4]
        shares = np.bincount(nearest, np.subtract(windows.stops, windows.starts), groups)
        used = np.flatnonzero(shares)
        spans = [(starts[at], min(starts[at] + shares[at], stops[at])) for at in used]
        if not quick and windows.stops[-1] == 1:
            spans[-1] = (max(starts[used[-1]], 1 - shares[used[-1]]), 1.0)
        return Windows(*zip(*spans, strict=True))

    def _parts_of_group(
        self, reader: pq.ParquetFile, group: int, selection: Selection
    ) -> Iterator[ParseJob]:
        first, stop = map(int, self._group_starts[group : group + 2])
        total, windows = self.row_count, selection.windows
        columns = self._top_level_columns(selection.columns)
        step = self._rows_per_part(selection.columns)
        needed = [end * total - first for start, end in windows if start * total < stop]
        step = min(step, max(int(max(needed, default=0)) + 2, 1))
        batches = reader.iter_batches(step, [group], columns, use_threads=threads() > 1)
        while first < stop and windows.touch(first / total, stop / total):
            table = pa.Table.from_batches([next(batches)])
            if self._is_recast:
                table = table.cast(pa.schema(map(self.schema.field, table.column_names)))
            if windows.touch(first / total, (first + table.num_rows) / total):
                yield partial(self._rows, table, first, windows)
            first += table.num_rows

    def _top_level_columns(self, columns: Sequence[str] | None) -> list[str] | None:
        """The top-level columns that hold these."""
        if columns is None:
            return None
        nested = set(columns) - set(self.schema.names)
        holders = {name for name in self.schema.names for each in nested if each.startswith(name)}
        return [name for name in self.schema.names if name in {*columns, *holders}]

    @contextmanager
    def _open(self, coded: Sequence[str] = ()) -> Iterator[pq.ParquetFile]:
        try:
            with self.file.open_for_arrow() as stream:
                yield pq.ParquetFile(
                    stream,
                    read_dictionary=coded,
                    buffer_size=BUFFER_BYTES,
                    coerce_int96_timestamp_unit="us",  # Nanoseconds overflow after 2262.
                    pre_buffer=self.file.is_remote,
                )
        except (pa.ArrowException, OSError) as error:
            cause = str(error).partition("\n")[0][:200]
            raise LogError(
                f"{self.name}: the Parquet file is truncated or damaged ({cause}): copy it again."
            ) from None


def _bytes_a_row(group: pq.RowGroupMetaData) -> float:
    """Packed values take less room in the file than the four bytes or more that they unpack to."""
    chunks = map(group.column, range(group.num_columns))
    size = sum(max(chunk.total_uncompressed_size, 4 * chunk.num_values) for chunk in chunks)
    return float(size / max(group.num_rows, 1))


def _schema(reader: pq.ParquetFile) -> pa.Schema:
    """Spark, Hive and Impala write INT96 times in UTC, but Arrow gives them no zone."""
    paths = [f"{column.path}." for column in reader.schema if column.physical_type == "INT96"]
    return pa.schema(
        _in_utc(field) if any(path.startswith(f"{field.name}.") for path in paths) else field
        for field in reader.schema_arrow
    )


def _in_utc(field: pa.Field) -> pa.Field:
    kind = field.type
    if pa.types.is_struct(kind):
        kind = pa.struct(map(_in_utc, kind))
    elif pa.types.is_map(kind):
        kind = pa.map_(kind.key_field, _in_utc(kind.item_field))
    elif pa.types.is_timestamp(kind):
        kind = pa.timestamp(kind.unit, kind.tz or "UTC")
    return field.with_type(kind)


def _small_dictionaries(group: pq.RowGroupMetaData, schema: pa.Schema) -> list[str]:
    """Text columns with few values, each of which then needs hashing only once a batch."""
    texts = {field.name for field in schema if field.type in (pa.string(), pa.large_string())}
    chunks = map(group.column, range(group.num_columns))
    return [
        chunk.path_in_schema
        for chunk in chunks
        if chunk.path_in_schema in texts
        and chunk.has_dictionary_page
        and chunk.data_page_offset - chunk.dictionary_page_offset < SMALL_DICTIONARY_BYTES
    ]
