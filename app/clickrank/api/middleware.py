"""The one layer around the routes: it checks the key, turns errors into replies, and counts."""

import hmac
import logging
from time import perf_counter

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from clickrank.api.errors import reply_to
from clickrank.api.metrics import ARM, Metrics
from clickrank.api.protocol import REFUSAL
from clickrank.errors import NoModelError, RequestError

OPEN_PATHS = frozenset({"/health", "/ready", "/docs", "/openapi.json"})
DOCS_FILES = "/docs/static"

log = logging.getLogger(__name__)


class Middleware:
    def __init__(self, router: ASGIApp, metrics: Metrics, api_key: str | None) -> None:
        self._router, self._metrics = router, metrics
        self._key = api_key.encode() if api_key else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._router(scope, receive, send)
        started, path, status = perf_counter(), scope["path"], 200
        ARM.set(None)  # A task may inherit it from the connection's last request.
        try:
            if self._key and not is_open(path):
                _check_key(scope, self._key)
            await self._router(scope, receive, send)
        except ClientDisconnect:
            status = scope.get(REFUSAL, 400)
        except Exception as error:
            reply = reply_to(_expected(error))
            status = reply.status_code
            await reply(scope, receive, send)
        return self._metrics.request(path, status, perf_counter() - started)


def is_open(path: str) -> bool:
    return path in OPEN_PATHS or path.startswith(f"{DOCS_FILES}/")


def _check_key(scope: Scope, key: bytes) -> None:
    scheme, _, given = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
    if not (hmac.compare_digest(given.strip(), key) and scheme.lower() == b"bearer"):
        message = "send the server's key in the header `Authorization: Bearer KEY`"
        raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def _expected(error: Exception) -> RequestError | NoModelError | HTTPException:
    if isinstance(error, RequestError | NoModelError | HTTPException):
        return error
    log.error("a request failed", exc_info=error)
    return HTTPException(500, "the server failed: its log says why")
