"""A stream against the exact fit of the same recipe."""

import numpy as np
import polars as pl
import pytest

from clickrank.features.recipe import Recipe
from clickrank.logs import log_of_frame
from clickrank.model.batches import score, wanted
from clickrank.simulation.traffic import simulate
from clickrank.solvers import Settings
from clickrank.solvers.chunks import Chunk
from clickrank.training.learners.row_sample import SAMPLE_ROWS, RowSample
from clickrank.training.options import Options
from clickrank.training.train import Live, train

FTRL = {"settings": Settings("ftrl")}
NUMBERS = [f"x{number}" for number in range(4)]
SMOOTH = Recipe(
    label="click",
    fields=[
        {"name": name, "kind": "number", "bins": {"32": np.linspace(-2, 2, 31).tolist()}}
        for name in NUMBERS
    ],
    terms=[{"factors": [f"{name}/32"], "penalty": 1e4, "shared_penalty": 3} for name in NUMBERS],
)
"""As the search leaves it: stiff penalties, beside curves that carry the effects."""


def numbers(rows, seed, slope=0.5):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, len(NUMBERS)))
    clicks = random.logistic(size=rows) < slope * values.sum(axis=1) - 2
    return pl.DataFrame(values, NUMBERS).with_columns(click=clicks.astype(int))


def fitted(frame, parent=None, **options):
    live = parent and Live(parent.model, parent.ledger)
    return train(log_of_frame(frame), Options(search=False, resume=bool(live), **options), live)


def predicted(trained, frame):
    return score(trained.model, log_of_frame(frame).sample(wanted(trained.model.recipe), 10**6))


def loss(trained, frame):
    scores = predicted(trained, frame)
    return -np.log(np.where(frame["click"], scores, 1 - scores)).mean()


def daily_calibration(trained, week):
    days = week.with_columns(p=predicted(trained, week)).iter_slices(-(-len(week) // 7))
    return [day["p"].sum() / day["click"].sum() for day in days]


@pytest.fixture(scope="module")
def week():
    return pl.concat(map(pl.from_arrow, simulate(200_000)))


@pytest.mark.parametrize(
    ("options", "within"), [({"memory": 1e6}, 1.0005), (FTRL, 1.0005), ({"l1": 0.1}, 1.003)]
)
def test_stiff_bins_lose_nothing_in_a_stream_or_under_l1(options, within):
    log, test = numbers(100_000, 0), numbers(50_000, 1)
    exact, other = fitted(log, recipe=SMOOTH), fitted(log, recipe=SMOOTH, **options)
    assert other.model.card["streamed"] == ("l1" not in options)
    assert loss(other, test) < within * loss(exact, test)


@pytest.mark.parametrize("options", [{}, FTRL])
def test_stiff_bins_go_on_learning_when_resumed(options):
    parent = fitted(numbers(2000, 0, slope=0), recipe=SMOOTH, **options)
    log, test = numbers(60_000, 1), numbers(50_000, 2)
    assert loss(fitted(log, parent), test) < 1.01 * loss(fitted(log, recipe=SMOOTH), test)


@pytest.mark.parametrize("options", [{"memory": 1e7}, FTRL])
def test_a_streamed_week_is_calibrated_on_each_day(week, options):
    trained = fitted(week, **options)
    assert trained.model.card["streamed"]
    assert not trained.plan.shuffled
    assert daily_calibration(trained, week) == pytest.approx([1] * 7, abs=0.02)


@pytest.mark.parametrize("solver", ["sgd", "minibatch"])
def test_noisy_solvers_are_calibrated_on_their_own_rows(week, solver):
    rows = week.gather_every(20)
    trained = fitted(rows, settings=Settings(solver, iterations=3))
    assert predicted(trained, rows).sum() == pytest.approx(rows["click"].sum(), rel=0.002)


def test_a_bounded_sample_stands_for_all_the_trials():
    random, rows = np.random.default_rng(0), 100_000
    sample, total = RowSample(random), 0
    for _ in range(4):
        trials = np.ceil(random.pareto(0.8, rows))
        entries = np.arange(rows + 1), np.ones(rows, np.uint32), np.empty((rows, 0))
        sample.offer(Chunk(*entries, 0 * trials, trials), np.zeros(rows))
        total += trials.sum()
    kept = sample.rows()
    assert len(kept) == SAMPLE_ROWS
    assert (kept.trials.sum(), kept.clicks.sum()) == pytest.approx((total, total / 2), rel=0.002)
