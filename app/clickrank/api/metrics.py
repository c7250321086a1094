"""What one worker counts.

Counts live in memory-mapped files in a folder that the workers share. Counting is a plain addition
with no lock, any worker can sum them all for a scrape, and they outlive a worker that dies. Each
counter has one thread that writes it.
"""

import json
import os
import secrets
from bisect import bisect_left
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path

import numpy as np

from clickrank.compiled import Array, kernel
from clickrank.serving.rows import Answer

ROUTES = (
    *("/rank", "/predict", "/predict/batch", "/explain", "/feedback"),
    *("/model", "/health", "/ready", "/metrics", "other"),
)
STATUSES = (200, 304, 307, 400, 401, 404, 405, 408, 413, 422, 500, 503)
SECONDS = (1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0)
CANDIDATES = (1, 3, 10, 30, 100, 300, 1000, 3000, 10_000)
PROBABILITIES = (1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 0.9)


class Count(IntEnum):
    MODEL_LOADS = 0
    FAILED_MODEL_LOADS = 1
    FAILED_ADS_LOADS = 2
    STORE_ERRORS = 3
    IGNORED_FIELDS = 4
    SKIPPED_CANDIDATES = 5
    FEEDBACK_EVENTS = 6
    FAILED_FEEDBACK_WRITES = 7
    LOST_RANK_RECORDS = 8


SHEET = np.dtype(
    [
        ("counts", float, len(Count)),
        ("requests", float, (len(ROUTES), len(STATUSES))),
        # A histogram is a count for each bound, one for the values beyond, and the sum of all.
        ("seconds", float, (len(ROUTES), len(SECONDS) + 2)),
        ("candidates", float, len(CANDIDATES) + 2),
        ("probabilities", float, len(PROBABILITIES) + 2),
    ]
)
SHEET_SUFFIX, FIELDS_SUFFIX, TALLY_SUFFIX, LIVE_SUFFIX = ".sheet", ".fields", ".tally", ".live"
ROWS = 2
"""The row of a worker's tally, after MISSED and UNSEEN, that counts the rows scored."""

ROUTE_NUMBERS = {route: number for number, route in enumerate(ROUTES)}
STATUS_NUMBERS = {status: number for number, status in enumerate(STATUSES)}


class Metrics:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        sheet = _mapped(self._new_path(SHEET_SUFFIX), SHEET, 1)
        self._counts, self._candidates = sheet["counts"][0].data, sheet["candidates"][0].data
        self._requests = [row.data for row in sheet["requests"][0]]
        self._seconds = [row.data for row in sheet["seconds"][0]]
        self._probabilities = sheet["probabilities"][0]
        self._tallies: dict[tuple[str, ...], Array] = {}

    def count(self, what: Count, amount: int = 1) -> None:
        self._counts[what] += amount

    def request(self, path: str, status: int, seconds: float) -> None:
        route = ROUTE_NUMBERS.get(path, -1)
        self._requests[route][STATUS_NUMBERS.get(status, STATUS_NUMBERS[400])] += 1
        _observe(self._seconds[route], SECONDS, seconds)

    def scored(self, answer: Answer, totals: Array) -> None:
        """`totals` is the `tally` of the fields of the model that answered."""
        reply = answer.reply
        _add_scores(answer.probabilities, self._probabilities, answer.tally, totals)
        if "ranked" in reply:
            _observe(self._candidates, CANDIDATES, len(answer.probabilities))
            self._counts[Count.SKIPPED_CANDIDATES] += len(reply.get("skipped", ()))
        if "ignored_fields" in reply:
            self._counts[Count.IGNORED_FIELDS] += len(reply["ignored_fields"])

    def tally(self, fields: Sequence[str]) -> Array:
        """Where these fields are counted. Versions with the same fields share it."""
        key = tuple(fields)
        if key not in self._tallies:
            path = self._new_path(TALLY_SUFFIX)
            path.with_suffix(FIELDS_SUFFIX).write_text(json.dumps(key))
            tally = _mapped(path, np.dtype(np.int64), (ROWS + 1) * len(key) or 1)
            self._tallies[key] = tally[: (ROWS + 1) * len(key)].reshape(ROWS + 1, len(key))
            _add_scores(np.empty(0), self._probabilities, *[self._tallies[key]] * 2)  # Warms up.
        return self._tallies[key]

    def announce(self, version: str) -> None:
        """Tell the other workers which version this one serves."""
        draft = self.folder / f"{os.getpid()}.draft"
        draft.write_text(version)
        draft.replace(draft.with_suffix(LIVE_SUFFIX))

    def _new_path(self, suffix: str) -> Path:
        return self.folder / f"{secrets.token_hex(8)}{suffix}"


def announced(folder: Path) -> dict[int, str]:
    """The version that each worker, alive or dead, last served. The latest is last."""
    paths = sorted(folder.glob(f"*{LIVE_SUFFIX}"), key=lambda path: path.stat().st_mtime_ns)
    return {int(path.stem): path.read_text() for path in paths}


def _mapped(path: Path, dtype: np.dtype, count: int) -> Array:
    """A file of zeros, written out so that a disk that fills later cannot fault the mapping."""
    draft = path.with_suffix(".draft")
    draft.write_bytes(bytes(dtype.itemsize * count))
    return np.asarray(np.memmap(draft.replace(path), dtype, "r+"))


def _observe(histogram: memoryview, bounds: Sequence[float], value: float) -> None:
    histogram[bisect_left(bounds, value)] += 1
    histogram[-1] += value  # type: ignore[call-overload]


@kernel
def _add_scores(probabilities: Array, histogram: Array, tally: Array, totals: Array) -> None:
    below, total = 0, 0.0
    for bucket in range(len(PROBABILITIES)):  # One pass for each bound vectorizes.
        bound, within = PROBABILITIES[bucket], 0
        for row in range(len(probabilities)):
            within += probabilities[row] <= bound
        histogram[bucket] += within - below
        below = within
    for row in range(len(probabilities)):
        total += probabilities[row]
    histogram[-2] += len(probabilities) - below
    histogram[-1] += total
    for field in range(tally.shape[1]):
        for kind in range(ROWS):
            totals[kind, field] += tally[kind, field]
        totals[ROWS, field] += len(probabilities)
