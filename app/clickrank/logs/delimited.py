"""Comma-, tab-, semicolon- and pipe-separated text."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from clickrank.errors import LogError
from clickrank.logs.batch import Mask
from clickrank.logs.blocks import Block, Text, joined
from clickrank.logs.cells import matches
from clickrank.logs.layout import find_layout
from clickrank.logs.lines import LineSource, Records
from clickrank.logs.options import ReadOptions
from clickrank.logs.source import Request

TOTAL_WORD = r"(grand |sub-?)?totals?|sum|summe|gesamt(summe)?|totaal|totale|итого|合计|总计|合計"


class Delimited(LineSource):
    def __init__(self, text: Text, options: ReadOptions) -> None:
        self._layout = layout = find_layout(text, options)
        super().__init__(text.delimited_by(layout.delimiter))
        self.delimiter = layout.delimiter
        self.has_header = bool(layout.preamble)
        self.can_seek = self.can_seek and not layout.has_line_breaks
        self._mark = rf"\x{ord(layout.delimiter):02x}"
        self._name_columns(layout.names)

    def renamed(self, names: Sequence[str]) -> "Delimited":
        twin = copy(self)
        twin._name_columns(names)
        vars(twin).pop("columns", None)
        return twin

    def _name_columns(self, names: Sequence[str]) -> None:
        self._positions = {name: at for at, name in enumerate(names) if name or at == 0}
        self.schema = pa.schema(
            (name, pa.string()) for at, name in enumerate(names) if name or not at
        )

    def _skip_filler(self, records: Records, block: Block) -> None:
        if block.offset < self._layout.start:
            titles = records.offsets < self._layout.start
            records.skip(titles & np.append(titles[1:], False), "title rows")
            records.keep(records.offsets >= self._layout.start)
        patterns = self._filler_patterns()
        if not matches(records.lines, "|".join(patterns.values())).any():
            return
        for reason, pattern in patterns.items():
            found = matches(records.lines, pattern)
            if reason == "total rows" and self._layout.only_first_has_words:
                found &= block.high == 1 and found.sum() == 1 and found[-1]
            records.skip(found, reason)

    def _filler_patterns(self) -> dict[str, str]:
        """Whole records that are no rows, by what they are called."""
        mark, blank = self._mark, rf'[\s"\x{{feff}}{self._mark}]*'
        figures = rf"[-–—+\d\s.,%$€£\"{mark}]*"  # noqa: RUF001
        patterns = {"blank rows": rf"[\s\"\x1a{mark}]*"}
        above = [re.escape(record.strip()) for record in self._layout.preamble if record.strip()]
        if above:
            # The header's start is enough to know it by, and a wide one makes a slow pattern.
            header = self._layout.preamble[-1].strip()
            again = re.escape(header[:200]) + ("(?s:.*)" if header[200:] else "")
            patterns["repeated headers"] = rf"\x{{feff}}?\s*(?i:{again})\s*"
        if above[:-1]:
            patterns["title rows"] = rf"\x{{feff}}?\s*({'|'.join(above[:-1])})\s*"
        patterns["total rows"] = (
            rf"{blank}(?i:{TOTAL_WORD})( ?[:(][^{mark}]*| all [^{mark}]*)?\"? *{mark}{figures}"
        )
        return {reason: f"(?:{pattern})" for reason, pattern in patterns.items()}

    def _parse(self, records: Records, request: Request) -> pa.Table:
        columns = self.schema.names if request.columns is None else request.columns
        for numbers in [request.numbers, {}] if request.numbers else [{}]:
            with suppress(pa.ArrowInvalid):
                table = self._read(records.lines, columns, numbers)
                if table.num_rows == len(records.lines) and self._closes_quotes(records.lines):
                    return table
        self._reject_misshapen(records, request)
        try:
            return self._read(records.lines, columns, {})
        except pa.ArrowInvalid as error:
            raise LogError(f"{records.where(0)} or below: {str(error)[:200]}") from None

    def _read(
        self, lines: pa.Array, columns: Sequence[str], numbers: Mapping[str, pa.DataType]
    ) -> pa.Table:
        if len(lines) == 0:
            return self.schema.empty_table().select(columns)
        text = joined(lines)
        types = {str(self._positions[name]): numbers.get(name, pa.string()) for name in columns}
        table = csv.read_csv(
            text,
            csv.ReadOptions(
                column_names=list(map(str, range(len(self._layout.names)))),
                block_size=len(text) + 1,
                use_threads=False,
            ),
            csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=True),
            csv.ConvertOptions(
                column_types=types or {"0": pa.string()},
                include_columns=list(types) or ["0"],
                null_values=[""],
                check_utf8=False,
            ),
        )
        return table.rename_columns(columns) if columns else table.select([])

    def _closes_quotes(self, lines: pa.Array) -> bool:
        """Arrow lets the end of the text close a quote, which would hide a truncated file."""
        return not self._has_open_quote(self._unquoted(lines[-1:])).any()

    def _reject_misshapen(self, records: Records, request: Request) -> None:
        bare, width = self._unquoted(records.lines), len(self._layout.names)
        is_open = self._has_open_quote(bare)
        widths = pc.count_substring(bare, self.delimiter).to_numpy() + 1

        def fault(row: int) -> str:
            if is_open[row]:
                return "a quote opens a field and never closes it"
            last = self._layout.names[min(widths[row], width) - 1]
            ending = "ends at" if widths[row] < width else "goes on past"
            return f"the row has {widths[row]} fields, not {width}, and {ending} column {last!r}"

        records.reject(is_open | (widths != width), fault, request)

    def _unquoted(self, lines: pa.Array) -> pa.Array:
        return pc.replace_substring_regex(lines, rf'(^|{self._mark})"(?:[^"]|"")*"', r"\1_")

    def _has_open_quote(self, unquoted: pa.Array) -> Mask:
        return matches(unquoted, rf'(?s:(.*{self._mark})?".*)')
