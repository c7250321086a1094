"""A request's texts, lists and vectors, read in one call by the kernels that files use.

A field is left to Python if one of its values is wrong, or may not be in its normal form.
"""

from typing import Any

import numpy as np

from clickrank.columns import ITEM_SEPARATOR, Kind
from clickrank.compiled import Array, kernel
from clickrank.features.encoder import Encoder
from clickrank.features.hashing import fold_case, has_exponent
from clickrank.features.items import pack_items, pack_vectors
from clickrank.features.texts import SEPARATOR, beyond_ascii, hash_spans, split_items
from clickrank.features.words import split_words
from clickrank.values.limits import MAX_ITEMS
from clickrank.values.vectors import read_vectors

KINDS = (Kind.TEXT, Kind.LIST, Kind.VECTOR)
TEXT, LIST, VECTOR = range(len(KINDS))
ITEM_FIELD = np.dtype(
    [(name, "i8") for name in ("number", "kind", "folds", "separator", "length", "parts")]
)
BRACKET = ord("[")


def item_fields(encoder: Encoder) -> Array:
    """How `read_items` reads each field that has items."""
    fields = [
        (
            number,
            KINDS.index(field.kind),
            field.fold_case,
            ord(field.separator or ITEM_SEPARATOR),
            field.length or 1,
            encoder.parts[number],
        )
        for number, field in enumerate(encoder.recipe.fields)
        if field.has_items
    ]
    return np.array(fields, ITEM_FIELD)


@kernel
def read_items(
    data: Array, left: Array, fields: Array, values: Array, items: Array
) -> tuple[Array, int]:
    """Fill the cells that `left` lists by (start, end, field, row), changing `data` on the way.

    Returns `items` with theirs added, and how many cells are now at the top of `left`, unread.
    """
    count = len(left)
    for field in fields:
        own = _of_field(left[:count], field["number"])
        starts, ends, rows = own[0], own[1], own[2]
        if not len(rows):
            continue
        if field["kind"] == VECTOR:
            cells, items = _vector_cells(data, starts, ends, field["length"], items)
        else:
            cells, items = _item_cells(data, starts, ends, field, items)
        for at, cell in enumerate(cells):
            values[field["number"], rows[at]] = cell
        count = _drop(left[:count], field["number"]) if len(cells) else count
    return items, count


@kernel
def _of_field(left: Array, number: int) -> Array:
    own, count = np.empty((3, len(left)), np.int32), 0
    for start, end, field, row in left:
        own[0, count], own[1, count], own[2, count] = start, end, row
        count += field == number
    return own[:, :count].copy()


@kernel
def _drop(left: Array, number: int) -> int:
    count = 0
    for cell in left:
        if cell[2] != number:
            for at in range(len(cell)):
                left[count, at] = cell[at]
            count += 1
    return count


@kernel
def _vector_cells(
    data: Array, starts: Array, ends: Array, length: int, items: Array
) -> tuple[Array, Array]:
    vectors, counts = read_vectors(data, starts, ends, length)
    for count in counts:
        if count not in (0, length):
            return np.empty(0, np.uint64), items
    return pack_vectors(vectors, items)


@kernel
def _item_cells(
    data: Array, starts: Array, ends: Array, field: Any, items: Array
) -> tuple[Array, Array]:
    is_list, unread = field["kind"] == LIST, (np.empty(0, np.uint64), items)
    for text, is_odd in enumerate(beyond_ascii(data, starts, ends)):
        start, end, separators = int(starts[text]), int(ends[text]), 0
        for at in range(start, end if is_list else start):
            data[at] = SEPARATOR if data[at] == field["separator"] else data[at]
            separators += data[at] == SEPARATOR
        if is_odd or (is_list and data[start] == BRACKET) or separators >= MAX_ITEMS:
            return unread
        if field["folds"]:
            fold_case(data, start, end)
    if is_list:
        firsts, lasts, rows = split_items(data, starts, ends)
    else:
        firsts, lasts, rows = split_words(data, starts, ends)
    for at in range(len(rows) if is_list else 0):
        if has_exponent(data, int(firsts[at]), int(lasts[at])):
            return unread
    codes = np.empty(len(firsts), np.uint64)
    hash_spans(data, firsts, lasts, codes)
    return pack_items(codes, rows, data, firsts, lasts, len(starts), field["parts"], items)
