"""Recognising rows that a model has learnt, under any file name and in any format.

Each clicked row gets a signature, and a version keeps a sketch: a few of them, picked by value.
Logs repeat rows by chance, so a signature covers a run of clicks and the gaps between them,
unless the row has a time to the second, which makes it one of a kind.
"""

from collections.abc import Iterable

import numpy as np

from clickrank.columns import canonical
from clickrank.compiled import Array, kernel
from clickrank.features.encoder import Cells, Encoder
from clickrank.features.hashing import MISSING, avalanche
from clickrank.model.manifest import Input, Run
from clickrank.model.model import Model

RUN_OF_CLICKS = 16
SMALLEST, AT_AN_END = 1024, 32
"""A run keeps its smallest signatures, and its first and last, where other logs may overlap."""
NEWEST, OLDER = 64 * (SMALLEST + 2 * AT_AN_END), 16 * SMALLEST
"""A version keeps its newest signatures, and the smallest of all those before them."""
RUNS_KEPT = 400
MATCHES_NEEDED = 3
MOST_REPEATS = 2e-4
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def signatures(encoder: Encoder, cells: Cells, clicks: Array, trials: Array) -> tuple[Array, Array]:
    """The rows that have a signature, and their signatures."""
    recipe, rows = encoder.recipe, np.flatnonzero(clicks)
    fields = [
        number
        for number, field in enumerate(recipe.fields)
        if not field.has_items and field.name != recipe.position
    ]
    own = _row_signatures(cells.values, np.array(fields, np.int64), encoder.blank, rows)
    own = _digest([own, clicks[rows].view(np.uint64), trials[rows].view(np.uint64)])
    if recipe.time:
        times = cells.values[recipe.field_numbers[canonical(recipe.time)], rows].view(float)
        if np.count_nonzero(times % 60 > 0) > len(rows) / 2 and _are_unique(own):
            return rows, own
    steps = _digest([own[1:], np.diff(rows).view(np.uint64)])
    runs = max(len(rows) - RUN_OF_CLICKS, 0)
    signed = _digest(steps[at : at + runs] for at in range(RUN_OF_CLICKS))
    return (rows[RUN_OF_CLICKS:], signed) if _are_unique(signed) else (rows[:0], signed[:0])


def sketch_of(signatures: Array) -> Array:
    """The signatures that one run keeps. The sketch of joined sketches is that of the whole."""
    ordered = np.sort(signatures)
    distinct = np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
    return np.concatenate([signatures[:AT_AN_END], distinct[:SMALLEST], signatures[-AT_AN_END:]])


def extend_sketch(inherited: Array, sketch: Array) -> Array:
    whole = np.concatenate([inherited, sketch])
    return np.concatenate([np.unique(whole[:-NEWEST])[:OLDER], whole[-NEWEST:]])


def with_room_for_a_run(lineage: list[Run]) -> list[Run]:
    """The oldest run that stays counts the rows of those that go, so the rows still add up."""
    kept = lineage[1 - RUNS_KEPT :]
    rows = sum(run["rows"] for run in lineage[: len(lineage) - len(kept) + 1])
    return [kept[0] | {"rows": rows}, *kept[1:]]


def recognised(model: Model, signatures: Array) -> Array:
    """Those of these signatures, made with the model's encoder, that it has learnt."""
    return np.intersect1d(signatures, model.sketch)


def has_learnt(model: Model, inputs: list[Input], matches: Array) -> bool:
    """Whether the lineage has learnt one of these files, or rows whose `recognised` are given."""
    known = {file["fingerprint"] for run in model.card["lineage"] for file in run["inputs"]}
    same_file = any(file["fingerprint"] in known for file in inputs)
    return same_file or len(np.unique(matches)) >= MATCHES_NEEDED


def _are_unique(signed: Array) -> bool:
    """Signatures that repeat within a log would also match fresh rows of the next."""
    return bool(np.count_nonzero(np.diff(np.sort(signed)) == 0) <= MOST_REPEATS * len(signed))


@kernel
def _row_signatures(values: Array, fields: Array, blank: Array, rows: Array) -> Array:
    signed = np.zeros(len(rows), np.uint64)
    for field in fields:
        for at in range(len(rows)):
            cell = values[field, np.uint64(rows[at])]
            is_nan = blank[field] != MISSING and np.isnan(np.uint64(cell).view(np.float64))
            signed[at] = avalanche(signed[at] ^ (MISSING if is_nan else cell))
    return signed


def _digest(parts: Iterable[Array]) -> Array:
    digest = np.zeros(1, np.uint64)
    for part in parts:
        digest = (digest ^ part) * MULTIPLIER
        digest ^= digest >> np.uint64(29)
    return digest
