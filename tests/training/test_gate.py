import polars as pl
import pytest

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


def test_a_click_rate_that_jumps_is_named(bench, nights):
    ended = promote(bench, nights[1], "--resume", "--negative-rate", "0.1")
    assert any("The click rate is" in note for note in ended.json["notes"])
