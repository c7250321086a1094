"""Cells of any type as text: what a CSV file would hold for them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from clickrank.buffers import is_valid, text_buffers
from clickrank.columns import ITEM_SEPARATOR
from clickrank.compiled import Array, kernel, read_only
from clickrank.values.categories import joined_list, text_of
from clickrank.values.limits import LARGEST_COMPONENT
from clickrank.values.searching import holds
from clickrank.values.vectors import NO_NUMBERS, parse_vectors

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | {0xFFE1: 0xA3, 0xFFE5: 0xA5}
"""The usual forms of full-width digits, signs and letters."""
NUMPY_TYPES = {pa.int32(): np.int32, pa.int64(): np.int64, pa.float64(): np.float64}
QUOTE = ord('"')


def matches(text: pa.Array, pattern: str) -> Mask:
    """Which cells the pattern matches from end to end."""
    return as_mask(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def as_mask(flags: pa.Array) -> Mask:
    return np.asarray((flags.fill_null(False) if flags.null_count else flags).to_numpy(False))


def as_floats(numbers: pa.Array) -> Floats:
    """NaN for null."""
    if numbers.type not in NUMPY_TYPES:
        numbers = numbers.cast(pa.float64(), safe=False)
    if numbers.null_count == len(numbers):
        return np.full(len(numbers), np.nan)
    kind = np.dtype(NUMPY_TYPES[numbers.type])
    held = np.frombuffer(numbers.buffers()[1], kind, len(numbers), kind.itemsize * numbers.offset)
    return with_blanks(held.astype(float, copy=bool(numbers.null_count)), numbers)


def with_blanks(floats: Floats, cells: pa.Array) -> Floats:
    """Puts NaN where a cell is null, as Arrow's buffers may hold anything there."""
    if cells.null_count:
        _blank_out(floats, is_valid(cells))
    return floats


@kernel
def _blank_out(floats: Floats, are_valid: Mask) -> None:
    """Arrow's own conversion branches on each cell, which is slow where many are null."""
    for row in range(len(floats)):
        floats[row] = floats[row] if are_valid[row] else np.nan


def is_numeric(kind: pa.DataType) -> bool:
    types = pa.types
    return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_null(kind))


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_nested(kind) and hasattr(kind, "value_type"))


