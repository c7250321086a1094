"""Splitting text into words. Stored models depend on these rules, so they name code points.

A word is a run of letters and digits, with any apostrophes inside it. Scripts that are written
without spaces give a word for each character, so that their word pairs are character pairs. Emoji,
currency signs and the marks ! ? % are words too.
"""

import numpy as np

from clickrank.compiled import Array, inlined, kernel
from clickrank.values.limits import MAX_WORDS

GAP, LETTER, APOSTROPHE, SINGLE = range(4)
GAPS = (
    *((0x00, 0x2F), (0x3A, 0x40), (0x5B, 0x60), (0x7B, 0xBF), (0xD7, 0xD7), (0xF7, 0xF7)),
    *((0x060C, 0x060C), (0x0964, 0x0965), (0x2000, 0x206F), (0x3000, 0x3004), (0x3008, 0x303F)),
    *((0x30FB, 0x30FB), (0xFE00, 0xFE6F), (0xFEFF, 0xFF0F), (0xFF1A, 0xFF20), (0xFF5B, 0xFF65)),
)
SINGLES = (
    *((0x21, 0x21), (0x24, 0x25), (0x3F, 0x3F), (0xA3, 0xA5), (0x20A0, 0x20BF), (0x2100, 0x2BFF)),
    *((0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF)),  # Thai, Lao, Myanmar, Khmer.
    *((0x3040, 0x30FA), (0x30FC, 0x30FF), (0x3400, 0x9FFF), (0xF900, 0xFAFF)),  # Kana and Han.
)


def _classes() -> Array:
    classes = np.full(0x10000, LETTER, np.uint8)
    for kind, ranges in ((GAP, GAPS), (SINGLE, SINGLES), (APOSTROPHE, [(0x27, 0x27)])):
        for first, last in ranges:
            classes[first : last + 1] = kind
    return classes


CLASSES = _classes()


@kernel
def split_words(data: Array, starts: Array, ends: Array) -> tuple[Array, Array, Array]:
    """Where each word of these UTF-8 texts starts and ends, and its text's number.

    Only a text's first MAX_WORDS are found.
    """
    size = 0
    for row in range(len(starts)):
        size += min(ends[row] - starts[row], MAX_WORDS)
    words, count = np.empty((3, size), np.int32), 0  # Only the start of each line is touched.
    for row in range(len(starts)):
        at, before, limit = starts[row], GAP, count + MAX_WORDS
        while at < ends[row]:
            kind, width = _character(data, at, ends[row])
            if kind == LETTER and before in (LETTER, APOSTROPHE):
                words[1, count - 1] = at + width
            elif kind in (LETTER, SINGLE):
                if count == limit:
                    break
                words[0, count], words[1, count], words[2, count] = at, at + width, row
                count += 1
            before = GAP if kind == APOSTROPHE and before != LETTER else kind
            at += width
    return words[0, :count].copy(), words[1, :count].copy(), words[2, :count].copy()


@inlined
def _character(data: Array, at: int, end: int) -> tuple[int, int]:
    """The class of the character that starts here, and its bytes."""
    lead = np.int64(data[at])
    if lead < 0x80:
        return int(np.int64(CLASSES[lead])), 1
    width = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    if at + width > end:
        return GAP, 1
    if width == 4:
        return SINGLE, 4
    point = (lead & (0x1F if width == 2 else 0x0F)) << 6 | data[at + 1] & 0x3F
    point = point if width == 2 else point << 6 | data[at + 2] & 0x3F
    return int(np.int64(CLASSES[point])), int(width)
