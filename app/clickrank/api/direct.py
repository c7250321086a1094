"""A FastAPI route that goes from bytes to its endpoint and back directly.

FastAPI's own handler decodes JSON to Python objects, solves dependencies, validates, and validates
the reply again, which costs several times what scoring does. Here pydantic validates the raw
bytes. The OpenAPI document still comes from the endpoint's signature.
"""

import asyncio
import gc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, get_type_hints

from fastapi.routing import APIRoute
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from clickrank.api.protocol import SEND_JSON
from clickrank.serving.parser import Parser

Result = TypeVar("Result")

JSON_TYPE = (b"content-type", b"application/json")
LARGE_BYTES = 128 << 10
UNCOMPRESSED = (b"", b"identity")

_large_work = ThreadPoolExecutor(1, thread_name_prefix="large-requests")


async def off_the_loop(work: Callable[..., Result], *arguments: Any) -> Result:
    """Run long work off the event loop, one piece at a time, so that small requests go on."""
    return await asyncio.get_running_loop().run_in_executor(
        _large_work, _without_gc, work, *arguments
    )


def _without_gc(work: Callable[..., Result], *arguments: Any) -> Result:
    """Collecting garbage amid a million new objects would hold the interpreter for seconds."""
    gc.disable()
    try:
        return work(*arguments)
    finally:
        gc.enable()


class DirectRoute(APIRoute):
    """The endpoint is a coroutine function with one parameter, `body`, or none."""

    def __init__(self, path: str, endpoint: Callable[..., Any], limit: int, **options: Any) -> None:
        super().__init__(path, endpoint, **options)
        body = get_type_hints(endpoint).get("body")
        self._parse = body and Parser(body)
        self._limit = limit
        self.app = self._serve

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._parse:
            content = await self._content(scope, receive)
            is_large = len(content) > LARGE_BYTES
            body = await off_the_loop(self._parse, content) if is_large else self._parse(content)
            reply = await self.endpoint(body)
        else:
            reply = await self.endpoint()
        if isinstance(reply, Response):
            return await reply(scope, receive, send)
        content = to_json(reply)
        if self._parse and (send_json := scope.get(SEND_JSON)) and send_json(content):
            return None
        headers = [JSON_TYPE, (b"content-length", b"%d" % len(content))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": content})

    async def _content(self, scope: Scope, receive: Receive) -> bytes:
        for name, value in scope["headers"]:
            if name == b"content-length" and int(value) > self._limit:
                raise self._too_large()
            if name == b"content-encoding" and value.lower() not in UNCOMPRESSED:
                cure = "the body is compressed: send plain JSON, with no Content-Encoding"
                raise HTTPException(415, cure, {"Accept-Encoding": "identity"})
        parts, size = [], 0
        while True:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            parts.append(message.get("body", b""))
            size += len(parts[-1])
            if size > self._limit:
                raise self._too_large()
            if not message.get("more_body"):
                return b"".join(parts)

    def _too_large(self) -> HTTPException:
        return HTTPException(413, f"the body is over {self._limit:,} bytes: split the request")
