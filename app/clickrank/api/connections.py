"""How long a connection may wait, and which to close when a worker has too many.

One sweep looks at all of a worker's connections, so that a request needs no timer of its own.
"""

import asyncio
import resource
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from time import monotonic
from typing import Protocol

from clickrank.api.outbox import Outbox

SPARE_FILES = 256
"""Kept for models, logs and the like. At most a quarter of the limit is."""
SHED_SHARE = 1 / 16


@dataclass(frozen=True)
class Limits:
    head_bytes: int = 64 << 10
    """The request line and the headers."""
    head_seconds: float = 30
    body_seconds: float = 30
    idle_seconds: float = 620
    """Longer than load balancers keep an idle connection, so that they are the ones to close it."""
    linger_seconds: float = 2
    """After a refusal. Closing on a client that still sends would lose it the reply."""
    sweep_seconds: float = 1


class Connection(Protocol):
    since: float
    """When its present wait began."""

    def is_busy(self) -> bool: ...
    def is_idle(self) -> bool: ...
    def end_if_late(self, now: float) -> None: ...
    def abort(self) -> None: ...


class Connections:
    """Those of one worker."""

    def __init__(self, limits: Limits, capacity: int) -> None:
        self.limits, self._capacity = limits, capacity
        self._open: set[Connection] = set()
        self._is_sweeping, self.outbox = False, Outbox()

    def add(self, connection: Connection) -> None:
        if len(self._open) >= self._capacity:
            self._shed()
        self._open.add(connection)
        if not self._is_sweeping:
            self._sweep()

    def discard(self, connection: Connection) -> None:
        self._open.discard(connection)

    def _sweep(self) -> None:
        self._is_sweeping = True
        asyncio.get_running_loop().call_later(self.limits.sweep_seconds, self._sweep)
        now = monotonic()
        for connection in list(self._open):
            connection.end_if_late(now)

    def _shed(self) -> None:
        """Close those that have waited longest, sparing idle ones while many owe a request."""
        count = int(self._capacity * SHED_SHARE) + 1
        waiting = [each for each in self._open if not each.is_busy()]
        owing = [each for each in waiting if not each.is_idle()]
        chosen = owing if len(owing) > 2 * count else waiting
        for connection in sorted(chosen, key=attrgetter("since"))[:count]:
            self.discard(connection)
            connection.abort()


def make_room() -> int:
    """Raise the limit on open files as far as it goes. Returns how many may be connections."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # macOS refuses its own hard limit.
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return files - min(SPARE_FILES, files // 4)
