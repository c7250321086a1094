import numpy as np
import pytest

from clickrank.columns import ITEM_SEPARATOR
from clickrank.features.factors import Field
from clickrank.features.recipe import Recipe, Term
from clickrank.model.model import Scorer
from clickrank.model.scoring import weight_table
from clickrank.model.tables import TableScorer
from clickrank.model.terms.lookups import SPREAD
from clickrank.serving.ranking.order import best_first
from tests.servers import trained


@pytest.mark.parametrize(("size", "count"), [(0, 0), (5, 9), (300, 10), (3000, 3000), (3000, 1)])
def test_best_first_is_a_stable_sort(size, count):
    scores = np.random.default_rng(0).integers(20, size=size).astype(float)
    expected = sorted(range(size), key=lambda at: -scores[at])[:count]
    assert best_first(scores, count).tolist() == expected


def test_each_key_is_drawn_once_and_an_unseen_one_from_its_prior():
    model = trained().model
    cells = model.encoder.cells({"ad_id": ["x", "x", "y"]}, 3)
    varying = frozenset([model.recipe.field_numbers["ad_id"]])
    draws = np.array([model.score(cells, None, varying, draw)[0] for draw in range(1, 4000)])
    (alone,) = (term for term in model.recipe.terms if term.factors == ("ad_id",))
    variance = SPREAD**2 / alone.penalty  # site:ad_id adds none.
    assert (draws[:, 0] == draws[:, 1]).all()
    assert np.var(draws[:, 0] - draws[:, 2]) == pytest.approx(2 * variance, rel=0.1)
    assert draws.mean(axis=0) == pytest.approx(model.log_odds(cells), abs=0.1)


@pytest.mark.parametrize("picks", [[], [4, 1], [5, 0, 2, 3], [3, 1, 0, 5, 4, 2]])
@pytest.mark.parametrize("draw", [0, 9])
def test_a_table_scores_and_tallies_as_its_rows_would(picks, draw):
    model = trained().model
    ads = {
        "ad_id": ["1", "new", "3", "4", "newer", "6"],
        "topic": ["t0", "t1", "", "t9", "t9", "t2"],
        "tags": ["cats", "", f"cats{ITEM_SEPARATOR}rare", "golf", "rare", ""],
        "price": [3.5, np.nan, 9, 1, np.nan, 2],
    }
    fields = frozenset(model.recipe.field_numbers[name] for name in ads)
    cells = model.encoder.cells(ads, 6)
    context = model.encoder.cells({"site": ["news"], "device": ["tv"]}, 1).values
    rows = cells._replace(values=cells.values.take(picks, axis=1))
    expected, tally = model.score(rows, context, fields, draw)
    table = TableScorer(model, fields, cells)
    found, counted = table.score(cells._replace(values=context), np.array(picks, int), draw)
    assert found == pytest.approx(expected) and counted.tolist() == tally.tolist()


def test_a_row_counts_as_unseen_once_and_a_missing_value_never():
    model = trained().model
    tags = [f"rare{ITEM_SEPARATOR}rarer", "cats", ""]
    tally = model.tally(model.encoder.cells({"tags": tags, "ad_id": ["new", "", "1"]}, 3))
    for name in ("tags", "ad_id"):
        assert tally[:, model.recipe.field_numbers[name]].tolist() == [1, 1]


def test_huge_numbers_of_opposite_slopes_still_give_a_probability():
    recipe = Recipe(
        label="click",
        fields=[Field(name=name, kind="number") for name in "ab"],
        terms=[Term(factors=(name,)) for name in "ab"],
    )
    table = weight_table(np.empty(0, np.uint64), np.empty(0), np.empty(0))
    scorer = Scorer(recipe, 0.0, np.array([50.0, -50.0]), np.zeros(2), table)
    cells = scorer.encoder.cells({"a": [1e308, 0.1], "b": [1e308, 0.0]}, 2)
    assert scorer.log_odds(cells).tolist() == [0, 5]
    assert scorer.contributions(cells)[0].sum(axis=0).tolist() == [0, 5]