def is_time(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def decoded(cells: pa.Array) -> pa.Array:
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def as_category(cells: pa.Array) -> pa.Array:
    """Text, as a dictionary where that saves work."""
    if cells.type == pa.string():
        return _without_formulas(cells)
    if is_numeric(cells.type) and cells.null_count < len(cells):
        cells = cells.dictionary_encode()
    if not pa.types.is_dictionary(cells.type) or len(cells.dictionary) > 2 * len(cells):
        return as_text(cells)
    words = _without_formulas(as_text(cells.dictionary).fill_null(""))
    return pa.DictionaryArray.from_arrays(cells.indices.cast(pa.int32()), words, safe=False)


def as_list(cells: pa.Array, separator: str | None = None) -> pa.Array:
    """Lists as joined text, also where they are spelled `["a", "b"]` or have this separator."""
    text = as_text(cells)
    if not is_list(cells.type) and as_mask(pc.starts_with(text, "[")).any():
        text = _each(text, joined_list)
    return pc.replace_substring(text, separator, ITEM_SEPARATOR) if separator else text


def as_vectors(cells: pa.Array, length: int) -> tuple[Array, Array]:
    """`vectors[row, dimension]`, and each cell's count of numbers, as `parse_vectors` has them."""
    cells = decoded(cells)
    if is_list(cells.type) and is_numeric(cells.type.value_type):
        return _native_vectors(cells, length)
    data, offsets = text_buffers(as_text(cells).fill_null(""))
    return parse_vectors(data, offsets[:-1], offsets[1:], length)


def as_text(cells: pa.Array) -> pa.Array:
    cells = decoded(cells)
    if is_list(cells.type):
        return _joined_items(cells)
    if pa.types.is_floating(cells.type):
        return _float_text(cells)
    if pa.types.is_timestamp(cells.type) and cells.type.tz == "UTC":
        # The same text as Arrow's, which takes ten times as long over a time with a zone.
        clock = as_text(cells.cast(pa.timestamp(cells.type.unit)))
        return pc.binary_join_element_wise(clock, "Z", "")
    if pa.types.is_nested(cells.type):
        return pa.array(map(text_of, cells.to_pylist()), pa.string())
    try:
        return cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pa.array(map(text_of, cells.to_pylist()), pa.string())


def distinct(cells: pa.Array) -> tuple[pa.Array, Any]:
    """The different texts, trimmed and narrow, and each cell's index among them. Null is empty."""
    coded = as_text(cells).fill_null("").dictionary_encode()
    texts = pc.utf8_trim_whitespace(coded.dictionary)
    if not as_mask(pc.string_is_ascii(texts)).all():
        wide = pc.match_substring_regex(texts, r"[\x{ff10}-\x{ff19}]")
        narrow = _each(texts.filter(wide), lambda text: text.translate(NARROW))
        texts = pc.replace_with_mask(texts, wide, narrow)
    return texts, coded.indices.to_numpy()


def widened(numbers: pa.Array) -> pa.Array:
    """Single-precision numbers as they print, so that 0.1 is the 0.1 of a text file."""
    if numbers.type not in (pa.float16(), pa.float32()):
        return numbers
    coded = numbers.cast(pa.float32()).dictionary_encode()
    return coded.dictionary.cast(pa.string()).cast(pa.float64()).take(coded.indices)


def _without_formulas(texts: pa.Array) -> pa.Array:
    """Reports write an id as `="007"`, so that a spreadsheet keeps its digits."""
    data, offsets = text_buffers(texts)
    has_quotes = holds(read_only(data[offsets[0] : offsets[-1]]), QUOTE)
    if not (has_quotes and pc.starts_with(texts, '="').true_count):
        return texts
    return pc.replace_substring_regex(texts, '^="([^"]*)"$', r"\1")


def _float_text(numbers: pa.Array) -> pa.Array:
    try:
        return numbers.cast(pa.int64()).cast(pa.string())
    except pa.ArrowInvalid:
        return _each(widened(numbers), text_of)


def _native_vectors(lists: pa.Array, length: int) -> tuple[Array, Array]:
    counts = _lengths(lists).astype(np.int64)
    numbers = pc.list_flatten(lists).cast(pa.float32(), safe=False).to_numpy(False)
    is_sound = abs(numbers) <= LARGEST_COMPONENT
    if is_sound.all() and (counts == length).all():
        return numbers.reshape(-1, length), counts
    rows = np.arange(len(lists), dtype=np.int32).repeat(counts)
    counts[rows[~is_sound]] = 0
    counts[rows[(counts == 0)[rows] & ~np.isnan(numbers)]] = NO_NUMBERS
    vectors = np.full((len(lists), length), np.nan, np.float32)
    vectors[counts == length] = numbers[(counts == length)[rows]].reshape(-1, length)
    return vectors, counts


def _lengths(lists: pa.Array) -> Array:
    return np.asarray(pc.list_value_length(lists).fill_null(0).to_numpy())


def _joined_items(lists: pa.Array) -> pa.Array:
    lengths = _lengths(lists)
    offsets = pa.array(np.append(0, lengths.cumsum()), pa.int32())
    items = as_text(pc.list_flatten(lists)).fill_null("")
    return pc.binary_join(pa.ListArray.from_arrays(offsets, items), ITEM_SEPARATOR)


def _each(cells: pa.Array, spell: Callable[[Any], str | None]) -> pa.Array:
    coded = cells.dictionary_encode()
    return pa.array(map(spell, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)
