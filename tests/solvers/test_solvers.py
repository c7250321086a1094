import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from clickrank.solvers import Settings, solve
from clickrank.solvers.standard_errors import standard_errors
from tests.solvers.problems import BATCH, STOCHASTIC, badly_scaled, mixed, problem_of


def scikit_learn(problem, **options):
    model = LogisticRegression(tol=1e-12, max_iter=20_000, **options)
    model.fit(problem.matrix, problem.clicks > 0, sample_weight=problem.trials)
    return np.concatenate((model.intercept_, model.coef_[0]))


def mean_loss(objective, parameters):
    return objective.at(parameters).value / objective.trials


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("solver", BATCH)
def test_l2_fits_agree_with_scikit_learn(solver, seed):
    problem = mixed(seed)
    fit = solve(problem.objective(l2=2.5), Settings(solver))
    assert fit.converged
    assert_allclose(
        fit.parameters, scikit_learn(problem, C=0.4, solver="newton-cholesky"), atol=1e-7
    )


def test_auto_is_truncated_newton_on_a_wide_problem():
    problem = mixed(3, rows=800, levels=400)
    fit = solve(problem.objective(l2=1), Settings())
    assert (fit.solver, fit.converged) == ("newton-cg", True)
    assert_allclose(fit.parameters, scikit_learn(problem, solver="newton-cholesky"), atol=1e-7)
    assert_array_equal(fit.parameters, solve(problem.objective(l2=1), Settings()).parameters)


@pytest.mark.parametrize("l2", [0, 2])
@pytest.mark.parametrize("solver", ["auto", "lbfgs"])
def test_l1_fits_agree_with_scikit_learn_on_the_zeros_too(solver, l2):
    problem = mixed(4)
    fit = solve(problem.objective(l2=l2, l1=6), Settings(solver))
    expected = scikit_learn(
        problem, C=1 / (6 + l2), l1_ratio=6 / (6 + l2), solver="saga", random_state=0
    )
    assert fit.converged
    assert_allclose(fit.parameters, expected, atol=1e-6)
    assert_array_equal(fit.parameters == 0, expected == 0)
    assert (expected == 0).sum() > 5


def test_ftrl_gives_exact_zeros():
    objective = mixed(4).objective(l1=6)
    fit, exact = solve(objective, Settings("ftrl")), solve(objective, Settings())
    assert fit.iterations[-1].loss < exact.iterations[-1].loss + 1e-3
    assert (fit.parameters == 0).sum() >= (exact.parameters == 0).sum() - 2


@pytest.mark.parametrize("l2", [0, 1])
@pytest.mark.parametrize("solver", BATCH + STOCHASTIC)
def test_badly_scaled_columns_need_no_learning_rate(solver, l2):
    objective = badly_scaled().objective(l2=l2)
    fit, best = solve(objective, Settings(solver)), solve(objective, Settings("newton"))
    gap = mean_loss(objective, fit.parameters) - mean_loss(objective, best.parameters)
    assert fit.converged
    assert abs(gap) < (1e-3 if solver in STOCHASTIC else 1e-10)


def test_coefficients_are_in_the_users_units():
    problem = badly_scaled()
    means, spreads = problem.dense.mean(axis=0), problem.dense.std(axis=0)
    standard = replace(problem, dense=(problem.dense - means) / spreads)
    expected = scikit_learn(standard, C=np.inf, solver="newton-cholesky")[1:] / spreads
    assert_allclose(solve(problem.objective(), Settings()).parameters[1:], expected, rtol=1e-6)


@pytest.mark.parametrize("solver", BATCH[1:])
def test_a_start_at_huge_log_odds_still_converges(solver):
    assert solve(badly_scaled().objective(), Settings(solver, init=1)).converged


@pytest.mark.parametrize("solver", BATCH + STOCHASTIC)
def test_shared_priors_and_a_center_give_every_solver_one_optimum(solver):
    objective, random = mixed(7).objective(), np.random.default_rng(0)
    shared = (np.arange(objective.size) > 15)[:, None]
    basis = sparse.csr_array(np.hstack((np.eye(objective.size), shared)))
    l2, center = (
        random.uniform(1, 20, objective.size + 1),
        random.normal(0, 0.5, objective.size + 1),
    )
    l2[0] = 0
    objective = replace(objective, l2=l2, l1=0 * l2, basis=basis, center=center)
    fit, best = solve(objective, Settings(solver)), solve(objective, Settings("newton"))
    assert_allclose(fit.parameters, best.parameters, atol=0.02 if solver in STOCHASTIC else 1e-7)


@pytest.mark.parametrize("solver", ["auto", *STOCHASTIC])
def test_aggregated_rows_of_millions_give_their_click_rates(solver):
    rates, trials = np.array([0.01, 0.03, 0.002]), np.array([5e6, 2e6, 1e6])
    problem = problem_of(rates * trials, one_hot=np.eye(3)[:, 1:], trials=trials)
    intercept, *others = solve(problem.objective(), Settings(solver)).parameters
    assert_allclose(1 / (1 + np.exp(-intercept - np.array([0, *others]))), rates, rtol=0.03)


def test_gd_at_a_given_rate_is_the_textbook_update():
    problem = mixed(8)
    matrix, weights = np.column_stack((np.ones(400), problem.matrix)), np.ones(problem.size)
    for _ in range(30):
        weights += (
            1e-4 * matrix.T @ (problem.clicks - problem.trials / (1 + np.exp(-matrix @ weights)))
        )
    fit = solve(problem.objective(), Settings("gd", learning_rate=1e-4, iterations=30, init=1))
    assert not fit.converged
    assert_allclose(fit.parameters, weights, atol=1e-12)


def test_each_iteration_is_recorded_and_reported():
    objective, seen = mixed(9).objective(l2=1), []
    fit = solve(objective, Settings("lbfgs", iterations=3), on_iteration=seen.append)
    assert seen == fit.iterations
    assert [iteration.number for iteration in seen] == [0, 1, 2, 3]
    assert seen[-1].loss == pytest.approx(mean_loss(objective, fit.parameters))
    assert not fit.converged


def test_a_start_at_the_optimum_takes_no_step():
    objective = mixed(9).objective(l2=1)
    start = solve(objective, Settings()).parameters
    assert len(solve(objective, Settings(tolerance=1e-8), start).iterations) == 1


@pytest.mark.parametrize("solver", STOCHASTIC)
def test_the_seed_settles_a_stochastic_fit(solver):
    objective = mixed(10).objective(l2=1)
    first, again, other = (
        solve(objective, Settings(solver, iterations=1, seed=seed)).parameters for seed in (1, 1, 2)
    )
    assert_array_equal(first, again)
    assert (first != other).any()


def test_standard_errors_come_from_the_inverse_hessian():
    objective = mixed(11).objective()
    parameters = solve(objective, Settings()).parameters
    expected = np.sqrt(np.linalg.inv(objective.hessian(parameters)).diagonal())
    assert_allclose(standard_errors(objective, parameters), expected)


def test_a_zero_of_l1_has_no_standard_error():
    objective = mixed(4).objective(l1=6)
    parameters = solve(objective, Settings()).parameters
    assert_array_equal(np.isnan(standard_errors(objective, parameters)), parameters == 0)


def test_the_default_paths_do_without_scipys_optimizers():
    code = "import sys, clickrank.solvers.ftrl; sys.exit('scipy.optimize' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
