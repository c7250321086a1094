"""Whether a new model is too much worse than the live one to replace it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from clickrank.compiled import Array
from clickrank.errors import LogError
from clickrank.evaluation.figures import figures, paired_difference
from clickrank.logs import Batch, Log
from clickrank.model.batches import score, wanted
from clickrank.model.lineage import has_learnt, recognised, signatures
from clickrank.model.model import Model
from clickrank.training.counts import LogCounts
from clickrank.training.plan import Plan
from clickrank.training.schema.inference import EMPTY
from clickrank.training.validation.result import HoldoutResult

SIGNIFICANT = 2.33
"""Standard errors: one equally good model in a hundred falls this far short."""
NEGLIGIBLE = 0.001
"""A share of the log loss that nobody would act on, however many rows make it significant."""
FEWEST_FRESH_ROWS = 50
SKILL_LOST = 1 / 3
"""Traffic drifts. Beside a fair comparison, only a fall this large in the figures is a fault."""
EMPTIED = 0.5
"""A rise this large in a field's share of missing values."""
ROWS_TO_TRY = 50_000
RATE_MOVED = 3


@dataclass(frozen=True)
class Verdict:
    passed: bool
    reason: str


def judge(
    live: Model, log: Log, plan: Plan, counts: LogCounts, result: HoldoutResult | None
) -> Verdict:
    """A broken log misleads a comparison on its own rows, so the records are checked too."""
    if field := _emptied_field(live, plan, counts):
        return Verdict(
            False, f"{field} is mostly empty here, and was not in the live version's log"
        )
    if plan.found_signal is False and live.card["found_signal"]:
        return Verdict(False, "nothing here predicts clicks, and in the live version's log it did")
    if result is None:
        return Verdict(not live.card["figures"], "too few rows were held out to compare the two")
    if fault := _lost_signal(live, log, plan, result):
        return Verdict(False, fault)
    fair = _compare(live, log, plan, result)
    on_record = _by_record(live.card["figures"], result.figures, SKILL_LOST if fair else 0)
    return on_record if fair is None or (fair.passed and not on_record.passed) else fair


def rate_remarks(live: Model, plan: Plan, counts: LogCounts) -> list[str]:
    """The new model fits a log that lost its clicks or was sampled, so the gate lets it pass."""
    card = live.card
    before = _full_rate(card["clicks"], card["impressions"], card["options"]["negative_rate"])
    now = _full_rate(counts.clicks, counts.trials, plan.options.negative_rate)
    if max(now / before, before / now) < RATE_MOVED:
        return []
    return [
        f"The click rate is {now:.3%} here, and was {before:.3%} in the live version's log. "
        "Check the labels, and --negative-rate if either log was sampled."
    ]


def _full_rate(clicks: float, trials: float, negative_rate: float) -> float:
    return clicks / (clicks + (trials - clicks) / negative_rate)


def _emptied_field(live: Model, plan: Plan, counts: LogCounts) -> str | None:
    fields = (field.name for field in plan.recipe.fields)
    missing = dict(zip(fields, counts.missing / counts.rows, strict=True))
    missing |= {name: 1.0 for name, reason in plan.recipe.ignored.items() if reason == EMPTY}
    for name, share in missing.items():
        field = live.recipe.field(name)
        if field and share - live.card["fields"][field.name]["missing"] >= EMPTIED:
            return name
    return None


def _lost_signal(live: Model, log: Log, plan: Plan, result: HoldoutResult) -> str | None:
    """A small hold-out proves little, but the live version can be tried on the other rows too."""
    before = live.card["figures"]
    if not before or not _has_skill(before) or _has_skill(result.figures):
        return None
    try:
        rows = log.sample(wanted(live.recipe, plan.outcome), ROWS_TO_TRY)
    except LogError:
        return None
    now = figures(score(live, rows), rows.clicks, rows.trials)
    if now["auc_se"] is None or _has_skill(now):
        return None
    error = math.hypot(before["auc_se"], now["auc_se"])
    if before["auc"] - now["auc"] <= SIGNIFICANT * error:
        return None
    return (
        "neither version tells clicks from other rows here: the live one's AUC is "
        f"{now['auc']:.3f}, and it recorded {before['auc']:.3f}"
    )


