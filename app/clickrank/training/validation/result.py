"""How a model does on the held-out rows, before it learns them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clickrank.compiled import Array
from clickrank.evaluation.figures import figures
from clickrank.logs import Batch
from clickrank.machine import ordered_map
from clickrank.model.model import Scorer
from clickrank.model.scoring import UNSEEN, sigmoid
from clickrank.training.plan import Plan


@dataclass(frozen=True)
class HoldoutResult:
    places: Array
    probabilities: Array
    clicks: Array
    trials: Array
    figures: dict[str, Any]
    unseen: dict[str, float]
    """By field, the share of these rows with a value that the model had not seen."""

    @classmethod
    def of(cls, scorer: Scorer, batches: list[Batch], plan: Plan) -> "HoldoutResult":
        def scored(batch: Batch) -> tuple[Array, Array]:
            log_odds, tally = scorer.score(scorer.encoder.cells(batch.columns, len(batch)))
            return sigmoid(log_odds), tally[UNSEEN]

        scores, counts = zip(*ordered_map(scored, batches), strict=True)
        probabilities = np.concatenate(scores)
        places, clicks, trials = (
            np.concatenate([getattr(batch, name) for batch in batches])
            for name in ("place", "clicks", "trials")
        )
        measured = figures(probabilities, clicks, trials, plan.options.negative_rate)
        shares = (np.sum(counts, axis=0) / len(places)).tolist()
        unseen = {
            field.name: share for field, share in zip(plan.recipe.fields, shares, strict=True)
        }
        return cls(places, probabilities, clicks, trials, measured, unseen)
