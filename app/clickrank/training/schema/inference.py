"""The first recipe of a log: which columns become fields, and one term for each."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clickrank.columns import Kind, canonical
from clickrank.compiled import Array
from clickrank.features.bins import quantile_edges
from clickrank.features.recipe import Field, Recipe, Term, View, checked_recipe
from clickrank.logs import Batch, Log
from clickrank.training.options import Options
from clickrank.training.schema.column_stats import ColumnStats
from clickrank.training.schema.leaks import leak
from clickrank.training.schema.roles import Roles, crossed_columns, is_named_like_an_id

BINS = 32
LEAST_PENALTY, VARIANCE_OF_SUM = 3, 2
TIME_NAMES = ("time", "timestamp", "datetime", "event_time", "date", "hour", "ts")
EVENT_NAME = re.compile("impr|event|shown|serve|request|view|log", re.IGNORECASE)
EMPTY = "it is empty"


@dataclass(frozen=True)
class Inference:
    log: Log
    roles: Roles
    sample: Batch
    options: Options

    def recipe(self, label: str, time_zone: str) -> Recipe:
        reasons = {name: self._reason_to_ignore(name) for name in self.roles.kinds}
        fields = {name: self._field(name) for name, reason in reasons.items() if not reason}
        terms = [[factor] for field in fields.values() for factor in self._factors(field)]
        crosses = (self._cross(cross, fields) for cross in self.options.declared.crosses)
        terms += {frozenset(cross): cross for cross in crosses}.values()
        penalty = 0 if self.options.plain else fixed_penalty(len(terms))
        content = {
            "label": label,
            "ad_id": self.roles.ad_id,
            "time": self.roles.time or self._main_time(fields),
            "position": self.roles.position if self.roles.position in fields else None,
            "time_zone": time_zone,
            "plain": self.options.plain,
            "ignored": self.roles.ignored | {name: why for name, why in reasons.items() if why},
            "fields": list(fields.values()),
            "terms": [Term(factors=tuple(factors), penalty=penalty) for factors in terms],
        }
        return checked_recipe(dict(content), "the options")

    @cached_property
    def _traits(self) -> dict[str, ColumnStats]:
        kinds = self.roles.kinds
        return {name: ColumnStats(kind, self.sample.columns[name]) for name, kind in kinds.items()}

    @cached_property
    def _repeats(self) -> Array:
        """How many impressions each row stands for, where bins must match those of an expansion."""
        aggregated = self.options.impressions or self.options.weight
        return self.sample.trials if aggregated else np.ones(len(self.sample))

    def _reason_to_ignore(self, name: str) -> str | None:
        traits = self._traits[name]
        if name in self.roles.declared:
            return None
        if not traits.distinct:
            return EMPTY
        if self._is_row_id(name):
            return "it differs in every row, like a row id"
        if self.options.plain:
            return None
        if traits.is_constant and traits.kind is not Kind.TIME and name != self.roles.position:
            return "it has one value"
        if how := leak(name, traits, self.sample.clicks, self.sample.trials):
            option = "--numeric" if traits.kind is Kind.NUMBER else "--categorical"
            option = "--time" if traits.kind is Kind.TIME else option
            return f"it gives the label away: {how} ({option} {name} keeps it)"
        return None

    def _is_row_id(self, name: str) -> bool:
        traits = self._traits[name]
        if canonical(name) == "id" and traits.distinct == len(self.sample):
            return True
        if self.options.impressions or traits.kind in (Kind.TIME, Kind.LIST):
            return False
        if traits.is_text or is_named_like_an_id(name):
            return traits.never_repeats
        return traits.counts_rows and not self.options.plain

    def _main_time(self, fields: dict[str, Field]) -> str | None:
        """Of several times: the plainest name, the log's order, an event's name, or the first."""

        def rank(name: str) -> tuple[int, bool, bool]:
            plainness = (*TIME_NAMES, canonical(name)).index(canonical(name))
            return plainness, not self._traits[name].is_sorted, not EVENT_NAME.search(name)

        times = (name for name, field in fields.items() if field.kind is Kind.TIME)
        return min(times, key=rank, default=None)

    def _field(self, name: str) -> Field:
        traits = self._traits[name]
        is_id = name == self.roles.ad_id or is_named_like_an_id(name)
        binned = traits.kind is Kind.NUMBER and not self.options.plain
        return Field(
            name=name,
            kind=traits.kind,
            fold_case=not is_id and traits.is_few_plain_words,
            default=self._default(name),
            time_format=self.log.profile()[name].time_format if traits.kind is Kind.TIME else None,
            words_are_missing=name in self.options.declared.lenient,
            bins={str(BINS): quantile_edges(traits.values, BINS, self._repeats)} if binned else {},
        )

    def _default(self, name: str) -> float | str | None:
        traits = self._traits[name]
        if not traits.distinct:
            return None
        if name == self.roles.position:
            return self._top_slot(traits)
        if traits.kind is Kind.NUMBER and self.options.plain:
            return float(traits.values[traits.present].mean())
        return None

    def _top_slot(self, traits: ColumnStats) -> float | str:
        """The lowest number or, of slots with names, the one that is surely clicked most."""
        slots = traits.levels[0]
        if not traits.is_text:
            return float(slots[slots >= 0][0] if slots[-1] >= 0 else slots[0])
        which = np.searchsorted(slots, traits.values[traits.present])
        clicks = np.bincount(which, self.sample.clicks[traits.present])
        trials = np.bincount(which, self.sample.trials[traits.present])
        names = [traits.text(slot) for slot in slots[: BINS + 1]]
        if len(slots) <= BINS and all(name.isdecimal() for name in names):
            return min(names, key=int)
        return traits.text(slots[np.argmax((clicks - 2 * np.sqrt(clicks)) / (trials + 1))])

    def _factors(self, field: Field) -> list[str]:
        name, traits = field.name, self._traits[field.name]
        if field.kind is Kind.TIME:
            hours = np.unique(traits.levels[0] // 3600)
            views = {"hour": hours % 24, "weekday": hours // 24 % 7}
            return [f"{name}/{view}" for view, seen in views.items() if len(set(seen)) > 1]
        if not field.bins:
            return [name]
        may_be_codes = name not in self.roles.declared and self.log.profile()[name].whole
        if may_be_codes and traits.distinct > BINS and traits.looks_like_codes(self._repeats):
            return [f"{name}/{BINS}", f"{name}/exact"]
        return [f"{name}/{BINS}"]

    def _cross(self, cross: str, fields: dict[str, Field]) -> list[str]:
        names = crossed_columns(self.log, list(fields), cross)
        return [
            part if self.log.find(part) is None else _crossed_factor(fields[name])
            for part, name in zip(cross.split(":"), names, strict=True)
        ]


def fixed_penalty(terms: int) -> float:
    """More terms share one prior variance of the log-odds, so each is held closer to zero."""
    return max(LEAST_PENALTY, terms / VARIANCE_OF_SUM)


def with_codes_as_categories(recipe: Recipe, declared: frozenset[str]) -> Recipe:
    """Numbers that the terms use only value by value are ids, and are read as such from now on."""
    factors = [factor for term in recipe.terms for factor in recipe.factors(term)]
    ordered = {factor.field.name for factor in factors if factor.view is not View.EXACT}
    codes = {f.name: f.field.name for f in factors if f.field.name not in ordered | declared}
    codes = {factor: name for factor, name in codes.items() if name != recipe.position}
    return recipe.replace(
        fields=[
            Field(name=field.name, kind=Kind.CATEGORY) if field.name in codes.values() else field
            for field in recipe.fields
        ],
        terms=[
            term.model_copy(update={"factors": tuple(codes.get(f, f) for f in term.factors)})
            for term in recipe.terms
        ],
    )


def _crossed_factor(field: Field) -> str:
    if field.kind is Kind.TIME:
        return f"{field.name}/hour"
    return f"{field.name}/{BINS}" if field.bins else field.name
