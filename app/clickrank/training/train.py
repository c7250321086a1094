"""From a log to a model: plan, learn all but the held-out rows, judge, then learn those too."""

from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec

import numpy as np
import pyarrow as pa

from clickrank.columns import Kind
from clickrank.errors import FitError, NotANumberError, OptionError
from clickrank.features.encoder import Encoder
from clickrank.logs import Batch, Log
from clickrank.logs.formats.source import SKIP_CURE
from clickrank.machine import alongside
from clickrank.model.lineage import extend_sketch
from clickrank.model.manifest import new_version
from clickrank.model.model import Model
from clickrank.training.calibration.calibrator import Calibrator
from clickrank.training.candidate import Candidate
from clickrank.training.card import make_card
from clickrank.training.counts import LogCounts
from clickrank.training.learners.estimate import Estimate
from clickrank.training.learners.exact import ExactLearner
from clickrank.training.learners.learner import Learner
from clickrank.training.learners.streaming import StreamingLearner
from clickrank.training.low_rank.trainer import LowRankTrainer
from clickrank.training.options import Options
from clickrank.training.plan import Plan, check_outcomes, make_plan
from clickrank.training.progress import Progress
from clickrank.training.resume import Parent, inherited_options, refuse_learnt_rows, remarks
from clickrank.training.schema.roles import allowing_text
from clickrank.training.validation.gate import judge
from clickrank.training.validation.live_scores import LiveScores
from clickrank.training.validation.record import Recorder
from clickrank.training.validation.result import HoldoutResult
from clickrank.training.validation.watching import LOGGED_TIME, WatchedLog, Watcher, watch

SILENT = Progress()


@dataclass(frozen=True)
class Live:
    """The version to beat and, if its ledger is given, to resume from."""

    model: Model
    ledger: pa.Table | None = None


@dataclass(frozen=True)
class Trained(Candidate):
    plan: Plan
    result: HoldoutResult | None

    def judged(self, live: Model, log: Log, max_shift: float) -> "Trained":
        """With the gate's verdict against this version. `log` is the one that it was trained on."""
        options = replace(self.plan.options, max_shift=max_shift)
        options.check()
        verdict = judge(live, log, replace(self.plan, options=options), self.result, None)
        return replace(self, verdict=verdict)


def train(
    log: Log, options: Options, live: Live | None = None, progress: Progress = SILENT
) -> Trained:
    options.check()
    if options.cluster and not find_spec("distributed"):
        raise OptionError("--cluster needs Dask: install clickrank with its extra, [cluster].")
    if options.resume:
        assert live and live.ledger is not None, "resuming needs the live version's ledger"
        if not options.known_new:
            refuse_learnt_rows(live.model, log)
        options = inherited_options(live.model, options)
    while True:
        try:
            return _train(log, options, live, progress)
        except NotANumberError as error:
            name = log.find(error.column) or error.column
            if not (retry := allowing_text(log, options, name)):
                raise
            options, how = retry
            fault = str(error).removesuffix(f": {SKIP_CURE}.")
            progress.say(f"{fault}. Starting again, with {how}.")


def _train(log: Log, options: Options, live: Live | None, progress: Progress) -> Trained:
    plan = make_plan(log, options, progress)
    progress.decided(plan.recipe)
    parent = Parent.of(live.model, live.ledger, plan) if live and options.resume else None
    rival = live.model if live and options.gate else None
    recorder, scored = Recorder(plan), LiveScores.in_passing(rival, plan) if rival else None
    low_rank = LowRankTrainer(plan, parent)
    with closing(_learner(plan, parent, progress)) as learner:
        counts, held = _read(learner, log, plan, recorder, [scored, low_rank.rows])
        if parent and not options.known_new:
            refuse_learnt_rows(parent.model, log, counts)
        check_outcomes(log, plan.outcome, counts.rows, counts.clicks, counts.trials, options.resume)
        with alongside(partial(Calibrator, plan, counts, parent)) as made:
            first, calibrator = _first_fit(learner, held), made()
        start = alongside if plan.fits_quickly else nullcontext
        with start(partial(_last_fit, learner, held)) as last:
            result = _validate(first, held, plan, calibrator, low_rank) if first else None
            del first
            verdict = judge(rival, log, plan, result, scored) if rival else None
            estimate = last()
    del learner, last  # Its memory is needed for the model.
    fit, notes = low_rank.final(held), low_rank.notes
    del held, low_rank
    estimate.features.counts[0] += counts.rows
    encoder, version = Encoder(plan.recipe), new_version()
    card = make_card(
        version, log, plan, counts, estimate, result, parent.model if parent else None, recorder
    )
    card["notes"] += notes + (remarks(parent.model, log, plan, counts) if parent else [])
    inherited = parent.model.sketch if parent else np.empty(0, np.uint64)
    scorer = calibrator.final(estimate, fit)
    model = Model(
        **scorer.parameters,
        version=version,
        card=card,
        sketch=extend_sketch(inherited, counts.sketch),
    )
    return Trained(model, estimate.ledger(encoder, options), verdict, plan, result)


def _read(
    learner: Learner, log: Log, plan: Plan, recorder: Recorder, others: list[Watcher | None]
) -> tuple[LogCounts, list[Batch]]:
    if not plan.options.cluster:
        return learner.read(WatchedLog(log, [recorder, *filter(None, others)]))
    counts, held = learner.read(log)  # Only the held-out rows, which are the latest, come here.
    if held and not log.find(LOGGED_TIME):
        recorder.add(recorder.measure(Batch.concat(held)))
    else:
        time = {plan.recipe.time: Kind.TIME} if plan.recipe.time else {}
        watch(log, replace(plan.schema, kinds=time), recorder)
    return counts, held


def _learner(plan: Plan, parent: Parent | None, progress: Progress) -> Learner:
    if plan.options.cluster:
        from clickrank.training.learners.cluster.driver import ClusterLearner  # Imports Dask.

        return ClusterLearner(plan, progress)
    return (StreamingLearner if plan.streamed else ExactLearner)(plan, parent, progress)


def _first_fit(learner: Learner, held: list[Batch]) -> Estimate | None:
    with suppress(FitError):  # Part of the rows may be separable where all of them are not.
        return learner.fit(final=False) if held else None
    return None


def _last_fit(learner: Learner, held: list[Batch]) -> Estimate:
    for batch in held:
        learner.add(batch)
    return learner.fit(final=True)


def _validate(
    estimate: Estimate,
    held: list[Batch],
    plan: Plan,
    calibrator: Calibrator,
    low_rank: LowRankTrainer,
) -> HoldoutResult:
    scorer = calibrator.first(estimate, held, low_rank.resumed([]))
    if not scorer.embedding and (fit := low_rank.tried(scorer, held)):
        calibrator.start_again()
        scorer = calibrator.first(estimate, held, fit)
    return HoldoutResult.of(scorer, held, plan)
