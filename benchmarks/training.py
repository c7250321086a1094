"""Training and file scoring beside Vowpal Wabbit and scikit-learn, as a Markdown table.

    python -m benchmarks.training [ROW...] --work FOLDER [--scale 0.1]

Whole processes take turns on generated Criteo-shaped logs, and each time stands beside the log loss
that its model reached on other rows. The full size needs 25 GB in the work folder.
"""

import argparse
import json
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import (
    CLICKRANK,
    Measured,
    markdown_heading,
    markdown_row,
    measure,
    take_turns,
)
from benchmarks.workloads import Workload
from clickrank.evaluation.figures import figures

MILLION = 1_000_000
TEST_ROWS, WARM_UP_ROWS = 200_000, 20_000
L2 = 10.0

VW = (sys.executable, "-m", "vowpalwabbit", "--quiet")
SCIKIT_LEARN = (sys.executable, Path(__file__).with_name("scikit_learn_fit.py"))

STREAM = ("--solver", "ftrl", "--no-search")
EXACT = ("--no-search", "--l2", L2)
VW_FTRL = ("--ftrl", "-b", 24, "--loss_function", "logistic")
VW_TUNING = ("--ftrl_alpha", 0.05, "--ftrl_beta", 1)
"""The best of a few settings by test loss; the defaults reach a far worse one."""
FASTEST_SOLVER = {"C": 1 / L2, "solver": "liblinear", "dual": True, "tol": 1.0}
"""The quickest solver that comes within 0.01% of the least objective."""

HEADING = (
    *("work", "seconds", "peak MB", "log loss"),
    *("against", "seconds", "peak MB", "log loss", "speed-up", "runs"),
)


@dataclass(frozen=True)
class Side:
    name: str
    measured: Measured
    log_loss: float
    rows: int

    def cells(self) -> list[str]:
        seconds, megabytes = self.measured.seconds, self.measured.peak_bytes / 1e6
        return [self.name, f"{seconds:.1f}", f"{megabytes:,.0f}", f"{self.log_loss:.5f}"]


def table_row(ours: Side, theirs: Side) -> list[str]:
    """The speed-up is in rows a second."""
    speeds = [side.rows / side.measured.seconds for side in (ours, theirs)]
    return [
        *ours.cells(),
        *theirs.cells(),
        f"{speeds[0] / speeds[1]:.2f}x",
        f"{ours.measured.runs}",
    ]


@dataclass(frozen=True)
class Bench:
    work: Path
    scale: float
    rounds: int
    seconds: float

    def log(self, millions: int) -> Workload:
        return Workload(self.work, round(millions * MILLION * self.scale))

    @property
    def test(self) -> Workload:
        return Workload(self.work, TEST_ROWS, seed=1)

    @property
    def scratch(self) -> Path:
        return self.work / "scratch"

    def race(self, *rivals: Callable[[], Measured]) -> list[Measured]:
        return take_turns(rivals, self.rounds, self.seconds)

    def train(self, store: str, file: Path, *options: object) -> Measured:
        if "--resume" not in options:
            shutil.rmtree(self.scratch / store, ignore_errors=True)
        return self.clickrank(store, "train", file, "--json", *options)

    def clickrank(self, store: str, *arguments: object) -> Measured:
        return measure(*CLICKRANK, *arguments, "--store", self.scratch / store)

    def log_loss(self, store: str, trained: Measured, log: Workload | None = None) -> float:
        version, file = json.loads(trained.output)["version"], (log or self.test).file("csv")
        evaluated = self.clickrank(store, "evaluate", file, "--version", version, "--json")
        return json.loads(evaluated.output)["log_loss"]

    def vw_train(self, *source: object) -> Measured:
        return measure(*VW, *VW_FTRL, *VW_TUNING, *source, "-f", self.scratch / "model.vw")

    def vw_predict(self, file: Path) -> Measured:
        model, output = self.scratch / "model.vw", self.scratch / "predictions.txt"
        return measure(*VW, "-t", "-i", model, "-d", file, "--link", "logistic", "-p", output)

    def vw_log_loss(self) -> float:
        self.vw_predict(self.test.file("vw"))
        clicks = np.concatenate([block["click"] for block in self.test.blocks()])
        probabilities = np.loadtxt(self.scratch / "predictions.txt")
        return figures(probabilities, clicks, np.ones(len(clicks)))["log_loss"]

    def scikit_learn(self, file: Path, recipe: str, settings: dict[str, object]) -> Measured:
        paths = file, self.test.file("csv"), recipe, self.scratch / "model.pickle"
        run = measure(*SCIKIT_LEARN, *paths, json.dumps(settings))
        return replace(run, seconds=run.seconds - json.loads(run.output)["checking_seconds"])


def ftrl_from_csv(bench: Bench) -> list[str]:
    text = in_memory(bench.log(10).file("vw"))
    return _beside_vowpal_wabbit(bench, STREAM, "csv", "its text", "-d", text)


def default_from_csv(bench: Bench) -> list[str]:
    text = in_memory(bench.log(10).file("vw"))
    return _beside_vowpal_wabbit(bench, (), "csv", "its text", "-d", text)


def ftrl_from_parquet(bench: Bench) -> list[str]:
    log = bench.log(10)
    cache = log.file("vw").with_suffix(".cache")
    source = "-d", log.file("vw"), "--cache_file", cache
    if not cache.exists():
        measure(*VW, "-b", 24, "--noop", *source)
    in_memory(cache)
    return _beside_vowpal_wabbit(bench, STREAM, "parquet", "its cache", *source)


