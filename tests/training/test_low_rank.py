"""On a simulated log in which users' tastes meet ads' traits, and few pairs occur twice."""

import math
import shutil

import numpy as np
import polars as pl
import pytest

from clickrank.errors import DamagedVersionError
from clickrank.model.embedding import NAME
from clickrank.model.explain import shares
from clickrank.model.files import VECTORS, load_model
from clickrank.model.tables import TableScorer
from clickrank.store import open_store

USERS, ADS, ROWS = 200, 200, 30_000
TASTES, TRAITS = np.random.default_rng(0).normal(size=(2, 400, 3))
QUALITIES = np.random.default_rng(1).normal(0, 0.5, 400)
LIKED = np.argsort(-TASTES @ TRAITS[:ADS].T)[:, :40]


def write_log(path, seed, rows=ROWS, first_ad=0, strength=0.8):
    random = np.random.default_rng(seed)
    users, ads = random.integers(USERS, size=rows), first_ad + random.integers(ADS, size=rows)
    log_odds = strength * (TASTES[users] * TRAITS[ads]).sum(axis=1) + QUALITIES[ads] - 1.5
    histories = LIKED[users[:, None], random.integers(40, size=(rows, 5))]
    columns = {
        "click": (random.logistic(size=rows) < log_odds).astype(int),
        "user": [f"u{user}" for user in users],
        "history": ["|".join(f"h{ad}" for ad in history) for history in histories],
        "ad_id": [f"a{ad}" for ad in ads],
        "brand": [f"b{ad % 7}" for ad in ads],
    }
    pl.DataFrame(columns).write_csv(path)
    return path


