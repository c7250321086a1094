"""Which rows each fold learns from, and which it is judged on."""

from dataclasses import dataclass

import numpy as np

from clickrank.compiled import Array
from clickrank.logs import Batch
from clickrank.training.search.lanes import FOLDS
from clickrank.training.search.settings import SEARCH


@dataclass(frozen=True)
class Split:
    trained: Array
    """1 where a fold learns a row, else 0: `[row, fold]`."""
    held: Array
    """How much a row counts in each fold's held-out loss. No row counts more than once in all."""
    is_forward: bool = False

    @classmethod
    def of_folds(cls, folds: Array) -> "Split":
        held = (folds[:, None] == np.arange(FOLDS)).astype(np.float32)
        return cls(1 - held, held)


def split_of(sample: Batch, times: Array | None, random: np.random.Generator) -> Split:
    """Forward in time where that is possible, and otherwise at random."""
    forward = None if times is None else _forward(sample, times, random)
    return forward or Split.of_folds(random.permutation(len(sample)) % FOLDS)


def _forward(sample: Batch, times: Array, random: np.random.Generator) -> Split | None:
    """Each fold learns the rows before its cut and is judged on all later ones, as a model is."""
    times = np.where(np.isnan(times), -np.inf, times)
    moments, before = np.unique(np.sort(times), return_index=True)
    least, most = SEARCH.cut_range
    usable = np.flatnonzero((before >= least * len(times)) & (before <= most * len(times)))
    if len(times) < SEARCH.fewest_forward_rows or not len(usable):
        return None
    shares = np.array(SEARCH.cuts) + random.uniform(-SEARCH.cut_jitter, SEARCH.cut_jitter, FOLDS)
    nearest = np.abs(before[usable, None] - shares * len(times)).argmin(axis=0)
    later = times[:, None] >= moments[usable[nearest]]
    for side in (later, ~later):
        clicks, trials = sample.clicks @ side, sample.trials @ side
        if not ((clicks > 0) & (clicks < trials)).all():
            return None
    held = later / np.maximum(later.sum(axis=1, keepdims=True), 1)
    return Split((~later).astype(np.float32), held.astype(np.float32), is_forward=True)
