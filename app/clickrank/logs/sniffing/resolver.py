"""What one cell cannot tell: a column's decimal mark, and the order of its days and months.

Each is settled for a whole column of a file: by an option, by the column's other cells, by the
rest of the log or by the recipe. Failing those it is an error that names the option.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from weakref import WeakKeyDictionary

import pyarrow as pa

from clickrank.columns import canonical
from clickrank.errors import LogError
from clickrank.logs.files import SMALL_BYTES
from clickrank.logs.formats.source import RawRows, Selection, Source, Windows
from clickrank.logs.options import ReadOptions
from clickrank.values import times
from clickrank.values.cells import distinct, is_time, matches
from clickrank.values.numbers import certain_marks, is_doubtful
from clickrank.values.spelling import DecimalMark
from clickrank.values.styles import ISO

ENOUGH_GROUPED = 30
"""So many values with exactly three digits after the mark, and none with other, are no chance."""

_head_styles: WeakKeyDictionary[Source, dict[str, list[str]]] = WeakKeyDictionary()
"""By column. Every reading asks again, and so does every other file whose dates are in doubt."""


class FormatResolver:
    """Of one source, for the length of one reading."""

    def __init__(self, source: Source, others: Sequence[Source], options: ReadOptions) -> None:
        self._source, self._others, self._options = source, others, options
        self._marks: dict[str, str] = {}

    @cached_property
    def _head(self) -> RawRows:
        return self._source.head()

    def quick_type(self, column: str) -> pa.DataType | None:
        """A type that the parser of delimited text cannot get wrong, and will likely manage."""
        if self._source.delimiter is None:
            return None
        cells = self._head.cells(column).drop_null()
        if matches(cells, r" *(-?\d{1,18})? *").all():
            return pa.int64()
        if not matches(cells, r" *(-?\d*\.?\d*([eE][-+]?\d+)?) *").all():
            return None
        is_evident = self._source.delimiter == "," or certain_marks(cells[:100]) == ["."]
        is_point = self._options.decimal == "." or (is_evident and not self._options.decimal)
        return pa.float64() if is_point else None

    def decimal_mark(self, column: str, hint: str | None, texts: pa.Array) -> str:
        """The mark by which to read these texts, which come from the column."""
        if known := self._options.decimal or self._marks.get(column):
            return known
        if marks := certain_marks(distinct(self._head.cells(column))[0]):
            return self._marks.setdefault(column, marks[0])
        if marks := certain_marks(texts):
            return marks[0]
        doubtful = texts.filter(is_doubtful(texts))
        return self._settled_mark(column, hint, doubtful[0].as_py()) if len(doubtful) else "."

    def known_mark(self, column: str, texts: pa.Array) -> DecimalMark | None:
        """The mark to record for a column with these texts. None if nothing shows it."""
        is_shown = self._options.decimal or matches(texts, ".*[.,].*").any()
        if is_shown or self._source.delimiter in (None, ","):
            with suppress(LogError):
                return "," if self.decimal_mark(column, None, texts) == "," else "."
        return None

    def time_style(self, column: str, hint: str | None) -> str:
        if is_time(self._head.cells(column).type):
            return ISO
        styles = self._possible_styles(column, thorough=not hint or self._source.size < SMALL_BYTES)
        if style := times.chosen_style(styles, hint, self._options.date_order):
            return style
        where, example = self._first(column, r"\d+\D\d+\D\d+.*")
        choices = " or ".join(f"--date-order {times.order_of(style)}" for style in styles)
        raise LogError(
            f"{where}, column {column!r}: {example!r} is ambiguous, and no other date tells "
            f"the day from the month: pass {choices}."
        )

    def _possible_styles(self, column: str, thorough: bool) -> list[str]:
        styles: list[str] = []
        for found in self._styles_shown(column, thorough):
            orders = set(map(times.order_of, found))
            styles = [each for each in styles if times.order_of(each) in orders] or styles or found
            if len(styles) == 1 or (styles and self._options.date_order):
                break
        return styles

    def _styles_shown(self, column: str, thorough: bool) -> Iterator[list[str]]:
        """As `_evidence`, but the styles that fit each lot of texts."""
        yield _styles_of_head(self._source, column)
        for texts in self._texts_past_head(column, thorough):
            yield times.possible_styles(texts, column)
        for other, name in self._namesakes(column) if thorough else ():
            yield _styles_of_head(other, name)

    def _settled_mark(self, column: str, hint: str | None, example: str) -> str:
        delimiter = self._source.delimiter
        if delimiter in (None, ",") and "," not in example:
            return "."
        if column not in self._marks:
            self._marks[column] = self._mark_from_afar(column, hint, example)
        return self._marks[column]

    def _mark_from_afar(self, column: str, hint: str | None, example: str) -> str:
        delimiter = self._source.delimiter
        is_usual = delimiter in (None, ",") or (delimiter != ";" and "," not in example)
        grouped, has_hundreds = 0, False
        for texts in self._evidence(column, thorough=not is_usual):
            if marks := certain_marks(texts):
                return marks[0]
            grouped += is_doubtful(texts).sum()
            has_hundreds = has_hundreds or bool(matches(texts, r"[1-9]\d\d").any())
        if hint or delimiter in (None, ","):
            return hint or "."
        if has_hundreds and grouped >= ENOUGH_GROUPED:
            return "." if "," in example else ","
        if len(marks := self._marks_of_other_columns()) == 1:
            return marks[0]
        if is_usual:
            return "."
        where, example = self._first(column, r"\D*\d+[.,]\d{3}\D*")
        raise LogError(
            f"{where}, column {column!r}: {example!r} is ambiguous, since its mark may start "
            "decimals or group thousands: pass --decimal . or --decimal , for the decimal mark."
        )

    def _marks_of_other_columns(self) -> list[str]:
        columns = [self._head.cells(name)[:200] for name in self._source.columns.values()]
        return certain_marks(distinct(pa.concat_arrays(columns))[0])

    def _evidence(self, column: str, thorough: bool) -> Iterator[pa.Array]:
        """The column's different texts, from ever further afield."""
        yield distinct(self._head.cells(column))[0]
        yield from self._texts_past_head(column, thorough)
        for other, name in self._namesakes(column) if thorough else ():
            yield distinct(other.head().cells(name))[0]

    def _texts_past_head(self, column: str, thorough: bool) -> Iterator[pa.Array]:
        spread = self._source.affordable(Windows.spread(16, 1e-3), quick=True)
        for windows in (spread, Windows()) if thorough else (spread,):
            for part in self._source.parts(Selection(windows, [column])):
                yield distinct(part().cells(column))[0]

    def _namesakes(self, column: str) -> Iterator[tuple[Source, str]]:
        """The log's other sources that have this column, and their names for it."""
        key = canonical(column)
        for other in self._others:
            if other is not self._source and (name := other.columns.get(key)):
                yield other, name

    def _first(self, column: str, pattern: str) -> tuple[str, str]:
        """The place and text of the column's first cell that matches."""
        for part in self._source.parts(Selection(columns=[column])):
            rows = part()
            texts, indices = distinct(rows.cells(column))
            found = matches(texts, pattern)[indices]
            if found.any():
                row = int(found.argmax())
                return rows.where(row), texts[indices[row]].as_py()
        return self._source.name, ""


def _styles_of_head(source: Source, column: str) -> list[str]:
    known = _head_styles.setdefault(source, {})
    if column not in known:
        known[column] = times.possible_styles(distinct(source.head().cells(column))[0], column)
    return known[column]
