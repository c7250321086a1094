"""What the stochastic solvers share: standardized rows, a fair draw of them, and averaging.

A row is drawn in proportion to its trials and then counts as one trial, so that a row of a million
impressions takes many small steps. Each parameter's penalty is shared among the trials that use it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import sparse

from clickrank.compiled import Array
from clickrank.solvers.chunks import Chunk
from clickrank.solvers.likelihood import LocalRows
from clickrank.solvers.objective import Objective, Point
from clickrank.solvers.progress import Progress
from clickrank.solvers.scaling import Scaling

MIN_DRAWS = 50_000
"""An epoch goes round a small log several times."""
SNAPSHOTS = 32
"""How often in an epoch the parameters join their average."""


class ScaledRows(NamedTuple):
    """A compressed sparse row matrix with its labels, and each parameter's penalty per trial."""

    starts: Array
    columns: Array
    values: Array
    click_rates: Array
    l2: Array
    l1: Array
    center: Array


@dataclass(frozen=True)
class Problem:
    objective: Objective
    scaling: Scaling
    rows: ScaledRows
    trials: Array
    draws: int
    """In an epoch."""
    information: Array
    """The curvature that an epoch meets along each parameter."""

    @property
    def boldness(self) -> float:
        """Going round a small log several times evens out the noise, so steps may be longer."""
        return (self.draws / len(self.trials)) ** 0.25


Learn = Callable[[Array, Array, float], None]
"""Moves standardized parameters, given the rows drawn and how many epochs have gone by."""


def standardize(objective: Objective, scaling: Scaling) -> Problem:
    """Dense columns get mean 0 and variance 1. One-hot columns stay as they are, and so sparse."""
    means, scales, dense = np.zeros(objective.size), np.ones(objective.size), objective.dense
    means[dense], scales[dense] = scaling.means[dense], scaling.scales[dense] / scaling.scales[0]
    chunks = cast(LocalRows, objective.likelihood).chunks
    matrices = [_matrix(chunk, objective, means[dense], scales[dense]) for chunk in chunks]
    matrix = sparse.vstack(matrices, "csr")
    trials = np.concatenate([chunk.trials for chunk in chunks])
    rates = np.concatenate([chunk.clicks for chunk in chunks]) / np.where(trials > 0, trials, 1)
    starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32)
    uses = np.bincount(columns, np.repeat(trials, np.diff(starts)), objective.size)
    per_use = scales / np.where(uses > 0, uses, np.inf)
    center = np.zeros(objective.size) if objective.center is None else objective.center / scales
    penalties = (objective.l2 * scales * per_use, objective.l1 * per_use, center)
    rows = ScaledRows(starts, columns, matrix.data, rates, *penalties)
    draws = len(trials) * -(-MIN_DRAWS // len(trials))
    information = (scales / scaling.scales) ** 2 * draws / objective.trials
    return Problem(objective, Scaling(means, scales), rows, trials, draws, information)


def run_epochs(problem: Problem, point: Point, progress: Progress, learn: Learn, seed: int) -> None:
    """Report a running average that favours late steps (Polyak and Juditsky, 1992)."""
    random = np.random.default_rng(seed)
    current = problem.scaling.from_parameters(point.parameters)
    unused = np.bincount(problem.rows.columns, minlength=len(current)) == 0
    current[unused] = problem.rows.center[unused]
    average, snapshots = current.copy(), 0
    while progress.continues(point):
        for drawn in np.array_split(_draw(problem, random), SNAPSHOTS):
            learn(current, drawn, snapshots / SNAPSHOTS)
            snapshots += 1
            average += (current - average) * 4 / (snapshots + 3)
        kept = np.where(current == 0, 0, average)
        point = problem.objective.at(problem.scaling.to_parameters(kept))


def _draw(problem: Problem, random: np.random.Generator) -> Array:
    """Evenly spaced trials, shuffled. Rows of equal weight are all drawn equally often."""
    ends = np.cumsum(problem.trials)
    spots = (np.arange(problem.draws) + random.random()) * (ends[-1] / problem.draws)
    return random.permutation(np.searchsorted(ends[:-1], spots, side="right"))


def _matrix(chunk: Chunk, objective: Objective, means: Array, scales: Array) -> Any:
    columns = chunk.columns[chunk.starts[0] : chunk.starts[-1]]
    values = chunk.values[chunk.starts[0] : chunk.starts[-1]].astype(float)
    entries = (
        values if len(values) else np.ones(len(columns)),
        columns,
        chunk.starts - chunk.starts[0],
    )
    shape = (len(chunk), objective.likelihood.size)
    dense = sparse.csr_array(np.column_stack((np.ones(len(chunk)), (chunk.dense - means) * scales)))
    dense.resize(shape)
    matrix = dense + sparse.csr_array(entries, shape=shape)
    return matrix if objective.basis is None else matrix @ objective.basis
