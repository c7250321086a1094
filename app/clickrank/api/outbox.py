"""The replies of one turn of the event loop, which are sent together at its end.

Each reply then takes one system call, and the requests of a busy worker run back to back, with
their code still in the processor's caches.
"""

from asyncio import Transport, get_running_loop
from time import monotonic
from typing import Any

LONGEST_WAIT = 0.001
"""In seconds. Once a reply has waited so long, it goes out with the next one."""
LARGE_BYTES = 32 << 10
"""More is sent at once, so that a client that reads slowly holds up its own replies."""


class Outbox:
    def __init__(self) -> None:
        self._waiting: list[HeldTransport] = []
        self._due = 0.0

    def add(self, transport: "HeldTransport") -> None:
        if not self._waiting:
            self._due = monotonic() + LONGEST_WAIT
            get_running_loop().call_soon(self.send)
        self._waiting.append(transport)

    def send_if_due(self, now: float) -> None:
        if now > self._due:
            self.send()

    def send(self) -> None:
        waiting, self._waiting = self._waiting, []
        for transport in waiting:
            transport.flush()


class HeldTransport:
    """A transport whose writes wait in an outbox."""

    def __init__(self, transport: Transport, outbox: Outbox) -> None:
        self._transport, self._outbox, self._held = transport, outbox, b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._held:
            self._outbox.add(self)
        self._held += data
        if len(self._held) > LARGE_BYTES:
            self.flush()

    def flush(self) -> None:
        held, self._held = self._held, b""
        if held and not self.is_closing():
            self._transport.write(held)

    def write_eof(self) -> None:
        self.flush()
        self._transport.write_eof()

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def abort(self) -> None:
        self.flush()
        self._transport.abort()
