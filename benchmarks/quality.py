"""`train` with no options beside CatBoost, LightGBM, scikit-learn and Vowpal Wabbit.

    python -m benchmarks.quality --data FOLDER [SET...] [--threads 2]

FOLDER has SET.train.csv.gz and SET.test.csv.gz, with the label `click`. Times are whole processes.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import CLICKRANK, markdown_heading, markdown_row, measure
from clickrank.evaluation.figures import figures, paired_difference

NUMBERS = {
    "avazu": "",
    "ipinyou": "",
    "amazon": "",
    "adult": "age fnlwgt education_num capital_gain capital_loss hours",
    "flights": "sched_dep_time sched_arr_time distance",
}
"""The columns that the peers are told are numbers."""
PEERS = {
    "CatBoost": "catboost",
    "LightGBM": "lightgbm",
    "scikit-learn": "scikit_learn",
    "Vowpal Wabbit": "vowpal_wabbit",
}
LEARNERS = Path(__file__).parent / "peers" / "learners.py"


def compare(name: str, data: Path, threads: int, work: Path) -> tuple[list[str], float]:
    """A row of the table, and our log loss over the best peer's."""
    train, test = (data / f"{name}.{part}.csv.gz" for part in ("train", "test"))
    store = ("--store", work / name)
    measure(*CLICKRANK, "train", test, "--store", work / "warm-up")
    seconds = {"ours": measure(*CLICKRANK, "train", train, *store).seconds}
    measure(*CLICKRANK, "predict", test, "-o", work / "ours.parquet", *store)
    scored = pl.read_parquet(work / "ours.parquet")
    scores, clicks = (
        {"ours": scored["probability"].to_numpy()},
        scored["click"].cast(float).to_numpy(),
    )
    for peer, function in PEERS.items():
        task = (function, train, test, NUMBERS.get(name, ""), threads, work / "peer.npy")
        seconds[peer] = measure(sys.executable, LEARNERS, *task).seconds
        scores[peer] = np.load(work / "peer.npy").astype(float)
    trials = np.ones(len(clicks))
    losses = {who: figures(each, clicks, trials)["log_loss"] for who, each in scores.items()}
    best = min(PEERS, key=losses.get)
    error = paired_difference(scores["ours"], scores[best], clicks, trials)[1] / losses[best]
    ratio, ours, theirs = losses["ours"] / losses[best], seconds["ours"], seconds["CatBoost"]
    cells = [f"{ratio:.3f} ± {error:.3f}", f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}x"]
    return [name, *(f"{loss:#.4g}" for loss in losses.values()), *cells], ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", metavar="SET", default=list(NUMBERS))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    options = parser.parse_args()
    os.environ["CLICKRANK_THREADS"] = str(options.threads)
    times = ("clickrank s", "CatBoost s", "speed-up")
    print(markdown_heading(("set", "clickrank", *PEERS, "over the best peer", *times)))
    ratios = []
    with tempfile.TemporaryDirectory() as work:
        for name in options.sets:
            row, ratio = compare(name, options.data, options.threads, Path(work))
            ratios.append(ratio)
            print(markdown_row(row), flush=True)
    print(f"\nGeometric mean of the ratios: {np.exp(np.mean(np.log(ratios))):.4f}")


if __name__ == "__main__":
    main()
