import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from clickrank.store import open_store


@pytest.fixture
def run(cli, place):
    return lambda *arguments: cli(*arguments, "--store", place.location)


def assert_refused(ended, words):
    assert (ended.code, ended.out, ended.err.count("\n")) == (2, "", 1), ended.err
    assert words in ended.err


def test_every_command_works_wherever_the_store_is(cli, run, sim_log, tmp_path):
    first = run("train", sim_log, "--no-search", "--json").json
    assert cli("simulate", tmp_path / "next.csv", "--rows", 2000, "--start", "2026-02-02").code == 0
    second = run("train", tmp_path / "next.csv", "--resume", "--json").json
    assert (first["live"], second["live"]) == (True, False)
    old, new = first["version"], second["version"]
    listed = run("versions", "--json").json
    assert [(row["version"], row["live"], row["parent"]) for row in listed] == [
        (old, True, None),
        (new, False, old),
    ]
    assert f"resumed from {old}" in run("versions").out
    assert run("promote", new).out == f"{new} is live, in place of {old}.\n"
    assert run("evaluate", sim_log, "--json").json["rows"] == first["rows"]
    assert run("weights", "--version", old, "--json").json["weights"]
    assert run("predict", sim_log, "-o", tmp_path / "scored.csv").code == 0
    assert run("report", "-o", tmp_path / "report.html").code == 0
    assert run("prune", "--keep", 0).out == "Nothing to remove.\n"
    assert run("rollback", "--json").json == {"live": old, "previous": new}
    assert run("prune", "--keep", 0, "--json").json == {"removed": [new]}


def test_versions_lists_a_damaged_one_with_its_fault(run, place):
    place.publish("v1", "v2", promote=False)
    place.edit("versions/v1/manifest.json", lambda content: content[:50])
    assert ["fault" in row for row in run("versions", "--json").json] == [True, False]
    assert "v1 is damaged" in run("versions").out
    assert_refused(run("promote", "v1"), "v1 is damaged")


@pytest.mark.parametrize("command", ["versions", "promote v1", "rollback", "prune --keep 1"])
def test_a_missing_store_is_one_line_and_stays_missing(cli, place, command):
    assert_refused(cli(*command.split(), "--store", f"{place.location}/typo"), "clickrank train")
    assert place.files() == []
    assert not Path(place.location, "typo").exists()


@pytest.mark.parametrize("location", ["", "gs://bucket", "s3://", "s3://bucket/../up"])
def test_a_location_that_is_no_store_is_refused(cli, bucket, location):
    assert_refused(cli("versions", "--store", location), "s3://bucket/prefix")


def test_a_store_that_cannot_be_written_fails_before_the_log_is_read(cli, tmp_path):
    (tmp_path / "file").touch()
    ended = cli("train", tmp_path / "absent.csv", "--store", tmp_path / "file")
    assert_refused(ended, "cannot be written")


def test_versions_imports_nothing_heavy(folder):
    folder.publish("v1")
    command = [sys.executable, "-X", "importtime", "-m", "clickrank", "versions", "--json"]
    ended = subprocess.run([*command, "--store", folder.location], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert json.loads(ended.stdout)[0]["live"]
    assert not imported & {"numba", "numpy", "obstore", "pyarrow"}


def test_reading_writes_nothing_and_is_open_to_other_users(folder):
    umask = os.umask(0o022)
    try:
        folder.publish("v1")
    finally:
        os.umask(umask)
    root = Path(folder.location)
    before = {path: path.stat() for path in root.rglob("*")}
    store = open_store(root)
    assert store.load().version == store.versions()[0].version
    assert set(root.rglob("*")) == set(before)
    for path, status in before.items():
        assert path.stat().st_mtime_ns == status.st_mtime_ns
        assert stat.S_IMODE(status.st_mode) == (0o755 if path.is_dir() else 0o644), path
