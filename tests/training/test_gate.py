import re
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from clickrank.logs import log_of_frame
from clickrank.training.options import Options
from clickrank.training.train import Live, train
from clickrank.training.validation.record import latest
from tests.training.made_up import AD_EFFECTS, made_up

ROWS = 10_000


@pytest.fixture(params=[None, 0], ids=["untimed", "timed"])
def nights(request, bench):
    """A store whose live version has learnt the first of two nights."""
    days = (None, None) if request.param is None else (0, 1)
    first, second = (made_up(ROWS, seed, day, 2 * AD_EFFECTS) for seed, day in enumerate(days))
    bench.train(first, "--no-search")
    return first, second


def promote(bench, log, *options):
    ended = bench.run(log, "--no-search", "--promote", "--json", *options)
    assert (
        ended.json["live"] == (ended.code == 0) == (bench.store().live() == ended.json["version"])
    )
    return ended


def test_a_sound_night_goes_live(bench, nights):
    first, second = nights
    for log, evidence in (
        (first, "recorded"),
        (pl.concat([first, second]), "neither has learnt"),
        (second, "recorded"),
    ):
        ended = promote(bench, log)
        assert ended.code == 0
        assert evidence in ended.json["gate"]


@pytest.mark.parametrize("resume", [[], ["--resume"]])
@pytest.mark.parametrize("damage", [pl.col("click").shuffle(0), pl.lit(None).alias("site")])
def test_a_broken_night_is_published_and_not_live(bench, cli, nights, damage, resume):
    ended = promote(bench, nights[1].with_columns(damage), *resume)
    assert ended.code == 3
    assert cli("promote", ended.json["version"], "--store", bench.folder / "store").code == 0


def test_a_model_that_is_worse_on_the_same_rows_is_not_live(bench, nights):
    ended = promote(bench, nights[1], "--ignore", "site,price")
    assert ended.code == 3
    assert "neither has learnt" in ended.json["gate"]


@pytest.mark.parametrize("seed", range(3))
def test_a_small_shuffled_night_is_not_live(bench, nights, seed):
    night = nights[1].head(300).with_columns(pl.col("click").shuffle(seed))
    assert promote(bench, night, "--resume").code == 3


def losing(log, share):
    is_lost = np.random.default_rng(0).random(len(log)) < share
    return log.with_columns(click=pl.col("click") * pl.Series(~is_lost))


def sampled(log):
    return log.filter((pl.col("click") == 1) | (pl.int_range(pl.len()) % 10 == 0))


@pytest.mark.parametrize("resume", [[], ["--resume"]])
def test_a_ruined_log_is_held_with_its_reason(bench, nights, resume):
    night = nights[1].head(3000)
    for log, options, reason in (
        (night.with_columns(click=1 - pl.col("click")), [], "no longer ranks"),
        (losing(night, 0.5), [], "the level has moved"),
        (sampled(night), [], "the level has moved"),
        (night.rename({"click": "sale"}), ["--label", "sale"], "the label here is sale"),
    ):
        ended = promote(bench, log, *resume, *options)
        assert ended.code == 3
        assert "does not recognise this log" in ended.json["gate"]
        assert reason in ended.json["gate"]


def test_a_new_mix_a_declared_sampling_and_another_name_for_clicks_pass(bench, nights):
    best_ads = nights[1].head(5000).filter(pl.col("ad_id").is_in(["a9", "a10", "a11"]))
    assert promote(bench, best_ads.rename({"click": "is_click"}), "--resume").code == 0
    rest = sampled(nights[1].tail(5000))
    assert promote(bench, rest, "--resume", "--negative-rate", "0.1").code == 0


@pytest.mark.parametrize("time", ["time", "_clickrank_time"])
def test_one_bad_day_is_named_with_ways_on_that_work(bench, time):
    days = [made_up(3000, seed=day, day=day).rename({"time": time}) for day in range(8)]
    bench.train(days[0], "--no-search")
    days[3] = losing(days[3], 0.5)
    backlog = bench.write(pl.concat(days[1:]))
    held = bench.run(backlog, "--resume", "--promote")
    assert held.code == 3
    for words in ("on 2026-01-04", "clickrank promote", "--skip-until 2026-01-05T00:00:00Z"):
        assert words in held.out
    shift = re.search(r"--max-shift (\S+)", held.out)[1]
    assert promote(bench, backlog, "--resume", "--max-shift", shift).code == 0


