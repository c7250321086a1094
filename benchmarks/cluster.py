"""`train --cluster` on one worker against two, each with one thread, and the bytes that travel.

python -m benchmarks.cluster --work FOLDER [--rows 10000000]
"""

import argparse
import os
import shutil
from pathlib import Path

import psutil
from distributed import LocalCluster

from benchmarks.measure import CLICKRANK, markdown_heading, markdown_row, measure
from benchmarks.workloads import Workload

OPTIONS = ("--no-search", "--max-features", 500_000, "--memory", 8)


def loopback_bytes() -> int:
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def fit(workers: int, log: Path, warm_up: Path, store: Path) -> tuple[float, list[str]]:
    settings = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": None}
    with LocalCluster(n_workers=workers, threads_per_worker=1, **settings) as cluster:
        where = ("--cluster", cluster.scheduler_address, "--store", store)
        measure(*CLICKRANK, "train", warm_up, *OPTIONS, *where)
        sent, tasks = loopback_bytes(), cluster.scheduler.task_prefixes
        before = tasks["asarray"].state_counts["memory"]  # One such task sends each vector.
        measured = measure(*CLICKRANK, "train", log, *OPTIONS, *where)
        megabytes = (loopback_bytes() - sent) / 1e6
        passes = tasks["asarray"].state_counts["memory"] - before
    shutil.rmtree(store)
    cells = (f"{measured.seconds:.1f}", f"{measured.peak_bytes / 1e6:,.0f}", f"{passes}")
    return measured.seconds, [*cells, f"{megabytes / passes:,.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--work", type=Path, required=True, help="where generated logs are kept")
    parser.add_argument("--rows", type=int, default=10_000_000)
    options = parser.parse_args()
    os.environ["CLICKRANK_THREADS"] = "1"
    log, warm_up = (Workload(options.work, rows).file("csv") for rows in (options.rows, 20_000))
    figures = ("seconds", "driver MB", "passes", "MB a pass")
    print(markdown_heading(("workers", *figures, "speed-up")))
    alone = None
    for workers in (1, 2):
        seconds, cells = fit(workers, log, warm_up, options.work / "cluster-store")
        alone = alone or seconds
        print(markdown_row([str(workers), *cells, f"{alone / seconds:.2f}x"]), flush=True)


if __name__ == "__main__":
    main()
