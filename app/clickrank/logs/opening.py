"""Telling formats apart by their content, and making a `Log` of what a caller has."""

import codecs
import re
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from clickrank.errors import LogError
from clickrank.logs.files import ARCHIVE_ERRORS, PARQUET_MAGIC, File, find_files, spooled
from clickrank.logs.formats.delimited import Delimited
from clickrank.logs.formats.frames import Frame
from clickrank.logs.formats.json_lines import JsonLines
from clickrank.logs.formats.source import Source
from clickrank.logs.formats.text import Text
from clickrank.logs.log import Log
from clickrank.logs.options import ReadOptions

DEFAULT_OPTIONS = ReadOptions()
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
    return Log([Frame(frame)], options)


def _open_file(file: File, options: ReadOptions, cleanup: ExitStack) -> Source | None:
    """None for an empty file."""
    with Text(file, None).open() as (read, _):
        start = read(4096)
    if start.startswith(PARQUET_MAGIC) and not start[4:5].isalnum():
        from clickrank.logs.formats.parquet import (
            Parquet,  # Slow to import, and text has no need of it.
        )

        return Parquet(_unpacked(file, cleanup) if file.codec else file)
    text = Text.of(file, options.encoding)
    if text.encoding and not start.startswith(b"PK"):
        with text.open() as (read, _):
            start = read(4096)
    start = start.removeprefix(codecs.BOM_UTF8)
    for pattern, fault in FOREIGN_FORMATS.items():
        if re.match(pattern, start):
            raise LogError(f"{file.name}: {fault}.")
    if len(start) < 4000 and not start.strip():
        return None
    return JsonLines(text) if JSON_START.match(start) else Delimited(text, options)


def _unpacked(file: File, cleanup: ExitStack) -> File:
    with file.open() as packed, file.unpacking(packed) as stream:
        try:
            return spooled(file.name, stream, cleanup)
        except ARCHIVE_ERRORS as error:
            raise file.damaged(error) from None
