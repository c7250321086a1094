"""Serving beside FastAPI + scikit-learn, FastAPI + Vowpal Wabbit and MLServer, as Markdown tables.

    python -m benchmarks.serving --work FOLDER [--mlserver ENVIRONMENT]

Each server has one core and wrk another, and they take turns. A ranking has 12 context fields and
100 candidates of 10 fields, and asks for the top 10; a prediction has all 22 fields. MLServer needs
an environment of its own, which is made in the work folder unless one is named.
"""

import argparse
import json
import shutil
import statistics
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import traffic
from benchmarks.measure import markdown_row, measure
from benchmarks.traffic import Server, Target
from benchmarks.workloads import IDS, Workload

CONTEXT, AD = IDS[:12], IDS[12:22]
CANDIDATES, TOP_K, TABLE_ADS, BODIES = 100, 10, 10_000, 200
ADVERTISERS, COUNTRIES = 200, ("DE", "AT", "FR")
RULES = {
    "where": {"active": True, "country": ["DE", "AT"]},
    "max_per": {"advertiser": 1},
    "auction": {"floor": 0.1, "owner": "advertiser"},
}
PEERS = Path(__file__).resolve().with_name("peers")
MODELS = {"--no-search": ["--no-search"], "searched": []}
MLSERVER_PACKAGES = ("mlserver", "scikit-learn", "uvloop<0.22")
WORK = {
    "inline": "`/rank`, 100 inline candidates",
    "ids": "`/rank`, 100 ids from the table",
    "table": "`/rank`, top 10 of 10,000 in the table",
    "slate": "`/rank`, the same with all four rules",
    "predict": "`/predict`",
}
RATES = {"inline": 200, "ids": 200, "table": 200, "slate": 200, "predict": 500}
"""Requests a second that every server can hold."""


@dataclass(frozen=True)
class Entry:
    work: str
    name: str
    target: Target
    is_peer: bool = False


def write_inputs(folder: Path, rows: int) -> None:
    """The log, the table of ads, and the bodies of each kind of request, from later rows."""
    frame = pl.concat(Workload(folder, rows + TABLE_ADS).blocks()).select("click", *CONTEXT, *AD)
    log, later = frame[:rows], frame[rows:]
    log.write_csv(folder / "log.csv")
    tokens = [(f"{name}=" + pl.col(name)).alias(name) for name in (*CONTEXT, *AD)]
    lines = log.select(pl.col("click") * 2 - 1, pl.lit("|"), *tokens)
    lines.write_csv(folder / "log.vw", include_header=False, separator=" ", quote_style="never")
    ads = {f"a{number}": ad for number, ad in enumerate(later.select(AD).to_dicts())}
    table = pl.DataFrame([{"id": name} | ad for name, ad in ads.items()])
    table.with_columns(**_rule_columns(len(table))).write_csv(folder / "ads.csv")
    random, contexts = np.random.default_rng(0), later[:BODIES].select(CONTEXT).to_dicts()
    picks = [random.choice(list(ads), CANDIDATES, replace=False).tolist() for _ in contexts]
    bodies = [
        _bodies(context, {name: ads[name] for name in names})
        for context, names in zip(contexts, picks, strict=True)
    ]
    for kind in bodies[0]:
        (folder / f"{kind}.jsonl").write_text("".join(json.dumps(b[kind]) + "\n" for b in bodies))


def _rule_columns(ads: int) -> dict[str, np.ndarray]:
    random = np.random.default_rng(1)
    return {
        "active": random.random(ads) < 0.9,
        "country": random.choice(COUNTRIES, ads),
        "advertiser": random.integers(ADVERTISERS, size=ads),
        "bid": random.lognormal(-0.5, 0.7, ads).round(2),
    }


def _bodies(context: dict[str, str], ads: dict[str, dict[str, str]]) -> dict[str, object]:
    table, features = {"context": context, "top_k": TOP_K}, list(ads.values())
    return {
        "inline": table | {"candidates": [{"id": id, "features": ad} for id, ad in ads.items()]},
        "ids": table | {"candidates": list(ads)},
        "table": table,
        "slate": table | RULES | {"exclude": list(ads)[:TOP_K]},
        "predict": {"features": context | features[0]},
        "mlserver-inline": {"inputs": [_tensor("context", [context]), _tensor("ads", features)]},
        "mlserver-predict": {
            "inputs": [_tensor("context", [context]), _tensor("ads", features[:1])]
        },
    }


def _tensor(name: str, rows: list[dict[str, str]]) -> dict[str, object]:
    data = [f"{field}={value}" for row in rows for field, value in row.items()]
    return {"name": name, "datatype": "BYTES", "shape": [len(rows), len(rows[0])], "data": data}


def our_entries(folder: Path, stack: ExitStack) -> Iterable[Entry]:
    for model, options in MODELS.items():
        store = folder / model.strip("-")
        train = [sys.executable, "-m", "clickrank", "train", folder / "log.csv", "--store", store]
        terms = json.loads(measure(*train, "--json", *options).output)["terms"]
        name = f"clickrank, {model} ({len(terms)} terms, {sum(':' in t for t in terms)} crosses)"
        ads, log = ("--ads", folder / "ads.csv"), ("--log-dir", folder / "journal")
        server = stack.enter_context(traffic.clickrank_server(store))
        yield from _entries(name, server, folder, "inline", "predict")
        server = stack.enter_context(traffic.clickrank_server(store, *ads))
        yield from _entries(name, server, folder, "ids", "table", "slate")
        if options:
            server = stack.enter_context(traffic.clickrank_server(store, *log))
            yield from _entries(f"clickrank, {model}, logging", server, folder, "inline")
            server = stack.enter_context(traffic.clickrank_server(store, *ads, *log))
            yield from _entries(f"clickrank, {model}, logging", server, folder, "ids")


