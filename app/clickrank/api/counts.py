"""Counts that a worker adds to without a lock, and that any worker can sum for a scrape.

They live in memory-mapped files in a folder that the workers share, so they outlive a worker that
dies. A file begins with the number of its bytes in use. Each series follows as a line of JSON,
which gives its key and its size, and then that many floats.
"""

import json
import mmap
import secrets
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from clickrank.compiled import Array

Key = tuple[Any, ...]
"""A metric's name, then the values of its labels."""

SUFFIX = ".counts"
FILE_BYTES = 256 << 10
WORD = 8


class SharedCounts:
    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._file = self._new_file(FILE_BYTES)

    def allocate(self, key: Key, size: int) -> Array:
        """Zeros, for one thread at a time to add to."""
        line = json.dumps([key, size]).encode()
        line += b" " * (-(len(line) + 1) % WORD) + b"\n"
        length = len(line) + size * WORD
        with self._lock:
            if self._file.tell() + length > len(self._file):
                self._file = self._new_file(FILE_BYTES + length)
            self._file.write(line)
            counts = np.frombuffer(self._file, float, size, self._file.tell())
            self._file.seek(counts.nbytes, 1)
            np.frombuffer(self._file, np.int64, 1)[0] = self._file.tell()
        return counts

    def _new_file(self, length: int) -> mmap.mmap:
        """The zeros are written out, so that a disk that fills later cannot fault the mapping."""
        with (self._folder / f"{secrets.token_hex(8)}{SUFFIX}").open("w+b") as file:
            file.write(bytes(length))
            file.flush()
            mapped = mmap.mmap(file.fileno(), length)
        mapped.seek(WORD)
        return mapped


def summed(folder: Path) -> dict[Key, Array]:
    """Every series, over all the workers that there have been."""
    totals: dict[Key, Array] = {}
    for path in folder.glob(f"*{SUFFIX}"):
        for key, counts in _read(path):
            totals[key] = totals.get(key, 0) + counts
    return totals


def _read(path: Path) -> Iterator[tuple[Key, Array]]:
    with path.open("rb") as file:
        used = sum(np.frombuffer(file.read(WORD), np.int64))
        while file.tell() < used:
            key, size = json.loads(file.readline())
            yield tuple(key), np.frombuffer(file.read(size * WORD))
