"""What every format offers: named columns, and parts that parse on their own."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from clickrank.columns import canonical
from clickrank.errors import LogError
from clickrank.logs.files import File
from clickrank.logs.limits import check_width
from clickrank.values.cells import Floats, Mask

INDEX_NAME = re.compile(r"|unnamed: \d+|__index_level_\d+__")
HEAD_ROWS = 2000
BAD_ROWS = "bad rows"
SKIP_CURE = "mend the row, or pass --skip-bad-rows"


@dataclass(frozen=True)
class Windows:
    """Stretches of a log or a file, from share `starts[i]` of it up to share `stops[i]`."""

    starts: tuple[float, ...] = (0.0,)
    stops: tuple[float, ...] = (1.0,)

    @classmethod
    def spread(cls, count: int, share: float) -> "Windows":
        """Equal windows over this share of the whole, its very start and end included."""
        if share >= 1:
            return cls()
        starts = np.linspace(0, 1 - share / count, count)
        return cls(tuple(starts), (*(starts[:-1] + share / count), 1.0))

    def __iter__(self) -> Iterator[tuple[float, float]]:
        return zip(self.starts, self.stops, strict=True)

    def hold(self, places: Floats) -> Mask:
        opened = np.searchsorted(self.starts, places, "right")
        return np.asarray(opened > np.searchsorted(self.stops, places, "right"))

    def touch(self, low: float, high: float) -> bool:
        return any(start < high and low < stop for start, stop in self)

    def between(self, low: float, high: float) -> "Windows":
        """These windows, squeezed into a stretch."""
        starts, stops = low + (high - low) * np.array([self.starts, self.stops])
        return Windows(tuple(starts), tuple(stops))

    def within(self, low: float, high: float) -> "Windows":
        """What falls in this stretch, in shares of the stretch."""
        inside = np.array([window for window in self if window[0] < high and low < window[1]])
        starts, stops = np.clip((inside.reshape(-1, 2) - low) / (high - low), 0, 1).T
        return Windows(tuple(starts), tuple(stops))


@dataclass(frozen=True)
class Request:
    windows: Windows = Windows()
    columns: Sequence[str] | None = None
    """None for all."""
    numbers: Mapping[str, pa.DataType] = field(default_factory=dict)
    """Columns that a parser of text may try to read straight into these types."""
    skip_bad_rows: bool = True


@dataclass(frozen=True)
class RawRows:
    """Cells as the file holds them."""

    table: pa.Table
    place: Floats
    where: Callable[[int], str]
    """The file and line of a row."""
    skipped: Counter[str] = field(default_factory=Counter)

    def cells(self, column: str) -> pa.Array:
        cells = flattened(self.table, column)
        return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


Part = Callable[[], RawRows]
"""The parsing of some rows, which may run on any thread."""


class Source(ABC):
    """One file or frame."""

    name: str
    size: int
    schema: pa.Schema
    """Every column as it is held, an index column included."""
    file: File | None = None
    has_header = True
    delimiter: str | None = None
    can_seek = True

    @abstractmethod
    def parts(self, request: Request) -> Iterator[Part]:
        """The rows in the request's windows, in order."""

    @abstractmethod
    def count_rows(self, exactly: bool) -> float:
        """The number of rows or, more cheaply, an estimate."""

    @abstractmethod
    def head(self) -> RawRows:
        """The first rows, without the bad ones."""

    def affordable(self, windows: Windows, glance: bool) -> Windows:
        """Windows like these that cost little to reach; very little, for a glance."""
        return windows

    def surveyed(self) -> "Source":
        """This source with a schema that holds for every row, however costly that is to find."""
        return self

    def twin(self) -> Self:
        """A copy whose schema may be changed."""
        twin = copy(self)
        vars(twin).pop("columns", None)
        return twin

    @cached_property
    def columns(self) -> dict[str, str]:
        """Names as the source spells them, by canonical name."""
        names = flattened_names(self.schema)
        check_width(self.name, len(names))
        names = [name for name in names if not INDEX_NAME.fullmatch(canonical(name))]
        counts = Counter(map(canonical, names))
        if repeated := [name for name in names if counts[canonical(name)] > 1]:
            raise LogError(f"{self.name}: two columns are named {repeated[0]!r}: rename one.")
        return {canonical(name): name for name in names}


def typed_rows(name: str, table: pa.Table, first: int, total: int, windows: Windows) -> RawRows:
    """Those rows within the windows of a table that starts at row `first` of `total`."""
    numbers = np.arange(first, first + table.num_rows)
    inside = windows.hold(numbers / total)
    if not inside.all():
        table, numbers = table.filter(inside), numbers[inside]
    return RawRows(table, numbers / total, lambda row: f"{name}, row {numbers[row] + 1}")


def flattened_names(fields: Iterable[pa.Field]) -> list[str]:
    """Column names, in which the members of nested objects are `parent.member`."""
    return [
        name
        for each in fields
        for name in (flattened_names(each.flatten()) if _is_nested(each) else [each.name])
    ]


def flattened(table: pa.Table, column: str) -> pa.ChunkedArray:
    """A column by its flattened name: all null if these rows lack it."""
    while table.schema.get_field_index(column) < 0:
        if not any(map(_is_nested, table.schema)):
            return pa.chunked_array([pa.nulls(table.num_rows, pa.string())])
        table = table.flatten()
    return table[column]


def _is_nested(column: pa.Field) -> bool:
    return bool(pa.types.is_struct(column.type))
