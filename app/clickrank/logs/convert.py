"""From the cells that a source holds to the columns that a caller wants, or to a placed error."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.columns import ITEM_SEPARATOR, Kind, canonical
from clickrank.compiled import Array
from clickrank.errors import LogError, NotANumberError
from clickrank.logs.batch import Batch
from clickrank.logs.formats.schemas import conformed
from clickrank.logs.formats.source import (
    BAD_ROWS,
    SKIP_CURE,
    TOTALS,
    RawRows,
    Selection,
    Source,
    Windows,
)
from clickrank.logs.options import Outcome, ReadOptions, ReadSchema
from clickrank.logs.sniffing.labels import label_values
from clickrank.logs.sniffing.resolver import FormatResolver
from clickrank.logs.totals import are_called_totals
from clickrank.values.cells import (
    Floats,
    Mask,
    as_category,
    as_floats,
    as_list,
    as_text,
    as_vectors,
    matches,
)
from clickrank.values.integers import plain_integers
from clickrank.values.limits import MAX_ITEMS, MAX_VALUE_LENGTH, TOO_MANY_ITEMS
from clickrank.values.numbers import Parsed, are_ids, parse_numbers
from clickrank.values.spelling import PLACEHOLDER
from clickrank.values.times import parse_times
from clickrank.values.vectors import are_faulty, vector_fault

LARGEST_AMOUNT = 1e15
STRAY_ROWS, STRAY_SHARE = 2, 0.05
"""More odd rows than these together show that a column is not what it was taken for."""
RATE_NAME = re.compile(r"ctr|(\b|_|click)rate|%|率", re.IGNORECASE)
CAPPED = "counts of clicks above their impressions (capped, and the rows kept)"
COUNTS_CURE = "name the column of impressions with --impressions, or another --label"
CLICKS_CURE = "name a column that counts clicks with --label, or add one"


class Converter:
    """A schema, matched with one source's columns and their spelling."""

    def __init__(
        self,
        source: Source,
        resolver: FormatResolver,
        schema: ReadSchema,
        options: ReadOptions,
        raw: pa.Schema | None,
    ) -> None:
        """`raw` is the schema in which to keep the cells as they were, if any."""
        self.schema, self.resolver, self.raw = schema, resolver, raw
        self.skip_bad_rows = options.skip_bad_rows
        present = (name for name in schema.columns if canonical(name) in source.columns)
        self.spelled = {name: source.columns[canonical(name)] for name in present}
        self.kinds = {name: kind for name, kind in schema.kinds.items() if name in self.spelled}
        self.styles = {
            name: resolver.time_style(self.spelled[name], schema.spelling(name).time_format)
            for name, kind in self.kinds.items()
            if kind is Kind.TIME
        }

    def selection(self, windows: Windows) -> Selection:
        if self.schema.keep_raw:
            return Selection(windows, skip_bad_rows=self.skip_bad_rows)
        columns = list(dict.fromkeys(self.spelled.values()))
        return Selection(windows, columns, self.skip_bad_rows)

    def batch(self, rows: RawRows) -> Batch:
        return _Conversion(self, rows).batch()


