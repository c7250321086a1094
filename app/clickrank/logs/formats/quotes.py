"""Quotes in delimited text: where records end, and other ways to quote turned into the usual one.

The usual way doubles a quote within quotes. Spark puts a backslash before it. Hive, and many
writers of tab-separated text, never quote, so that a quote in their files is only a character.
"""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.compiled import Array
from clickrank.logs.limits import MAX_LINE_BYTES
from clickrank.values.cells import Mask, as_mask, matches

RARELY_QUOTED = "\t\x01"
"""Delimiters that text seldom holds, so that a line with a row's number of them is a row."""
LINE = re.compile(rb"[^\r\n]*+(?:\r*\n|\r|\Z)")
VALUE = r" *(?:[-+$.]*\d[-+\d .:/%etz]*|true|false|yes|no) *"


@dataclass(frozen=True)
class Quoting:
    delimiter: str
    style: str | None = None
    """One of `QUOTE_STYLES`. With None, quotes are doubled unless a line shows otherwise."""
    value_columns: tuple[bool, ...] = ()
    """For each column, whether it always holds a number or a flag. Empty if no quote is stray."""
    has_line_breaks: bool = True
    """Within fields, as far as is known."""

    def record_ends(self, data: bytes, line_ends: Array, is_last: bool) -> Array:
        """The line ends that are not within quotes. A stray quote affects its own line only."""
        if self.style == "none" or not self._may_span_lines(data, line_ends):
            return line_ends
        ends, start, stop = [], 0, int(line_ends[-1])
        for line_end in line_ends.tolist():
            if line_end <= start:
                continue
            match = self._record.match(data, start, stop)
            end = match.end() if match else None
            if end != line_end and self._is_stray(data, start, line_end, end, stop):
                end = line_end
            if end is None and not is_last and len(data) - start <= MAX_LINE_BYTES:
                break
            ends.append(start := end or line_end)
        return np.array(ends, np.int64)

    def standard(self, lines: pa.Array, has_backslash: bool = True) -> pa.Array:
        """The records with their quotes as Arrow reads them."""
        if self.style == "none":
            return self._literal(lines)
        if self.style == "backslash":
            return pc.if_else(pc.match_substring(lines, '"'), _unescaped(lines), lines)
        if self.style is None and has_backslash and (found := self.need_backslash(lines)).any():
            lines = pc.if_else(found, _unescaped(lines), lines)
        if self.style is None and self.delimiter in RARELY_QUOTED:
            found = ~self._are_sound(lines)
            if found.any() and (found := found & self._are_whole_rows(lines)).any():
                lines = pc.if_else(found, self._literal(lines), lines)
        return lines

    def need_backslash(self, lines: pa.Array) -> Mask:
        """Which records make sense only if a backslash escapes a quote."""
        found = as_mask(pc.match_substring(lines, '\\"'))
        if found.any():
            found = found & ~self._are_sound(lines)
        return found & self._are_sound(_unescaped(lines)) if found.any() else found

    @property
    def _mark(self) -> str:
        return rf"\x{ord(self.delimiter):02x}"

    @cached_property
    def _record(self) -> re.Pattern[bytes]:
        mark = self._mark
        escape, pair = (r"\\", r'""|\\(?s:.)') if self.style == "backslash" else ("", '""')
        field = (
            rf'(?:"(?:[^"{escape}]++|{pair})*+"'
            rf'|"(?:[^"{escape}\r\n]++|{pair})*+"[^{mark}\r\n]*+'
            rf'|(?!")[^{mark}\r\n]*+)'
        )
        return re.compile(rf"(?>{field}{mark})*+{field}(?:\r\n?+|\n|\Z)".encode())

    @cached_property
    def _row(self) -> re.Pattern[bytes]:
        """A line that is a whole row if its quotes are only characters."""
        text = rf"[^{self._mark}]*+"
        value = "" if self.delimiter in RARELY_QUOTED else rf"(?=(?i:{VALUE})(?:{self._mark}|$))"
        cells = (value + text if is_value else text for is_value in self.value_columns)
        return re.compile(self._mark.join(cells).encode())

    def _may_span_lines(self, data: bytes, ends: Array) -> bool:
        """Whether any line has an odd number of quotes, or an escaped one."""
        if len(ends) == 0:
            return False
        is_quote = np.frombuffer(data, np.uint8, ends[-1]) == ord('"')
        odd = np.bitwise_xor.reduceat(is_quote.view(np.uint8), np.append(0, ends[:-1]))
        return bool(odd.any()) or (self.style == "backslash" and b'\\"' in data)

    def _is_stray(self, data: bytes, start: int, line_end: int, end: int | None, stop: int) -> bool:
        """Whether the quote that this line leaves open would join lines that are whole rows."""
        if self.style or len(self.value_columns) < 2 or not self._is_row(data[start:line_end]):
            return False
        if line_end == stop:
            return not self.has_line_breaks
        following = LINE.match(data, line_end)
        assert following
        last = data[line_end : end or line_end].splitlines()[-1:]
        return any(map(self._is_row, [following[0], *last]))

    def _is_row(self, line: bytes) -> bool:
        return bool(self._row.fullmatch(line.rstrip(b"\r\n")))

    def _are_sound(self, lines: pa.Array) -> Mask:
        field = rf'(?:"(?:[^"]|"")*" *|[^"{self._mark}][^{self._mark}]*|)'
        return matches(lines, rf"(?:{field}{self._mark})*{field}[\r\n]*")

    def _are_whole_rows(self, lines: pa.Array) -> Mask:
        """A file that ends within its last field's quotes is truncated, and that is no row."""
        widths = pc.count_substring(lines, self.delimiter).to_numpy() + 1
        is_whole = matches(lines, rf'[^\r\n]*(?:[\r\n]+|{self._mark}(?:[^"][^{self._mark}]*)?)')
        return is_whole & (widths == len(self.value_columns))

    def _literal(self, lines: pa.Array) -> pa.Array:
        cell = rf'([^{self._mark}\r\n]*"[^{self._mark}\r\n]*)'
        return pc.replace_substring_regex(pc.replace_substring(lines, '"', '""'), cell, r'"\1"')


def _unescaped(lines: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(lines, r'\\(\\)|\\(")', r"\1\2\2")
