"""What one worker counts. A new metric is one line of `METRICS`.

prometheus-client's own counters take a lock and several calls for each value, which a ranking of a
thousand candidates cannot afford.
"""

from bisect import bisect_left
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from clickrank.api.counts import Key, SharedCounts
from clickrank.api.shared_folder import SharedFolder
from clickrank.compiled import Array, lean_kernel
from clickrank.model.model import Model
from clickrank.serving.rows import Answer

SECONDS = (1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0)
CANDIDATES = (1, 3, 10, 30, 100, 300, 1000, 3000, 10_000)
PROBABILITIES = (1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 0.9)


class Metric(NamedTuple):
    """A counter, or with `bounds` a histogram."""

    meaning: str
    labels: tuple[str, ...] = ()
    bounds: tuple[float, ...] = ()


METRICS = {
    "requests": Metric("Requests.", ("route", "status", "arm")),
    "errors": Metric("Replies of 400 and above.", ("route", "arm")),
    "request_duration_seconds": Metric(
        "From the headers to the reply's end.", ("route", "arm"), SECONDS
    ),
    "candidates": Metric("Candidates scored in a ranking.", bounds=CANDIDATES),
    "probabilities": Metric("Predicted probabilities.", bounds=PROBABILITIES),
    "model_loads": Metric("Versions that a worker began to serve."),
    "failed_model_loads": Metric("Versions that a worker refused."),
    "failed_ads_loads": Metric("Tables of ads that a worker refused."),
    "store_errors": Metric("Failed reads of the store's live pointer."),
    "ignored_fields": Metric("Unknown field names, once for each request that had them."),
    "skipped_candidates": Metric("Candidates that could not be scored."),
    "feedback_events": Metric("Feedback events written to disk."),
    "feedback": Metric("Feedback events written to disk, by type.", ("type",)),
    "failed_feedback_writes": Metric("Feedback requests that could not be written to disk."),
    "lost_rank_records": Metric("Rankings that could not be written to the log folder."),
}
ROUTES = {
    *("/rank", "/predict", "/predict/batch", "/explain", "/feedback"),
    *("/model", "/health", "/ready", "/metrics", "other"),
}
EVENT_TYPES = ("impression", "click")
FIELDS = "fields"
"""With a model's field names, the key of their tally: the rows MISSED, UNSEEN and SCORED."""
SCORED = 2
ARM: ContextVar[str | None] = ContextVar("arm", default=None)
"""The arm that answers the request in hand. Outside a trial, series go without that label."""


class _Series(dict[Key, Any]):
    """A counter is one number. A histogram is one for each bound, one beyond, and the sum."""

    def __init__(self, counts: SharedCounts) -> None:
        self._counts = counts

    def __missing__(self, key: Key) -> Any:
        bounds = METRICS[key[0]].bounds
        self[key] = self._counts.allocate(key, len(bounds) + 2 if bounds else 1).data
        return self[key]


class Metrics:
    def __init__(self, folder: SharedFolder) -> None:
        self.folder, self._counts = folder, SharedCounts(folder.counts)
        self._series = _Series(self._counts)
        self._tallies: dict[str, Array] = {}
        for name in (name for name, metric in METRICS.items() if not metric.labels):
            self.count(name, 0)  # Prometheus sees no rise in a series that begins at 1.
        for route in ROUTES:
            self.count("errors", 0, route)
        for kind in EVENT_TYPES:
            self.count("feedback", 0, kind)
        self._probabilities = np.asarray(self._series["probabilities",])
        no_tally = np.zeros((SCORED, 0), np.int64)
        _add_scores(np.empty(0), self._probabilities, no_tally, np.zeros((SCORED + 1, 0)))

    def count(self, name: str, amount: int = 1, *labels: str) -> None:
        self._series[name, *labels][0] += amount

    def request(self, path: str, status: int, seconds: float) -> None:
        route = path if path in ROUTES else "other"
        if arm := ARM.get():
            self._series["requests", route, status, arm][0] += 1
            _observe(self._series["request_duration_seconds", route, arm], SECONDS, seconds)
            self.count("errors", int(status >= 400), route, arm)
            return
        self._series["requests", route, status][0] += 1
        _observe(self._series["request_duration_seconds", route], SECONDS, seconds)
        if status >= 400:
            self.count("errors", 1, route)

    def recorded(self, event_types: list[str]) -> None:
        self.count("feedback_events", len(event_types))
        for kind in EVENT_TYPES:
            self.count("feedback", event_types.count(kind), kind)

    def scored(self, answer: Answer, model: Model) -> None:
        reply, totals = answer.reply, self._tallies.get(model.version)
        if totals is None:
            totals = self._tallies[model.version] = self._tally(model)
        _add_scores(answer.probabilities, self._probabilities, answer.tally, totals)
        if "ranked" in reply:
            _observe(self._series["candidates",], CANDIDATES, len(answer.probabilities))
        if reply.get("skipped"):
            self.count("skipped_candidates", len(reply["skipped"]))
        if "ignored_fields" in reply:
            self.count("ignored_fields", len(reply["ignored_fields"]))

    def _tally(self, model: Model) -> Array:
        """Versions with the same fields share one."""
        key = (FIELDS, *(field.name for field in model.recipe.fields))
        if key not in self._series:
            self._series[key] = self._counts.allocate(key, (SCORED + 1) * len(key[1:]))
        return self._series[key].reshape(SCORED + 1, len(key[1:]))


def _observe(histogram: Any, bounds: tuple[float, ...], value: float) -> None:
    histogram[bisect_left(bounds, value)] += 1
    histogram[-1] += value


@lean_kernel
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
        for kind in range(SCORED):
            totals[kind, field] += tally[kind, field]
        totals[SCORED, field] += len(probabilities)
