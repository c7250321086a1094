import os
import signal

import polars as pl
import pytest
from distributed import LocalCluster

from clickrank.cli.training_output import ShownProgress
from tests.training.made_up import made_up

LOG = made_up(20_000).with_columns(user=pl.format("u{}", pl.int_range(20_000).shuffle(0) % 3000))


@pytest.fixture(scope="module")
def cluster():
    settings = {"processes": True, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **settings) as cluster:
        yield cluster


def assert_fits_as_one_machine(bench, cluster, log, *options):
    alone = bench.train(log, *options)
    spread = bench.train(log, *options, "--cluster", cluster.scheduler_address)
    assert (spread["rows"], spread["terms"]) == (alone["rows"], alone["terms"])
    assert spread["figures"]["rows"] == alone["figures"]["rows"]
    assert bench.predict(LOG, spread) == pytest.approx(bench.predict(LOG, alone), abs=1e-4)


@pytest.mark.parametrize("options", [[], ["--plain", "--ignore", "user", "--solver", "newton"]])
def test_a_cluster_fits_what_one_machine_fits(bench, cluster, options):
    files = [bench.write(part) for part in LOG.iter_slices(7000)]
    assert_fits_as_one_machine(bench, cluster, *files, *options)


def test_a_worker_killed_in_mid_fit_changes_nothing(bench, cluster, monkeypatch):
    files = [bench.write(part) for part in LOG.iter_slices(10_000)]
    victims = [next(iter(cluster.workers.values())).pid]

    def kill_once(_progress, iteration):
        if iteration.number == 2 and victims and cluster.scheduler.tasks:
            os.kill(victims.pop(), signal.SIGKILL)

    monkeypatch.setattr(ShownProgress, "iterated", kill_once)
    assert_fits_as_one_machine(bench, cluster, *files, "--no-search")
    assert not victims


def test_the_extra_is_named_where_it_is_missing(bench, monkeypatch):
    monkeypatch.setattr("clickrank.training.train.find_spec", lambda _name: None)
    ended = bench.run(made_up(100), "--cluster", "tcp://127.0.0.1:1")
    assert ended.code == 2
    assert "[cluster]" in ended.err


def test_a_scheduler_that_is_lost_or_gone_is_worth_a_retry(bench, monkeypatch):
    driver = "clickrank.training.learners.cluster.driver"
    settings = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "silence_logs": 50}
    settings["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, dashboard_address=None, **settings) as doomed:
        address = doomed.scheduler_address
        monkeypatch.setattr(f"{driver}.ClusterLearner.add", lambda *_: doomed.close())
        lost = bench.run(LOG, "--no-search", "--cluster", address)
    monkeypatch.setattr(f"{driver}.CONNECT_SECONDS", 0.1)
    gone = bench.run(LOG, "--no-search", "--cluster", address)
    assert (lost.code, gone.code) == (1, 1)
    assert "the cluster lost" in lost.err and address in gone.err


def test_a_cluster_whose_workers_are_all_gone_is_worth_a_retry(bench, monkeypatch):
    package = "clickrank.training.learners.cluster"
    settings = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "silence_logs": 50}
    settings["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    monkeypatch.setattr(f"{package}.waiting.LOOK_SECONDS", 0.05)
    monkeypatch.setattr(f"{package}.waiting.RETURN_SECONDS", 0.2)
    with LocalCluster(n_workers=1, dashboard_address=None, **settings) as doomed:
        monkeypatch.setattr(f"{package}.driver.ClusterLearner.add", lambda *_: doomed.scale(0))
        ended = bench.run(LOG, "--no-search", "--cluster", doomed.scheduler_address)
    assert ended.code == 1
    assert "lost all its workers" in ended.err
