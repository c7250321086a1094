import math

import numpy as np
import pytest

from clickrank.features.factors import Field
from clickrank.features.recipe import Recipe, Term
from clickrank.features.recipe_file import to_toml


def by_name(document):
    return {(row["term"], row["value"]): row for row in document["weights"]}


def importances(document):
    return {term["term"]: term["importance"] for term in document["terms"]}


def test_a_plain_model_reads_like_the_published_table(cli, train, shared_data):
    file = shared_data / "textbook/admissions.csv"
    store = train(file, "--plain", "--label", "admit", "--categorical", "rank")
    found = cli("weights", *store, "--json").json
    gpa, reference = by_name(found)["gpa", None], by_name(found)["rank", "1"]
    assert [found["intercept"], found["intercept_std_error"]] == pytest.approx(
        [-3.989979, 1.139951]
    )
    assert [gpa["weight"], gpa["std_error"]] == pytest.approx([0.804038, 0.331819], abs=1e-6)
    assert (gpa["p_value"], gpa["support"]) == (pytest.approx(0.015388, abs=1e-6), 400)
    assert (reference["weight"], reference["std_error"]) == (0, None)
    assert "-1.551464" in cli("weights", *store).out


def test_importance_does_not_depend_on_units(cli, train, plane):
    found = cli("weights", *train(plane, "--plain"), "--json").json
    income = by_name(found)["income", None]
    assert list(importances(found)) == ["income", "rate", "site"]
    assert importances(found)["income"] == pytest.approx(
        income["weight"] * plane.income.std(ddof=0)
    )
    assert income["odds_ratio"] == pytest.approx(math.exp(income["weight"]))
    assert income["low"] < 1 / 5000 < income["high"]


def test_a_numbers_resolutions_are_one_term(cli, train, plane, tmp_path):
    bins = {"2": (50_000,), "4": (40_000, 50_000, 60_000)}
    terms = [Term(factors=(f"income/{name}",)) for name in bins]
    recipe = Recipe(
        label="click", fields=[Field(name="income", kind="number", bins=bins)], terms=terms
    )
    (tmp_path / "recipe.toml").write_text(to_toml(recipe))
    store = train(plane, "--recipe", tmp_path / "recipe.toml")
    cli("predict", tmp_path / "log.csv", "-o", tmp_path / "scored.csv", *store)
    scores = np.loadtxt(tmp_path / "scored.csv", delimiter=",", skiprows=1, usecols=-1)
    spread = np.log(scores / (1 - scores)).std()
    assert importances(cli("weights", *store, "--json").json) == {
        "income": pytest.approx(spread, 1e-5)
    }


def test_json_lists_all_unless_told_otherwise(cli, train, sim_log):
    store = train(sim_log, "--no-search", "--cross", "interest:topic")
    found = cli("weights", *store, "--json").json
    assert len(found["weights"]) == sum(term["values"] for term in found["terms"]) > 4000
    chosen = cli("weights", *store, "--json", "--term", "Topic:interest", "--top", 3).json
    assert [row["term"] for row in chosen["weights"]] == ["interest:topic"] * 3
    assert cli("weights", *store, "--json", "--top", 0).json["weights"] == []
    assert len(cli("weights", *store).out.splitlines()) < 120
    assert "'site'" in cli("weights", *store, "--term", "sight").err


def test_zero_weights_are_hidden_and_values_stay_text(cli, train, plane):
    rows = plane.replace({"site": {"shop": "a\x1b[2J\u202eshop"}})
    store = train(rows, "--no-search", "--l1", 5)
    assert all(row["weight"] for row in cli("weights", *store, "--json").json["weights"])
    assert r"\x1b[2j\u202eshop" in cli("weights", *store).out.lower()
