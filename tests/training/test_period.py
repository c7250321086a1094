from functools import reduce
from operator import add

import numpy as np
import pytest

from clickrank.training.period import DAY, Period

HOURS = 1e9 + 3600 * np.arange(200.0)


@pytest.mark.parametrize("parts", [1, 2, 50])
def test_wild_and_missing_times_are_outside_however_the_rows_are_cut(parts):
    times = np.random.default_rng(0).permutation([*HOURS, 0, 5, 2.1e9, 1.1e9, np.nan])
    period = reduce(add, map(Period.of, np.array_split(times, parts)))
    assert (period.first, period.last) == (HOURS[0], HOURS[-1])
    assert period.covers(times).sum() == len(HOURS)


def test_many_rows_after_a_silence_are_not_wild():
    assert Period.of(np.append(HOURS, HOURS[:30] + 90 * DAY)).last == HOURS[29] + 90 * DAY


def test_without_a_time_there_is_no_first_or_last():
    period = Period.of(None) + Period.of(np.array([np.nan]))
    assert np.isnan([period.first, period.last]).all()