@pytest.fixture(scope="module")
def folder(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tastes")
    write_log(folder / "later.csv", 2)
    write_log(folder / "new.csv", 3, first_ad=ADS)
    ended = cli("train", write_log(folder / "log.csv", 1), "--store", folder / "store")
    assert ended.code == 0, ended.err
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return open_store(str(folder / "store")).load(None)


@pytest.fixture(scope="module")
def recipe(folder, model):
    return folder / "store/versions" / model.version / "recipe.toml"


def evaluated(cli, log, store):
    return cli("evaluate", log, "--store", store, "--json").json


def cells_of(model, **columns):
    return model.encoder.cells(columns, len(next(iter(columns.values()))))


def test_the_sides_are_found_and_the_term_gains(cli, folder, model):
    assert set(model.recipe.low_rank.right) == {"ad_id", "brand"}
    assert "history" in model.recipe.low_rank.left
    figures = evaluated(cli, folder / "later.csv", folder / "store")
    assert figures["normalized_entropy"] < 0.87
    assert model.card["figures"]["normalized_entropy"] < 0.89
    assert figures["calibration"] == pytest.approx(1, abs=0.05)


def test_new_ads_are_calibrated(cli, folder):
    figures = evaluated(cli, folder / "new.csv", folder / "store")
    assert figures["calibration"] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("field", ["user", "history", "ad_id", "brand"])
def test_an_absent_field_keeps_the_mean(folder, model, field):
    rows = pl.read_csv(folder / "later.csv")
    rows = rows.with_columns(pl.col("history").str.replace_all("|", "\x1f", literal=True))
    columns = rows.drop("click", field).to_dict(as_series=False)
    mean = model.probabilities(cells_of(model, **columns)).mean()
    assert mean == pytest.approx(rows["click"].mean(), rel=0.05)


def test_the_term_is_one_part_of_an_exact_sum(model):
    row = cells_of(model, user=["u1"], history=["h1\x1fh2"], ad_id=["a3"], brand=["b3"])
    parts = {share.term: share for share in shares(model, row, {})}
    total = math.fsum(share.contribution for share in shares(model, row, {}))
    assert model.intercept + total == pytest.approx(model.log_odds(row)[0], abs=1e-12)

    _, keys, factors, values = model.side_encoder.keys(row)
    places = {key: at for at, key in enumerate(model.embedding.entries["key"].tolist())}
    vectors = model.embedding.vectors[[places[key] for key in keys.tolist()]] * values[:, None]
    is_left = factors < len(model.recipe.low_rank.left)
    left, right = vectors[is_left].sum(axis=0), vectors[~is_left].sum(axis=0)
    by_hand = model.embedding.blend.scale * (left[0] + right[0] + left[1:] @ right[1:])
    assert parts[NAME].contribution == pytest.approx(by_hand, abs=1e-5)


@pytest.mark.parametrize("fields", [("ad_id", "brand"), ("ad_id",), ("ad_id", "history")])
@pytest.mark.parametrize("picks", [[3, 299, 7], range(300)])
def test_a_table_scores_as_whole_rows_do(model, fields, picks):
    ads = {
        "ad_id": [f"a{ad}" for ad in range(300)],
        "brand": [f"b{ad % 7}" for ad in range(300)],
        "history": [f"h{ad}\x1fh1" for ad in range(300)],
    }
    ads = {name: ads[name] for name in fields}
    context = {"user": ["u5"], "history": ["h8\x1fh9"], "brand": ["b1"]}
    numbers = frozenset(at for at, field in enumerate(model.recipe.fields) if field.name in fields)
    table = TableScorer(model, numbers, cells_of(model, **ads))
    whole = cells_of(model, **{name: value * 300 for name, value in context.items()} | ads)
    scores = table.score(cells_of(model, **context), np.array(picks))[0]
    np.testing.assert_allclose(scores, model.log_odds(whole)[list(picks)], atol=1e-12)


def test_weights_and_the_report_name_the_term(cli, folder, model, tmp_path):
    listed = cli("weights", "--store", folder / "store", "--json").json
    assert listed["terms"][0]["term"] == NAME
    assert listed["intercept"] == pytest.approx(model.intercept, abs=1e-6)
    assert cli("report", "--store", folder / "store", "-o", tmp_path / "page.html").code == 0
    assert "The low-rank term" in (tmp_path / "page.html").read_text()


def test_altered_vectors_are_refused(recipe, tmp_path):
    copy = shutil.copytree(recipe.parent, tmp_path / "version")
    np.save(copy / VECTORS, 2 * np.load(copy / VECTORS))
    with pytest.raises(DamagedVersionError, match=VECTORS):
        load_model(copy)


def test_resuming_learns_new_ads_and_keeps_the_old(cli, folder, tmp_path):
    store = shutil.copytree(folder / "store", tmp_path / "store")
    before = evaluated(cli, folder / "later.csv", store)["log_loss"]
    resumed = cli("train", folder / "new.csv", "--resume", "--store", store, "--json").json
    assert cli("promote", resumed["version"], "--store", store).code == 0
    old = evaluated(cli, folder / "later.csv", store)
    new = evaluated(cli, write_log(tmp_path / "more.csv", 4, first_ad=ADS), store)
    assert old["log_loss"] < 1.01 * before
    assert new["normalized_entropy"] < 0.89
    assert [old["calibration"], new["calibration"]] == pytest.approx([1, 1], abs=0.05)


def test_a_stream_of_sampled_non_clicks_has_the_term(cli, folder, recipe, tmp_path):
    rows = pl.read_csv(folder / "log.csv").with_row_index()
    rows = rows.filter((pl.col("click") == 1) | (pl.col("index") % 2 == 0)).drop("index")
    rows.write_csv(tmp_path / "half.csv")
    options = "--recipe", recipe, "--solver", "ftrl", "--negative-rate", 0.5, "--json"
    summary = cli("train", tmp_path / "half.csv", "--store", tmp_path / "store", *options).json
    assert summary["streamed"]
    assert summary["low_rank"]
    figures = evaluated(cli, folder / "later.csv", tmp_path / "store")
    assert figures["normalized_entropy"] < 0.9
    assert figures["calibration"] == pytest.approx(1, abs=0.05)


def test_a_term_that_gains_nothing_is_left_out(cli, recipe, tmp_path):
    log = write_log(tmp_path / "log.csv", 5, strength=0)
    summary = cli("train", log, "--recipe", recipe, "--store", tmp_path / "store", "--json").json
    assert not summary["low_rank"]
    assert any("low-rank term is left out" in note for note in summary["notes"])
