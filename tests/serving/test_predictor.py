import json
import math
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from clickrank.errors import NoModelError, RequestError
from clickrank.serving.predictor import load, parse_predict
from tests.servers import CONTEXT, ROW, publish


@pytest.fixture(scope="module")
def predictor(tmp_path_factory):
    return load(publish(tmp_path_factory.mktemp("predictor"), "v1"))


@pytest.fixture(scope="module")
def plain(cli, tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("plain"), np.random.default_rng(0)
    numbers = random.normal(size=(300, 2)) / 10
    clicks = numbers @ [20, -20] > random.logistic(size=300)
    table = np.column_stack([numbers, clicks])
    np.savetxt(folder / "log.csv", table, "%g", ",", header="x,y,click", comments="")
    assert cli("train", folder / "log.csv", "--plain", "--store", folder / "store").code == 0
    return load(folder / "store")


def test_python_values(predictor):
    typed = {
        "time": datetime(2026, 1, 5, 9, 30),
        "ad_id": np.int64(7),
        "price": np.float32(3.5),
        "tags": {"cats", "cars"},
    }
    assert predictor.predict(ROW | typed) == predictor.explain(ROW)["probability"]
    assert len(predictor.predict({"site": "news"} for _ in range(10_001))) == 10_001


@pytest.mark.parametrize("candidates", [pd.DataFrame({"id": ["a"]}), "abc"])
def test_neither_column_names_nor_letters_are_ranked(predictor, candidates):
    with pytest.raises(RequestError, match="candidates"):
        predictor.rank(CONTEXT, candidates)


def test_ranking(predictor):
    assert [ad["id"] for ad in predictor.rank(CONTEXT, [0, {"id": "11"}, 1], top_k=1)] == ["11"]


@pytest.mark.parametrize(("value", "said"), [("cheap", "features.price"), (object(), "object")])
def test_a_bad_value(predictor, value, said):
    with pytest.raises(RequestError, match=said):
        predictor.predict(ROW | {"price": value})


@pytest.mark.parametrize("name", ["price", "site", "time", "tags"])
@pytest.mark.parametrize(
    "null", [math.nan, np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "s")]
)
def test_what_pandas_calls_missing_is_missing(predictor, name, null):
    assert predictor.predict(ROW | {name: null}) == predictor.predict(ROW | {name: None})


def test_no_store(tmp_path):
    with pytest.raises(NoModelError):
        load(tmp_path / "none")


@pytest.mark.parametrize("row", [{"x": 0.1, "y": -0.05}, {"x": 0.1}, {"x": 1e308, "y": 1e308}])
def test_plain_numbers(plain, row):
    explained = plain.explain(row)
    (ad,) = plain.rank({"y": row.get("y")}, [{"id": 1, "features": {"x": row["x"]}}])
    assert 0 <= plain.predict(row) <= 1 and math.isfinite(explained["log_odds"])
    if row["x"] < 1:
        expected = pytest.approx(1 / (1 + math.exp(-explained["log_odds"])))
        assert plain.predict(row) == expected and ad["probability"] == expected


def test_candidates_that_would_all_tie(plain):
    with pytest.raises(RequestError, match="--ad-id"):
        plain.rank({"x": 1}, ["a", {"id": "b", "features": {"colour": "red"}}])


def test_a_list_of_keys_and_values_is_read_as_the_object_that_it_spells():
    pairs = [{"key": "ad", "value": {"text": "a1"}}, {"key": "price", "value": 3}]
    body = json.dumps({"features": {"params": pairs}}).encode()
    assert parse_predict(body)["features"] == {"params.ad.text": b"a1", "params.price": b"3"}
