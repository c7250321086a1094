"""The cells of lists, texts and vectors, which do not fit in 64 bits.

Such a cell is a *span*, `first << 32 | count`, of an array of items: the distinct codes of a list's
items or a text's words, in order of code, or a vector's floats. The cell's other parts follow that
span. A header before it has their total length and, for each part, a code or a span from `first`.
"""

import numpy as np

from clickrank.columns import Kind
from clickrank.compiled import Array, inlined, kernel, read_only
from clickrank.features.factors import Part
from clickrank.features.hashing import MISSING, avalanche
from clickrank.features.texts import Texts

ITEMS, WHOLE, LAST, SEQUENCE, PAIRS, TRIPLES = map(int, Part)
HEADER = len(Part)
AS_A_SET = 1 << len(Part)
"""In a mask of parts: order and repeats make no difference to the whole."""
ONE, LOW_HALF, HALF_BITS = np.uint64(1), np.uint64(0xFFFFFFFF), np.uint64(32)
BYTE, THREE_BYTES, BLANK = np.uint64(8), np.uint64(0xFFFFFF), np.uint64(32)


def pieces_of(kind: Kind, texts: Texts) -> tuple[Texts, Array]:
    """The words of these texts or the items of these lists, and the row of each."""
    return texts.words() if kind is Kind.TEXT else texts.items()


def item_cells(kind: Kind, texts: Texts, parts: int, items: Array) -> tuple[Array, Array]:
    """The cells of these lists or texts, and `items` with theirs added. `parts` is a bit mask."""
    pieces, rows = pieces_of(kind, texts)
    spans = read_only(pieces.data), read_only(pieces.starts), read_only(pieces.ends)
    return pack_items(pieces.codes(), rows, *spans, len(texts), parts, read_only(items))


def vector_cells(vectors: Array, items: Array) -> tuple[Array, Array]:
    """The same for `vectors[row, dimension]`, of which a missing one starts with NaN."""
    return pack_vectors(read_only(np.ascontiguousarray(vectors, np.float32)), read_only(items))


@kernel
def pack_vectors(vectors: Array, items: Array) -> tuple[Array, Array]:
    rows, length = vectors.shape
    cells, end = np.zeros(rows, np.uint64), len(items)
    packed = np.zeros(end + rows * (HEADER + length), np.uint64)
    for at in range(end):
        packed[at] = items[at]
    for row, vector in enumerate(vectors):
        if not np.isnan(vector[0]):
            first, end = end + HEADER, end + HEADER + length
            cells[row] = np.uint64(first) << HALF_BITS | np.uint64(length)
            packed[first - 1] = length
            for dimension in range(length):
                packed[first + dimension] = np.float64(vector[dimension]).view(np.uint64)
    return cells, packed[:end]


@inlined
def part_of(cell: np.uint64, part: int, items: Array) -> np.uint64:
    """The code or span of one part of a cell."""
    if cell == MISSING or part == ITEMS:
        return cell
    entry = items[first_of(cell) - 1 - part]
    return entry if part <= LAST else entry + (cell & ~LOW_HALF)


@inlined
def first_of(span: np.uint64) -> int:
    return int(np.int64(span >> HALF_BITS))


@inlined
def count_of(span: np.uint64) -> int:
    return int(np.int64(span & LOW_HALF))


@inlined
def pair_code(first: np.uint64, second: np.uint64) -> np.uint64:
    return max(avalanche(avalanche(first) ^ second), ONE)


@kernel
def pair_codes(codes: Array) -> Array:
    """Of each word with the next."""
    pairs = np.empty(max(len(codes) - 1, 0), np.uint64)
    for at in range(len(pairs)):
        pairs[at] = pair_code(codes[at], codes[at + 1])
    return pairs