def _has_skill(measured: dict[str, Any]) -> bool:
    error = measured["auc_se"]
    return error is not None and measured["auc"] - 0.5 > SIGNIFICANT * error


def _by_record(live: dict[str, Any] | None, new: dict[str, Any], tolerated: float) -> Verdict:
    """Normalized entropy is the log loss over the base rate's, so it compares across logs."""
    key = "normalized_entropy"
    if not live or live[key] is None or new[key] is None:
        return Verdict(True, "there are no held-out figures to compare")
    error = math.hypot(live[f"{key}_se"] or 0, new[f"{key}_se"] or 0)
    margin = max(SIGNIFICANT * error, tolerated * (1 - live[key]), NEGLIGIBLE)
    return Verdict(
        new[key] - live[key] <= margin,
        f"its normalized entropy on held-out rows is {new[key]:.4f}, and the live version "
        f"recorded {live[key]:.4f} (standard error {error:.4f})",
    )


def _compare(live: Model, log: Log, plan: Plan, result: HoldoutResult) -> Verdict | None:
    """On the held-out rows that the live version can read and has not learnt."""
    if plan.options.resume:
        theirs = np.concatenate([_scored(live, batch, result)[1] for batch in result.batches])
        fresh = np.ones(len(theirs), bool)
    else:
        try:
            theirs, fresh = _score_afresh(live, log, plan, result)
        except LogError:
            return None
    if np.count_nonzero(fresh) < FEWEST_FRESH_ROWS:
        return None
    ours, clicks, trials = result.probabilities[fresh], result.clicks[fresh], result.trials[fresh]
    rate = plan.options.negative_rate
    excess, error = paired_difference(ours, theirs[fresh], clicks, trials, rate)
    return Verdict(
        excess <= max(SIGNIFICANT * error, NEGLIGIBLE * result.figures["log_loss"]),
        f"on {len(ours):,} rows that neither has learnt, its log loss is {abs(excess):.5f} "
        f"{'above' if excess > 0 else 'below'} the live version's (standard error {error:.5f})",
    )


def _score_afresh(live: Model, log: Log, plan: Plan, result: HoldoutResult) -> tuple[Array, Array]:
    """The live recipe may read other columns, or read them otherwise: so the log is read again."""
    batches = log.read(wanted(live.recipe, plan.outcome), lambda b: _scored(live, b, result))
    held, scores, matches, learnt_places = map(np.concatenate, zip(*batches, strict=True))
    theirs, fresh = np.zeros(len(result.places)), np.zeros(len(result.places), bool)
    theirs[held], fresh[held] = scores, True
    if has_learnt(live, log.inputs(), matches):
        fresh &= _is_apart(result.places, learnt_places)
    return theirs, fresh


def _scored(live: Model, batch: Batch, result: HoldoutResult) -> tuple[Array, Array, Array, Array]:
    """Which held-out rows are here and their scores; the learnt signatures and their places."""
    cells = live.encoder.cells(batch.columns, len(batch))
    numbers = np.minimum(np.searchsorted(result.places, batch.place), len(result.places) - 1)
    held = np.flatnonzero(result.places[numbers] == batch.place)
    scores = live.probabilities(cells._replace(values=cells.values.take(held, axis=1)))
    rows, signed = signatures(live.encoder, cells, batch.clicks, batch.trials)
    matches = recognised(live, signed)
    return numbers[held], scores, matches, batch.place[rows[np.isin(signed, matches)]]


def _is_apart(places: Array, learnt: Array) -> Array:
    """Whether rows lie clear of the stretch of the log in which learnt rows were recognised."""
    if len(learnt) < 2:
        return np.zeros(len(places), bool)
    margin = 20 * np.ptp(learnt) / len(learnt)
    return (places < learnt.min() - margin) | (places > learnt.max() + margin)
