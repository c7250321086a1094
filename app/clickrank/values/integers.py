"""Columns of plainly written whole numbers, which are most of a log's labels and counts."""

import numpy as np
import pyarrow as pa

from clickrank.buffers import text_buffers
from clickrank.compiled import Array, inlined, kernel, load64, read_only
from clickrank.values.cells import as_floats, with_blanks

MINUS, ZERO = b"-0"
MOST_DIGITS = 15
"""A float holds these exactly."""
WORD = 8
EACH_BYTE = 0x0101010101010101
ZEROS, SIXES, HIGH_HALVES = (np.uint64(byte * EACH_BYTE) for byte in (ZERO, 6, 0xF0))
LEAST = np.array([np.nan, 0, *10 ** np.arange(1, MOST_DIGITS)])
"""By the count of its digits, the least that a number without a leading zero can be."""


def plain_integers(cells: pa.Array) -> Array | None:
    """As floats, with NaN for a blank.

    None if any cell is more than a sign and digits, has a leading zero, or is too long for a float.
    """
    if pa.types.is_integer(cells.type) and cells.type.bit_width <= 32:
        return as_floats(cells)
    if cells.type != pa.string():
        return None
    (data, offsets), values = text_buffers(cells), np.empty(len(cells))
    are_plain = _read(read_only(data), read_only(offsets), values)
    return with_blanks(values, cells) if are_plain else None


@kernel
def _read(data: Array, offsets: Array, values: Array) -> bool:
    for row in range(len(values)):
        start, end = offsets[row], offsets[row + 1]
        length, sign = end - start, 1.0
        is_plain, number = False, np.uint64(0)
        if end >= WORD and length <= WORD:
            is_plain, number = _short_number(load64(data, end - WORD), length)
        if not is_plain:
            if length > 1 and data[start] == MINUS:
                length, sign = length - 1, -1.0
            is_plain, number = _long_number(data, end - length, end)
        least, value = LEAST[min(length, MOST_DIGITS)], float(np.int64(number))
        if not is_plain or value < least:
            return False
        values[row] = sign * value + 0 * least  # NaN for a blank, with no branch.
    return True


@inlined
def _short_number(word: np.uint64, length: int) -> tuple[bool, np.uint64]:
    """Of the word's last `length` bytes, all at once: a loop would mispredict where it ends."""
    half = np.uint64(4 * (WORD - length))  # Two shifts, as one cannot move a whole word.
    digits = (word ^ ZEROS) >> half >> half << half << half
    pairs = (digits * np.uint64(10 << 8 | 1) >> np.uint64(8)) & np.uint64(0x00FF00FF00FF00FF)
    fours = (pairs * np.uint64(100 << 16 | 1) >> np.uint64(16)) & np.uint64(0x0000FFFF0000FFFF)
    are_digits = not (digits | digits + SIXES) & HIGH_HALVES
    return are_digits, fours * np.uint64(10_000 << 32 | 1) >> np.uint64(32)


@inlined
def _long_number(data: Array, start: int, end: int) -> tuple[bool, np.uint64]:
    is_plain, number = end - start <= MOST_DIGITS, np.uint64(0)
    for at in range(start, min(end, start + MOST_DIGITS)):
        digit = np.uint64(data[at] ^ ZERO)
        is_plain, number = is_plain and bool(digit <= 9), number * np.uint64(10) + digit
    return is_plain, number
