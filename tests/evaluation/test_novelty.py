import numpy as np
import pandas as pd
import pytest


def write_log(path, column, ads, rows=3000, seed=0, strength=1.0):
    random = np.random.default_rng(seed)
    ad = random.choice(ads, rows)
    rate = 0.3 + strength * 0.2 * np.cos(ad)
    devices = random.choice(["phone", "desktop"], rows)
    clicks = (random.random(rows) < rate).astype(int)
    log = pd.DataFrame({"device": devices, column: [f"a{n}" for n in ad], "click": clicks})
    log.to_csv(path, index=False)
    return path


@pytest.mark.parametrize("column", ["ad_id", "headline"])
def test_evaluate_and_the_report_tell_new_rows_from_known(cli, tmp_path, column):
    store = "--store", tmp_path / "store"
    cli("train", write_log(tmp_path / "train.csv", column, range(30)), "--no-search", *store)
    later = write_log(tmp_path / "later.csv", column, range(20, 50), seed=1)
    log = pd.read_csv(later)
    log.loc[:99, column] = None
    log.to_csv(later, index=False)
    cli("predict", later, "-o", tmp_path / "scored.csv", *store)
    scored = pd.read_csv(tmp_path / "scored.csv").dropna()
    is_new = scored[column].str[1:].astype(int) >= 30

    found = cli("evaluate", later, "--json", *store).json["novelty"]
    cli("report", later, "-o", tmp_path / "report.html", *store)
    texts = [
        cli("evaluate", later, *store).out,
        cli("evaluate", later, "--against", "live", *store).out,
        (tmp_path / "report.html").read_text(),
    ]
    assert found["field"] == column
    for side, rows in {"new": scored[is_new], "known": scored[~is_new]}.items():
        calibration = rows.probability.sum() / rows.click.sum()
        assert found[side]["rows"] == len(rows)
        assert found[side]["calibration"] == pytest.approx(calibration)
        for expected in (f"{side} {column}", f"{calibration:.4f}", f"{len(rows):,} rows"):
            assert all(expected in text for text in texts)


def test_train_counts_the_held_out_rows_whose_ads_were_new(cli, tmp_path):
    path = write_log(tmp_path / "log.csv", "ad_id", range(30))
    log = pd.read_csv(path).assign(time=1_767_571_200 + 60 * np.arange(3000))
    log.loc[2800:, "ad_id"] += "-new"
    log.to_csv(path, index=False)
    options = "--no-search", "--negative-rate", 0.5, "--store", tmp_path / "store"
    summary = cli("train", path, "--json", *options).json
    figures = summary["figures"]
    new, known = figures["novelty"]["new"], figures["novelty"]["known"]
    assert (new["rows"], known["rows"]) == (200, figures["rows"] - 200)
    predicted = new["predicted_clicks"] + known["predicted_clicks"]
    assert predicted / figures["clicks"] == pytest.approx(figures["calibration"])


@pytest.mark.parametrize("strength", [0, 1])
def test_the_summary_says_when_a_model_is_no_better_than_the_base_rate(cli, tmp_path, strength):
    path = write_log(tmp_path / "log.csv", "ad_id", range(30), strength=strength)
    ended = cli("train", path, "--no-search", "--store", tmp_path / "text")
    summary = cli("train", path, "--no-search", "--json", "--store", tmp_path / "json").json
    assert "new ad_id" in ended.out + ended.err
    assert ("no better than the base rate" in ended.out + ended.err) == (not strength)
    assert summary["beats_base_rate"] is bool(strength)
