"""The files of the feedback log.

A segment is JSON lines from one writer: a header, then records of one stream, ranks or events.
All its records fall within the hour that its name gives, so a join opens only what it needs.
"""

import os
import re
import secrets
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from functools import cache, partial
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from clickrank.store.disk import sync

FORMAT_VERSION = 2
HOUR = 3600
CLOCK_SKEW = 300
"""Seconds by which two replicas' clocks may differ, or one clock may be set back."""
HOUR_FORMAT = "%Y%m%dT%H"
SEGMENT_BYTES = 256 << 20
VERSIONS_AT_ONCE = 4
"""The two arms of a trial, and the versions that replace them."""
SEGMENT_NAME = re.compile(r"(ranks|events)-(\d{8}T\d\d)-\w+\.jsonl(\.gz|\.zst)?")


class Stream(StrEnum):
    RANKS = "ranks"
    EVENTS = "events"


@dataclass(frozen=True, order=True)
class Segment:
    start: float
    path: Path
    stream: Stream

    @property
    def name(self) -> str:
        """It stays the same when the file is moved or compressed."""
        return self.path.name.partition(".")[0]


def start_of(name: str) -> float:
    """Of the hour in a segment's name."""
    return _start(name.split("-")[1])


def segment_sizes(folder: Path) -> dict[Segment, int]:
    return {segment: segment.path.stat().st_size for segment in find_segments(folder)}


def find_segments(folder: Path) -> list[Segment]:
    """Those in the folder and below it, oldest first, with one copy of each."""
    copies: dict[str, list[Segment]] = defaultdict(list)
    for path in folder.rglob("*.jsonl*"):
        if name := SEGMENT_NAME.fullmatch(path.name):
            segment = Segment(_start(name[2]), path, Stream(name[1]))
            copies[segment.name].append(segment)
    return sorted(max(each, key=_wholeness) if each[1:] else each[0] for each in copies.values())


def _wholeness(segment: Segment) -> tuple[bool, int]:
    """A packed copy may still be being written."""
    return segment.path.suffix == ".jsonl", segment.path.stat().st_size


class SegmentWriter:
    """Appends to one stream, and begins a segment for each hour and each header."""

    def __init__(self, folder: Path, stream: Stream, durable: bool) -> None:
        self._folder, self._stream, self._durable = folder, stream, durable
        self._descriptor: int | None = None
        self._path, self._size = folder, 0
        self._holds: tuple[int, dict[str, Any]] | None = None

    def append(self, lines: bytes, hour: int, header: dict[str, Any]) -> None:
        """`hour` counts from 1970. After an `OSError`, the lines are taken back if they can be."""
        try:
            if self._descriptor is None or not self.is_open_for(hour, header):
                self._descriptor = self._begin(hour, header)
                lines = to_json({"format": FORMAT_VERSION, **header}) + b"\n" + lines
            self._write(self._descriptor, lines)
        except OSError:
            self._abandon()
            raise

    def is_open_for(self, hour: int, header: dict[str, Any]) -> bool:
        return self._descriptor is not None and self._holds == (hour, header)

    def close_if_spent(self) -> None:
        """A segment is spent once it is large, or someone has moved or deleted it."""
        if self._descriptor is not None and (
            self._size >= SEGMENT_BYTES or not os.access(self._path, os.F_OK)
        ):
            self.close()

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            with suppress(OSError):  # What was promised to be on disk already is.
                os.close(descriptor)

    def _begin(self, hour: int, header: dict[str, Any]) -> int:
        self.close()
        self._folder.mkdir(parents=True, exist_ok=True)
        start = datetime.fromtimestamp(hour * HOUR, UTC).strftime(HOUR_FORMAT)
        self._path = self._folder / f"{self._stream}-{start}-{secrets.token_hex(8)}.jsonl"
        self._holds, self._size = (hour, header), 0
        return os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)

    def _write(self, descriptor: int, lines: bytes) -> None:
        rest = memoryview(lines)
        while rest:
            rest = rest[os.write(descriptor, rest) :]
        if self._durable:
            os.fsync(descriptor)
            if not self._size:
                sync(self._folder)
        self._size += len(lines)

    def _abandon(self) -> None:
        """After a failed fsync, a later one on the same file proves nothing."""
        if self._descriptor is not None:
            with suppress(OSError):
                os.ftruncate(self._descriptor, self._size) if self._size else self._path.unlink()
        self.close()


class SegmentWriters:
    """A writer for each of the latest headers, so that the arms of a trial can take turns."""

    def __init__(self, folder: Path, stream: Stream, durable: bool) -> None:
        self._new_writer = partial(SegmentWriter, folder, stream, durable)
        self._writers: dict[bytes, SegmentWriter] = {}
        """By header, the least recently used first."""

    def append(self, lines: bytes, hour: int, header: dict[str, Any]) -> None:
        key = to_json(header)
        self._writers[key] = self._writers.pop(key) if key in self._writers else self._new_writer()
        if len(self._writers) > VERSIONS_AT_ONCE:
            self._writers.pop(next(iter(self._writers))).close()
        self._writers[key].append(lines, hour, header)

    def close_if_spent(self) -> None:
        for writer in self._writers.values():
            writer.close_if_spent()

    def close(self) -> None:
        for writer in self._writers.values():
            writer.close()


@cache
def _start(hour: str) -> float:
    return datetime.strptime(hour, HOUR_FORMAT).replace(tzinfo=UTC).timestamp()
