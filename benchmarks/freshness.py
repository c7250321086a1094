"""Learning every hour, every night and never, beside retraining on all the rows so far.

python -m benchmarks.freshness [--data FOLDER] [--rows 1000000] [--retrain-every 1]

Each hour's rows are scored before they are learnt. The folder holds `kuairand.train.csv.gz` and
`kuairand.test.csv.gz`; without it, only the simulated log is used.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import markdown_heading, markdown_row
from clickrank.logs import log_of_frame
from clickrank.model.batches import score, wanted
from clickrank.simulation.traffic import TRUE_PROBABILITY, simulate
from clickrank.training.options import Options
from clickrank.training.train import Live, Trained, train

FIRST_DAYS, TEST_DAYS = 7, 4
RESUME = Options(resume=True, known_new=True)


@dataclass
class Schedule:
    """The summed log loss of each hour that was scored, and the CPU seconds of each run."""

    losses: dict[int, float] = field(default_factory=dict)
    seconds: list[float] = field(default_factory=list)

    def train(self, rows: pl.DataFrame, options: Options, live: Live | None = None) -> Trained:
        began = time.process_time()
        trained = train(log_of_frame(rows), options, live)
        self.seconds.append(time.process_time() - began)
        return trained

    def score(self, hour: int, rows: pl.DataFrame, trained: Trained) -> None:
        """Against the true probabilities where they are known, which leaves out the luck."""
        model = trained.model
        predicted = score(model, log_of_frame(rows).sample(wanted(model.recipe), len(rows)))
        true = rows[TRUE_PROBABILITY if TRUE_PROBABILITY in rows else "click"].to_numpy()
        self.losses[hour] = -(true @ np.log(predicted) + (1 - true) @ np.log1p(-predicted))


def resuming(trained: Trained, hours: dict[int, pl.DataFrame], every: float) -> Schedule:
    """Rows wait for a later round until they hold a click."""
    schedule, waiting, last_round = Schedule(), [], 0.0
    for hour, rows in hours.items():
        if hour // every > last_round and any(part["click"].sum() for part in waiting):
            live = Live(trained.model, trained.ledger)
            trained = schedule.train(pl.concat(waiting), RESUME, live)
            waiting, last_round = [], hour // every
        schedule.score(hour, rows, trained)
        waiting.append(rows)
    return schedule


def retraining(
    first: Trained, past: pl.DataFrame, hours: dict[int, pl.DataFrame], every: int
) -> Schedule:
    schedule, options = Schedule(), Options(recipe=first.model.recipe)
    for hour, rows in hours.items():
        if hour % every == every - 1:
            schedule.score(hour, rows, schedule.train(past, options))
        past = pl.concat([past, rows])
    return schedule


def compare(past: pl.DataFrame, future: pl.DataFrame, retrain_every: int) -> Iterator[list[str]]:
    elapsed = (future["time"] - future["time"].min()).dt.total_hours()
    hours = {hour: future.filter(elapsed == hour) for hour in elapsed.unique().sort()}
    first = train(log_of_frame(past), Options())
    periods = {"never": np.inf, "every night": 24, "every hour": 1}
    schedules = {name: resuming(first, hours, every) for name, every in periods.items()}
    full = schedules["a full retrain"] = retraining(first, past, hours, retrain_every)
    for name, schedule in schedules.items():
        loss = sum(schedule.losses.values()) / len(future)
        excess = sum(schedule.losses[hour] for hour in full.losses) / sum(full.losses.values()) - 1
        yield [
            name,
            f"{loss:.6f}" if len(schedule.losses) == len(hours) else "",
            f"{excess:+.3%}",
            f"{np.median(schedule.seconds):.2f}" if schedule.seconds else "",
        ]


def kuairand(folder: Path) -> list[pl.DataFrame]:
    files = (folder / f"kuairand.{part}.csv.gz" for part in ("train", "test"))
    frames = [pl.read_csv(file, try_parse_dates=True, infer_schema_length=None) for file in files]
    whole = pl.concat(frames, how="vertical_relaxed").drop("history")
    return [whole[: len(frames[0])], whole[len(frames[0]) :]]


def simulated(rows: int) -> list[pl.DataFrame]:
    days = FIRST_DAYS + TEST_DAYS
    whole = pl.concat(map(pl.DataFrame, simulate(rows, days=days)))
    whole = whole.with_columns(pl.col("time").str.to_datetime())
    return [whole[: rows * FIRST_DAYS // days], whole[rows * FIRST_DAYS // days :]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="$CLICKRANK_TEST_DATA/recommend")
    parser.add_argument("--rows", type=int, default=1_000_000, help="simulated; 0 for none")
    parser.add_argument("--retrain-every", type=int, default=1, metavar="HOURS")
    arguments = parser.parse_args()
    logs = {"KuaiRand": kuairand(arguments.data)} if arguments.data else {}
    logs |= {"simulated": simulated(arguments.rows)} if arguments.rows else {}
    columns = ("log", "learning", "log loss", "over a retrain, in its hours", "CPU seconds a run")
    print(markdown_heading(columns))
    for name, (past, future) in logs.items():
        for row in compare(past, future, arguments.retrain_every):
            print(markdown_row([name, *row]), flush=True)


if __name__ == "__main__":
    main()
