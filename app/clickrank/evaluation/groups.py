"""How well each request's ads were ordered: AUC and NDCG within a group, averaged over groups."""

from pathlib import Path

import numpy as np

from clickrank.compiled import Array
from clickrank.evaluation.figures import Figures, Ratio

ROW = np.dtype([("group", "u8"), ("probability", "f8"), ("clicks", "f8"), ("misses", "f8")])
ROWS_PER_FILE = 500_000


class Groups:
    """A group's rows may lie anywhere in a log, so they wait in files that hold whole groups."""

    def __init__(self, folder: Path, estimated_rows: int) -> None:
        count = estimated_rows // ROWS_PER_FILE + 1
        self._paths = [folder / f"groups-{number}" for number in range(count)]
        for path in self._paths:
            path.write_bytes(b"")

    def add(self, codes: Array, probabilities: Array, clicks: Array, misses: Array) -> None:
        """Add rows, each with the code of its group. Rows with code 0 belong to none."""
        rows = np.asarray(np.rec.fromarrays([codes, probabilities, clicks, misses], ROW))
        rows = rows[(codes != 0) & (clicks + misses > 0)]
        files = (rows["group"] >> 32) % len(self._paths)
        for number, path in enumerate(self._paths):
            with path.open("ab") as file:
                file.write(rows[files == number].tobytes())

    def figures(self) -> Figures:
        """The AUC is of the groups with both outcomes, the NDCG of those with a click."""
        count, auc, ndcg = 0, _mean(np.empty(0)), _mean(np.empty(0))
        for path in self._paths:
            ranking = _Ranking(np.fromfile(path, ROW))
            count += len(ranking.firsts)
            auc += _mean(ranking.aucs())
            ndcg += _mean(ranking.ndcgs())
        return {
            "groups": count,
            **auc.estimate().entries("group_auc", highest=1.0),
            **ndcg.estimate().entries("ndcg", highest=1.0),
        }


class _Ranking:
    """Rows by group and falling probability. Tied rows count as if in a random order."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows[np.lexsort((-rows["probability"], rows["group"]))]
        new_group = _changes(self.rows["group"])
        self.firsts = np.flatnonzero(new_group)
        self.group = new_group.cumsum() - 1
        self.tie = (new_group | _changes(self.rows["probability"])).cumsum() - 1

    def aucs(self) -> Array:
        clicks, misses = self.rows["clicks"], self.rows["misses"]
        tied_clicks = np.bincount(self.tie, clicks)
        before = (tied_clicks.cumsum() - tied_clicks)[self.tie]
        above = before - before[self.firsts][self.group] + tied_clicks[self.tie] / 2
        return _shares(self._sums(above * misses), self._sums(clicks) * self._sums(misses))

    def ndcgs(self) -> Array:
        gains = self.rows["clicks"] / (self.rows["clicks"] + self.rows["misses"])
        discounts = 1 / np.log2(np.arange(len(gains)) - self.firsts[self.group] + 2)
        tied_discounts = (np.bincount(self.tie, discounts) / np.bincount(self.tie))[self.tie]
        best_gains = gains[np.lexsort((-gains, self.group))]
        return _shares(self._sums(gains * tied_discounts), self._sums(best_gains * discounts))

    def _sums(self, values: Array) -> Array:
        return np.bincount(self.group, values).astype(np.float64)


def _changes(values: Array) -> Array:
    changes = np.ones(len(values), bool)
    changes[1:] = values[1:] != values[:-1]
    return changes


def _shares(reached: Array, possible: Array) -> Array:
    return reached[possible > 0] / possible[possible > 0]


def _mean(values: Array) -> Ratio:
    return Ratio.of(values, np.ones(len(values)))
