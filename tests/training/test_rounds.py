"""Resuming often, with wild clocks, and on the rows that a model served."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from clickrank.columns import BOOKKEEPING_PREFIX
from clickrank.logs import log_of_frame
from clickrank.model.batches import score, wanted
from clickrank.model.lineage import NEWEST, OLDER, extend_sketch
from clickrank.solvers import Settings
from clickrank.training.learners.exact import ExactLearner
from clickrank.training.options import Options
from clickrank.training.plan import make_plan
from clickrank.training.progress import Progress
from clickrank.training.resume import Parent, inherited_options
from clickrank.training.train import Live, train
from tests.training.made_up import made_up

SOLVERS = pytest.mark.parametrize("solver", ["auto", "ftrl"])
FUTURE, PAST = "2036-01-01T00:00:00Z", "1970-01-02T00:00:00Z"


def first(frame, solver="auto", **options):
    return train(log_of_frame(frame), Options(search=False, settings=Settings(solver), **options))


def resumed(parent, frame, rounds=1, **options):
    for part in frame.iter_slices(-(-len(frame) // rounds)):
        live = Live(parent.model, parent.ledger)
        parent = train(log_of_frame(part), Options(resume=True, **options), live)
    return parent


def predicted(trained, frame):
    return score(trained.model, log_of_frame(frame).sample(wanted(trained.model.recipe), 10**6))


def evidence(trained):
    return trained.ledger["information"][0].as_py()


def with_clocks(frame, *clocks):
    times = frame["time"].clone().scatter(100 * np.arange(1, len(clocks) + 1), clocks)
    return frame.with_columns(times)


@SOLVERS
def test_hourly_rounds_forget_no_faster_than_a_nightly_one(solver):
    parent, day = first(made_up(6000, 0, 0), solver), made_up(6000, 1, 1)
    hourly, nightly = (resumed(parent, day, rounds, half_life=1) for rounds in (24, 1))
    assert evidence(hourly) == pytest.approx(evidence(nightly), rel=0.02)
    assert hourly.ledger["recent"][0].as_py() == pytest.approx(3000 + 3000 / np.log(2), rel=0.01)


@SOLVERS
def test_small_rounds_do_not_trade_rare_values_for_values_seen_once(solver):
    users = pl.format("old{}", pl.int_range(6000).shuffle(0) % 600)
    parent = first(made_up(6000, 0, 0).with_columns(user=users), solver, max_features=1200)
    day = made_up(1200, 1, 1).with_columns(user=pl.format("new{}", pl.int_range(1200)))
    values = pl.from_arrow(resumed(parent, day, 24).ledger)["value"]
    assert values.str.starts_with("old").sum() == 600
    assert values.str.starts_with("new").sum() < 600


def test_the_offset_is_not_added_again_in_every_round():
    rows, day = made_up(6000, 0, 0), made_up(6000, 1, 1)
    parent = first(rows, recipe=first(rows).model.recipe.replace(offset=0.2))
    assert predicted(resumed(parent, day, 12), day).mean() == pytest.approx(
        day["click"].mean(), rel=0.06
    )


@SOLVERS
def test_l1_does_not_shrink_a_weight_again_in_every_round(solver):
    parent, day = first(made_up(6000, 0, 0), solver, l1=3), made_up(1200, 1, 1)
    after = resumed(parent, day.filter(pl.int_range(1200) % 100 < 50), 24)
    before, after = (np.log(predicted(each, day)).std() for each in (parent, after))
    assert after == pytest.approx(before, rel=0.05)


@pytest.mark.parametrize("in_order", [True, False])
def test_a_few_wild_clocks_change_nothing(in_order):
    old, new = (
        made_up(3000, day, day).sample(fraction=1, shuffle=not in_order, seed=0) for day in (0, 1)
    )
    sound = resumed(first(old), new)
    wild = resumed(first(with_clocks(old, FUTURE, PAST)), with_clocks(new, PAST, FUTURE, FUTURE))
    assert evidence(wild) == pytest.approx(evidence(sound), rel=0.005)
    assert wild.model.card["notes"] == []
    for ours, theirs in zip(wild.model.card["lineage"], sound.model.card["lineage"], strict=True):
        assert (ours["first_time"], ours["last_time"]) == (
            theirs["first_time"],
            theirs["last_time"],
        )
    losses = (each.model.card["figures"]["log_loss"] for each in (wild, sound))
    assert next(losses) == pytest.approx(next(losses), rel=0.01)


def test_a_wild_clock_that_a_parent_recorded_is_mended():
    parent, new = first(made_up(3000, 0, 0)), made_up(3000, 1, 1)
    (run,) = parent.model.card["lineage"]
    card = parent.model.card | {"lineage": [run | {"first_time": 0.0, "last_time": 2.1e9}]}
    wild = resumed(replace(parent, model=replace(parent.model, card=card)), new)
    assert evidence(wild) == pytest.approx(evidence(resumed(parent, new)), rel=0.001)
    assert wild.model.card["lineage"][0]["last_time"] == pytest.approx(run["last_time"], abs=600)
    assert wild.model.card["notes"] == []


def test_a_round_of_nothing_but_wild_clocks_neither_wipes_evidence_nor_ends_fading():
    parent, new = first(made_up(3000, 0, 0)), made_up(3000, 2, 1)
    wild = resumed(parent, made_up(20, 1, 100 * 365))
    assert evidence(resumed(wild, new)) == pytest.approx(evidence(resumed(parent, new)), rel=0.01)


@SOLVERS
def test_a_model_without_a_position_does_not_credit_ads_with_their_slots(solver):
    alike, random = np.zeros(12), np.random.default_rng(0)
    parent, served = first(made_up(3000, 0, 0, alike), solver), made_up(20_000, 1, 1, alike)
    favoured = served["ad_id"].is_in(["a0", "a1", "a2", "a3", "a4", "a5"]).to_numpy()
    on_top = random.random(len(served)) < np.where(favoured, 0.9, 0.1)
    joined = served.with_columns(
        pl.lit("r").alias(f"{BOOKKEEPING_PREFIX}request_id"),
        position=np.where(on_top, 1, 2),
        click=served["click"] * (on_top | (random.random(len(served)) < 0.3)),
    )
    child = resumed(parent, joined, 4, gate=False)
    scores = predicted(child, served)
    assert child.model.recipe.position == "position"
    assert scores[favoured].mean() == pytest.approx(scores[~favoured].mean(), rel=0.15)
    assert scores.mean() == pytest.approx(served["click"].mean(), rel=0.1)


def test_rows_without_a_click_lower_a_resumed_model():
    parent, log = first(made_up(3000, 0, 0)), log_of_frame(made_up(300, 1, 1).with_columns(click=0))
    plan = make_plan(log, inherited_options(parent.model, Options(resume=True)), Progress())
    start = Parent.of(parent.model, parent.ledger, plan)
    with closing(ExactLearner(plan, start, Progress())) as learner:
        learner.read(log)
        estimate = learner.fit(final=True)
    assert estimate.converged
    assert estimate.weights[0] < parent.model.intercept


def test_a_sketch_is_bounded_and_keeps_a_sample_of_its_oldest_runs():
    runs = np.random.default_rng(0).integers(2**63, size=(200, 1000)).astype(np.uint64)
    sketch = runs[0]
    for run in runs[1:]:
        sketch = extend_sketch(sketch, run)
    assert len(sketch) == NEWEST + OLDER
    assert np.isin(runs[0], sketch).sum() > 50
    assert np.isin(runs[-64:], sketch).all()
