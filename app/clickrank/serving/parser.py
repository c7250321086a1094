"""From JSON to a validated body, or to its first fault."""

from itertools import count
from typing import Any, Generic, NoReturn, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails, PydanticKnownError, SchemaValidator, core_schema, from_json

from clickrank.errors import RequestError
from clickrank.serving.requests import ALL_BARE, ANY_MIX, BARE_ID, OBJECT

MAX_QUOTED_LENGTH = 80
MAX_UNKNOWN_KEYS = 100
REPEATING_BYTES = 4096
"""A larger body repeats its names, so pydantic's cache of strings saves more than it costs."""
CROWDED = 250_000
"""Values in a body."""

Body = TypeVar("Body")


class _ManyKeysError(Exception):
    """Not a `ValueError`, so that it ends validation."""


class Parser(Generic[Body]):
    """Validates JSON as one kind of body. Its first fault is a `RequestError`."""

    def __init__(self, kind: type[Body]) -> None:
        schema = _counting_unknown_keys(TypeAdapter(kind).core_schema)
        self._plain = SchemaValidator(schema, {"cache_strings": False})
        self._caching = SchemaValidator(schema, {"cache_strings": True})

    def __call__(self, content: bytes) -> Body:
        validator = self._caching if len(content) > REPEATING_BYTES else self._plain
        try:
            self._screen(content)
            return validator.validate_json(content, context=count())
        except _ManyKeysError:
            raise RequestError("many keys are not permitted where they are") from None
        except ValidationError as errors:
            error = max(errors.errors(include_input=False), key=_depth)
            raise RequestError(error["msg"], _place(error)) from None

    def _screen(self, content: bytes) -> None:
        """Finds the faults of a crowded body in Python objects, which an error need not copy.

        From JSON, each branch of a union that fails copies the value, however large.
        """
        if len(content) > CROWDED and sum(map(content.count, b",[{")) > CROWDED:
            try:
                body = from_json(content, cache_strings=False)
            except ValueError as error:
                raise RequestError(f"Invalid JSON: {error}") from None
            self._plain.validate_python(body, context=count())


def _counting_unknown_keys(schema: Any) -> Any:
    """pydantic would list every unknown key, and a million of them take it a second."""
    if isinstance(schema, list | tuple):
        return type(schema)(map(_counting_unknown_keys, schema))
    if not isinstance(schema, dict):
        return schema
    schema = {key: _counting_unknown_keys(part) for key, part in schema.items()}
    if schema.get("type") == "typed-dict":
        refusal = core_schema.with_info_plain_validator_function(_refuse)
        schema |= {"extra_behavior": "allow", "extras_schema": refusal}
    return schema


def _refuse(_value: Any, info: Any) -> NoReturn:
    if next(info.context) > MAX_UNKNOWN_KEYS:
        raise _ManyKeysError
    raise PydanticKnownError("extra_forbidden")


def _depth(error: ErrorDetails) -> tuple[bool, int, bool]:
    """Of a union's branches, the one that got furthest is the one that was meant."""
    steps = error["loc"]
    return ALL_BARE not in steps, len(steps), BARE_ID in steps


def _place(error: ErrorDetails) -> tuple[str | int, ...]:
    steps = (step for step in error["loc"] if step not in (ALL_BARE, ANY_MIX, BARE_ID, OBJECT))
    return tuple(step[:MAX_QUOTED_LENGTH] if isinstance(step, str) else step for step in steps)
