"""Each numbered folder holds what a release stored, from simulated rows. It is never rewritten."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

from clickrank.columns import BOOKKEEPING_PREFIX, Kind
from clickrank.serving.predictor import load
from clickrank.serving.runtime import ModelRuntime
from clickrank.store import open_store

SECOND = Path(__file__).with_name("2")


@pytest.fixture(params=sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_every_version_scores_explains_and_resumes_as_it_did(cli, stored):
    store, rows, scored = (
        ("--store", stored / "store"),
        stored / "next_day.jsonl",
        stored / "out.csv",
    )
    expected = json.loads((stored / "probabilities.json").read_text())
    assert [listed["version"] for listed in cli("versions", "--json", *store).json] == list(
        expected
    )
    for version, probabilities in expected.items():
        assert cli("promote", version, *store).code == 0
        assert cli("predict", rows, "-o", scored, *store).code == 0
        assert pl.read_csv(scored)["probability"][:8].to_list() == pytest.approx(probabilities)
        assert "a11" in {row["value"] for row in cli("weights", "--json", *store).json["weights"]}
        resumed = cli("train", rows, "--resume", *store)
        assert resumed.code == 0 or "--plain model" in resumed.err


def test_the_feedback_log_joins_as_it_did(cli, stored):
    assert cli("join", stored / "log", "-o", stored / "rows.parquet").code == 0
    rows = pl.read_parquet(stored / "rows.parquet").select("ad_id", "site", "tags", "click")
    assert rows.rows() == [
        ("007", "news", ["cats", "golf"], 1),
        ("a2", "news", ["cats", "golf"], 0),
    ]


def test_requests_score_as_files_did(stored):
    rows = list(map(json.loads, (stored / "next_day.jsonl").read_bytes().splitlines()[:8]))
    for version, probabilities in json.loads((stored / "probabilities.json").read_text()).items():
        model = load(stored / "store", version)
        assert model.predict(rows) == pytest.approx(probabilities)
        assert model.predict(pl.DataFrame(rows)) == pytest.approx(probabilities)


@pytest.mark.parametrize("stored", [SECOND], indirect=True, ids=["2"])
def test_the_second_example_has_all_that_its_format_added(stored):
    store, versions = open_store(stored / "store"), sorted((stored / "store/versions").iterdir())
    exact, streamed, resumed = (store.load(folder.name) for folder in versions)
    assert {Kind.TEXT, Kind.LIST, Kind.VECTOR} <= {field.kind for field in exact.recipe.fields}
    assert exact.recipe.derived and exact.embedding and resumed.embedding
    assert streamed.card["streamed"] and resumed.card["parent"] == exact.version
    assert ModelRuntime(exact).summary()["terms"][-1].startswith("(low-rank) (user)")
    absent_weights = exact.table[(exact.table["key"] != 0) & (exact.table["deviation"] == 0)]
    assert absent_weights["weight"].any()


@pytest.mark.parametrize("stored", [SECOND], indirect=True, ids=["2"])
def test_the_second_log_keeps_bids_scores_and_prices(cli, stored):
    assert cli("join", stored / "log", "-o", stored / "rows.parquet").code == 0
    money = [BOOKKEEPING_PREFIX + name for name in ("bid", "score", "price")]
    rows = pl.read_parquet(stored / "rows.parquet").select(money).rows()
    assert rows == [(2.0, 0.5, 1.5), (1.5, 0.375, 1.0)]
