"""From what a user names (paths, folders, globs, S3 URLs, standard input) to files of bytes."""

import glob
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import xxhash
from isal import igzip, isal_zlib

from clickrank.buckets import SCHEME
from clickrank.errors import LogError
from clickrank.logs.limits import MAX_LINE_BYTES, line_too_long
from clickrank.logs.naming import is_log, is_match, natural_order, workbook_and_export
from clickrank.logs.remote import RemoteObject, find_objects

SMALL_BYTES = 8 << 20
"""Up to this size, reading everything is better than judging by a part."""
STANDARD_INPUT = "-"
CODECS = {"gzip": rb"\x1f\x8b", "zstd": rb"\x28\xb5\x2f\xfd", "bz2": rb"BZh[1-9]1AY"}
"""How each kind of archive starts."""
ARCHIVE_ERRORS: tuple[Any, ...] = (OSError, EOFError, isal_zlib.error, pa.ArrowInvalid)
PARQUET_MAGIC = b"PAR1"
FINGERPRINT_PIECES, FINGERPRINT_PIECE_BYTES = 16, 1 << 16


@dataclass(frozen=True)
class File:
    name: str
    """As messages show it."""
    location: str
    size: int
    remote: RemoteObject | None = None

    @property
    def is_remote(self) -> bool:
        return self.remote is not None

    def open(self) -> BinaryIO:
        return self.remote.open() if self.remote else Path(self.location).open("rb")

    def open_for_arrow(self) -> Any:
        """A local file that Arrow's threads can read without Python."""
        return self.open() if self.is_remote else pa.OSFile(os.fsencode(self.location))

    @cached_property
    def codec(self) -> str | None:
        with self.open() as stream:
            return _codec_of(stream.read(8))

    @contextmanager
    def decompressed(self, raw: BinaryIO) -> Iterator[Any]:
        """The content of the opened file."""
        if self.codec is None:
            yield raw
            return
        try:
            # ISA-L is twice as quick as Arrow's zlib.
            is_gzip = self.codec == "gzip"
            with (
                igzip.open(raw) if is_gzip else pa.CompressedInputStream(raw, self.codec) as stream
            ):
                yield stream
        except ARCHIVE_ERRORS as error:
            fault = f"the {self.codec} archive is truncated or damaged ({error})"
            raise LogError(f"{self.name}: {fault}: copy it again.") from None

    def fingerprint(self) -> str:
        """A hash of the size and of pieces spread over the file: all of it, up to a megabyte."""
        digest = xxhash.xxh3_128(str(self.size).encode())
        last = max(self.size - FINGERPRINT_PIECE_BYTES, 0)
        with self.open() as stream:
            for start in np.linspace(0, last, FINGERPRINT_PIECES if last else 1):
                stream.seek(int(start))
                digest.update(stream.read(FINGERPRINT_PIECE_BYTES))
        return digest.hexdigest()


def find_files(source: str, cleanup: ExitStack) -> list[File]:
    """The files that one argument names, in natural order. Pipes are copied, to be read again."""
    if source == STANDARD_INPUT:
        return [temporary_copy("standard input", sys.stdin.buffer, cleanup)]
    files = _remote_files(source) if source.startswith(SCHEME) else _local_files(source, cleanup)
    if not files:
        raise LogError(
            f"{source}: holds no CSV, TSV, Parquet or JSON Lines files, and no workbook."
        )
    if twins := workbook_and_export([file.name for file in files]):
        raise LogError(
            f"{' and '.join(twins)} may hold the same rows: remove one, or name the files to read."
        )
    return sorted(files, key=lambda file: natural_order(file.name))


def temporary_copy(name: str, stream: BinaryIO, cleanup: ExitStack) -> File:
    """A temporary copy of a stream, which lasts until the cleanup."""
    start = stream.read(MAX_LINE_BYTES + 1)
    is_text = not (_codec_of(start) or start.startswith(PARQUET_MAGIC))
    if is_text and len(start) > MAX_LINE_BYTES and not re.search(rb"[\r\n]", start):
        raise line_too_long(f"{name}, line 1")
    path = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="clickrank-")), "log")
    with path.open("wb") as copy:
        copy.write(start)
        shutil.copyfileobj(stream, copy)
    return File(name, str(path), path.stat().st_size)


def _codec_of(start: bytes) -> str | None:
    return next((codec for codec, magic in CODECS.items() if re.match(magic, start)), None)


def _local_files(source: str, cleanup: ExitStack) -> list[File]:
    path = Path(source).expanduser()
    if source and path.exists():
        return _files_at(path, cleanup)
    matches = glob.glob(str(path), recursive=True) if source else []  # noqa: PTH207
    if not matches:
        raise LogError(f"{source}: there is no such file or folder.")
    visible = (match for match in map(Path, matches) if is_match(match, path))
    return list(dict.fromkeys(file for match in visible for file in _files_at(match, cleanup)))


def _files_at(path: Path, cleanup: ExitStack) -> list[File]:
    paths: Iterable[Path] = [path]
    if path.is_dir():
        inside = (entry for entry in path.rglob("*") if is_log(entry.relative_to(path)))
        paths = filter(Path.is_file, inside)
    elif not path.is_file():
        with path.open("rb") as pipe:
            return [temporary_copy(str(path), pipe, cleanup)]
    return [File(str(each), str(each.absolute()), each.stat().st_size) for each in paths]


def _remote_files(url: str) -> list[File]:
    return [File(each.url, each.url, each.size, each) for each in find_objects(url)]
