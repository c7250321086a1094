"""From the text that a request held to the typed value that the server scored.

A value that makes no sense is missing: only a version that did not read its field let it pass.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.columns import ITEM_SEPARATOR, Kind
from clickrank.values.cells import as_list
from clickrank.values.sent import parse_sent
from clickrank.values.spelling import TYPED, Spelling


def typed(texts: pa.Array, column: Spelling, zone: str) -> pa.Array:
    if column.kind is Kind.CATEGORY:
        return pc.ascii_rtrim(texts, TYPED)
    if column.kind is Kind.LIST:
        items = pc.ascii_trim(as_list(texts), ITEM_SEPARATOR + TYPED)
        return pc.split_pattern(pc.if_else(pc.equal(items, ""), None, items), ITEM_SEPARATOR)
    values = parse_sent(texts, column, zone).values
    if column.kind is Kind.NUMBER:
        return pa.array(values, from_pandas=True)
    microseconds = np.rint(np.nan_to_num(values) * 1e6).astype(np.int64)
    return pa.array(microseconds, pa.timestamp("us", "UTC"), mask=np.isnan(values))
