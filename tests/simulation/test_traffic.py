import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv

from clickrank.simulation import traffic as simulator
from clickrank.simulation.traffic import REQUEST_ID, TRUE_PROBABILITY, World, simulate


def simulated(rows, seed=0):
    return pa.concat_tables(simulate(rows, seed))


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
