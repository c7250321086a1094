"""A cell gets one probability, in whatever spelling and by whichever way it comes in."""

import json
import random
import unicodedata
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import clickrank
from clickrank.errors import RequestError
from clickrank.feedback.values import typed
from clickrank.serving.ads.ids import distinct_keys
from clickrank.values.spelling import TYPED, Spelling
from tests.servers import in_process

ROWS = 40
SITES = ["café", "Ñandú", "한국", "news", "007", "7", "0.00001", "NA"]
TAGS = ["thé", "cars", "golf", "7"]
WORDS = ["red", "shoes", "men's", "café", "sale", "2", "运动鞋", "boots"]
START = datetime(2026, 3, 13)


def patterned(pattern):
    return lambda time: time.strftime(pattern)


def epoch(scale):
    return lambda time: str(int(time.replace(tzinfo=UTC).timestamp()) * scale)


def swapped(text):
    return text.translate(str.maketrans(".,", ",."))


def wide(text):
    return "".join(chr(ord(letter) + 0xFEE0) for letter in text)


PATTERNS = [
    *("%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %I:%M %p", "%Y-%m-%d %H:%M UTC", "%d.%m.%Y %H:%M"),
    *("%m/%d/%y %I:%M %p", "%d/%m/%Y %H:%M", "%d %b %Y %H:%M", "%y%m%d%H", "%Y%m%d%H%M%S"),
    *("%Y%m%d%H", "%Y%m%dT%H%M%S"),
]
TIMES = [
    *map(patterned, PATTERNS),
    *map(epoch, (1, 10**3, 10**6, 10**9)),
    lambda time: str(time.replace(tzinfo=UTC).astimezone(timezone(timedelta(hours=-5.5)))),
    lambda time: str((time - datetime(1899, 12, 30)) / timedelta(days=1)),
]
NUMBERS = [
    *("{}".format, "{:,}".format, "${:,.2f}".format, "{:e}".format, " {} ".format),
    lambda number: f"{number * 100:.0f}%",
    lambda number: swapped(f"{number:,}"),
    lambda number: swapped(f"{number:,}").replace(".", " "),
    lambda number: wide(str(number)),
]
VECTORS = [
    *(json.dumps, lambda numbers: str(np.array(numbers))),
    *(lambda numbers, mark=mark: mark.join(map(str, numbers)) for mark in "|^, "),
    lambda numbers: " ".join(map("{:e}".format, numbers)),
]
MISSING = ["", "--", "NULL", "N/A", "nan"]


def meanings(draw, count):
    """Rows of what cells mean, and whether each was clicked."""
    for number in range(count):
        row = {
            "ad_id": f"a{number % ROWS}",
            "time": START + timedelta(hours=draw.randrange(18 * 24)),
            "site": draw.choice(SITES),
            "price": draw.randrange(10, 30_000) / 10,
            "tags": draw.sample(TAGS, draw.randrange(1, 4)),
            "title": " ".join(draw.choices(WORDS, k=draw.randrange(3, 8))),
            "history": "|".join(f"a{draw.randrange(ROWS)}" for _ in range(draw.randrange(1, 12))),
            "taste": [round(draw.gauss(0, 1), draw.randrange(1, 5)) for _ in range(3)],
        }
        rate = SITES.index(row["site"]) / 20 + row["price"] / 9000 + row["time"].hour / 99
        yield row, int(draw.random() < rate)


def category(draw, text):
    spellings = [text, f" {text} ", unicodedata.normalize("NFD", text)]
    return draw.choice(spellings + {"7": ["7.0"], "0.00001": ["1e-05", "1E-5"]}.get(text, []) * 2)


def typeset(text):
    text = text.replace("'", "\N{RIGHT SINGLE QUOTATION MARK}").replace("red", wide("red"))
    return unicodedata.normalize("NFD", text).replace(" ", ",  ")


