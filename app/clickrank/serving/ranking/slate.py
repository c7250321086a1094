"""Filling a slate under caps, and finding the ad that sets each price.

A cap may pass over thousands of ads, and sorting them would cost more than scoring did. So ads are
only dealt into buckets by their scores, and a bucket is sorted once the slate reaches it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clickrank.compiled import Array, inlined, kernel, read_only
from clickrank.features.table import empty_table, find
from clickrank.serving.ads.labels import Labels

TALLY = np.dtype([("key", "u8"), ("count", "i4"), ("slot", "i4")])
"""How many ads of the slate have a key, and the slot of the last of them."""
LOAD = 0.25
END = -1
ANY_SLOT = 2**31 - 1
SPAN_BITS = 56
"""The buckets span 16 halvings of the top score, as a float has 52 bits of fraction."""
WITHOUT_SIGN = 2**63 - 1


class Caps(NamedTuple):
    """The labels of all capped fields end to end, with `picks[cap, ad]` and `limits[cap]`."""

    picks: Array
    starts: Array
    keys: Array
    limits: Array

    @classmethod
    def of(cls, capped: Sequence[tuple[Labels, int]], ads: int) -> "Caps":
        limits = np.array([min(limit, ANY_SLOT) for _, limit in capped], np.int64)
        if len(capped) == 1:
            only = capped[0][0]
            return cls(only.picks[None], only.starts, only.keys, limits)
        picks = np.empty((len(capped), ads), np.int32)
        starts, keys = np.zeros(1, np.int32), np.empty(0, np.uint64)
        for cap, (labels, _) in enumerate(capped):
            np.add(labels.picks, len(starts) - 1, out=picks[cap])
            starts = np.concatenate([starts, labels.starts[1:] + len(keys)])
            keys = np.concatenate([keys, labels.keys + cap])  # Each field has keys of its own.
        return cls(read_only(picks), starts, keys, limits)


class Buckets(NamedTuple):
    """The eligible ads in linked lists, the best bucket first. Each keeps the ads' order."""

    first: Array
    following: Array
    top: int
    shift: int

    @classmethod
    def of(cls, scores: Array, eligible: Array) -> "Buckets":
        return cls(*_dealt(scores.view(np.int64), eligible, (len(scores) // 8).bit_length()))


class Slate:
    """Takes the eligible ad of most merit that no cap blocks, until `length` slots are filled."""

    def __init__(self, merits: Array, eligible: Array, caps: Caps, length: int) -> None:
        self._merits, self._eligible, self._caps = merits, eligible, caps
        self._buckets = Buckets.of(merits, eligible)
        self._tally = empty_table(TALLY, _most_keys(*caps[:2], length), LOAD)
        self.order = _filled(merits, *self._buckets[:2], *caps, self._tally, length)

    def runners_up(self, scores: Array, owners: Labels) -> Array:
        """For each slot, the best score up to its ad's own that another owner had for it, or 0."""
        buckets = self._buckets if scores is self._merits else Buckets.of(scores, self._eligible)
        return _runners_up(self.order, scores, *buckets, *self._caps, self._tally, *owners)


@kernel
def _dealt(bits: Array, eligible: Array, doublings: int) -> tuple[Array, Array, int, int]:
    """Floats that are not negative have the order of their bits."""
    top, shift, count = 0, SPAN_BITS - doublings, 1 << doublings
    for ad in range(len(bits)):
        top = max(top, (bits[ad] & WITHOUT_SIGN) * eligible[ad])
    ads, size = np.empty(len(bits), np.uint32), 0
    for ad in range(len(bits)):  # With no branch to mispredict.
        ads[np.uint64(size)] = ad
        size += eligible[ad]
    first, following = np.full(count, END, np.int32), np.empty(len(bits), np.int32)
    for ad in ads[:size][::-1]:
        bucket = np.uint64(_bucket(bits[ad], top, shift, count))
        following[ad], first[bucket] = first[bucket], ad
    return first, following, top, shift


@inlined
def _bucket(bits: int, top: int, shift: int, count: int) -> int:
    return min((top - (bits & WITHOUT_SIGN)) >> shift, count - 1)


@kernel
def _most_keys(picks: Array, starts: Array, length: int) -> int:
    """A bound on the distinct keys in a slate."""
    widest = 0
    for value in range(len(starts) - 1):
        widest = max(widest, starts[value + 1] - starts[value])
    return min(starts[-1], widest * len(picks) * length)


@kernel
def _filled(
    merits: Array,
    first: Array,
    following: Array,
    picks: Array,
    starts: Array,
    keys: Array,
    limits: Array,
    tally: Array,
    length: int,
) -> Array:
    order, slot = np.empty(length, np.int64), 0
    ads, demerits = np.empty(len(merits), np.int64), np.empty(len(merits))
    for ad in first:
        size = 0
        while ad != END:
            if _last_slot(ad, picks, starts, keys, limits, tally) == ANY_SLOT:
                ads[size], demerits[size], size = ad, -merits[ad], size + 1
            ad = following[ad]
        if size == 0:
            continue
        for at in np.argsort(demerits[:size], kind="mergesort"):
            if _last_slot(ads[at], picks, starts, keys, limits, tally) == ANY_SLOT:
                _count(ads[at], slot, picks, starts, keys, tally)
                order[slot], slot = ads[at], slot + 1
                if slot == length:
                    return order
    return order[:slot]


@inlined
def _last_slot(
    ad: int, picks: Array, starts: Array, keys: Array, limits: Array, tally: Array
) -> int:
    """The last slot that the caps let this ad fill."""
    last = ANY_SLOT
    for cap in range(len(limits)):
        value = np.uint32(picks[cap, np.uint32(ad)])
        for at in range(starts[value], starts[value + 1]):
            entry = tally[find(tally, keys[np.uint32(at)])]
            if entry["count"] >= limits[cap]:
                last = min(last, entry["slot"])
    return last


@inlined
def _count(ad: int, slot: int, picks: Array, starts: Array, keys: Array, tally: Array) -> None:
    for cap in range(len(picks)):
        for at in range(starts[picks[cap, ad]], starts[picks[cap, ad] + 1]):
            entry = tally[find(tally, keys[at])]
            if entry["count"] == 0 or entry["slot"] != slot:  # A list may repeat an item.
                entry["key"], entry["count"], entry["slot"] = keys[at], entry["count"] + 1, slot


@kernel
def _runners_up(
    order: Array,
    scores: Array,
    first: Array,
    following: Array,
    top: int,
    shift: int,
    picks: Array,
    starts: Array,
    keys: Array,
    limits: Array,
    tally: Array,
    owner_picks: Array,
    owner_starts: Array,
    owner_keys: Array,
) -> Array:
    found, is_placed = np.zeros(len(order)), np.zeros(len(scores), np.bool_)
    bits, bucket, last_owner = scores.view(np.int64), 0, np.uint64(0)
    for slot, winner in enumerate(order):
        is_placed[winner] = True
        owner = _owner(winner, owner_picks, owner_starts, owner_keys)
        # One owner's ads in falling order need not search again where the last one found nothing.
        goes_on = owner != 0 and owner == last_owner and scores[winner] <= scores[order[slot - 1]]
        bucket = max(bucket * goes_on, _bucket(bits[winner], top, shift, len(first)))
        best, last_owner = -1.0, owner
        while best < 0 and bucket < len(first):
            ad = first[bucket]
            while ad != END and best < scores[winner]:
                if (
                    best < scores[ad] <= scores[winner]
                    and not is_placed[ad]
                    and (owner == 0 or owner != _owner(ad, owner_picks, owner_starts, owner_keys))
                    and slot <= _last_slot(ad, picks, starts, keys, limits, tally)
                ):
                    best = scores[ad]
                ad = following[ad]
            bucket += best < 0
        found[slot] = max(best, 0.0)
    return found


@inlined
def _owner(ad: int, picks: Array, starts: Array, keys: Array) -> np.uint64:
    """One key for the ad's whole value, or 0 if it has none."""
    key, value = np.uint64(0), np.uint32(picks[np.uint32(ad)])
    for at in range(starts[value], starts[value + 1]):
        key += keys[np.uint32(at)]
    return key
