"""Calibration for new and known ads apart. A row is new if the model has no weight for its ad."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from clickrank.columns import Kind
from clickrank.compiled import Array
from clickrank.evaluation.figures import Figures, Ratio
from clickrank.features.encoder import Cells
from clickrank.features.hashing import MISSING
from clickrank.model.model import Scorer
from clickrank.model.scoring import slots_of

SIDES = ("new", "known")
SAMPLE_ROWS = 20_000
"""Enough to tell which category has the most values."""


@dataclass(frozen=True)
class Novelty:
    """The field that stands for the ad. A row that lacks it is neither new nor known."""

    scorer: Scorer
    field: int

    @classmethod
    def of(
        cls, scorer: Scorer, sample: Callable[[], Cells], earlier: Figures | None = None
    ) -> "Novelty | None":
        """By the ad id or, without one, by the category with the most values. None if none is left.

        Given `earlier` figures of this model, it keeps to their field.
        """
        recipe = scorer.recipe
        categories = {
            field.name: number
            for number, field in enumerate(recipe.fields)
            if field.kind is Kind.CATEGORY
            and field.name != recipe.position
            and scorer.encoder.text_terms[number] >= 0
        }
        if not categories:
            return None
        for name in (recipe.ad_id, (earlier or {}).get("novelty", {}).get("field")):
            if name in categories:
                return cls(scorer, categories[name])
        codes = sample().values[:, :SAMPLE_ROWS]
        return cls(scorer, max(categories.values(), key=lambda f: len(np.unique(codes[f]))))

    def sums(self, cells: Cells, probabilities: Array, clicks: Array, misses: Array) -> Array:
        """`[side, line]`. The sums of separate rows add up to those of them all."""
        encoder = self.scorer.encoder
        keys = encoder.term_keys(encoder.text_terms[self.field], cells).keys
        is_new = slots_of(self.scorer.table, keys)["key"] == 0
        sides = np.array([is_new, ~is_new]) & (cells.values[self.field] != MISSING)
        predicted = probabilities * (clicks + misses)
        return np.array(
            [[side.sum(), *Ratio.of(predicted[side], clicks[side]).sums] for side in sides]
        )

    def figures(self, sums: Array) -> Figures:
        sides = {name: _side_figures(line) for name, line in zip(SIDES, sums, strict=True)}
        return {"novelty": {"field": self.scorer.recipe.fields[self.field].name, **sides}}


def _side_figures(sums: Array) -> Figures:
    rows, predicted, clicks = sums[:3].tolist()
    return {
        "rows": int(rows),
        "clicks": clicks,
        "predicted_clicks": predicted,
        **Ratio(sums[1:]).estimate().entries("calibration"),
    }
