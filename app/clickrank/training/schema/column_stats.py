"""What a sample of a column's values says about it."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from clickrank.columns import Kind
from clickrank.compiled import Array
from clickrank.features.hashing import MISSING
from clickrank.features.texts import Texts

FEW_WORDS = 300
PLAIN_WORDS = re.compile(r"[^\W\d]+([ .,'&()/-]+[^\W\d]+)*[.)]?")
ROWS_TO_TELL_IDS = 30
ROWS_TO_SPLIT = 20_000
REPEATED_SHARE = 0.3


@dataclass(frozen=True)
class ColumnStats:
    kind: Kind
    column: Any

    @cached_property
    def values(self) -> Array:
        """Numbers and times as they are; text as its codes; a vector as one blend of its own."""
        if self.kind is Kind.VECTOR:
            return np.einsum("ij,j->i", self.column, np.sqrt(np.arange(self.column.shape[1]) + 2))
        return self._texts.codes() if self.is_text else self.column

    @property
    def is_text(self) -> bool:
        return self.kind.is_text

    @cached_property
    def present(self) -> Array:
        return self.values != MISSING if self.is_text else ~np.isnan(self.values)

    @cached_property
    def levels(self) -> tuple[Array, Array]:
        """The distinct values that are not missing, in order, and how many rows have each."""
        return np.unique(self.values[self.present], return_counts=True)

    @property
    def distinct(self) -> int:
        return len(self.levels[0])

    @property
    def is_constant(self) -> bool:
        return self.distinct + (not self.present.all()) < 2

    @property
    def never_repeats(self) -> bool:
        rows = len(self.values)
        return rows >= ROWS_TO_TELL_IDS and self.distinct >= 0.999 * rows

    @property
    def often_repeats(self) -> bool:
        """Whether many rows have a value that another row has too."""
        counts = self.levels[1]
        return bool(counts[counts > 1].sum() > REPEATED_SHARE * counts.sum())

    @cached_property
    def items(self) -> "ColumnStats":
        """Of the items of some of these lists. A category is its own only item."""
        if self.kind is not Kind.LIST:
            return self
        return ColumnStats(Kind.CATEGORY, self._texts.take(self._rows_to_split).items()[0])

    @property
    def mean_items(self) -> float:
        return float(self.items.present.sum() / max(len(self._rows_to_split), 1))

    @property
    def unit_scale(self) -> float:
        """What gives these vectors a mean squared norm of about 1."""
        squares = np.einsum("ij,ij->i", self.column, self.column, dtype=float)[self.present]
        return float(f"{squares.mean() ** -0.5:.3g}") if squares.any() else 1.0

    def shares_values(self, other: "ColumnStats") -> bool:
        """Whether much of one column's values or items are the other's too."""
        own, others = self.items.levels[0], other.items.levels[0]
        shared = len(np.intersect1d(own, others, assume_unique=True))
        return shared > REPEATED_SHARE * min(len(own), len(others))

    @property
    def counts_rows(self) -> bool:
        """Whether these are whole numbers that only ever rise."""
        whole = not self.is_text and np.array_equal(self.values, np.floor(self.values))
        return whole and self.never_repeats and bool((np.diff(self.values) >= 0).all())

    @property
    def is_sorted(self) -> bool:
        """Whether the values change, and nearly always the same way."""
        steps = np.sign(np.diff(self.values[self.present]))
        return bool(abs(steps.sum()) > 0.8 * np.count_nonzero(steps))

    @property
    def is_few_plain_words(self) -> bool:
        """Like devices or countries, in which case means nothing; unlike ids such as `aZ`."""
        if self.kind is Kind.LIST:
            return self.items.is_few_plain_words
        if self.kind is not Kind.CATEGORY or not 0 < self.distinct <= FEW_WORDS:
            return False
        words = [self.text(code) for code in self.levels[0]]
        plain = [
            bool(PLAIN_WORDS.fullmatch(word)) and not re.search(r"[a-z][A-Z][a-z]*[A-Z]", word)
            for word in words
        ]
        mixed = [bool(re.search("[a-z][A-Z]", word)) for word in words]
        return bool(np.mean(plain) >= 0.6 and sum(mixed) <= max(2, len(words) / 5))

    def looks_like_codes(self, weights: Array) -> bool:
        """Whether whole numbers next to each other are seen too unequally often for a quantity."""
        values = self.levels[0]
        which = np.searchsorted(values, self.values[self.present])
        counts = np.bincount(which, weights[self.present], len(values))
        lesser, greater = np.sort([counts[1:], counts[:-1]], axis=0)
        erratic = (greater - lesser > 4 * np.sqrt(greater + lesser)) & (greater > 3 * lesser)
        return bool(erratic.sum() > max(5, 0.25 * np.count_nonzero(greater >= 20)))

    def text(self, code: np.uint64) -> str:
        row = np.argmax(self.values == code, keepdims=True)
        return self._texts.take(row).packed()[0].tobytes().decode()

    @cached_property
    def _rows_to_split(self) -> Array:
        rows = np.flatnonzero(self.present)
        return rows[:: len(rows) // ROWS_TO_SPLIT + 1]

    @cached_property
    def _texts(self) -> Texts:
        return Texts.of(self.column)
