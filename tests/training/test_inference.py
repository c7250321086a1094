import numpy as np
import polars as pl
import pytest

from tests.training.made_up import START, made_up

ROWS = 3000
CLICKED = pl.col("click") == 1
noise = np.random.default_rng(5).random(ROWS)


def test_kinds_and_roles_need_no_options(bench):
    log = made_up(day=0).with_columns(
        id=pl.int_range(ROWS),
        request=pl.format("r{}", pl.int_range(ROWS)),
        userId=pl.Series(noise * 50).cast(int),
        position=pl.int_range(ROWS) % 3 + 1,
        empty=None,
        _clickrank_note=pl.Series(noise),
    )
    trained = bench.train(log, "--no-search")
    assert trained["fields"] == {
        "ad_id": "category",
        "site": "category",
        "price": "number",
        "time": "time",
        "userId": "category",
        "position": "number",
    }
    assert set(trained["ignored"]) == {"id", "request", "empty"}
    assert [trained[role] for role in ("ad_id", "time", "position")] == [
        "ad_id",
        "time",
        "position",
    ]
    assert trained["held_out"] == "the latest rows"


def test_case_is_folded_for_words_and_never_for_ads(bench):
    log = made_up().with_columns(ad_id=pl.col("site") + "ad")
    trained = bench.train(log, "--no-search")
    rows = pl.DataFrame(
        {"ad_id": ["mailad", "mailad", "MAILAD"], "site": ["mail", "MAIL ", "mail"]}
    )
    same, folded, other = bench.predict(rows.with_columns(price=3.0), trained)
    assert same == folded != other


def test_a_unique_ad_id_is_no_row_id(bench):
    log = made_up().with_columns(ad_id=pl.int_range(ROWS))
    assert bench.train(log, "--no-search")["fields"]["ad_id"] == "category"


@pytest.mark.parametrize(
    "leak",
    [
        pl.when(CLICKED).then(pl.lit("2026-01-01 10:00:00")),
        pl.when(CLICKED & (pl.Series(noise) < 0.2)).then(pl.lit("bought")),
        pl.when(~CLICKED).then(pl.Series(noise)),
        pl.col("click") * (0.1 + pl.Series(noise)),
        pl.when(CLICKED).then(pl.lit("landed")).otherwise(pl.lit("left")),
        10 * pl.col("click") + pl.Series(noise),
        pl.when(CLICKED & (pl.Series(noise) < 0.3)).then(pl.Series(noise)).otherwise(-1),
    ],
)
def test_a_leak_is_left_out_and_named(bench, leak):
    ended = bench.run(made_up().with_columns(after=leak), "--no-search")
    assert "after: it gives the label away" in ended.out
    assert bench.store().load().recipe.field("after") is None


def test_a_flag_on_some_clicks_is_a_leak_only_if_named_like_one(bench):
    flag = (CLICKED & (pl.Series(noise) < 0.1)).cast(int)
    trained = bench.train(made_up().with_columns(converted=flag, keen=flag), "--no-search")
    assert list(trained["ignored"]) == ["converted"]


def test_a_reports_click_rate_is_a_leak_and_a_forecast_of_it_is_not(bench):
    rates = 0.05 + noise[:200] / 10
    clicks = np.random.default_rng(1).binomial(3000, rates)
    log = pl.DataFrame({"click": clicks, "ctr": (clicks / 30).round(2), "forecast": rates})
    trained = bench.train(log.with_columns(shown=3000), "--no-search", "--impressions", "shown")
    assert list(trained["ignored"]) == ["ctr"]


def test_of_several_times_the_one_in_the_logs_order_is_the_time(bench):
    log = made_up(day=0).select(pl.col("time").shuffle(0).alias("joined"), pl.all())
    assert bench.train(log.rename({"time": "happened"}), "--no-search")["time"] == "happened"


