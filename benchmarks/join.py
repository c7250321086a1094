"""Time and peak memory of `clickrank join`: python -m benchmarks.join [--events N]

Two journals record a day of simulated requests, as two workers would, and each takes the events
of the other's requests.
"""

import argparse
import json
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pyarrow as pa

from benchmarks.measure import markdown_row, measure
from clickrank.feedback import journal
from clickrank.logs import log_of_frame
from clickrank.model.model import Model
from clickrank.simulation.traffic import DAY, SLOTS, START, World, simulate
from clickrank.training.options import Options
from clickrank.training.train import train

REQUESTS_AT_ONCE = 2000
CLICK_RATE = 0.03
WORLD = World()


def write_log(folder: Path, events: int) -> None:
    model = train(log_of_frame(pa.concat_tables(simulate(20_000))), Options(search=False)).model
    bursts = int(np.ceil(events / (SLOTS * (1 + CLICK_RATE) * REQUESTS_AT_ONCE)))
    random, clock = np.random.default_rng(0), SimpleNamespace()
    with (
        closing(journal.Journal(folder)) as one,
        closing(journal.Journal(folder)) as other,
        patch.object(journal, "time", clock),
    ):
        for burst in range(bursts):
            start = START + DAY * burst / bursts
            reports = _rank((one, other), model, start, DAY / bursts, random)
            clock.time = lambda end=start + DAY / bursts: end
            other.record_events(reports[0])
            one.record_events(reports[1])


def _rank(
    journals: tuple[journal.Journal, ...],
    model: Model,
    start: float,
    seconds: float,
    random: np.random.Generator,
) -> list[list[journal.Event]]:
    """Records some requests, and returns the events of each journal's."""
    visits = WORLD.visits(REQUESTS_AT_ONCE, random, start, seconds / DAY)
    ads = [
        {"id": ad["ad_id"], "probability": random.beta(3, 97), "features": ad}
        for ad in _as_texts(WORLD.ad_features())
    ]
    firsts = random.integers(WORLD.ads - SLOTS, size=REQUESTS_AT_ONCE)
    clicked = random.random((REQUESTS_AT_ONCE, SLOTS)) < CLICK_RATE
    reports = [[] for _ in journals]
    for at, context in enumerate(_as_texts(WORLD.contexts(visits))):
        worker, request_id = at % len(journals), random.bytes(16).hex()
        shown = ads[firsts[at] :][:SLOTS]
        journals[worker].record_rank(model, request_id, float(visits.times[at]), context, shown)
        for slot, ad in enumerate(shown):
            event = {"request_id": request_id, "id": ad["id"], "position": slot + 1}
            kinds = ("impression", "click")[: 1 + clicked[at, slot]]
            reports[worker] += [event | {"type": kind} for kind in kinds]
    return reports


def _as_texts(table: pa.Table) -> list[dict[str, str]]:
    return table.cast(pa.schema(dict.fromkeys(table.column_names, pa.string()))).to_pylist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000)
    events = parser.parse_args().events
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "log")
        write_log(folder, events)
        size = sum(path.stat().st_size for path in folder.iterdir())
        print(markdown_row(["output", "events", "log", "rows", "seconds", "peak memory"]))
        print(markdown_row(["---"] * 6))
        for suffix in ("parquet", "csv"):
            output = Path(scratch, f"rows.{suffix}")
            command = ("join", folder, "-o", output, "--window", DAY, "--json")
            run = measure(sys.executable, "-m", "clickrank", *command)
            summary = json.loads(run.output)
            counts = (f"{summary['events']:,}", f"{size / 1e9:.1f} GB", f"{summary['rows']:,}")
            costs = (f"{run.seconds:.1f}", f"{run.peak_bytes / 1e6:,.0f} MB")
            print(markdown_row([suffix, *counts, *costs]), flush=True)
            output.unlink()


if __name__ == "__main__":
    main()
