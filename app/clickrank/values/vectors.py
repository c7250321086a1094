"""Vectors from text: numbers between any of the usual separators and brackets. Needs no Arrow."""

import re

import numpy as np

from clickrank.columns import ITEM_SEPARATOR
from clickrank.compiled import Array, inlined, kernel, read_only
from clickrank.values.limits import LARGEST_COMPONENT
from clickrank.values.spelling import PLACEHOLDER, TYPED

GAPS = f"[](){{}},;|^ \t\r\n\"'{ITEM_SEPARATOR}{TYPED}"
IS_GAP = np.isin(np.arange(256), list(GAPS.encode()))
BETWEEN = re.compile(f"[{re.escape(GAPS)}]+")
NO_NUMBERS = -1
"""The count of a text that holds something else."""
PLUS, MINUS, POINT, ZERO, NINE, LETTER_E = b"+-.09e"
LARGEST_EXPONENT = 300
POWERS = 10.0 ** np.arange(-LARGEST_EXPONENT, LARGEST_EXPONENT + 1)


def parse_vectors(data: Array, starts: Array, ends: Array, length: int) -> tuple[Array, Array]:
    """`vectors[row, dimension]` from spans of UTF-8, and how many numbers each span has.

    A row is NaN unless it has `length` numbers. One that says it has no value counts 0.
    """
    vectors, counts = read_vectors(read_only(data), read_only(starts), read_only(ends), length)
    for row in np.flatnonzero(counts == NO_NUMBERS).tolist():
        text = data[starts[row] : ends[row]].tobytes().decode(errors="replace")
        if all(re.fullmatch(PLACEHOLDER, word) for word in BETWEEN.split(text)):
            counts[row] = 0
    return vectors, counts


def are_faulty(counts: Array, length: int) -> Array:
    return (counts != 0) & (counts != length)


def vector_fault(count: int, length: int) -> str:
    if count == NO_NUMBERS:
        return f"is not a vector of {length:,} numbers between -1e15 and 1e15"
    return f"has a length of {count:,}, but this vector takes {length:,} numbers"


@kernel
def read_vectors(data: Array, starts: Array, ends: Array, length: int) -> tuple[Array, Array]:
    vectors, counts = np.empty((len(starts), length), np.float32), np.empty(len(starts), np.int64)
    for row in range(len(starts)):
        at, end, count = np.int64(starts[row]), np.int64(ends[row]), 0
        while at < end and count != NO_NUMBERS:
            if IS_GAP[data[at]]:
                at += 1
                continue
            number, at = _number(data, at, end)
            is_sound = abs(number) <= LARGEST_COMPONENT and (at == end or IS_GAP[data[at]])
            if is_sound and count < length:
                vectors[row, count] = number
            count = count + 1 if is_sound else NO_NUMBERS
        counts[row] = count
        for dimension in range(length if count != length else 0):
            vectors[row, dimension] = np.nan
    return vectors, counts


@inlined
def _number(data: Array, at: np.int64, end: np.int64) -> tuple[float, np.int64]:
    """The number that starts here, or NaN, and where it ends. Exact enough for single precision."""
    sign, first = _sign(data, at, end)
    digits, at = _digits(data, first, end, 0.0)
    figures, exponent = at - first, 0.0
    if at < end and data[at] == POINT:
        first = at + 1
        digits, at = _digits(data, first, end, digits)
        figures, exponent = figures + at - first, float(first - at)
    if at < end and data[at] | 32 == LETTER_E:
        direction, first = _sign(data, at + 1, end)
        power, at = _digits(data, first, end, 0.0)
        figures, exponent = figures * (at > first), exponent + direction * power
    place = int(min(max(exponent, -LARGEST_EXPONENT), LARGEST_EXPONENT)) + LARGEST_EXPONENT
    return sign * digits * POWERS[place] if figures else np.nan, at


@inlined
def _sign(data: Array, at: np.int64, end: np.int64) -> tuple[float, np.int64]:
    if at < end and (data[at] == MINUS or data[at] == PLUS):
        return -1.0 if data[at] == MINUS else 1.0, at + 1
    return 1.0, at


@inlined
def _digits(data: Array, at: np.int64, end: np.int64, value: float) -> tuple[float, np.int64]:
    while at < end and ZERO <= data[at] <= NINE:
        value, at = 10 * value + (data[at] - ZERO), at + 1
    return value, at
