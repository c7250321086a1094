from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from clickrank.solvers import likelihood
from clickrank.solvers.chunks import log_odds
from clickrank.solvers.likelihood import LocalRows, row_terms
from clickrank.solvers.objective import Objective
from clickrank.solvers.scaling import scaling_at
from tests.solvers.problems import mixed

STEP = 1e-5


@pytest.fixture(params=["weights", "basis"])
def objective(request):
    problem, random = mixed(1), np.random.default_rng(2)
    if request.param == "weights":
        return problem.objective(l2=0.7)
    shared = np.zeros((problem.size, 2))
    shared[4:10, 0], shared[8:, 1] = 1, 0.5
    basis = sparse.csr_array(np.hstack((np.eye(problem.size), shared)))
    l2, center = random.uniform(0.1, 3, (2, problem.size + 2))
    return Objective(problem.objective().likelihood, l2, 0 * l2, basis, center)


def somewhere(objective, seed=3):
    return np.random.default_rng(seed).normal(0, 0.3, objective.size)


def difference(function, place, direction):
    return (function(place + STEP * direction) - function(place - STEP * direction)) / (2 * STEP)


def test_the_gradient_agrees_with_finite_differences(objective):
    objective, place = replace(objective, l1=objective.l2 / 2), somewhere(objective)
    slopes = [difference(lambda x: objective.at(x).value, place, e) for e in np.eye(len(place))]
    assert_allclose(objective.at(place).gradient, slopes, atol=1e-6)


def test_the_hessian_product_agrees_with_finite_differences_and_the_matrix(objective):
    place, direction = somewhere(objective), somewhere(objective, 4)
    expected = difference(lambda x: objective.at(x).gradient, place, direction)
    assert_allclose(objective.hessian_product(place)(direction), expected, atol=1e-6)
    assert_allclose(objective.hessian(place) @ direction, expected, atol=1e-6)


def test_the_diagonal_is_that_of_the_matrix():
    objective, origin = mixed(2).objective(), np.array([1.0, -2, 3])
    rows, place = objective.likelihood, somewhere(objective)
    assert_allclose(rows.hessian_diagonal(place, origin), rows.hessian(place, origin).diagonal())


def test_scaling_is_one_change_of_coordinates(objective):
    place = somewhere(objective)
    scaling, gradient = scaling_at(objective, place), objective.at(place).gradient
    matrix = np.column_stack([scaling.to_parameters(e) for e in np.eye(objective.size)])
    assert_allclose(matrix @ scaling.from_parameters(place), place)
    assert_allclose(scaling.gradient(gradient), matrix.T @ gradient)
    assert_allclose(scaling.precondition(gradient), matrix @ matrix.T @ gradient)
    assert scaling.norm(gradient) == pytest.approx(np.linalg.norm(matrix.T @ gradient))
    expected = matrix.T @ objective.hessian(place) @ matrix
    assert_allclose(scaling.hessian(objective, place), expected, atol=1e-12)


def test_the_loss_is_stable_at_log_odds_of_a_thousand():
    z, clicks = np.array([1000.0, 1000, -1000, -1000]), np.array([1.0, 0, 1, 0])
    losses, residuals, curvatures = row_terms(z, clicks, np.ones(4))
    assert_array_equal(losses, [0, 1000, 1000, 0])
    assert_array_equal(residuals, [0, 1, -1, 0])
    assert_array_equal(curvatures, 0)


def test_a_sure_and_right_row_keeps_its_tiny_loss():
    losses, residuals, _ = row_terms(np.array([50.0, -50]), np.array([1.0, 0]), np.ones(2))
    assert_allclose(losses, np.exp(-50))
    assert_allclose(residuals, [-np.exp(-50), np.exp(-50)])


def test_chunks_and_threads_do_not_change_the_sums(monkeypatch):
    problem = mixed(5)
    chunk, place = problem.chunk, somewhere(problem.objective())
    whole = LocalRows([chunk], problem.size)
    monkeypatch.setenv("CLICKRANK_THREADS", "3")
    monkeypatch.setattr(likelihood, "ENTRIES_PER_THREAD", 1)
    monkeypatch.setattr(likelihood, "BLOCK_ROWS", 50)
    parts = [chunk.span(0, 7), chunk.span(7, 7), chunk.take(np.arange(len(chunk)) >= 7)]
    split = LocalRows(parts, problem.size)
    assert_allclose(split.hessian(place), whole.hessian(place))
    for ours, theirs in zip(
        split.loss_and_gradient(place), whole.loss_and_gradient(place), strict=True
    ):
        assert_allclose(ours, theirs)


def test_taken_rows_keep_their_log_odds():
    problem, rows = mixed(6), np.array([9, 3, 3, 399])
    weights = somewhere(problem.objective())
    expected = weights[0] + problem.matrix[rows] @ weights[1:]
    assert_allclose(log_odds(problem.chunk.take(rows), weights), expected)
