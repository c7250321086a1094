"""The readable value behind each key, noted when the key is first seen."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.columns import ITEM_SEPARATOR, Kind
from clickrank.compiled import Array
from clickrank.features.encoder import Cells, Encoder, Keys
from clickrank.features.factors import Factor, Part, View
from clickrank.features.hashing import MISSING
from clickrank.features.items import HALF_BITS, pair_codes, pieces_of
from clickrank.features.labels import CROSS_SIGN, MISSING_LABEL, code_label
from clickrank.features.texts import Texts, texts_of

TEXT = pa.large_string()
LONGEST_NAME, KEPT_ENDING = 160, 30
"""In characters. A longer value loses its middle in its name, though not in its key."""
MOST_NOTES, CACHED_LABELS = 200_000, 10_000


class Sources(NamedTuple):
    """What some keys were made from."""

    texts: Mapping[str, Texts]
    cells: Cells
    keys: Keys


class Names:
    """Notes are cheap to take. They become text many at a time."""

    def __init__(self, encoder: Encoder, known: pa.ChunkedArray) -> None:
        self._encoder = encoder
        self._known = known
        self._labellers = {
            factor.name: lru_cache(CACHED_LABELS)(partial(code_label, factor))
            for factor in encoder.factors
        }
        self._indices: dict[int, list[Array]] = defaultdict(list)
        self._notes: dict[tuple[int, str], list[tuple[Array, ...]]] = defaultdict(list)

    def note(self, sources: Sources, fresh: Array, first_index: int) -> None:
        """The keys at the positions `fresh` are new, and numbered from `first_index`."""
        terms = sources.keys.terms[fresh]
        rows = np.searchsorted(sources.keys.starts, fresh, side="right") - 1
        order = np.argsort(terms, kind="stable")
        ends = np.cumsum(np.bincount(terms)).tolist()
        for term, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
            if start < end:
                own = order[start:end]
                self._indices[term].append(own + first_index)
                for factor in self._encoder.term_factors[term]:
                    note = self._note(factor, sources, rows[own], fresh[own])
                    self._notes[term, factor.name].append(note)
        if first_index - len(self._known) > MOST_NOTES:
            self.all()

    def all(self) -> pa.ChunkedArray:
        """Every name, in the order of the weights."""
        if self._indices:
            names = pa.concat_arrays(list(map(self._render, self._indices)))
            noted = np.concatenate([part for parts in self._indices.values() for part in parts])
            order = np.empty(len(names), np.int32)
            order[noted - len(self._known)] = np.arange(len(names), dtype=np.int32)
            self._known = pa.chunked_array([*self._known.chunks, names.take(order)])
            self._indices.clear()
        return self._known

    def keep(self, kept: Array) -> None:
        mask = np.zeros(len(self.all()), bool)
        mask[kept] = True
        self._known = self._known.filter(mask)

    def _note(self, factor: Factor, sources: Sources, rows: Array, at: Array) -> tuple[Array, ...]:
        if factor.view is View.CATEGORY and factor.part is not Part.LAST:
            return _shortened(*sources.texts[factor.field.name].take(rows).packed())
        codes = self._encoder.codes_of(factor, sources.cells, rows)
        if factor.view is View.LIST:
            places = _places_in_term(sources.keys, at)
            if factor.field.kind is Kind.VECTOR:
                return (np.where(codes == MISSING, 0, places + 1),)
            firsts = (codes >> HALF_BITS).astype(np.int64)
            codes[codes != MISSING] = sources.cells.items[(firsts + places)[codes != MISSING]]
        if factor.field.is_text:
            cells = sources.texts[factor.field.name].take(np.unique(rows))
            return _shortened(*_pieces(factor, cells, codes))
        return (codes,)

    def _render(self, term: int) -> pa.Array:
        parts = []
        for factor in self._encoder.term_factors[term]:
            notes = map(np.concatenate, zip(*self._notes.pop((term, factor.name)), strict=True))
            label = self._labellers[factor.name]
            parts.append(_texts(*notes) if factor.field.is_text else _labels(label, *notes))
            if factor.part is Part.WHOLE:
                parts[-1] = pc.replace_substring(parts[-1], ITEM_SEPARATOR, "|")
        if len(parts) == 1:
            return parts[0]
        return pc.binary_join_element_wise(*parts, pa.scalar(CROSS_SIGN, TEXT))


def _places_in_term(keys: Keys, at: Array) -> Array:
    """Which of its term's keys in its row each of these is. They follow the order of the items."""
    starts_a_run = np.append(True, keys.terms[1:] != keys.terms[:-1])
    starts_a_run[keys.starts[keys.starts < len(keys.terms)]] = True
    runs = np.flatnonzero(starts_a_run)
    return at - runs[np.searchsorted(runs, at, "right") - 1]


def _pieces(factor: Factor, cells: Texts, codes: Array) -> tuple[Array, Array]:
    """The items, words or pairs of these cells that have these codes, packed."""
    kind = factor.field.kind
    pieces, rows = pieces_of(kind, texts_of(factor.field, cells))
    known, starts, ends = pieces.codes(), pieces.starts, pieces.ends
    if kind is Kind.LIST:  # Named as they were written.
        pieces = cells.items()[0]
        starts, ends = pieces.starts, pieces.ends
    if factor.part is Part.PAIRS:
        firsts = np.flatnonzero(rows[:-1] == rows[1:])
        known, starts, ends = pair_codes(known)[firsts], starts[firsts], ends[firsts + 1]
    known, starts, ends = np.append(known, MISSING), np.pad(starts, (0, 1)), np.pad(ends, (0, 1))
    order = np.argsort(known)
    return (
        Texts(pieces.data, starts, ends).take(order[np.searchsorted(known[order], codes)]).packed()
    )


def _shortened(data: Array, lengths: Array) -> tuple[Array, Array]:
    """Packed texts, none of them longer than a name may be."""
    if lengths.max(initial=0) <= LONGEST_NAME:
        return data, lengths
    texts = _texts(data, lengths)
    start = pc.utf8_slice_codeunits(texts, 0, LONGEST_NAME - KEPT_ENDING - 1)
    ending = pc.utf8_slice_codeunits(texts, -KEPT_ENDING)
    cut = pc.binary_join_element_wise(start, ending, pa.scalar("…", TEXT))
    names = pc.if_else(pc.greater(pc.utf8_length(texts), LONGEST_NAME), cut, texts)
    return Texts.of(names.cast(pa.string())).packed()


def _texts(data: Array, lengths: Array) -> pa.Array:
    offsets = pa.py_buffer(np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]))
    texts = pa.Array.from_buffers(TEXT, len(lengths), [None, offsets, pa.py_buffer(data)])
    return texts if lengths.all() else pc.if_else(lengths == 0, MISSING_LABEL, texts)


def _labels(label: Callable[[int], str], codes: Array) -> pa.Array:
    distinct, which = np.unique(codes, return_inverse=True)
    return pa.array(list(map(label, distinct.tolist())), TEXT).take(which)
