"""The recipe: which columns a model reads, and which terms it makes of them.

A *term* is one factor or a cross of several, and has one weight for each of its values.
"""

from collections import Counter
from functools import cached_property
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

import pydantic

from clickrank.columns import Kind, canonical
from clickrank.errors import OptionError
from clickrank.features.factors import (
    RELATIONS,
    Derived,
    Factor,
    Field,
    Frozen,
    Reading,
    View,
    views_of,
)

MAX_FACTORS = 4
MAX_TERMS = 65_535
Penalty = Annotated[float, pydantic.Field(ge=0)]


class Term(Frozen, frozen=True):
    factors: Annotated[tuple[str, ...], pydantic.Field(min_length=1, max_length=MAX_FACTORS)]
    penalty: Penalty = 3.0
    """L2 on each weight: the precision of its prior."""
    shared_penalty: Penalty | None = None
    """If set, the weights share a prior mean with this penalty: a curve over a number's bins or,
    in any other term, over how often each value was seen."""
    unseen_offset: float | None = None
    """What rows with a new value of this term lacked in cross-validation, in log-odds."""


class LowRankTerm(Frozen, frozen=True):
    """The dot product of two sides, each the sum of a vector for every key of its factors."""

    left: Annotated[tuple[str, ...], pydantic.Field(min_length=1)]
    right: Annotated[tuple[str, ...], pydantic.Field(min_length=1)]
    rank: Annotated[int, pydantic.Field(ge=1, le=256)] = 31

    @property
    def factors(self) -> tuple[str, ...]:
        return self.left + self.right

    @property
    def sides(self) -> list[int]:
        return [0] * len(self.left) + [1] * len(self.right)


class Recipe(Frozen, frozen=True):
    hash_version: Literal[1] = 1
    label: str
    ad_id: str | None = None
    time: str | None = None
    position: str | None = None
    time_zone: str = "UTC"
    plain: bool = False
    offset: float = 0.0
    """Added to an exact fit's intercept. Rare values fit their own rows, which biases the rest."""
    ignored: dict[str, str] = {}  # noqa: RUF012  # pydantic copies it.
    """Columns left out, each with the reason."""
    fields: tuple[Field, ...]
    derived: tuple[Derived, ...] = ()
    terms: tuple[Term, ...]
    low_rank: LowRankTerm | None = None

    @cached_property
    def field_numbers(self) -> dict[str, int]:
        """Each field's place in `fields`, by canonical name."""
        return {canonical(field.name): number for number, field in enumerate(self.fields)}

    @property
    def penalties(self) -> list[float]:
        return [term.penalty for term in self.terms]

    @cached_property
    def normalizes_ids(self) -> bool:
        return any(field.normalize and field.name == self.ad_id for field in self.fields)

    def field(self, name: str) -> Field | None:
        number = self.field_numbers.get(canonical(name))
        return None if number is None else self.fields[number]

    def factor(self, name: str) -> Factor:
        field, view, derived = self.field(name), "", None
        if field is None:
            stem, _, view = name.rpartition("/")
            derived = next((number for number in self.derived if number.name == stem), None)
            field = derived.field if derived else self.field(stem)
        if field is None:
            raise ValueError(f"a term uses {name!r}, which is no field: add it or delete the term")
        views = dict.fromkeys(field.bins, Reading(View.BINS)) if derived else views_of(field)
        if view not in views:
            known = ", ".join(f"{field.name}/{view}".removesuffix("/") for view in views)
            raise ValueError(f"a term uses {name!r}, but that field offers only {known}")
        name = f"{field.name}/{view}" if view else field.name
        return Factor(name, field, *views[view], field.bins.get(view, ()), derived)

    def factors(self, term: Term) -> list[Factor]:
        return [self.factor(name) for name in term.factors]

    def of_sides(self, term: LowRankTerm) -> "Recipe":
        """With a term for each factor of these sides, and no other."""
        return self.replace(terms=[Term(factors=(name,)) for name in term.factors], low_rank=None)

    def term_label(self, term: Term) -> str:
        return ":".join(factor.label for factor in self.factors(term))

    def replace(self, **changes: object) -> "Recipe":
        """A checked copy with these changes."""
        kept = {name: getattr(self, name) for name in type(self).model_fields}
        return checked_recipe(kept | changes, "the recipe")

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.field_numbers) < len(self.fields):
            raise ValueError("two fields have the same name")
        if self.field(self.label):
            raise ValueError(f"the label {self.label!r} cannot also be a field")
        self._check_roles()
        for number in self.derived:
            self._check_derived(number)
        try:
            ZoneInfo(self.time_zone)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{self.time_zone!r} is no time zone like Europe/Paris") from None
        if len(self.terms) > MAX_TERMS:
            raise ValueError(f"there are over {MAX_TERMS:,} terms")
        terms = [self.factors(term) for term in self.terms]
        for cross in (factors for factors in terms if len(factors) > 1):
            self._check_cross(cross)
        names = Counter(":".join(sorted(factor.name for factor in factors)) for factors in terms)
        if repeated := [name for name, count in names.items() if count > 1]:
            raise ValueError(f"the term {repeated[0]} is listed twice")
        if self.low_rank:
            self._check_sides([self.factor(name) for name in self.low_rank.factors])
        return self

    def _check_roles(self) -> None:
        roles = {"ad_id": Kind.CATEGORY, "time": Kind.TIME, "position": None}
        for role, kind in roles.items():
            name = getattr(self, role)
            field = self.field(name) if name else None
            if name and (not field or field.name != name or kind not in (None, field.kind)):
                needed = f"{kind or 'number or category'} field"
                raise ValueError(f"{role} is {name!r}: name a {needed}, or delete that line")

    def _check_derived(self, number: Derived) -> None:
        relation = RELATIONS.get(number.relation)
        if relation is None:
            raise ValueError(f"{number.name} is no derived number: use {', '.join(RELATIONS)}")
        for name, kinds in zip(number.fields, relation[:2], strict=True):
            if not (field := self.field(name)) or field.kind not in kinds:
                raise ValueError(f"in {number.name}, {name!r} must be a {' or '.join(kinds)} field")

    def _check_sides(self, factors: list[Factor]) -> None:
        for factor in factors:
            if factor.derived or factor.view is View.LINEAR or factor.field.name == self.position:
                raise ValueError(
                    f"low_rank takes no position, plain number or derived one: delete {factor.name}"
                )
            if factors.count(factor) > 1:
                raise ValueError(f"low_rank lists {factor.name} twice")

    def _check_cross(self, factors: list[Factor]) -> None:
        name = ":".join(factor.name for factor in factors)
        views = [factor.view for factor in factors]
        if len({factor.name for factor in factors}) < len(factors):
            raise ValueError(f"{name} crosses a factor with itself")
        if self.position and any(factor.field is self.field(self.position) for factor in factors):
            raise ValueError(f"{name} crosses the position, which is never crossed")
        if View.LINEAR in views:
            raise ValueError(f"{name} crosses a plain number: use its bins or make it a category")
        if views.count(View.LIST) > 1:
            raise ValueError(f"{name} crosses two lists: a cross takes one at most")


def checked_recipe(content: dict[str, object], source: str) -> Recipe:
    try:
        return Recipe.model_validate(content)
    except pydantic.ValidationError as errors:
        error = errors.errors()[0]
        steps = (f"#{step + 1}" if isinstance(step, int) else step for step in error["loc"])
        parts = (source, " ".join(steps), error["msg"].removeprefix("Value error, "))
        raise OptionError(": ".join(filter(None, parts))) from None
