import numpy as np
import polars as pl
import pytest

from clickrank.logs import Batch
from clickrank.training.search.folds import Folds
from clickrank.training.search.groups import Groups
from clickrank.training.search.lanes import FOLDS
from clickrank.training.search.splits import Split, split_of
from clickrank.training.search.terms import FoldTerm, Penalty
from tests.training.made_up import made_up

ROWS = 8000


def with_clicks(frame, log_odds, random):
    return frame.with_columns(click=(random.random(len(frame)) < 1 / (1 + np.exp(-log_odds))) * 1)


def letters(random, names, rows=ROWS, levels=4):
    return pl.DataFrame({name: random.choice(list("abcdefgh")[:levels], rows) for name in names})


def crosses(trained):
    return [set(term.split(":")) for term in trained["terms"] if ":" in term]


def test_a_penalty_follows_the_true_gradient_of_the_held_out_loss(monkeypatch):
    random, rows = np.random.default_rng(0), np.arange(2000, dtype=np.int32)
    codes = random.integers(40, size=(2, 2000))
    clicks = (random.random(2000) < 1 / (1 + np.exp(-random.normal(size=40)[codes].sum(0)))) * 1.0
    gradients = []
    monkeypatch.setattr(
        Penalty, "tune", lambda own, shares, _: gradients.append(own.value * shares.sum())
    )

    def held_out_loss(penalty):
        folds = Folds(clicks, np.ones(2000), Split.of_folds(rows % FOLDS))
        for column, own in zip(codes, (3.0, penalty), strict=True):
            folds.add(FoldTerm(("x",), Groups.of(column, rows), own, None))
        for _ in range(150):
            folds.sweep(tune=True)
        return folds.loss

    difference = (held_out_loss(8 * np.exp(0.05)) - held_out_loss(8 * np.exp(-0.05))) / 0.1
    held_out_loss(8.0)
    assert gradients[-1] == pytest.approx(difference, rel=0.02)


def test_it_finds_a_pair_and_a_triple_that_matter_only_together(bench):
    random = np.random.default_rng(0)
    log = letters(random, "pqrstu", levels=2)
    p, q, r, s, t, _ = (np.where(log[name] == "a", 1, -1) for name in log.columns)
    found = crosses(bench.train(with_clicks(log, p * q + 0.5 * r * s + r * s * t - 1, random)))
    assert any({"p", "q"} <= cross for cross in found)
    assert any({"r", "s", "t"} <= cross for cross in found)


def test_it_crosses_a_list_and_never_the_position(bench):
    random = np.random.default_rng(0)
    log = letters(random, ["ad_id"]).with_columns(
        tags=pl.Series([list(random.choice(list("abcd"), 2, replace=False)) for _ in range(ROWS)]),
        position=random.integers(1, 3, ROWS),
    )
    effect = (
        pl.col("tags").list.contains(pl.col("ad_id").replace(list("abcd"), list("cdab")))
        * pl.col("position")
        - 2.0
    )
    log = with_clicks(log, log.select(effect).to_series().to_numpy(), random)
    found = crosses(bench.train(bench.write(log, "parquet")))
    assert {"ad_id", "tags"} in found
    assert not any(factor.startswith("position") for cross in found for factor in cross)


def test_whole_numbers_become_ids_only_where_their_order_means_nothing(bench):
    random = np.random.default_rng(0)
    shop, age = random.integers(600, size=ROWS), random.integers(18, 80, ROWS)
    log_odds = 1.5 * random.normal(size=600)[shop] + (age - 50) / 20
    trained = bench.train(with_clicks(pl.DataFrame({"shop": shop, "age": age}), log_odds, random))
    assert trained["fields"]["age"] == "number"
    assert {"shop", "shop/exact"} & set(trained["terms"])


def test_an_unseen_value_is_scored_as_the_rare_ones_were(bench):
    random = np.random.default_rng(0)
    is_rare = random.random(ROWS) < 0.3
    users = np.where(is_rare, np.arange(ROWS) + 100, random.integers(60, size=ROWS))
    log = with_clicks(pl.DataFrame({"user_id": users}), np.where(is_rare, 0, -2), random)
    newcomer = bench.predict(pl.DataFrame({"user_id": ["new"]}), bench.train(log))
    assert newcomer == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("rows", [12, 200, 5000])
def test_without_signal_the_model_is_the_base_rate_and_says_so(bench, rows):
    log = made_up(rows).with_columns(pl.col("click").shuffle(0))
    trained = bench.train(log)
    assert "found nothing" in trained["notes"][0]
    assert bench.predict(log, trained) == pytest.approx(log["click"].mean(), rel=0.002)


def test_a_number_far_outside_the_training_range_scores_as_its_end(bench):
    log = made_up()
    prices = [-1e300, log["price"].min(), log["price"].max(), 1e300]
    rows = pl.DataFrame({"price": prices}).with_columns(ad_id=pl.lit("a1"), site=pl.lit("news"))
    below, lowest, highest, above = bench.predict(rows, bench.train(log))
    assert below == lowest > highest == above


def test_with_a_time_each_fold_is_judged_only_on_rows_after_those_it_learns():
    random = np.random.default_rng(0)
    times, clicks = random.integers(30, size=3000).astype(float), random.integers(2, size=3000)
    split = split_of(Batch({}, clicks, np.ones(3000), times), times, np.arange(3000), random)
    for trained, held in zip(split.trained.T, split.held.T, strict=True):
        assert times[trained > 0].max() < times[held > 0].min()
    assert split.held.sum(axis=1).max() == pytest.approx(1)


def test_the_scale_of_the_weights_changes_nothing(bench):
    log = made_up()
    light, heavy = (bench.train(log.with_columns(w=w), "--weight", "w") for w in (1.0, 1e6))
    assert bench.predict(log, heavy) == pytest.approx(bench.predict(log, light), abs=2e-3)


def test_a_model_that_found_nothing_can_still_resume(bench):
    bench.train(made_up(200).with_columns(pl.col("click").shuffle(0)))
    assert bench.train(made_up(seed=1), "--resume")["figures"]["auc"] > 0.65


@pytest.mark.parametrize(("columns", "rows"), [(("time",), 500), (("price", "site", "time"), 2)])
def test_a_log_with_next_to_nothing_in_it_gives_the_base_rate(bench, columns, rows):
    log = made_up(rows, day=0).select(*columns, click=pl.int_range(rows) % 2)
    assert bench.predict(log, bench.train(log)) == pytest.approx(0.5, abs=0.01)


def test_hundreds_of_useless_columns_do_no_harm(bench):
    def wide(seed):
        noise = np.random.default_rng(seed + 9).integers(6, size=(1500, 200))
        return made_up(1500, seed).hstack(pl.DataFrame(noise))

    narrow = bench.log_loss(wide(1), bench.train(made_up(1500, 0)))
    assert bench.log_loss(wide(1), bench.train(wide(0))) < 1.02 * narrow


def test_a_report_with_one_row_for_each_ad_gives_each_its_rate(bench):
    random = np.random.default_rng(0)
    rates = random.uniform(0.005, 0.1, 200)
    ads = [f"a{number}" for number in range(200)]
    log = pl.DataFrame({"ad_id": ads, "n": 10_000, "click": random.binomial(10_000, rates)})
    assert bench.predict(log, bench.train(log, "--impressions", "n")) == pytest.approx(
        rates, abs=0.012
    )
