"""All the workers' counts, summed, in Prometheus's text format."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
import psutil
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.core import Metric as Family
from prometheus_client.registry import Collector

from clickrank.api.counts import Key, summed
from clickrank.api.metrics import FIELDS, METRICS, SCORED, Metric
from clickrank.api.shared_folder import SharedFolder
from clickrank.compiled import Array
from clickrank.feedback.segments import CLOCK_SKEW
from clickrank.model.model import Model
from clickrank.model.scoring import MISSED, UNSEEN
from clickrank.serving.reloading.announcements import announced
from clickrank.values.styles import EARLIEST_EPOCH

PREFIX = "clickrank_"


def exposition(folder: SharedFolder, model: Model | None) -> bytes:
    return generate_latest(_Workers(folder, model))


@dataclass(frozen=True)
class _Workers(Collector):
    folder: SharedFolder
    model: Model | None

    def collect(self) -> Iterator[Family]:
        series: dict[str, dict[Key, Array]] = defaultdict(dict)
        for (name, *labels), counts in summed(self.folder.counts).items():
            series[name][tuple(map(str, labels))] = counts
        for name, metric in METRICS.items():
            yield (_histogram if metric.bounds else _counter)(PREFIX + name, metric, series[name])
        with suppress(FileNotFoundError):  # A cleaner is at work. The workers announce again.
            yield _versions(self.folder.path)
        if self.model:
            yield from _newest_row_age(self.model)
            yield from _fields(self.model, series[FIELDS])


def _counter(name: str, metric: Metric, series: dict[Key, Array]) -> Family:
    family = CounterMetricFamily(name, metric.meaning, labels=metric.labels)
    for labels, counts in sorted(series.items()):
        family.add_metric(labels, counts[0])
    return family


def _histogram(name: str, metric: Metric, series: dict[Key, Array]) -> Family:
    family = HistogramMetricFamily(name, metric.meaning, labels=metric.labels)
    bounds = [*(str(float(bound)) for bound in metric.bounds), "+Inf"]
    for labels, counts in sorted(series.items()):
        family.add_metric(labels, list(zip(bounds, counts[:-1].cumsum(), strict=True)), counts[-1])
    return family


def _versions(folder: Path) -> Family:
    meaning = "Living workers that serve this version."
    family = GaugeMetricFamily(f"{PREFIX}live_version", meaning, labels=["version"])
    versions = Counter(version for pid, version in announced(folder).items() if _is_alive(pid))
    for version, workers in versions.items():
        family.add_metric([version], workers)
    return family


def _newest_row_age(model: Model) -> Iterator[Family]:
    """Without dated rows, the age of the point up to which the feedback log was learnt, if any.

    A run of format 1 may have recorded a wild clock as its end. Its start then stands in.
    """
    now, runs = time.time(), model.card["lineage"]
    times = (each for run in runs for each in (run["first_time"], run["last_time"]))
    dates = [each for each in times if each and EARLIEST_EPOCH <= each <= now + CLOCK_SKEW]
    if not dates and (learnt_until := model.card.get("learnt_until")):
        dates = [datetime.fromisoformat(learnt_until).timestamp()]
    if dates:
        meaning = "Age of the newest row that the version being served has learnt."
        age = max(now - max(dates), 0)
        yield GaugeMetricFamily(f"{PREFIX}newest_row_age_seconds", meaning, age)


def _is_alive(pid: int) -> bool:
    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


def _by_field(series: dict[Key, Array]) -> dict[str, Array]:
    """Each field's tally, over all versions."""
    tallies: dict[str, Array] = defaultdict(lambda: np.zeros(SCORED + 1))
    for fields, counts in series.items():
        for field, tally in zip(fields, counts.reshape(SCORED + 1, len(fields)).T, strict=True):
            tallies[field] += tally
    return tallies


def _fields(model: Model, series: dict[Key, Array]) -> Iterator[Family]:
    """The live model's fields, but for the position, which a ranking never has."""
    tallies = _by_field(series)
    shares = {f: s for f, s in model.card["fields"].items() if f != model.recipe.position}
    rows = CounterMetricFamily(f"{PREFIX}field_rows", "Rows scored.", labels=["field"])
    for field in shares:
        rows.add_metric([field], tallies[field][SCORED])
    yield rows
    for fault, kind in (("missing", MISSED), ("unseen", UNSEEN)):
        name, meaning = f"{PREFIX}field_{fault}", f"rows in which the field was {fault}."
        total = CounterMetricFamily(name, f"Scored {meaning}", labels=["field"])
        share = GaugeMetricFamily(
            f"{name}_share", f"Share of {meaning}", labels=["field", "during"]
        )
        for field, in_training in shares.items():
            tally = tallies[field]
            total.add_metric([field], tally[kind])
            share.add_metric([field, "serving"], tally[kind] / max(tally[SCORED], 1))
            share.add_metric([field, "training"], in_training[fault])  # type: ignore[literal-required]
        yield from (total, share)