def test_a_retrain_over_an_old_change_of_level_passes(bench):
    days = [made_up(3000, seed=day, day=day) for day in range(5)]
    days[0] = losing(days[0], 0.6)
    bench.train(pl.concat(days[:4]).rename({"time": "_clickrank_time"}), "--no-search")
    assert promote(bench, pl.concat(days).rename({"time": "_clickrank_time"})).code == 0


def fit(frame, live=None):
    with log_of_frame(frame) as log:
        options = Options(search=False, gate=True, resume=bool(live))
        return train(log, options, live and Live(live.model, live.ledger))


@pytest.mark.parametrize("has_record", [True, False], ids=["format 2", "format 1"])
def test_a_miscalibrated_version_can_be_repaired(has_record):
    live = fit(made_up(seed=0, day=0))
    card = {key: value for key, value in live.model.card.items() if has_record or key != "record"}
    live = replace(live, model=replace(live.model, intercept=live.model.intercept + 1, card=card))
    assert fit(made_up(seed=1, day=1), live).verdict.passed
    assert not fit(losing(made_up(seed=1, day=1), 0.5), live).verdict.passed


def test_small_rounds_keep_a_stable_rate_and_wild_clocks_change_nothing():
    live = fit(made_up(ROWS, day=0))
    for day in range(1, 4):
        rows = pl.concat([made_up(300, seed=day, day=day), made_up(2, seed=day, day=4000)])
        live = fit(rows, live)
        assert live.verdict.passed
        assert sum(hour[1] for hour in latest(live.model.card["record"]["hours"], 1)) >= 1000


def test_learnt_until_follows_the_logged_time_and_never_goes_back():
    def logged(seed, moment):
        return made_up(300, seed).with_columns(_clickrank_time=pl.lit(moment))

    live = fit(made_up(300))
    assert live.model.card["learnt_until"] is None
    last = datetime(2026, 3, 1, 12, 0, 0, 123456, UTC)
    for rows in (logged(1, last), made_up(300, 2), logged(3, last.replace(hour=1))):
        live = fit(rows, live)
        assert live.model.card["learnt_until"] == "2026-03-01T12:00:00.123457+00:00"


def test_a_rollback_during_training_stands(bench, monkeypatch):
    first = bench.train(made_up(seed=0), "--no-search")["version"]
    bench.train(made_up(seed=1), "--resume", "--promote")

    def interrupted(*arguments):
        bench.store().rollback()
        return train(*arguments)

    monkeypatch.setattr("clickrank.training.train.train", interrupted)
    ended = bench.run(made_up(seed=2), "--resume", "--promote")
    assert (ended.code, bench.store().live()) == (3, first)
    assert "the live version changed" in ended.out


@pytest.mark.parametrize(("lost", "passed"), [(0.3, True), (0.5, False)])
def test_a_new_mix_may_be_overrated_but_not_by_a_halving(lost, passed):
    def log(seed, dull_rows):
        ads = np.repeat(["dull", "good"], [dull_rows, 20_000 - dull_rows])
        random = np.random.default_rng(seed)
        clicks = random.random(len(ads)) < np.where(ads == "good", 0.3, 0.02)
        return pl.DataFrame({"ad_id": ads, "click": clicks.astype(int)}).sample(
            fraction=1, shuffle=True, seed=seed
        )

    live = fit(log(0, dull_rows=18_000))
    assert fit(losing(log(1, dull_rows=2000), lost), live).verdict.passed == passed


def test_a_resumed_night_without_clicks_is_held(bench, nights):
    ended = promote(bench, losing(nights[1], 1), "--resume")
    assert ended.code == 3 and "there are 0 clicks" in ended.json["gate"]
