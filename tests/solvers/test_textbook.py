"""Published answers, through the command line."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

from tests.solvers.problems import BATCH, STOCHASTIC, badly_scaled

ADMISSIONS = {
    ("gre", None): (0.002264, 0.001094),
    ("gpa", None): (0.804038, 0.331819),
    ("rank", "2"): (-0.675443, 0.316490),
    ("rank", "3"): (-1.340204, 0.345306),
    ("rank", "4"): (-1.551464, 0.417832),
}


@pytest.fixture
def plain(cli, tmp_path):
    def weights(path, *options):
        ended = cli("train", path, "--plain", "--store", tmp_path / "store", *options)
        assert ended.code == 0, ended.err
        return cli("weights", "--store", tmp_path / "store", "--json").json

    return weights


def slopes(listed, names):
    by_term = {entry["term"]: entry["weight"] for entry in listed["weights"]}
    return [listed["intercept"], *(by_term.get(name, 0) for name in names)]


def written(path, clicks, dense):
    header = ",".join(["click", *(f"x{number}" for number in range(dense.shape[1]))])
    np.savetxt(path, np.column_stack((clicks, dense)), "%.17g", ",", header=header, comments="")
    return path


def test_harringtons_500_steps(plain, shared_data):
    options = ("--solver", "gd", "--learning-rate", 0.001, "--iterations", 500, "--init", 1)
    listed = plain(shared_data / "textbook/testSet.txt", *options)
    assert_allclose(slopes(listed, ["c1", "c2"]), [4.12414349, 0.48007329, -0.6168482], 0, 1e-7)


@pytest.mark.parametrize("solver", BATCH)
def test_harringtons_optimum(plain, shared_data, solver):
    listed = plain(shared_data / "textbook/testSet.txt", "--solver", solver)
    assert_allclose(slopes(listed, ["c1", "c2"]), [14.752147, 1.253583, -2.002673], 0, 5e-7)


@pytest.mark.parametrize("solver", BATCH)
def test_rs_admissions(plain, shared_data, solver):
    options = ("--label", "admit", "--categorical", "rank", "--solver", solver)
    listed = plain(shared_data / "textbook/admissions.csv", *options)
    found = {(e["term"], e["value"]): (e["weight"], e["std_error"]) for e in listed["weights"]}
    assert listed["intercept"] == pytest.approx(-3.989979, abs=5e-7)
    for name, expected in ADMISSIONS.items():
        assert_allclose(found[name], expected, 0, 5e-7)


def test_horse_colic_agrees_with_scikit_learn(plain, shared_data):
    path = shared_data / "textbook/horseColicTraining.txt"
    table = np.loadtxt(path)
    model = LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-12)
    model.fit(table[:, :-1], table[:, -1])
    listed = plain(path, "--label", "c22", "--l2", 2)
    expected = [*model.intercept_, *model.coef_[0]]
    assert_allclose(slopes(listed, [f"c{number}" for number in range(1, 22)]), expected, atol=1e-7)


@pytest.mark.parametrize("solver", ["gd", *STOCHASTIC])
def test_badly_scaled_columns(plain, tmp_path, solver):
    problem = badly_scaled()
    problem.dense = problem.dense[:, :3]
    listed = plain(written(tmp_path / "log.csv", problem.clicks, problem.dense), "--solver", solver)
    standard = (problem.dense - problem.dense.mean(axis=0)) / problem.dense.std(axis=0)
    best = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(
        standard, problem.clicks
    )
    least = -best.predict_log_proba(standard)[
        np.arange(len(standard)), problem.clicks.astype(int)
    ].mean()
    ours = problem.objective().at(np.array(slopes(listed, ["x0", "x1", "x2"]))).value / len(
        standard
    )
    assert ours - least < (1e-3 if solver in STOCHASTIC else 1e-7)


@pytest.mark.parametrize(
    ("column", "options", "words"),
    [
        (lambda x, y: 3 * x + 1, (), "x0 and x1 are collinear"),
        (lambda x, y: y + x / 100, (), "separation"),
        (lambda x, y: 1e4 * x**2, ("--solver", "gd", "--learning-rate", 1), "diverged"),
    ],
)
def test_a_failed_fit_publishes_nothing(cli, tmp_path, column, options, words):
    random = np.random.default_rng(0)
    x, y = random.normal(size=200), random.integers(0, 2, 200)
    path = written(tmp_path / "log.csv", y, np.column_stack((x, column(x, y))))
    ended = cli("train", path, "--plain", "--store", tmp_path / "store", *options)
    assert (ended.code, words in ended.err) == (2, True), ended.err
    assert not list(tmp_path.rglob("weights.npy"))
