import csv
import gzip
import re
import time
from dataclasses import replace
from unittest.mock import patch

import pytest

from clickrank.features.recipe import Field
from clickrank.feedback import join as joining
from clickrank.feedback import reading
from clickrank.feedback.journal import Journal
from clickrank.feedback.options import JoinOptions
from clickrank.serving.predictor import Predictor
from clickrank.store import open_store
from tests.servers import publish, trained

NOON = 1_767_614_400.0
"""On 2026-01-05."""


class Worker:
    """A journal on a clock that the test sets, in seconds from noon."""

    def __init__(self, folder):
        self.journal = Journal(folder)

    def rank(self, request, at=0, ads=("a", "b", "c"), model=None, **context):
        served = [{"id": ad, "probability": 0.1} for ad in ads]
        self.journal.record_rank(model or trained().model, request, NOON + at, context, served)

    def report(self, request, ad, *kinds, at=1, **position):
        events = [{"request_id": request, "id": ad, "type": kind, **position} for kind in kinds]
        with patch("clickrank.feedback.journal.time", wraps=time) as clock, patch("os.fsync"):
            clock.time = lambda: NOON + at
            self.journal.record_events(events)

    def show(self, request, at=0, **options):
        self.rank(request, at, **options)
        self.report(request, "a", "impression", at=at + 1)


def model_of(*fields, version="other", **roles):
    model, roles = trained().model, dict.fromkeys(("ad_id", "time", "position")) | roles
    recipe = model.recipe.replace(fields=fields, terms=[], **roles)
    no_terms = {"slopes": model.slopes[:0], "unseen": model.unseen[:0]}
    return replace(model, recipe=recipe, version=version, **no_terms)


@pytest.fixture
def workers(tmp_path):
    workers = [Worker(tmp_path / "log") for _ in range(2)]
    yield workers
    for worker in workers:
        worker.journal.close()


@pytest.fixture
def worker(workers):
    return workers[0]


@pytest.fixture
def join(cli, workers, tmp_path):
    def run(*options):
        for worker in workers:
            worker.journal.close()
        return cli("join", tmp_path / "log", "-o", tmp_path / "rows.csv", "--json", *options)

    return run


@pytest.fixture
def column(tmp_path):
    def read(*names):
        with (tmp_path / "rows.csv").open(newline="") as file:
            return [" ".join(row[name] for name in names) for row in csv.DictReader(file)]

    return read


def test_one_row_for_each_ad_shown_in_any_order_of_arrival(workers, join, column):
    first, second = workers
    second.report("r", "c", "click", "click", at=-1)
    first.rank("r")
    second.report("r", "c", "impression", position=2)
    first.report("r", "a", "impression", "impression")
    first.rank("unseen")
    summary = join().json
    assert column("ad_id", "position", "click") == ["a 1 0", "c 2 1"]
    assert (summary["rows"], summary["requests"], summary["repeats"]) == (2, 2, 2)


def test_ids_match_as_categories_do_and_stay_exact(worker, join, column):
    worker.rank("r", ads=(7, "007", 2**63 + 1, 2**63, 1e21))
    for ad in ("7.0", 2**63 + 1, "007", 10**21):
        worker.report("r", ad, "impression")
    join()
    assert column("ad_id") == ["7", "007", str(2**63 + 1), str(10**21)]


def test_late_events_and_orphans_are_counted_and_left_out(worker, join, column):
    worker.rank("r")
    worker.report("r", "a", "impression", at=60)
    worker.report("r", "a", "click", at=60.001)
    worker.report("r", "b", "impression", at=90_000)
    worker.report("r", "never returned", "impression")
    worker.report("no request", "a", "click")
    summary = join("--window", 60).json
    assert column("ad_id", "click") == ["a 0"]
    assert (summary["late"], summary["orphans"]) == (2, 2)


@pytest.mark.parametrize("stream", ["ranks", "events"])
@pytest.mark.parametrize(
    "damage", [b'{"request_id":"r","ti', b"\0\0\0\n", b"null\n", b"{}\n", b'{"id":"\xff"}\n']
)
def test_a_torn_line_costs_only_itself(worker, join, tmp_path, stream, damage):
    worker.show("r")
    with next(tmp_path.rglob(f"{stream}-*")).open("ab") as file:
        file.write(damage)
    summary = join().json
    assert (summary["rows"], summary["torn_lines"]) == (1, 1)


