"""uvicorn's HTTP protocol, with one system call for a reply where it would make two."""

from asyncio import Transport
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

SUCCESS = b"HTTP/1.1 200"


class JoiningTransport:
    """Holds a successful reply's head back until its body is written or the reply ends."""

    def __init__(self, transport: Transport) -> None:
        self._transport, self._head = transport, b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._head and data[: len(SUCCESS)] == SUCCESS:
            self._head = data
        else:
            self._transport.write(self._head + data)
            self._head = b""

    def flush(self) -> None:
        if self._head:
            self.write(b"")

    def close(self) -> None:
        self.flush()
        self._transport.close()


class Protocol(HttpToolsProtocol):
    def connection_made(self, transport: Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._joining = JoiningTransport(transport)
        self.transport = cast(Transport, self._joining)

    def on_response_complete(self) -> None:
        self._joining.flush()
        super().on_response_complete()
