"""How a factor or a cross sorts the sample's rows into groups, one for each of its keys."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from clickrank.compiled import Array, kernel
from clickrank.features.hashing import PRIME_1
from clickrank.solvers.chunks import NO_VALUES
from clickrank.training.search.settings import SEARCH

ONE = np.uint64(1)


@dataclass(frozen=True)
class Groups:
    """Row `rows[i]` has key `keys[i]`. Keys are numbered from 0."""

    keys: Array
    rows: Array
    size: int
    values: Array = field(default_factory=lambda: NO_VALUES)
    """Only in a list do rows repeat, and keys have values."""

    @classmethod
    def of(cls, codes: Array, rows: Array, values: Array = NO_VALUES) -> "Groups":
        keys, size = _numbered(np.ascontiguousarray(codes, np.uint64))
        return cls(keys, rows, size, values)

    @property
    def is_list(self) -> bool:
        return len(self.values) > 0

    @cached_property
    def counts(self) -> Array:
        return _counted(self.keys, self.size)

    @cached_property
    def square(self) -> float:
        """The mean square of the keys' values, which is the scale of a penalty."""
        return float(np.mean(self.values**2)) if self.is_list else 1.0

    @property
    def has_rare_keys(self) -> bool:
        rare_rows = self.counts[self.counts <= SEARCH.rare_count].sum()
        return bool(rare_rows >= SEARCH.rare_share * len(self.keys))

    @cached_property
    def by_key(self) -> tuple[Array, Array, Array]:
        """Where each key's rows start, and the rows and values in order of key."""
        starts = np.concatenate([[0], np.cumsum(self.counts)])
        order = _in_order(self.keys, starts.copy())
        return starts, self.rows[order], self.values[order]

    def crossed(self, other: "Groups", may_skip: bool = False) -> "Groups":
        """It is quicker if it `may_skip` numbers, so that some of its keys have no rows."""
        if other.is_list:
            return other.crossed(self)
        if may_skip and not self.is_list and self.size * other.size <= len(self.keys) // 4:
            keys = _paired(self.keys, other.keys, np.int32(other.size))
            return Groups(keys, self.rows, self.size * other.size)
        others = other.keys[self.rows] if self.is_list else other.keys
        keys, size = _numbered_pairs(self.keys, others, self.size, other.size)
        return Groups(keys, self.rows, size, self.values)


@kernel
def _paired(first: Array, second: Array, width: np.int32) -> Array:
    pairs = np.empty(len(first), np.int32)
    for at in range(len(first)):
        pairs[at] = first[at] * width + second[at]
    return pairs


@kernel
def _numbered(codes: Array) -> tuple[Array, int]:
    """Numbers in the order first seen. The table holds only numbers, and so stays in the cache."""
    bits = np.uint64(np.log2(2 * len(codes) + 1)) + ONE
    slots, seen = np.zeros(ONE << bits, np.int32), np.empty(len(codes) + 1, np.uint64)
    numbers, size, last = np.empty(len(codes), np.int32), 0, (ONE << bits) - ONE
    for at, code in enumerate(codes):
        slot = code * PRIME_1 >> np.uint64(64) - bits
        seen[0] = code  # So an empty slot ends the search too.
        while seen[np.uint64(slots[slot])] != code:
            slot = slot + ONE & last
        is_new = slots[slot] == 0
        size += is_new
        slots[slot] += size * is_new
        seen[np.uint64(slots[slot])], numbers[at] = code, slots[slot] - 1
    return numbers, size


@kernel
def _numbered_pairs(first: Array, second: Array, height: int, width: int) -> tuple[Array, int]:
    """The same for pairs, which each have a slot of their own where they are few."""
    pairs = np.empty(len(first), np.uint64)
    for at in range(len(first)):
        pairs[at] = first[at] * width + second[at]
    if height * width > 8 * len(first):
        return _numbered(pairs)
    numbers, slots, size = np.empty(len(first), np.int32), np.zeros(height * width, np.int32), 0
    for at, slot in enumerate(pairs):
        is_new = slots[slot] == 0
        size += is_new
        slots[slot] += size * is_new
        numbers[at] = slots[slot] - 1
    return numbers, size


@kernel
def _counted(keys: Array, size: int) -> Array:
    counts = np.zeros(size, np.int32)
    for key in keys:
        counts[np.uint64(key)] += 1
    return counts


@kernel
def _in_order(keys: Array, ends: Array) -> Array:
    """A counting sort, given where each key starts."""
    order = np.empty(len(keys), np.int32)
    for at in range(len(keys)):
        order[ends[keys[at]]] = at
        ends[keys[at]] += 1
    return order
