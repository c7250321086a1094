"""Later rows and new ads: `train` with no options and with `--no-search`, beside CatBoost.

    python -m benchmarks.forward --data FOLDER [SET...] [--threads 2]

FOLDER has SET.train.csv.gz and SET.test.csv.gz for kuairand, whose test rows are the last days, and
upworthy, whose test rows are other stories. The simulated set is a week of ads that live two days,
with drift, and then the next week. A row is new if no training row has its ad. CPU seconds are
those of whole processes that train and then score the test rows.
"""

import argparse
import json
import os
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import CLICKRANK, markdown_heading, markdown_row, measure
from clickrank.evaluation.figures import figures

CATBOOST = Path(__file__).parent / "peers" / "forward_catboost.py"
VARIANTS = {"clickrank": (), "clickrank --no-search": ("--no-search",)}


@dataclass(frozen=True)
class DataSet:
    """Only CatBoost is told which columns are numbers and texts."""

    ad: str
    numbers: tuple[str, ...]
    texts: tuple[str, ...] = ()
    label: str = "click"
    impressions: str | None = None

    @property
    def options(self) -> tuple[str, ...]:
        return (
            ("--label", self.label, "--impressions", self.impressions) if self.impressions else ()
        )


SETS = {
    "kuairand": DataSet(
        "video_id",
        ("duration_ms", "follow_user_num", "fans_user_num", "friend_user_num", "register_days"),
        texts=("history",),
    ),
    "upworthy": DataSet("headline", ("test_week",), ("headline",), "clicks", "impressions"),
    "simulated": DataSet("ad_id", ("age", "price", "position")),
}


class Comparison:
    def __init__(self, name: str, options: argparse.Namespace, work: Path) -> None:
        self.name, self.data, self.options, self.work = name, SETS[name], options, work
        self.train, self.test = (
            self._file(part, week) for week, part in enumerate(["train", "test"])
        )
        train, test = (pl.read_csv(path, infer_schema=False) for path in (self.train, self.test))
        self.is_new = ~test[self.data.ad].is_in(train[self.data.ad].implode()).to_numpy()
        self.clicks = test[self.data.label].cast(float).to_numpy()
        counted = self.data.impressions
        self.trials = test[counted].cast(float).to_numpy() if counted else np.ones(len(test))

    def clickrank(self, variant: tuple[str, ...]) -> tuple[np.ndarray, float]:
        """The test rows' probabilities, and the CPU seconds that they took."""
        store, out = ("--store", tempfile.mkdtemp(dir=self.work)), self.work / "ours.parquet"
        trained = measure(*CLICKRANK, "train", self.train, *self.data.options, *variant, *store)
        scored = measure(*CLICKRANK, "predict", self.test, "-o", out, *store)
        return pl.read_parquet(out)[
            "probability"
        ].to_numpy(), trained.cpu_seconds + scored.cpu_seconds

    def catboost(self) -> tuple[np.ndarray, float]:
        options, out = self.options, self.work / "peer.npy"
        files = {"train": self.train, "test": self.test, "out": out}
        settings = {"threads": options.threads, "iterations": options.iterations}
        task = json.dumps(asdict(self.data) | files | settings, default=str)
        seconds = measure(options.peer_python, CATBOOST, task).cpu_seconds
        return np.load(out), seconds

    def row(self, learner: str, probabilities: np.ndarray, seconds: float) -> str:
        every, new, known = (
            figures(probabilities[rows], self.clicks[rows], self.trials[rows])
            for rows in (slice(None), self.is_new, ~self.is_new)
        )
        cells = [f"{self.is_new.mean():.1%}", learner, f"{every['log_loss']:#.4g}"]
        return markdown_row(
            [self.name, *cells, *map(_calibration, (every, new, known)), f"{seconds:.1f}"]
        )

    def _file(self, part: str, week: int) -> Path:
        rows, path = self.options.rows, self.work / f"{self.name}.{part}.csv"
        if self.name == "simulated":
            traffic = ("--rows", rows or 400_000, "--ad-lifetime", 2, "--drift", 0.3)
            dates = (
                "--start",
                f"2026-01-{5 + 7 * week:02}",
                "--seed",
                2 * self.options.seed + week,
            )
            measure(*CLICKRANK, "simulate", path, *traffic, *dates)
            return path
        source = self.options.data / f"{path.name}.gz"
        if rows:
            pl.read_csv(source, infer_schema=False).head(rows).write_csv(path)
        return path if rows else source


def _calibration(found: dict) -> str:
    if found["calibration_se"] is None:
        return "n/a"
    return f"{found['calibration']:.3f} ± {found['calibration_se']:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", metavar="SET", default=list(SETS))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--seed", type=int, default=0, help="of the simulated traffic")
    parser.add_argument("--rows", type=int, help="only so many of each file, for a quick check")
    parser.add_argument("--iterations", type=int, help="CatBoost's, for a quick check")
    parser.add_argument("--peer-python", default=sys.executable, help="one that has CatBoost")
    options = parser.parse_args()
    os.environ["CLICKRANK_THREADS"] = str(options.threads)
    calibrations = ("calibration", "on new rows", "on known rows")
    print(markdown_heading(("set", "new rows", "learner", "log loss", *calibrations, "CPU s")))
    with tempfile.TemporaryDirectory() as work:
        for name in options.sets:
            comparison = Comparison(name, options, Path(work))
            comparison.clickrank(())  # Compiles the kernels that this set needs.
            for learner, variant in VARIANTS.items():
                print(comparison.row(learner, *comparison.clickrank(variant)), flush=True)
            print(comparison.row("CatBoost", *comparison.catboost()), flush=True)


if __name__ == "__main__":
    main()
