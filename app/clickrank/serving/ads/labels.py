"""One field of some ads, as the rules of a slate read it: a 64-bit key for each value or item.

Two texts are equal where two categories would be, and `true`, `True` and `TRUE` are also 1.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from clickrank.compiled import Array, inlined, kernel, read_only
from clickrank.features.hashing import (
    MINUS,
    MISSING,
    NINE,
    POINT,
    PRIME_1,
    ZERO,
    avalanche,
    category_span,
)
from clickrank.features.texts import Texts

TRUTHS = {"true": "1", "True": "1", "TRUE": "1", "false": "0", "False": "0", "FALSE": "0"}
SIEVE = np.uint64(4095)
"""A key's low bits rule out most keys without a search."""


class Labels(NamedTuple):
    """Ad `i` has the value `v = picks[i]`, whose keys are `keys[starts[v]:starts[v + 1]]`.

    A missing value has no key, and a list has one for each item.
    """

    picks: Array
    starts: Array
    keys: Array

    @classmethod
    def of_texts(cls, texts: Texts, trims_decimals: bool) -> "Labels":
        distinct = Texts(texts.data, texts.starts, texts.ends)
        items, values = distinct.items()
        if trims_decimals:
            items.ends = _trimmed_decimals(read_only(items.data), items.starts, items.ends)
        keys = items.codes()
        _respell(keys, _truth_keys())
        picks = np.arange(len(texts)) if texts.picks is None else texts.picks
        present = keys != MISSING
        return _labels(picks, np.bincount(values[present], minlength=len(distinct)), keys[present])

    @classmethod
    def of_numbers(cls, numbers: Array) -> "Labels":
        present = ~np.isnan(numbers)
        bits = (numbers[present] + 0.0).view(np.uint64)  # The sum makes -0.0 into 0.0.
        return _labels(np.arange(len(numbers)), present, _mixed(bits))

    @classmethod
    def missing(cls, ads: int) -> "Labels":
        return _labels(np.zeros(ads, np.int32), np.zeros(1, int), np.empty(0, np.uint64))

    def of_rows(self, rows: Array) -> "Labels":
        """Of most of the ads, with the values shared."""
        return Labels(read_only(self.picks.take(rows)), self.starts, self.keys)

    def take(self, rows: Array) -> "Labels":
        """Of a few ads, with their values alone. A negative row stands for an ad with no value."""
        return _labels(np.arange(len(rows)), *_gathered(*self, rows))

    def overridden(self, places: Sequence[int], own: "Labels") -> "Labels":
        """With the values of `own` for the ads at these places."""
        picks = self.picks.copy()
        picks[places] = own.picks + len(self.starts) - 1
        sizes = np.concatenate([np.diff(self.starts), np.diff(own.starts)])
        return _labels(picks, sizes, np.concatenate([self.keys, own.keys]))

    def wholes(self) -> Array:
        """One key for each value that is not missing. That of a single item is the item's own."""
        return np.add.reduceat(self.keys, self.starts[:-1][np.diff(self.starts) > 0])

    def keep_holders(self, wanted: Array, eligible: Array) -> None:
        """Clears `eligible` for each ad that has none of these sorted keys, as an item or whole."""
        _keep_holders(*self, wanted, eligible)


@cache
def _truth_keys() -> Array:
    return Texts.of([*TRUTHS, *TRUTHS.values()]).codes().reshape(2, -1)


def _labels(picks: Array, sizes: Array, keys: Array) -> Labels:
    starts = np.zeros(len(sizes) + 1, np.int32)
    np.cumsum(sizes, out=starts[1:])
    return Labels(read_only(picks.astype(np.int32, copy=False)), starts, keys)


@kernel
def are_among(keys: Array, wanted: Array) -> Array:
    """`wanted` is sorted."""
    sieve, found = np.zeros(SIEVE + np.uint64(1), np.bool_), np.zeros(len(keys), np.bool_)
    for key in wanted:
        sieve[key & SIEVE] = True
    for at in range(len(keys)):
        if sieve[keys[at] & SIEVE]:
            found[at] = wanted[np.searchsorted(wanted[:-1], keys[at])] == keys[at]
    return found


@kernel
def _keep_holders(picks: Array, starts: Array, keys: Array, wanted: Array, eligible: Array) -> None:
    is_wanted, holds = are_among(keys, wanted), np.zeros(len(starts) - 1, np.bool_)
    lists, wholes, count = np.empty(len(holds), np.int32), np.empty(len(holds), np.uint64), 0
    for value in range(len(holds)):
        whole = np.uint64(0)
        for at in range(starts[value], starts[value + 1]):
            holds[value] |= is_wanted[at]
            whole += keys[at]
        if starts[value + 1] - starts[value] > 1:
            lists[count], wholes[count], count = value, whole, count + 1
    for at, is_whole_wanted in enumerate(are_among(wholes[:count], wanted)):
        holds[lists[at]] |= is_whole_wanted
    for ad in range(len(picks)):
        eligible[ad] &= holds[np.uint32(picks[ad])]


@kernel
def _gathered(picks: Array, starts: Array, keys: Array, rows: Array) -> tuple[Array, Array]:
    """How many keys each of these rows has, and those keys."""
    sizes, total = np.zeros(len(rows), np.int64), 0
    for at, row in enumerate(rows):
        if row >= 0:
            sizes[at] = starts[picks[row] + 1] - starts[picks[row]]
            total += sizes[at]
    taken, total = np.empty(total, np.uint64), 0
    for at, row in enumerate(rows):
        for item in range(sizes[at]):
            taken[total + item] = keys[starts[picks[row]] + item]
        total += sizes[at]
    return sizes, taken


@kernel
def _trimmed_decimals(data: Array, starts: Array, ends: Array) -> Array:
    """Where each text ends, without the last zeros of a fraction like 1.50."""
    trimmed = ends.copy()
    for text in range(len(starts)):
        start, end = category_span(data, int(starts[text]), int(ends[text]))
        if start < end and data[end - 1] == ZERO and _is_fraction(data, start, end):
            while data[end - 1] == ZERO:
                end -= 1
            trimmed[text] = end
    return trimmed


@inlined
def _is_fraction(data: Array, start: int, end: int) -> bool:
    points = 0
    for at in range(start + (data[start] == MINUS), end):
        if data[at] == POINT:
            points += 1
        elif not ZERO <= data[at] <= NINE:
            return False
    return points == 1


@kernel
def _respell(keys: Array, spellings: Array) -> None:
    """Replaces each key in the first row of `spellings` by the one below it."""
    for at in range(len(keys)):
        for spelling in range(spellings.shape[1]):
            if keys[at] == spellings[0, spelling]:
                keys[at] = spellings[1, spelling]


@kernel
def _mixed(bits: Array) -> Array:
    for at in range(len(bits)):
        bits[at] = avalanche(bits[at] + PRIME_1)
    return bits
