import polars as pl
import pytest

from clickrank.model.ledger import read_ledger
from tests.training.made_up import AD_EFFECTS, made_up

SOLVERS = pytest.mark.parametrize("solver", ["auto", "ftrl"])


def state(bench, trained):
    table = read_ledger(bench.store().folder(trained["version"]))
    return pl.from_arrow(table).sort("key", "term")


@pytest.mark.parametrize("l1", [0, 1])
@pytest.mark.parametrize("days", [(None, None), (0, 1)])
def test_ftrl_after_two_runs_equals_ftrl_after_one(bench, days, l1):
    first, second = (made_up(2000, seed, day) for seed, day in enumerate(days))
    options = ["--solver", "ftrl", "--l1", l1]
    parent = bench.train(first, "--no-search", *options)
    resumed = bench.train(second, "--resume", "--half-life", 0)
    at_once = bench.train(pl.concat([first, second]), "--recipe", parent["recipe"], *options)
    assert (resumed["parent"], resumed["rows"]) == (parent["version"], 2000)
    assert state(bench, resumed).equals(state(bench, at_once))


def test_resuming_comes_close_to_a_full_refit(bench):
    first, second, test = (made_up(6000, day, day) for day in range(3))
    bench.train(first)
    resumed, refitted = bench.train(second, "--resume"), bench.train(pl.concat([first, second]))
    assert bench.log_loss(test, resumed) < 1.005 * bench.log_loss(test, refitted)


@SOLVERS
def test_a_tired_ad_falls_further_when_old_evidence_fades(bench, solver):
    tired = AD_EFFECTS.copy()
    tired[11] = -1.5
    old, new = made_up(20_000, 0, day=0), made_up(2000, 1, day=28, ad_effects=tired)
    ad = new.filter(ad_id="a11")
    parent = bench.train(old, "--no-search", "--solver", solver)
    kept, faded = (bench.train(new, "--resume", "--half-life", days) for days in (0, 7))
    before, kept, faded = (bench.predict(ad, each).mean() for each in (parent, kept, faded))
    assert before > kept > faded


@SOLVERS
def test_a_new_ad_gets_into_a_full_model(bench, solver):
    def users(frame):
        return frame.with_columns(user=pl.format("u{}", pl.int_range(len(frame)).shuffle(0) % 300))

    bench.train(users(made_up(30_000)), "--no-search", "--solver", solver, "--max-features", 200)
    new = users(made_up(1000, seed=1)).with_columns(pl.col("ad_id").replace("a3", "newcomer"))
    values = state(bench, bench.train(new, "--resume")).filter(pl.col("key") != 0)["value"]
    assert "newcomer" in values
    assert len(values) <= 200


@pytest.mark.parametrize("days", [(None, None, None), (0, 1, 2)])
def test_rows_that_the_lineage_has_learnt_are_refused_in_any_guise(bench, days):
    first, second, third = (made_up(2000, seed, day) for seed, day in enumerate(days))
    bench.train(first, "--no-search")
    bench.train(second, "--resume", "--promote")
    for log in (first, bench.write(second, "parquet"), pl.concat([second.tail(300), third])):
        ended = bench.run(log, "--resume")
        assert ended.code == 2
        assert "already learnt" in ended.err
    assert len(bench.store().versions()) == 2


@pytest.mark.parametrize("day", [None, 1])
@pytest.mark.parametrize("end", ["head", "tail"])
def test_a_small_overlap_at_either_end_of_a_large_run_is_refused(bench, day, end):
    learnt, fresh = made_up(150_000, 0, day), made_up(2000, 1, day and 0)
    bench.train(learnt, "--no-search", "--solver", "ftrl")
    overlap = getattr(learnt, end)(30 if day else 120)
    assert "already learnt" in bench.run(pl.concat([fresh, overlap]), "--resume").err


def test_versions_counts_the_rows_of_every_run_however_many(bench, monkeypatch):
    monkeypatch.setattr("clickrank.model.lineage.RUNS_KEPT", 3)
    bench.train(made_up(2000), "--no-search")
    for seed in range(1, 5):
        bench.store().promote(bench.train(made_up(500, seed), "--resume")["version"])
    versions = ("versions", "--store", bench.store().location)
    listed = bench.cli(*versions, "--json").json
    assert [row["total_rows"] for row in listed] == [2000, 2500, 3000, 3500, 4000]
    assert listed[-1]["rows"] == 500 and "4,000" in bench.cli(*versions).out
    assert len(bench.store().load().card["lineage"]) == 3


def test_a_gap_and_a_new_column_are_named(bench):
    bench.train(made_up(day=0), "--no-search")
    assert bench.train(made_up(seed=1, day=1), "--resume")["notes"] == []
    ended = bench.run(made_up(seed=2, day=2).with_columns(colour=pl.col("site")), "--resume")
    assert "a gap of 24" in ended.out
    assert "lacks the column colour" in ended.out


@SOLVERS
def test_a_negative_rate_is_not_inherited(bench, solver):
    first, second = made_up(20_000), made_up(5000, seed=1)
    thinned = first.filter((pl.col("click") == 1) | (pl.int_range(20_000) % 5 == 0))
    bench.train(thinned, "--no-search", "--solver", solver, "--negative-rate", 0.2)
    predicted = bench.predict(second, bench.train(second, "--resume"))
    assert predicted.mean() == pytest.approx(second["click"].mean(), rel=0.05)


@pytest.mark.parametrize("day", [None, 0])
def test_fresh_rows_that_look_alike_are_not_taken_for_learnt_ones(bench, day):
    first, second = (made_up(30_000, seed, day).drop("price", "site") for seed in range(2))
    if day is None:
        first, second = first.sort("click", "ad_id"), second.sort("click", "ad_id")
    bench.train(first, "--no-search")
    assert bench.train(second, "--resume")["rows"] == 30_000


def test_a_shuffled_stream_keeps_its_weekdays_when_it_resumes_in_order(bench):
    busy, quiet = made_up(3000, 0, 0, AD_EFFECTS + 1), made_up(3000, 1, 1, AD_EFFECTS - 1)
    parent = bench.train(pl.concat([busy, quiet]), "--no-search", "--memory", 1e-4)
    resumed = bench.train(made_up(20, 2, day=2), "--resume", "--half-life", 0)
    before, after = (bench.predict(busy, each).mean() for each in (parent, resumed))
    assert after == pytest.approx(before, rel=0.03)
