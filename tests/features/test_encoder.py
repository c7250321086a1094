from datetime import UTC, datetime

import numpy as np
import pytest
import xxhash
from hypothesis import given
from hypothesis import strategies as st

from clickrank.columns import ITEM_SEPARATOR
from clickrank.features.bins import quantile_edges
from clickrank.features.encoder import Encoder
from clickrank.features.labels import code_label
from clickrank.features.recipe import Recipe

FIELDS = [
    {"name": "site", "kind": "category"},
    {"name": "tags", "kind": "bag"},
    {"name": "price", "kind": "number", "bins": {"4": [1, 2, 5]}},
    {"name": "slot", "kind": "number", "bins": {"2": [1.5]}, "default": 1},
    {"name": "time", "kind": "time"},
]


def encoder_of(*terms, **settings):
    terms = [{"factors": term.split(":")} for term in terms]
    return Encoder(Recipe(label="click", fields=FIELDS, terms=terms, **settings))


def keys_of(encoder, **columns):
    starts, keys, *_ = encoder.keys(encoder.cells(columns, len(next(iter(columns.values())))))
    return [row.tolist() for row in np.split(keys, starts[1:-1])]


def labels_of(encoder, **columns):
    codes = encoder.codes(encoder.cells(columns, len(next(iter(columns.values())))))
    return [
        [code_label(f, int(c)) for c in row] for f, row in zip(encoder.factors, codes, strict=True)
    ]


def documented_key(names, codes):
    key = xxhash.xxh64_intdigest("\0".join(names).encode())
    for code in codes:
        key ^= code
        key = (key ^ key >> 33) * 0xC2B2AE3D27D4EB4F % 2**64
        key = (key ^ key >> 29) * 0x165667B19E3779F9 % 2**64
        key ^= key >> 32
    return key


def test_keys_are_as_the_format_documents_them():
    news = xxhash.xxh64_intdigest(b"news")
    assert keys_of(encoder_of("site", "site:price/4"), site=["news"], price=[3.0]) == [
        [documented_key(["site"], [news]), documented_key(["price/4", "site"], [3, news])]
    ]


def test_bins_clamp_and_an_edge_belongs_to_the_bin_above():
    prices = [-1e300, 1, 1.9, 2, 5, 1e300, np.nan]
    assert labels_of(encoder_of("price/4"), price=prices) == [
        ["< 1", "1 to 2", "1 to 2", "2 to 5", ">= 5", ">= 5", "(missing)"]
    ]


def test_a_default_stands_in_for_a_missing_value():
    top, missing, lower = keys_of(encoder_of("slot/2"), slot=[1, np.nan, 2])
    assert top == missing != lower


def test_exact_numbers():
    assert labels_of(encoder_of("price/exact"), price=[0.0, -0.0, 7]) == [["0", "0", "7"]]


def test_hours_and_weekdays_follow_the_local_clock_through_summer_time():
    encoder = encoder_of("time/hour", "time/weekday", time_zone="America/New_York")
    times = [datetime(2026, month, 9, 2, 30, tzinfo=UTC).timestamp() for month in (1, 7)]
    assert labels_of(encoder, time=[*times, np.nan]) == [
        ["21:00", "22:00", "(missing)"],
        ["Thursday", "Wednesday", "(missing)"],
    ]


def test_a_bag_has_one_key_for_each_distinct_item():
    bags = [ITEM_SEPARATOR.join(bag) for bag in (["a", "b"], ["b", " a", "b", ""], ["a"], [])]
    both, again, one, empty = keys_of(encoder_of("tags:site"), tags=bags, site=["s"] * 4)
    assert both == again
    assert len(both) == 2
    assert set(one) < set(both)
    assert len(empty) == 1


def test_a_plain_number_has_a_key_only_where_it_is_missing():
    assert [len(row) for row in keys_of(encoder_of("price"), price=[2.0, np.nan])] == [0, 1]


@given(
    st.lists(
        st.tuples(st.floats(allow_infinity=False), st.integers(1, 9)), min_size=1, max_size=80
    ),
    st.integers(2, 16),
)
def test_weighted_edges_are_those_of_the_expanded_rows(rows, bins):
    numbers, counts = (np.array(column) for column in zip(*rows, strict=True))
    edges = quantile_edges(numbers, bins, counts.astype(float))
    assert edges == quantile_edges(np.repeat(numbers, counts), bins)
    assert len(edges) < bins
    assert list(edges) == sorted(set(edges))


def test_a_frequent_value_does_not_use_up_the_bins():
    edges = quantile_edges(np.concatenate([np.zeros(9000), np.arange(1.0, 1001)]), 11)
    assert edges == pytest.approx([0.5 + 100 * step for step in range(10)], abs=1)
