import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from clickrank.feedback import segments, spool
from clickrank.feedback.journal import Journal
from tests.servers import eventually, publish, trained

EVENT = {"request_id": "r", "id": 7, "type": "click"}
ADS = [{"id": "7", "probability": 0.1}]
KILLED_WITH_RANKS_WAITING = """
import os, sys
from pathlib import Path
from clickrank.feedback import journal
from clickrank.store import open_store

journal.BATCH_SECONDS = 60
model, ads = open_store(sys.argv[1]).load(), [{"id": "7", "probability": 0.1}]
log = journal.Journal(Path(sys.argv[2]))
log.record_rank(model, "written", 0.0, {}, ads)
log.record_events([{"request_id": "written", "id": 7, "type": "click"}])
for name, seconds in (("a", 1.0), ("b", 2.0), ("c", 3600.0)):
    log.record_rank(model, name, seconds, {"text": "\\n\\n"}, ads)
if sys.argv[3] == "after writing":
    journal.Spool.clear = lambda _: os.kill(os.getpid(), 9)
    log.close()
os.kill(os.getpid(), 9)
"""


@pytest.fixture
def lost():
    return []


@pytest.fixture
def journal(tmp_path, lost):
    journal = Journal(tmp_path / "log", lost.append)
    yield journal
    journal.close()


def records(folder, stream):
    paths = sorted(folder.rglob(f"{stream}-*.jsonl"))
    return [[json.loads(line) for line in path.read_text().splitlines()] for path in paths]


def test_an_event_is_synced_before_it_is_acknowledged(journal, tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda _: synced.append(records(tmp_path, "events")))
    journal.record_events([EVENT])
    [(header, event)] = synced[0]
    assert header == {"format": 2} and event["id"] == "7"


def test_callers_at_once_share_an_fsync(journal, monkeypatch):
    calls, pause = [], threading.Event()
    monkeypatch.setattr(os, "fsync", lambda _: calls.append(pause.wait(0.05)))
    with ThreadPoolExecutor(32) as pool:
        list(pool.map(journal.record_events, [[EVENT]] * 32))
    assert len(calls) < 16


def test_a_rank_is_in_the_log_before_its_event_is_acknowledged(journal, tmp_path):
    journal.record_rank(trained().model, "r", 0.0, {}, ADS)
    journal.record_events([EVENT])
    [(header, rank)] = records(tmp_path, "ranks")
    assert header["model"]["version"] == trained().model.version and rank["ads"] == ADS


def test_features_that_are_json_already_go_to_their_ads(journal, tmp_path):
    ids = ["100%", '{"id":', "%b", 7]
    features = [{"id": f"%s {at}"} for at in range(len(ids))]
    ads = [{"id": each, "probability": 0.1} for each in ids]
    ready = [json.dumps(each).encode() for each in features]
    journal.record_rank(trained().model, "r", 0.0, {"id": "%"}, ads, features=ready)
    journal.record_events([EVENT])
    [(_, rank)] = records(tmp_path, "ranks")
    assert [(ad["id"], ad["features"]) for ad in rank["ads"]] == list(
        zip(map(str, ids), features, strict=True)
    )


def test_a_rank_reaches_the_log_without_any_event(journal, tmp_path):
    journal.record_rank(trained().model, "r", 0.0, {}, ADS)
    eventually(lambda: any(b'"r"' in path.read_bytes() for path in tmp_path.rglob("ranks-*")))


@pytest.mark.parametrize("moment", ["before writing", "after writing"])
def test_the_next_journal_writes_the_ranks_of_a_killed_one_once(tmp_path, moment):
    store, log = tmp_path / "store", tmp_path / "log"
    publish(store, "v1")
    ended = subprocess.run([sys.executable, "-c", KILLED_WITH_RANKS_WAITING, store, log, moment])
    assert ended.returncode == -signal.SIGKILL
    for folder in (tmp_path / "another log", log, log):
        Journal(folder).close()
    found = records(log, "ranks")
    names = sorted(rank["request_id"] for _, *ranks in found for rank in ranks)
    assert names == ["a", "b", "c", "written"]
    assert [rank["request_id"] for rank in found[-1][1:]] == ["c"]
    assert all(header == found[0][0] for header, *_ in found)


