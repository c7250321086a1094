"""How a factor or a cross sorts the sample's rows into groups, one for each of its keys."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from clickrank.compiled import Array, kernel
from clickrank.features.hashing import PRIME_1
from clickrank.features.table import empty_table, find_in_turn
from clickrank.training.search.settings import SEARCH

ENTRY = np.dtype([("key", "u8"), ("number", "i4")], align=True)
NO_VALUES = np.empty(0, np.float32)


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
        scrambled = (codes.astype(np.uint64, copy=False) + np.uint64(1)) * PRIME_1
        keys, size = _numbered(scrambled, empty_table(ENTRY, len(codes), load=0.6))
        return cls(keys, rows, size, values)

    @property
    def is_list(self) -> bool:
        return len(self.values) > 0

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.keys, minlength=self.size)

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

    def crossed(self, other: "Groups") -> "Groups":
        if other.is_list:
            return other.crossed(self)
        others = other.keys[self.rows] if self.is_list else other.keys
        if self.size * other.size > 8 * len(self.keys):
            return Groups.of(self.keys * np.int64(other.size) + others, self.rows, self.values)
        keys, size = _numbered_pairs(self.keys, others, self.size, other.size)
        return Groups(keys, self.rows, size, self.values)


@kernel
def _numbered(codes: Array, table: Array) -> tuple[Array, int]:
    numbers, size = np.empty(len(codes), np.int32), 0
    for at in range(len(codes)):
        entry = table[find_in_turn(table, codes, at)]
        if entry["key"] == 0:
            entry["key"], entry["number"], size = codes[at], size, size + 1
        numbers[at] = entry["number"]
    return numbers, size


@kernel
def _numbered_pairs(first: Array, second: Array, height: int, width: int) -> tuple[Array, int]:
    """The same, for pairs so few that each can have a slot."""
    numbers, slots, size = np.empty(len(first), np.int32), np.zeros(height * width, np.int32), 0
    for at in range(len(first)):
        slot = np.uint64(first[at] * width + second[at])
        size += slots[slot] == 0
        slots[slot] = slots[slot] or size
        numbers[at] = slots[slot] - 1
    return numbers, size


@kernel
def _in_order(keys: Array, ends: Array) -> Array:
    """A counting sort, given where each key starts."""
    order = np.empty(len(keys), np.int32)
    for at in range(len(keys)):
        order[ends[keys[at]]] = at
        ends[keys[at]] += 1
    return order
