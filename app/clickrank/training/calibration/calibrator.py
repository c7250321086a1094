"""The calibration of one training run, from its first fit to its published model."""

from dataclasses import replace

import numpy as np

from clickrank.compiled import Array
from clickrank.features.encoder import Encoder
from clickrank.logs import Batch
from clickrank.machine import alongside
from clickrank.model.embedding import LowRankFit
from clickrank.model.model import Scorer
from clickrank.training.calibration.absent_fields import absent_weights, with_absent_weights
from clickrank.training.calibration.new_values import shifts_from_holdout, shifts_from_training
from clickrank.training.calibration.sample import ScoredSample
from clickrank.training.counts import LogCounts
from clickrank.training.learners.estimate import Estimate
from clickrank.training.learners.vocabulary import unseen_weights
from clickrank.training.plan import Plan
from clickrank.training.resume import Parent

LEAST_DOUBT, MOST_DOUBT = 0.03, 0.12
"""A shift from the training rows may be off by about its own size, within these log-odds."""
SELDOM_MISSING = 0.01
"""A field that is missing in a larger share of the rows has its weights for that from the fit."""


class Calibrator:
    """A plain model is left as the textbook has it. Under L1, unseen values must weigh zero."""

    def __init__(self, plan: Plan, counts: LogCounts, parent: Parent | None) -> None:
        self._plan, self._encoder = plan, Encoder(plan.recipe)
        self._sample, self._parent = Batch.concat(counts.sample), parent.model if parent else None
        self._shifts_unseen = not (plan.recipe.plain or plan.options.l1)
        self._shifts = _inherited_shifts(parent, len(plan.recipe.terms)) if parent else None
        ruled = plan.recipe.time, plan.recipe.position
        self._fields = [
            number
            for number, field in enumerate(plan.recipe.fields)
            if field.name not in ruled and counts.missing[number] < SELDOM_MISSING * counts.rows
        ]

    def first(self, estimate: Estimate, held: list[Batch], fit: LowRankFit | None) -> Scorer:
        """A scorer for the held-out rows that owes nothing to their clicks, as the final will."""
        options, is_inherited = self._plan.options, self._shifts is not None
        learnt = self._sample.take(~self._plan.holdout.mask(self._sample))
        needed = estimate.may_occur(self._encoder, [*held, learnt])
        scorer = self._shifted(estimate.scorer(self._encoder, options, needed).blended(fit), learnt)
        if self._shifts is not None:
            doubts = np.minimum(LEAST_DOUBT + abs(self._shifts) * (not is_inherited), MOST_DOUBT)
            if any(term.unseen_offset for term in self._plan.recipe.terms):
                doubts[:] = LEAST_DOUBT
            self._shifts += shifts_from_holdout(scorer, held, options.negative_rate, doubts)
        return scorer

    def start_again(self) -> None:
        """Forget the shifts, which were for a model that has since gained a term."""
        self._shifts = None

    def final(self, estimate: Estimate, fit: LowRankFit | None) -> Scorer:
        options, rows = self._plan.options, self._sample

        def scorer_of(needed: Array | None = None) -> Scorer:
            return estimate.scorer(self._encoder, options, needed).blended(fit)

        with alongside(scorer_of) as whole:
            occurring = estimate.may_occur(self._encoder, [rows])
            unseen, found = self._shifted(scorer_of(occurring), rows).unseen, []
            if self._fields and not self._plan.recipe.plain:
                # A later row finds its value unseen as often as a training row had one all its own.
                later = scorer_of(occurring & (estimate.features.counts > 1))
                sample = ScoredSample.of(replace(later, unseen=unseen), rows, options.negative_rate)
                found = absent_weights(sample, self._fields)
            scorer = replace(whole(), unseen=unseen)
        return with_absent_weights(scorer, found, self._parent, len(rows))

    def _shifted(self, scorer: Scorer, rows: Batch) -> Scorer:
        if not self._shifts_unseen:
            self._shifts = None
            return scorer
        if self._shifts is None:
            sample = ScoredSample.of(scorer, rows, self._plan.options.negative_rate)
            self._shifts = shifts_from_training(sample)
        return replace(scorer, unseen=scorer.unseen + self._shifts)


def _inherited_shifts(parent: Parent, terms: int) -> Array | None:
    """None where the parent has none, as in format 1."""
    served = parent.model.unseen
    shifts = (
        served - parent.model.linear_share * parent.weights[unseen_weights(parent.model.encoder)]
    )
    shifts[np.abs(shifts) < 1e-5] = 0  # The ledger's weights are rounded.
    return np.pad(shifts, (0, terms - len(served))) if shifts.any() else None
