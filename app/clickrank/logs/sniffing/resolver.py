"""What one cell cannot tell: a column's decimal mark, and the order of its days and months.

Each is settled for a whole column of a file: by an option, by the column's other cells, by the
rest of the log or by the recipe. Failing those it is an error that names the option.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeVar, cast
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

Answer = TypeVar("Answer")

ENOUGH_GROUPED = 30
"""So many values with exactly three digits after the mark, and none with other, are no chance."""

_answers: WeakKeyDictionary[Source, dict[Hashable, Any]] = WeakKeyDictionary()
"""What is known of a source's times. Each reading asks again, and so do files in doubt."""


class FormatResolver:
    """Of one source, for the length of one reading."""

    def __init__(self, source: Source, others: Sequence[Source], options: ReadOptions) -> None:
        self._source, self._others, self._options = source, others, options
        self._marks: dict[str, str] = {}
        self._plain: dict[str, bool] = {}

    @cached_property
    def _head(self) -> RawRows:
        return self._source.head()

    def is_plainly_written(self, column: str) -> bool:
        """Whether Arrow's cast from text to numbers cannot go wrong, and will likely manage."""
        if column not in self._plain:
            self._plain[column] = bool(self._source.delimiter) and self._starts_plainly(column)
        return self._plain[column]

    def _starts_plainly(self, column: str) -> bool:
        cells = self._head.cells(column).drop_null()
        if not matches(cells, r"-?\d*\.?\d*([eE][-+]?\d+)?").all():
            return False
        if self._options.decimal:
            return self._options.decimal == "."
        return self._source.delimiter == "," or certain_marks(cells[:100]) == ["."]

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
        thorough = not hint or self._source.size < SMALL_BYTES
        find = partial(self._possible_styles, column, thorough)
        styles = _remembered(self._source, (column, thorough, self._options.date_order), find)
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
        for texts in self._own_evidence(column, thorough):
            yield times.possible_styles(texts, column)
        if thorough and self._others:
            find = partial(self._styles_of_log, column)
            yield from _remembered(self._others[0], canonical(column), find)

    def _styles_of_log(self, column: str) -> list[list[str]]:
        """The different styles of the sources' first rows, until one tells day from month."""
        shown: list[list[str]] = []
        for texts in _head_texts(self._others, column):
            if (styles := times.possible_styles(texts, column)) not in shown:
                shown.append(styles)
            if len(styles) == 1 and times.order_of(styles[0]):
                break
        return shown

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
        yield from self._own_evidence(column, thorough)
        if thorough:
            others = [other for other in self._others if other is not self._source]
            yield from _head_texts(others, column)

    def _own_evidence(self, column: str, thorough: bool) -> Iterator[pa.Array]:
        yield distinct(self._head.cells(column))[0]
        looks = [Windows()] if thorough else []
        if not thorough or self._source.size > SMALL_BYTES:
            looks.insert(0, self._source.affordable(Windows.spread(16, 1e-3), quick=True))
        for windows in looks:
            for part in self._source.parts(Selection(windows, [column])):
                yield distinct(part().cells(column))[0]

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


def _head_texts(sources: Sequence[Source], column: str) -> Iterator[pa.Array]:
    """The different texts in the first rows of each source that has the column."""
    for source in sources:
        if name := source.columns.get(canonical(column)):
            yield distinct(source.head().cells(name))[0]


def _remembered(source: Source, question: Hashable, find: Callable[[], Answer]) -> Answer:
    answers = _answers.setdefault(source, {})
    if question not in answers:
        answers[question] = find()
    return cast(Answer, answers[question])
