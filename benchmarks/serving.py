"""Serving beside FastAPI + scikit-learn, FastAPI + Vowpal Wabbit and MLServer, as Markdown tables.

    python -m benchmarks.serving --work FOLDER [--mlserver ENVIRONMENT]

Each server has one core and wrk another, and they take turns. A ranking has 12 context fields and
100 candidates of 10 fields, and asks for the top 10; a prediction has all 22 fields. MLServer needs
an environment of its own, which is made in the work folder unless one is named.

In the `plain` workload every field is text, and is always sent. In the `crossed` one every server's
model has the same 36 crosses, and 7 fields are JSON numbers. Each number is left out of a fifth of
the rows, and each request has its own order of fields.
"""

import argparse
import json
import shutil
import statistics
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import traffic
from benchmarks.measure import markdown_heading, markdown_row
from benchmarks.peers import crossed
from benchmarks.peers.crossed import Features
from benchmarks.servers import Entry, fastapi_entries, mlserver_entries, our_entries
from benchmarks.workloads import IDS, Workload

CONTEXT, AD = IDS[:12], IDS[12:22]
CANDIDATES, TOP_K, TABLE_ADS, BODIES = 100, 10, 10_000, 200
ADVERTISERS, COUNTRIES = 200, ("DE", "AT", "FR")
RULES = {
    "where": {"active": True, "country": ["DE", "AT"]},
    "max_per": {"advertiser": 1},
    "auction": {"floor": 0.1, "owner": "advertiser"},
}
WORK = {
    "inline": "`/rank`, 100 inline candidates",
    "ids": "`/rank`, 100 ids from the table",
    "table": "`/rank`, top 10 of 10,000 in the table",
    "slate": "`/rank`, the same with all four rules",
    "predict": "`/predict`",
}
RATES = {"plain": {"inline": 200, "predict": 500}, "crossed": {"inline": 100, "predict": 500}}
"""Rankings and predictions a second that every server can hold."""
CROSSED_BODIES = 1000

Tokens = Callable[[Features, tuple[str, ...]], list[str]]


def write_inputs(folder: Path, rows: int) -> None:
    """The log, the table of ads, and the bodies of each kind of request, from later rows."""
    frame = pl.concat(Workload(folder, rows + TABLE_ADS).blocks()).select("click", *CONTEXT, *AD)
    log, later = frame[:rows], frame[rows:]
    log.write_csv(folder / "log.csv")
    log.write_ndjson(folder / "log.jsonl")
    tokens = [(f"{name}=" + pl.col(name)).alias(name) for name in (*CONTEXT, *AD)]
    lines = log.select(pl.col("click") * 2 - 1, pl.lit("|"), *tokens)
    lines.write_csv(folder / "log.vw", include_header=False, separator=" ", quote_style="never")
    _write_requests(folder, later[:BODIES].select(CONTEXT), later.select(AD), _plain_tokens)


def write_crossed_inputs(folder: Path, rows: int) -> None:
    """The same files for the workload with crosses and numbers."""
    frame = pl.concat(Workload(folder, rows + TABLE_ADS).blocks())
    cents = np.random.default_rng(2).integers(100, size=len(frame))
    frame = frame.with_columns(price=(pl.col("I7") + pl.Series(cents) / 100).round(2))
    log, later = frame[:rows].select("click", *crossed.CONTEXT, *crossed.AD), frame[rows:]
    log.write_csv(folder / "log.csv")
    records = [_sent(row, log.columns) for row in log.iter_rows(named=True)]
    _write_lines(folder / "log.jsonl", map(json.dumps, records))
    lines = (f"{2 * row['click'] - 1} {crossed.wabbit_lines(row, [row])[0]}" for row in records)
    _write_lines(folder / "log.vw", lines)
    contexts, ads = later[:CROSSED_BODIES].select(crossed.CONTEXT), later.select(crossed.AD)
    _write_requests(folder, contexts, ads, crossed.tokens, is_shuffled=True)


def _write_requests(
    folder: Path,
    contexts: pl.DataFrame,
    ads: pl.DataFrame,
    tokens: Tokens,
    is_shuffled: bool = False,
) -> None:
    ids = pl.Series("id", [f"a{number}" for number in range(len(ads))])
    ads.select(ids, pl.all(), **_rule_columns(len(ads))).write_csv(folder / "ads.csv")
    random, table, bodies = (
        np.random.default_rng(0),
        dict(zip(ids, ads.to_dicts(), strict=True)),
        [],
    )
    sides = tuple(contexts.columns), tuple(ads.columns)
    for row in contexts.to_dicts():
        picks = ids.gather(random.choice(len(ids), CANDIDATES, replace=False))
        left, right = (random.permutation(side).tolist() if is_shuffled else side for side in sides)
        context, candidates = _sent(row, left), {id: _sent(table[id], right) for id in picks}
        own = [tokens(ad, sides[1]) for ad in candidates.values()]
        bodies.append(_bodies(context, candidates) | _tensor_bodies(tokens(context, sides[0]), own))
    for kind in bodies[0]:
        _write_lines(folder / f"{kind}.jsonl", (json.dumps(body[kind]) for body in bodies))


