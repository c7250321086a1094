"""Some training rows, as a model scores them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clickrank.compiled import Array
from clickrank.features.encoder import Cells
from clickrank.logs import Batch
from clickrank.model.model import Scorer
from clickrank.model.scoring import sigmoid

NEWTON_STEPS, CLOSE_ENOUGH = 20, 0.01


@dataclass(frozen=True)
class ScoredSample:
    scorer: Scorer
    cells: Cells
    trials: Array
    """Of the full log, of which the rows may have kept only some non-clicks."""
    shares: Array
    """Of the log-odds, `[term, row]`."""
    log_odds: Array

    @classmethod
    def of(cls, scorer: Scorer, rows: Batch, negative_rate: float) -> "ScoredSample":
        cells = scorer.encoder.cells(rows.columns, len(rows))
        trials = rows.clicks + (rows.trials - rows.clicks) / negative_rate
        shares = scorer.contributions(cells)[0]
        log_odds = scorer.intercept + shares.sum(axis=0)
        return cls(scorer, cells, trials, shares, log_odds)

    @cached_property
    def expected_clicks(self) -> float:
        return float(self.trials @ sigmoid(self.log_odds))

    def shift_to_keep_clicks(self, log_odds: Array, shifted: Array | float = 1.0) -> float:
        """What to add to these log-odds, in the `shifted` rows, to expect as many clicks again."""
        shift = 0.0
        for _ in range(NEWTON_STEPS):
            probabilities = sigmoid(log_odds + shift * shifted)
            slope = self.trials @ (probabilities * (1 - probabilities) * shifted) + 1e-300
            step = (self.expected_clicks - self.trials @ probabilities) / slope
            shift += float(np.clip(step, -1, 1))
            if abs(step) < CLOSE_ENOUGH:  # Each step squares the error.
                break
        return shift

    def low_rank_change(self, values: Array) -> Array | float:
        """What the low-rank term, if there is one, would add to each row with these cells."""
        scorer, cells = self.scorer, Cells(values, self.cells.items)
        if not scorer.embedding:
            return 0.0
        plan = scorer.plan([len(scorer.recipe.terms)], scorer.encoder.every_field)
        change = -self.shares[-1:]
        plan.add(scorer.encoder.blank_row, cells, change)
        return change[0]

    def means(self, values: Array, groups: Array) -> Array:
        """The mean value in each group of rows."""
        totals = np.bincount(groups, self.trials)
        return np.bincount(groups, self.trials * values) / np.maximum(totals, 1e-300)
