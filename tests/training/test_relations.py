"""The search finds how texts, histories and vectors relate, from their raw values."""

import numpy as np
import polars as pl
import pytest

from clickrank.features.encoder import Encoder
from clickrank.features.factors import Derived, Field
from clickrank.features.recipe import Recipe, Term
from clickrank.simulation.shop import TRUE_WEIGHTS


@pytest.mark.parametrize(
    ("relation", "left", "right", "expected"),
    [
        ("overlap", ("text", "red shoes, Red hat"), ("text", "a red hat"), 2 / 3),
        ("overlap", ("list", "a\x1fb"), ("list", "c"), 0),
        ("spelling", ("text", "shoe"), ("text", "shoes"), 3 / 4),
        ("holds", ("list", "a\x1fb\x1fa\x1fc"), ("category", "a"), 2),
        ("recency", ("list", "a\x1fb\x1fa\x1fc"), ("category", "a"), 2),
        ("recency", ("list", "a\x1fb"), ("category", "z"), 0),
        ("recency", ("list", ""), ("category", "z"), np.nan),
        ("dot", ("vector", [1.0, -2.0]), ("vector", [0.5, 3.0]), -5.5),
        ("hours", ("time", 3600.0), ("time", 9000.0), 1.5),
    ],
)
def test_each_relation_has_its_documented_value(relation, left, right, expected):
    number = Derived(relation=relation, fields=("x", "y"), bins={"any": ()})
    fields = [
        Field(
            name=name,
            kind=kind,
            fold_case=kind == "text",
            **{"length": 2} if kind == "vector" else {},
        )
        for name, (kind, _) in zip("xy", (left, right), strict=True)
    ]
    terms = [Term(factors=(f"{number.name}/any",))]
    encoder = Encoder(Recipe(label="click", fields=fields, derived=[number], terms=terms))
    cells = encoder.cells({"x": [left[1]], "y": [right[1]]}, 1)
    assert encoder.derive(number, cells) == pytest.approx([expected], nan_ok=True)


def test_raw_values_gain_what_hand_made_features_do_on_new_ads(bench):
    past, later = bench.folder / "past.parquet", bench.folder / "later.parquet"
    shop = "--shop", "--ad-lifetime", 2, "--rows", 25_000
    assert bench.cli("simulate", past, *shop).code == 0
    assert bench.cli("simulate", later, *shop, "--seed", 1, "--start", "2026-01-20").code == 0
    rows, names = pl.read_parquet(later), {name: name[11:] for name in TRUE_WEIGHTS}
    hand_made = bench.train(
        pl.read_parquet(past).select(*names, "position", "click").rename(names), "--plain"
    )
    rate = rows["click"].mean()
    base = -rate * np.log(rate) - (1 - rate) * np.log1p(-rate)
    attainable = base - bench.log_loss(rows.rename(names), hand_made)
    assert base - bench.log_loss(rows, bench.train(past)) > 0.85 * attainable


def test_variants_of_one_story_do_not_teach_each_other(bench):
    """Each story has several rows side by side, and the next stories will be new."""
    random = np.random.default_rng(0)
    rates = 1 / (1 + np.exp(4 - random.normal(0, 0.7, 1500)))
    story = np.arange(1500).repeat(random.integers(2, 7, 1500))
    log = pl.DataFrame({"story_id": story, "n": 3000, "click": random.binomial(3000, rates[story])})
    trained = bench.train(log, "--impressions", "n")
    new = bench.predict(pl.DataFrame({"story_id": ["new"]}), trained)
    assert new == pytest.approx(rates[story].mean(), rel=0.05)
    assert trained["held_out"].startswith("runs of rows")