def test_a_cross_may_be_declared_twice(bench):
    trained = bench.train(made_up(), "--no-search", "--cross", "site:ad_id,ad_id:site")
    assert sum(":" in term for term in trained["terms"]) == 1


@pytest.mark.parametrize(("rows", "row"), [(ROWS, 3), (300_000, 151_237)])
def test_text_among_fractions_is_missing_and_loses_no_row(bench, rows, row):
    log = made_up(rows).with_columns(pl.col("price").cast(str))
    log[row, "price"] = "call us"
    ended = bench.run(log, "--no-search", "--solver", "ftrl", "--json")
    assert f"line {row + 2}, column 'price': 'call us'" in ended.err
    assert (ended.json["rows"], ended.json["fields"]["price"]) == (rows, "number")
    assert ended.json["skipped"] == {"cells of price read as missing": 1}
    assert len(bench.predict(log[row - 3 : row + 3], ended.json)) == 6
    assert bench.run(log[row - 3 : row + 300], "--numeric", "price").code == 2


def test_a_declared_leak_and_a_strong_column_stay(bench):
    log = made_up().with_columns(
        cost=pl.col("click") * 1.5, keen=(CLICKED ^ (pl.Series(noise) < 0.03)).cast(int)
    )
    assert {"cost", "keen"} <= set(bench.train(log, "--no-search", "--numeric", "cost")["fields"])


def test_numbers_that_turn_to_text_past_the_sample_are_ids(bench):
    log = made_up(300_000).with_columns(shop=(pl.int_range(300_000) * 7 % 50).cast(str))
    log[151_237, "shop"] = "web"
    trained = bench.train(log, "--no-search", "--solver", "ftrl")
    assert (trained["rows"], trained["fields"]["shop"]) == (300_000, "category")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--ignore", "prize"], "Is it 'price'?"),
        (["--cross", "site"], "two or three columns"),
        (["--cross", "site:click"], "is the label"),
        (["--numeric", "price", "--categorical", "price"], "choose one"),
        (["--numeric", "site"], "line 2"),
        (["--time-zone", "Mars"], "no time zone"),
        (["--negative-rate", "0"], "--negative-rate"),
        (["--negative-rate", "1e-300"], "--negative-rate"),
        (["--l2", "-1"], "--l2"),
        (["--l2", "1e300"], "--l2"),
        (["--weight", "click"], "different columns"),
        (["--resume"], "no model"),
        (["--cluster", "tcp://127.0.0.1:1", "--solver", "sgd"], "cannot be distributed"),
    ],
)
def test_a_mistake_is_one_line_and_publishes_nothing(bench, options, message):
    ended = bench.run(made_up(200), "--no-search", *options)
    assert ended.code == 2
    assert message in ended.err.splitlines()[-1]
    assert bench.store().live() is None


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (made_up(200).with_columns(click=0), "one class"),
        (made_up(200).with_columns(click=1), "one class"),
        (made_up(200).drop("click"), "--label"),
        (made_up(200).head(0), "no rows"),
    ],
)
def test_a_log_that_cannot_teach_is_refused(bench, log, message):
    ended = bench.run(log)
    assert ended.code == 2
    assert message in ended.err
    assert not (bench.folder / "store").exists()


def test_a_weight_that_would_overflow_is_a_bad_row(bench):
    ended = bench.run(made_up(200).with_columns(weight=1e300), "--weight", "weight")
    assert ended.code == 2
    assert "line 2" in ended.err


def test_epoch_times_need_a_hint_in_the_name_or_to_rise_like_a_clock(bench):
    clock = pl.Series(START + 60 * np.arange(ROWS))
    columns = {"served": clock, "ts_event": clock.shuffle(0), "shop": clock.shuffle(0)}
    log = made_up().with_columns(**columns, time_on_site=40_000 + clock % 997, row_id=clock)
    fields = bench.train(log, "--no-search")["fields"]
    assert [name for name, kind in fields.items() if kind == "time"] == ["served", "ts_event"]
