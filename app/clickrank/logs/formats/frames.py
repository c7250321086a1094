"""Tables in memory: pandas, Polars, Arrow, NumPy, and plain dicts and lists."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from clickrank.errors import LogError
from clickrank.logs.formats.dialect import numbered_names
from clickrank.logs.formats.nested import has_map
from clickrank.logs.formats.schemas import CONVERSION_ERRORS
from clickrank.logs.formats.source import ParseJob, RawRows, Selection, Windows
from clickrank.logs.formats.typed import FEWEST_PART_ROWS, HEAD_ROWS, TypedSource
from clickrank.values.categories import text_of


class FrameSource(TypedSource):
    def __init__(self, frame: Any) -> None:
        self.name = "the table"
        self.has_header = not isinstance(frame, np.ndarray) or frame.dtype.names is not None
        self._table = _as_table(frame)
        self.size, self.row_count = self._table.nbytes, self._table.num_rows
        maps = [at for at, kind in enumerate(self._table.schema.types) if has_map(kind)]
        self._row_bytes = self.size / max(self.row_count, 1)
        batches = self._table.select(maps).to_batches(FEWEST_PART_ROWS) if maps else []
        self._set_schema(self._table.schema, map(pa.table, batches))

    def parts(self, selection: Selection) -> Iterator[ParseJob]:
        total, step = self.row_count, self._rows_per_part(columns=None)
        for first in range(0, total, step):
            if selection.windows.touch(first / total, (first + step) / total):
                yield partial(self._rows, self._table.slice(first, step), first, selection.windows)

    def head(self) -> RawRows:
        return self._rows(self._table[:HEAD_ROWS], 0, Windows())


def column_of(values: Any) -> pa.Array:
    """Python, NumPy or pandas values in Arrow. Those of mixed types become text, and stay exact."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    try:
        if not isinstance(values, list) or not _mixes_flags(values):
            return pa.array(values, from_pandas=True)
    except CONVERSION_ERRORS:
        pass
    values = [None if _is_missing(value) else value for value in values]
    if all(value is None or isinstance(value, dict) for value in values):
        keys = dict.fromkeys(key for value in values for key in value or ())
        members = [column_of([(value or {}).get(key) for value in values]) for key in keys]
        return pa.StructArray.from_arrays(members, list(map(str, keys)))
    if any(isinstance(value, list) for value in values):
        lists = (value if isinstance(value, list | None) else [value] for value in values)
        return pa.array(
            [each and list(map(text_of, each)) for each in lists], pa.list_(pa.string())
        )
    return pa.array(map(text_of, values), pa.string())


def _as_table(frame: Any) -> pa.Table:
    if isinstance(frame, pa.Table):
        return frame
    if hasattr(frame, "__arrow_c_stream__") and not hasattr(frame, "iloc"):
        return frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)
    named = _named_columns(frame)
    try:
        columns = [column_of(_pairs_as_dicts(values)) for _, values in named]
        return pa.Table.from_arrays(columns, [str(name) for name, _ in named])
    except CONVERSION_ERRORS as error:
        raise LogError(f"the table: its columns are not lists of one length ({error}).") from None


def _named_columns(frame: Any) -> list[tuple[Any, Any]]:
    if hasattr(frame, "items") and (isinstance(frame, Mapping) or hasattr(frame, "columns")):
        return list(frame.items())
    if isinstance(frame, np.ndarray) and frame.dtype.names:
        return [(name, frame[name]) for name in frame.dtype.names]
    if isinstance(frame, np.ndarray) and frame.ndim == 2:
        return list(zip(numbered_names(frame.shape[1]), frame.T, strict=True))
    if isinstance(frame, Sequence) and all(isinstance(row, Mapping) for row in frame):
        keys = dict.fromkeys(key for row in frame for key in row)
        return [(key, [row.get(key) for row in frame]) for key in keys]
    raise LogError(
        f"a {type(frame).__name__} is not a table: pass a data frame, a dict of columns, "
        "a list of dicts or a 2-d array."
    )


def _mixes_flags(values: list[Any]) -> bool:
    """Arrow would read true beside a fraction as 1, in lists and objects too."""
    types = set(map(type, values)) - {type(None)}
    if types == {list}:
        return _mixes_flags([item for items in values for item in items or ()])
    if types == {dict}:
        members = defaultdict(list)
        for key, member in (pair for value in values if value for pair in value.items()):
            members[key].append(member)
        return any(map(_mixes_flags, members.values()))
    return bool in types and len(types) > 1


def _pairs_as_dicts(values: Any) -> Any:
    """A column of maps as one of objects. Any other column stays as it is."""
    if str(getattr(values, "dtype", "")) != "object" and not isinstance(values, list):
        return values
    first = next((each for each in values if not _is_missing(each) and _is_filled(each)), None)
    return (
        [dict(each) if _is_pairs(each) else each for each in values] if _is_pairs(first) else values
    )


def _is_filled(value: Any) -> bool:
    return bool(value) if isinstance(value, list) else value is not None


def _is_pairs(value: Any) -> bool:
    """Whether this is a map as pandas holds one: a list of keys with their values."""
    return isinstance(value, list) and all(type(each) is tuple and len(each) == 2 for each in value)


def _is_missing(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return True
    return isinstance(value, float) and value != value
