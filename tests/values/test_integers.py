import re

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from clickrank.values.integers import plain_integers

WHOLE = st.integers(1, 15).flatmap(lambda digits: st.integers(1 - 10**digits, 10**digits - 1))
PLAIN = st.one_of(st.none(), st.just(""), WHOLE.map(str))


@given(st.lists(PLAIN), st.integers(0, 3))
def test_whole_numbers_are_read_exactly(cells, skipped):
    expected = [float(cell) if cell else np.nan for cell in cells[skipped:]]
    np.testing.assert_array_equal(plain_integers(pa.array(cells, pa.string())[skipped:]), expected)


@given(st.lists(PLAIN), st.text("0019-+. e/:é", min_size=1, max_size=18))
def test_any_other_cell_is_left_to_the_general_reader(cells, odd):
    is_plain = re.fullmatch(r"-?(0|[1-9]\d{0,14})", odd)
    assert (plain_integers(pa.array([*cells, odd], pa.string())) is not None) == bool(is_plain)


def test_a_null_is_missing_whatever_digits_lie_under_it():
    _, offsets, data = pa.array(["12", "34", "56", "78"]).buffers()
    cells = pa.Array.from_buffers(pa.string(), 4, [pa.py_buffer(bytes([0b1011])), offsets, data])
    np.testing.assert_array_equal(plain_integers(cells[1:]), [34, np.nan, 78])