@kernel
def moved_items(values: Array, fields: Array, source: Array, items: Array) -> Array:
    """`items`, then what these fields' cells have in `source`. The cells then point there."""
    size = len(items)
    for field in fields:
        for cell in values[field]:
            size += 0 if cell == MISSING else HEADER + count_of(source[first_of(cell) - 1])
    moved, end = np.empty(size, np.uint64), len(items)
    for at in range(end):
        moved[at] = items[at]
    for field in fields:
        for row, cell in enumerate(values[field]):
            if cell != MISSING:
                block = source[first_of(cell) - HEADER :]
                values[field, row] = np.uint64(end + HEADER) << HALF_BITS | cell & LOW_HALF
                length = HEADER + count_of(block[HEADER - 1])
                for at in range(length):
                    moved[np.uint64(end + at)] = block[at]
                end += length
    return moved


@kernel
def pack_items(
    codes: Array,
    rows: Array,
    data: Array,
    starts: Array,
    ends: Array,
    count: int,
    parts: int,
    items: Array,
) -> tuple[Array, Array]:
    size = len(items) + HEADER * count + 3 * len(codes)
    for at in range(len(codes) if parts >> TRIPLES & 1 else 0):
        size += ends[at] - starts[at]
    cells, packed = np.zeros(count, np.uint64), np.empty(size, np.uint64)
    sequence, end, start = np.empty(len(codes), np.uint64), len(items), 0
    for at in range(end):
        packed[at] = items[at]
    while start < len(codes):
        stop, length = start, 0
        while stop < len(codes) and rows[stop] == rows[start]:
            sequence[length] = codes[stop]
            length, stop = length + (codes[stop] != MISSING), stop + 1
        if length:
            first = end + HEADER
            words = starts[start:stop], ends[start:stop]
            distinct = _fill(packed[end:], sequence[:length], data, words, parts)
            cells[rows[start]] = np.uint64(first) << HALF_BITS | np.uint64(distinct)
            end = first + count_of(packed[first - 1])
        start = stop
    return cells, packed[:end]


@kernel
def _fill(block: Array, codes: Array, data: Array, words: tuple[Array, Array], parts: int) -> int:
    """Write one cell's header and parts. Returns how many distinct items it has."""
    body, whole = block[HEADER:], MISSING
    for at, code in enumerate(codes):
        body[at] = code
    end = distinct = _sort_distinct(body[: len(codes)])
    for at in range(distinct if parts & AS_A_SET else len(codes)):
        whole = pair_code(whole, body[at] if parts & AS_A_SET else codes[at])
    for part in (SEQUENCE, PAIRS, TRIPLES):
        count = _fill_part(body[end:], part, codes, data, words) if parts >> part & 1 else 0
        block[HEADER - 1 - part] = np.uint64(end) << HALF_BITS | np.uint64(count)
        end += count
    block[HEADER - 1], block[HEADER - 1 - WHOLE], block[HEADER - 1 - LAST] = end, whole, codes[-1]
    return distinct


@kernel
def _fill_part(out: Array, part: int, codes: Array, data: Array, words: tuple[Array, Array]) -> int:
    if part == SEQUENCE:
        for at, code in enumerate(codes):
            out[at] = code
        return len(codes)
    if part == PAIRS:
        for at in range(len(codes) - 1):
            out[at] = pair_code(codes[at], codes[at + 1])
        return _sort_distinct(out[: len(codes) - 1])
    count = 0
    for word in range(len(words[0])):  # Runs of three bytes, with a blank on each side of a word.
        start, end = words[0][word], words[1][word]
        triple = BLANK << BYTE | np.uint64(data[start])
        for at in range(start + 1, end + 1):
            triple = (triple << BYTE | (np.uint64(data[at]) if at < end else BLANK)) & THREE_BYTES
            out[count], count = triple, count + 1
    return _sort_distinct(out[:count])


@kernel
def _sort_distinct(codes: Array) -> int:
    """Shell's sort, in place. The distinct codes end up first, and their number is returned."""
    gap = 1
    while gap * 9 < len(codes):
        gap = 3 * gap + 1
    while gap:
        for at in range(gap, len(codes)):
            code, place = codes[at], at
            while place >= gap and codes[place - gap] > code:
                codes[place] = codes[place - gap]
                place -= gap
            codes[place] = code
        gap //= 3
    count = min(len(codes), 1)
    for at in range(1, len(codes)):
        codes[count] = codes[at]
        count += codes[count] != codes[count - 1]
    return count