def test_the_spool_of_a_living_worker_is_left_alone(tmp_path):
    living = spool.Spool(tmp_path)
    living.add(b"{}\n", 0, {})
    Journal(tmp_path).close()
    living.close()
    assert records(tmp_path, "ranks") == []


def test_a_spool_that_a_cleaner_removed_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "_homes", lambda: [tmp_path])
    journal = Journal(tmp_path / "log")
    for path in list(tmp_path.glob(f"*{spool.SUFFIX}")):
        path.unlink()
    eventually(lambda: len(list(tmp_path.glob(f"*{spool.SUFFIX}"))) == 2, 10)
    journal.close()


def test_a_rank_too_large_for_the_spool_is_still_written(journal, tmp_path):
    journal.record_rank(trained().model, "r", 0.0, {"text": "x" * spool.SPOOL_BYTES}, ADS)
    journal.close()
    assert [len(segment) for segment in records(tmp_path, "ranks")] == [2]


def test_ranking_outlasts_a_stalled_disk_in_bounded_memory(journal, lost, tmp_path, monkeypatch):
    stalled, resumed = threading.Event(), threading.Event()
    monkeypatch.setattr(os, "fsync", lambda _: stalled.set() or resumed.wait())
    monkeypatch.setattr("clickrank.feedback.journal.BACKLOG_BYTES", 1000)
    model = trained().model
    with ThreadPoolExecutor(1) as pool:
        pool.submit(journal.record_events, [EVENT])
        stalled.wait()
        for _ in range(50):
            journal.record_rank(model, "r", 0.0, {}, ADS)
        before = records(tmp_path, "ranks")
        resumed.set()
    journal.close()
    [(_, *ranks)] = records(tmp_path, "ranks")
    assert before == [] and 0 < len(ranks) < 15 and len(ranks) + sum(lost) == 50


def test_segments_rotate_by_the_hour_and_by_size(journal, tmp_path, monkeypatch):
    for seconds in (0.0, 3599.9, 3600.0):
        journal.record_rank(trained().model, "r", seconds, {}, ADS)
    journal.record_events([EVENT])
    monkeypatch.setattr(segments, "SEGMENT_BYTES", 1)
    journal.record_events([EVENT])
    assert [len(segment) for segment in records(tmp_path, "ranks")] == [3, 2]
    assert [len(segment) for segment in records(tmp_path, "events")] == [2, 2]


def test_a_full_disk_leaves_no_torn_line_and_is_outlived(journal, lost, tmp_path, monkeypatch):
    def fills_up(descriptor, content, write=os.write):
        write(descriptor, content[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    journal.record_events([EVENT])
    with monkeypatch.context() as patch:
        patch.setattr(os, "write", fills_up)
        journal.record_rank(trained().model, "r", 0.0, {}, ADS)
        for _ in range(3):
            with pytest.raises(OSError, match="No space"):
                journal.record_events([EVENT])
    journal.record_rank(trained().model, "r", 0.0, {}, ADS)
    eventually(lambda: list(tmp_path.rglob("ranks-*")))
    journal.record_events([EVENT])
    assert lost == [1]
    assert [len(segment) for segment in records(tmp_path, "*")] == [2, 2, 2]


def test_a_deleted_segment_is_not_written_to(journal, tmp_path):
    journal.record_events([EVENT])
    shutil.rmtree(tmp_path / "log")
    journal.record_events([EVENT])
    assert len(records(tmp_path, "events")) == 1


def test_a_closed_journal_acknowledges_nothing(journal):
    journal.close()
    with pytest.raises(OSError, match="stopping"):
        journal.record_events([EVENT])


def test_a_folder_that_cannot_be_written_names_the_option(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="--log-dir"):
        Journal(tmp_path / "file" / "log")