def _beside_vowpal_wabbit(
    bench: Bench, options: tuple[str, ...], suffix: str, origin: str, *source: object
) -> list[str]:
    log = bench.log(10)
    ours, theirs = bench.race(
        partial(bench.train, "pass", in_memory(log.file(suffix)), *options),
        partial(bench.vw_train, *source),
    )
    name = f"`{' '.join(('train', *options))}`, {log.rows:,} rows of .{suffix}"
    return table_row(
        Side(name, ours, bench.log_loss("pass", ours), log.rows),
        Side(f"Vowpal Wabbit's FTRL from {origin}", theirs, bench.vw_log_loss(), log.rows),
    )


def predict(bench: Bench) -> list[str]:
    learnt, log = bench.log(1), bench.log(10)
    trained = bench.train("predict", learnt.file("csv"), *STREAM)
    bench.vw_train("-d", learnt.file("vw"))
    output = bench.scratch / "predictions.parquet"
    ours, theirs = bench.race(
        partial(bench.clickrank, "predict", "predict", in_memory(log.file("csv")), "-o", output),
        partial(bench.vw_predict, in_memory(log.file("vw"))),
    )
    name = f"`predict`, {log.rows:,} rows of .csv to .parquet"
    return table_row(
        Side(name, ours, bench.log_loss("predict", trained), log.rows),
        Side("`vw -t` from its text", theirs, bench.vw_log_loss(), log.rows),
    )


def exact(bench: Bench) -> list[str]:
    ours, theirs = _beside_scikit_learn(bench, EXACT, FASTEST_SOLVER)
    weights = json.loads(bench.clickrank("fit", "weights", "--json").output)["weights"]
    penalty = L2 / 2 * sum(row["weight"] ** 2 for row in weights) / ours.rows
    objective = bench.log_loss("fit", ours.measured, bench.log(1)) + penalty
    reached = json.loads(theirs.measured.output)["objective"]
    return table_row(
        replace(ours, name=f"exact fit, {ours.name}, objective {objective:.6f}"),
        replace(theirs, name=f"{theirs.name} {FASTEST_SOLVER['solver']}, objective {reached:.6f}"),
    )


def search(bench: Bench) -> list[str]:
    ours, theirs = _beside_scikit_learn(bench, (), {})
    return table_row(
        replace(ours, name=f"default `train` with its search, {ours.name}"),
        replace(theirs, name=f"one untuned {theirs.name} fit"),
    )


def _beside_scikit_learn(
    bench: Bench, options: tuple[object, ...], settings: dict[str, object]
) -> tuple[Side, Side]:
    log = bench.log(1)
    file = in_memory(log.file("csv"))
    recipe = json.loads(bench.train("bins", file, *STREAM).output)["recipe"]
    ours, theirs = bench.race(
        partial(bench.train, "fit", file, *options),
        partial(bench.scikit_learn, file, recipe, settings),
    )
    return (
        Side(f"{log.rows:,} rows", ours, bench.log_loss("fit", ours), log.rows),
        Side("scikit-learn", theirs, json.loads(theirs.output)["log_loss"], log.rows),
    )


def size(bench: Bench) -> list[str]:
    logs = {"large": bench.log(30), "small": bench.log(3)}
    runs = bench.race(
        *(partial(bench.train, store, in_memory(log.file("csv"))) for store, log in logs.items())
    )
    sides = (
        Side(f"default `train`, {log.rows:,} rows", run, bench.log_loss(store, run), log.rows)
        for (store, log), run in zip(logs.items(), runs, strict=True)
    )
    return table_row(*sides)


def resume(bench: Bench) -> list[str]:
    whole, old = bench.log(10), bench.log(9)
    new = Workload(bench.work, whole.rows - old.rows, first=old.rows)
    bench.train("resumed", old.file("csv"))
    resumed, refitted = bench.race(
        partial(bench.train, "resumed", in_memory(new.file("csv")), "--resume"),
        partial(bench.train, "refitted", in_memory(whole.file("csv"))),
    )
    name = f"`train --resume` on the last tenth of {whole.rows:,} rows"
    return table_row(
        Side(name, resumed, bench.log_loss("resumed", resumed), whole.rows),
        Side("default `train` on all", refitted, bench.log_loss("refitted", refitted), whole.rows),
    )


ROWS = {
    "ftrl-csv": ftrl_from_csv,
    "ftrl-parquet": ftrl_from_parquet,
    "default-csv": default_from_csv,
    "predict": predict,
    "exact": exact,
    "search": search,
    "size": size,
    "resume": resume,
}


def in_memory(path: Path) -> Path:
    """Read the file once, so that whoever runs first does not pay for the disk."""
    with path.open("rb") as file:
        while file.read(1 << 22):
            pass
    return path


def warm_up(bench: Bench) -> None:
    """Compile clickrank's kernels, which happens once on a machine."""
    log, later = (Workload(bench.work, WARM_UP_ROWS, seed=seed) for seed in (2, 3))
    bench.train("warm", log.file("parquet"), *STREAM)
    bench.train("warm", log.file("csv"))
    bench.train("warm", later.file("csv"), "--resume")
    bench.clickrank("warm", "predict", log.file("csv"), "-o", bench.scratch / "warm.parquet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}")
    parser.add_argument("--work", type=Path, required=True, help="where generated logs are kept")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every row count")
    parser.add_argument("--rounds", type=int, default=3, help="the most turns that each side takes")
    parser.add_argument("--seconds", type=float, default=70, help="rounds must fit in this, a row")
    given = parser.parse_args()
    if unknown := set(given.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    bench = Bench(given.work, given.scale, given.rounds, given.seconds)
    bench.scratch.mkdir(parents=True, exist_ok=True)
    warm_up(bench)
    print(markdown_heading(HEADING), flush=True)
    for name in given.rows or ROWS:
        print(markdown_row(ROWS[name](bench)), flush=True)
    shutil.rmtree(bench.scratch)


if __name__ == "__main__":
    main()
