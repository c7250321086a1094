"""Telling formats apart by their content, and making a `Log` of what a caller has."""

import codecs
import io
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from clickrank.errors import LogError
from clickrank.logs.delta import without_removed
from clickrank.logs.files import PARQUET_MAGIC, File, find_files, temporary_copy
from clickrank.logs.formats.delimited import DelimitedSource
from clickrank.logs.formats.frames import FrameSource
from clickrank.logs.formats.json_array import array_as_lines
from clickrank.logs.formats.json_lines import JsonLinesSource
from clickrank.logs.formats.partitions import with_partitions
from clickrank.logs.formats.source import Source
from clickrank.logs.formats.text import TextFile
from clickrank.logs.log import Log
from clickrank.logs.options import ReadOptions

DEFAULT_OPTIONS = ReadOptions()
START_BYTES = 4096
FOREIGN_FORMATS = {
    rb"\xfd7zXZ": "is an xz archive: unpack it, or use gzip or zstd",
    rb"(?s).{257}ustar": "is a tar archive: unpack it, and name the folder",
    rb"ARROW1|Obj\x01|SQLite format|ORC\x00": "is in a format that is not read: save it as Parquet",
    rb"```": "starts with a code fence: delete the lines with ```",
}
LABEL = rb"(?:#.*\s+)*[-+]?\d(?:\.\d+)?"
LEARNERS_FORMATS = {
    "Vowpal Wabbit": LABEL
    + rb"(?: [\d.]+){0,2} [^\s|,;]*\|(?:[^\s|]+ [^\s|]| [^|\n]*\w:[-.]?\d[^:|\n]*[ \r\n]"
    + rb"| [^\s|]+ [^|\n]+\n)",
    "LIBSVM": LABEL + rb"(?:[ \t]qid:\d+)?[ \t]+\d+:[-+.\de:]+(?:\s+\d+:| *[\r\n#])",
}
WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
ARRAY_START = re.compile(rb"\s*\[\s*[{\]]")
JSON_START = re.compile(rb'\s*+(//.*+\s*+)*+\{\s*["}]')


def open_log(sources: Sequence[str], options: ReadOptions = DEFAULT_OPTIONS) -> Log:
    """The log in these files, folders, globs or S3 URLs; `-` is standard input."""
    with ExitStack() as cleanup:
        files = [file for source in sources for file in find_files(str(source), cleanup)]
        files = without_removed(files)
        opened = [
            with_partitions(source, file.name)
            for file in files
            if (source := _open_file(file, options, cleanup))
        ]
        if not opened:
            raise LogError(f"{files[0].name}: the file is empty." if files else "no file is named.")
        return Log(opened, options, len(files) - len(opened), cleanup.pop_all())


def log_of_frame(frame: Any, options: ReadOptions = DEFAULT_OPTIONS) -> Log:
    """The log in a data frame, an Arrow table, a dict of columns, a list of dicts or a matrix."""
    return Log([FrameSource(frame)], options)


def _open_file(file: File, options: ReadOptions, cleanup: ExitStack) -> Source | None:
    """None for an empty file."""
    start = TextFile(file).start(START_BYTES)
    if start.startswith(PARQUET_MAGIC) and not start[4:5].isalnum():
        return _open_parquet(file, cleanup)
    if start.startswith(WORKBOOK_STARTS):
        return _open_workbook(file, options, cleanup)
    text = TextFile.of(file, options.encoding)
    if text.encoding:
        start = text.start(START_BYTES)
    start = start.removeprefix(codecs.BOM_UTF8)
    _refuse_foreign(file, start, options)
    if len(start) < 4000 and not start.strip():
        return None
    if ARRAY_START.match(start):
        return _open_converted(file, array_as_lines(text), JsonLinesSource, cleanup)
    return JsonLinesSource(text) if JSON_START.match(start) else DelimitedSource(text, options)


def _refuse_foreign(file: File, start: bytes, options: ReadOptions) -> None:
    for pattern, fault in FOREIGN_FORMATS.items():
        if re.match(pattern, start):
            raise LogError(f"{file.name}: {fault}.")
    for name, pattern in LEARNERS_FORMATS.items():
        if not options.delimiter and re.match(pattern, start):
            raise LogError(
                f"{file.name}: is in {name} format, which is not read: write it as CSV or JSON "
                "Lines with a column for each feature. If it is a plain table, pass --delimiter."
            )


def _open_workbook(file: File, options: ReadOptions, cleanup: ExitStack) -> Source | None:
    from clickrank.logs.formats.workbook import sheet_as_csv

    reader = partial(DelimitedSource, options=replace(options, delimiter=",", quotes="double"))
    return _open_converted(file, sheet_as_csv(file, options.sheet), reader, cleanup)


def _open_converted(
    file: File, content: bytes, reader: Callable[[TextFile], Source], cleanup: ExitStack
) -> Source | None:
    """A file's content in another format. The file itself is still the log's input."""
    if not content:
        return None
    source = reader(TextFile(temporary_copy(file.name, io.BytesIO(content), cleanup)))
    source.file = file
    return source


def _open_parquet(file: File, cleanup: ExitStack) -> Source:
    from clickrank.logs.formats.parquet import ParquetSource  # Slow to import.

    if file.codec is None:
        return ParquetSource(file)
    with file.open() as raw, file.decompressed(raw) as stream:
        return ParquetSource(temporary_copy(file.name, stream, cleanup))
