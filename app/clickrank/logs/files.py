"""From what a user names (paths, folders, globs, S3 URLs, standard input) to files of bytes."""

import fnmatch
import glob
import io
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import numpy as np
import pyarrow as pa
import xxhash
from isal import igzip, isal_zlib

from clickrank.buckets import SCHEME, open_bucket, reaching, split_url
from clickrank.errors import LogError
from clickrank.logs.limits import MAX_LINE_BYTES, line_too_long

if TYPE_CHECKING:
    from obstore.store import S3Store

SMALL_BYTES = 8 << 20
"""Up to this size, reading everything is better than judging by a part."""
STANDARD_INPUT = "-"
CODECS = {"gzip": rb"\x1f\x8b", "zstd": rb"\x28\xb5\x2f\xfd", "bz2": rb"BZh[1-9]1AY"}
"""How each kind of archive starts."""
ARCHIVE_ERRORS: tuple[Any, ...] = (OSError, EOFError, isal_zlib.error, pa.ArrowInvalid)
PARQUET_MAGIC = b"PAR1"
LOG_NAME = re.compile(
    r"(?!readme|license)([^.]+|.+\.(csv|tsv|txt|jsonl?|ndjson|parquet|pq|log))(\.(gz|zstd?|bz2))?",
    re.IGNORECASE,
)
REMOTE_BUFFER_BYTES = 1 << 20
FINGERPRINT_PIECES, FINGERPRINT_PIECE_BYTES = 16, 1 << 16


@dataclass(frozen=True)
class File:
    name: str
    """As messages show it."""
    location: str
    size: int

    @property
    def is_remote(self) -> bool:
        return self.location.startswith(SCHEME)

    def open(self) -> BinaryIO:
        if self.is_remote:
            return cast(BinaryIO, io.BufferedReader(_RemoteFile(self), REMOTE_BUFFER_BYTES))
        return Path(self.location).open("rb")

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
        raise LogError(f"{source}: holds no CSV, TSV, Parquet or JSON Lines files.")
    return sorted(files, key=lambda file: _natural_order(file.name))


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
    visible = (Path(match) for match in matches if not _is_hidden(Path(match).name))
    return list(dict.fromkeys(file for match in visible for file in _files_at(match, cleanup)))


def _files_at(path: Path, cleanup: ExitStack) -> list[File]:
    paths: Iterable[Path] = [path]
    if path.is_dir():
        inside = (entry for entry in path.rglob("*") if _is_log(entry.relative_to(path)))
        paths = filter(Path.is_file, inside)
    elif not path.is_file():
        with path.open("rb") as pipe:
            return [temporary_copy(str(path), pipe, cleanup)]
    return [File(str(each), str(each.absolute()), each.stat().st_size) for each in paths]


def _remote_files(url: str) -> list[File]:
    bucket, key = split_url(url)
    store = open_bucket(bucket)
    with reaching(url, LogError):
        sizes = _remote_sizes(store, key)
    urls = {f"{SCHEME}{bucket}/{path}": size for path, size in sizes.items()}
    return [File(name, name, size) for name, size in urls.items()]


def _remote_sizes(store: "S3Store", key: str) -> dict[str, int]:
    """The objects that a key names: as a glob, as a folder, or as itself."""
    fixed = re.split(r"[*?]", key)[0]
    folder = key.rstrip("/") if fixed == key else fixed.rpartition("/")[0]
    sizes = {entry["path"]: entry["size"] for entry in store.list(folder or None).collect()}
    if fixed != key:
        paths = [path for path in fnmatch.filter(sizes, key) if not _is_hidden(PurePath(path).name)]
    elif sizes or folder != key or not key:
        paths = [path for path in sizes if _is_log(PurePath(path).relative_to(folder))]
    else:
        return {key: store.head(key)["size"]}
    return {path: sizes[path] for path in paths}


def _is_log(path: PurePath) -> bool:
    """Whether a file in a folder is part of the log, unlike a README or a picture."""
    return not any(map(_is_hidden, path.parts)) and bool(LOG_NAME.fullmatch(path.name))


def _is_hidden(name: str) -> bool:
    """Like Spark's `_SUCCESS` and `.crc` files, and Excel's locks."""
    return name.startswith((".", "_", "~$"))


def _natural_order(name: str) -> str:
    """A key by which day_2 sorts before day_10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


class _RemoteFile(io.RawIOBase):
    """An S3 object. Each read is a request of its own, so no connection idles between them."""

    def __init__(self, file: File) -> None:
        bucket, self._key = split_url(file.location)
        self._store = open_bucket(bucket, patient=True)
        self._file = file
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        length = min(len(buffer), self._file.size - self._position)
        if length <= 0:
            return 0
        with reaching(self._file.name, LogError):
            content = self._store.get_range(self._key, start=self._position, length=length)
        memoryview(buffer).cast("B")[: len(content)] = memoryview(content)
        self._position += len(content)
        return len(content)
