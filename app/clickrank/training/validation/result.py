"""How a model does on the held-out rows, before it learns them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clickrank.compiled import Array
from clickrank.evaluation.figures import figures
from clickrank.evaluation.novelty import Novelty
from clickrank.evaluation.scores import outcomes
from clickrank.features.encoder import Cells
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
        def cells_of(batch: Batch) -> Cells:
            return scorer.encoder.cells(batch.columns, len(batch))

        def scored(batch: Batch) -> tuple[Array, Array, Array | None]:
            cells = cells_of(batch)
            log_odds, tally = scorer.score(cells)
            rows = sigmoid(log_odds), *outcomes(batch.clicks, batch.trials, negative_rate)
            return rows[0], tally[UNSEEN], novelty.sums(cells, *rows) if novelty else None

        negative_rate = plan.options.negative_rate
        novelty = Novelty.of(scorer, lambda: cells_of(max(batches, key=len)))
        scores, counts, sums = zip(*ordered_map(scored, batches), strict=True)
        probabilities = np.concatenate(scores)
        places, clicks, trials = (
            np.concatenate([getattr(batch, name) for batch in batches])
            for name in ("place", "clicks", "trials")
        )
        measured = figures(probabilities, clicks, trials, negative_rate)
        measured |= novelty.figures(np.sum(sums, axis=0)) if novelty else {}
        shares = (np.sum(counts, axis=0) / len(places)).tolist()
        unseen = {
            field.name: share for field, share in zip(plan.recipe.fields, shares, strict=True)
        }
        return cls(places, probabilities, clicks, trials, measured, unseen)
