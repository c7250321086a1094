import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.logs.forms import HEADER, records, saved, text

ROWS = records(120)


@pytest.fixture(scope="module")
def store(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("predict")
    pq.write_table(pa.Table.from_pylist(ROWS), folder / "log.parquet")
    ended = cli("train", folder / "log.parquet", "--no-search", "--store", folder / "store")
    assert ended.code == 0, ended.err
    return folder / "store"


@pytest.fixture
def predict(cli, store, tmp_path):
    """Scores the given content into out.csv, and returns the rows written."""

    def predict(*contents, store=store):
        paths = [saved(tmp_path, each, f"in{number}") for number, each in enumerate(contents)]
        ended = cli("predict", *paths, "-o", tmp_path / "out.csv", "--store", store)
        assert ended.code == 0, ended.err
        with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as out:
            return list(csv.DictReader(out))

    return predict


def probabilities(rows):
    return [float(row["probability"]) for row in rows]


def test_cells_come_out_as_they_went_in(predict):
    notes = ["=1+1", ' a, "b"\nc ', "", "007"]
    rows = [
        row | {"price": "1,672.60", "note": note} for row, note in zip(ROWS, notes, strict=False)
    ]
    written = predict(text(rows, [*HEADER, "note"]))
    assert all(0 < float(row.pop("probability")) < 1 for row in written)
    rows[0]["note"] = "'=1+1"  # So that a spreadsheet shows it, and does not run it.
    assert written == [{name: str(cell) for name, cell in row.items()} for row in rows]


def test_every_format_scores_alike_with_or_without_the_label(predict):
    unlabelled = [{name: row[name] for name in HEADER[-2::-1]} for row in ROWS]
    lines = "".join(json.dumps(row, default=str) + "\n" for row in ROWS)
    scored = probabilities(predict(text(ROWS), text(unlabelled, HEADER[-2::-1]), lines))
    assert len(set(scored)) > 20
    assert scored == scored[:120] * 3


def test_one_row_or_none(predict):
    assert probabilities(predict(text(ROWS[:1]))) == probabilities(predict(text(ROWS)))[:1]
    assert predict(text([])) == []


def test_an_earlier_probability_is_kept(predict):
    (row,) = predict(text([ROWS[0] | {"old": "0.5"}], [*HEADER, "Probability"]))
    assert row["previous_probability"] == "0.5" != row["probability"]


def test_a_file_without_header_may_lack_its_label(cli, predict, tmp_path):
    rows = [{name: row[name] for name in ("click", "price", "city")} for row in ROWS]
    path = saved(tmp_path, text(rows, None))
    assert cli("train", path, "--no-search", "--store", tmp_path / "store").code == 0
    bare = [{"price": row["price"], "city": row["city"]} for row in rows]
    scored = probabilities(predict(text(rows, None), text(bare, None), store=tmp_path / "store"))
    assert scored[:120] == scored[120:]


def test_json_keeps_its_types_where_they_agree(cli, store, tmp_path):
    extras = [{"user": {"id": 1}, "tags": ["a"]}, {"user": {"id": "b", "age": 3}, "tags": "b"}]
    rows = [row | extra for row, extra in zip(ROWS, extras, strict=False)]
    paths = [saved(tmp_path, json.dumps(row, default=str), str(row["price"])) for row in rows]
    assert cli("predict", *paths, "-o", tmp_path / "out.jsonl", "--store", store).code == 0
    first, second = map(json.loads, (tmp_path / "out.jsonl").read_bytes().splitlines())
    assert (first["price"], first["user"]) == (ROWS[0]["price"], {"id": "1", "age": None})
    assert second["tags"] == ["b"]


@pytest.mark.parametrize(
    ("content", "output", "message"),
    [
        (text(ROWS).replace("price", "cost"), "out.csv", "has no column 'price'"),
        (text(ROWS) + "2026-03-09,7,US,Paris,dear,1\n", "out.parquet", "line 122, column 'price'"),
        (text(ROWS), "log.csv", "never written over"),
    ],
    ids=["lacking", "bad", "over"],
)
def test_a_refusal_writes_nothing(cli, store, tmp_path, content, output, message):
    ended = cli("predict", saved(tmp_path, content), "-o", tmp_path / output, "--store", store)
    assert ended.code == 2 and message in ended.err
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content.encode()]


def test_bad_rows_are_left_out_and_counted(cli, store, tmp_path):
    path, out = saved(tmp_path, text(ROWS) + "x\n"), tmp_path / "out.parquet"
    ended = cli("predict", path, "-o", out, "--store", store, "--skip-bad-rows", "--json")
    assert (ended.json["rows"], ended.json["skipped"]) == (120, {"bad rows": 1})
    assert pq.read_table(out).column_names == [*HEADER, "probability"]
