"""Open-addressing tables of 64-bit keys: arrays of records whose `key` is 0 where empty."""

import numpy as np

from clickrank.compiled import Array, inlined, kernel, prefetch

LOOK_AHEAD = 128
"""How many keys ahead a loop asks for memory, so that it is there when the loop arrives."""


def empty_table(slot: np.dtype, keys: int, load: float) -> Array:
    """A table that this many keys fill to `load`. It always keeps an empty slot."""
    return np.zeros(int(keys / load) + 2, slot)


@inlined
def find(table: Array, key: np.uint64) -> np.uint64:
    """The slot that holds this key, or else the empty one where it belongs."""
    slot = _home(table, key)
    while table[slot]["key"] != key and table[slot]["key"] != 0:
        slot = slot + np.uint64(1) if slot + np.uint64(1) < np.uint64(len(table)) else np.uint64(0)
    return slot


@inlined
def find_in_turn(table: Array, keys: Array, at: int) -> np.uint64:
    """`find` for a loop over `keys`, which is about to ask for the next ones."""
    if at + LOOK_AHEAD < len(keys):
        prefetch(table, _home(table, keys[np.uint64(at + LOOK_AHEAD)]))
    return find(table, keys[np.uint64(at)])


@kernel
def find_all(table: Array, keys: Array) -> Array:
    """`find` for every key. Each round moves on those that met another, so no branch is guessed."""
    slots, pending = np.empty(len(keys), np.uint64), np.empty(len(keys), np.uint64)
    for at in range(len(keys)):
        slots[at], pending[at] = _home(table, keys[at]), at
    count = len(keys)
    while count:
        left = np.uint64(0)
        for turn in range(count):
            prefetch(table, slots[pending[np.uint64(min(turn + LOOK_AHEAD, count - 1))]])
            at = pending[turn]
            held = table[slots[at]]["key"]
            is_taken = (held != keys[at]) & (held != 0)
            slots[at] += np.uint64(is_taken)
            slots[at] *= np.uint64(slots[at] < np.uint64(len(table)))
            pending[left] = at
            left += np.uint64(is_taken)
        count = int(np.int64(left))
    return slots


@kernel
def insert(table: Array, keys: Array, records: Array) -> None:
    """Put each record in the slot of its key."""
    for at in range(len(keys)):
        table[find_in_turn(table, keys, at)] = records[at]


@inlined
def _home(table: Array, key: np.uint64) -> np.uint64:
    return (key >> np.uint64(32)) * np.uint64(len(table)) >> np.uint64(32)