def fastapi_entries(folder: Path, stack: ExitStack) -> Iterable[Entry]:
    pickled, wabbit = folder / "model.pickle", folder / "model.vw"
    measure(sys.executable, PEERS / "hashed.py", folder / "log.csv", pickled)
    learning = ["--ftrl", "-b", 22, "--loss_function", "logistic", "--link", "logistic"]
    measure(sys.executable, "-m", "vowpalwabbit", "-d", folder / "log.vw", "-f", wabbit, *learning)
    for name, factory, model in (
        ("FastAPI + scikit-learn", "with_scikit_learn", pickled),
        ("FastAPI + Vowpal Wabbit", "with_vowpal_wabbit", wabbit),
    ):
        port = traffic.free_port()
        command = [sys.executable, "-m", "uvicorn", "--factory", f"fastapi_peers:{factory}"]
        command += ["--app-dir", PEERS, "--port", port, "--no-access-log", "--no-proxy-headers"]
        run = traffic.started(command, port, folder / "peers.log", {"PEER_MODEL": model})
        yield from _entries(name, stack.enter_context(run), folder, "inline", "predict", peer=True)


def mlserver_entries(folder: Path, stack: ExitStack, environment: Path) -> Iterable[Entry]:
    if not (environment / "bin/mlserver").exists():
        measure(sys.executable, "-m", "venv", environment)
        measure(environment / "bin/python", "-m", "pip", "install", *MLSERVER_PACKAGES)
    home, port = folder / "mlserver", traffic.free_port()
    home.mkdir()
    measure(environment / "bin/python", PEERS / "hashed.py", folder / "log.csv", home / "model")
    ports = {"http_port": port, "grpc_port": traffic.free_port(), "metrics_endpoint": None}
    settings = {"host": "127.0.0.1", "debug": False, "parallel_workers": 0, **ports}
    model = {"name": "clicks", "implementation": "mlserver_runtime.Runtime"}
    (home / "settings.json").write_text(json.dumps(settings))
    (home / "model-settings.json").write_text(json.dumps(model))
    variables = {"PEER_MODEL": home / "model", "PYTHONPATH": PEERS}
    command, route = [environment / "bin/mlserver", "start", home], "/v2/models/clicks"
    server = stack.enter_context(
        traffic.started(command, port, folder / "peers.log", variables, f"{route}/ready")
    )
    for work in ("inline", "predict"):
        target = Target(server, f"{route}/infer", folder / f"mlserver-{work}.jsonl")
        yield Entry(work, "MLServer + scikit-learn", target, is_peer=True)


def _entries(name: str, server: Server, folder: Path, *works: str, peer: bool = False):
    for work in works:
        path = "/predict" if work == "predict" else "/rank"
        yield Entry(work, name, Target(server, path, folder / f"{work}.jsonl"), peer)


def report(entries: list[Entry], rounds: int, seconds: int) -> Iterable[list[str]]:
    """Medians over the rounds. Every ranking stands against the fastest peer's inline one."""
    turns = [[traffic.requests_a_second(e.target, seconds) for e in entries] for _ in range(rounds)]
    speeds = dict(zip(entries, map(statistics.median, zip(*turns, strict=True)), strict=True))
    yield ["work", "server", "requests/s", "over the fastest peer", "at rate", "p50 ms", "p99 ms"]
    yield ["---"] * 7
    for entry, speed in speeds.items():
        against = "predict" if entry.work == "predict" else "inline"
        fastest = max(speeds[peer] for peer in entries if peer.is_peer and peer.work == against)
        waits = traffic.latencies(entry.target, RATES[entry.work], 2 * seconds)
        figures = [f"{speed:,.0f}", f"{speed / fastest:.1f}x", f"{RATES[entry.work]}/s"]
        times = [f"{1000 * wait:.2f}" for wait in np.quantile(waits, [0.5, 0.99])]
        yield [WORK[entry.work], entry.name, *figures, *times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--work", type=Path, required=True, help="a folder for generated files")
    parser.add_argument("--mlserver", type=Path, help="a virtual environment that has MLServer")
    parser.add_argument("--rows", type=int, default=200_000, help="to train on")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each server takes")
    parser.add_argument("--seconds", type=int, default=2, help="the length of a turn")
    given = parser.parse_args()
    folder = given.work.resolve() / "serving"
    environment = (given.mlserver or given.work / "mlserver-environment").resolve()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    write_inputs(folder, given.rows)
    with ExitStack() as stack:
        entries = [*our_entries(folder, stack), *fastapi_entries(folder, stack)]
        entries += mlserver_entries(folder, stack, environment)
        entries.sort(key=lambda entry: list(WORK).index(entry.work))
        for row in report(entries, given.rounds, given.seconds):
            print(markdown_row(row), flush=True)


if __name__ == "__main__":
    main()
