"""Comma-, tab-, semicolon- and pipe-separated text."""

import re
from collections.abc import Sequence
from contextlib import suppress
from copy import copy

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from clickrank.buffers import text_buffers
from clickrank.errors import LogError
from clickrank.logs.formats.dialect import find_dialect
from clickrank.logs.formats.formulas import unguarded
from clickrank.logs.formats.lines import LineSource, Records
from clickrank.logs.formats.source import Selection
from clickrank.logs.formats.text import TextBlock, TextFile, joined
from clickrank.logs.options import ReadOptions
from clickrank.values.cells import Mask, matches

TITLES = "title rows"
PIECE_BYTES = 1 << 19
"""Arrow parses so much at a time, which stays in the processor's cache until it is in columns."""
QUOTE_CURE = (
    "if quotes are plain characters in this file, pass --quotes none; "
    "if they hold line breaks, --quotes double; if a backslash escapes them, --quotes backslash"
)
TELLING_CHARACTERS = 200
"""The start of a header is enough to know it by, and all of a wide one would be a slow pattern."""


class DelimitedSource(LineSource):
    def __init__(self, text: TextFile, options: ReadOptions) -> None:
        self._dialect = dialect = find_dialect(text, options)
        super().__init__(text.quoted(dialect.quoting))
        self.delimiter = dialect.quoting.delimiter
        self.has_header = bool(dialect.preamble)
        self.can_seek = self.can_seek and not dialect.quoting.has_line_breaks
        self._mark = rf"\x{ord(self.delimiter):02x}"
        self._filler = _filler_patterns(dialect.preamble, self._mark)
        self._name_columns(dialect.names)

    def renamed(self, names: Sequence[str]) -> "DelimitedSource":
        source = copy(self)
        source._name_columns(names)
        return source

    def _name_columns(self, names: Sequence[str]) -> None:
        named = [(name, at) for at, name in enumerate(names) if name or not at]
        self._positions = dict(named)
        self._set_schema(pa.schema((name, pa.string()) for name, _ in named))

    def _skip_filler(self, records: Records, block: TextBlock) -> None:
        if block.offset < self._dialect.start:
            titles = records.offsets < self._dialect.start
            records.skip(titles & np.append(titles[1:], False), TITLES)
            records.keep(records.offsets >= self._dialect.start)
        if (
            not self._may_hold_filler(block)
            or not matches(records.lines, "|".join(self._filler.values())).any()
        ):
            return
        for reason, pattern in self._filler.items():
            records.skip(matches(records.lines, pattern), reason)

    def _may_hold_filler(self, block: TextBlock) -> bool:
        """Most logs start each row with a digit, as filler does only if a title or header does."""
        firsts = np.frombuffer(block.data, np.uint8)[block.bounds[:-1]].tobytes()
        above = (record.strip()[:1] for record in self._dialect.preamble)
        return not firsts.isdigit() or any(map(str.isdigit, above))

    def _parse(self, records: Records, selection: Selection) -> pa.Table:
        if records.marks.quotes and len(records.lines):
            has_backslash = b"\\" in bytes(joined(records.lines))
            records.lines = self._dialect.quoting.standard(records.lines, has_backslash)
        table = self._table(records, selection)
        return _without_guards(table) if records.marks.guards else table

    def _table(self, records: Records, selection: Selection) -> pa.Table:
        columns = self.schema.names if selection.columns is None else selection.columns
        if self._dialect.is_padded:
            padding = rf'(^|{self._mark}) *("(?:[^"]|"")*") *'
            records.lines = pc.replace_substring_regex(records.lines, padding, r"\1\2")
        with suppress(pa.ArrowInvalid):
            table = self._read(records, columns)
            if table.num_rows == len(records.lines) and self._closes_quotes(records.lines):
                return table
        self._reject_misshapen(records, selection)
        try:
            return self._read(records, columns)
        except pa.ArrowInvalid as error:
            raise LogError(f"{records.where(0)} or below: {str(error)[:200]}") from None

    def _read(self, records: Records, columns: Sequence[str]) -> pa.Table:
        if len(records.lines) == 0:
            return self.schema.empty_table().select(columns)
        has_quotes, bounds = records.marks.quotes, text_buffers(records.lines)[1]
        piece = bounds[-1] + 1 if has_quotes else max(PIECE_BYTES, 2 * np.diff(bounds).max())
        types = {str(self._positions[name]): pa.string() for name in columns}
        table = csv.read_csv(
            joined(records.lines),
            csv.ReadOptions(
                column_names=list(map(str, range(len(self._dialect.names)))),
                block_size=int(piece),
                use_threads=False,
            ),
            csv.ParseOptions(
                delimiter=self.delimiter,
                quote_char=has_quotes and '"',
                newlines_in_values=has_quotes,
            ),
            csv.ConvertOptions(
                column_types=types or {"0": pa.string()},
                include_columns=list(types) or ["0"],
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        return table.rename_columns(columns).combine_chunks() if columns else table.select([])

    def _closes_quotes(self, lines: pa.Array) -> bool:
        """Arrow lets the end of the text close a quote, which would hide a truncated file."""
        last = lines[-1:]
        return (
            b'"' not in bytes(joined(last)) or not self._has_open_quote(self._unquoted(last)).any()
        )

    def _reject_misshapen(self, records: Records, selection: Selection) -> None:
        bare, width = self._unquoted(records.lines), len(self._dialect.names)
        is_open = self._has_open_quote(bare)
        widths = pc.count_substring(bare, self.delimiter).to_numpy() + 1

        def fault(row: int) -> str:
            if is_open[row]:
                return f"a quote opens a field and does not close it ({QUOTE_CURE})"
            last = self._dialect.names[min(widths[row], width) - 1]
            ending = "ends at" if widths[row] < width else "goes on past"
            return f"the row has {widths[row]} fields, not {width}, and {ending} column {last!r}"

        records.reject(is_open | (widths != width), fault, selection)

    def _unquoted(self, lines: pa.Array) -> pa.Array:
        return pc.replace_substring_regex(lines, rf'(^|{self._mark})"(?:[^"]|"")*"', r"\1_")

    def _has_open_quote(self, unquoted: pa.Array) -> Mask:
        return matches(unquoted, rf'(?s:(.*{self._mark})?".*)')


def _without_guards(table: pa.Table) -> pa.Table:
    for at, field in enumerate(table.schema):
        cells = pa.chunked_array(map(unguarded, table.column(at).chunks), field.type)
        table = table.set_column(at, field, cells)
    return table


def _filler_patterns(preamble: Sequence[str], mark: str) -> dict[str, str]:
    """Whole records that are no rows, by what they are called. `mark` is the delimiter."""
    blank = rf'[\s"\x1a\x{{feff}}{mark}]*'
    patterns = {"blank rows": blank}
    if preamble:
        patterns["repeated headers"] = _repeat_of(preamble[-1])
    if titles := [title for title in preamble[:-1] if title.strip()]:
        patterns[TITLES] = "|".join(map(_repeat_of, titles))
    return patterns


def _repeat_of(record: str) -> str:
    start, rest = record.strip()[:TELLING_CHARACTERS], record.strip()[TELLING_CHARACTERS:]
    return rf"\x{{feff}}?\s*(?i:{re.escape(start)}){'(?s:.*)' if rest else ''}\s*"
