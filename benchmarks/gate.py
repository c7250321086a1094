"""The gate's two errors on simulated logs: ruined ones passed, and sound ones held.

python -m benchmarks.gate [--runs 20] [--seed 0]
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from benchmarks.measure import markdown_heading, markdown_row
from clickrank.learning.round import CLICKS_TO_JUDGE
from clickrank.logs import log_of_frame
from clickrank.model.batches import score, wanted
from clickrank.simulation.traffic import DAY, REQUEST_ID, START, TRUE_PROBABILITY, simulate
from clickrank.training.options import Declared, Options
from clickrank.training.train import Live, Trained, train
from clickrank.training.validation.gate import Verdict

ROWS_A_DAY, DAYS_LEARNT = 8000, 7
ROWS_AN_HOUR = 2700
"""Of a busier network: 50 to 130 clicks."""
TRUTH, CLICK = pl.col(TRUE_PROBABILITY), pl.col("click")
TIME = pl.col("time").str.to_datetime()
AGE_IN_DAYS = (TIME.dt.epoch("s") - START) / DAY


class Network:
    """A live version that has learnt a week, and the logs that could follow."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.week = self.log(0, DAYS_LEARNT)
        self.live = fit(self.week)

    def log(
        self,
        day: float = DAYS_LEARNT,
        days: float = 1,
        rows: int | None = None,
        level: pl.Expr | float = 1.0,
        ads: int = 200,
    ) -> pl.DataFrame:
        """`level` multiplies the true probabilities."""
        rows, seed = rows or int(days * ROWS_A_DAY), int(self.random.integers(2**31))
        tables = simulate(rows, seed, START + day * DAY, days, ads)
        frame = pl.DataFrame(pa.concat_tables(tables)).drop(REQUEST_ID, "user_id")
        clicked = self.chance(frame) < TRUTH * level
        return frame.with_columns(click=clicked.cast(pl.Int8)).drop(TRUE_PROBABILITY)

    def small_batch(self, level: float = 1.0) -> pl.DataFrame:
        """The least that `learn` judges: a share of a day in which 100 clicks are expected."""
        day, model = self.log(level=level), self.live.model
        with log_of_frame(day) as log:
            expected = sum(log.read(wanted(model.recipe), lambda batch: score(model, batch).sum()))
        return day.filter(self.chance(day) < CLICKS_TO_JUDGE / expected)

    def chance(self, frame: pl.DataFrame) -> pl.Expr:
        return pl.lit(pl.Series(self.random.random(len(frame))))

    def sampled(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.filter((CLICK == 1) | (self.chance(frame) < 0.1))

    def shuffled(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.with_columns(CLICK.shuffle(int(self.random.integers(2**31))))

    def backlog(self, damage: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
        days, bad = [self.log(DAYS_LEARNT + day) for day in range(7)], self.random.integers(7)
        return pl.concat(damage(log) if day == bad else log for day, log in enumerate(days))

    def halved(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.with_columns(CLICK * (self.chance(frame) < 0.5))

    def ruined(self) -> Iterator[tuple[str, pl.DataFrame, dict[str, Any]]]:
        day = self.log()
        yield "inverted labels", day.with_columns(click=1 - CLICK), {}
        for lost in (0.9, 0.6, 0.5):
            yield f"{lost:.0%} of the clicks lost", self.log(level=1 - lost), {}
        yield "half lost, of 100 expected", self.small_batch(level=0.5), {}
        yield "a forgotten --negative-rate 0.1", self.sampled(day), {}
        conversion = {"declared": Declared(label="conversion")}
        yield "--label conversion", day.rename({"click": "conversion"}), conversion
        yield "shuffled labels", self.shuffled(day), {}
        yield "shuffled, of 100 expected", self.shuffled(self.small_batch()), {}
        yield "an emptied field", day.with_columns(site=pl.lit(None, pl.String)), {}
        yield "one day of seven lost half", self.backlog(self.halved), {}
        yield "one day of seven shuffled", self.backlog(self.shuffled), {}

    def sound(self) -> Iterator[tuple[str, Trained]]:
        def resumed(log: pl.DataFrame, live: Trained = self.live, **options: Any) -> Trained:
            return fit(log, live, resume=True, **options)

        yield "the next day", resumed(self.log())
        yield "a backlog of seven days", resumed(self.log(days=7))
        yield "100 expected clicks", resumed(self.small_batch())
        yield "only the top slot", resumed(self.log(rows=4 * ROWS_A_DAY).filter(position=1))
        yield "only one ad", resumed(self.log(rows=10 * ROWS_A_DAY).filter(ad_id="a0"))
        yield "new ads", resumed(self.log(ads=2000))
        sampled = self.sampled(self.log(rows=2 * ROWS_A_DAY))
        yield "a correct --negative-rate 0.1", resumed(sampled, negative_rate=0.1)
        weighted = sampled.with_columns(weight=10 - 9 * CLICK)
        yield "weighted rows", resumed(weighted, weight="weight")
        model = self.live.model
        too_high = replace(self.live, model=replace(model, intercept=model.intercept + 0.7))
        yield "a miscalibrated version repaired", resumed(self.log(), too_high)
        yield "a retrain on the same log", fit(self.week, self.live)
        yield "a retrain on a longer log", fit(pl.concat([self.week, self.log()]), self.live)
        yield "a retrain on the next week", fit(self.log(days=7), self.live)
        yield "aggregated rows", self.aggregated()
        yield from self.rounds("drift of 3% a day", 1, ROWS_A_DAY, 0.97 ** (AGE_IN_DAYS - 7))
        cycle = 1 + 0.3 * (2 * np.pi * (AGE_IN_DAYS - 20 / 24)).cos()
        yield from self.rounds("a stronger daily cycle, hourly", 1 / 24, ROWS_AN_HOUR, cycle)

    def aggregated(self) -> Trained:
        def summed(log: pl.DataFrame) -> pl.DataFrame:
            groups = log.group_by(TIME.dt.date(), "topic", "interest", "position")
            return groups.agg(CLICK.sum(), shown=pl.len()).sort(pl.all())

        live = fit(summed(self.week), impressions="shown")
        return fit(summed(self.log()), live, resume=True, impressions="shown")

    def rounds(
        self, name: str, days: float, rows: int, level: pl.Expr
    ) -> Iterator[tuple[str, Trained]]:
        """Eight in a row, from any hour. A held one goes live too, so that it counts once."""
        start = DAYS_LEARNT + (self.random.integers(24) / 24 if days < 1 else 0)
        live = fit(self.log(start - DAYS_LEARNT, DAYS_LEARNT, level=level))
        for number in range(8):
            live = fit(self.log(start + number * days, days, rows, level), live, resume=True)
            yield name, live


def fit(frame: pl.DataFrame, live: Trained | None = None, **options: Any) -> Trained:
    with log_of_frame(frame) as log:
        rival = live and Live(live.model, live.ledger)
        return train(log, Options(search=False, gate=True, **options), rival)


def verdicts(network: Network) -> Iterator[tuple[str, str, Verdict | None]]:
    for name, log, options in network.ruined():
        for resume in (False, True):
            trained = fit(log, network.live, resume=resume, **options)
            yield "ruined", name + (", with --resume" if resume else ""), trained.verdict
    for name, trained in network.sound():
        yield "sound", name, trained.verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rows = [
        (kind, name, not verdict.passed, "does not recognise" in verdict.reason)
        for seed in range(arguments.seed, arguments.seed + arguments.runs)
        for kind, name, verdict in verdicts(Network(seed))
        if verdict
    ]
    runs = pl.DataFrame(rows, ["kind", "log", "held", "unrecognised"], orient="row")
    counts = [pl.len(), pl.col("held").sum(), pl.col("unrecognised").sum()]
    print(markdown_heading(["kind", "log", "runs", "held", "by the first question"]))
    for table in (runs, runs.with_columns(log=pl.lit("all"))):
        for row in table.group_by("kind", "log", maintain_order=True).agg(counts).rows():
            print(markdown_row(list(map(str, row))))


if __name__ == "__main__":
    main()
