"""Columns of text as spans of one byte buffer, which is how Arrow holds them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clickrank.buffers import is_valid, text_buffers
from clickrank.columns import ITEM_SEPARATOR, Kind
from clickrank.compiled import Array, kernel, read_only
from clickrank.features.factors import Field
from clickrank.features.hashing import (
    category_code,
    category_span,
    fold_case,
    has_exponent,
    starts_exponent,
)
from clickrank.features.words import split_words
from clickrank.values.categories import is_composed, normal_form, plain_form

SEPARATOR = ord(ITEM_SEPARATOR)
LAST_ASCII = 0x7F


@dataclass(slots=True)
class Texts:
    """Text `i` is `data[starts[i]:ends[i]]`. With `picks`, row `r` holds text `picks[r]`."""

    data: Array
    starts: Array
    ends: Array
    picks: Array | None = None

    @classmethod
    def of(cls, column: Any) -> "Texts":
        """From an Arrow array of strings, dictionary-encoded or not, or a list of strings."""
        if isinstance(column, Texts):
            return column
        if isinstance(column, Sequence):
            return _of_strings(column)
        return _of_dictionary(column) if hasattr(column, "indices") else _of_arrow(column)

    def __len__(self) -> int:
        return len(self.starts if self.picks is None else self.picks)

    def codes(self) -> Array:
        codes = np.empty(len(self), np.uint64)
        self.write_codes(codes)
        return codes

    def write_codes(self, codes: Array) -> None:
        if self.picks is None:
            hash_spans(*self._arguments(), codes)
        else:
            Texts(self.data, self.starts, self.ends).codes().take(
                self.picks, out=codes, mode="clip"
            )

    def take(self, rows: Array | slice) -> "Texts":
        picks = rows if self.picks is None else self.picks[rows]
        return Texts(self.data, self.starts[picks], self.ends[picks])

    def picked(self, rows: Array) -> "Texts":
        """As `take`, but nothing is copied until it is read."""
        picks = rows if self.picks is None else self.picks[rows]
        return Texts(self.data, self.starts, self.ends, picks)

    def folded(self) -> "Texts":
        return Texts(_fold(*self._arguments()), self.starts, self.ends, self.picks)

    def normalized(self, are_lists: bool) -> "Texts":
        """Each text in its normal form."""
        data, starts, ends = self._arguments()
        used, is_ascii, has_signs = _survey(data, starts, ends)
        if not (is_ascii or is_composed(used.tobytes())):
            odd = np.arange(len(starts))
        elif not has_signs:
            return self
        elif are_lists:
            items, rows = Texts(data, starts, ends).items()
            odd = np.unique(rows[_with_exponent(*items._arguments())])
        else:
            odd = np.flatnonzero(_with_exponent(data, starts, ends))
        return self._rewritten(odd, normal_form)

    def plain(self) -> "Texts":
        """Each text in its plain form."""
        return self._rewritten(np.flatnonzero(beyond_ascii(*self._arguments())), plain_form)

    def _rewritten(self, odd: Array, form: Callable[[str], str]) -> "Texts":
        """The few texts that may change are written again at the end."""
        if not len(odd):
            return self
        data, starts, ends = self._arguments()
        old = [data[starts[at] : ends[at]].tobytes() for at in odd.tolist()]
        forms = {text: form(text.decode(errors="replace")) for text in set(old)}
        new = _of_strings([forms[text] for text in old])
        starts, ends = starts.copy(), ends.copy()
        starts[odd], ends[odd] = new.starts + len(data), new.ends + len(data)
        return Texts(np.concatenate([data, new.data]), starts, ends, self.picks)

    def items(self) -> tuple["Texts", Array]:
        """The items of these lists, and the row of each."""
        starts, ends, rows = split_items(*self.take(slice(None))._arguments())
        return Texts(self.data, starts, ends), rows

    def words(self) -> tuple["Texts", Array]:
        """The words of these texts, and the row of each."""
        starts, ends, rows = split_words(*self.take(slice(None))._arguments())
        return Texts(self.data, starts, ends), rows

    def packed(self) -> tuple[Array, Array]:
        """The categories as they are hashed, end to end, and the length of each."""
        return _pack(*self.take(slice(None))._arguments())

    def _arguments(self) -> tuple[Array, Array, Array]:
        return read_only(self.data), read_only(self.starts), read_only(self.ends)


def texts_of(field: Field, column: Any) -> Texts:
    """The column's texts as this field hashes them."""
    if not field.normalize:
        texts = Texts.of(column)
    elif isinstance(column, list):
        form = plain_form if field.kind is Kind.TEXT else normal_form
        texts = _of_strings(list(map(form, column)))
    elif field.kind is Kind.TEXT:
        texts = Texts.of(column).plain()
    else:
        texts = Texts.of(column).normalized(field.kind is Kind.LIST)
    return texts.folded() if field.fold_case else texts


