"""The first recipe of a log: which columns become fields, and one term for each."""

import re
import shlex
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clickrank.columns import Kind, canonical
from clickrank.compiled import Array
from clickrank.features.bins import quantile_edges
from clickrank.features.factors import Field, View, Weighting
from clickrank.features.recipe import Recipe, Term, checked_recipe
from clickrank.logs import Batch, Log
from clickrank.machine import ordered_map
from clickrank.training.options import KIND_OPTIONS, Options
from clickrank.training.schema.column_stats import ColumnStats
from clickrank.training.schema.leaks import leak
from clickrank.training.schema.results import results_among
from clickrank.training.schema.roles import Roles, crossed_columns, is_named_like_an_id, spelling_of
from clickrank.values.styles import EARLIEST_EPOCH, ELAPSED
from clickrank.values.times import MOST

BINS = 32
LEAST_PENALTY, VARIANCE_OF_SUM = 3, 2
SPREAD_PENALTY = 0.3
"""Of a term whose many keys share one unit of length, so that each counts for little."""
HISTORY_ITEMS = 4
TIME_NAMES = ("time", "timestamp", "datetime", "event_time", "date", "hour", "ts")
EVENT_NAME = re.compile("impr|event|shown|serve|request|view|log", re.IGNORECASE)
EMPTY = "it is empty"
RESULT = "it is a result, unknown until the ad has been shown (--numeric COLUMN keeps one)"


