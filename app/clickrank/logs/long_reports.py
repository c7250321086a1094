"""The totals of a report that is too long for memory.

Its rows wait on disk, and their names are judged a stretch at a time. The run of rows that a total
adds up may cross any number of stretches.
"""

import pickle
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from clickrank.compiled import Array
from clickrank.logs.sums import DEEPEST_NESTING, Report, amounts_of, parts_from
from clickrank.machine import ordered_map
from clickrank.values.cells import Floats, Mask


@dataclass
class _Stretch:
    path: Path
    first: int
    rows: int
    totals: Array
    """The numbers, within the stretch, of those found so far."""

    def read(self) -> tuple[Report, Floats, Mask]:
        """The rows, their places, and which are still taken for data."""
        report, place = pickle.loads(self.path.read_bytes())
        is_data = np.ones(self.rows, bool)
        is_data[self.totals] = False
        return report, place, is_data


def places_of_totals(reports: Iterable[tuple[Report, Floats]]) -> Floats:
    """Of a report that comes in stretches, each with its rows' places."""
    with TemporaryDirectory(prefix="clickrank-") as folder:
        stretches, rows = [], 0
        for report, place in reports:
            titled = np.flatnonzero(report.titled(may_end=False))
            stretches.append(_Stretch(Path(folder, str(rows)), rows, len(place), titled))
            stretches[-1].path.write_bytes(pickle.dumps((report, place)))
            rows += len(place)
        running = np.memmap(Path(folder, "running"), float, "w+", shape=(3, rows + 1))
        for _ in range(DEEPEST_NESTING):
            _add_up(stretches, running)
            if not sum(ordered_map(partial(_find_more, running), stretches)):
                break
        found = (each.read()[1][each.totals] for each in stretches if len(each.totals))
        return np.concatenate([np.empty(0), *found])


def _add_up(stretches: list[_Stretch], running: Floats) -> None:
    """Column i of `running` becomes the amounts of all the data before row i."""
    for stretch in stretches:
        report, _, is_data = stretch.read()
        sums = amounts_of(report.impressions * is_data, report.clicks * is_data).cumsum(axis=1)
        first = stretch.first
        running[:, first + 1 : first + 1 + stretch.rows] = running[:, first : first + 1] + sums


def _find_more(running: Floats, stretch: _Stretch) -> int:
    report, _, is_data = stretch.read()
    runs = parts_from(running, stretch.first, stretch.first + stretch.rows)
    more = np.flatnonzero(report.sums(is_data, runs, by_segment=report.has_hints) & is_data)
    stretch.totals = np.union1d(stretch.totals, more)
    return len(more)
