"""What every format offers: named columns, and parts that parse on their own."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from clickrank.columns import canonical
from clickrank.errors import LogError
from clickrank.logs.files import File
from clickrank.logs.formats.nested import flat_columns, flat_names, without_decimals
from clickrank.logs.limits import check_width
from clickrank.values.cells import Floats, Mask

INDEX_NAME = re.compile(r"|unnamed: \d+|__index_level_\d+__")
BAD_ROWS, TOTALS, FOOTERS = "bad rows", "total rows", "footer rows"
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
class Selection:
    """Which rows and columns of a source to read."""

    windows: Windows = Windows()
    columns: Sequence[str] | None = None
    """None for all."""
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
        """A column by its flat name: all null if these rows lack it."""
        is_plain = self.table.schema.get_field_index(column) >= 0
        cells = self.table[column] if is_plain else self._flat_columns.get(column)
        if cells is None:
            return pa.nulls(self.table.num_rows, pa.string())
        return without_decimals(cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks())

    def without(self, rows: Mask, reason: str) -> "RawRows":
        """The other rows, with these counted as skipped."""
        if not rows.any():
            return self
        kept, skipped = np.flatnonzero(~rows), self.skipped + Counter({reason: int(rows.sum())})
        table = self.table.take(kept) if self.table.num_columns else self.table.slice(0, len(kept))
        return RawRows(table, self.place[kept], lambda row: self.where(int(kept[row])), skipped)

    @cached_property
    def _flat_columns(self) -> dict[str, pa.ChunkedArray]:
        return dict(flat_columns(self.table))


ParseJob = Callable[[], RawRows]
"""The parsing of some rows, which may run on any thread."""


class Source(ABC):
    """One file or frame."""

    name: str
    size: int
    schema: pa.Schema
    """Every column as it is held, an index column included."""
    columns: dict[str, str]
    """Flat names as the source spells them, by canonical name."""
    file: File | None = None
    has_header = True
    delimiter: str | None = None
    can_seek = True
    row_count: int | None = None
    """If the format records it."""

    @abstractmethod
    def parts(self, selection: Selection) -> Iterator[ParseJob]:
        """The rows in the selection's windows, in order."""

    @abstractmethod
    def count_rows(self, exactly: bool) -> float:
        """The number of rows or, more cheaply, an estimate."""

    @abstractmethod
    def head(self) -> RawRows:
        """The first rows, without the bad ones."""

    def affordable(self, windows: Windows, quick: bool) -> Windows:
        """Windows like these that cost little to reach; very little, if `quick`."""
        return windows

    def with_full_schema(self) -> "Source":
        """This source with a schema that holds for every row, however costly that is to find."""
        return self

    def _set_schema(self, schema: pa.Schema, maps: Iterable[pa.Table] = ()) -> None:
        """`maps` are the rows of any columns that hold maps, whose keys name columns."""
        self.schema, self.columns = schema, {}
        for count, name in enumerate(flat_names(schema, maps), 1):
            check_width(self.name, max(count, len(schema)))
            key = canonical(name)
            if key in self.columns:
                first = self.columns[key]
                raise LogError(f"{self.name}: two columns are named {first!r}: rename one.")
            if not INDEX_NAME.fullmatch(key):
                self.columns[key] = name