def spelled(draw, row, time, number):
    """The row as text. Some cells go missing, in the row too."""
    tags = [category(draw, tag) for tag in row["tags"]]
    cells = {
        "ad_id": row["ad_id"],
        "time": time(row["time"]),
        "site": category(draw, row["site"]),
        "price": number(row["price"]),
        "tags": draw.choice([json.dumps, repr])(tags),
        "title": draw.choice([str, str.upper, typeset])(row["title"]),
        "history": draw.choice([row["history"], json.dumps(row["history"].split("|"))]),
        "taste": draw.choice(VECTORS)(row["taste"]),
    }
    for name in ("time", "price", "taste"):
        if draw.random() < 0.1:
            cells[name], row[name] = draw.choice(MISSING), None
    return cells


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    rows, clicks = zip(*meanings(random.Random(0), 3000), strict=True)
    estimator = clickrank.ClickClassifier(search=False).fit(pd.DataFrame(rows), clicks)
    kinds = [estimator.model_.recipe.field(name).kind for name in ("title", "history", "taste")]
    assert kinds == ["text", "list", "vector"]
    store = tmp_path_factory.mktemp("values") / "store"
    estimator.publish(store)
    return estimator, store


@pytest.mark.parametrize("seed", range(len(TIMES)))
def test_six_ways_in_agree(cli, fitted, tmp_path, seed):
    (estimator, store), draw = fitted, random.Random(seed)
    rows = [row for row, _ in meanings(draw, ROWS)]
    cells = [spelled(draw, row, TIMES[seed], NUMBERS[seed % len(NUMBERS)]) for row in rows]
    model, frame, path = clickrank.load(store), pd.DataFrame(cells), tmp_path / "cells.csv"
    frame.to_csv(path, index=False)

    def predicted(path):
        ended = cli("predict", path, "-o", tmp_path / "scored.parquet", "--store", store)
        assert ended.code == 0, ended.err
        return pq.read_table(tmp_path / "scored.parquet")["probability"].to_pylist()

    scores = {
        "predict": predicted(path),
        "load": model.predict(cells),
        "pandas": model.predict(pd.DataFrame(rows)),
        "polars": model.predict(pl.DataFrame(cells)),
        "estimator": estimator.predict_proba(frame)[:, 1].tolist(),
    }
    (tmp_path / "shared").mkdir()
    with in_process(store, tmp_path / "shared", ads=path, log_dir=tmp_path / "log") as client:
        scores["http"] = client.post("/predict/batch", json={"instances": cells}).json()[
            "probabilities"
        ]
        sent = [{"id": row["ad_id"], "features": row} for row in cells]
        order = []
        for way, body in {"table": {}, "rank": {"candidates": sent}}.items():
            ranked = client.post("/rank", json=body).json()["ranked"]
            by_id = {ad["id"]: ad["probability"] for ad in ranked}
            scores[way] = [by_id[row["ad_id"]] for row in rows]
            order += by_id.values()
    joined = tmp_path / "joined.csv"
    cli("join", tmp_path / "log", "-o", joined, "--include-open", "--assume-shown", ROWS)
    assert predicted(joined) == pytest.approx(order, 1e-6)
    assert scores == dict.fromkeys(scores, pytest.approx(model.predict(rows), 1e-6))


def test_a_row_alone_scores_as_in_a_frame(fitted):
    """One odd spelling sends a whole field of a request down the slower of its two ways."""
    (estimator, store), draw = fitted, random.Random(5)
    rows = [row for row, _ in meanings(draw, 200)]
    cells = [spelled(draw, row, TIMES[0], NUMBERS[0]) for row in rows]
    expected = estimator.predict_proba(pd.DataFrame(cells))[:, 1]
    model = clickrank.load(store)
    for sent in (rows, cells):
        assert list(map(model.predict, sent)) == pytest.approx(expected, 1e-6)


def test_a_float_is_one_category(fitted):
    model = clickrank.load(fitted[1])
    for site in (0.00001, "1e-05", "0.00001"):
        terms = model.explain({"site": site})["terms"]
        assert next(term["seen"] for term in terms if term["term"] == "site")


def test_ids_are_normalized_only_where_the_model_says_so():
    ids = [unicodedata.normalize("NFD", "café").encode(), b"1e-05"]
    normal = distinct_keys(["café".encode(), 0.00001])[0]
    assert (distinct_keys(ids, normalize=True)[0] == normal).all()
    assert (distinct_keys(ids)[0] != normal).all()