def test_clicks_without_impressions_are_refused_unless_assumed(worker, join, column, tmp_path):
    worker.rank("r")
    worker.report("r", "c", "click")
    worker.rank("s", at=1)
    refused = join()
    assert refused.code == 2 and "--assume-shown K" in refused.err
    assert [path.name for path in tmp_path.iterdir()] == ["log"]
    assert join("--assume-shown", 2).code == 0
    assert column("ad_id", "position", "click") == ["a 1 0", "b 2 0", "c 3 1", "a 1 0", "b 2 0"]


def test_a_tenth_of_the_clicks_may_imply_their_impressions(worker, join):
    worker.rank("r", ads=range(10))
    for ad in range(10):
        worker.report("r", ad, "click", *["impression"] * (ad > 0))
    assert join().json["clicks"] == 10


def test_successive_ranges_neither_overlap_nor_leave_a_gap(worker, join, column):
    for name, at in {"before": -0.000001, "on": 0, "after": 5000}.items():
        worker.show(name, at)
        worker.report(name, "a", "click", at=at + 1700)
    first = join("--until", "2026-01-05T13:00+01:00").json
    assert column("_clickrank_request_id", "click") == ["before 1"]
    second = join("--since", first["until"]).json
    assert column("_clickrank_request_id", "click") == ["on 1", "after 1"]
    assert first["orphans"] == second["orphans"] == first["late"] == second["late"] == 0


def test_an_open_window_waits(worker, join, column):
    worker.show("r", at=time.time() - NOON - 10)
    waiting = join()
    assert (waiting.json["rows"], waiting.json["open_requests"]) == (0, 1)
    assert "--include-open" in waiting.err and column("click") == []
    assert join("--include-open", "--since", waiting.json["until"]).json["rows"] == 1


def test_many_blocks_and_parts_give_rows_in_order_of_time(workers, join, column, monkeypatch):
    monkeypatch.setattr(reading, "BLOCK_BYTES", 1500)
    monkeypatch.setattr(joining, "LOG_BYTES_PER_PART", 5000)
    for number in range(120):
        at = number ^ 1
        workers[number % 3 == 0].show(f"r{at}", at * 50, **{f"new{at // 50}": "2026-01-01"})
    assert join().code == 0
    assert column("_clickrank_request_id") == [f"r{at}" for at in range(120)]
    assert column("new2") == [""] * 100 + ["2026-01-01"] * 20


def test_a_short_range_parses_little_of_its_hour(worker, tmp_path, monkeypatch):
    for at in range(0, 3600, 10):
        worker.show(f"r{at}", at)
    monkeypatch.setattr(reading, "BLOCK_BYTES", 1000)
    options = JoinOptions("2026-01-05T12:30", "2026-01-05T12:31", window=10)
    with patch.object(reading, "_parsed", wraps=reading._parsed) as parse:
        result = joining.join(tmp_path / "log", tmp_path / "rows.csv", options)
    assert (result.rows, result.events.orphans, result.events.late) == (6, 0, 0)
    log_bytes = sum(path.stat().st_size for path in tmp_path.rglob("*.jsonl"))
    assert sum(len(call.args[0]) for call in parse.call_args_list) < log_bytes / 4


def test_calibration_is_by_version_and_allows_for_the_slot(worker, join):
    model = trained().model
    for version, position in (("top", 1), ("third", 3)):
        worker.rank(version, position, model=replace(model, version=version))
        worker.report(version, "a", "impression", "click", position=position)
    top, third = join().json["versions"]
    at_top, at_third = (
        p / (1 - p) for p in Predictor(model).predict([{"position": 1}, {"position": 3}])
    )
    odds = 0.1 / 0.9 * at_third / at_top
    assert top["calibration"] == pytest.approx(0.1)
    assert third["predicted_clicks"] == pytest.approx(odds / (1 + odds), rel=1e-5) and odds < 0.08


def test_a_client_cannot_write_the_label_or_the_bookkeeping(worker, join, column, tmp_path):
    worker.show("r", Click="1", is_click="1", _clickrank_version="mine", note='a,"b"\nc')
    join()
    assert column("click", "note") == ['0 a,"b"\nc']
    assert not {"is_click", "mine"} & set((tmp_path / "rows.csv").read_text().split(","))


def test_new_names_are_limited_but_fields_are_not(worker, join, column, monkeypatch):
    monkeypatch.setattr(reading, "MOST_NEW_NAMES", 0)
    worker.show("r", **{f"name{number}": "x" for number in range(50)}, site="news")
    assert "too many names" in join().err and column("site") == ["news"]


def test_a_model_without_roles_still_gets_time_ad_and_position(worker, join, column):
    worker.show("r", model=model_of())
    join()
    assert column("time", "ad_id", "position") == ["2026-01-05 12:00:00.000000Z a 1"]


