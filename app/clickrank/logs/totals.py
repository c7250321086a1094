"""Rows that have the shape of data and are none: totals, units under the header, and footers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.columns import canonical
from clickrank.logs.formats.source import FOOTERS, TOTALS, RawRows, Selection, Source, Windows
from clickrank.logs.long_reports import places_of_totals
from clickrank.logs.options import Outcome
from clickrank.logs.sniffing.labels import CLICK_COUNTS, IMPRESSIONS, NO, YES, named_like
from clickrank.logs.sniffing.profile import ID_NAME
from clickrank.logs.sums import BLANK, Names, Report
from clickrank.machine import ordered_map
from clickrank.values.cells import Floats, Mask, as_text, distinct, matches
from clickrank.values.numbers import NO_NUMBER, NUMBER, numbers_of
from clickrank.values.totals import TITLE, TOTAL_WORD

UNITS = "rows of units"
SUMMED_BYTES, END_BYTES = 32 << 20, 1 << 18
"""A larger report is judged in stretches, and its two ends once more as one report."""
STRETCH_ROWS = 100_000
ROWS_UNDER_UNITS = 20
LEADING_COLUMNS = 3


@dataclass(frozen=True)
class Filler:
    """A source's rows that are no data."""

    places: dict[str, Floats]
    """In order, by what the rows are called."""

    @classmethod
    def of(cls, source: Source, counts: tuple[str, str] | None) -> "Filler":
        """`counts` are a report's columns of impressions and clicks."""
        units = {UNITS: np.zeros(1)} if _starts_with_units(source) else {}
        return cls(units | (_report_filler(source, counts) if counts else {}))

    def dropped_from(self, rows: RawRows) -> RawRows:
        for reason, places in self.places.items():
            if len(places):
                nearest = places[np.searchsorted(places, rows.place).clip(max=len(places) - 1)]
                rows = rows.without(nearest == rows.place, reason)
        return rows


def count_columns(source: Source, outcome: Outcome | None) -> tuple[str, str] | None:
    """The source's columns of impressions and clicks, if it is a report."""
    if outcome:
        names = [
            source.columns.get(canonical(n or "")) for n in (outcome.impressions, outcome.label)
        ]
    else:
        names = [named_like(source.columns.values(), each) for each in (IMPRESSIONS, CLICK_COUNTS)]
    return (names[0], names[1]) if names[0] and names[1] else None


def are_called_totals(rows: RawRows) -> Mask:
    """By wording alone, which proves nothing of a row that can be read as data."""
    called = np.zeros(len(rows.place), bool)
    for cells in rows.table.columns[:LEADING_COLUMNS]:
        if cells.type == pa.string() and len(cells):
            called |= Names(*distinct(cells.combine_chunks())).like(f"{TOTAL_WORD}|{TITLE}")
    return called


def _starts_with_units(source: Source) -> bool:
    """Whether the first row has words above columns of numbers, and nothing that rows have."""
    head = source.head()
    if not source.has_header or len(head.place) < 3 or head.place[0]:
        return False
    above_numbers = []
    for name in source.columns.values():
        texts = pc.utf8_trim_whitespace(as_text(head.cells(name)[:ROWS_UNDER_UNITS]).fill_null(""))
        first, *below = texts.to_pylist()
        if first and (first in below or matches(texts[:1], f"{NUMBER}|{YES}|{NO}")[0]):
            return False
        is_number, is_missing = matches(texts[1:], NUMBER), matches(texts[1:], NO_NUMBER)
        if is_number.any() and (is_number | is_missing).all() and not ID_NAME.search(name):
            above_numbers.append(first)
    return len(above_numbers) > 1 and not matches(pa.array(above_numbers), NO_NUMBER).all()


def _report_filler(source: Source, counts: tuple[str, str]) -> dict[str, Floats]:
    parts = ordered_map(lambda parse: parse(), source.parts(Selection()))
    if source.size <= SUMMED_BYTES:
        return _filler_among(list(parts), source, counts)
    windows = Windows.spread(2, 2 * END_BYTES / (source.size + 1))
    ends: list[RawRows] = []

    def report_of(stretch: list[RawRows]) -> tuple[Report, Floats]:
        columns = {name: _names(stretch, name) for name in source.columns.values()}
        impressions, clicks = (_counts(columns[name]) for name in counts)
        return Report(impressions, clicks, _naming(columns, counts)), _places(stretch)

    def keeping_ends(rows: RawRows) -> RawRows:
        if (at_an_end := windows.hold(rows.place)).any():
            ends.append(rows.without(~at_an_end, "inner rows"))
        return rows

    totals = places_of_totals(map(report_of, _stretches(map(keeping_ends, parts))))
    filler = {FOOTERS: np.empty(0), TOTALS: np.empty(0)} | _filler_among(ends, source, counts)
    return filler | {TOTALS: np.union1d(filler[TOTALS], totals)}


def _stretches(parts: Iterable[RawRows]) -> Iterator[list[RawRows]]:
    """A short rest joins the stretch before it, as a few rows prove little about a name."""
    full: list[RawRows] = []
    rest: list[RawRows] = []
    rows = 0
    for part in parts:
        rest.append(part)
        rows += len(part.place)
        if rows >= STRETCH_ROWS:
            if full:
                yield full
            full, rest, rows = rest, [], 0
    if full or rows:
        yield full + rest


def _places(parts: Sequence[RawRows]) -> Floats:
    return np.concatenate([np.empty(0), *(rows.place for rows in parts)])


def _filler_among(
    parts: Sequence[RawRows], source: Source, counts: tuple[str, str]
) -> dict[str, Floats]:
    place = _places(parts)
    if len(place) < 2:
        return {}
    columns = {name: _names(parts, name) for name in source.columns.values()}
    impressions, clicks = (_counts(columns[name]) for name in counts)
    filled = np.sum([~column.is_blank for column in columns.values()], axis=0)
    is_note = (filled <= 1) & columns[counts[0]].is_blank & columns[counts[1]].is_blank
    rows = len(place) - int(np.logical_and.accumulate(is_note[::-1]).sum())
    if rows < 2:
        return {}
    names = [Names(each.texts, each.codes[:rows]) for each in _naming(columns, counts)]
    totals = Report(impressions[:rows], clicks[:rows], names).totals()
    return {TOTALS: place[:rows][totals], FOOTERS: place[rows:]}


def _names(parts: Sequence[RawRows], column: str) -> Names:
    return Names(*distinct(pa.concat_arrays([as_text(rows.cells(column)) for rows in parts])))


def _counts(column: Names) -> Floats:
    """Counts are whole, so a mark before three digits groups thousands. 0 for anything else."""
    texts = pc.replace_substring_regex(column.texts, r"[.,](\d{3})", r"\1")
    numbers = numbers_of(pc.replace_substring(texts, ",", "."), ".")
    return np.asarray(np.nan_to_num(numbers, posinf=0).clip(0)[column.codes])


def _naming(columns: dict[str, Names], counts: tuple[str, str]) -> list[Names]:
    """The columns that tell rows apart by words or ids, and not by figures."""
    others = {name: each for name, each in columns.items() if name not in counts}
    return [
        column
        for name, column in others.items()
        if len(column.texts) > 1
        and (
            ID_NAME.search(name) or not matches(column.texts, f"{NUMBER}|{NO_NUMBER}|{BLANK}").all()
        )
    ]
