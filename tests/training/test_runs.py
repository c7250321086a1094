"""Which rows the search keeps together."""

import numpy as np

from clickrank.training.search.groups import Groups
from clickrank.training.search.splits import runs_of

ROWS = 5000


def runs(values):
    return runs_of([Groups.of(values.astype(np.uint64), np.arange(ROWS, dtype=np.int32))], ROWS)


def test_neighbours_that_share_a_value_of_their_own_are_a_run():
    assert (runs(1 + np.arange(ROWS) // 5) == np.arange(ROWS) // 5).all()


def test_one_very_common_value_makes_no_runs():
    is_known = np.random.default_rng(0).random(ROWS) < 0.15
    assert (runs(1 + is_known * np.arange(ROWS)) == np.arange(ROWS)).all()
