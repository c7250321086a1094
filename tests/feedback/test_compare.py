import shutil
import time
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

from clickrank.feedback import join as joining
from clickrank.feedback.journal import Assignment, Journal
from tests.servers import trained


class Traffic:
    """Requests of a moment ago, each served by a version named after its arm."""

    def __init__(self, folder):
        self.journal, self.events, self.requests = Journal(folder), [], 0
        self.models = {arm: replace(trained().model, version=arm) for arm in ("live", "trial")}

    def serve(self, arm, unit=None, events=("impression",), trial="t2", returned=1, **money):
        self.requests += 1
        request, ads = f"r{self.requests}", [{"id": "a", "probability": 0.25, **money}] * returned
        assignment = Assignment(trial, arm, 0.5, unit) if trial else None
        self.journal.record_rank(self.models[arm], request, time.time(), {}, ads, False, assignment)
        self.events += [{"request_id": request, "id": "a", "type": kind} for kind in events]

    def close(self):
        self.journal.record_events(self.events)
        self.events = []
        self.journal.close()


CLICKED = ("impression", "click")


@pytest.fixture
def traffic(tmp_path):
    traffic = Traffic(tmp_path / "log")
    yield traffic
    traffic.close()


@pytest.fixture
def compare(cli, traffic, tmp_path):
    def run(*options):
        traffic.close()
        return cli("compare", tmp_path / "log", *options)

    return run


def of_arms(document, *names):
    return [[arm[name] for name in names] for arm in document["arms"]]


@pytest.mark.parametrize("part_bytes", [1 << 30, 500])
def test_every_request_of_the_latest_trial_counts(traffic, compare, monkeypatch, part_bytes):
    monkeypatch.setattr(joining, "LOG_BYTES_PER_PART", part_bytes)
    traffic.serve("trial", "u", CLICKED, trial="t1", bid=9.0)
    traffic.serve("live", "u", CLICKED, bid=2.0, price=0.5)
    traffic.serve("live", "u", (), bid=2.0)
    traffic.serve("live", "v", (), returned=0)
    traffic.serve("live", None, CLICKED, trial=None, bid=9.0)
    traffic.serve("trial", "w", CLICKED, bid=3.0)
    traffic.serve("trial", "w", CLICKED)
    found = compare("--include-open", "--json").json
    counted = of_arms(found, "arm", "units", "requests", "impressions", "clicks", "revenue")
    assert counted == [["live", 2, 3, 1, 1, 0.5], ["trial", 1, 2, 2, 2, 3.0]]
    assert found["differences"]["revenue_per_request"] == pytest.approx(3 / 2 - 0.5 / 3)
    assert (found["trial"], found["verdict"], found["clicks_without_bid"]) == ("t2", "unknown", 1)


@pytest.mark.parametrize(("users", "words"), [(400, "earns more than"), (2, "Too little is known")])
def test_the_same_clicks_say_less_when_they_come_from_few_users(traffic, compare, users, words):
    for at in range(400):
        for arm, every in (("live", 10), ("trial", 3)):
            traffic.serve(arm, f"{arm}{at % users}", CLICKED[: 1 + (at % every == 0)])
    printed = compare("--include-open").out
    assert words in printed and "clicks a request" in printed


def test_a_wrong_split_is_the_verdict(traffic, compare):
    for _ in range(30):
        traffic.serve("live")
    assert "The split is wrong" in compare("--include-open").out


def test_a_trial_whose_windows_are_open_is_still_the_latest(traffic, compare):
    traffic.serve("trial")
    result = compare("--json")
    assert of_arms(result.json, "requests") == [[0], [0]] and "--include-open" in result.err
    assert "Too little is known" in compare().out


def test_a_log_without_a_trial_says_how_to_start_one(traffic, compare):
    traffic.serve("live", trial=None)
    result = compare("--include-open")
    assert result.code == 2 and "promote VERSION --share" in result.err


def test_arms_that_take_turns_keep_one_segment_each(traffic, tmp_path):
    for arm in ("live", "trial") * 5:
        traffic.serve(arm)
        traffic.journal.record_events(traffic.events)
    hours = [path.name.split("-")[1] for path in (tmp_path / "log").glob("ranks-*")]
    assert max(map(hours.count, hours)) == 2


def test_both_formats_join_in_one_folder(cli, traffic, compare, tmp_path):
    log = tmp_path / "log"
    shutil.copytree(Path(__file__).parents[1] / "formats/1/log", log, dirs_exist_ok=True)
    traffic.serve("trial", "u", CLICKED, bid=2.0, score=0.5, price=1.5)
    assert of_arms(compare("--include-open", "--json").json, "clicks") == [[0], [1]]
    assert cli("join", log, "--include-open", "-o", tmp_path / "rows.parquet").code == 0
    names = ("ad", "bid", "score", "price", "trial", "arm", "share", "unit")
    rows = pl.read_parquet(tmp_path / "rows.parquet").select(f"_clickrank_{name}" for name in names)
    assert rows.rows() == [
        ("007", None, 0.2, None, None, None, None, None),
        ("a2", None, 0.2, None, None, None, None, None),
        ("a", 2.0, 0.5, 1.5, "t2", "trial", 0.5, "u"),
    ]