@pytest.mark.parametrize("time", ["01/02/2026", "12", "3.5", "20261399", "soon"])
def test_a_time_in_doubt_is_refused(fitted, time):
    with pytest.raises(RequestError, match=r"features\.time"):
        clickrank.load(fitted[1]).predict({"time": time})


def test_text_follows_the_training_files_mark_and_a_json_number_does_not(cli, tmp_path):
    rows = [(swapped(f"{row['price']:,}"), click) for row, click in meanings(random.Random(1), 500)]
    (tmp_path / "log.csv").write_text("price;click\n" + "".join(f"{p};{c}\n" for p, c in rows))
    assert cli("train", tmp_path / "log.csv", "--plain", "--store", tmp_path / "store").code == 0
    model = clickrank.load(tmp_path / "store")
    text, whole, comma, number = model.predict(
        {"price": x} for x in ("2.234", 2234, "2,234", 2.234)
    )
    assert text == whole != comma == number
    logged = pa.array(["2.234", "2,234", f"2.234{TYPED}", "2.5", "many"])
    joined = typed(logged, Spelling(name="price", kind="number", decimal=","), "UTC")
    assert joined.to_pylist() == [2234, 2.234, 2.234, 2.5, None]


def test_nested_objects_flatten_as_in_files(cli, tmp_path):
    rows = [
        {"user": {"site": row["site"]}, "click": c} for row, c in meanings(random.Random(2), 500)
    ]
    (tmp_path / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert cli("train", tmp_path / "log.jsonl", "--no-search", "--store", tmp_path / "s").code == 0
    model = clickrank.load(tmp_path / "s")
    nested = model.predict({"user": {"site": "café"}})
    assert nested == model.predict({"user.site": "café"}) != model.predict({"user.site": "NA"})
    for features in ({"user": {"site": "a"}, "user.site": "b"}, {"user": {"site": {"name": "a"}}}):
        with pytest.raises(RequestError, match=r"user\.site"):
            model.predict(features)


@pytest.mark.parametrize("has_table", [False, True])
def test_a_decomposed_id_finds_its_weight_and_its_row(cli, tmp_path, has_table):
    rows = [f"{row['site']},{click}\n" for row, click in meanings(random.Random(3), 500)]
    (tmp_path / "log.csv").write_text("ad_id,click\n" + "".join(rows))
    (tmp_path / "ads.csv").write_text("ad_id,bid\ncafé,2\nnews,1\n")
    store, ads = tmp_path / "store", tmp_path / "ads.csv" if has_table else None
    assert cli("train", tmp_path / "log.csv", "--no-search", "--store", store).code == 0
    candidates = [{"id": unicodedata.normalize("NFD", "café")}]
    with in_process(store, tmp_path, ads=ads) as client:
        (ad,) = client.post("/rank", json={"candidates": candidates}).json()["ranked"]
    assert ad["probability"] == pytest.approx(clickrank.load(store).predict({"ad_id": "café"}))


def test_a_frames_maps_and_decimals_score_as_a_files(cli, tmp_path):
    rows, clicks = zip(*meanings(random.Random(4), 500), strict=True)
    users = pa.array([{"site": row["site"]} for row in rows], pa.map_(pa.string(), pa.string()))
    sizes = pa.array([Decimal(len(row["tags"])) / 2 for row in rows], pa.decimal128(9, 4))
    table, path = pa.table({"user": users, "size": sizes, "click": clicks}), tmp_path / "in.parquet"
    pq.write_table(table, path)
    store, scored = tmp_path / "store", tmp_path / "scored.parquet"
    assert cli("train", path, "--categorical", "size", "--no-search", "--store", store).code == 0
    assert cli("predict", path, "-o", scored, "--store", store).code == 0
    expected = pytest.approx(pq.read_table(scored)["probability"].to_pylist(), 1e-6)
    for frame in (table, table.to_pandas()):
        assert clickrank.load(store).predict(frame) == expected
