"""The bodies of requests, and their limits.

Every feature value leaves validation as the UTF-8 that a CSV file would hold, because the recipe
decides a field's type and JSON never does. So does a candidate's id, unless it is a number.
Bytes cost less to make and to join than strings, and leave pydantic's cache of those to the names.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NotRequired

import pydantic
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    StrictBool,
    StrictInt,
    Tag,
    WithJsonSchema,
)
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import core_schema
from typing_extensions import TypedDict

from clickrank.columns import ITEM_SEPARATOR
from clickrank.features.layouts import MAX_NAME_LENGTH
from clickrank.values.limits import MAX_ITEMS, MAX_VALUE_LENGTH
from clickrank.values.spelling import TYPED

MAX_ROWS = 10_000
MAX_FIELDS = 4096
MAX_ID_LENGTH = 256
MAX_DEPTH = 16
MAX_EXPLAINED = 1000
"""Ads in a ranking with `explain`."""
MAX_RULES = 16
"""Fields in `where`, and in `max_per`."""
MAX_CHOICES = 1000
"""Values for one field in `where`."""
MAX_CHOICE_LENGTH = 1000

ALL_BARE, ANY_MIX, BARE_ID, OBJECT = "<ids>", "<mix>", "<id>", "<object>"
FLAT, NESTED = "<flat>", "<nested>"
"""Names for the branches of a union, which pydantic puts in an error's place."""


@dataclass(frozen=True)
class Otherwise:
    """Makes a union try its branches in order, and fail with one message for them all."""

    message: str

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        error = {"custom_error_type": "wrong_value", "custom_error_message": self.message}
        return handler(source) | error | {"mode": "left_to_right"}


def at_most(count: int, **options: Any) -> Any:
    """Limits a list or an object, and stops at its first fault.

    The JSON schema has the limit in words: tools that generate examples stall on large bounds.
    """

    def in_words(schema: dict[str, Any]) -> None:
        for part in schema.get("anyOf", [schema]):
            if part.pop("maxItems", None) or part.pop("maxProperties", None):
                part["description"] = f"At most {count:,}."

    return Field(max_length=count, fail_fast=True, json_schema_extra=in_words, **options)


def flattened(features: Any) -> Any:
    """With the members of nested objects named `parent.member`, as in files."""
    if not isinstance(features, dict) or len(features) > MAX_FIELDS:
        return features
    flat: dict[str, Any] = {}
    for name, value in _members(features, prefix="", depth=1):
        if name in flat:
            raise ValueError(f"{name!r} is sent both nested and flat: send it once")
        flat[name] = value
        if len(flat) > MAX_FIELDS:
            break
    return flat


