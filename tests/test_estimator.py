import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import clickrank
from clickrank import ClickClassifier


@pytest.fixture(scope="module")
def log():
    random, rows = np.random.default_rng(0), 1500
    frame = pd.DataFrame(
        {
            "site": random.choice(["news", "mail", "games", None], rows),
            "ad_id": random.choice(["007", "7", "a9"], rows),
            "price": np.where(random.random(rows) < 0.1, np.nan, random.lognormal(size=rows)),
        }
    )
    log_odds = 2 * (frame.site == "news") + (frame.ad_id == "007") - 2
    return frame, pd.Series(random.random(rows) < 1 / (1 + np.exp(-log_odds)), name="clicked")


@pytest.fixture(scope="module")
def fitted(log):
    return ClickClassifier(search=False).fit(*log)


@pytest.mark.parametrize("options", [{}, {"plain": True, "l2": 1.0}])
def test_it_passes_scikit_learns_checks(options):
    check_estimator(ClickClassifier(**options), on_skip=None)


def test_every_kind_of_frame_gives_the_same_model(log, fitted):
    frame, clicks = log
    for other in (pl.from_pandas(frame), pa.table(frame), frame.astype({"site": "category"})):
        model = ClickClassifier(search=False).fit(other, clicks.to_numpy())
        assert_allclose(model.predict_proba(other), fitted.predict_proba(frame), atol=1e-6)


def test_it_fits_the_model_of_the_command_line(cli, log, fitted, tmp_path):
    frame, clicks = log
    frame.join(clicks).to_csv(tmp_path / "log.csv", index=False)
    assert cli("train", tmp_path / "log.csv", "--no-search", "--store", tmp_path / "s").code == 0
    record = {"site": "news", "ad_id": "007", "price": 1.5}
    expected = clickrank.load(tmp_path / "s").predict(record)
    assert fitted.predict_proba(pd.DataFrame([record]))[0, 1] == pytest.approx(expected, abs=1e-5)


def test_columns_match_by_name(log, fitted):
    frame = log[0]
    shuffled = frame[["price", "ad_id", "site"]].assign(extra=1)
    assert_array_equal(fitted.predict_proba(shuffled), fitted.predict_proba(frame))
    with pytest.raises(clickrank.ClickrankError, match="site"):
        fitted.predict(frame.drop(columns="site"))


def test_a_feature_may_be_named_like_the_label(log):
    frame = log[0].rename(columns={"site": "click"})
    model = ClickClassifier(search=False).fit(frame, np.where(log[1], "yes", "no"))
    assert model.model_.recipe.field("click")
    assert set(model.predict(frame)) == {"no", "yes"}


def test_a_weighted_plain_fit_in_a_pipeline_is_scikit_learns():
    random = np.random.default_rng(1)
    X, weights = random.normal(5, 3, (300, 4)), random.uniform(0, 2, 300)
    y = X[:, 0] + random.normal(0, 3, 300) > 6
    ours = make_pipeline(StandardScaler(), ClickClassifier(plain=True, l2=2))
    theirs = make_pipeline(StandardScaler(), LogisticRegression(C=0.5, tol=1e-10))
    ours.fit(X, y, clickclassifier__sample_weight=weights)
    theirs.fit(X, y, logisticregression__sample_weight=weights)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


def test_a_grid_search_finds_the_better_penalty(log):
    grid = GridSearchCV(
        ClickClassifier(search=False), {"l2": [1e4, 3]}, scoring="neg_log_loss", cv=2
    )
    assert grid.fit(*log).best_params_ == {"l2": 3}


def test_a_pickled_one_publishes_a_model_that_ranks(log, fitted, tmp_path):
    version = pickle.loads(pickle.dumps(fitted)).publish(tmp_path)
    model = clickrank.load(tmp_path)
    ranked = model.rank({"site": "news", "price": 1}, [{"id": "7"}, {"id": "007"}])
    assert (model.version, [ad["id"] for ad in ranked]) == (version, ["007", "7"])

    ClickClassifier(search=False).fit(*log).publish(tmp_path)
    assert clickrank.load(tmp_path).version == version
    promoted = ClickClassifier(search=False).fit(*log).publish(tmp_path, promote=True)
    assert clickrank.load(tmp_path).version == promoted


@pytest.mark.parametrize("is_pickled", [False, True])
def test_promotion_passes_the_gate(log, fitted, tmp_path, is_pickled):
    def publish(clicks):
        classifier = ClickClassifier(search=False).fit(frame, clicks)
        classifier = pickle.loads(pickle.dumps(classifier)) if is_pickled else classifier
        return classifier.publish(tmp_path, promote=True)

    frame, clicks = log
    live = fitted.publish(tmp_path)
    for ruined in (1 - clicks, clicks & (frame.index % 2 == 0), clicks.rename("sale")):
        with pytest.warns(UserWarning, match="does not recognise this log"):
            held = publish(ruined.rename(ruined.name or clicks.name))
        assert clickrank.load(tmp_path).version == live != held
    assert publish(clicks) == clickrank.load(tmp_path).version


def test_a_pickle_holds_no_rows(log):
    frame, clicks = log
    frame = frame.assign(email="someone@example.com")
    small, large = (
        pickle.dumps(
            ClickClassifier(search=False, ignore="email").fit(
                pd.concat([frame] * copies), pd.concat([clicks] * copies)
            )
        )
        for copies in (1, 20)
    )
    assert b"someone@example.com" not in small
    assert len(large) < 1.5 * len(small)


def test_the_public_names_are_few_and_load_lazily():
    assert dir(clickrank) == ["ClickClassifier", "ClickrankError", "Predictor", "load"]
    assert all(getattr(clickrank, name).__name__ == name for name in clickrank.__all__)
    assert not hasattr(clickrank, "missing")
    code = "import sys, clickrank; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
