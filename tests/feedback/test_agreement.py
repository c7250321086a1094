"""A joined row holds what the server scored: read from the file, it gets the same probability."""

import shutil

import pyarrow.parquet as pq
import pytest

from clickrank.logs import open_log
from tests.servers import ADS, CONTEXT, in_process, publish

CONTEXTS = [
    CONTEXT,
    {"site": "007", "tags": []},
    {" Site ": 7.0, "DEVICE": "Phone", "tags": "cats", "time": 1_767_571_200_123},
    {"site": "São Paulo", "time": None, "topic": "t2", "price": " 15 ", "ad_id": "3"},
    {"site": None, "time": "2026-07-05T23:59:59.9+02:00", "tags": ["golf", None, 7], "position": 3},
    {"site": 'a,"b"\n', "time": "2026-11-01 01:30", "moods": ["calm"], "weather": "007"},
]
CANDIDATES = [
    1,
    "9",
    {"id": 7.0, "features": {"TOPIC": "t0", "price": None}},
    {"id": "new", "features": {"ad_id": 11, "device": "desktop", "price": "1e-7"}, "bid": 1},
]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A folder with a store and a log, and the probabilities that were answered."""
    folder, probabilities = tmp_path_factory.mktemp("served"), []
    (folder / "ads.csv").write_text(ADS)
    (folder / "shared").mkdir()
    options = {"ads": folder / "ads.csv", "log_dir": folder / "log"}
    with in_process(publish(folder / "store", "v1"), folder / "shared", **options) as client:
        for number, context in enumerate(CONTEXTS * 5):
            reply = client.post("/rank", json={"context": context, "candidates": CANDIDATES}).json()
            shown = [{"request_id": reply["request_id"], "id": ad["id"]} for ad in reply["ranked"]]
            events = [ad | {"type": "impression", "position": 1} for ad in shown]
            events.append(shown[number % 4] | {"type": "click"})
            client.post("/feedback", json={"events": events}).raise_for_status()
            probabilities += [ad["probability"] for ad in reply["ranked"]]
    return folder, probabilities


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet", "rows.jsonl.gz"])
def test_joined_rows_score_as_they_were_served_and_train(cli, served, tmp_path, name):
    folder, probabilities = served
    rows, scored, store = tmp_path / name, tmp_path / "scored.parquet", tmp_path / "store"
    joined = cli("join", folder / "log", "-o", rows, "--include-open")
    assert "120 rows with 30 clicks" in joined.out and "v1" in joined.out, joined.err
    shutil.copytree(folder / "store", store)
    assert cli("predict", rows, "-o", scored, "--store", store).err.count("error") == 0
    assert pq.read_table(scored)["probability"].to_pylist() == pytest.approx(probabilities, 1e-6)

    with open_log([str(rows)]) as log:
        kinds = {name: profile.kind for name, profile in log.profile().items()}
    assert [kinds[name] for name in ("tags", "moods")] == ["list", "list"]
    assert [kinds[name] for name in ("colour", "weather", "time")] == ["category"] * 2 + ["time"]
    resumed = cli("train", rows, "--resume", "--store", store)
    assert resumed.code == 0 and "lacks the column weather" in resumed.out + resumed.err
    fresh = cli("train", rows, "--no-search", "--store", tmp_path / "fresh", "--json")
    assert fresh.json["rows"] == 120
