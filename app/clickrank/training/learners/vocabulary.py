"""The keys that have a weight, numbered in the order in which they were first seen."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from clickrank.compiled import Array, kernel, read_only
from clickrank.features.encoder import Encoder
from clickrank.features.labels import UNSEEN_LABEL
from clickrank.features.table import empty_table, find_in_turn, insert
from clickrank.machine import side_by_side
from clickrank.training.fading import Fading
from clickrank.training.learners.value_names import TEXT, Names, Sources

ENTRY = np.dtype([("key", "u8"), ("index", "u4"), ("count", "u4")])
FULLEST, EMPTIEST = 0.6, 0.2
"""A table that is this full is rebuilt this empty."""
KEPT_WHEN_FULL = 0.7
CHANCE = 3
"""Standard deviations of a count that may be luck."""


@dataclass(frozen=True)
class Features:
    """What each weight stands for: the intercept, the slopes, each term's unseen values, keys."""

    keys: Array
    terms: Array
    counts: Array
    names: pa.ChunkedArray
    recent: Array | None = None
    """The counts, faded by their age. None where nothing has faded."""

    @classmethod
    def without_keys(cls, encoder: Encoder) -> "Features":
        terms = list(range(len(encoder.term_factors)))
        linear = [term for term in terms if encoder.term_factors[term][0] in encoder.linear]
        names = pa.chunked_array([[None] * (1 + len(linear)) + [UNSEEN_LABEL] * len(terms)], TEXT)
        keys, counts = np.zeros(len(names), np.uint64), np.zeros(len(names), np.int64)
        return cls(keys, np.array([-1, *linear, *terms], np.int32), counts, names)

    def take(self, indices: Array) -> "Features":
        parts = self.keys, self.terms, self.counts, self.names
        return Features(*(part.take(indices) for part in parts))

    def __len__(self) -> int:
        return len(self.keys)


def unseen_weights(encoder: Encoder) -> slice:
    """Where the terms' weights for unseen values are. The keys' weights follow them."""
    first = 1 + len(encoder.linear)
    return slice(first, first + len(encoder.term_factors))


@dataclass(frozen=True)
class Eviction:
    kept: Array
    """The old indices of the weights that stay, in their new order."""
    moved: Array
    """The new index for each old one. An evicted key joins its term's unseen values."""

    def applied_to(self, values: Array) -> Array:
        """What stays of an array that has a value for each of the earliest weights."""
        return values[self.kept[self.kept < len(values)]]


