"""The low-rank term of one training run: whether it earns a place, and its fits."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clickrank.features.encoder import Encoder
from clickrank.features.recipe import LowRankTerm
from clickrank.logs import Batch
from clickrank.machine import ordered_map
from clickrank.model.embedding import Embedding, LowRankFit
from clickrank.model.model import Scorer
from clickrank.training.calibration.new_values import DRIFT
from clickrank.training.low_rank.adagrad import Descent, faded
from clickrank.training.low_rank.blending import Gain, Judge
from clickrank.training.low_rank.rows import KeyedRows, LatestRows, Part
from clickrank.training.low_rank.sides import Sides
from clickrank.training.plan import Plan
from clickrank.training.resume import Parent

ROWS_SHARE, KEYS_SHARE, VECTORS_SHARE = 0.1, 0.2, 0.05
"""Of the memory plan: for rows as they were read, their keys, and each copy of the vectors."""
BYTES_PER_KEY = 32
FEWEST_ROWS = 2000
LOOK_KEYS, LOOK_EPOCHS, LOOK_CERTAINTY = 1_000_000, 3, 2.0
"""A first look has so many keys and epochs in which to gain so many standard errors."""
JUDGED_ROWS = 30_000
MOST_EPOCHS, PATIENCE, PROGRESS = 30, 2, 1.005
"""A fit stops once `PATIENCE` epochs have not multiplied its gain by `PROGRESS`."""
LEAST_CERTAINTY, LEAST_GAIN = 3.0, 0.002
RESUMED_EPOCHS = 2
"""More would fit the new rows at the cost of the old, which are not there to object."""
NO_GAIN = "The recipe's low-rank term is left out: it did not gain on the held-out rows."
NO_CLUSTER = "--cluster leaves out the low-rank term: to try one, train on one machine."


class Trial(NamedTuple):
    gain: Gain
    term: LowRankTerm
    embedding: Embedding


class LowRankTrainer:
    def __init__(self, plan: Plan, parent: Parent | None) -> None:
        self._plan, budget = plan, plan.options.memory_budget
        self._most_keys = KEYS_SHARE * budget / BYTES_PER_KEY
        inherited = parent.model.embedding if parent else None
        self._parent = None
        if parent and inherited:
            inherited = faded(inherited, parent.fading.inherited)
            self._parent = _shifted(inherited, -plan.options.intercept_shift)
        is_sought = plan.found_signal and plan.rows >= FEWEST_ROWS and not plan.options.l1
        self._is_wanted = bool(plan.low_rank or is_sought)
        is_tried = self._is_wanted and not plan.options.cluster
        self.rows = LatestRows(plan.holdout, ROWS_SHARE * budget) if is_tried else None
        """To be shown the log, if the term is tried at all."""
        self._chosen: Trial | None = None

    @property
    def notes(self) -> list[str]:
        if self._plan.options.cluster:
            return [NO_CLUSTER] * self._is_wanted
        return [NO_GAIN] if self._plan.low_rank and not (self._chosen or self._parent) else []

    def resumed(self, held: list[Batch]) -> LowRankFit | None:
        """The parent's term, if it has one, once it has learnt the new rows and these."""
        if not (self._parent and (term := self._plan.low_rank)):
            return None
        descent = self._descent(term, held, self._most_keys)
        descent.run(min(self._parent.epochs, RESUMED_EPOCHS))
        return self._fit(term, descent.embedding())

    def tried(self, linear: Scorer, held: list[Batch]) -> LowRankFit | None:
        """A new term, if one gains significantly over this scorer on the held-out rows."""
        if not (self.rows and self.rows.parts):
            return None
        given = self._plan.low_rank
        proposals = [[given]] if given else Sides(self._plan.recipe, self.rows.parts).proposals()
        if not proposals:
            return None
        share = JUDGED_ROWS / sum(map(len, held))
        rows = Batch.concat([batch.thinned(share) for batch in held])
        log_odds = linear.log_odds(linear.encoder.cells(rows.columns, len(rows)))
        judge = Judge(log_odds - self._plan.options.intercept_shift, rows.clicks, rows.trials)
        if not (term := given or self._most_promising(proposals, rows, judge)):
            return None
        trial = self._trial(term, rows, judge)
        if trial.gain.certainty < LEAST_CERTAINTY or trial.gain.share < LEAST_GAIN:
            return None
        self._chosen = trial
        return self._fit(term, trial.embedding)

    def final(self, held: list[Batch]) -> LowRankFit | None:
        """The term that was inherited or chosen, fitted with the held-out rows too."""
        if not self._chosen:
            return self.resumed(held)
        _, term, first = self._chosen
        descent = self._descent(term, held, self._most_keys)
        descent.run(first.epochs)
        return self._fit(term, replace(descent.embedding(), blend=first.blend))

    def _most_promising(
        self, proposals: list[list[LowRankTerm]], held: Batch, judge: Judge
    ) -> LowRankTerm | None:
        def look(term: LowRankTerm) -> Gain:
            descent = self._descent(term, [], min(LOOK_KEYS, self._most_keys))
            rows = descent.placed(self._keyed(term, [Part.of(held)], np.inf))
            gains: list[Gain] = []
            while len(gains) < LOOK_EPOCHS or _is_stirring(gains):
                descent.run()
                gains.append(judge.gain(descent.log_odds(rows)))
            return max(gains)

        firsts = [terms[0] for terms in proposals]
        gains = dict(zip(firsts, ordered_map(look, firsts), strict=True))
        first, *variants = max(proposals, key=lambda terms: gains[terms[0]])
        if gains[first].certainty < LOOK_CERTAINTY or gains[first].share < LEAST_GAIN / 2:
            return None
        gains |= zip(variants, ordered_map(look, variants), strict=True)
        return max(gains, key=gains.__getitem__)

    def _trial(self, term: LowRankTerm, held: Batch, judge: Judge) -> Trial:
        """The best epoch."""
        descent = self._descent(term, [], self._most_keys)
        rows = descent.placed(self._keyed(term, [Part.of(held)], np.inf))
        descent.run()
        gain, best = judge.gain(descent.log_odds(rows)), descent.snapshot()
        while descent.epochs < np.clip(best.epochs + PATIENCE, 2 * LOOK_EPOCHS, MOST_EPOCHS):
            descent.run()
            if (latest := judge.gain(descent.log_odds(rows))).share > PROGRESS * gain.share:
                gain, best = latest, descent.snapshot()
        embedding, drift = best.embedding(), DRIFT if self._plan.recipe.time else 0.0
        blend = judge.blend(best.log_odds(rows) + embedding.intercept, drift)
        return Trial(gain, term, replace(embedding, blend=blend))

    def _descent(self, term: LowRankTerm, more: list[Batch], most_keys: float) -> Descent:
        assert self.rows
        keyed = self._keyed(term, [*self.rows.parts, *map(Part.of, more)], most_keys)
        vectors = VECTORS_SHARE * self._plan.options.memory_budget / (4 * term.rank + 20)
        return Descent(term, keyed, self._parent, int(vectors))

    def _keyed(self, term: LowRankTerm, parts: list[Part], most_keys: float) -> KeyedRows:
        return KeyedRows.latest(Encoder(self._plan.recipe.of_sides(term)), parts, most_keys)

    def _fit(self, term: LowRankTerm, embedding: Embedding) -> LowRankFit:
        embedding = _shifted(embedding, self._plan.options.intercept_shift)
        return LowRankFit(self._plan.recipe.replace(low_rank=term), embedding)


def _is_stirring(gains: list[Gain]) -> bool:
    """Vectors start near zero, where they learn slowly, so a small gain that grows gets longer."""
    is_growing = gains[-2].certainty < gains[-1].certainty < LEAST_CERTAINTY
    return is_growing and len(gains) < 2 * LOOK_EPOCHS


def _shifted(embedding: Embedding, shift: float) -> Embedding:
    """The same blend, for a log whose log-odds are higher by this, as all non-clicks make them."""
    blend = embedding.blend
    blend = blend._replace(shift=blend.shift + shift * (1 - blend.linear - blend.scale))
    return replace(embedding, intercept=embedding.intercept + shift, blend=blend)
