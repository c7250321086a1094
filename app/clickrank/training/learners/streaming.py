"""Learning in one pass, with memory that follows the features kept and not the rows."""

import numpy as np

from clickrank.compiled import Array
from clickrank.errors import FitError
from clickrank.solvers.chunks import Chunk
from clickrank.solvers.ftrl import RESIDUAL, Ftrl, N, Z
from clickrank.solvers.likelihood import row_terms
from clickrank.training.curves import total_penalties
from clickrank.training.learners.chunk_cache import ChunkCache
from clickrank.training.learners.estimate import Estimate
from clickrank.training.learners.learner import LocalLearner
from clickrank.training.learners.priors import Prior
from clickrank.training.learners.refit import Pass, refitted
from clickrank.training.learners.row_sample import RowSample
from clickrank.training.learners.vocabulary import Eviction, Features, unseen_weights
from clickrank.training.plan import Plan
from clickrank.training.progress import Progress
from clickrank.training.resume import Parent

CURVE_POINTS, CURVE_ROWS = 50, 1_000_000
"""Of a longer log, about so many rows give the curve of the loss."""
FEWEST_TO_REFIT = 5000
"""Fewer rows say too little to correct the stream, and a small round of resuming stays quick."""


class StreamingLearner(LocalLearner):
    def __init__(self, plan: Plan, parent: Parent | None, progress: Progress) -> None:
        super().__init__(plan, parent, progress)
        self._unseen = unseen_weights(self.encoder)
        self._penalties = np.array(total_penalties(plan.recipe))
        self._ftrl = Ftrl(plan.options.settings.learning_rate, plan.options.l1)
        self._ftrl.grow(np.append(self._penalties, 0)[self.vocabulary.features().terms])
        if parent:
            self._inherit(parent)
        self._inherited_information = self._ftrl.state[:, N].copy()
        self._cache = ChunkCache(on_disk=not plan.fits_in_memory) if plan.shuffled else None
        self._random = np.random.default_rng(plan.options.settings.seed)
        self._prior = Prior(parent.weights, parent.information) if parent else None
        self._sample = RowSample(self._random)
        self._losses: list[tuple[int, float, float]] = []

    def take(self, chunk: Chunk, new_terms: Array) -> None:
        first_new = len(self._ftrl.state)
        self._ftrl.grow(self._penalties[new_terms])
        self._ftrl.state[first_new:, Z] = self._ftrl.state[self._unseen, Z][new_terms]
        if self._cache:
            self._cache.put(chunk.take(self._random.permutation(len(chunk))))
        else:
            self._learn(chunk)

    def forget(self, eviction: Eviction) -> None:
        residuals = np.bincount(eviction.moved, self._ftrl.state[:, RESIDUAL])
        self._ftrl.keep(eviction.kept)
        self._ftrl.state[:, RESIDUAL] = residuals
        self._sample.move(eviction.moved)
        self._prior = self._prior and self._prior.after(eviction)
        self._inherited_information = eviction.applied_to(self._inherited_information)
        if self._cache:
            self._cache.move(eviction.moved)

    def fit(self, final: bool) -> Estimate:
        if self._cache:
            for chunk in self._cache.shuffled(self._random):
                self._learn(chunk)
            self._cache.close()
            self._cache = ChunkCache(on_disk=False)
        features, weights = self.vocabulary.features(), self._ftrl.weights()
        if not np.isfinite(weights).all():
            raise FitError("FTRL gave a weight that is not finite: lower --learning-rate.")
        if not self.plan.options.l1:
            weights[self._unseen] = self._typical_weights(features.terms, weights)
        if not self.plan.recipe.plain and sum(rows for rows, *_ in self._losses) >= FEWEST_TO_REFIT:
            weights = self._refitted(features, weights)
        z, information = self._ftrl.state[:, Z].copy(), self._ftrl.state[:, N].copy()
        if self.fading.new < 1:
            information *= self.fading.new
            inherited = self._inherited_information
            information[: len(inherited)] += (1 - self.fading.new) * inherited
        return Estimate(features, weights, information, "ftrl", True, self._curve(), {"z": z})

    def close(self) -> None:
        if self._cache:
            self._cache.close()

    def _inherit(self, parent: Parent) -> None:
        """Carry on from the parent's own state, unless it now stands for other weights."""
        keys, information = slice(self._unseen.stop, None), parent.information.copy()
        if parent.z is not None:
            self._ftrl.state[:, Z], self._ftrl.state[:, N] = parent.z, information
            if np.allclose(self._ftrl.weights()[keys], parent.weights[keys], atol=1e-6):
                return
        information[self._unseen] = 0  # New keys start from these weights, knowing nothing.
        self._ftrl.assume(np.arange(len(information)), parent.weights, information)
        if parent.z is not None and (l1 := self.plan.options.l1):
            zeros = np.flatnonzero(parent.weights == 0)  # They keep their progress towards L1.
            self._ftrl.state[zeros, Z] = np.clip(parent.z[zeros], -l1, l1)

    def _learn(self, chunk: Chunk) -> None:
        step = max(self.plan.rows // CURVE_POINTS, 100)
        for rows in (chunk.span(first, first + step) for first in range(0, len(chunk), step)):
            log_odds = self._ftrl.learn(rows)
            self._sample.offer(rows, log_odds)
            some = slice(None, None, self.plan.rows // CURVE_ROWS + 1)
            loss = row_terms(log_odds[some], rows.clicks[some], rows.trials[some])[0].sum()
            self._losses.append((len(rows), float(loss), float(rows.trials[some].sum())))

    def _refitted(self, features: Features, weights: Array) -> Array:
        stream = Pass(features, weights, self._ftrl.state[:, RESIDUAL], self._sample.rows())
        prior = self._prior and self._prior.extended(features, self.encoder)
        weights = refitted(stream, self.encoder, self.plan.options.l1, prior)
        if not prior:  # A parent's intercept has the offset already.
            weights[0] += self.plan.recipe.offset
        return weights

    def _typical_weights(self, terms: Array, weights: Array) -> Array:
        """Each term takes on part of the intercept in a stream, so zero is no fair guess for it."""
        keys, count = slice(self._unseen.stop, None), len(self._penalties)
        sums = np.bincount(terms[keys], weights[keys], count)
        return sums / np.maximum(np.bincount(terms[keys], minlength=count), 1)

    def _curve(self) -> list[tuple[float, float]]:
        """The mean loss so far, of each row from before it was learnt."""
        rows, losses, trials = np.cumsum(np.reshape(self._losses, (-1, 3)), axis=0).T
        points = np.column_stack([rows, losses / np.maximum(trials, 1e-300)])
        return [
            tuple(point) for point in points[:: -max(len(rows) // CURVE_POINTS, 1)][::-1].tolist()
        ]
