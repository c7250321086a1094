"""Numbers that come from how two fields relate.

A new relation is a function here and a line in `factors.RELATIONS`.
"""

import numpy as np

from clickrank.compiled import Array, inlined, lean_kernel
from clickrank.features.factors import RELATIONS
from clickrank.features.hashing import MISSING
from clickrank.features.items import SEQUENCE, TRIPLES, count_of, first_of, part_of

HOURS, OVERLAP, SPELLING, HOLDS, RECENCY, DOT = range(len(RELATIONS))
HOUR_SECONDS = 3600


@lean_kernel
def relate(relation: int, left: Array, right: Array, items: Array, numbers: Array) -> None:
    """Fill in each row's number, or NaN. A side with a single cell has it in every row."""
    left_step, right_step = np.uint64(len(left) > 1), np.uint64(len(right) > 1)
    for row in range(len(numbers)):
        first, second = left[np.uint64(row) * left_step], right[np.uint64(row) * right_step]
        if relation == HOURS:
            numbers[row] = (_float(second) - _float(first)) / HOUR_SECONDS
        elif first == MISSING or second == MISSING:
            numbers[row] = np.nan
        elif relation == OVERLAP:
            numbers[row] = _share_found(first, second, items)
        elif relation == SPELLING:
            triples = part_of(first, TRIPLES, items), part_of(second, TRIPLES, items)
            numbers[row] = _share_found(*triples, items)
        elif relation == DOT:
            numbers[row] = _dot(first, second, items)
        else:
            count, place = _occurrences(part_of(first, SEQUENCE, items), second, items)
            numbers[row] = count if relation == HOLDS else place


@inlined
def _float(cell: np.uint64) -> float:
    return np.uint64(cell).view(np.float64)


@inlined
def _share_found(sought: np.uint64, among: np.uint64, items: Array) -> float:
    """The share of one span's codes that the other has. Both are sorted."""
    at, other, found = np.uint64(first_of(sought)), np.uint64(first_of(among)), 0
    end, other_end = at + np.uint64(count_of(sought)), other + np.uint64(count_of(among))
    while at < end and other < other_end:
        code, other_code = items[at], items[other]
        found += code == other_code
        at, other = at + np.uint64(code <= other_code), other + np.uint64(code >= other_code)
    return found / max(count_of(sought), 1)


@inlined
def _occurrences(sequence: np.uint64, code: np.uint64, items: Array) -> tuple[int, int]:
    """How often the code occurs, and its last place counted from the end; 0 if nowhere."""
    first, length, count, place = first_of(sequence), count_of(sequence), 0, 0
    for at in range(length):
        is_here = items[np.uint64(first + at)] == code
        count, place = count + is_here, max(place, (at + 1) * is_here)
    return count, length + 1 - place if count else 0


@inlined
def _dot(left: np.uint64, right: np.uint64, items: Array) -> float:
    first, other, total = np.uint64(first_of(left)), np.uint64(first_of(right)), 0.0
    for at in range(np.uint64(min(count_of(left), count_of(right)))):
        total += _float(items[first + at]) * _float(items[other + at])
    return total
