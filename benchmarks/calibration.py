"""`train` with no options against the simulator's true probabilities.

python -m benchmarks.calibration [--rows 1000000]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import CLICKRANK, markdown_heading, markdown_row, measure
from clickrank.simulation.traffic import TRUE_PROBABILITY, World, simulate

KEPT = 0.1
VISITS = 3000


def scores(frame: pl.DataFrame, store: Path) -> np.ndarray:
    rows, scored = store.with_name("rows.parquet"), store.with_name("scored.parquet")
    frame.write_parquet(rows)
    measure(*CLICKRANK, "predict", rows, "-o", scored, "--store", store)
    return pl.read_parquet(scored)["probability"].to_numpy()


def calibration(test: pl.DataFrame, store: Path) -> list[str]:
    """Predicted over true clicks: overall, and the least and most in a decile of prediction."""
    predicted, true = scores(test, store), test[TRUE_PROBABILITY].to_numpy()
    deciles = np.array_split(np.argsort(predicted), 10)
    ratios = [predicted[decile].sum() / true[decile].sum() for decile in deciles]
    return [f"{predicted.sum() / true.sum():.3f}", f"{min(ratios):.3f} to {max(ratios):.3f}"]


def share_of_extra_clicks(store: Path) -> str:
    """In the top slot, of what the true probabilities win over showing everyone the best ad."""
    world = World()
    visits = world.visits(VISITS, np.random.default_rng(2))
    pairs = pl.from_arrow(world.contexts(visits)).join(
        pl.from_arrow(world.ad_features()), how="cross", maintain_order="left_right"
    )
    true, chosen = world.probabilities(visits), scores(pairs, store).reshape(VISITS, -1).argmax(1)
    fixed, ours = true.mean(axis=0).max(), true[np.arange(VISITS), chosen].mean()
    return f"{(ours - fixed) / (true.max(axis=1).mean() - fixed):.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    log, test = (pl.concat(map(pl.from_arrow, simulate(rows, seed))) for seed in (0, 1))
    thinned = log.filter((pl.col("click") == 1) | (np.random.default_rng(0).random(rows) < KEPT))
    print(markdown_heading(("log", "predicted over true", "by decile", "extra clicks won")))
    for name, frame, rate in (("whole", log, 1), ("a tenth of the non-clicks", thinned, KEPT)):
        with tempfile.TemporaryDirectory() as work:
            file, store = Path(work, "log.parquet"), Path(work, "store")
            frame.write_parquet(file)
            measure(*CLICKRANK, "train", file, "--negative-rate", rate, "--store", store)
            print(markdown_row([name, *calibration(test, store), share_of_extra_clicks(store)]))


if __name__ == "__main__":
    main()
