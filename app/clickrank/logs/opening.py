"""Telling formats apart by their content, and making a `Log` of what a caller has."""

import codecs
import re
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from clickrank.errors import LogError
from clickrank.logs.files import PARQUET_MAGIC, File, find_files, temporary_copy
from clickrank.logs.formats.delimited import DelimitedSource
from clickrank.logs.formats.frames import FrameSource
from clickrank.logs.formats.json_lines import JsonLinesSource
from clickrank.logs.formats.source import Source
from clickrank.logs.formats.text import TextFile
from clickrank.logs.log import Log
from clickrank.logs.options import ReadOptions

DEFAULT_OPTIONS = ReadOptions()
START_BYTES = 4096
FOREIGN_FORMATS = {
    rb"PK\x03\x04": "is a zip archive or an Excel workbook: unpack it, or save the sheet as CSV",
    rb"\xd0\xcf\x11\xe0": "is an Excel workbook: save the sheet as CSV",
    rb"\xfd7zXZ": "is an xz archive: unpack it, or use gzip or zstd",
    rb"(?s).{257}ustar": "is a tar archive: unpack it, and name the folder",
    rb"ARROW1|Obj\x01|SQLite format|ORC\x00": "is in a format that is not read: save it as Parquet",
    rb"\s*\[\s*[{\]]": "is one JSON array: write JSON Lines, an object a line (jq -c '.[]')",
    rb"```": "starts with a code fence: delete the lines with ```",
}
JSON_START = re.compile(rb'\s*+(//.*+\s*+)*+\{\s*["}]')


def open_log(sources: Sequence[str], options: ReadOptions = DEFAULT_OPTIONS) -> Log:
    """The log in these files, folders, globs or S3 URLs; `-` is standard input."""
    with ExitStack() as cleanup:
        files = [file for source in sources for file in find_files(str(source), cleanup)]
        opened = [source for file in files if (source := _open_file(file, options, cleanup))]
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
    text = TextFile.of(file, options.encoding)
    if text.encoding and not start.startswith(b"PK"):
        start = text.start(START_BYTES)
    start = start.removeprefix(codecs.BOM_UTF8)
    for pattern, fault in FOREIGN_FORMATS.items():
        if re.match(pattern, start):
            raise LogError(f"{file.name}: {fault}.")
    if len(start) < 4000 and not start.strip():
        return None
    return JsonLinesSource(text) if JSON_START.match(start) else DelimitedSource(text, options)


def _open_parquet(file: File, cleanup: ExitStack) -> Source:
    from clickrank.logs.formats.parquet import ParquetSource  # Slow to import.

    if file.codec is None:
        return ParquetSource(file)
    with file.open() as raw, file.decompressed(raw) as stream:
        return ParquetSource(temporary_copy(file.name, stream, cleanup))