@dataclass(frozen=True)
class Inference:
    log: Log
    roles: Roles
    sample: Batch
    options: Options

    def recipe(self, label: str, time_zone: str) -> Recipe:
        names = list(self._stats)
        reasons = dict(zip(names, ordered_map(self._reason_to_ignore, names), strict=True))
        kept = [name for name in names if not reasons[name]]
        fields = dict(zip(kept, ordered_map(self._field, kept), strict=True))
        fields = {name: self._matching_case(field, fields) for name, field in fields.items()}
        terms = [
            [factor] for each in ordered_map(self._factors, fields.values()) for factor in each
        ]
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
        recipe = checked_recipe(dict(content), "the options")
        return recipe.replace(terms=[_eased(term, recipe) for term in recipe.terms])

    @cached_property
    def _stats(self) -> dict[str, ColumnStats]:
        kinds = self.roles.kinds
        return {name: ColumnStats(kind, self.sample.columns[name]) for name, kind in kinds.items()}

    @cached_property
    def _repeats(self) -> Array:
        """How many impressions each row stands for, where bins must match those of an expansion."""
        aggregated = self.options.impressions or self.options.weight
        return self.sample.trials if aggregated else np.ones(len(self.sample))

    @cached_property
    def _results(self) -> set[str]:
        if not self.options.impressions:
            return set()
        found = results_among(self._stats, self.sample.clicks, self.sample.trials)
        return found - {self.roles.position}

    def _reason_to_ignore(self, name: str) -> str | None:
        stats = self._stats[name]
        if name in self.roles.declared:
            return None
        if not stats.distinct:
            return EMPTY
        if name in self._results:
            return RESULT
        if self._is_row_id(name):
            return "it differs in every row, like a row id"
        if self.options.plain:
            return None
        if stats.is_constant and stats.kind is not Kind.TIME and name != self.roles.position:
            return "it has one value"
        if how := leak(name, stats, self.sample.clicks, self.sample.trials):
            option = KIND_OPTIONS.get(stats.kind, "--time")
            return f"it gives the label away: {how} ({option} {shlex.quote(name)} keeps it)"
        return None

    def _is_row_id(self, name: str) -> bool:
        stats = self._stats[name]
        if canonical(name) == "id" and stats.distinct == len(self.sample):
            return True
        if self.options.impressions or stats.kind not in (Kind.CATEGORY, Kind.NUMBER):
            return False
        if stats.is_text or is_named_like_an_id(name):
            return stats.never_repeats
        return stats.counts_rows and not self.options.plain

    def _main_time(self, fields: dict[str, Field]) -> str | None:
        """Of several times: the plainest name, the log's order, an event's name, or the first."""

        def rank(name: str) -> tuple[int, bool, bool]:
            plainness = (*TIME_NAMES, canonical(name)).index(canonical(name))
            return plainness, not self._stats[name].is_sorted, not EVENT_NAME.search(name)

        times = (name for name, field in fields.items() if field.kind is Kind.TIME)
        return min(times, key=rank, default=None)

    def _field(self, name: str) -> Field:
        stats = self._stats[name]
        is_id = name == self.roles.ad_id or is_named_like_an_id(name)
        binned = stats.kind is Kind.NUMBER and not self.options.plain
        is_prose = stats.kind is Kind.TEXT
        is_long = is_prose or (stats.kind is Kind.LIST and stats.mean_items > HISTORY_ITEMS)
        return Field(
            **spelling_of(self.log, name, stats.kind).model_dump(exclude_defaults=True),
            fold_case=is_prose or (not is_id and stats.is_few_plain_words),
            averaged=is_long and not self.options.plain,
            scale=stats.unit_scale if stats.kind is Kind.VECTOR else 1.0,
            default=self._default(name),
            normalize=stats.is_text,
            time_format=self._time_style(name) if stats.kind is Kind.TIME else None,
            decimal=self.log.profile()[name].decimal if stats.kind is Kind.NUMBER else None,
            words_are_missing=name in self.options.declared.lenient,
            bins={str(BINS): quantile_edges(stats.values, BINS, self._repeats)} if binned else {},
        )

    def _matching_case(self, field: Field, fields: dict[str, Field]) -> Field:
        """A list's items can be matched with another field's only if both treat case alike."""
        partners = {Kind.CATEGORY: (Kind.LIST,), Kind.LIST: (Kind.CATEGORY, Kind.LIST)}
        kinds, stats = partners.get(field.kind, ()), self._stats[field.name]
        exact = (name for name, f in fields.items() if f.kind in kinds and not f.fold_case)
        if field.fold_case and any(stats.shares_values(self._stats[name]) for name in exact):
            return field.model_copy(update={"fold_case": False})
        return field

    def _time_style(self, name: str) -> str | None:
        times = self._stats[name].levels[0]
        is_elapsed = len(times) and np.mean(abs(times) < EARLIEST_EPOCH) > MOST
        style = self.log.profile()[name].time_format
        return style or (ELAPSED if is_elapsed else None)

    def _default(self, name: str) -> float | str | None:
        stats = self._stats[name]
        if not stats.distinct:
            return None
        if name == self.roles.position:
            return self._top_slot(stats)
        if stats.kind is Kind.NUMBER and self.options.plain:
            return float(stats.values[stats.present].mean())
        return None

    def _top_slot(self, stats: ColumnStats) -> float | str:
        """The lowest number or, of slots with names, the one that is surely clicked most."""
        slots = stats.levels[0]
        if not stats.is_text:
            return float(slots[slots >= 0][0] if slots[-1] >= 0 else slots[0])
        which = np.searchsorted(slots, stats.values[stats.present])
        clicks = np.bincount(which, self.sample.clicks[stats.present])
        trials = np.bincount(which, self.sample.trials[stats.present])
        names = [stats.text(slot) for slot in slots[: BINS + 1]]
        if len(slots) <= BINS and all(name.isdecimal() for name in names):
            return min(names, key=int)
        return stats.text(slots[np.argmax((clicks - 2 * np.sqrt(clicks)) / (trials + 1))])

    def _factors(self, field: Field) -> list[str]:
        name, stats = field.name, self._stats[field.name]
        if field.kind is Kind.TIME:
            hours = np.unique(stats.levels[0] // 3600)
            views = {"hour": hours % 24, "weekday": hours // 24 % 7}
            return [f"{name}/{view}" for view, seen in views.items() if len(set(seen)) > 1]
        if field.kind in (Kind.TEXT, Kind.LIST) and not self.options.plain:
            is_prose = field.kind is Kind.TEXT
            is_category = stats.often_repeats and (is_prose or stats.mean_items > 1)
            return [name, *[f"{name}/pairs"] * is_prose, *[f"{name}/whole"] * is_category]
        if not field.bins:
            return [name]
        may_be_codes = name not in self.roles.declared and self.log.profile()[name].whole
        if may_be_codes and stats.distinct > BINS and stats.looks_like_codes(self._repeats):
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
            Field(name=field.name, kind=Kind.CATEGORY, normalize=True)
            if field.name in codes.values()
            else field
            for field in recipe.fields
        ],
        terms=[
            term.model_copy(update={"factors": tuple(codes.get(f, f) for f in term.factors)})
            for term in recipe.terms
        ],
    )


def _eased(term: Term, recipe: Recipe) -> Term:
    if len(term.factors) > 1 or recipe.factor(term.factors[0]).weighting is Weighting.ONE:
        return term
    return Term(factors=term.factors, penalty=min(term.penalty, SPREAD_PENALTY))


def _crossed_factor(field: Field) -> str:
    if field.kind is Kind.TIME:
        return f"{field.name}/hour"
    return f"{field.name}/{BINS}" if field.bins else field.name
