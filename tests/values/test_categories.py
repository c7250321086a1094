import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clickrank.columns import ITEM_SEPARATOR
from clickrank.values.categories import (
    MOST_SWELLING,
    joined_list,
    normal_form,
    plain_form,
    text_of,
)

items = st.text(max_size=8) | st.integers() | st.floats(allow_nan=False, allow_infinity=False)


@given(st.lists(items, max_size=8), st.sampled_from([repr, ascii, json.dumps]))
def test_a_written_list_has_its_items(values, write):
    assert joined_list(write(values)) == text_of(values)


@pytest.mark.parametrize("text", ["[007]", "['a', 1.2.3]", "[--1]", r"['\x1']", r"['\ud800']"])
def test_what_is_no_list_stays_one_item(text):
    assert joined_list(text) == text


@given(st.text(max_size=8) | st.sampled_from(["محمد \ufdfa قال " * 20, "한국어" * 500 + "\uff21"]))
def test_ordinary_text_is_in_nfkc(text):
    expected = unicodedata.normalize("NFKC", text)
    assert plain_form(text) == expected.replace("\u2019", "'").replace("\u02bc", "'")


@pytest.mark.parametrize("text", ["\ufdfa" * 1000, "\ufdfa\u0301" * 1000, "\u3315" * 1000])
def test_ligatures_do_not_swell_a_text(text):
    plain = plain_form(text)
    assert len(plain) <= len(text.encode()) + MOST_SWELLING
    assert unicodedata.normalize("NFKC", text).startswith(plain[:-1])


def test_vast_floats_do_not_swell_a_list():
    assert normal_form("1e+300") == "1" + "0" * 300
    small, vast = (ITEM_SEPARATOR.join([item] * 100) for item in ("1e-05", "1e+300"))
    assert normal_form(small) == ITEM_SEPARATOR.join(["0.00001"] * 100)
    assert normal_form(vast) == joined_list(json.dumps([1e300] * 100)) == vast
