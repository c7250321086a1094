"""From the text that a request held to the typed value that the server scored.

A value that makes no sense is missing: only a version that did not read its field let it pass.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.columns import ITEM_SEPARATOR, Kind
from clickrank.features.scalars import parse_number, parse_time
from clickrank.feedback.description import Column
from clickrank.feedback.options import MICROSECONDS
from clickrank.feedback.served import STAMP
from clickrank.values.times import ISO, parse_times

NO_TEXT = pa.scalar(None, pa.string())
CLOCK = pa.timestamp("us")


def typed(texts: pa.Array, column: Column, zone: str) -> pa.Array:
    if column.kind is Kind.CATEGORY:
        return texts
    texts = pc.if_else(pc.equal(texts, ""), NO_TEXT, texts)
    if column.kind is Kind.LIST:
        return _bags(texts)
    return _numbers(texts) if column.kind is Kind.NUMBER else _times(texts, column, zone)


def _bags(texts: pa.Array) -> pa.Array:
    items = pc.ascii_trim(texts, ITEM_SEPARATOR)
    return pc.split_pattern(pc.if_else(pc.equal(items, ""), NO_TEXT, items), ITEM_SEPARATOR)


def _numbers(texts: pa.Array) -> pa.Array:
    with suppress(pa.ArrowInvalid):
        numbers = texts.cast(pa.float64())
        return pc.if_else(pc.is_finite(numbers), numbers, None)
    return _each(texts, parse_number)


def _times(texts: pa.Array, column: Column, zone: str) -> pa.Array:
    if column.time_format is None:
        with suppress(pa.ArrowInvalid):
            return _cast(texts, STAMP)
        with suppress(pa.ArrowInvalid):
            return _from_clock(_cast(texts, CLOCK), zone)
    seconds = _each(texts, partial(parse_time, pattern=column.time_format, zone=ZoneInfo(zone)))
    return _from_clock(_stamps(seconds.to_numpy(zero_copy_only=False)).cast(CLOCK), zone)


def _cast(texts: pa.Array, kind: pa.DataType) -> pa.Array:
    texts.drop_null()[:1].cast(kind)  # Arrow is slow to refuse a whole column.
    return texts.cast(kind)


def _from_clock(readings: pa.Array, zone: str) -> pa.Array:
    return _stamps(parse_times(readings, ISO, zone).values)


def _stamps(seconds: np.ndarray) -> pa.Array:
    counts = np.rint(np.nan_to_num(seconds) * MICROSECONDS).astype(np.int64)
    return pa.array(counts, STAMP, mask=np.isnan(seconds))


def _each(texts: pa.Array, parse: Callable[[str], float]) -> pa.Array:
    def parsed(text: str) -> float | None:
        with suppress(ValueError):
            return parse(text.strip())
        return None

    coded = texts.dictionary_encode()
    return pa.array(map(parsed, coded.dictionary.to_pylist()), pa.float64()).take(coded.indices)
