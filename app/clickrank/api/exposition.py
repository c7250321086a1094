"""All the workers' counts, summed, in Prometheus's text format."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from clickrank.compiled import Array
from clickrank.model.model import Model
from clickrank.model.scoring import MISSED, UNSEEN
from clickrank.serving import metrics
from clickrank.serving.metrics import ROUTES, ROWS, SHEET, STATUSES, Count

MEANINGS = {
    Count.MODEL_LOADS: "Versions that a worker began to serve.",
    Count.FAILED_MODEL_LOADS: "Versions that a worker refused.",
    Count.FAILED_ADS_LOADS: "Tables of ads that a worker refused.",
    Count.STORE_ERRORS: "Failed reads of the store's live pointer.",
    Count.IGNORED_FIELDS: "Unknown field names, once for each request that had them.",
    Count.SKIPPED_CANDIDATES: "Candidates that could not be scored.",
    Count.FEEDBACK_EVENTS: "Feedback events written to disk.",
    Count.FAILED_FEEDBACK_WRITES: "Feedback requests that could not be written to disk.",
    Count.LOST_RANK_RECORDS: "Rankings that could not be written to the log folder.",
}
FIRST_ERROR_STATUS = 400


def exposition(folder: Path, model: Model | None) -> bytes:
    return generate_latest(_Workers(folder, model))


@dataclass(frozen=True)
class _Workers(Collector):
    folder: Path
    model: Model | None

    def collect(self) -> Iterator[Metric]:
        paths = self.folder.glob(f"*{metrics.SHEET_SUFFIX}")
        sheet = np.sum([np.fromfile(path) for path in paths], axis=0).view(SHEET)[0]
        yield from _requests(sheet["requests"])
        yield _latencies(sheet["seconds"])
        yield _histogram("candidates", "Candidates scored in a ranking.", metrics.CANDIDATES, sheet)
        yield _histogram("probabilities", "Predicted probabilities.", metrics.PROBABILITIES, sheet)
        for count, meaning in MEANINGS.items():
            yield CounterMetricFamily(_name(count.name.lower()), meaning, sheet["counts"][count])
        yield _versions(self.folder)
        if self.model:
            yield from _fields(self.model, _tallies(self.folder))


def _name(name: str) -> str:
    return f"clickrank_{name}"


def _requests(counts: Array) -> Iterator[Metric]:
    requests = CounterMetricFamily(_name("requests"), "Requests.", labels=["route", "status"])
    errors = CounterMetricFamily(_name("errors"), "Replies of 400 and above.", labels=["route"])
    for route, row in zip(ROUTES, counts, strict=True):
        for status in np.flatnonzero(row):
            requests.add_metric([route, str(STATUSES[status])], row[status])
        errors.add_metric([route], row[np.array(STATUSES) >= FIRST_ERROR_STATUS].sum())
    yield from (requests, errors)


def _latencies(histograms: Array) -> Metric:
    meaning = "From a request's headers to the end of its reply."
    family = HistogramMetricFamily(_name("request_duration_seconds"), meaning, labels=["route"])
    for route, histogram in zip(ROUTES, histograms, strict=True):
        if histogram.any():
            family.add_metric([route], _buckets(metrics.SECONDS, histogram), histogram[-1])
    return family


def _histogram(name: str, meaning: str, bounds: Sequence[float], sheet: np.void) -> Metric:
    return HistogramMetricFamily(
        _name(name), meaning, _buckets(bounds, sheet[name]), sheet[name][-1]
    )


def _buckets(bounds: Sequence[float], histogram: Array) -> list[tuple[str, float]]:
    labels = [*(str(float(bound)) for bound in bounds), "+Inf"]
    return list(zip(labels, histogram[:-1].cumsum().tolist(), strict=True))


def _versions(folder: Path) -> Metric:
    meaning = "Living workers that serve this version."
    family = GaugeMetricFamily(_name("live_version"), meaning, labels=["version"])
    announced = metrics.announced(folder)
    for version, workers in Counter(announced[pid] for pid in filter(_lives, announced)).items():
        family.add_metric([version], workers)
    return family


def _lives(pid: int) -> bool:
    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


def _tallies(folder: Path) -> dict[str, Array]:
    """Each field's counts, over all workers and versions."""
    tallies: dict[str, Array] = defaultdict(lambda: np.zeros(ROWS + 1, np.int64))
    for path in folder.glob(f"*{metrics.TALLY_SUFFIX}"):
        fields = json.loads(path.with_suffix(metrics.FIELDS_SUFFIX).read_text())
        counts = np.fromfile(path, np.int64, (ROWS + 1) * len(fields)).reshape(ROWS + 1, -1)
        for field, tally in zip(fields, counts.T, strict=True):
            tallies[field] += tally
    return tallies


def _fields(model: Model, tallies: dict[str, Array]) -> Iterator[Metric]:
    """The live model's fields, but for the position, which a ranking never has."""
    shares = {f: s for f, s in model.card["fields"].items() if f != model.recipe.position}
    rows = CounterMetricFamily(_name("field_rows"), "RequestRows scored.", labels=["field"])
    for field in shares:
        rows.add_metric([field], tallies[field][ROWS])
    yield rows
    for fault, kind in (("missing", MISSED), ("unseen", UNSEEN)):
        name, meaning = _name(f"field_{fault}"), f"rows in which the field was {fault}."
        total = CounterMetricFamily(name, f"Scored {meaning}", labels=["field"])
        share = GaugeMetricFamily(
            f"{name}_share", f"Share of {meaning}", labels=["field", "during"]
        )
        for field, in_training in shares.items():
            tally = tallies[field]
            total.add_metric([field], tally[kind])
            share.add_metric([field, "serving"], tally[kind] / max(tally[ROWS], 1))
            share.add_metric([field, "training"], in_training[fault])  # type: ignore[literal-required]
        yield from (total, share)
