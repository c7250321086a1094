"""From JSON to a validated body, or to its first fault."""

from collections.abc import Callable
from itertools import count
from typing import Any, Generic, NoReturn, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails, PydanticKnownError, SchemaValidator, core_schema, from_json

from clickrank.errors import RequestError
from clickrank.serving.requests import ALL_BARE, ANY_MIX, BARE_ID, FLAT, NESTED, OBJECT

BRANCHES = (ALL_BARE, ANY_MIX, BARE_ID, FLAT, NESTED, OBJECT)
MAX_QUOTED_LENGTH = 80
MAX_UNKNOWN_KEYS = 100
PAUSE = 100
"""After a body that is not all text, this many go straight to the whole schema."""
CROWDED = 250_000
"""Values in a body, which has at least as many bytes."""
MAX_COMMAS, MAX_BRACKETS = 1_000_000, 200_000
"""They stand for a body's values, and its lists and objects, and are counted without parsing."""
TOO_CROWDED = (
    f"a body may hold {MAX_COMMAS:,} commas, and {MAX_BRACKETS:,} opening brackets and braces: "
    "split the request"
)

Body = TypeVar("Body")
Schema = dict[str, Any]


class _ManyKeysError(Exception):
    """Not a `ValueError`, so that it ends validation."""


class Parser(Generic[Body]):
    """Validates JSON as one kind of body. Its first fault is a `RequestError`.

    A union costs time for every value, so a schema whose values are only text is tried first. It
    takes nothing that the whole schema refuses, and gives the same result.
    """

    def __init__(self, kind: type[Body], is_limited: bool = True) -> None:
        """`is_limited` refuses a body of so many small values that it would hold others up."""
        self._is_limited = is_limited
        schema = _rewritten(TypeAdapter(kind).core_schema, _counting_unknown_keys)
        self._whole = SchemaValidator(schema)
        self._texts = SchemaValidator(_rewritten(schema, _first_choice))
        self._pause = 0

    def __call__(self, content: bytes) -> Body:
        if len(content) > MAX_BRACKETS and self._is_limited and _is_too_crowded(content):
            raise RequestError(TOO_CROWDED)
        self._pause -= 1
        if self._pause < 0 and len(content) < CROWDED:
            try:
                return self._texts.validate_json(content, context=count())
            except (ValidationError, _ManyKeysError):
                self._pause = PAUSE
        try:
            self._screen(content)
            return self._whole.validate_json(content, context=count())
        except _ManyKeysError:
            raise RequestError("many keys are not permitted where they are") from None
        except ValidationError as errors:
            error = max(errors.errors(include_input=False), key=_depth)
            raise RequestError(error["msg"].removeprefix("Value error, "), _place(error)) from None

    def _screen(self, content: bytes) -> None:
        """Finds the faults of a crowded body in Python objects, which an error need not copy.

        From JSON, each branch of a union that fails copies the value, however large.
        """
        if len(content) > CROWDED and sum(map(content.count, b",[{")) > CROWDED:
            try:
                body = from_json(content, cache_strings=False)
            except ValueError as error:
                raise RequestError(f"Invalid JSON: {error}") from None
            self._whole.validate_python(body, context=count())


def _is_too_crowded(content: bytes) -> bool:
    return content.count(b",") > MAX_COMMAS or sum(map(content.count, b"[{")) > MAX_BRACKETS


def _rewritten(schema: Any, change: Callable[[Schema], Schema]) -> Any:
    if isinstance(schema, dict):
        return change({key: _rewritten(part, change) for key, part in schema.items()})
    if isinstance(schema, list | tuple):
        return type(schema)(_rewritten(part, change) for part in schema)
    return schema


def _first_choice(schema: Schema) -> Schema:
    """Of each union that is marked `Otherwise`, and that starts with text."""
    first = schema["choices"][0] if "custom_error_type" in schema else schema
    return first if first.get("type") in ("bytes", "str") else schema


def _counting_unknown_keys(schema: Schema) -> Schema:
    """pydantic would list every unknown key, and a million of them take it a second."""
    if schema.get("type") != "typed-dict":
        return schema
    refusal = core_schema.with_info_plain_validator_function(_refuse)
    return schema | {"extra_behavior": "allow", "extras_schema": refusal}


def _refuse(_value: Any, info: Any) -> NoReturn:
    if next(info.context) > MAX_UNKNOWN_KEYS:
        raise _ManyKeysError
    raise PydanticKnownError("extra_forbidden")


def _depth(error: ErrorDetails) -> tuple[bool, int, bool]:
    """Of a union's branches, the one that got furthest is the one that was meant."""
    steps = error["loc"]
    return ALL_BARE not in steps and FLAT not in steps, len(steps), BARE_ID in steps


def _place(error: ErrorDetails) -> tuple[str | int, ...]:
    steps = (step for step in error["loc"] if step not in BRANCHES)
    return tuple(step[:MAX_QUOTED_LENGTH] if isinstance(step, str) else step for step in steps)
