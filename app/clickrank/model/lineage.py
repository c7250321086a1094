"""Recognising rows that a model has learnt, under any file name and in any format.

Each clicked row gets a signature, and a version keeps a sketch: a few of them, picked by value.
Logs repeat rows by chance, so a signature covers a run of clicks and the gaps between them,
unless the row has a time to the second, which makes it one of a kind.
"""

from collections.abc import Iterable

import numpy as np

from clickrank.columns import Kind
from clickrank.compiled import Array
from clickrank.features.encoder import Cells, Encoder
from clickrank.model.manifest import Input
from clickrank.model.model import Model

RUN_OF_CLICKS = 16
SMALLEST, LATEST = 1024, 32
"""A training run keeps its smallest signatures, and its last, where the next log may overlap."""
RUNS_KEPT = 64
MATCHES_NEEDED = 3
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def signatures(encoder: Encoder, cells: Cells, clicks: Array, trials: Array) -> tuple[Array, Array]:
    """The rows that have a signature, and their signatures."""
    recipe, rows = encoder.recipe, np.flatnonzero(clicks)
    fields = [
        number
        for number, field in enumerate(recipe.fields)
        if field.kind is not Kind.BAG and field.name != recipe.position
    ]
    values = cells.values[:, rows]
    values = np.where(encoder.missing(Cells(values)), np.uint64(0), values)
    own = _digest([*values[fields], clicks[rows].view(np.uint64), trials[rows].view(np.uint64)])
    times = values[[field.name == recipe.time for field in recipe.fields]].view(float)
    if np.count_nonzero(times % 60) > len(rows) / 2:
        return rows, own
    steps, runs = _digest([own[1:], np.diff(rows).view(np.uint64)]), len(rows) - RUN_OF_CLICKS
    runs = max(runs, 0)
    return rows[RUN_OF_CLICKS:], _digest(steps[at : at + runs] for at in range(RUN_OF_CLICKS))


def sketch_of(signatures: Array) -> Array:
    """The signatures that one run keeps. The sketch of joined sketches is that of the whole."""
    return np.concatenate([np.unique(signatures)[:SMALLEST], signatures[-LATEST:]])


def extend_sketch(inherited: Array, sketch: Array) -> Array:
    return np.concatenate([inherited, sketch])[-RUNS_KEPT * (SMALLEST + LATEST) :]


def recognised(model: Model, signatures: Array) -> Array:
    """Those of these signatures, made with the model's encoder, that it has learnt."""
    return np.intersect1d(signatures, model.sketch)


def has_learnt(model: Model, inputs: list[Input], matches: Array) -> bool:
    """Whether the lineage has learnt one of these files, or rows whose `recognised` are given."""
    known = {file["fingerprint"] for run in model.card["lineage"] for file in run["inputs"]}
    same_file = any(file["fingerprint"] in known for file in inputs)
    return same_file or len(np.unique(matches)) >= MATCHES_NEEDED


def _digest(parts: Iterable[Array]) -> Array:
    digest = np.zeros(1, np.uint64)
    for part in parts:
        digest = (digest ^ part) * MULTIPLIER
        digest ^= digest >> np.uint64(29)
    return digest