class _Conversion:
    """Of some rows. Faults are gathered, so that the one reported is the first in the file."""

    def __init__(self, converter: Converter, rows: RawRows) -> None:
        self._converter, self._rows = converter, rows
        self._bad = np.zeros(len(rows.place), bool)
        self._errors: list[tuple[int, Callable[[], LogError]]] = []
        self._skipped = Counter(rows.skipped)

    def batch(self) -> Batch:
        schema, rows = self._converter.schema, self._rows
        clicks, trials = self._outcome(schema.outcome)
        columns = {name: self._column(name, kind) for name, kind in self._converter.kinds.items()}
        if self._errors:
            raise min(self._errors, key=lambda error: error[0])[1]()
        if self._bad.any():
            self._skipped[TOTALS] += int((self._bad & self._totals).sum())
            self._skipped[BAD_ROWS] += int((self._bad & ~self._totals).sum())
        kept = self._converter.raw
        raw = None if kept is None else conformed(rows.table, kept)
        batch = Batch(columns, clicks, trials, rows.place, +self._skipped, raw)
        return batch.take(~self._bad) if self._bad.any() else batch

    @cached_property
    def _totals(self) -> Mask:
        """A row that cannot be read is no fault if it says that it is a total."""
        return are_called_totals(self._rows)

    def _column(self, name: str, kind: Kind) -> pa.Array | Floats:
        if kind is Kind.CATEGORY:
            return as_category(self._cells(name))
        if kind is Kind.TEXT:
            return self._checked_texts(name)
        if kind is Kind.LIST:
            return self._checked_lists(name)
        if kind is Kind.VECTOR:
            return self._checked_vectors(name)
        parsed = self._checked_numbers(name) if kind is Kind.NUMBER else self._checked_times(name)
        self._skipped[f"cells of {name} read as missing"] += parsed.placeholders
        return parsed.values

    def _checked_texts(self, name: str) -> pa.Array:
        texts = as_text(self._cells(name))
        if texts.nbytes > MAX_VALUE_LENGTH:
            fault = f"has over {MAX_VALUE_LENGTH:,} characters, the limit of a text"
            self._reject(as_floats(pc.utf8_length(texts)) > MAX_VALUE_LENGTH, name, fault)
        return texts

    def _checked_lists(self, name: str) -> pa.Array:
        lists = as_list(self._cells(name), self._converter.schema.spelling(name).separator)
        if (as_floats(pc.binary_length(lists)) >= MAX_ITEMS).any():
            separators = as_floats(pc.count_substring(lists, ITEM_SEPARATOR))
            self._reject(separators >= MAX_ITEMS, name, TOO_MANY_ITEMS)
        return lists

    def _checked_vectors(self, name: str) -> Array:
        length = self._converter.schema.spelling(name).length or 1
        vectors, counts = as_vectors(self._cells(name), length)
        if (faulty := are_faulty(counts, length)).any():
            self._reject(faulty, name, vector_fault(counts[faulty.argmax()], length))
        return vectors

    def _checked_numbers(self, name: str) -> Parsed:
        if (plain := plain_integers(self._cells(name))) is not None:
            return Parsed(plain, np.zeros(len(plain), bool))
        parsed, error = self._numbers(name), partial(NotANumberError, column=name)
        schema = self._converter.schema
        if name in schema.lenient or schema.spelling(name).words_are_missing:
            return replace(parsed, placeholders=parsed.placeholders + int(parsed.bad.sum()))
        self._reject(parsed.bad, name, "is not a number", error)
        if name in self._converter.schema.tentative:
            self._reject(are_ids(self._cells(name), parsed.values), name, "is an id", error)
        return parsed

    def _checked_times(self, name: str) -> Parsed:
        style, zone = self._converter.styles[name], self._converter.schema.time_zone
        parsed = parse_times(self._cells(name), style, zone)
        self._reject(parsed.bad, name, "is not a time like 2026-03-09 14:30")
        return parsed

    def _outcome(self, outcome: Outcome | None) -> tuple[Floats, Floats]:
        if outcome is None:
            return np.zeros(len(self._bad)), np.zeros(len(self._bad))
        if outcome.impressions is None:
            clicks = self._labels(outcome.label)
            trials = np.ones(len(clicks))
        else:
            clicks, trials = self._counts(outcome.label, outcome.impressions)
        if outcome.weight is None:
            return clicks, trials
        weights = self._amounts(outcome.weight, "a weight")
        return weights * clicks, weights * trials

    def _counts(self, label: str, impressions: str) -> tuple[Floats, Floats]:
        """A click may be counted a day after its impression, so a few rows may have too many."""
        clicks = self._amounts(label, "a count of clicks", may_be_blank=True)
        trials = self._amounts(impressions, "a count of impressions", may_be_blank=clicks == 0)
        fractions = clicks > np.floor(clicks)
        is_rate = RATE_NAME.search(label) or (self._are_many(fractions) and not (clicks > 1).any())
        if is_rate and fractions.any():
            self._refuse(fractions, label, "is a rate, and no count of clicks", CLICKS_CURE)
        if self._are_many(surplus := clicks > trials):
            cure = (
                "check --label and --impressions or, if each row is one impression, "
                f"pass --numeric {impressions!r}"
            )
            self._refuse(surplus, label, "is more clicks than impressions, as in many rows", cure)
        self._skipped[CAPPED] += int((surplus & ~self._bad).sum())
        return np.minimum(clicks, trials), trials

    def _are_many(self, rows: Mask) -> bool:
        return bool(rows.sum() > STRAY_ROWS + STRAY_SHARE * len(rows))

    def _labels(self, name: str) -> Floats:
        values = label_values(self._cells(name))
        zeros, ones, minus_ones = values == 0, values == 1, values == -1
        if self._are_many(counts := values > 1):
            self._refuse(counts, name, "is not a label, and seems to count clicks", COUNTS_CURE)
        fault = "is not a label (0/1, -1/1, true/false or yes/no; counts need --impressions)"
        self._reject(~(zeros | ones | minus_ones), name, fault)
        if zeros.any() and minus_ones.any():
            rarer = min(minus_ones, zeros, key=np.count_nonzero)
            self._reject(rarer, name, "is a third label, where both 0 and -1 occur")
        return ones.astype(np.float64)

    def _amounts(self, name: str, meaning: str, may_be_blank: Mask | bool = False) -> Floats:
        values = plain_integers(self._cells(name))
        values = self._numbers(name).values if values is None else values
        if (unread := np.isnan(values) & may_be_blank).any():
            texts = pc.utf8_trim_whitespace(as_text(self._cells(name)).fill_null(""))
            values = np.where(unread & matches(texts, PLACEHOLDER), 0, values)
        self._reject(np.isnan(values), name, f"is not {meaning}")
        self._reject(values < 0, name, f"is negative, which {meaning} cannot be")
        self._reject(values > LARGEST_AMOUNT, name, f"is too large for {meaning}")
        return values

    def _numbers(self, name: str) -> Parsed:
        column, cells = self._converter.spelled[name], self._cells(name)
        if self._converter.resolver.is_plainly_written(column):
            with suppress(pa.ArrowInvalid):
                cells = cells.cast(pa.float64())
        hint = self._converter.schema.spelling(name).decimal
        return parse_numbers(cells, partial(self._converter.resolver.decimal_mark, column, hint))

    def _cells(self, name: str) -> pa.Array:
        return self._rows.cells(self._converter.spelled[name])

    def _reject(
        self, rows: Mask, name: str, fault: str, error: Callable[[str], LogError] = LogError
    ) -> None:
        if not rows.any():
            return
        self._bad |= rows
        schema = self._converter.schema
        is_guess = error is not LogError and name in schema.tentative
        if (is_guess or not self._converter.skip_bad_rows) and (rows & ~self._totals).any():
            self._refuse(rows & ~self._totals, name, fault, SKIP_CURE, error)

    def _refuse(
        self,
        rows: Mask,
        name: str,
        fault: str,
        cure: str,
        error: Callable[[str], LogError] = LogError,
    ) -> None:
        """Unlike `_reject`, even where bad rows are skipped."""
        row = int(rows.argmax())
        self._errors.append((row, lambda: error(f"{self._cell(row, name)} {fault}: {cure}.")))

    def _cell(self, row: int, name: str) -> str:
        text = (as_text(self._cells(name)[row : row + 1])[0].as_py() or "").strip()
        text = text.replace(ITEM_SEPARATOR, ", ")
        shown = repr(text[:60]) if text else "a blank"
        column = self._converter.spelled[name].strip()
        return f"{self._rows.where(row)}, column {column!r}: {shown}"


def lacking(source: Source, schema: ReadSchema) -> list[str]:
    needed = (name for name in schema.columns if name not in schema.optional)
    return [name for name in needed if canonical(name) not in source.columns]


def check_columns(source: Source, schema: ReadSchema) -> None:
    if absent := lacking(source, schema):
        if not source.count_rows(exactly=False):  # `join` cannot know a quiet night's columns.
            raise LogError(f"{source.name}: has no rows: give files that have some.")
        listed = ", ".join(map(repr, absent[:5])) + (" and more" if absent[5:] else "")
        raise LogError(
            f"{source.name}: has no column {listed}: {_cure(source, absent[0], schema)}."
        )


def _cure(source: Source, absent: str, schema: ReadSchema) -> str:
    spare = source.columns.keys() - set(map(canonical, schema.columns))
    if not source.has_header:
        return "it seems to have no header: add one, or pass --header if it has"
    if close := get_close_matches(canonical(absent), sorted(spare), 1, 0.7):
        return f"rename {source.columns[close[0]]!r}, if that is the one"
    return "add it, empty if its values are unknown, or train with --ignore to do without it"
