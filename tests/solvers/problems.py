"""Seeded problems, each with its design matrix written out for another implementation."""

from dataclasses import dataclass

import numpy as np

from clickrank.solvers.chunks import Chunk
from clickrank.solvers.likelihood import LocalRows
from clickrank.solvers.objective import Objective

BATCH = ("auto", "gd", "newton", "dfp", "bfgs", "lbfgs")
STOCHASTIC = ("sgd", "minibatch", "ftrl")


@dataclass
class Problem:
    dense: np.ndarray
    one_hot: np.ndarray
    clicks: np.ndarray
    trials: np.ndarray

    @property
    def matrix(self):
        """Without the intercept."""
        return np.hstack((self.dense, self.one_hot))

    @property
    def size(self):
        return 1 + self.matrix.shape[1]

    @property
    def chunk(self):
        starts = np.concatenate(([0], np.cumsum(self.one_hot.sum(axis=1, dtype=np.int64))))
        columns = (np.nonzero(self.one_hot)[1] + 1 + self.dense.shape[1]).astype(np.uint32)
        return Chunk(starts, columns, np.ascontiguousarray(self.dense), self.clicks, self.trials)

    def objective(self, l2=0.0, l1=0.0):
        penalized = np.arange(self.size) > 0
        return Objective(
            LocalRows([self.chunk], self.size), l2 * penalized * 1.0, l1 * penalized * 1.0
        )


def problem_of(clicks, dense=None, one_hot=None, trials=None):
    rows = len(clicks)
    return Problem(
        np.empty((rows, 0)) if dense is None else np.asarray(dense, float).reshape(rows, -1),
        np.empty((rows, 0), bool) if one_hot is None else np.asarray(one_hot, bool),
        np.asarray(clicks, float),
        np.ones(rows) if trials is None else np.asarray(trials, float),
    )


def draw(random, log_odds):
    return random.random(len(log_odds)) < 1 / (1 + np.exp(-log_odds))


def mixed(seed, rows=400, slopes=3, levels=25):
    """Weighted rows with dense columns and a varying number of one-hot ones."""
    random = np.random.default_rng(seed)
    dense, one_hot = random.normal(1, 2, (rows, slopes)), random.random((rows, levels)) < 4 / levels
    truth = random.normal(0, 0.5, slopes + levels) * (random.random(slopes + levels) < 0.6)
    weights = random.uniform(0.2, 3, rows)
    clicks = draw(random, np.hstack((dense, one_hot)) @ truth - 0.5)
    return problem_of(clicks * weights, dense, one_hot, weights)


def badly_scaled(rows=2000):
    """Incomes beside rates beside years beside timestamps."""
    random = np.random.default_rng(1)
    income, rate = random.lognormal(11, 0.8, rows), random.uniform(0, 1e-3, rows)
    year, time = random.integers(2015, 2026, rows), 1.7e9 + random.uniform(0, 1e5, rows)
    dense = np.column_stack((income, rate, year, time, income * random.normal(1, 0.2, rows)))
    standard = (dense - dense.mean(axis=0)) / dense.std(axis=0)
    return problem_of(draw(random, standard @ [2, 1, -0.5, 0.3, -1] - 1), dense)
