"""Which status each error gets, and how its reply reads."""

from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response
from typing_extensions import TypedDict

from clickrank.errors import NoModelError, RequestError

RETRY_SOON = {"Retry-After": "1"}


class Problem(TypedDict):
    detail: str


class Fault(TypedDict):
    loc: list[str | int]
    msg: str
    type: str


class Invalid(TypedDict):
    """The first fault in the body, and its place."""

    detail: list[Fault]


MEANINGS = {
    401: "The bearer key is missing or wrong.",
    408: "The request did not arrive in time.",
    409: "The server was started without --log-dir.",
    413: "The body is too large.",
    415: "The body is compressed.",
    422: "The body cannot be used.",
    503: "There is no model yet, or feedback cannot be recorded.",
}


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {
        status: {"description": MEANINGS[status], "model": Invalid if status == 422 else Problem}
        for status in statuses
    }


def reply_to(error: RequestError | NoModelError | HTTPException) -> Response:
    if isinstance(error, RequestError):
        fault = Fault(loc=["body", *error.place], msg=error.fault, type="value_error")
        return JSONResponse(Invalid(detail=[fault]), 422)
    if isinstance(error, NoModelError):
        return JSONResponse(Problem(detail=str(error)), 503, RETRY_SOON)
    return JSONResponse(Problem(detail=error.detail), error.status_code, error.headers)