class Vocabulary:
    def __init__(
        self, encoder: Encoder, known: Features, limit: int, fading: Fading, rows: int
    ) -> None:
        """About so many `rows` are to come."""
        self._unseen = unseen_weights(encoder)
        self._limit, self._fading, self._rows = self._unseen.stop + limit, fading, rows
        self._recent = known.counts if known.recent is None else known.recent
        self._names = Names(encoder, known.names)
        self._keys, self._terms, self._earlier = [known.keys], [known.terms], known.counts
        self.size = len(known)
        self._rebuild(np.zeros(self.size, np.uint32))

    def columns(self, sources: Sources) -> tuple[Array, Array]:
        """The index of each key's weight, and the terms of the weights that this added."""
        keys = sources.keys.keys
        columns, fresh = np.empty(len(keys), np.uint32), np.empty(len(keys), np.int64)
        done = added = 0
        while done < len(keys):
            if done:
                self._grow()
            room = int(FULLEST * len(self._table)) - self.size
            done, more = _look_up(self._table, keys, done, self.size, room, columns, fresh[added:])
            self._keys.append(keys[fresh[added : added + more]])
            self.size, added = self.size + more, added + more
        self._terms.append(sources.keys.terms[fresh[:added]].astype(np.int32))
        self._names.note(sources, fresh[:added], self.size - added)
        return columns, self._terms[-1]

    def evict(self) -> Eviction | None:
        """Drop the rarest keys, if there are too many. Of equally rare ones, the oldest go."""
        if self.size <= self._limit:
            return None
        counts, terms = self._counts(), np.concatenate(self._terms)
        kept = most_worth(self._worth(counts), self._unseen.stop, self._limit, KEPT_WHEN_FULL)
        moved = (terms + self._unseen.start).astype(np.uint32)
        moved[kept] = np.arange(len(kept))
        self._keys, self._terms = [np.concatenate(self._keys)[kept]], [terms[kept]]
        eviction = Eviction(kept, moved)
        self._earlier, self._recent = map(eviction.applied_to, (self._earlier, self._recent))
        self.size = len(kept)
        side_by_side(partial(self._names.keep, kept), partial(self._rebuild, counts[kept]))
        return eviction

    def features(self) -> Features:
        self._keys, self._terms = [np.concatenate(self._keys)], [np.concatenate(self._terms)]
        counts, recent = self._counts().astype(np.int64), None
        if self._fading != Fading() or not np.array_equal(self._recent, self._earlier):
            recent = self._recent_counts(counts)
            recent[0] += self._fading.new * self._rows
        counts[: len(self._earlier)] += self._earlier
        return Features(self._keys[0], self._terms[0], counts, self._names.all(), recent)

    def met(self) -> Array:
        """The indices of the weights that the new rows may have: no other can change."""
        counts = self._counts()
        counts[: self._unseen.stop] = 1
        return np.flatnonzero(counts)

    def _recent_counts(self, counts: Array) -> Array:
        recent = counts.astype(np.float32) * np.float32(self._fading.new)
        recent[: len(self._recent)] += self._recent
        return recent

    def _worth(self, counts: Array) -> Array:
        """The recent counts. A key that is common now, beyond chance, counts as if it had been."""
        worth, earlier_rows = self._recent_counts(counts), self._recent[0]
        if earlier_rows:
            sure = counts - CHANCE * np.sqrt(counts, dtype=np.float32)
            worth = np.maximum(worth, sure * (earlier_rows / self._rows))
        return worth

    def _counts(self) -> Array:
        counts = np.zeros(self.size, np.uint32)
        _copy_counts(self._table, counts)
        return counts

    def _grow(self) -> None:
        self._rebuild(self._counts())

    def _rebuild(self, counts: Array) -> None:
        first = self._unseen.stop
        keys = np.concatenate(self._keys)[first:]
        entries = np.empty(len(keys), ENTRY)
        entries["key"], entries["count"] = keys, counts[first:]
        entries["index"] = np.arange(first, self.size)
        enough = max(self._limit * 1.1, self.size * 1.5) * EMPTIEST / FULLEST
        self._table = entries[:0]  # The old table goes before the new one comes.
        self._table = empty_table(ENTRY, int(min(self.size, enough)) + 4096, EMPTIEST)
        insert(self._table, read_only(keys), entries)


def most_worth(worth: Array, first: int, limit: int, share: float) -> Array:
    """The indices before `first`, and the best of the rest: `share` of the room up to `limit`."""
    dropped = len(worth) - first - int((limit - first) * share)
    least = np.partition(worth[first:], dropped)[dropped]
    keep = worth >= least
    keep[:first] = True
    ties = np.flatnonzero(worth[first:] == least) + first
    keep[ties[: dropped - (len(keep) - np.count_nonzero(keep))]] = False
    return np.flatnonzero(keep)


@kernel
def _look_up(
    table: Array, keys: Array, start: int, size: int, room: int, columns: Array, fresh: Array
) -> tuple[int, int]:
    """Number the keys from `start` on, until `room` were new. Returns how far, and how many."""
    added = 0
    for at in range(start, len(keys)):
        entry = table[find_in_turn(table, keys, at)]
        if entry["key"] == 0:
            entry["key"], entry["index"] = keys[at], size + added
            fresh[added] = at
            added += 1
        entry["count"] += entry["count"] < 0xFFFFFFFF
        columns[np.uint64(at)] = entry["index"]
        if added >= room:
            return at + 1, added
    return len(keys), added


@kernel
def _copy_counts(table: Array, counts: Array) -> None:
    for entry in table:
        counts[entry["index"]] += entry["count"]
