"""A server under strain, as a Markdown table: swaps, shared memory, start-up and large requests.

python -m benchmarks.operating [ROW...] --work FOLDER
"""

import argparse
import json
import shutil
import statistics
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import traffic
from benchmarks.measure import markdown_row, measure
from benchmarks.serving import write_inputs
from benchmarks.traffic import Server, ask, connect
from clickrank.model.files import WEIGHTS, write_model
from clickrank.model.model import Model
from clickrank.model.scoring import LOAD, SLOT, weight_table
from clickrank.store import open_store

ROWS = 50_000
SWAPS, DAMAGED_EVERY = 100, 5
LARGE_MODEL_BYTES = 500e6
Rows = Iterator[tuple[str, str]]


def swaps(folder: Path) -> Rows:
    """Each version has an intercept of its own, so a reply that mixed two would show."""
    model, store = open_store(folder / "small").load(), folder / "swapped"
    body, outcomes = _first_body(folder, "ids"), Counter()
    _publish(store, model, "v0")
    options = {"workers": 2, "one_core": False}
    with traffic.clickrank_server(store, "--ads", folder / "ads.csv", **options) as server:
        memory, slowest = [], 0.0
        _wait_for(server, 'version="v0"} 2.0')
        with _repeating(partial(_rank, server, body, outcomes), threads=4):
            for number in range(1, SWAPS + 1):
                if number % DAMAGED_EVERY == 0:
                    _promote_damaged(store, model, f"damaged{number}", server)
                _publish(store, replace(model, intercept=number / 50 - 3), f"v{number}")
                slowest = max(slowest, _wait_for(server, f'version="v{number}"}} 2.0'))
                memory.append(_megabytes(server))
        refused = _metric(server, "failed_model_loads_total")
    failed = outcomes.pop(None, 0)
    versions = {version for version, _ in outcomes}
    yield f"requests during {SWAPS} swaps, two workers", f"{outcomes.total():,}"
    yield "failed requests", str(failed)
    yield "replies that mixed versions", str(len(outcomes) - len(versions))
    yield "refusals of damaged versions", f"{refused:.0f}"
    yield "slowest swap", f"{slowest:.2f} s"
    yield f"memory after 10 and {SWAPS} swaps", f"{memory[9]:,.0f} and {memory[-1]:,.0f} MB"


def memory(folder: Path) -> Rows:
    """Loading reads every page of the weights, so every worker has all of them mapped."""
    model, random = open_store(folder / "small").load(), np.random.default_rng(0)
    keys = random.integers(1, 2**64, int(LARGE_MODEL_BYTES / SLOT.itemsize * LOAD), np.uint64)
    table = weight_table(keys, np.full(len(keys), 0.01), np.ones(len(keys)))
    _publish(folder / "large", replace(model, table=table), "large")
    used = {}
    for name in ("small", "large"):
        with traffic.clickrank_server(folder / name, workers=4, one_core=False) as server:
            _wait_for(server, f'version="{open_store(folder / name).live()}"}} 4.0')
            traffic.requests_a_second(traffic.Target(server, "/rank", folder / "inline.jsonl"), 2)
            used[name] = _megabytes(server)
    beyond, size = used["large"] - used["small"], table.nbytes / 1e6
    yield "four workers on a small model", f"{used['small']:,.0f} MB"
    yield f"beyond that, on a {size:.0f} MB model", f"{beyond:,.0f} MB ({beyond / size:.2f}x)"


def ready(folder: Path) -> Rows:
    def seconds(*options: object, workers: int = 1) -> float:
        starting = {"environment": {"NUMBA_CACHE_DIR": folder / "cache"}, "one_core": False}
        with traffic.clickrank_server(folder / "small", *options, workers=workers, **starting) as s:
            return s.ready_seconds

    yield "ready with no compiled code", f"{seconds():.1f} s"
    ads = ("--ads", folder / "ads.csv")
    for name, options, workers in (("", (), 1), (", two workers", (), 2), (", 10,000 ads", ads, 1)):
        median = statistics.median(seconds(*options, workers=workers) for _ in range(3))
        yield f"ready with a warm cache{name}", f"{median:.1f} s"


