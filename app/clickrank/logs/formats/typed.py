"""What Parquet files and frames share: cells that have types, in rows that have numbers."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from clickrank.logs.formats.source import RawRows, Source, Windows

HEAD_ROWS = 2000
PART_CELLS, FEWEST_PART_ROWS, MOST_PART_ROWS = 1 << 21, 2048, 1 << 16
PART_BYTES = 16 << 20


class TypedSource(Source):
    row_count: int
    _row_bytes: float
    """Roughly, in memory. Long texts and vectors make for parts of fewer rows."""

    def count_rows(self, exactly: bool) -> float:
        return self.row_count

    def _rows_per_part(self, columns: Sequence[str] | None) -> int:
        width = len(self.columns if columns is None else columns)
        rows = np.clip(PART_CELLS // max(width, 1), FEWEST_PART_ROWS, MOST_PART_ROWS)
        return int(min(rows, PART_BYTES // max(self._row_bytes, 1) + 1))

    def _rows(self, table: pa.Table, first: int, windows: Windows) -> RawRows:
        """Those rows within the windows of a table that starts at row `first`."""
        numbers = np.arange(first, first + table.num_rows)
        inside = windows.hold(numbers / self.row_count)
        if not inside.all():
            table, numbers = table.filter(inside), numbers[inside]
        place = numbers / self.row_count
        return RawRows(table, place, lambda row: f"{self.name}, row {numbers[row] + 1}")
