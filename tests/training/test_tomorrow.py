"""The default model on rows that come later, show new ads, or lack a field."""

import numpy as np
import polars as pl
import pytest

import clickrank

HOUR, DAY, START = 3600, 86_400, 1_767_225_600


def clicked(frame, log_odds, random):
    truth = 1 / (1 + np.exp(-log_odds))
    clicks = (random.random(len(frame)) < truth) * 1
    return frame.with_columns(click=clicks, _clickrank_truth=truth)


def news(rows=45_000, days=15):
    """Articles fade within a day. Each has its own appeal, its own audience and its own bursts."""
    random = np.random.default_rng(0)
    times = np.sort(random.uniform(DAY, (days + 1) * DAY, rows))
    born = np.arange(20 * (days + 1)) * DAY / 20
    article = (times * 20 / DAY - random.uniform(0, 20, rows)).astype(int)
    segment, hours = random.integers(4, size=rows), (times - born[article]) / HOUR
    own = random.normal(0, 0.5, (len(born), 4))[article, segment]
    burst = random.normal(0, 0.5, (len(born), 7))[article, (hours // 4).astype(int)]
    frame = pl.DataFrame(
        {
            "time": (START + times).astype(int),
            "published_at": (START + born[article]).astype(int),
            "item_id": article,
            "segment": np.array(list("abcd"))[segment],
        }
    )
    log = clicked(frame, -1 + 0.3 * segment - 0.5 * np.log1p(hours) + own + burst, random)
    return log[: 2 * rows // 3], log[2 * rows // 3 :]


def test_the_search_does_not_memorize_the_past(bench):
    past, later = (rows.drop("published_at") for rows in news())
    searched, simple = bench.train(past), bench.train(past, "--no-search")
    assert bench.log_loss(later, searched) < 1.002 * bench.log_loss(later, simple)
    assert bench.predict(later, searched).mean() == pytest.approx(later["click"].mean(), rel=0.1)


def test_it_finds_an_ads_age_and_serves_it(bench):
    past, later = news()
    trained = bench.train(past)
    assert "hours(published_at,time)/64" in trained["terms"]
    blind = bench.train(past.drop("published_at"))
    assert bench.log_loss(later, trained) < 0.995 * bench.log_loss(later, blind)
    model, rows = clickrank.load(bench.store().location, trained["version"]), later[:5]
    ads = [
        {"id": f"new{at}", "features": {"published_at": time}}
        for at, time in enumerate(rows["published_at"] - np.arange(5) * 3 * HOUR)
    ]
    context = {"time": rows["time"][0], "segment": "a"}
    expected = model.predict([context | ad["features"] | {"item_id": ad["id"]} for ad in ads])
    ranked = {ad["id"]: ad["probability"] for ad in model.rank(context, ads)}
    assert [ranked[ad["id"]] for ad in ads] == pytest.approx(expected)
    terms = model.explain(context | ads[0]["features"])["terms"]
    assert "hours(published_at,time)" in {term["term"] for term in terms}


@pytest.mark.parametrize("options", [(), ("--no-search",)])
def test_a_new_ad_gets_the_mean_click_rate_of_ads(bench, options):
    random = np.random.default_rng(0)
    rates = 1 / (1 + np.exp(4 - random.normal(0, 0.8, 400)))
    ads = pl.DataFrame({"ad_id": np.arange(400).repeat(10), "n": 2000})
    log = ads.with_columns(click=random.binomial(2000, rates.repeat(10)))
    trained = bench.train(log, "--impressions", "n", *options)
    new = bench.predict(pl.DataFrame({"ad_id": ["new"]}), trained)
    assert new == pytest.approx(rates.mean(), rel=0.04)


def flagged(rows, seed):
    random = np.random.default_rng(seed)
    flag, site, price = (
        random.random(rows) < 0.05,
        random.integers(5, size=rows),
        random.random(rows),
    )
    frame = pl.DataFrame({"flag": np.where(flag, "on", "off"), "site_id": site, "price": price})
    return clicked(frame, -3 + np.log(7) * flag + 2 * (site == 1) * (price > 0.5) - price, random)


@pytest.mark.parametrize(
    "options", [(), ("--no-search", "--cross", "flag:site_id"), ("--solver", "ftrl")]
)
def test_leaving_a_field_out_does_not_move_the_mean_probability(bench, options):
    trained, later = bench.train(flagged(30_000, 0), *options), flagged(20_000, 1)
    whole = bench.predict(later, trained).mean()
    for name in ("flag", "site_id", "price"):
        without = later.with_columns(pl.lit(None).alias(name))
        assert bench.predict(without, trained).mean() == pytest.approx(whole, rel=0.04)


def test_a_few_timeouts_in_a_resumed_log_do_not_undo_that(bench):
    bench.train(flagged(30_000, 0), "--no-search")
    night = flagged(1500, 2).with_columns(flag=pl.when(pl.int_range(1500) > 1).then("flag"))
    trained, later = bench.train(night, "--resume"), flagged(20_000, 1)
    without = bench.predict(later.with_columns(flag=None), trained).mean()
    assert without == pytest.approx(bench.predict(later, trained).mean(), rel=0.05)


def test_it_finds_the_product_of_the_two_weakest_of_ten_numbers(bench):
    random = np.random.default_rng(0)
    numbers = random.normal(size=(15_000, 10)).round(3)
    log_odds = numbers @ np.linspace(0.05, 0.6, 10) + 0.4 * numbers[:, 0] * numbers[:, 1] - 1
    frame = pl.DataFrame(numbers, [f"x{number}" for number in range(10)])
    terms = bench.train(clicked(frame, log_odds, random))["terms"]
    assert any(term.startswith("x0/") and ":x1/" in term for term in terms)


def test_a_list_that_only_stands_for_a_user_is_not_crossed(bench):
    random, rows = np.random.default_rng(0), 15_000
    tags = [[f"t{tag}" for tag in random.choice(200, 12, replace=False)] for _ in range(300)]
    user, site = random.integers(300, size=rows), random.integers(6, size=rows)
    frame = pl.DataFrame({"tags": [tags[each] for each in user], "site_id": site})
    log = clicked(frame, random.normal(-1, 0.8, 300)[user] + 0.2 * site, random)
    assert not any(":" in term for term in bench.train(bench.write(log, "parquet"))["terms"])
