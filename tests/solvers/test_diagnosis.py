import numpy as np
import pytest

from clickrank.errors import FitError, OptionError
from clickrank.solvers import SOLVERS, Settings, diagnosis, solve
from clickrank.solvers.likelihood import LocalRows
from clickrank.solvers.objective import Objective
from tests.solvers.problems import STOCHASTIC, badly_scaled, draw, mixed, problem_of

NAMES = ("the intercept", "alpha", "beta", "gamma", "delta")


def fit(problem, solver="auto", **penalties):
    return solve(problem.objective(**penalties), Settings(solver), name_of=NAMES.__getitem__)


def noisy(rows=300):
    random = np.random.default_rng(0)
    dense = random.normal(size=(rows, 3))
    return dense, draw(random, dense.sum(axis=1))


@pytest.mark.parametrize("solver", SOLVERS)
def test_complete_separation_is_named_with_its_cure(solver):
    dense, _ = noisy()
    problem = problem_of(dense[:, 1] > 0.2, dense)
    with pytest.raises(FitError, match=r"separation.* from beta, so.*--l2"):
        fit(problem, solver)
    assert fit(problem, solver, l2=1).converged


@pytest.mark.parametrize("rows", [30, 20_000])
@pytest.mark.parametrize("most_inverted", [0, 100])
def test_quasi_complete_separation_is_named(rows, most_inverted, monkeypatch):
    monkeypatch.setattr(diagnosis, "MAX_INVERTED", most_inverted)
    dense, clicks = noisy(rows)
    dense[:, 2] = 2020
    dense[np.flatnonzero(clicks)[:2], 2] = 2021, 2023
    with pytest.raises(FitError, match=r"separation.* from gamma, so"):
        fit(problem_of(clicks, dense))


def test_a_level_with_one_outcome_is_named():
    dense, clicks = noisy()
    level = ~clicks & (np.arange(len(clicks)) < 20)
    with pytest.raises(FitError, match=r"separation.*delta have one outcome"):
        fit(problem_of(clicks, dense, level[:, None]))


def test_a_reference_level_with_one_outcome_is_separation():
    levels = np.eye(3)[[0, 0, 1, 1, 1, 2, 2, 2]][:, 1:]
    with pytest.raises(FitError, match="separation"):
        fit(problem_of([0, 0, 0, 1, 1, 0, 0, 1], one_hot=levels))


def test_one_row_on_the_wrong_side_is_no_separation():
    x = np.linspace(-1, 1, 2000)
    clicks = x > 0
    clicks[998] = True
    assert fit(problem_of(clicks, x)).converged


@pytest.mark.parametrize("outlier", [1e3, 1e6, 1e8])
def test_an_outlier_is_no_separation(outlier):
    dense, clicks = noisy()
    dense[clicks.argmax(), 0] = outlier
    assert fit(problem_of(clicks, dense)).parameters[1] == pytest.approx(1, abs=0.4)


@pytest.mark.parametrize("solver", ["auto", "gd", "sgd"])
def test_collinear_columns_are_named(solver):
    dense, clicks = noisy()
    problem = problem_of(clicks, np.column_stack((dense, 1000 * dense[:, 0] - dense[:, 2] + 2020)))
    with pytest.raises(FitError, match=r"alpha, gamma and delta are collinear.*--ignore"):
        fit(problem, solver)
    assert fit(problem, solver, l2=1).converged


@pytest.mark.parametrize("value", [0, 0.1, 2020])
def test_a_constant_column_is_named(value):
    dense, clicks = noisy()
    dense[:, 1] = value
    with pytest.raises(FitError, match=r"beta.*constant.*collinear"):
        fit(problem_of(clicks, dense))
    assert fit(problem_of(clicks, dense), l2=1).parameters[2] == pytest.approx(0, abs=1e-6)
    assert fit(problem_of(clicks, dense), l1=1).parameters[2] == 0


def test_a_level_that_no_row_has_stays_at_zero():
    dense, clicks = noisy()
    assert fit(problem_of(clicks, dense, np.zeros((len(clicks), 1)))).parameters[4] == 0


def test_one_outcome_is_refused():
    with pytest.raises(FitError, match="one outcome"):
        fit(problem_of([0, 0], [1, 2]), l2=1)


@pytest.mark.parametrize("solver", ["gd", "sgd", "minibatch"])
def test_divergence_is_named_with_its_cure(solver):
    with pytest.raises(FitError, match=r"diverged.*rising.*--learning-rate"):
        solve(badly_scaled().objective(), Settings(solver, learning_rate=1e3, iterations=10))


def test_a_weight_that_is_not_finite_is_named():
    with pytest.raises(FitError, match=r"diverged.*not finite.*--learning-rate"):
        solve(mixed(1).objective(l2=10), Settings("gd", learning_rate=1e6))


@pytest.mark.parametrize("l2", [0, 1])
@pytest.mark.parametrize("solver", SOLVERS)
def test_numbers_too_large_to_square_are_named(solver, l2):
    dense, clicks = noisy()
    with pytest.raises(FitError, match="beta holds numbers too large"):
        fit(problem_of(clicks, dense * [1, 1e200, 1]), solver, l2=l2)


@pytest.mark.parametrize("solver", ["newton", "dfp", "bfgs"])
def test_a_dense_matrix_that_would_not_fit_is_refused_before_any_pass(solver, monkeypatch):
    monkeypatch.delattr(LocalRows, "loss_and_gradient")
    objective = Objective(LocalRows([mixed(1).chunk], 10**6), np.ones(10**6), np.zeros(10**6))
    with pytest.raises(FitError, match=r"1,000,000 by 1,000,000.*L-BFGS"):
        solve(objective, Settings(solver))


@pytest.mark.parametrize("solver", ["gd", "sgd", "minibatch", "newton", "dfp", "bfgs"])
def test_a_solver_without_l1_says_so(solver):
    with pytest.raises(OptionError, match=rf"{solver} has no --l1.*lbfgs or ftrl"):
        fit(mixed(1), solver, l1=1)


@pytest.mark.parametrize("solver", STOCHASTIC)
def test_a_stochastic_solver_needs_its_rows_at_hand(solver):
    class Elsewhere:
        size = 2

    with pytest.raises(OptionError, match="cannot be distributed"):
        solve(Objective(Elsewhere(), np.ones(2), np.zeros(2)), Settings(solver))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (Settings("adam"), "no solver 'adam'"),
        (Settings("newton", learning_rate=0.1), "newton has no --learning-rate"),
        (Settings(learning_rate=0.1), "auto has no --learning-rate"),
        (Settings("ftrl", init=1), "ftrl has no --init"),
        (Settings("gd", learning_rate=0), "above 0"),
        (Settings("gd", learning_rate=float("nan")), "above 0"),
        (Settings("gd", init=float("inf")), "finite"),
        (Settings(iterations=0), "from 1"),
        (Settings(seed=-1), "from 0"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(OptionError, match=message):
        settings.check()
