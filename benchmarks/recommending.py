"""What a query, a history of 20 and a low-rank term cost `/rank`, as a Markdown table.

    python -m benchmarks.recommending --work FOLDER

Two searched models of one simulated log rank 100 ids from a table of ads. One has neither those
fields nor the term. Each server has one core and wrk another, and they take turns.
"""

import argparse
import json
import shutil
import statistics
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl
import tomli_w

from benchmarks import traffic
from benchmarks.measure import markdown_row, measure
from benchmarks.serving import BODIES, CANDIDATES, TOP_K

USERS, ADS, WORDS, HISTORY, TITLE_WORDS = 1000, 1000, 500, 20, 6
CONTEXT, EXTRA = ["user_id", "site", "device"], ["query", "history"]
WITHOUT, WITH = "ids and categories", "with a query, a history and a low-rank term"


def simulated(rows: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The ads, and a log in which tastes meet traits and queries meet titles."""
    random = np.random.default_rng(0)
    tastes, traits = random.normal(size=(USERS, 4)), random.normal(size=(ADS, 4))
    titles = random.integers(WORDS, size=(ADS, TITLE_WORDS))
    users, shown = random.integers(USERS, size=rows), random.integers(ADS, size=rows)
    liked = np.argsort(-tastes @ traits.T)[
        users[:, None], random.integers(200, size=(rows, HISTORY))
    ]
    matches = random.random((rows, 3)) < 0.3
    queries = np.where(matches, titles[shown, :3], random.integers(WORDS, size=(rows, 3)))
    log_odds = (tastes[users] * traits[shown]).sum(axis=1) / 2 + matches.sum(axis=1) / 2 - 2
    ads = {
        "ad_id": _named("a", np.arange(ADS)[:, None]),
        "advertiser": _named("b", random.integers(50, size=(ADS, 1))),
        "title": _named("w", titles, " "),
    }
    log = {
        "click": (random.logistic(size=rows) < log_odds).astype(int),
        "user_id": _named("u", users[:, None]),
        "site": _named("s", random.integers(100, size=(rows, 1))),
        "device": _named("d", random.integers(3, size=(rows, 1))),
        "query": _named("w", queries, " "),
        "history": _named("a", liked, "|"),
    }
    return pl.DataFrame(ads), pl.DataFrame(log).hstack(pl.DataFrame(ads)[shown])


def _named(prefix: str, numbers: np.ndarray, separator: str = "") -> list[str]:
    return [separator.join(f"{prefix}{number}" for number in row) for row in numbers.tolist()]


def train(store: Path, log: pl.DataFrame, low_rank: bool) -> None:
    log.write_csv(path := store.with_suffix(".csv"))
    command = [sys.executable, "-m", "clickrank", "train", path, "--json", "--store"]
    summary = json.loads(measure(*command, store).output)
    if low_rank and not summary["low_rank"]:
        raise SystemExit("the model has no low-rank term: give more --rows")
    if summary["low_rank"] and not low_rank:
        recipe = tomllib.loads(Path(summary["recipe"]).read_text())
        del recipe["low_rank"]
        store.with_suffix(".toml").write_text(tomli_w.dumps(recipe))
        shutil.rmtree(store)
        measure(*command, store, "--recipe", store.with_suffix(".toml"))


def write_bodies(path: Path, contexts: pl.DataFrame, ids: list[str]) -> None:
    random = np.random.default_rng(1)
    with path.open("w") as file:
        for context in contexts[:BODIES].to_dicts():
            picks = random.choice(ids, CANDIDATES, replace=False).tolist()
            print(json.dumps({"context": context, "candidates": picks, "top_k": TOP_K}), file=file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--work", type=Path, required=True, help="a folder for generated files")
    parser.add_argument("--rows", type=int, default=50_000, help="to train on")
    parser.add_argument("--rounds", type=int, default=5, help="turns that each server takes")
    given = parser.parse_args()
    folder = given.work.resolve() / "recommending"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (ads, log), targets = simulated(given.rows), {}
    ads.write_csv(folder / "ads.csv")
    with ExitStack() as stack:
        for name, left_out in ((WITHOUT, EXTRA), (WITH, [])):
            store = folder / name.split()[0]
            bodies, contexts = store.with_suffix(".jsonl"), log.select(*CONTEXT, *EXTRA)
            train(store, log.drop(left_out), low_rank=not left_out)
            write_bodies(bodies, contexts.drop(left_out), ads["ad_id"].to_list())
            server = traffic.clickrank_server(store, "--ads", folder / "ads.csv")
            targets[name] = traffic.Target(stack.enter_context(server), "/rank", bodies)
        turns = [
            [traffic.requests_a_second(target, 2) for target in targets.values()]
            for _ in range(given.rounds)
        ]
    rates = [statistics.median(each) for each in zip(*turns, strict=True)]
    print(markdown_row(["`/rank`, 100 ids from the table", "requests/s", "share"]))
    print(markdown_row(["---"] * 3))
    for name, rate in zip(targets, rates, strict=True):
        print(markdown_row([name, f"{rate:,.0f}", f"{rate / rates[0]:.0%}"]))


if __name__ == "__main__":
    main()
