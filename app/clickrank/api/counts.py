"""Counts that a worker adds to without a lock, and that any worker can sum for a scrape.

They live in one memory-mapped file that all the workers have open, so they outlive a worker that
dies, and the file's name. A worker appends blocks to it. A block begins with its length and the
number of its bytes in use. Each series follows as a line of JSON, which gives its key and its
size, and then that many floats.
"""

import errno
import fcntl
import io
import json
import mmap
import os
import struct
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from clickrank.compiled import Array

Key = tuple[Any, ...]
"""A metric's name, then the values of its labels."""

BLOCK_BYTES = 256 << 10
HEADER = struct.Struct("qq")
WORD = 8


class SharedCounts:
    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._lock = descriptor, threading.Lock()
        self._block = self._new_block(BLOCK_BYTES)

    def allocate(self, key: Key, size: int) -> Array:
        """Zeros, for one thread at a time to add to."""
        line = json.dumps([key, size]).encode()
        line += b" " * (-(len(line) + 1) % WORD) + b"\n"
        length = len(line) + size * WORD
        with self._lock:
            if self._block.tell() + length > len(self._block):
                self._block = self._new_block(BLOCK_BYTES + length)
            self._block.write(line)
            counts = np.frombuffer(self._block, float, size, self._block.tell())
            self._block.seek(counts.nbytes, 1)
            np.frombuffer(self._block, np.int64, 2)[1] = self._block.tell()
        return counts

    def _new_block(self, length: int) -> mmap.mmap:
        """The zeros are written out, so that a disk that fills later cannot fault the mapping."""
        length += -length % mmap.ALLOCATIONGRANULARITY
        fcntl.lockf(self._descriptor, fcntl.LOCK_EX)
        try:
            start = sum(size for _, size, _ in _blocks(self._descriptor))
            empty = HEADER.pack(length, HEADER.size).ljust(length, b"\0")
            if os.pwrite(self._descriptor, empty, start) < length:
                raise OSError(errno.ENOSPC, "the temporary folder is full: free some of it")
        finally:
            fcntl.lockf(self._descriptor, fcntl.LOCK_UN)
        block = mmap.mmap(self._descriptor, length, offset=start)
        block.seek(HEADER.size)
        return block


def summed(descriptor: int) -> dict[Key, Array]:
    """Every series, over all the workers that there have been."""
    totals: dict[Key, Array] = {}
    for start, _, used in _blocks(descriptor):
        series = io.BytesIO(os.pread(descriptor, used - HEADER.size, start + HEADER.size))
        while line := series.readline():
            key, size = json.loads(line)
            counts = np.frombuffer(series.read(size * WORD))
            totals[tuple(key)] = totals.get(tuple(key), 0) + counts
    return totals


def _blocks(descriptor: int) -> Iterator[tuple[int, int, int]]:
    """The start, length and bytes in use of each block, but for one that is partly written."""
    start, end = 0, os.fstat(descriptor).st_size
    while start + HEADER.size <= end:
        length, used = HEADER.unpack(os.pread(descriptor, HEADER.size, start))
        if not 0 < length <= end - start:
            return
        yield start, length, used
        start += length
