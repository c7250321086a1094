"""Processes that are killed, and processes that race."""

import json
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from clickrank.errors import StoreError
from clickrank.model.manifest import verify
from clickrank.store import copies, local, open_store, s3

KILLED_WHILE_WRITING = """
import os, sys
from clickrank.store import open_store

def write(folder):
    (folder / "weights.npy").write_bytes(b"half")
    os.kill(os.getpid(), 9)

open_store(sys.argv[1]).publish("v2", write)
"""


@contextmanager
def at_every_line(look):
    """Look between any two lines that touch the store: a kill there leaves just what is seen."""

    def trace(frame, _event, _argument):
        if frame.f_code.co_filename.endswith(("store/local.py", "store/disk.py", "store/s3.py")):
            look()
            return trace
        return None

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(before)


@pytest.fixture
def states_during(place, s3_server, monkeypatch, tmp_path):
    """Each (live version, versions) that another machine sees while an action runs."""
    place.publish("v1")
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(copies, "_cache_home", lambda: tmp_path / "elsewhere")
        onlooker = open_store(place.location)
        onlooker.live()
    states, looked_at = [], []

    def look():
        if place.location.startswith("s3://") and s3_server.writes in looked_at:
            return
        looked_at.append(s3_server.writes)
        names = [listed.version for listed in onlooker.versions()]
        assert all(verify(onlooker.folder(name)) for name in names)
        if (state := (onlooker.live(), names)) not in states:
            states.append(state)

    def watch(action):
        with at_every_line(look):
            action()
        return states

    return watch


def test_at_every_moment_a_version_is_whole_or_absent(place, states_during):
    assert states_during(lambda: place.publish("v2")) == [
        ("v1", ["v1"]),
        ("v1", ["v1", "v2"]),
        ("v2", ["v1", "v2"]),
    ]


def test_at_every_moment_of_a_prune_what_is_listed_is_whole(place, states_during):
    place.publish("v2", "v3", promote=False)
    states = states_during(lambda: place.store.prune(keep=0))
    assert states == [("v1", ["v1", "v2", "v3"]), ("v1", ["v1"])]


def test_a_killed_trainer_leaves_the_store_as_it_was(place, monkeypatch, tmp_path):
    place.publish("v1")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    ended = subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, place.location])
    assert ended.returncode == -signal.SIGKILL
    assert (place.store.live(), place.names()) == ("v1", ["v1"])
    place.publish("v2")


def test_prune_sweeps_up_after_a_killed_trainer_but_not_under_a_working_one(place, monkeypatch):
    place.publish("v1")
    parent = "versions" if place.location.startswith("s3://") else ".staging-0"
    place.objects.put(f"{parent}/v2/weights.npy", b"half")
    place.store.prune(keep=0)
    assert f"{parent}/v2/weights.npy" in place.files()
    for module in (local, s3):
        monkeypatch.setattr(module, "ABANDONED_SECONDS", -60)
    place.store.prune(keep=0)
    assert not [key for key in place.files() if "v2" in key]
    assert place.store.load().version == "v1"


def test_the_next_prune_finishes_one_that_was_cut_short(place, monkeypatch):
    place.publish("v1", "v2", promote=False)
    with monkeypatch.context() as cut, pytest.raises(SystemExit):
        cut.setattr(type(place.store._storage), "remove", lambda *_: sys.exit())
        place.store.prune(keep=1)
    with pytest.raises(StoreError, match="has no version"):
        place.store.promote("v1")
    assert place.store.prune(keep=9) == ["v1"]


def race(place, action, names):
    start = threading.Barrier(len(names))

    def run(name):
        store = open_store(place.location)
        store.load = lambda version: start.wait(timeout=30)
        return action(store, name)

    place.publish(*names, promote=False)
    with ThreadPoolExecutor(len(names)) as pool:
        return dict(zip(names, pool.map(run, names), strict=True))


def test_exactly_one_of_many_becomes_the_first_live(place):
    won = race(place, lambda store, name: store.promote_if(name, None), "abcde")
    assert [name for name in won if won[name]] == [place.store.live()]


def test_no_racing_promotion_is_lost_from_the_history(place):
    race(place, lambda store, name: store.promote(name), "abcde")
    history = [place.store.live(), *(place.store.rollback() for _ in range(4))]
    assert sorted(history) == list("abcde")


def test_two_racing_trainers_both_publish(place, sim_log):
    command = [sys.executable, "-m", "clickrank", "train", sim_log, "--no-search", "--json"]
    command += ["--store", place.location]
    trainers = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    results = [json.loads(trainer.communicate()[0]) for trainer in trainers]
    assert sorted(place.names()) == sorted(result["version"] for result in results)
    assert [result["version"] for result in results if result["live"]] == [place.store.live()]
