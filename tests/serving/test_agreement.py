"""A row gets one probability, from a file, /predict, /predict/batch, /rank and Python."""

import csv
import json
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clickrank.serving.predictor import load
from tests.servers import in_process, publish

texts = st.text(st.characters(categories=["L", "N", "P", "Zs"]), max_size=40)
rows = st.fixed_dictionaries(
    {
        "time": st.integers(1_600_000_000, 1_900_000_000),
        "site": st.sampled_from(["news", " news", "007", "7", "7.0", "São Paulo", None]) | texts,
        "device": st.sampled_from(["phone", "PHONE ", "Desktop", "Ünknown", None]),
        "tags": st.lists(st.sampled_from(["cats", "cars", "golf", "new"]), max_size=4),
        "ad_id": st.integers(0, 14) | st.just(2**63 + 1),
        "topic": st.sampled_from(["t0", "t1", "t9", ""]),
        "price": st.sampled_from([None, 3.5, 0]) | st.floats(-30, 30) | st.floats(-1e300, 1e300),
    }
)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return publish(tmp_path_factory.mktemp("agreement"), "v1")


@pytest.fixture(scope="module")
def client(store, tmp_path_factory):
    with in_process(store, tmp_path_factory.mktemp("shared")) as client:
        yield client


def from_file(cli, store, rows):
    with tempfile.TemporaryDirectory() as folder:
        source, scored = Path(folder, "rows.jsonl"), Path(folder, "scored.csv")
        spelled = (row | {"time": iso(row["time"]), "ad_id": str(row["ad_id"])} for row in rows)
        source.write_text("".join(json.dumps(row) + "\n" for row in spelled))
        ended = cli("predict", source, "-o", scored, "--store", store)
        assert ended.code == 0, ended.err
        with scored.open() as file:
            return [float(row["probability"]) for row in csv.DictReader(file)]


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def respelled(row, random):
    spellings = {
        "time": [row["time"], row["time"] * 1000, iso(row["time"])],
        "ad_id": [row["ad_id"], str(row["ad_id"]), f"{row['ad_id']}.0"],
        "price": [row["price"], "" if row["price"] is None else repr(row["price"])],
    }
    names = random.sample(sorted(row), len(row))
    return {name: random.choice(spellings.get(name, [row[name]])) for name in names}


def as_ranking(row, random):
    features = respelled(row, random)
    ad_id = features.pop("ad_id")
    context = {name: features.pop(name) for name in list(features) if random.random() < 0.5}
    return {"context": context, "candidates": [{"id": ad_id, "features": features}]}


@given(st.lists(rows, min_size=1, max_size=3), st.randoms(use_true_random=False))
def test_every_way_of_scoring_agrees(cli, store, client, rows, random):
    def post(path, **body):
        return client.post(path, json=body).raise_for_status().json()

    expected = pytest.approx(from_file(cli, store, rows), abs=1e-6)
    sent = [respelled(row, random) for row in rows]
    assert [post("/predict", features=row)["probability"] for row in sent] == expected
    assert post("/predict/batch", instances=sent)["probabilities"] == expected
    rankings = [post("/rank", **as_ranking(row, random)) for row in rows]
    assert [ranking["ranked"][0]["probability"] for ranking in rankings] == expected
    assert load(store).predict(sent) == expected
