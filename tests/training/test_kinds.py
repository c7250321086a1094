"""Texts, lists and vectors, from a file to what the commands and requests make of them."""

import numpy as np
import pandas as pd
import pytest

import clickrank
from clickrank.errors import RequestError
from clickrank.features.recipe_file import read_recipe
from clickrank.store import open_store
from clickrank.values.limits import MAX_ITEMS, MAX_VALUE_LENGTH

ROWS = 1500
WORDS = [first + second for first in ("ba", "ko", "mi", "tu") for second in "dfglmnprst"]


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    tastes = random.normal(0, 10, (ROWS, 4)).round(2)
    titles = [" ".join(random.choice([*WORDS, "free", "free"], 6)) for _ in range(ROWS)]
    log_odds = tastes[:, 0] / 10 + 2 * np.array(["free" in title for title in titles]) - 1
    return pd.DataFrame(
        {
            "item_id": random.choice(WORDS, ROWS),
            "title": titles,
            "history": ["^".join(random.choice(WORDS, 8)) for _ in range(ROWS)],
            "campaign": random.choice(["Spring|Video|DE", "Spring|Text|FR", "Fall|Video"], ROWS),
            "taste": [" ".join(map(str, taste)) for taste in tastes],
            "click": (random.random(ROWS) < 1 / (1 + np.exp(-log_odds))).astype(int),
        }
    )


def trained(cli, frame, folder, *options):
    frame.to_csv(folder / "log.csv", index=False)
    ended = cli("train", folder / "log.csv", "--no-search", "--store", folder / "store", *options)
    assert ended.code == 0, ended.err
    return open_store(folder / "store").load(None).recipe


@pytest.fixture(scope="module")
def store(cli, frame, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    trained(cli, frame, folder)
    return folder / "store"


def test_the_first_recipe(store):
    recipe = read_recipe(next(store.glob("versions/*/recipe.toml")))
    assert {term.factors[0]: term.penalty < 1 for term in recipe.terms} == {
        **dict.fromkeys(("title", "title/pairs", "history", "taste"), True),
        **dict.fromkeys(("item_id", "campaign", "campaign/whole"), False),
    }
    history, taste = recipe.field("history"), recipe.field("taste")
    assert (history.separator, history.fold_case) == ("^", recipe.field("item_id").fold_case)
    assert (taste.length, taste.scale) == (4, pytest.approx(1 / 20, rel=0.05))


def test_options_override(cli, frame, tmp_path):
    options = ("--categorical", "campaign", "--list", "title", "--text", "history,taste")
    kinds = [field.kind for field in trained(cli, frame, tmp_path, *options).fields]
    assert kinds == ["category", "list", "text", "category", "text"]
    ended = cli("train", tmp_path / "log.csv", "--text", "title", "--vector", "title")
    assert "both --text and --vector" in ended.err


def test_whole_numbers_are_a_vector_when_declared(frame):
    counts = pd.DataFrame({"counts": [[row % 7, row % 5, 9] for row in range(ROWS)]})
    estimator = clickrank.ClickClassifier(search=False, vectors="counts").fit(counts, frame.click)
    assert estimator.model_.recipe.field("counts").length == 3


def test_a_plain_model_takes_cells_whole(cli, frame, tmp_path):
    recipe = trained(cli, frame[["campaign", "click"]], tmp_path, "--plain")
    assert recipe.field("campaign").kind == "category"


@pytest.mark.parametrize(("name", "option"), [("title", "--text"), ("taste", "--vector")])
def test_a_leak_is_left_out(cli, frame, tmp_path, name, option):
    leaky = frame.assign(**{name: frame[name].where(frame.click == 1)})
    assert option in trained(cli, leaky, tmp_path).ignored[name]


@pytest.mark.parametrize(
    ("name", "value", "fault"),
    [
        ("taste", "1 2 3", "has a length of 3, but this vector takes 4"),
        ("taste", "[1, 2, 3, 4, 5]", "has a length of 5"),
        ("taste", "1 2 nan 4", "is not a vector of 4 numbers"),
        ("taste", "1 2 3 1e300", "is not a vector of 4 numbers"),
        ("history", "a^" * MAX_ITEMS + "a", "4,096 items"),
        ("title", "a" * (MAX_VALUE_LENGTH + 1), "100,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_files_and_requests_refuse_alike(cli, frame, store, tmp_path, name, value, fault):
    rows = frame[:3].copy()
    rows.loc[1, name] = value
    rows.to_csv(tmp_path / "bad.csv", index=False)
    ended = cli("evaluate", tmp_path / "bad.csv", "--store", store)
    assert f"line 3, column '{name}'" in ended.err
    assert fault in ended.err
    with pytest.raises(RequestError, match=rf"instances.1.*{name}.*{fault}"):
        clickrank.load(store).predict(rows.to_dict("records"))


def test_a_long_embedding_scores_alike_in_frames_and_requests(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(60, 1536)).astype(np.float32)
    rows = pd.DataFrame({"embedding": [None, *vectors[1:]]})
    estimator = clickrank.ClickClassifier(search=False).fit(rows, vectors[:, 0] > 0)
    estimator.publish(tmp_path)
    sent = clickrank.load(tmp_path).predict(rows.to_dict("records"))
    assert sent == pytest.approx(estimator.predict_proba(rows)[:, 1], rel=1e-6)


def test_an_explanation_shows_what_each_term_read(store):
    row = {"title": "Free " * 100, "campaign": "Fall|Video", "taste": [1, 2, 3.5, 4]}
    values = {term["term"]: term["value"] for term in clickrank.load(store).explain(row)["terms"]}
    assert values["title"] == "Free " * 40 + "..."
    assert values["campaign"] == values["campaign/whole"] == "Fall, Video"
    assert (values["taste"], values["history"]) == ("(4 numbers)", "(missing)")


def test_weights_name_the_words_and_measure_importance(cli, frame, store):
    listed = cli("weights", "--store", store, "--json").json
    assert next(row["value"] for row in listed["weights"] if row["term"] == "title") == "free"
    rows = frame[:300].drop(columns="click").to_dict("records")
    explained = map(clickrank.load(store).explain, rows)
    shares = pd.DataFrame({t["term"]: t["contribution"] for t in e["terms"]} for e in explained)
    importance = {term["term"]: term["importance"] for term in listed["terms"]}
    for name in ("title", "taste"):
        assert importance[name] == pytest.approx(shares[name].std(), rel=0.25)


def test_slices_and_the_report(cli, store, tmp_path):
    log = store.parent / "log.csv"
    slices = cli("evaluate", log, "--store", store, "--by", "campaign", "--json").json["slices"]
    assert {row["value"] for row in slices["campaign"]} >= {"spring", "video"}
    assert "is a vector" in cli("evaluate", log, "--store", store, "--by", "taste").err
    assert cli("report", log, "--store", store, "-o", tmp_path / "page.html").code == 0
    assert "title/pairs" in (tmp_path / "page.html").read_text()
