"""Whether a program has written to a file and not yet closed it, as Linux's inotify tells.

Other systems tell nothing, and neither does a write from another machine.
"""

import ctypes
import os
import struct
import sys
import weakref
from contextlib import suppress
from pathlib import Path

IN_MODIFY, IN_CLOSE_WRITE = 0x2, 0x8
EVENT = struct.Struct("iI8x")
"""The number of a watch, and what happened. The events of a file have no name after them."""


class Writes:
    def __init__(self, path: Path) -> None:
        self._path, self._libc = bytes(path), ctypes.CDLL(None)
        flags = os.O_NONBLOCK | os.O_CLOEXEC
        self._queue = self._libc.inotify_init1(flags) if sys.platform == "linux" else -1
        self._unfinished: set[int] = set()
        if self._queue >= 0:
            weakref.finalize(self, os.close, self._queue)

    def are_unfinished(self) -> bool:
        """Of the file that has the name now, from the first call that found it there."""
        if self._queue < 0:
            return False
        current = self._libc.inotify_add_watch(self._queue, self._path, IN_MODIFY | IN_CLOSE_WRITE)
        with suppress(BlockingIOError):
            while True:
                watch, event = EVENT.unpack(os.read(self._queue, EVENT.size))
                (self._unfinished.add if event == IN_MODIFY else self._unfinished.discard)(watch)
        return current in self._unfinished
