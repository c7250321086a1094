"""From the cells that a source holds to the columns that a caller wants, or to a placed error."""

from dataclasses import replace
from difflib import get_close_matches
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.columns import ITEM_SEPARATOR, Kind, canonical
from clickrank.compiled import Array
from clickrank.errors import LogError, NotANumberError
from clickrank.logs.batch import Batch
from clickrank.logs.checked_rows import CheckedRows
from clickrank.logs.formats.schemas import conformed
from clickrank.logs.formats.source import RawRows, Selection, Source, Windows
from clickrank.logs.options import ReadOptions, ReadSchema
from clickrank.logs.outcomes import clicks_and_trials
from clickrank.logs.sniffing.resolver import FormatResolver
from clickrank.values.cells import Floats, as_category, as_floats, as_list, as_text, as_vectors
from clickrank.values.integers import plain_integers
from clickrank.values.limits import MAX_ITEMS, MAX_VALUE_LENGTH, TOO_MANY_ITEMS
from clickrank.values.numbers import Parsed, are_ids
from clickrank.values.times import parse_times
from clickrank.values.vectors import are_faulty, vector_fault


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
        self.schema, self._resolver, self._raw = schema, resolver, raw
        self._skip_bad_rows = options.skip_bad_rows
        present = (name for name in schema.columns if canonical(name) in source.columns)
        self.spelled = {name: source.columns[canonical(name)] for name in present}
        self.kinds = {name: kind for name, kind in schema.kinds.items() if name in self.spelled}
        self._styles = {
            name: resolver.time_style(self.spelled[name], schema.spelling(name).time_format)
            for name, kind in self.kinds.items()
            if kind is Kind.TIME
        }

    def selection(self, windows: Windows) -> Selection:
        if self.schema.keep_raw:
            return Selection(windows, skip_bad_rows=self._skip_bad_rows)
        columns = list(dict.fromkeys(self.spelled.values()))
        return Selection(windows, columns, self._skip_bad_rows)

    def batch(self, raw_rows: RawRows) -> Batch:
        rows = CheckedRows(raw_rows, self.schema, self.spelled, self._resolver, self._skip_bad_rows)
        clicks, trials = clicks_and_trials(rows)
        columns = {name: self._column(rows, name, kind) for name, kind in self.kinds.items()}
        rows.finish()
        raw = None if self._raw is None else conformed(raw_rows.table, self._raw)
        batch = Batch(columns, clicks, trials, raw_rows.place, +rows.skipped, raw)
        return batch.take(~rows.bad) if rows.bad.any() else batch

    def _column(self, rows: CheckedRows, name: str, kind: Kind) -> pa.Array | Floats:
        if kind is Kind.CATEGORY:
            return as_category(rows.cells(name))
        if kind is Kind.TEXT:
            return _checked_texts(rows, name)
        if kind is Kind.LIST:
            return _checked_lists(rows, name)
        if kind is Kind.VECTOR:
            return _checked_vectors(rows, name)
        if kind is Kind.NUMBER:
            parsed = _checked_numbers(rows, name)
        else:
            parsed = _checked_times(rows, name, self._styles[name])
        rows.skipped[f"cells of {name} read as missing"] += parsed.placeholders
        return parsed.values


def _checked_texts(rows: CheckedRows, name: str) -> pa.Array:
    texts = as_text(rows.cells(name))
    if texts.nbytes > MAX_VALUE_LENGTH:
        fault = f"has over {MAX_VALUE_LENGTH:,} characters, the limit of a text"
        rows.reject(as_floats(pc.utf8_length(texts)) > MAX_VALUE_LENGTH, name, fault)
    return texts


def _checked_lists(rows: CheckedRows, name: str) -> pa.Array:
    lists = as_list(rows.cells(name), rows.schema.spelling(name).separator)
    if (as_floats(pc.binary_length(lists)) >= MAX_ITEMS).any():
        separators = as_floats(pc.count_substring(lists, ITEM_SEPARATOR))
        rows.reject(separators >= MAX_ITEMS, name, TOO_MANY_ITEMS)
    return lists


def _checked_vectors(rows: CheckedRows, name: str) -> Array:
    length = rows.schema.spelling(name).length or 1
    vectors, counts = as_vectors(rows.cells(name), length)
    if (faulty := are_faulty(counts, length)).any():
        rows.reject(faulty, name, vector_fault(counts[faulty.argmax()], length))
    return vectors


def _checked_numbers(rows: CheckedRows, name: str) -> Parsed:
    if (plain := plain_integers(rows.cells(name))) is not None:
        return Parsed(plain, np.zeros(len(plain), bool))
    parsed, error = rows.numbers(name), partial(NotANumberError, column=name)
    schema = rows.schema
    if name in schema.lenient or schema.spelling(name).words_are_missing:
        return replace(parsed, placeholders=parsed.placeholders + int(parsed.bad.sum()))
    rows.reject(parsed.bad, name, "is not a number", error)
    if name in schema.tentative:
        rows.reject(are_ids(rows.cells(name), parsed.values), name, "is an id", error)
    return parsed


def _checked_times(rows: CheckedRows, name: str, style: str) -> Parsed:
    parsed = parse_times(rows.cells(name), style, rows.schema.time_zone)
    rows.reject(parsed.bad, name, "is not a time like 2026-03-09 14:30")
    return parsed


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
