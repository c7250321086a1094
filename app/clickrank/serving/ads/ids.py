"""Candidates' ids. Two ids are the same where two categories would be: 7, 7.0 and "7" are."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import cast

import numpy as np

from clickrank.compiled import Array, inlined, lean_kernel
from clickrank.errors import RequestError
from clickrank.features.hashing import category_code, has_exponent, text_end
from clickrank.features.records import HAS_NUL, JOIN, terminated
from clickrank.features.table import empty_table, find, find_in_turn
from clickrank.features.texts import Texts
from clickrank.values.categories import is_composed, normal_form

AdId = bytes | int | float
"""Text is in UTF-8."""
ENTRY = np.dtype([("key", "u8"), ("row", "i8")])
ABSENT = -1
LOAD = 0.25


class RepeatedIdError(RequestError):
    def __init__(self, row: int, keys: Array) -> None:
        first = np.argmax(keys == keys[row])
        message = f"candidate {first} has the same id: send each ad once"
        super().__init__(message, ("candidates", row, "id"))
        self.row = row


def as_sent(ids: Iterable[AdId]) -> list[str | int | float]:
    return [each.decode() if isinstance(each, bytes) else each for each in ids]


def id_texts(ids: Sequence[AdId]) -> Sequence[bytes]:
    return [each if type(each) is bytes else _number_text(each).encode() for each in ids]


def distinct_keys(ids: Sequence[AdId], normalize: bool = False) -> tuple[Array, Array]:
    """The key of each id, and an index of them. Repeats are an error.

    `normalize` is that of the model's ad id.
    """
    try:
        joined = JOIN(cast(Sequence[bytes], ids))
    except TypeError:
        joined = JOIN(id_texts(ids))
    data = terminated(joined, len(ids))
    keys, index = np.empty(len(ids), np.uint64), empty_table(ENTRY, len(ids), LOAD)
    indexed, end, has_floats = _index(data, keys, index)
    if normalize and (has_floats or not is_composed(joined)):
        return distinct_keys([normal_form(text.decode()).encode() for text in id_texts(ids)])
    if end == len(data) and indexed == len(ids):
        return keys, index
    for row, text in enumerate(id_texts(ids)):
        if b"\0" in text:
            raise RequestError(HAS_NUL, ("candidates", row, "id"))
    raise RepeatedIdError(indexed, keys)


def id_keys(ids: Sequence[AdId], normalize: bool) -> Array:
    """The keys that `distinct_keys` gives, of ids that may repeat."""
    with suppress(RequestError):
        return distinct_keys(ids, normalize)[0]  # The quicker way, and repeats are rare.
    texts = [text.decode() for text in id_texts(ids)]
    return np.maximum(Texts.of(list(map(normal_form, texts)) if normalize else texts).codes(), 1)


def index_of(keys: Array) -> Array:
    """An index of keys that were found in several goes. Repeats are an error."""
    index = empty_table(ENTRY, len(keys), LOAD)
    if (indexed := _insert(keys, index)) < len(keys):
        raise RepeatedIdError(indexed, keys)
    return index


@lean_kernel
def find_rows(keys: Array, index: Array, rows: Array) -> int:
    """Fill `rows` with each key's row in the index, or ABSENT. Returns how many are absent."""
    strangers = 0
    for at in range(len(keys)):
        entry = index[find_in_turn(index, keys, at)]
        rows[at] = entry["row"] if entry["key"] != 0 else ABSENT
        strangers += entry["key"] == 0
    return strangers


def _number_text(number: AdId) -> str:
    """With no exponent, as in a feature's text."""
    return str(number) if type(number) is int else format(Decimal(repr(number)), "f")


@lean_kernel
def _index(data: Array, keys: Array, index: Array) -> tuple[int, int, bool]:
    """Stops at a repeat. Returns the ids indexed, their bytes, and whether any is like 1e-05."""
    start, has_floats = 0, False
    for row in range(len(keys)):
        end = text_end(data, start)
        has_floats |= has_exponent(data, start, end)
        keys[row] = max(category_code(data, start, end), np.uint64(1))
        if not _is_added(index, keys[row], row):
            return row, start, has_floats
        start = end + 1
    return len(keys), start, has_floats


@lean_kernel
def _insert(keys: Array, index: Array) -> int:
    """Stops at a repeat. Returns how many keys are indexed."""
    for row in range(len(keys)):
        if not _is_added(index, keys[row], row):
            return row
    return len(keys)


@inlined
def _is_added(index: Array, key: np.uint64, row: int) -> bool:
    entry = index[find(index, key)]
    if entry["key"] != 0:
        return False
    entry["key"], entry["row"] = key, row
    return True
