import numpy as np
import pytest

from clickrank.model.ranking import RowScorer, best_first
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
    variance = sum(1 / term.penalty for term in model.recipe.terms if "ad_id" in term.factors)
    assert (draws[:, 0] == draws[:, 1]).all()
    assert np.var(draws[:, 0] - draws[:, 2]) == pytest.approx(2 * variance, rel=0.1)
    assert draws.mean(axis=0) == pytest.approx(model.log_odds(cells), abs=0.1)
