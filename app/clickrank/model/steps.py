"""The kernels that score rows which share a context.

A term that reads only the context is looked up once. The others are keyed a term at a time, which
lets the hashing vectorize, and all before any is looked up, so that the lookups overlap.
"""

import numpy as np

from clickrank.compiled import Array, inlined, kernel
from clickrank.features.hashing import MISSING, avalanche
from clickrank.features.keys import (
    HALF_BITS,
    LINEAR,
    LIST,
    LOW_HALF,
    TERM,
    factor_codes,
    item_code,
    key_count,
    mix,
    mix_factors,
)
from clickrank.features.table import find, find_all

STEP = np.dtype(
    [
        *((name, TERM[name]) for name in ("seed", "view", "size", "factors")),
        ("field", "i4"),  # That of the last factor.
        ("unseen", "f8"),
        ("deviation", "f8"),  # Of the prior, from which an unseen key draws.
        ("spread", "f8"),  # The share of its deviation at which a weight is drawn.
        ("slope", "f8"),
        ("default", "f8"),
    ],
    align=True,
)
"""A term, with all that scoring it takes."""

UNUSED, SHARED, OWN = range(3)
MISSED, UNSEEN = range(2)
"""The rows of a tally, which counts for each field the rows where it is missing or unseen."""
LARGEST_SHARE = 1e100
"""Bounds a plain number's share of the log-odds, so that two shares never add up to NaN."""
ONCE: int = np.int64(1)  # type: ignore[assignment]  # A literal would compile a second kernel.


@kernel
def add_rows(
    context: Array,
    values: Array,
    items: Array,
    counted: Array,
    sources: Array,
    shared: Array,
    own: Array,
    factors: Array,
    edges: Array,
    blank: Array,
    table: Array,
    draw: int,
    sums: Array,
    tally: Array,
) -> None:
    """Add the `shared` and `own` terms to `sums`, and count the fields' faults in `tally`."""
    rows, base = len(sums), np.zeros(1)
    shared_codes = factor_codes(context, factors, edges)
    _add_terms(shared, shared_codes, context, items, table, draw, base, tally[UNSEEN], rows)
    codes = np.empty((len(factors), rows), np.uint64)
    for factor in range(len(factors)):
        if sources[factor] == SHARED:
            codes[factor].fill(shared_codes[factor, 0])
        elif sources[factor] == OWN:
            computed = factor_codes(values, factors[factor : factor + 1], edges)
            for row in range(rows):
                codes[factor, row] = computed[0, row]
    _add_terms(own, codes, values, items, table, draw, sums, tally[UNSEEN], ONCE)
    for row in range(rows):
        sums[row] += base[0]
    for field in range(len(blank)):
        if counted[field] == OWN:
            tally[MISSED, field] += _count_missing(values[field], blank[field])
        elif counted[field] == SHARED:
            tally[MISSED, field] += _count_missing(context[field], blank[field]) * rows


@kernel
def _add_terms(
    steps: Array,
    codes: Array,
    values: Array,
    items: Array,
    table: Array,
    draw: int,
    sums: Array,
    unseen: Array,
    repeats: int,
) -> None:
    """Add these terms to `sums`, and count `repeats` in `unseen` for each unseen category."""
    rows = len(sums)
    keys = np.empty(len(steps) * rows, np.uint64)
    for number in range(len(steps)):
        mix_factors(codes, 0, rows, steps[number], keys[number * rows :])
    slots = find_all(table, keys)
    for number in range(len(steps)):
        step, first = steps[number], number * rows
        last, misses = codes[step["factors"][step["size"] - 1]], 0
        if step["view"] == LIST:
            misses = _add_bags(step, keys[first:], last, items, table, draw, sums)
        elif step["view"] == LINEAR:
            _add_numbers(step, values[step["field"]], table, draw, sums)
        else:
            own_keys, own_slots = keys[first:], slots[first:]
            for row in range(rows):
                slot = table[own_slots[row]]
                sums[row] += _weight(step, slot, own_keys[row], draw)
                misses += (slot["key"] == 0) & (last[row] != MISSING)
        if step["size"] == 1 and step["view"] <= LIST:
            unseen[step["field"]] += misses * repeats


@inlined
def _add_bags(
    step: np.void, keys: Array, bags: Array, items: Array, table: Array, draw: int, sums: Array
) -> int:
    """Returns how many of the bags hold an unseen item."""
    misses = 0
    for row in range(len(sums)):
        missed = 0
        for item in range(key_count(step, bags[row])):
            key = mix(keys[row], item_code(bags[row], item, items))
            slot = table[find(table, key)]
            sums[row] += _weight(step, slot, key, draw)
            missed |= (slot["key"] == 0) & (bags[row] != MISSING)
        misses += missed
    return misses


@inlined
def _add_numbers(step: np.void, cells: Array, table: Array, draw: int, sums: Array) -> None:
    key = mix(step["seed"], MISSING)
    if_missing = step["slope"] * step["default"] + _weight(step, table[find(table, key)], key, draw)
    for row in range(len(sums)):
        number = np.uint64(cells[row]).view(np.float64)
        share = max(min(step["slope"] * number, LARGEST_SHARE), -LARGEST_SHARE)
        sums[row] += if_missing if np.isnan(number) else share


@inlined
def _weight(step: np.void, slot: np.void, key: np.uint64, draw: int) -> float:
    seen = slot["key"] != 0
    weight = np.float64(slot["weight"]) if seen else step["unseen"]
    if draw and step["spread"]:
        deviation = np.float64(slot["deviation"]) if seen else step["deviation"]
        weight += step["spread"] * deviation * _normal(avalanche(key ^ avalanche(np.uint64(draw))))
    return weight


@inlined
def _normal(bits: np.uint64) -> float:
    """A standard normal number from 64 random bits, by Box and Muller."""
    radius = np.sqrt(-2 * np.log(((bits >> HALF_BITS) + 0.5) / 2.0**32))
    return radius * np.cos((bits & LOW_HALF) * (2 * np.pi / 2.0**32))


@inlined
def _count_missing(cells: Array, blank: np.uint64) -> int:
    count = 0
    for row in range(len(cells)):
        cell = np.uint64(cells[row])
        count += cell == MISSING if blank == MISSING else np.isnan(cell.view(np.float64))
    return count
