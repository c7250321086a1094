"""Which solver to pick: each one's time on three kinds of problem, as a Markdown table.

    python -m benchmarks.solvers [--rows 200000]

A time is that of the solver alone, compiled, at its default settings. Beside it stands how far its
mean loss ended above the least.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.workloads import COUNTS, IDS, Workload
from clickrank.errors import FitError
from clickrank.machine import threads
from clickrank.solvers import SOLVERS, Settings, solve
from clickrank.solvers.chunks import Chunk
from clickrank.solvers.likelihood import LocalRows
from clickrank.solvers.objective import Objective

L2 = 3.0


def numbers(rows: int) -> Objective:
    """Twenty correlated columns, in units from a thousandth to a million, without a penalty."""
    random = np.random.default_rng(0)
    standard = random.normal(size=(rows, 20)) + random.normal(size=(rows, 1))
    clicks = random.logistic(size=rows) < standard @ random.normal(0, 0.3, 20) - 2
    dense = (standard + random.uniform(0, 100, 20)) * np.logspace(-3, 6, 20)
    return _objective(np.empty((rows, 0), np.uint32), dense, clicks, l2=0)


def categories(rows: int, most_levels: int) -> Objective:
    """Criteo-shaped rows of 39 fields. A field's rarest levels are merged into one."""
    log = pl.concat(Workload(Path(), rows).blocks())
    log = log.with_columns((pl.col(COUNTS).log1p() * 3).floor().fill_null(-1))
    columns, size = [], 1
    for name in COUNTS + IDS:
        codes = log[name].rank("dense").to_numpy() - 1
        ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
        levels = np.minimum(ranks[codes], most_levels - 1)
        columns.append(size + levels)
        size += levels.max() + 1
    return _objective(np.column_stack(columns), np.empty((rows, 0)), log["click"].to_numpy(), L2)


def _objective(columns: np.ndarray, dense: np.ndarray, clicks: np.ndarray, l2: float) -> Objective:
    rows, width = columns.shape
    entries = (np.arange(rows + 1) * width, columns.astype(np.uint32).ravel())
    size = 1 + max(int(columns.max(initial=0)), dense.shape[1])
    likelihood = LocalRows([Chunk(*entries, dense, clicks.astype(float), np.ones(rows))], size)
    return Objective(likelihood, np.append(0.0, np.full(size - 1, l2)), np.zeros(size))


def cell(objective: Objective, solver: str, least: float) -> str:
    began = time.perf_counter()
    try:
        fit = solve(objective, Settings(solver))
    except FitError:
        return "refused"
    seconds, last = time.perf_counter() - began, fit.iterations[-1]
    excess = f"{last.loss - least:.0e}" if last.loss - least > 1e-12 else "< 1e-12"
    return f"{seconds:.2f} s, {last.number:,}, {excess}" + ", not converged" * (not fit.converged)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=200_000)
    rows = parser.parse_args().rows
    for solver in SOLVERS:
        for warm_up in (numbers(500), categories(500, 10)):
            solve(warm_up, Settings(solver, iterations=1))
    problems = {
        "badly scaled numbers": numbers(rows),
        "few categories": categories(rows, 25),
        "many ids": categories(rows, rows),
    }
    least = [
        solve(each, Settings(tolerance=1e-8)).iterations[-1].loss for each in problems.values()
    ]
    headings = [f"{name} ({each.size:,} weights)" for name, each in problems.items()]
    print(f"{rows:,} rows, {threads()} threads: seconds, iterations, mean loss above the least.\n")
    print("| solver |", " | ".join(headings), "|")
    print("| --- " * (1 + len(problems)) + "|")
    for solver in SOLVERS:
        cells = [
            cell(each, solver, loss) for each, loss in zip(problems.values(), least, strict=True)
        ]
        print(f"| `{solver}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
