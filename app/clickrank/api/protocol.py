"""uvicorn's HTTP protocol, with limits on what a client may make it hold and wait for.

It also declines offers to upgrade, and gives the routes a short way to send their replies.
"""

import json
from asyncio import Transport
from time import monotonic
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import (
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)

from clickrank.api.connections import Connections
from clickrank.api.outbox import HeldTransport

REFUSAL = "clickrank.refusal"
"""In a request's scope, the status with which it was cut short."""
SILENT, HEAD, BODY, IDLE, REFUSED = range(5)
"""What a connection waits for: its first byte, headers, a body, another request, or its end."""
SEND_JSON = "clickrank.send_json"
"""In a request's scope, a function that sends a whole reply of status 200, and says if it could."""
JSON_REPLY = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"


class _HeadTooLargeError(Exception):
    """Stops the parser from within."""


class Protocol(HttpToolsProtocol):
    def __init__(self, peers: Connections, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._peers, self._limits = peers, peers.limits
        self._phase, self.since = SILENT, monotonic()
        self._held = 0
        """Bytes read since the parser last gave a head or some body. Trailers count too."""

    def connection_made(self, transport: Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(Transport, HeldTransport(transport, self._peers.outbox))
        self._peers.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._peers.discard(self)
        super().connection_lost(exc)

    def eof_received(self) -> None:
        """A client may end its side at once, and still wait for its reply."""
        self._peers.outbox.send()

    def data_received(self, data: bytes) -> None:
        if self._phase == REFUSED:
            return
        self._held += len(data)
        try:
            self._parse(data)
        except httptools.HttpParserError as error:
            if not isinstance(error.__context__, _HeadTooLargeError):
                self._refuse(400, "the request is not valid HTTP/1.1")
                return
        if self._held > self._limits.head_bytes:
            self._refuse(431, f"the headers are over {self._limits.head_bytes:,} bytes")

    def on_message_begin(self) -> None:
        if self._phase == IDLE:
            self.since = monotonic()
        self._phase = HEAD
        HttpToolsProtocol.on_message_begin(self)

    def on_headers_complete(self) -> None:
        limit = self._limits.head_bytes
        if self._held > limit and len(self._head()) > limit:
            raise _HeadTooLargeError
        HttpToolsProtocol.on_headers_complete(self)
        self._phase, self.since, self._held = BODY, monotonic(), 0

    def on_body(self, body: bytes) -> None:
        self._held = 0
        HttpToolsProtocol.on_body(self, body)

    def on_message_complete(self) -> None:
        self._phase = IDLE
        HttpToolsProtocol.on_message_complete(self)

    def on_response_complete(self) -> None:
        """As uvicorn's, without its keep-alive timer."""
        self.since = monotonic()
        self._peers.outbox.send_if_due(self.since)
        if not self.transport.is_closing():
            self.flow.resume_reading()
            if self.pipeline:
                self._start_asgi_task(*self.pipeline.pop())

    def is_busy(self) -> bool:
        """Whether it is the client that waits for the server."""
        if self.flow.write_paused or self.cycle is None or self.cycle.disconnected:
            return False
        return bool(self.pipeline) or not (self.cycle.response_complete or self._phase == BODY)

    def is_idle(self) -> bool:
        return self._phase == IDLE

    def end_if_late(self, now: float) -> None:
        limits = self._limits
        head, body = limits.head_seconds, limits.body_seconds
        allowed = (head, head, body, limits.idle_seconds, limits.linger_seconds)[self._phase]
        if now - self.since < allowed or self.is_busy():
            return
        if self._phase in (HEAD, BODY) and not self.transport.is_closing():
            part = "headers" if self._phase == HEAD else "body"
            self._refuse(408, f"the {part} took over {allowed:g} seconds to arrive")
        else:
            self.abort()

    def abort(self) -> None:
        self.transport.abort()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._answering = cycle
        cast(dict[str, Any], cycle.scope)[SEND_JSON] = self._send_json
        HttpToolsProtocol._start_asgi_task(self, cycle, app)

    def _send_json(self, content: bytes) -> bool:
        """What uvicorn's `send` does in the usual case, without its look at each header."""
        cycle = self._answering
        if cycle.disconnected or self.flow.write_paused or not cycle.keep_alive:
            return False
        cycle.response_started = cycle.response_complete = True
        self.transport.write(JSON_REPLY % (len(content), content))
        self.on_response_complete()
        return True

    def _should_upgrade(self) -> bool:
        """Keeps uvicorn from starting a request that offers an upgrade: `_parse` reads it anew."""
        return True

    def _parse(self, data: bytes | memoryview) -> None:
        """The parser stops at an offer to upgrade, so a new one gets the request without it."""
        while True:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as offer:
                data = memoryview(data)[offer.args[0] :]
            if self.parser.get_method() == b"CONNECT":
                raise httptools.HttpParserError
            head = self._head(without=b"upgrade")
            self.parser = httptools.HttpRequestParser(self)
            self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn does.
            self.parser.feed_data(head)

    def _head(self, without: bytes = b"") -> bytes:
        version = self.parser.get_http_version().encode()
        line = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)
        headers = (b"%s: %s" % header for header in self.headers if header[0] != without)
        return b"\r\n".join([line, *headers, b"", b""])

    def _refuse(self, status: int, detail: str) -> None:
        """Answer and hang up. Replies that earlier requests still wait for are sent instead."""
        cycle, is_in_body = self.cycle, self._phase == BODY
        if self.is_busy() and not is_in_body:
            cycle.keep_alive = False
        elif self.pipeline or self.flow.write_paused:
            self.abort()
        else:
            if not (is_in_body and cycle.response_started):
                self.transport.write(_reply(status, detail))
            if is_in_body:
                cast(dict[str, Any], cycle.scope)[REFUSAL] = status
                cycle.disconnected, cycle.waiting_for_100_continue = True, False
                cycle.message_event.set()
            self.transport.write_eof()
            self.flow.resume_reading()
        self._phase, self.since = REFUSED, monotonic()


def _reply(status: int, detail: str) -> bytes:
    body = json.dumps({"detail": detail}).encode()
    head = b"content-type: application/json\r\ncontent-length: %d\r\nconnection: close" % len(body)
    return STATUS_LINE[status] + head + b"\r\n\r\n" + body
