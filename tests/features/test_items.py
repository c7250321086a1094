import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from clickrank.columns import ITEM_SEPARATOR, Kind
from clickrank.features.factors import Part
from clickrank.features.items import item_cells, moved_items, pair_codes, part_of, vector_cells
from clickrank.features.texts import Texts

NO_ITEMS = np.empty(0, np.uint64)
EVERY_PART = 2 ** len(Part) - 1
LISTS = st.lists(st.lists(st.sampled_from("abcdefghijklmnop"), max_size=40), min_size=1, max_size=5)


def cells_of(lists, items=NO_ITEMS):
    return item_cells(Kind.LIST, Texts.of(list(map(ITEM_SEPARATOR.join, lists))), EVERY_PART, items)


def read(cell, part, items):
    found = int(part_of(cell, int(part), items))
    if part in (Part.WHOLE, Part.LAST):
        return found
    return items[found >> 32 :][: found & 0xFFFFFFFF].tolist()


@given(LISTS)
def test_each_part_is_what_its_name_says(lists):
    cells, items = cells_of(lists)
    for cell, listed in zip(cells, lists, strict=True):
        codes = Texts.of(listed).codes()
        assert read(cell, Part.ITEMS, items) == sorted(set(codes.tolist()))
        assert read(cell, Part.SEQUENCE, items) == codes.tolist()
        assert read(cell, Part.PAIRS, items) == sorted(set(pair_codes(codes).tolist()))
        assert read(cell, Part.LAST, items) == (codes[-1] if listed else 0)
    wholes = {read(cell, Part.WHOLE, items) for cell in cells}
    assert len(wholes) == len(set(map(tuple, lists)))


@given(LISTS, LISTS)
def test_moved_cells_read_as_before(lists, others):
    (cells, source), (_, items) = cells_of(lists), cells_of(others)
    values = cells[None].copy()
    moved = moved_items(values, np.array([0]), source, items)
    assert moved[: len(items)].tolist() == items.tolist()
    for part in Part:
        assert [read(c, part, moved) for c in values[0]] == [read(c, part, source) for c in cells]


def test_a_vector_keeps_its_numbers_and_a_missing_one_has_none():
    cells, items = vector_cells(np.array([[0.5, -2], [np.nan, np.nan], [0, 3]]), NO_ITEMS)
    numbers = [np.array(read(cell, Part.ITEMS, items), np.uint64).view(float) for cell in cells]
    assert [each.tolist() for each in numbers] == [[0.5, -2], [], [0, 3]]
