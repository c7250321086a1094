import numpy as np
import pytest

from clickrank.columns import ITEM_SEPARATOR
from clickrank.model.ranking import SPREAD, RowScorer, best_first
from clickrank.model.tables import TableScorer
from tests.servers import trained


@pytest.mark.parametrize(("size", "count"), [(0, 0), (5, 9), (300, 10), (3000, 3000), (3000, 1)])
def test_best_first_is_a_stable_sort(size, count):
    scores = np.random.default_rng(0).integers(20, size=size).astype(float)
    expected = sorted(range(size), key=lambda at: -scores[at])[:count]
    assert best_first(scores, count).tolist() == expected


def test_each_key_is_drawn_once_and_an_unseen_one_from_its_prior():
    model = trained().model
    scorer, cells = RowScorer(model), model.encoder.cells({"ad_id": ["x", "x", "y"]}, 3)
    plan = scorer.plan(frozenset([model.recipe.field_numbers["ad_id"]]))
    context = cells.values[:, :1].copy()
    draws = np.array(
        [scorer.log_odds(plan, context, cells, scorer.tally(), draw) for draw in range(1, 4000)]
    )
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
    scorer, cells = RowScorer(model), model.encoder.cells(ads, 6)
    context = model.encoder.cells({"site": ["news"], "device": ["tv"]}, 1).values
    rows, tally = cells._replace(values=cells.values.take(picks, axis=1)), scorer.tally()
    expected = scorer.log_odds(scorer.plan(fields), context, rows, tally, draw)
    table = TableScorer(scorer, fields, cells)
    found, counted = table.log_odds(cells._replace(values=context), np.array(picks, int), draw)
    assert found == pytest.approx(expected) and counted.tolist() == tally.tolist()