def _members(parent: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    if depth > MAX_DEPTH or len(prefix) > MAX_NAME_LENGTH:
        raise ValueError(f"objects nest over {MAX_DEPTH} deep, or their names are too long")
    for name, value in parent.items():
        if isinstance(value, dict) and value:
            yield from _members(value, f"{prefix}{name}.", depth + 1)
        elif isinstance(value, list) and value and all(map(_is_pair, value)):
            members = {pair["key"]: pair.get("value") for pair in value}
            yield from _members(members, f"{prefix}{name}.", depth + 1)
        else:
            yield prefix + name, value


def _is_pair(item: Any) -> bool:
    """BigQuery writes an object as a list of these."""
    is_keyed = isinstance(item, dict) and isinstance(item.get("key"), str | int)
    return is_keyed and item.keys() <= {"key", "value"}


IN_ORDER = Field(union_mode="left_to_right")
Text = Annotated[str, Field(strict=True, max_length=MAX_VALUE_LENGTH)]


def _number_like(pattern: str) -> Any:
    """The pattern keeps out NaN and the infinities, without leaving pydantic's compiled code."""
    return Field(coerce_numbers_to_str=True, pattern=pattern, max_length=MAX_VALUE_LENGTH)


NOT_LIKE_THOUSANDS = r"^-?(0|\d{4}|\d+(\.\d\d?)?$|\d+\.\d{4})"
Number = Annotated[str, _number_like(r"^-?[0-9]"), WithJsonSchema({"type": "number"})]
PlainNumber = Annotated[str, _number_like(NOT_LIKE_THOUSANDS), WithJsonSchema({"type": "number"})]
Finite = Annotated[float, Field(strict=True, allow_inf_nan=False)]
TypedNumber = Annotated[Finite, AfterValidator(f"%.3f{TYPED}".encode().__mod__), SkipJsonSchema()]
"""Any other number has three decimals. A built-in method marks it sooner than a lambda would."""
Null = Annotated[Literal[None], AfterValidator(lambda _: "")]
Truth = Annotated[StrictBool, AfterValidator(lambda truth: "true" if truth else "false")]
Items = Annotated[
    list[Annotated[Text | Number | Null | Truth, Otherwise("not an item")]],
    at_most(MAX_ITEMS),
    # The leading separator tells a list of one item from that item.
    AfterValidator(lambda items: ITEM_SEPARATOR + ITEM_SEPARATOR.join(items)),
]
AS_UTF8 = GetPydanticSchema(
    lambda source, schema_of: core_schema.chain_schema(
        [schema_of(source), core_schema.bytes_schema()]
    )
)
Utf8 = Annotated[bytes, Field(max_length=MAX_VALUE_LENGTH), SkipJsonSchema()]
"""Nearly every text. One with more bytes than that may still have few enough characters."""
Encoded = Annotated[Text | Null | Truth | Items, Otherwise("not a value"), AS_UTF8]
Value = Annotated[
    Utf8 | Annotated[PlainNumber, AS_UTF8] | TypedNumber | Encoded,
    Otherwise(
        f"a value is text of up to {MAX_VALUE_LENGTH:,} characters, a finite number, true, false, "
        f"null, or a flat list of up to {MAX_ITEMS:,} of those"
    ),
]
FlatFeatures = Annotated[
    dict[str, Annotated[bytes, GetPydanticSchema(lambda _, schema_of: schema_of(Value))]],
    at_most(MAX_FIELDS, examples=[{"site": "news", "price": 3.5}]),
]
NestedFeatures = Annotated[
    FlatFeatures,
    BeforeValidator(flattened),
    WithJsonSchema({"type": "object", "description": "A nested member is `parent.member`."}),
]
Features = Annotated[
    Annotated[FlatFeatures, Tag(FLAT)] | Annotated[NestedFeatures, Tag(NESTED)], IN_ORDER
]
IdText = Annotated[str, Field(strict=True, min_length=1, max_length=MAX_ID_LENGTH)]
IdUtf8 = Annotated[bytes, Field(min_length=1, max_length=MAX_ID_LENGTH), SkipJsonSchema()]
NOT_AN_ID = Otherwise(f"an id is a number, or text of 1 to {MAX_ID_LENGTH} characters")
Id = Annotated[IdUtf8 | StrictInt | Finite | Annotated[IdText, AS_UTF8], NOT_AN_ID]

closed = pydantic.with_config(ConfigDict(extra="forbid"))


@closed
class PredictRequest(TypedDict):
    features: Features


@closed
class BatchRequest(TypedDict):
    instances: Annotated[list[Features], at_most(MAX_ROWS)]


@closed
class Candidate(TypedDict):
    """An ad. Its features override the table's, which override the context's."""

    id: Id
    features: NotRequired[Features | None]
    bid: NotRequired[Annotated[Finite, Field(ge=0)] | None]


# Objects come first: a branch that fails on an object pays for a copy of it.
CandidateOrId = Annotated[Annotated[Candidate, Tag(OBJECT)] | Annotated[Id, Tag(BARE_ID)], IN_ORDER]
Candidates = Annotated[
    # Spares each of a list of bare ids from failing as an object.
    Annotated[list[Id], at_most(MAX_ROWS), SkipJsonSchema(), Tag(ALL_BARE)]
    | Annotated[
        list[CandidateOrId],
        at_most(MAX_ROWS, examples=[[{"id": "a7"}, {"id": "a9"}]]),
        Tag(ANY_MIX),
    ],
    IN_ORDER,
]


Choice = Annotated[
    Truth | Annotated[str, Field(strict=True, max_length=MAX_CHOICE_LENGTH)] | StrictInt | Finite,
    Otherwise(
        f"a value is text of up to {MAX_CHOICE_LENGTH:,} characters, a number, true or false"
    ),
]
Choices = Annotated[
    list[Choice],
    at_most(MAX_CHOICES),
    BeforeValidator(lambda sent: sent if isinstance(sent, list) else [sent]),
    WithJsonSchema({"description": f"A value, or a list of at most {MAX_CHOICES:,}."}),
]
Name = Annotated[str, Field(max_length=MAX_NAME_LENGTH)]
Count = Annotated[StrictInt, Field(ge=1)]


@closed
class Auction(TypedDict, total=False):
    """The generalized second price. Ads with the same value of `owner` do not bid each other up."""

    floor: Annotated[Finite, Field(ge=0)] | None
    owner: Name | None


@closed
class RankRequest(TypedDict, total=False):
    """With a table of ads, a candidate may be a bare id, and no candidates means every ad."""

    context: Features | None
    candidates: Candidates | None
    top_k: Annotated[StrictInt, Field(ge=1, examples=[3])] | None
    min_score: Finite | None
    explore: Annotated[StrictBool, Field(examples=[False])]
    seed: StrictInt | None
    where: Annotated[dict[Name, Choices], at_most(MAX_RULES, examples=[{}])] | None
    exclude: Annotated[list[Id], at_most(MAX_ROWS, examples=[[]])] | None
    max_per: Annotated[dict[Name, Count], at_most(MAX_RULES, examples=[{}])] | None
    auction: Annotated[Auction | None, Field(examples=[None])]
    explain: Annotated[StrictBool, Field(examples=[False])]


@closed
class Event(TypedDict):
    request_id: Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH)]
    id: Annotated[IdText | StrictInt | Finite, NOT_AN_ID]
    type: Literal["impression", "click"]
    position: NotRequired[Annotated[StrictInt, Field(ge=0, le=MAX_ROWS)] | None]


@closed
class FeedbackRequest(TypedDict):
    events: Annotated[list[Event], at_most(MAX_ROWS)]
