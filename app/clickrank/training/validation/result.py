"""How a model does on the held-out rows, before it learns them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clickrank.compiled import Array
from clickrank.evaluation.figures import figures
from clickrank.features.encoder import Encoder
from clickrank.logs import Batch
from clickrank.machine import ordered_map
from clickrank.model.scoring import UNSEEN, sigmoid
from clickrank.training.learners.estimate import Estimate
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
    def of(cls, estimate: Estimate, batches: list[Batch], plan: Plan) -> "HoldoutResult":
        encoder = Encoder(plan.recipe)
        needed = _may_occur(estimate.features.keys, encoder, batches)
        scorer = estimate.scorer(encoder, plan.options, needed)

        def scored(batch: Batch) -> tuple[Array, Array]:
            log_odds, tally = scorer.score(encoder.cells(batch.columns, len(batch)))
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


def _may_occur(keys: Array, encoder: Encoder, batches: list[Batch]) -> Array:
    """Marks the keys of these rows, and a few more: a table of all would be slow to build."""
    bits = len(keys).bit_length() + 1
    shift, occurs = np.uint64(64 - bits), np.zeros(1 << bits, bool)

    def mark(batch: Batch) -> None:
        own = encoder.keys(encoder.cells(batch.columns, len(batch))).keys
        occurs[(own >> shift).view(np.int64)] = True

    list(ordered_map(mark, batches))
    return occurs[(keys >> shift).view(np.int64)]