@pytest.mark.parametrize(
    ("kind", "top", "slots"), [("number", 0, ["0", "1"]), ("category", "head", ["side", "side"])]
)
def test_an_unreported_slot_follows_the_models_own(worker, join, column, kind, top, slots):
    model = model_of(Field(name="Slot", kind=kind, default=top), position="Slot")
    worker.rank("r", model=model, slot="side")
    join("--assume-shown", 2)
    assert column("Slot") == slots


def test_the_newest_version_says_how_a_field_is_read(worker, join, column):
    hour = Field(name="hour", kind="time", time_format="%y%m%d%H")
    fields = (Field(name="item", kind="category"), Field(name="size", kind="number"), hour)
    worker.show("old", size="large")
    worker.show("new", 1, model=model_of(*fields, ad_id="item", time="hour"), hour="14102109")
    join()
    assert column("item", "ad_id", "size", "hour") == [
        "a a  2026-01-05 12:00:00.000000Z",
        "a a  2014-10-21 13:00:00.000000Z",  # The model is in New York.
    ]


def test_a_torn_header_costs_its_segment(worker, join, tmp_path):
    worker.show("r")
    (tmp_path / "log" / "ranks-20260105T12-0.jsonl").write_text('{"format":1,"mod')
    (tmp_path / "log" / "ranks-20260105T12-1.jsonl").touch()
    summary = join().json
    assert (summary["rows"], summary["torn_lines"]) == (1, 1)


def test_segments_may_be_packed_and_moved_into_folders(worker, join, tmp_path):
    worker.show("r")
    (tmp_path / "log" / "old").mkdir()
    for path in list(tmp_path.rglob("*.jsonl")):
        (path.parent / "old" / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    assert join().json["rows"] == 1


def test_a_segment_that_is_being_packed_is_read_once(worker, join, tmp_path):
    worker.show("r")
    for path in list(tmp_path.rglob("*.jsonl")):
        path.with_suffix(".jsonl.gz").write_bytes(gzip.compress(path.read_bytes()))
    summary = join("--assume-shown", 2).json
    assert (summary["rows"], summary["requests"], summary["repeats"]) == (2, 1, 0)


@pytest.mark.parametrize("name", ["quiet.csv", "quiet.parquet"])
def test_train_says_that_a_quiet_night_has_no_rows(cli, worker, tmp_path, name):
    worker.show("r")
    quiet, resume = tmp_path / name, ("--resume", "--store", publish(tmp_path / "store", "v1"))
    cli("join", tmp_path / "log", "-o", quiet, "--since", "2026-01-06")
    assert "no rows" in cli("train", quiet, *resume).err


def test_resuming_does_not_ask_for_the_columns_that_join_made_up(cli, worker, join, tmp_path):
    (tmp_path / "first.csv").write_text("site,click\nnews,1\nmail,0\n")
    store = ("--store", tmp_path / "store")
    cli("train", tmp_path / "first.csv", "--no-search", *store)
    worker.show("r", model=open_store(store[1]).load(), site="golf", weather="dry")
    worker.report("r", "b", "impression", "click")
    join()
    notes = cli("train", tmp_path / "rows.csv", "--resume", "--json", *store).json["notes"]
    assert re.findall(r"lacks the column (\w+)", " ".join(notes)) == ["weather"]


def test_a_newer_format_is_refused(worker, join, tmp_path):
    worker.show("r")
    (tmp_path / "log" / "events-20260105T12-0.jsonl").write_text('{"format":99}\n')
    assert "upgrade clickrank" in join().err


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ((), "--log-dir"),
        (("--window", "nan"), "--window"),
        (("--since", "yesterday"), "--since"),
        (("--since", "2026-01-02", "--until", "2026-01-01"), "earlier"),
    ],
)
def test_a_mistake_is_one_line(join, options, cure):
    ended = join(*options)
    assert ended.code == 2 and cure in ended.err and ended.err.count("\n") == 1


def test_a_value_means_what_it_did_to_the_version_that_served_it(worker, join, column):
    for at, mark in enumerate(".,"):
        model = model_of(Field(name="price", kind="number", decimal=mark), version=f"v{at}")
        worker.show(f"r{at}", at, model=model, price="1.234")
    join()
    assert list(map(float, column("price"))) == [1.234, 1234]


@pytest.mark.parametrize(("since", "late"), [("2026-01-05T14:00", 2), ("2026-01-05T12:00", 0)])
def test_files_that_came_in_after_the_previous_join_are_counted(tmp_path, worker, since, late):
    worker.show("r")
    worker.journal.close()
    joined = joining.join(tmp_path / "log", tmp_path / "rows.csv", JoinOptions(since))
    assert joined.late_files == late
