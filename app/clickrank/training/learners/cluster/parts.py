"""What runs on the workers: reading a part of the log, and its share of every sum."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from clickrank.compiled import Array
from clickrank.features.encoder import Encoder
from clickrank.logs import Batch, Log
from clickrank.solvers.likelihood import LocalRows
from clickrank.training.counts import LogCounts
from clickrank.training.learners.exact import ExactLearner
from clickrank.training.learners.vocabulary import Features, most_worth, unseen_weights
from clickrank.training.plan import Plan
from clickrank.training.progress import Progress


@dataclass(frozen=True)
class Part:
    """Encoded rows, whose weights are numbered in the part's own way."""

    rows: LocalRows
    features: Features
    counts: LogCounts | None
    held: list[Batch]

    def __sizeof__(self) -> int:
        """Dask reads this, and so brings the work to the rows."""
        return 4 * self.rows.totals.entries + 32 * self.rows.totals.rows


@dataclass(frozen=True)
class Merged:
    features: Features
    indices: list[Array]
    """For each part, the index in `features` of each of its weights."""


def read_part(plan: Plan, source: Log | tuple[Batch, ...]) -> Part:
    with closing(ExactLearner(plan, None, Progress())) as learner:
        counts, held = learner.read(source) if isinstance(source, Log) else (None, [])
        for batch in [] if isinstance(source, Log) else source:
            learner.add(batch)
        features = learner.vocabulary.features()
        return Part(LocalRows(learner.cache.chunks(), len(features)), features, counts, held)


def merge(plan: Plan, parts: list[Features]) -> Merged:
    """One numbering for all, in the order first seen, without the rarest keys past the limit."""
    unseen = unseen_weights(Encoder(plan.recipe))
    keys = np.concatenate([part.keys for part in parts])
    ends = np.cumsum([len(part) for part in parts])
    for start in (0, *ends[:-1]):
        keys[start : start + unseen.stop] = np.arange(unseen.stop)  # These have no keys to match.
    _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    firsts, which = firsts[order], np.argsort(order)[which]
    counts = np.bincount(which, np.concatenate([part.counts for part in parts])).astype(np.int64)
    terms = np.concatenate([part.terms for part in parts])[firsts]
    kept, limit = np.arange(len(firsts)), unseen.stop + plan.feature_limit
    if len(kept) > limit:
        kept = most_worth(counts, unseen.stop, limit, share=1)
    moved = terms + unseen.start
    moved[kept] = np.arange(len(kept))
    keys[: unseen.stop] = 0
    names = pa.chunked_array([chunk for part in parts for chunk in part.names.chunks])
    features = Features(keys[firsts[kept]], terms[kept], counts[kept], names.take(firsts[kept]))
    return Merged(features, np.split(moved[which], ends[:-1]))


def indices_of(merged: Merged, part: int) -> Array:
    return merged.indices[part]


def loss_and_gradient(part: Part, indices: Array, weights: Array) -> Array:
    """The gradient, with the loss after it."""
    loss, gradient = part.rows.loss_and_gradient(weights[indices])
    total = np.bincount(indices, gradient, len(weights) + 1)
    total[-1] = loss
    return total


def hessian_product(part: Part, indices: Array, weights: Array, direction: Array) -> Array:
    product = part.rows.hessian_product(weights[indices], direction[indices])
    return np.bincount(indices, product, len(weights))


def hessian_diagonal(part: Part, indices: Array, weights: Array, origin: Any) -> Array:
    return np.bincount(indices, part.rows.hessian_diagonal(weights[indices], origin), len(weights))


def hessian(part: Part, indices: Array, weights: Array, origin: Any) -> Array:
    total = np.zeros((len(weights), len(weights)))
    np.add.at(total, np.ix_(indices, indices), part.rows.hessian(weights[indices], origin))
    return total
