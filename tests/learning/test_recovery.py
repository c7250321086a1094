"""Taking over from `join` and `train --resume`, run by hand."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from clickrank.feedback.options import MICROSECONDS, moment_text
from clickrank.learning.recovery import _by_all_runs
from clickrank.model.ledger import read_ledger
from clickrank.training.candidate import Candidate

CLOCKS = {
    "server": lambda _at: {},
    "seconds": lambda at: {"time": moment_text(int(at) * MICROSECONDS)},
    "days": lambda _at: {"time": "2026-01-05"},
}
SITES = [("timed", clock) for clock in CLOCKS] + [("timeless", "server")]


def run_by_hand(site, cli, clock):
    """Two nights that each end amid an hour's requests. Returns the rows left, and from when."""
    rows, since, left = site.log.parent / "new.parquet", "1970-01-01", 0
    for _ in range(2):
        left += site.serve(1000, context=CLOCKS[clock])
        until = moment_text(round((site.now - 3600 + 40) * MICROSECONDS))
        joined = cli("join", site.log, "-o", rows, "--since", since, "--until", until, "--json")
        assert site.run("train", rows, "--resume", "--promote").code == 0
        since, left = until, left - joined.json["rows"]
    return left + site.serve(context=CLOCKS[clock]), since


def drop_bookmark(site):
    """As in a version of format 1."""
    model = site.store.load()
    card = {name: value for name, value in model.card.items() if name != "learnt_until"}
    ledger = read_ledger(site.store.folder())
    site.store.publish(
        "old", Candidate(replace(model, version="old", card=card), ledger, None).write
    )
    site.store.promote("old")


@pytest.mark.parametrize(("site", "clock"), SITES, indirect=["site"])
def test_learn_goes_on_where_the_script_stopped(site, cli, clock):
    left, _ = run_by_hand(site, cli, clock)
    assert site.learn().json["rows"] == left
    site.run("rollback")
    drop_bookmark(site)
    assert site.learn().json["rows"] == left


@pytest.mark.parametrize("hours", ["12", "1[23]"])
def test_deleted_hours_do_not_matter_to_a_model_with_a_time(site, cli, hours):
    left, _ = run_by_hand(site, cli, "server")
    drop_bookmark(site)
    for path in site.log.glob(f"*T{hours}-*"):
        path.unlink()
    assert site.learn().json["rows"] == (left if hours == "12" else 1000)


@pytest.mark.parametrize("site", ["timeless"], indirect=True)
def test_what_cannot_be_known_is_asked_for(site, cli):
    left, until = run_by_hand(site, cli, "server")
    drop_bookmark(site)
    for path in site.log.glob("*T12-*"):
        path.unlink()
    ended = site.learn()
    assert ended.code == 2 and "--skip-until" in ended.err
    assert site.learn("--skip-until", until).code == 0
    assert site.learn().json["rows"] == left


def test_a_count_that_leaves_out_one_of_the_scripts_runs_is_a_coincidence():
    files = [("first.csv", 500), ("new.parquet", 30), ("new.parquet", 20)]
    lineage = [{"rows": rows, "inputs": [{"name": name}]} for name, rows in files]
    model = SimpleNamespace(card={"lineage": lineage})
    assert _by_all_runs(np.array([7, 20]), model).tolist() == []
    assert _by_all_runs(np.array([7, 20, 50]), model).tolist() == [50]
