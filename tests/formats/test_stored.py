"""Each numbered folder holds what a release stored, from simulated rows. It is never rewritten."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest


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
