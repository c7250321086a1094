"""Fitted weights with their names: what a scorer and a ledger are made from."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from clickrank.compiled import Array
from clickrank.features.encoder import Encoder
from clickrank.logs import Batch
from clickrank.machine import ordered_map
from clickrank.model.model import Scorer
from clickrank.model.scoring import weight_table
from clickrank.training.learners.vocabulary import Features, unseen_weights
from clickrank.training.options import Options

LEAST_PRECISION = 0.25


@dataclass(frozen=True)
class Estimate:
    features: Features
    weights: Array
    """The intercept is that of the log as given, even if it kept only some non-clicks."""
    information: Array
    solver: str
    converged: bool
    curve: list[tuple[float, float]]
    more_columns: dict[str, Array] = field(default_factory=dict)
    """For the ledger."""

    def scorer(self, encoder: Encoder, options: Options, needed: Array | None = None) -> Scorer:
        """With every key, or those `needed`. Under L1 a zero is left out, and scores as unseen."""
        unseen = unseen_weights(encoder)
        kept: Array | slice = slice(unseen.stop, None)
        if options.l1 and not self.weights[unseen].any():
            needed = (self.weights != 0) & (True if needed is None else needed)
        if needed is not None:
            kept = unseen.stop + np.flatnonzero(needed[kept])
        penalties = np.array(encoder.recipe.penalties, np.float32)
        precision = penalties[self.features.terms[kept]] + self._evidence(kept)
        deviations = 1 / np.sqrt(np.maximum(precision, LEAST_PRECISION))
        return Scorer(
            recipe=encoder.recipe,
            intercept=float(self.weights[0]) + options.intercept_shift,
            slopes=self.weights[1 : unseen.start].astype(float),
            unseen=self.weights[unseen].astype(float),
            table=weight_table(self.features.keys[kept], self.weights[kept], deviations),
        )

    def may_occur(self, encoder: Encoder, batches: list[Batch]) -> Array:
        """Marks the keys of these rows, and a few more: a table of all would be slow to build."""
        bits = len(self.features).bit_length() + 1
        shift, occurs = np.uint64(64 - bits), np.zeros(1 << bits, bool)

        def mark(batch: Batch) -> None:
            own = encoder.keys(encoder.cells(batch.columns, len(batch))).keys
            occurs[(own >> shift).view(np.int64)] = True

        list(ordered_map(mark, batches))
        return occurs[(self.features.keys >> shift).view(np.int64)]

    def ledger(self, encoder: Encoder, options: Options) -> pa.Table:
        """Zeros from L1 stay only where they are read again: in a plain model, and by FTRL."""
        weights = self.weights.astype(float if encoder.recipe.plain else np.float32)
        weights[0] += options.intercept_shift
        numbers = {
            "key": self.features.keys,
            "term": self.features.terms,
            "weight": weights,
            "count": self.features.counts,
            "information": self.information.astype(np.float32, copy=False),
        } | self.more_columns
        if self.features.recent is not None:
            numbers["recent"] = self.features.recent
        table = pa.table(numbers | {"value": self.features.names})
        if not options.l1 or self.more_columns or self.weights[unseen_weights(encoder)].any():
            return table
        return table.filter((weights != 0) | (self.features.keys == 0))

    def _evidence(self, kept: Array | slice) -> Array:
        """FTRL's squared gradients hardly grow for a value with no clicks; its count does."""
        if "z" not in self.more_columns:
            return self.information[kept]
        per_row = np.float32(self.information[0] / max(self.features.counts[0], 1))
        expected = per_row * np.exp(np.minimum(self.weights[kept], 0, dtype=np.float32))
        return np.maximum(self.information[kept], self.features.counts[kept] * expected)
