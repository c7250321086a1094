"""Some rows of a source while they are converted, with the faults found in them."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from clickrank.columns import ITEM_SEPARATOR
from clickrank.errors import LogError
from clickrank.logs.formats.source import BAD_ROWS, SKIP_CURE, TOTALS, RawRows
from clickrank.logs.options import ReadSchema
from clickrank.logs.sniffing.resolver import FormatResolver
from clickrank.logs.totals import are_called_totals
from clickrank.values.cells import Mask, as_text
from clickrank.values.numbers import Parsed, parse_numbers


class CheckedRows:
    """Faults are gathered, so that the one reported is the first in the file."""

    def __init__(
        self,
        rows: RawRows,
        schema: ReadSchema,
        spelled: Mapping[str, str],
        resolver: FormatResolver,
        skip_bad_rows: bool,
    ) -> None:
        """`spelled` has the source's name for each of the schema's columns."""
        self._rows, self.schema, self._spelled = rows, schema, spelled
        self._resolver, self._skip_bad_rows = resolver, skip_bad_rows
        self._errors: list[tuple[int, Callable[[], LogError]]] = []
        self.bad = np.zeros(len(rows.place), bool)
        self.skipped = Counter(rows.skipped)

    def cells(self, name: str) -> pa.Array:
        return self._rows.cells(self._spelled[name])

    def numbers(self, name: str) -> Parsed:
        column, cells = self._spelled[name], self.cells(name)
        if self._resolver.is_plainly_written(column):
            with suppress(pa.ArrowInvalid):
                cells = cells.cast(pa.float64())
        hint = self.schema.spelling(name).decimal
        return parse_numbers(cells, partial(self._resolver.decimal_mark, column, hint))

    def reject(
        self, rows: Mask, name: str, fault: str, error: Callable[[str], LogError] = LogError
    ) -> None:
        """These rows are bad: an error, unless bad rows are skipped."""
        if not rows.any():
            return
        self.bad |= rows
        is_guess = error is not LogError and name in self.schema.tentative
        if (is_guess or not self._skip_bad_rows) and (rows & ~self._totals).any():
            self.refuse(rows & ~self._totals, name, fault, SKIP_CURE, error)

    def refuse(
        self,
        rows: Mask,
        name: str,
        fault: str,
        cure: str,
        error: Callable[[str], LogError] = LogError,
    ) -> None:
        """Unlike `reject`, even where bad rows are skipped."""
        row = int(rows.argmax())
        self._errors.append((row, lambda: error(f"{self._cell(row, name)} {fault}: {cure}.")))

    def finish(self) -> None:
        """Raise the first error, or else count the bad rows as skipped."""
        if self._errors:
            raise min(self._errors, key=lambda error: error[0])[1]()
        if self.bad.any():
            self.skipped[TOTALS] += int((self.bad & self._totals).sum())
            self.skipped[BAD_ROWS] += int((self.bad & ~self._totals).sum())

    @cached_property
    def _totals(self) -> Mask:
        """A row that cannot be read is no fault if it says that it is a total."""
        return are_called_totals(self._rows)

    def _cell(self, row: int, name: str) -> str:
        text = (as_text(self.cells(name)[row : row + 1])[0].as_py() or "").strip()
        text = text.replace(ITEM_SEPARATOR, ", ")
        shown = repr(text[:60]) if text else "a blank"
        column = self._spelled[name].strip()
        return f"{self._rows.where(row)}, column {column!r}: {shown}"
