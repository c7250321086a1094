"""Which rows each fold learns from, and which it is judged on."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from clickrank.compiled import Array
from clickrank.logs import Batch
from clickrank.training.search.groups import Groups
from clickrank.training.search.lanes import FOLDS
from clickrank.training.search.settings import SEARCH


@dataclass(frozen=True)
class Split:
    trained: Array
    """1 where a fold learns a row, else 0: `[row, fold]`."""
    held: Array
    """How much a row counts in each fold's held-out loss. No row counts more than once in all."""
    is_forward: bool = False
    is_random: bool = False
    """Row by row. Only then is a value's count in the whole sample one that a later row meets."""

    @classmethod
    def of_folds(cls, folds: Array, is_random: bool = True) -> "Split":
        held = (folds[:, None] == np.arange(FOLDS)).astype(np.float32)
        return cls(1 - held, held, is_random=is_random)


def split_of(sample: Batch, times: Array | None, runs: Array, random: np.random.Generator) -> Split:
    """Forward in time where that is possible, and otherwise at random.

    `runs` numbers the runs of rows that belong together. Most stay in one fold, as later ones
    will be new as a whole.
    """
    if forward := None if times is None else _forward(sample, times, random):
        return forward
    folds = random.permutation(len(sample)) % FOLDS
    if runs[-1] == len(runs) - 1:
        return Split.of_folds(folds)
    is_whole = random.random(runs[-1] + 1) < SEARCH.whole_runs
    by_run = random.permutation(runs[-1] + 1) % FOLDS
    return Split.of_folds(np.where(is_whole[runs], by_run[runs], folds), is_random=False)


def runs_of(categories: Iterable[Groups], rows: int) -> Array:
    """Neighbours are in one run where they share a value that is seldom met anywhere else."""
    is_same = np.zeros(rows - 1, bool)
    for values in categories:
        repeats = values.keys[1:] == values.keys[:-1]
        # A very common value, like the id of all unknown devices, has neighbours by chance.
        counts = np.bincount(values.keys)
        chance = float(counts @ (counts - 1)) / rows
        most = rows - values.size
        is_local = np.count_nonzero(repeats) - chance > SEARCH.local_share * max(most - chance, 0)
        if is_local and values.size > SEARCH.fewest_runs and values.size < 0.9 * rows:
            is_same |= repeats
    runs = np.append(0, np.cumsum(~is_same))
    return runs if runs[-1] > SEARCH.fewest_runs else np.arange(rows)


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
