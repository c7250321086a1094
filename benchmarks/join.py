"""Time and peak memory of `join`, `compare` and `learn`: python -m benchmarks.join [--events N]

Two journals record a day of simulated requests, as two workers would, and each takes the events
of the other's requests. The requests are split between the arms of a trial.
"""

import argparse
import tempfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pyarrow as pa

from benchmarks.measure import CLICKRANK, markdown_heading, markdown_row, measure
from clickrank.feedback import journal
from clickrank.logs import log_of_frame
from clickrank.model.model import Model
from clickrank.simulation.traffic import DAY, SLOTS, START, World, simulate
from clickrank.store import open_store
from clickrank.training.options import Options
from clickrank.training.publishing import publish
from clickrank.training.train import train

REQUESTS_AT_ONCE = 2000
CLICK_RATE = 0.03
WORLD = World()


def write_log(folder: Path, store: Path, events: int) -> None:
    week = pa.concat_tables(simulate(20_000, start=START - 7 * DAY))
    trained = train(log_of_frame(week), Options(search=False))
    publish(trained, open_store(store), expected_live=None, promote=True)
    model = trained.model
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
    slots = np.arange(SLOTS)
    truth = WORLD.probabilities(visits, firsts[:, None] + slots, slots + 1)
    clicked = random.random(truth.shape) < truth
    reports = [[] for _ in journals]
    for at, context in enumerate(_as_texts(WORLD.contexts(visits))):
        worker, request_id = at % len(journals), random.bytes(16).hex()
        shown = ads[firsts[at] :][:SLOTS]
        arm = journal.Assignment("trial", "trial" if random.random() < 0.5 else "live", 0.5, None)
        ranked = model, request_id, float(visits.times[at]), context, shown
        journals[worker].record_rank(*ranked, assignment=arm)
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
        folder, store = Path(scratch, "log"), Path(scratch, "store")
        write_log(folder, store, events)
        size = sum(path.stat().st_size for path in folder.rglob("*"))
        print(f"About {events:,} events in {size / 1e9:.1f} GB\n")
        print(markdown_heading(["command", "seconds", "peak MB"]))
        commands = {
            "`join` to Parquet": ("join", "-o", Path(scratch, "rows.parquet")),
            "`join` to CSV": ("join", "-o", Path(scratch, "rows.csv")),
            "`compare`": ("compare",),
            "`learn`": ("learn", "--store", store),
        }
        for name, command in commands.items():
            run = measure(*CLICKRANK, *command, folder, "--window", DAY)
            costs = f"{run.seconds:.1f}", f"{run.peak_bytes / 1e6:,.0f}"
            print(markdown_row([name, *costs]), flush=True)


if __name__ == "__main__":
    main()
