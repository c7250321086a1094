from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from clickrank.solvers import Settings, solve
from clickrank.solvers.chunks import Chunk, add_rows, log_odds
from clickrank.solvers.ftrl import RESIDUAL, Ftrl, N, Z
from clickrank.solvers.likelihood import LocalRows, row_terms
from clickrank.solvers.objective import Objective
from tests.solvers.problems import draw, mixed

FIELDS, LEVELS = 6, 40
SIZE = 1 + FIELDS * LEVELS


def stream(rows, seed=0, impressions=None):
    """Rows, and their true probabilities."""
    random, truth = np.random.default_rng(seed), np.random.default_rng(99).normal(0, 0.4, SIZE)
    columns = 1 + LEVELS * np.arange(FIELDS) + random.zipf(1.3, (rows, FIELDS)) % LEVELS
    z = truth[columns].sum(axis=1) - 3
    chances = 1 / (1 + np.exp(-z))
    trials = np.ones(rows) if impressions is None else np.ceil(impressions ** random.random(rows))
    clicks = (
        draw(random, z) if impressions is None else random.binomial(trials.astype(int), chances)
    )
    entries = (FIELDS * np.arange(rows + 1), columns.ravel().astype(np.uint32))
    return Chunk(*entries, np.empty((rows, 0)), clicks * 1.0, trials), chances


def learner(size=SIZE, **options):
    ftrl = Ftrl(**options)
    ftrl.grow(np.full(size, 3.0))
    return ftrl


def mean_loss(chunk, weights):
    return (
        row_terms(log_odds(chunk, weights), chunk.clicks, chunk.trials)[0].sum()
        / chunk.trials.sum()
    )


def exact_weights(chunk):
    l2 = 3.0 * (np.arange(SIZE) > 0)
    return solve(Objective(LocalRows([chunk], SIZE), l2, 0 * l2), Settings()).parameters


def test_one_pass_comes_near_the_exact_fit_and_is_calibrated():
    (train, _), (test, chances), ftrl = stream(100_000), stream(50_000, 1), learner()
    ftrl.learn(train)
    assert mean_loss(test, ftrl.weights()) < 1.002 * mean_loss(test, exact_weights(train))
    predicted = 1 / (1 + np.exp(-log_odds(test, ftrl.weights())))
    assert predicted.sum() == pytest.approx(chances.sum(), rel=0.03)


def test_rows_of_millions_of_impressions_do_not_blow_it_up():
    (train, _), (test, _), ftrl = stream(3000, 0, 1e7), stream(50_000, 1), learner()
    ftrl.learn(train)
    assert mean_loss(test, ftrl.weights()) < 1.01 * mean_loss(test, exact_weights(train))


@pytest.mark.parametrize("clicks", [0, 1, 5e8, 1e9])
def test_one_huge_row_moves_towards_its_rate_and_never_past_it(clicks):
    one, ftrl = stream(1)[0], learner()
    row = Chunk(one.starts, one.columns, one.dense, np.array([clicks * 1.0]), np.array([1e9]))
    ftrl.learn(row)
    target = np.log((clicks + 0.5) / (1e9 - clicks + 0.5))
    moved = log_odds(row, ftrl.weights())[0]
    assert 0.25 * abs(target) - 1e-3 <= moved * np.sign(target) <= abs(target) + 1e-3


def test_the_state_does_not_depend_on_chunks_or_on_being_saved():
    problem = mixed(1, rows=2000, slopes=0, levels=60)
    whole, state = learner(problem.size, l1=0.1), learner(problem.size).state
    predicted, in_parts = whole.learn(problem.chunk), []
    for first, end in pairwise([0, 1, 1, 18, 1500, 2000]):
        resumed = learner(problem.size, l1=0.1)
        resumed.state[:, [Z, N, RESIDUAL]] = state[:, [Z, N, RESIDUAL]]
        in_parts.append(resumed.learn(problem.chunk.take(np.arange(first, end))))
        state = resumed.state
    assert_array_equal(state, whole.state)
    assert_array_equal(np.concatenate(in_parts), predicted)


def test_the_log_odds_are_from_before_each_row_is_learnt():
    assert learner().learn(stream(1)[0]).tolist() == [0]


def test_each_weight_sums_the_residuals_of_its_rows():
    rows, ftrl, expected = stream(2000, 0, 10)[0], learner(), np.zeros(SIZE)
    add_rows(expected, rows, row_terms(ftrl.learn(rows), rows.clicks, rows.trials)[1])
    assert_allclose(ftrl.state[:, RESIDUAL], expected, atol=1e-3)


def test_l1_gives_exact_zeros_but_spares_the_intercept():
    some, all_but_one = learner(l1=3), learner(l1=1e9)
    for ftrl in (some, all_but_one):
        ftrl.learn(stream(5000)[0])
    assert 5 < np.count_nonzero(some.weights()) < SIZE / 2
    assert np.flatnonzero(all_but_one.weights()).tolist() == [0]


@pytest.mark.parametrize("l1", [0, 2])
def test_assumed_weights_are_the_current_ones(l1):
    ftrl, weights = learner(4, l1=l1), np.array([-3.0, 0.5, 0, -0.25])
    ftrl.assume(np.arange(4), weights, np.array([1e5, 10, 3, 0]))
    assert_allclose(ftrl.weights(), weights, rtol=1e-6)


def test_weights_survive_keeping_and_growing():
    ftrl, kept = learner(), np.array([0, 42, 2])
    ftrl.learn(stream(500)[0])
    before = ftrl.weights()[kept]
    ftrl.keep(kept)
    for count in (5, 5000):
        ftrl.grow(np.ones(count))
        assert_array_equal(ftrl.weights()[:3], before)
        assert not ftrl.state[3:, [Z, N]].any()
