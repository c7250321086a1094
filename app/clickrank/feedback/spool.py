"""Copies of the ranks that wait for the disk, in shared memory that outlives a killed worker.

A spool is a mapped file that its worker keeps locked. It begins with the number of its bytes in
use, and the number that it was offered. Then come groups of lines, each after an empty line: the
hour and header of a segment, and the ranks that belong in it.
"""

import errno
import fcntl
import json
import mmap
import os
import struct
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import xxhash
from pydantic_core import to_json

from clickrank.feedback.segments import HOUR, Stream, find_segments

SPOOL_BYTES = 2 << 20
SUFFIX = ".clickrank-spool"
SIZES = struct.Struct("qq")

Append = Callable[[bytes, int, dict[str, Any]], None]
"""`SegmentWriter.append`."""


class Spool:
    """For one thread at a time."""

    _used: int
    _offered: int
    _group: tuple[int, dict[str, Any]] | None

    def __init__(self, log_folder: Path) -> None:
        self._log_folder = log_folder
        self._path, self._memory = _create(log_folder)
        self.clear()

    def add(self, line: bytes, hour: int, header: dict[str, Any]) -> None:
        """A line that does not fit is passed over."""
        group = hour, header
        if group != self._group:
            line = b"\n" + to_json(group) + b"\n" + line
        end = self._used + len(line)
        if end <= SPOOL_BYTES:
            self._memory[self._used : end] = line
            self._used, self._group = end, group
        self._offered += len(line)
        self._memory[: SIZES.size] = SIZES.pack(self._used, self._offered)

    def clear(self) -> None:
        self._used, self._offered, self._group = SIZES.size, 0, None
        self._memory[: SIZES.size] = SIZES.pack(self._used, self._offered)

    def renew_if_removed(self) -> None:
        """For an empty spool. Nobody could recover one whose file a cleaner has deleted."""
        if not os.access(self._path, os.F_OK):
            with suppress(OSError):
                self._path, self._memory = _create(self._log_folder)
                self.clear()

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        self._memory.close()


def recover(log_folder: Path, append: Append) -> None:
    """Hand over the ranks that dead workers of this log left, and delete their spools."""
    for path in (path for home in _homes() for path in home.glob(f"*{SUFFIX}")):
        with suppress(BlockingIOError, FileNotFoundError, PermissionError):
            if path.lstat().st_uid == os.getuid():
                _drain(path, log_folder, append)


def _drain(path: Path, log_folder: Path, append: Append) -> None:
    with path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        content = path.read_bytes()  # By name, as another worker may have just drained it.
        used, offered = SIZES.unpack_from(content)
        groups = content[SIZES.size : used].strip()
        if groups and not path.name.startswith(_prefix(log_folder)):
            return
        for group in filter(None, groups.split(b"\n\n")):
            place, *lines = group.split(b"\n")
            hour, header = json.loads(place)
            if missing := _not_in_log(lines, log_folder, hour, offered):
                append(b"\n".join(missing) + b"\n", hour, header)
        path.unlink()


def _not_in_log(lines: list[bytes], log_folder: Path, hour: int, tail_bytes: int) -> list[bytes]:
    """A worker killed between writing and clearing its spool left them at the end of a segment."""
    for segment in find_segments(log_folder):
        if (segment.stream, segment.start) == (Stream.RANKS, hour * HOUR):
            with segment.path.open("rb") as file:
                file.seek(max(file.seek(0, os.SEEK_END) - tail_bytes, 0))
                written = set(file.read(tail_bytes).split(b"\n")[:-1])
            lines = [line for line in lines if line not in written]
    return lines


def _create(log_folder: Path) -> tuple[Path, mmap.mmap]:
    """The zeros are written out, so that a folder that fills later cannot fault the mapping."""
    for home in _homes():
        with (
            suppress(OSError),
            tempfile.NamedTemporaryFile(prefix=_prefix(log_folder), dir=home) as file,
        ):
            file.write(bytes(SPOOL_BYTES))
            file.flush()
            fcntl.flock(file, fcntl.LOCK_EX)  # The mapping inherits the lock.
            os.link(file.name, file.name + SUFFIX)
            return Path(file.name + SUFFIX), mmap.mmap(file.fileno(), SPOOL_BYTES)
    raise OSError(errno.ENOSPC, "neither /dev/shm nor $TMPDIR has room: free 2 MB for each worker")


def _homes() -> list[Path]:
    """Memory first, which cannot stall as a disk can."""
    return [Path("/dev/shm"), Path(os.environ.get("TMPDIR") or "/tmp")]


def _prefix(log_folder: Path) -> str:
    return f"{xxhash.xxh3_64_hexdigest(bytes(log_folder.resolve()))}-"