def _of_strings(strings: Sequence[str]) -> Texts:
    encoded = [string.encode() for string in strings]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return Texts(np.frombuffer(b"".join(encoded), np.uint8), offsets[:-1], offsets[1:])


def _of_arrow(array: Any) -> Texts:
    data, offsets = text_buffers(array)
    starts, ends = offsets[:-1], offsets[1:]
    if array.null_count:
        ends = np.where(is_valid(array), ends, starts)
    return Texts(data, starts, ends)


def _of_dictionary(array: Any) -> Texts:
    words = _of_arrow(array.dictionary)
    data, starts, ends = words.data, words.starts, words.ends
    picks = np.frombuffer(array.buffers()[1] or b"", np.int32, len(array), 4 * array.offset)
    if array.null_count:
        picks = np.where(is_valid(array), picks, len(starts))
        starts, ends = np.pad(starts, (0, 1)), np.pad(ends, (0, 1))
    texts = Texts(data, starts, ends, picks)
    return texts if len(starts) < len(picks) else texts.take(slice(None))


@kernel
def hash_spans(data: Array, starts: Array, ends: Array, codes: Array) -> None:
    for text in range(len(starts)):
        codes[text] = category_code(data, int(starts[text]), int(ends[text]))


@kernel
def _survey(data: Array, starts: Array, ends: Array) -> tuple[Array, bool, bool]:
    """The stretch that holds the texts, whether it is ASCII, and whether a sign follows an `e`.

    With no branch, it vectorizes.
    """
    first, last = np.int32(len(data)), np.int32(0)
    for text in range(len(starts)):
        first, last = min(first, starts[text]), max(last, ends[text])
    data = data[first:last]
    bits, signs = data[0] if len(data) else np.uint8(0), np.uint8(0)
    for at in range(len(data) - 1):
        bits = np.uint8(bits | data[at + 1])
        signs = np.uint8(signs | starts_exponent(data[at], data[at + 1]))
    return data, bool(bits <= LAST_ASCII), bool(signs)


@kernel
def beyond_ascii(data: Array, starts: Array, ends: Array) -> Array:
    found = np.empty(len(starts), np.bool_)
    for text in range(len(starts)):
        bits = np.uint8(0)
        for byte in data[starts[text] : ends[text]]:
            bits = np.uint8(bits | byte)
        found[text] = bits > LAST_ASCII
    return found


@kernel
def _with_exponent(data: Array, starts: Array, ends: Array) -> Array:
    found = np.empty(len(starts), np.bool_)
    for text in range(len(starts)):
        found[text] = has_exponent(data, int(starts[text]), int(ends[text]))
    return found


@kernel
def _fold(data: Array, starts: Array, ends: Array) -> Array:
    folded = np.empty(len(data), np.uint8)
    for text in range(len(starts)):
        for at in range(starts[text], ends[text]):
            folded[at] = data[at]
        fold_case(folded, int(starts[text]), int(ends[text]))
    return folded


@kernel
def split_items(data: Array, starts: Array, ends: Array) -> tuple[Array, Array, Array]:
    count = len(starts)
    for row in range(len(starts)):
        for at in range(starts[row], ends[row]):
            count += data[at] == SEPARATOR
    items = np.empty((3, count), np.int32)
    item = 0
    for row in range(len(starts)):
        start = starts[row]
        for at in range(starts[row], ends[row] + 1):
            if at == ends[row] or data[at] == SEPARATOR:
                items[0, item], items[1, item], items[2, item] = start, at, row
                start, item = at + 1, item + 1
    return items[0], items[1], items[2]


@kernel
def _pack(data: Array, starts: Array, ends: Array) -> tuple[Array, Array]:
    size = 0
    for text in range(len(starts)):
        size += ends[text] - starts[text]
    packed, lengths = np.empty(size, np.uint8), np.empty(len(starts), np.int32)
    size = 0
    for text in range(len(starts)):
        start, end = category_span(data, int(starts[text]), int(ends[text]))
        lengths[text] = end - start
        for at in range(start, end):
            packed[size] = data[at]
            size += 1
    return packed[:size], lengths
