"""What delimited text and JSON Lines share: from blocks of text to the records to be parsed."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from clickrank.errors import LogError
from clickrank.logs.formats.source import (
    BAD_ROWS,
    FOOTERS,
    SKIP_CURE,
    TOTALS,
    ParseJob,
    RawRows,
    Selection,
    Source,
    Windows,
)
from clickrank.logs.formats.text import Marks, Offsets, TextBlock, TextFile
from clickrank.values.cells import Floats, Mask, matches
from clickrank.values.totals import TOTAL_WORD

SHORT_TOTAL = rf'[\s",;|]*{TOTAL_WORD}(\s*:[^,;|\t]*)?"?[,;|\t][^\pL]*'
"""A total with only figures after it, and not as many as the header has names."""
FOOTER_LINES = 10


@dataclass
class Records:
    """A block's records, as they are whittled down to the rows asked for."""

    text: TextFile
    marks: Marks
    lines: pa.Array
    offsets: Offsets
    place: Floats
    skipped: Counter[str]

    def keep(self, mask: Mask) -> None:
        if not mask.all():
            self.lines = self.lines.filter(mask)
            self.offsets, self.place = self.offsets[mask], self.place[mask]

    def skip(self, mask: Mask, reason: str) -> None:
        if mask.any():
            self.skipped[reason] += int(mask.sum())
            self.keep(~mask)

    def reject(self, mask: Mask, fault: Callable[[int], str], selection: Selection) -> None:
        if not mask.any():
            return
        totals = mask & matches(self.lines, SHORT_TOTAL)
        if (mask & ~totals).any() and not selection.skip_bad_rows:
            row = int((mask & ~totals).argmax())
            raise LogError(f"{self.where(row)}: {fault(row)}: {SKIP_CURE}.")
        self.skip(totals, TOTALS)
        self.skip(mask[~totals], BAD_ROWS)

    def where(self, row: int) -> str:
        return self.text.where(int(self.offsets[row]))


class LineSource(Source):
    """A file of text with a record a row."""

    def __init__(self, text: TextFile) -> None:
        self.text, self.file = text, text.file
        self.name, self.size = text.file.name, text.file.size
        self.can_seek = text.is_plain

    @abstractmethod
    def _skip_filler(self, records: Records, block: TextBlock) -> None:
        """Skip the records that are not rows: titles, blanks and the like."""

    @abstractmethod
    def _parse(self, records: Records, selection: Selection) -> pa.Table:
        """One row for each record, after rejecting those that have none."""

    def parts(self, selection: Selection) -> Iterator[ParseJob]:
        return (partial(self._rows, block, selection) for block in self._blocks(selection.windows))

    def head(self) -> RawRows:
        return self._rows(self.text.head(), Selection())

    def count_rows(self, exactly: bool) -> float:
        if exactly:
            return sum(len(self._records(block).lines) for block in self.text.blocks())
        seen = list(self._blocks(self.affordable(Windows.spread(4, 1e-9), quick=True)))
        rows = sum(len(self._records(block).lines) for block in seen)
        return rows / sum(block.high - block.low for block in seen)

    def affordable(self, windows: Windows, quick: bool) -> Windows:
        is_one_run = len(windows.starts) == 1 and windows.stops[0] < 1
        if self.can_seek or not (is_one_run or (quick and self.size > self.text.block_bytes)):
            return windows
        return Windows((0.0,), (sum(stop - start for start, stop in windows),))

    def _blocks(self, windows: Windows) -> Iterator[TextBlock]:
        """The blocks that touch the windows."""
        reached = 0.0
        while ahead := [max(start, reached) for start, stop in windows if stop > reached]:
            first = int(ahead[0] * self.size / self.text.block_bytes + 1e-9) if self.can_seek else 0
            for block in self.text.blocks(first):
                if block.high > reached and windows.touch(block.low, block.high):
                    yield block
                reached = max(reached, block.high)
                if not windows.touch(reached, self._worth_reading_to(reached)):
                    break

    def _worth_reading_to(self, reached: float) -> float:
        return reached + 2 * self.text.block_bytes / (self.size + 1) if self.can_seek else 1.0

    def _records(self, block: TextBlock) -> Records:
        lines, offsets = self.text.records(block), block.offset + block.bounds[:-1]
        records = Records(self.text, block.marks, lines, offsets, np.zeros(len(lines)), Counter())
        if block.high == 1 and self.delimiter and len(self.schema) > 1:
            records.skip(_footer(lines, self.delimiter), FOOTERS)
        self._skip_filler(records, block)
        count = len(records.lines)
        records.place = block.low + (block.high - block.low) * (np.arange(count) / max(count, 1))
        return records

    def _rows(self, block: TextBlock, selection: Selection) -> RawRows:
        records = self._records(block)
        if not selection.windows.hold(np.array([block.low]))[0]:
            records.skipped.clear()  # They are counted by the shard that holds the block's start.
        records.keep(selection.windows.hold(records.place))
        table = self._parse(records, selection)
        return RawRows(table, records.place, records.where, records.skipped)


def _footer(lines: pa.Array, delimiter: str) -> Mask:
    """The notes at the end: lines of one cell, from a blank line or a copyright sign on."""
    mark, last = rf"\x{ord(delimiter):02x}", lines[-FOOTER_LINES:]
    is_blank = matches(last, rf'[\s"{mark}]*')
    is_note = matches(last, rf'("[^"]*"|[^"{mark}]*)\s*|"?©(?s:.*)') | is_blank
    closing = np.logical_and.accumulate(is_note[::-1])[::-1]
    begun = np.logical_or.accumulate(closing & (is_blank | matches(last, '"?©(?s:.*)')))
    return np.append(np.zeros(len(lines) - len(last), bool), begun & ~is_blank)
