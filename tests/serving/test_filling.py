"""With a table of ads, rows and frames score as their ads rank."""

import io

import pandas as pd
import polars as pl
import pytest

from clickrank.errors import RequestError
from clickrank.serving.predictor import load
from tests.servers import ADS, CONTEXT, ROW, in_process, publish

TAGGED = {"id": ["7", "9"], "topic": ["t1", "t0"], "tags": [["golf", "food"], ["cars"]]}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return publish(tmp_path_factory.mktemp("filling"), "v1")


@pytest.fixture(scope="module")
def ads(tmp_path_factory):
    path = tmp_path_factory.mktemp("ads") / "ads.csv"
    path.write_text(ADS)
    return path


def test_every_route_gives_the_probability_that_was_ranked(store, ads, tmp_path):
    with in_process(store, tmp_path, ads=ads) as client:

        def post(path, **body):
            return client.post(path, json=body).raise_for_status().json()

        (ad,) = post("/rank", context=CONTEXT, candidates=[7])["ranked"]
        row, expected = CONTEXT | {"ad_id": 7.0}, pytest.approx(ad["probability"])
        predicted, explained = post("/predict", features=row), post("/explain", features=row)
        assert predicted["probability"] == expected and "missing_fields" not in predicted
        assert post("/predict/batch", instances=[row, ROW])["probabilities"] == [expected] * 2
        assert post("/predict/batch", instances=[])["probabilities"] == []
        assert explained["probability"] == expected
        assert {term["term"]: term["value"] for term in explained["terms"]}["topic"] == "t1"


@pytest.mark.parametrize("own", [{"Topic": "t2"}, {"topic": None}, {"tags": ["cats"]}, {}])
def test_a_rows_own_values_win(store, own):
    filled, bare = load(store, ads=pl.DataFrame(TAGGED)), load(store)
    context = {"time": ROW["time"], "site": "news"}
    whole = {"topic": "t1", "tags": ["golf", "food"]} | {k.lower(): v for k, v in own.items()}
    expected = bare.explain(context | whole | {"ad_id": "7"})
    assert filled.explain(context | own | {"ad_id": "7"}) == expected
    assert filled.explain(context | own | {"id": 7}) == expected


def test_a_stranger_is_scored_as_sent(store, ads):
    rows = [CONTEXT | {"ad_id": "11"}, CONTEXT | {"ad_id": None}, CONTEXT]
    assert load(store, ads=ads).predict(rows) == load(store).predict(rows)


@pytest.mark.parametrize("frame_of", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("absent", ["site", "tags", "topic", "ad_id"])
def test_a_frame_scores_as_its_rows_do(store, frame_of, absent):
    model = load(store, ads=frame_of(TAGGED))
    rows = [ROW, ROW | {"ad_id": "9", "topic": None}, ROW | {"ad_id": "4", "price": None}]
    rows = [{name: row[name] for name in row if name != absent} for row in rows]
    assert model.predict(frame_of(rows)) == model.predict(rows)
    assert model.predict(frame_of(rows)[:0]) == []


def test_a_frame_without_times_is_scored_now(store, monkeypatch):
    monkeypatch.setattr("time.time", lambda: 1_767_600_000.0)
    model = load(store)
    assert model.predict(pl.DataFrame({"site": ["news"]})) == [model.predict({"site": "news"})]


@pytest.mark.parametrize(
    ("columns", "said"),
    [
        ({"price": ["1", "cheap"]}, "row 2, column 'price'"),
        ({"site": ["news"], "pricee": [1]}, "'price' is absent"),
        ({"colour": ["red"]}, "none of these names"),
        ({"site": [["news"]]}, "not a list"),
    ],
)
def test_a_bad_frame(store, columns, said):
    with pytest.raises(RequestError, match=said):
        load(store).predict(pl.DataFrame(columns))


def test_a_notebook_ranks_as_the_server_does(store, ads, tmp_path):
    rules = {"where": {"topic": ["t0", "t1"]}, "exclude": [1], "max_per": {"topic": 1}}
    rules |= {"auction": {"floor": 0.1}, "explain": True}
    with in_process(store, tmp_path, ads=ads) as client:
        expected = client.post("/rank", json={"context": CONTEXT, **rules}).json()["ranked"]
    assert [ad["id"] for ad in expected] == ["7", "9"] and expected[0]["price"] >= 0.1
    for table in (ads, str(ads), pd.read_csv(io.StringIO(ADS))):
        with pytest.warns(UserWarning, match="no bid"):
            assert load(store, ads=table).rank(CONTEXT, **rules) == expected
    with pytest.warns(UserWarning, match="1 of the candidates, such as 404"):
        ranked = load(store, ads=ads).rank(CONTEXT, pl.Series([9, 404, 7]))
    assert [ad["id"] for ad in ranked] == [7, 9]