def _sent(row: dict, names: Sequence[str]) -> Features:
    return {name: row[name] for name in names if row[name] is not None}


def _plain_tokens(features: Features, names: tuple[str, ...]) -> list[str]:
    return [f"{name}={features[name]}" for name in names]


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines))


def _rule_columns(ads: int) -> dict[str, np.ndarray]:
    random = np.random.default_rng(1)
    return {
        "active": random.random(ads) < 0.9,
        "country": random.choice(COUNTRIES, ads),
        "advertiser": random.integers(ADVERTISERS, size=ads),
        "bid": random.lognormal(-0.5, 0.7, ads).round(2),
    }


def _bodies(context: Features, ads: dict[str, Features]) -> dict[str, object]:
    table, features = {"context": context, "top_k": TOP_K}, list(ads.values())
    return {
        "inline": table | {"candidates": [{"id": id, "features": ad} for id, ad in ads.items()]},
        "ids": table | {"candidates": list(ads)},
        "table": table,
        "slate": table | RULES | {"exclude": list(ads)[:TOP_K]},
        "predict": {"features": context | features[0]},
    }


def _tensor_bodies(context: list[str], ads: list[list[str]]) -> dict[str, object]:
    shared = _tensor("context", [context])
    return {
        "mlserver-inline": {"inputs": [shared, _tensor("ads", ads)]},
        "mlserver-predict": {"inputs": [shared, _tensor("ads", ads[:1])]},
    }


def _tensor(name: str, rows: list[list[str]]) -> dict[str, object]:
    data = [token for row in rows for token in row]
    return {"name": name, "datatype": "BYTES", "shape": [len(rows), len(rows[0])], "data": data}


def report(entries: list[Entry], given: argparse.Namespace) -> Iterable[list[str]]:
    """Medians over the rounds. Every ranking stands against the fastest peer's inline one."""
    turns = [
        [traffic.requests_a_second(entry.target, given.seconds) for entry in entries]
        for _ in range(given.rounds)
    ]
    speeds = dict(zip(entries, map(statistics.median, zip(*turns, strict=True)), strict=True))
    for entry, speed in speeds.items():
        against = "predict" if entry.work == "predict" else "inline"
        fastest = max(speeds[peer] for peer in entries if peer.is_peer and peer.work == against)
        rate = RATES[entry.workload][against]
        waits = traffic.latencies(entry.target, rate, given.latency_seconds)
        figures = [f"{speed:,.0f}", f"{speed / fastest:.1f}x", f"{rate}/s"]
        times = [f"{1000 * wait:.2f}" for wait in np.quantile(waits, [0.5, 0.99])]
        yield [WORK[entry.work], entry.name, *figures, *times]


WORKLOADS = {"plain": write_inputs, "crossed": write_crossed_inputs}
TITLES = ("work", "server", "requests/s", "over the fastest peer", "at rate", "p50 ms", "p99 ms")


def print_table(workload: str, given: argparse.Namespace) -> None:
    folder = given.work.resolve() / "serving" / workload
    environment = (given.mlserver or given.work / "mlserver-environment").resolve()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    WORKLOADS[workload](folder, given.rows)
    with ExitStack() as stack:
        entries = [*our_entries(folder, stack), *fastapi_entries(folder, stack)]
        entries += mlserver_entries(folder, stack, environment)
        entries.sort(key=lambda entry: list(WORK).index(entry.work))
        print(f"\nThe {workload} workload\n\n{markdown_heading(TITLES)}")
        for row in report(entries, given):
            print(markdown_row(row), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--work", type=Path, required=True, help="a folder for generated files")
    parser.add_argument("--mlserver", type=Path, help="a virtual environment that has MLServer")
    parser.add_argument("--rows", type=int, default=200_000, help="to train on")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each server takes")
    parser.add_argument("--seconds", type=int, default=2, help="the length of a turn")
    parser.add_argument("--latency-seconds", type=float, default=4, help="at the fixed rate")
    parser.add_argument("--only", choices=WORKLOADS, help="one workload instead of both")
    given = parser.parse_args()
    for workload in [given.only] if given.only else WORKLOADS:
        print_table(workload, given)


if __name__ == "__main__":
    main()
