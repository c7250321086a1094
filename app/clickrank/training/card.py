"""The record of a training run that its version carries."""

import math

from clickrank.logs import Log
from clickrank.model.manifest import Card, FieldShares, Run
from clickrank.model.model import Model
from clickrank.training.counts import LogCounts
from clickrank.training.learners.estimate import Estimate
from clickrank.training.plan import Plan
from clickrank.training.validation.record import Recorder
from clickrank.training.validation.result import HoldoutResult


def make_card(
    version: str,
    log: Log,
    plan: Plan,
    counts: LogCounts,
    estimate: Estimate,
    result: HoldoutResult | None,
    parent: Model | None,
    recorder: Recorder,
) -> Card:
    times = counts.first_time, counts.last_time
    first, last = (None if math.isnan(time) else float(time) for time in times)
    run = Run(
        version=version, rows=counts.rows, inputs=log.inputs(), first_time=first, last_time=last
    )
    figures, inherited = result.figures if result else None, parent.card if parent else None
    return Card(
        rows=counts.rows,
        impressions=counts.trials,
        clicks=counts.clicks,
        columns=list(dict.fromkeys([*(parent.card["columns"] if parent else ()), *log.columns])),
        fields=_field_shares(plan, counts, result),
        skipped=dict(counts.skipped),
        options=_options(plan),
        solver=estimate.solver,
        converged=estimate.converged,
        found_signal=(parent.card["found_signal"] or None) if parent else plan.found_signal,
        curve=estimate.curve,
        streamed=plan.streamed,
        figures=figures,
        held_out=plan.holdout.description if result else "none",
        notes=_notes(plan, estimate),
        parent=parent.version if parent else None,
        lineage=[*(parent.card["lineage"] if parent else ()), run],
        record=recorder.record(figures, inherited),
        learnt_until=recorder.learnt_until(inherited),
        skipped_log=inherited.get("skipped_log", []) if inherited else [],
    )


def _field_shares(
    plan: Plan, counts: LogCounts, result: HoldoutResult | None
) -> dict[str, FieldShares]:
    unseen = result.unseen if result else {}
    return {
        field.name: FieldShares(
            missing=int(missing) / counts.rows, unseen=unseen.get(field.name, 0)
        )
        for field, missing in zip(plan.recipe.fields, counts.missing, strict=True)
    }


def _options(plan: Plan) -> dict[str, object]:
    options, settings = plan.options, plan.options.settings
    return {
        "search": plan.found_signal is not None,
        "plain": plan.recipe.plain,
        "impressions": plan.outcome.impressions,
        "weight": plan.outcome.weight,
        "half_life": options.half_life if options.resume and options.half_life < math.inf else None,
        **{name: getattr(options, name) for name in ("negative_rate", "l2", "l1", "max_features")},
        **{name: value for name, value in vars(settings).items() if name != "tolerance"},
    }


def _notes(plan: Plan, estimate: Estimate) -> list[str]:
    notes = []
    if plan.found_signal is False:
        notes.append("The search found nothing that predicts clicks: the model is the base rate.")
    if not estimate.converged:
        notes.append(
            f"The solver {estimate.solver} stopped before it converged: raise --iterations, or "
            "leave the solver's options out."
        )
    if plan.shuffled:
        notes.append("The log is in order of a column, so its rows were shuffled for the stream.")
    return notes
