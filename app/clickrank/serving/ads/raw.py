"""The table's rows as a request would give them, for the journal and for explanations."""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json

from clickrank.buffers import text_buffers
from clickrank.columns import ITEM_SEPARATOR, Kind
from clickrank.compiled import Array
from clickrank.features.records import Record
from clickrank.serving.ads.packed import PackedTexts
from clickrank.values.cells import as_text
from clickrank.values.plain import GROUPED
from clickrank.values.spelling import TYPED

BLOCK_ROWS = 8192
"""Work that holds the interpreter takes so many rows at a time, and lets requests in between."""
CACHED_CELLS = 200_000
BETWEEN_CELLS = b"\xff"
"""A byte that UTF-8 never has."""


def packed(texts: pa.Array) -> PackedTexts:
    data, bounds = text_buffers(texts.cast(pa.large_binary()), is_large=True)
    return PackedTexts(data.data, bounds[:-1], bounds[1:])


def raw_features(columns: Mapping[str, Any], kinds: Mapping[str, Kind]) -> Callable[[int], Record]:
    """Gives a row's cells in the columns of `kinds`."""
    if not kinds:
        return lambda _row: {}
    texts = [_raw(columns[name], kind).cast(pa.large_binary()) for name, kind in kinds.items()]
    between = pa.scalar(BETWEEN_CELLS, pa.large_binary())
    rows = packed(pc.binary_join_element_wise(*texts, between, null_handling="replace"))
    return lambda row: dict(zip(kinds, rows[row].split(BETWEEN_CELLS), strict=True))


def recorded_features(
    columns: Mapping[str, Any], kinds: Mapping[str, Kind]
) -> tuple[Callable[[int], Record], Callable[[int], bytes]]:
    """`raw_features`, and the same as JSON. Both remember the rows most in demand."""
    features = raw_features(columns, kinds)
    remembering = lru_cache(CACHED_CELLS // (len(kinds) or 1))
    return remembering(features), remembering(lambda row: to_json(features(row)))


def raw_records(columns: Mapping[str, Any], kinds: Mapping[str, Kind], rows: Array) -> list[Record]:
    """These rows' cells in the columns of `kinds`, which may be Arrow dictionaries."""
    if not len(rows):
        return []
    taken = {name: _taken(columns[name], rows) for name in kinds}
    return list(map(raw_features(taken, kinds), range(len(rows))))


def _taken(column: Any, rows: Array) -> Any:
    return column[rows] if isinstance(column, np.ndarray) else column.take(rows).dictionary_decode()


def _raw(column: Any, kind: Kind) -> pa.Array:
    if kind is Kind.VECTOR:
        numbers = pa.array(column.ravel()).cast(pa.string())
        lists = pa.FixedSizeListArray.from_arrays(numbers, column.shape[1])
        column, kind = pc.if_else(np.isnan(column[:, 0]), "", as_text(lists)), Kind.LIST
    if isinstance(column, np.ndarray):
        return _spelled(column, _time_text if kind is Kind.TIME else _number_text)
    if kind is Kind.LIST:
        marked = pc.binary_join_element_wise("", column, ITEM_SEPARATOR)
        return pc.if_else(pc.equal(column, ""), "", marked)
    return column


def _spelled(numbers: Array, spell: Callable[[float], str]) -> pa.Array:
    distinct, which = np.unique(numbers, return_inverse=True)
    blocks = [
        pa.array(["" if math.isnan(number) else spell(number) for number in block.tolist()])
        for block in np.split(distinct, range(BLOCK_ROWS, len(distinct), BLOCK_ROWS))
    ]
    return pa.concat_arrays(blocks).take(which)


def _number_text(number: float) -> str:
    return repr(number) + (TYPED if GROUPED.fullmatch(repr(number)) else "")


def _time_text(seconds: float) -> str:
    return f"{np.datetime64(round(seconds * 1e6), 'us')}Z"