def large_requests(folder: Path) -> Rows:
    row = json.loads(_first_body(folder, "predict"))["features"]
    batch = json.dumps({"instances": [row] * 10_000}).encode()
    with traffic.clickrank_server(folder / "small") as server, connect(server.port) as connection:
        with _repeating(partial(ask, connection, "/predict/batch", batch), threads=1):
            small = traffic.Target(server, "/predict", folder / "predict.jsonl")
            waits = 1000 * np.quantile(traffic.latencies(small, 20, 5), [0.5, 0.99])
        what = f"`/predict` beside unceasing batches of {len(batch) / 1e6:.1f} MB, p50 and p99"
        yield what, f"{waits[0]:.0f} and {waits[1]:.0f} ms"


def _publish(store: Path, model: Model, version: str) -> None:
    open_store(store).publish(version, partial(write_model, model=replace(model, version=version)))
    open_store(store).promote(version)


def _promote_damaged(store: Path, model: Model, version: str, server: Server) -> None:
    """`promote` refuses a damaged version, so the workers are paused while it is damaged."""
    refusals, workers = _metric(server, "failed_model_loads_total"), server.process.children()
    for worker in workers:
        worker.suspend()
    try:
        _publish(store, model, version)
        (open_store(store).folder(version) / WEIGHTS).write_bytes(b"half copied")
    finally:
        for worker in workers:
            worker.resume()
    _wait_for(server, f"failed_model_loads_total {refusals + 2}")


def _rank(server: Server, body: bytes, outcomes: Counter) -> None:
    try:
        with connect(server.port) as connection:
            reply = json.loads(ask(connection, "/rank", body))
        outcomes.update([(reply["model_version"], json.dumps(reply["ranked"]))])
    except OSError:
        outcomes.update([None])


@contextmanager
def _repeating(work: Callable[[], object], threads: int) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        while not done.is_set():
            work()

    started = [threading.Thread(target=repeat) for _ in range(threads)]
    for thread in started:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in started:
            thread.join()


def _metrics(server: Server) -> str:
    with connect(server.port) as connection:
        return ask(connection, "/metrics").decode()


def _metric(server: Server, name: str) -> float:
    return float(_metrics(server).split(f"\nclickrank_{name} ")[1].split()[0])


def _wait_for(server: Server, text: str) -> float:
    """Seconds until the metrics hold this text."""
    began = time.monotonic()
    while text not in _metrics(server):
        if time.monotonic() > began + traffic.START_SECONDS:
            raise SystemExit(f"the metrics never showed {text}")
        time.sleep(0.05)
    return time.monotonic() - began


def _megabytes(server: Server) -> float:
    """Proportional set sizes, in which a shared page counts once."""
    processes = [server.process, *server.process.children()]
    return sum(process.memory_full_info().pss for process in processes) / 1e6


def _first_body(folder: Path, kind: str) -> bytes:
    return (folder / f"{kind}.jsonl").read_bytes().splitlines()[0]


MEASURES = {"swaps": swaps, "memory": memory, "ready": ready, "large": large_requests}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(MEASURES)}")
    parser.add_argument("--work", type=Path, required=True, help="a folder for generated files")
    given = parser.parse_args()
    if unknown := set(given.rows) - set(MEASURES):
        parser.error(f"no such row: {', '.join(unknown)}")
    folder = given.work.resolve() / "operating"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    write_inputs(folder, ROWS)
    train = [sys.executable, "-m", "clickrank", "train", folder / "log.csv", "--no-search"]
    measure(*train, "--store", folder / "small")
    with traffic.clickrank_server(folder / "small", "--ads", folder / "ads.csv"):
        pass  # Compiles the kernels, whose time and memory only one row is meant to show.
    print(markdown_row(["measure", "result"]), markdown_row(["---"] * 2), sep="\n")
    for name in given.rows or MEASURES:
        for row in MEASURES[name](folder):
            print(markdown_row(row), flush=True)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
