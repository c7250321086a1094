"""The readable value behind each key, noted when the key is first seen."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.compiled import Array
from clickrank.features.encoder import Cells, Encoder, Keys
from clickrank.features.keys import HALF_BITS
from clickrank.features.labels import CROSS_SIGN, MISSING_LABEL, code_label
from clickrank.features.recipe import Factor, View
from clickrank.features.texts import Texts, texts_of

TEXT = pa.large_string()


class Sources(NamedTuple):
    """What some keys were made from."""

    texts: Mapping[str, Texts]
    cells: Cells
    codes: Array
    keys: Keys


class Names:
    """Notes are cheap to take. They become text only when it is asked for."""

    def __init__(self, encoder: Encoder, known: pa.ChunkedArray) -> None:
        self._encoder = encoder
        self._known = known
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
        if factor.view is View.CATEGORY:
            return sources.texts[factor.field.name].take(rows).packed()
        codes = sources.codes[self._encoder.factor_numbers[factor.name], rows]
        if factor.view is View.LIST:
            return _list_items(factor, sources, codes, rows, at).packed()
        return (codes,)

    def _render(self, term: int) -> pa.Array:
        parts = []
        for factor in self._encoder.term_factors[term]:
            notes = map(np.concatenate, zip(*self._notes.pop((term, factor.name)), strict=True))
            parts.append(_texts(*notes) if factor.field.is_text else _labels(factor, *notes))
        if len(parts) == 1:
            return parts[0]
        return pc.binary_join_element_wise(*parts, pa.scalar(CROSS_SIGN, TEXT))


def _list_items(factor: Factor, sources: Sources, cells: Array, rows: Array, at: Array) -> Texts:
    """The item behind each of these keys. A term's keys in a row follow its list's items."""
    lists, terms = sources.texts[factor.field.name], sources.keys.terms
    runs = np.union1d(np.flatnonzero(terms[1:] != terms[:-1]) + 1, sources.keys.starts)
    places = (
        (cells >> HALF_BITS).astype(np.int64) + at - runs[np.searchsorted(runs, at, "right") - 1]
    )
    item_codes = np.where(cells == 0, cells, np.append(sources.cells.items, np.uint64(0))[places])
    lists = lists.take(np.unique(rows))
    codes = texts_of(factor.field, lists).items()[0].codes()
    order = np.argsort(codes)
    return lists.items()[0].take(order[np.searchsorted(codes, item_codes, sorter=order)])


def _texts(data: Array, lengths: Array) -> pa.Array:
    offsets = pa.py_buffer(np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]))
    texts = pa.Array.from_buffers(TEXT, len(lengths), [None, offsets, pa.py_buffer(data)])
    return texts if lengths.all() else pc.if_else(lengths == 0, MISSING_LABEL, texts)


def _labels(factor: Factor, codes: Array) -> pa.Array:
    distinct, which = np.unique(codes, return_inverse=True)
    return pa.array([code_label(factor, code) for code in distinct.tolist()], TEXT).take(which)
