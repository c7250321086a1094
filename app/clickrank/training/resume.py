"""The version that `--resume` starts from: its weights, and how much they are still believed."""

import math
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from clickrank.columns import ROLES, canonical
from clickrank.compiled import Array
from clickrank.errors import LogError, OptionError
from clickrank.features.encoder import Encoder
from clickrank.features.recipe import Term
from clickrank.logs import Log
from clickrank.model.lineage import has_learnt, with_room_for_a_run
from clickrank.model.model import Model
from clickrank.training.counts import LogCounts
from clickrank.training.fading import Fading, last_time, without_wild_times
from clickrank.training.learners.vocabulary import Features, unseen_weights
from clickrank.training.options import Options
from clickrank.training.period import DAY, Period
from clickrank.training.plan import Plan
from clickrank.training.schema.inference import fixed_penalty
from clickrank.training.schema.roles import is_bookkeeping

LEAST_GAP = 3_600
GAP_IN_ROWS = 20
"""A gap is a silence this many times as long as that between two rows."""


@dataclass(frozen=True)
class Parent:
    model: Model
    features: Features
    weights: Array
    """With the intercept on the scale of the new log."""
    information: Array
    z: Array | None
    """FTRL's own state, unless a changed option has outdated it."""
    fading: Fading
    """`information`, `z` and the features' recent counts have faded already."""

    @classmethod
    def of(cls, model: Model, ledger: pa.Table, plan: Plan) -> "Parent":
        options, before = plan.options, model.card["options"]
        lineage = without_wild_times(model.card["lineage"], Period.of(plan.times))
        model = replace(model, card=model.card | {"lineage": with_room_for_a_run(lineage)})
        fading = Fading.of(lineage, plan.times, options.half_life)
        ledger = _with_new_terms(ledger, model, plan)
        keys, terms, counts, weights, information = (
            ledger[name].to_numpy() for name in ("key", "term", "count", "weight", "information")
        )
        kept = np.float32(fading.inherited)
        recent = ledger["recent"].to_numpy() if "recent" in ledger.column_names else counts
        features = Features(keys, terms, counts, ledger["value"], recent.astype(np.float32) * kept)
        weights = weights.astype(float)
        weights[0] = model.linear_intercept - options.intercept_shift
        now = {"l1": options.l1, "learning_rate": options.settings.learning_rate}
        now |= {"negative_rate": options.negative_rate}
        is_same = options.l2 is None and now.items() <= before.items()
        z = ledger["z"].to_numpy() * kept if is_same and "z" in ledger.column_names else None
        return cls(model, features, weights, information * kept, z, fading)


def _with_new_terms(ledger: pa.Table, model: Model, plan: Plan) -> pa.Table:
    """With a weight of zero for the unseen values of each term that the recipe has gained."""
    if len(plan.recipe.terms) == len(model.recipe.terms):
        return ledger
    at, start = unseen_weights(model.encoder).stop, Features.without_keys(Encoder(plan.recipe))
    named = {"term": start.terms[at:], "value": start.names[at:]}
    zeros = np.zeros(len(start) - at, int)
    rows = pa.table({name: named.get(name, zeros) for name in ledger.column_names})
    return pa.concat_tables([ledger[:at], rows.cast(ledger.schema), ledger[at:]])


def inherited_options(model: Model, options: Options) -> Options:
    """The live version's recipe and way of fitting. What describes files is never inherited."""
    if model.recipe.plain:
        raise OptionError(
            f"version {model.version} is a --plain model, which is always fitted on all its rows: "
            "train again with --plain on the old and the new files."
        )
    before, settings = model.card["options"], options.settings
    if settings.solver == "auto" and model.card["streamed"] and not settings.iterations:
        settings = replace(settings, solver="ftrl")
    if settings.solver == "ftrl" and settings.learning_rate is None and model.card["streamed"]:
        settings = replace(settings, learning_rate=before["learning_rate"])
    l1, limit = options.l1 or before["l1"], options.max_features or before["max_features"]
    settings.check(l1=bool(l1))
    recipe = model.recipe
    if model.card["found_signal"] is False:  # Its penalties would let it learn nothing now either.
        penalty = fixed_penalty(len(recipe.terms))
        recipe = recipe.replace(
            terms=[Term(factors=t.factors, penalty=penalty) for t in recipe.terms]
        )
    return replace(options, recipe=recipe, settings=settings, l1=l1, max_features=limit)


def refuse_learnt_rows(model: Model, log: Log, counts: LogCounts | None = None) -> None:
    matches = counts.learnt_before if counts else np.empty(0, np.uint64)
    if has_learnt(model, log.inputs(), matches):
        last = last_time(model.card["lineage"])
        new_rows = f"only the rows after {_moment(last)}" if last is not None else "only new rows"
        raise LogError(
            f"version {model.version} has already learnt some or all of these rows, and --resume "
            f"would count them twice: give {new_rows}, or train without --resume."
        )


def remarks(model: Model, log: Log, plan: Plan, counts: LogCounts) -> list[str]:
    """What someone who resumes every night should hear of."""
    known = {*model.recipe.field_numbers, *map(canonical, model.recipe.ignored)}
    known |= set(map(canonical, plan.outcome.columns))
    if any(map(is_bookkeeping, log.columns)):  # `join` makes these up for a model without them.
        known |= {role for role in ROLES if not getattr(model.recipe, role)}
    new = [name for name in log.columns if canonical(name) not in known]
    is_round = plan.options.known_new
    cure = "run learn --refit" if is_round else "train without --resume, on files that have it"
    notes = [
        f"The recipe lacks the column {name}, so it is not learnt. To use it, {cure}."
        for name in new
        if not is_bookkeeping(name)
    ]
    if plan.recipe.position and not model.recipe.position:
        notes.append(
            "These rows were shown in several slots, so the model now learns what a slot adds. "
            "A row without a position is scored at the top slot."
        )
    return notes + _time_remarks(model, counts, is_round)


def _time_remarks(model: Model, counts: LogCounts, is_round: bool) -> list[str]:
    last, first = last_time(model.card["lineage"]), counts.first_time
    if not model.recipe.time:
        return ["The recipe has no time, so old evidence does not fade."]
    if last is None or math.isnan(first):
        return ["Without a time in the old and the new rows, old evidence does not fade."]
    if is_round:  # Its rows follow the parent's in the log, whatever their times say.
        return []
    learnt = f"Version {model.version} has learnt up to {_moment(last)}, and these rows start at"
    if first < last:
        return [f"{learnt} {_moment(first)}, before that. They do not look like the same rows."]
    usual = GAP_IN_ROWS * (counts.last_time - first) / counts.rows
    is_daily = first % DAY == last % DAY == counts.last_time % DAY
    if first - last > max(DAY if is_daily else LEAST_GAP, usual):
        return [
            f"{learnt} {_moment(first)}: a gap of {(first - last) / 3600:,.1f} hours. If rows are "
            "missing, as after a rollback, resume with their files too."
        ]
    return []


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
