"""From the text that a request held to the typed value that the server scored.

A value that makes no sense is missing: only a version that did not read its field let it pass.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.columns import ITEM_SEPARATOR, Kind
from clickrank.values.cells import as_list, as_vectors
from clickrank.values.sent import parse_sent
from clickrank.values.spelling import TYPED, Spelling


def typed(texts: pa.Array, column: Spelling, zone: str) -> pa.Array:
    if column.kind in (Kind.CATEGORY, Kind.TEXT):
        return pc.ascii_rtrim(texts, TYPED)
    if column.kind is Kind.LIST:
        items = pc.ascii_trim(as_list(texts), ITEM_SEPARATOR + TYPED)
        if column.separator:  # A model that learns from this file must know the separator too.
            return pc.replace_substring(items, ITEM_SEPARATOR, column.separator)
        return pc.split_pattern(pc.if_else(pc.equal(items, ""), None, items), ITEM_SEPARATOR)
    if column.kind is Kind.VECTOR:
        return _vector_lists(texts, column.length or 1)
    values = parse_sent(texts, column, zone).values
    if column.kind is Kind.NUMBER:
        return pa.array(values, from_pandas=True)
    microseconds = np.rint(np.nan_to_num(values) * 1e6).astype(np.int64)
    return pa.array(microseconds, pa.timestamp("us", "UTC"), mask=np.isnan(values))


def _vector_lists(texts: pa.Array, length: int) -> pa.Array:
    vectors, counts = as_vectors(texts, length)
    present = counts == length
    offsets = pa.array(np.append(0, present.cumsum()) * length, pa.int32())
    return pa.ListArray.from_arrays(offsets, vectors[present].ravel(), mask=pa.array(~present))
