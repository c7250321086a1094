"""Clicks won by exploring and by greedy ranking: python -m benchmarks.exploration

Each simulated day new ads arrive, the server's own ranker fills four slots for every visit, and the
model resumes on what was shown. For one seed, both ways meet the same visits with the same luck.
"""

import argparse
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.measure import markdown_row
from clickrank.logs import log_of_frame, table_writer
from clickrank.serving.ads.reader import read_ads
from clickrank.serving.runtime import ModelRuntime
from clickrank.simulation.traffic import DAY, DAYS, SLOTS, START, Visits, World, simulate
from clickrank.training.options import Declared, Options
from clickrank.training.train import Live, Trained, train

FIRST_ROWS, FIRST_ADS = 40_000, 30
POSITIONS = np.arange(1, SLOTS + 1)


@dataclass(frozen=True)
class Traffic:
    days: int
    requests: int
    new_ads: int
    """Both for each day."""


def first_model(seed: int, search: bool) -> Trained:
    log = log_of_frame(pa.concat_tables(simulate(FIRST_ROWS, seed, ads=FIRST_ADS)))
    return train(log, Options(search=search, declared=Declared(crosses=("interest:topic",))))


def daily_clicks(trained: Trained, traffic: Traffic, seed: int, explore: bool) -> list[int]:
    world, random, clicks = World(FIRST_ADS), np.random.default_rng(seed), []
    for day in range(traffic.days):
        world = world.with_new_ads(traffic.new_ads)
        visits = world.visits(traffic.requests, random, START + (DAYS + day) * DAY, days=1)
        shown = _shown(trained, world, visits, explore, random)
        clicked = random.random(shown.shape) < world.probabilities(visits, shown, POSITIONS)
        log = log_of_frame(_rows(world, visits, shown, clicked))
        trained = train(log, Options(resume=True), Live(trained.model, trained.ledger))
        clicks.append(int(clicked.sum()))
    return clicks


def _shown(
    trained: Trained, world: World, visits: Visits, explore: bool, random: np.random.Generator
) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        with table_writer(path := Path(folder, "ads.csv")) as writer:
            writer.write(world.ad_features())
        rank = ModelRuntime(trained.model, read_ads(path, trained.model, for_journal=False)).rank
    contexts = world.contexts(visits).drop_columns("time")
    texts = contexts.cast(pa.schema(dict.fromkeys(contexts.column_names, pa.string()))).to_pylist()
    seeds, shown = random.integers(2**62, size=len(texts)).tolist(), []
    for context, seed, now in zip(texts, seeds, visits.times.tolist(), strict=True):
        sent = {name: text.encode() for name, text in context.items()}
        request = {"context": sent, "top_k": SLOTS, "explore": explore, "seed": seed}
        shown.append([int(ad["id"][1:]) for ad in rank(request, now).reply["ranked"]])
    return np.array(shown)


def _rows(world: World, visits: Visits, shown: np.ndarray, clicked: np.ndarray) -> dict:
    contexts = world.contexts(visits).take(np.arange(len(shown)).repeat(SLOTS))
    ads = world.ad_features().take(shown.ravel())
    columns = {name: table[name] for table in (contexts, ads) for name in table.column_names}
    return columns | {"position": np.tile(POSITIONS, len(shown)), "click": clicked.ravel()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--days", type=int, default=21)
    parser.add_argument("--requests", type=int, default=4000, help="a day")
    parser.add_argument("--new-ads", type=int, default=10, help="a day")
    parser.add_argument("--search", action="store_true", help="search for the first recipe")
    given = parser.parse_args()
    traffic, gains = Traffic(given.days, given.requests, given.new_ads), []
    print(markdown_row(["seed", "greedy clicks", "exploring clicks", "gain", "in the second half"]))
    print(markdown_row(["---"] * 5))
    for seed in range(given.seeds):
        trained, half = first_model(seed, given.search), traffic.days // 2
        greedy, exploring = (daily_clicks(trained, traffic, seed, way) for way in (False, True))
        gains.append(sum(exploring) / sum(greedy) - 1)
        later = sum(exploring[half:]) / sum(greedy[half:]) - 1
        cells = [f"{sum(greedy):,}", f"{sum(exploring):,}", f"{gains[-1]:+.1%}", f"{later:+.1%}"]
        print(markdown_row([str(seed), *cells]), flush=True)
    wins, mean = sum(gain > 0 for gain in gains), statistics.mean(gains)
    print(f"\nExploring wins on {wins} of {len(gains)} seeds: {mean:+.1%} on average.")


if __name__ == "__main__":
    main()
