"""From a category's UTF-8 bytes to its 64-bit code: trim, drop a fraction of zeros, XXH64.

Stored models depend on every bit of this, and tests pin it to the reference XXH64.
"""

import numpy as np

from clickrank.compiled import Array, inlined, load32, load64

MISSING = np.uint64(0)

PRIME_1 = np.uint64(0x9E3779B185EBCA87)
PRIME_2 = np.uint64(0xC2B2AE3D27D4EB4F)
PRIME_3 = np.uint64(0x165667B19E3779F9)
PRIME_4 = np.uint64(0x85EBCA77C2B2AE63)
PRIME_5 = np.uint64(0x27D4EB2F165667C5)

SPACE, MINUS, POINT, ZERO, NINE, PLUS, LETTER_E = b" -.09+e"


def _lower_case() -> Array:
    """Each code point's lower case, where that takes as many bytes, up to the last alphabets."""
    table = np.arange(0x2000, dtype=np.uint16)
    for point in range(len(table)):
        lower = chr(point).upper().lower()
        if len(lower) == 1 and len(lower.encode()) == len(chr(point).encode()):
            table[point] = ord(lower)
    return table


LOWER_CASE = _lower_case()


@inlined
def category_code(data: Array, start: int, end: int) -> np.uint64:
    """The code of the category in `data[start:end]`; MISSING if it is blank."""
    if start >= end or _may_change(data, start, end):
        start, end = category_span(data, start, end)
    return xxh64(data, start, end) if start < end else MISSING


@inlined
def category_span(data: Array, start: int, end: int) -> tuple[int, int]:
    """What is left of a category without padding and, if it is a whole number, without `.0`."""
    while start < end and _is_padding(data, start, end):
        start += 1 + (data[start] >= 0xC0) + (data[start] >= 0xE0)
    last = end - 1
    while last > start:
        if data[last] & 0xC0 != 0x80:  # A character starts here.
            if not _is_padding(data, last, end):
                break
            end = last
        last -= 1
    point = end - 1
    while point > start and data[point] == ZERO:
        point -= 1
    if start < point < end - 1 and data[point] == POINT and _is_integer(data, start, point):
        end = point
    return start, end


@inlined
def has_exponent(data: Array, start: int, end: int) -> bool:
    """Whether this text ends as 1e-05 does, and so may have another normal form."""
    while start < end and data[np.uint64(end - 1)] <= SPACE:
        end -= 1
    return end - start >= 4 and (
        _follows_e(data, end - 2) or _follows_e(data, end - 3) or _follows_e(data, max(end - 4, 1))
    )


@inlined
def starts_exponent(letter: int, sign: int) -> bool:
    return (letter | 32 == LETTER_E) & ((sign == MINUS) | (sign == PLUS))


@inlined
def text_end(data: Array, start: int) -> int:
    """Where the text that starts here meets a zero byte, which it must."""
    end = start
    while data[np.uint64(end)] != 0:
        end += 1
    return end


@inlined
def fold_case(data: Array, start: int, end: int) -> None:
    """Lower the letters of `data[start:end]` in place."""
    for at in range(start, end):
        lead = np.int64(data[at])
        if lead < 0x80:
            data[at] = LOWER_CASE[lead]
        elif 0xC0 <= lead < 0xE0 and at + 1 < end:
            point = LOWER_CASE[(lead & 0x1F) << 6 | data[at + 1] & 0x3F]
            data[at], data[at + 1] = 0xC0 | point >> 6, 0x80 | point & 0x3F
        elif lead == 0xE1 and at + 2 < end:
            point = LOWER_CASE[0x1000 | (data[at + 1] & 0x3F) << 6 | data[at + 2] & 0x3F]
            data[at + 1], data[at + 2] = 0x80 | point >> 6 & 0x3F, 0x80 | point & 0x3F


@inlined
def xxh64(data: Array, start: int, end: int) -> np.uint64:
    """XXH64 of `data[start:end]`, with seed 0."""
    state, at = PRIME_5, start
    if end - start >= 32:
        at = end - (end - start) % 32
        state = _stripes(data, start, at)
    state += np.uint64(end - start)
    while at + 8 <= end:
        state = _rotate(state ^ _round(MISSING, load64(data, at)), 27) * PRIME_1 + PRIME_4
        at += 8
    if at + 4 <= end:
        state = _rotate(state ^ load32(data, at) * PRIME_1, 23) * PRIME_2 + PRIME_3
        at += 4
    while at < end:
        state = _rotate(state ^ np.uint64(data[np.uint64(at)]) * PRIME_5, 11) * PRIME_1
        at += 1
    return avalanche(state)


@inlined
def avalanche(state: np.uint64) -> np.uint64:
    """XXH64's last step: a bijection in which every bit affects every other."""
    state = (state ^ state >> np.uint64(33)) * PRIME_2
    state = (state ^ state >> np.uint64(29)) * PRIME_3
    return state ^ state >> np.uint64(32)


@inlined
def _stripes(data: Array, start: int, end: int) -> np.uint64:
    a, b, c, d = PRIME_1 + PRIME_2, PRIME_2, MISSING, MISSING - PRIME_1
    for at in range(start, end, 32):
        a, b = _round(a, load64(data, at)), _round(b, load64(data, at + 8))
        c, d = _round(c, load64(data, at + 16)), _round(d, load64(data, at + 24))
    state = _rotate(a, 1) + _rotate(b, 7) + _rotate(c, 12) + _rotate(d, 18)
    for lane in (a, b, c, d):
        state = (state ^ _round(MISSING, lane)) * PRIME_1 + PRIME_4
    return state


@inlined
def _round(state: np.uint64, word: np.uint64) -> np.uint64:
    return _rotate(state + word * PRIME_2, 31) * PRIME_1


@inlined
def _rotate(word: np.uint64, bits: int) -> np.uint64:
    return word << np.uint64(bits) | word >> np.uint64(64 - bits)


@inlined
def _may_change(data: Array, start: int, end: int) -> bool:
    """False for most categories, which their two ends show to be in no need of trimming."""
    first, last = data[np.uint64(start)], data[np.uint64(end - 1)]
    before = data[np.uint64(max(end - 2, start))]
    may_be_fraction = max(before, last) <= ZERO  # Of `.0` and `00`, with no branch to mispredict.
    return may_be_fraction or not (SPACE < first < 0x80 and SPACE < last < 0x80)


@inlined
def _is_padding(data: Array, at: int, end: int) -> bool:
    """Whether a blank starts here: an ASCII one, a no-break space or an ideographic space."""
    if data[at] < 0x80:
        return data[at] <= SPACE
    if data[at] == 0xC2:
        return at + 1 < end and data[at + 1] == 0xA0
    return data[at] == 0xE3 and at + 2 < end and data[at + 1] == 0x80 and data[at + 2] == 0x80


@inlined
def _follows_e(data: Array, at: int) -> bool:
    """Whether this is the sign of an exponent."""
    return starts_exponent(data[np.uint64(at - 1)], data[np.uint64(at)])


@inlined
def _is_integer(data: Array, start: int, end: int) -> bool:
    first = at = start + (data[start] == MINUS)
    while at < end and ZERO <= data[at] <= NINE:
        at += 1
    return first < at == end
