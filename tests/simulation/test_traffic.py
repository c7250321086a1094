import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import csv

from clickrank.simulation import shop
from clickrank.simulation import traffic as simulator
from clickrank.simulation.traffic import (
    DAY,
    REQUEST_ID,
    START,
    TRUE_PROBABILITY,
    Scenario,
    World,
    simulate,
)


def simulated(rows, seed=0, start=START, **scenario):
    return pa.concat_tables(simulate(rows, seed, start, scenario=Scenario(**scenario)))


def true_log_odds(log):
    return np.log(log[TRUE_PROBABILITY] / (1 - log[TRUE_PROBABILITY]))


def test_a_few_percent_click_as_the_true_probabilities_say():
    log = simulated(100_000)
    clicks, expected = log["click"].to_numpy().sum(), log[TRUE_PROBABILITY].to_numpy().sum()
    assert 2000 < clicks < 6000
    assert clicks == pytest.approx(expected, abs=4 * expected**0.5)


def test_time_rises_across_tables_and_requests_hold_distinct_ads(monkeypatch):
    monkeypatch.setattr(simulator, "REQUESTS_PER_TABLE", 100)
    log = simulated(1001).to_pandas()
    assert len(log) == 1001
    assert log["time"].is_monotonic_increasing
    assert log["time"].str[:10].nunique() == 7
    assert not log.duplicated([REQUEST_ID, "ad_id"]).any()


def test_the_seed_draws_the_traffic_and_leaves_the_world_alone():
    assert simulated(500, 1) == simulated(500, 1) != simulated(500, 2)
    both = pa.concat_tables([simulated(2000, 1), simulated(2000, 2)]).to_pandas()
    assert both.groupby("ad_id")["price"].nunique().max() == 1
    assert both.groupby("user_id")["interest"].nunique().max() == 1


def test_users_prefer_different_ads_and_lower_slots_get_fewer_clicks():
    world = World()
    visits = world.visits(200, np.random.default_rng(0))
    truth = world.probabilities(visits)
    assert truth.max(axis=1).mean() > 1.3 * truth.mean(axis=0).max()
    assert (world.probabilities(visits, positions=2) < truth).all()


def test_new_ads_leave_the_old_as_they_were():
    old, new = World(), World().with_new_ads(5)
    assert new.ad_features().slice(0, old.ads) == old.ad_features()
    assert len(new.ad_features()) == old.ads + 5


def test_the_command_simulates_a_given_day(cli, tmp_path):
    path = tmp_path / "day.csv"
    ended = cli("simulate", path, "--rows", 400, "--start", "2026-03-01", "--days", 1)
    assert ended.code == 0, ended.err
    times = csv.read_csv(path)["time"].to_pylist()
    assert len(times) == 400
    assert {f"{time:%F}" for time in times} == {"2026-03-01"}


def test_ads_are_born_and_fade():
    weeks = [simulated(20_000, week, START + 7 * DAY * week, ad_lifetime=2) for week in (0, 1)]
    first, second = (week.to_pandas() for week in weeks)
    both = pd.concat([first, second])
    days = (pd.to_datetime(both["time"]) - pd.to_datetime(both["published"])) / pd.Timedelta("1D")
    assert days.between(0, 2.001).all()
    assert 0.05 < second["ad_id"].isin(first["ad_id"]).mean() < 0.2
    assert both.groupby("ad_id")[["published", "price"]].nunique().max().max() == 1
    assert not both.duplicated([REQUEST_ID, "ad_id"]).any()
    young, old = both[days < 0.25], both[days > 1.75]
    assert len(young) > 2 * len(old)
    assert young[TRUE_PROBABILITY].mean() > 2 * old[TRUE_PROBABILITY].mean()


def test_drift_moves_the_log_odds_slowly_and_by_the_given_amount():
    steady, drifting = (simulated(40_000, drift=drift).to_pandas() for drift in (0, 0.3))
    change = true_log_odds(drifting) - true_log_odds(steady)
    assert change.std() == pytest.approx(0.3, rel=0.15)
    alike = change.groupby([steady[name] for name in ("site", "interest", "topic")])
    assert 0.01 < alike.std().mean() < 0.15


def test_the_shops_true_features_follow_from_its_raw_columns():
    def recency(history, value):
        newest_first = history.split("|")[::-1]
        return 0.8 ** newest_first.index(value) if value in newest_first else 0

    for row in simulated(400, shop=True, ad_lifetime=2).to_pylist():
        expected = [
            np.mean([word in row["title"].split() for word in row["query"].split()]),
            recency(row["brand_history"], row["advertiser"]),
            recency(row["topic_history"], row["topic"]),
            np.dot(json.loads(row["user_vector"]), json.loads(row["ad_vector"])),
        ]
        assert [row[name] for name in shop.TRUE_WEIGHTS] == pytest.approx(expected, abs=1e-6)


def test_the_shops_true_features_and_the_slot_explain_nearly_all_of_the_truth():
    log = simulated(4000, shop=True).to_pandas()
    explained = log[list(shop.TRUE_WEIGHTS)] @ pd.Series(shop.TRUE_WEIGHTS)
    rest = true_log_odds(log) - explained + 0.6 * np.log(log["position"])
    assert rest.var() < 0.05 * explained.var()


def test_the_command_takes_a_scenario(cli, tmp_path):
    path = tmp_path / "shop.csv"
    ended = cli("simulate", path, "--rows", 40, "--shop", "--ad-lifetime", 2, "--drift", 0.3)
    assert ended.code == 0, ended.err
    expected = simulated(40, shop=True, ad_lifetime=2, drift=0.3)
    assert csv.read_csv(path)[TRUE_PROBABILITY] == expected[TRUE_PROBABILITY]
    assert cli("simulate", path, "--drift", "nan").code == 2
