"""Fields, and the factors that each kind of field offers.

A *field* is a column. A *factor* is one view of a field, written `site`, `price/16` (the bins
named 16), `rooms/exact`, `time/hour` or `time/weekday`; a number's bare name is the number itself.
A *derived number* relates two fields, as `hours(published,time)` does, and has bins like any other.
"""

from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple, Self

import pydantic

from clickrank.columns import Kind
from clickrank.values.spelling import Spelling


class View(IntEnum):
    CATEGORY = 0
    LIST = 1
    BINS = 2
    EXACT = 3
    HOUR = 4
    WEEKDAY = 5
    LINEAR = 6


class Part(IntEnum):
    """What a factor reads of a list, a text or a vector."""

    ITEMS = 0
    WHOLE = 1
    LAST = 2
    SEQUENCE = 3
    PAIRS = 4
    TRIPLES = 5


class Weighting(IntEnum):
    """How much each item counts."""

    ONE = 0
    ROOT = 1
    """One over the root of their number."""
    RECENT = 2
    """The last the most."""
    LEADING = 3
    """The first the most."""
    VECTOR = 4
    """A vector's items are its dimensions, and count by their values."""


class Reading(NamedTuple):
    view: View
    part: Part = Part.ITEMS
    weighting: Weighting = Weighting.ONE


class Relation(NamedTuple):
    """The kinds of field that it takes on each side, and the part that it reads of them."""

    left: tuple[Kind, ...]
    right: tuple[Kind, ...]
    part: Part = Part.ITEMS


RELATIONS = {
    "hours": Relation((Kind.TIME,), (Kind.TIME,)),
    "overlap": Relation((Kind.LIST, Kind.TEXT), (Kind.LIST, Kind.TEXT)),
    "spelling": Relation((Kind.TEXT,), (Kind.TEXT,), Part.TRIPLES),
    "holds": Relation((Kind.LIST, Kind.TEXT), (Kind.CATEGORY,), Part.SEQUENCE),
    "recency": Relation((Kind.LIST,), (Kind.CATEGORY,), Part.SEQUENCE),
    "dot": Relation((Kind.VECTOR,), (Kind.VECTOR,)),
}
"""In the order of `features.relations`, which computes them."""


class Frozen(pydantic.BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    pass


class Field(Spelling, Frozen, frozen=True):
    fold_case: bool = False
    normalize: bool = False
    """Categories that differ only in their Unicode form, or as 1e-05 and 0.00001 do, are one."""
    default: float | str | None = None
    """Stands in for a missing value: a position's top slot, a plain number's mean."""
    averaged: bool = False
    """Each of a cell's n items or words counts 1/√n, so that length alone says nothing."""
    scale: float = 1.0
    """Multiplies a vector's numbers before their weights do."""
    bins: dict[str, tuple[float, ...]] = {}
    """Named sets of edges. A value on an edge falls in the bin above."""

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if any(low >= high for edges in self.bins.values() for low, high in pairwise(edges)):
            raise ValueError(f"the bin edges of {self.name!r} must rise")
        if self.default is not None and isinstance(self.default, str) != self.is_text:
            raise ValueError(f"the default of {self.name!r} does not suit a {self.kind}")
        return self

    @property
    def is_text(self) -> bool:
        return self.kind.is_text

    @property
    def has_items(self) -> bool:
        return self.kind in (Kind.LIST, Kind.TEXT, Kind.VECTOR)


class Derived(Frozen, frozen=True):
    """A number that is computed from two fields."""

    relation: str
    fields: tuple[str, str]
    bins: dict[str, tuple[float, ...]] = {}

    @property
    def name(self) -> str:
        return f"{self.relation}({','.join(self.fields)})"

    @property
    def field(self) -> Field:
        """The number as a field that no file has."""
        return Field(name=self.name, kind=Kind.NUMBER, bins=self.bins)


@dataclass(frozen=True)
class Factor:
    name: str
    field: Field
    view: View
    part: Part = Part.ITEMS
    weighting: Weighting = Weighting.ONE
    edges: tuple[float, ...] = ()
    derived: Derived | None = None

    @property
    def reads(self) -> tuple[str, ...]:
        """The names of the recipe's fields that it is made from."""
        return self.derived.fields if self.derived else (self.field.name,)

    @property
    def label(self) -> str:
        return self.field.name if self.field.kind is Kind.NUMBER else self.name


def views_of(field: Field) -> dict[str, Reading]:
    """The views of a field, by what follows the slash."""
    if field.kind is Kind.TIME:
        return {"hour": Reading(View.HOUR), "weekday": Reading(View.WEEKDAY)}
    if field.kind is Kind.NUMBER:
        bins = dict.fromkeys(field.bins, Reading(View.BINS))
        return bins | {"exact": Reading(View.EXACT), "": Reading(View.LINEAR)}
    if field.kind is Kind.VECTOR:
        return {"": Reading(View.LIST, weighting=Weighting.VECTOR)}
    if field.kind is Kind.CATEGORY:
        return {"": Reading(View.CATEGORY)}
    each = Weighting.ROOT if field.averaged else Weighting.ONE
    views = {"": Reading(View.LIST, weighting=each), "whole": Reading(View.CATEGORY, Part.WHOLE)}
    if field.kind is Kind.TEXT:
        return views | {"pairs": Reading(View.LIST, Part.PAIRS, each)}
    return views | {
        "last": Reading(View.CATEGORY, Part.LAST),
        "recent": Reading(View.LIST, Part.SEQUENCE, Weighting.RECENT),
        "leading": Reading(View.LIST, Part.SEQUENCE, Weighting.LEADING),
    }
