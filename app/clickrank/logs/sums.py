"""Which rows of a report add up others, by their figures and their names.

Any one row may equal a sum by chance. A name, or a blank in a name's place, is that of totals only
if the rows that bear it are sums as a rule, and the less it reads like one the more proof it needs.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pyarrow as pa

from clickrank.compiled import Array
from clickrank.values.cells import Floats, Mask, matches
from clickrank.values.totals import TITLE, TOTAL_WORD

BLANK = r"[-–—]*"  # noqa: RUF001
TELLING_IMPRESSIONS, TELLING_PARTS = 100, 4
"""Smaller sums, and sums of fewer rows, often match by chance."""
CROSSED_COLUMNS, DEEPEST_NESTING = 6, 5


@dataclass(frozen=True)
class Names:
    """A column that says what each row is about."""

    texts: pa.Array
    codes: Array
    """Each row's index in `texts`."""

    def like(self, pattern: str) -> Mask:
        return np.asarray(matches(self.texts, pattern)[self.codes])

    def total(self, amounts: Array) -> Floats:
        """For each row, the sum over all rows with its name."""
        return np.asarray(np.bincount(self.codes, amounts)[self.codes])

    @cached_property
    def is_word(self) -> Mask:
        return self.like(f"{TOTAL_WORD}|{TITLE}")

    @cached_property
    def has_word(self) -> Mask:
        return self.like(rf"{TOTAL_WORD}\s.*|.*\s{TOTAL_WORD}")

    @cached_property
    def is_blank(self) -> Mask:
        return self.like(BLANK)


@dataclass(frozen=True)
class Report:
    impressions: Floats
    clicks: Floats
    columns: list[Names]

    def totals(self) -> Mask:
        found = self._titled()
        for _ in range(DEEPEST_NESTING):
            if not (more := self._sums(~found) & ~found).any():
                break
            found |= more
        return found | self._beyond_the_rows(found) | self._after_the_total(found)

    def _any(self, masks: list[Mask]) -> Mask:
        return np.asarray(np.any([np.zeros(len(self.clicks), bool), *masks], axis=0))

    @cached_property
    def _has_gap(self) -> Mask:
        """Rows without a name that most rows have."""
        return self._any([each.is_blank for each in self.columns if each.is_blank.mean() < 0.5])

    def _titled(self) -> Mask:
        """Rows like `Total: Account`, which may cover more or less than the report shows."""
        titles = [column.like(TITLE) for column in self.columns]
        titled = self._any(titles)
        if titled.all():
            return ~titled
        stands_apart = _last_run(titled) | self._has_gap
        pairs = zip(self.columns, titles, strict=True)
        return self._any([title & (each.total(~stands_apart) == 0) for each, title in pairs])

    def _sums(self, rows: Mask) -> Mask:
        """Of these rows, the totals of others among them."""
        impressions, clicks = self.impressions * rows, self.clicks * rows
        above, below = _run_parts(impressions, clicks), _run_parts(impressions[::-1], clicks[::-1])
        parts = np.maximum(above, below[::-1])
        shown = impressions > 0
        is_telling = (impressions >= TELLING_IMPRESSIONS) & (clicks > 0)
        is_whole = is_telling & (parts >= max(TELLING_PARTS, 0.75 * shown.sum()))
        for segments in self._segments:
            parts = np.maximum(parts, _segment_parts(segments, impressions, clicks))
        found = [self._named_sums(each, parts, shown, is_telling) for each in self.columns]
        is_unique = self._any([each.total(rows) == 1 for each in self.columns])
        return self._any([*found, is_whole & (is_unique | (not self.columns))])

    def _named_sums(self, column: Names, parts: Array, shown: Mask, is_telling: Mask) -> Mask:
        is_sum = parts > 0
        share = column.total(is_sum) / np.maximum(column.total(shown), 1)
        proofs = column.total(is_telling & (parts > 1))
        hinted = column.is_blank | (column.has_word & (self._has_gap | (parts >= TELLING_PARTS)))
        is_called = column.is_word & (self._has_gap | (column.total(parts > 1) > 0))
        is_total = (share >= 0.5) & (is_called | (hinted & (proofs > 0)))
        is_total |= (share >= 0.9) & (proofs > 1) & (column.total(parts) >= 2 * TELLING_PARTS)
        return np.asarray(is_total & (is_sum | ~shown))

    @cached_property
    def _segments(self) -> list[Array]:
        """Ways to group the rows: all as one, by one column, and by two."""
        codes = [column.codes.astype(np.int64) for column in self.columns]
        fewest = sorted(codes, key=np.max)[:CROSSED_COLUMNS]
        pairs = (first * (second.max() + 1) + second for first, second in combinations(fewest, 2))
        crossed = (np.unique(pair, return_inverse=True)[1] for pair in pairs)
        return [np.zeros(len(self.clicks), np.int64), *codes, *crossed]

    def _beyond_the_rows(self, found: Mask) -> Mask:
        """Totals at either end that also count rows which the report leaves out."""
        if not self.columns:
            return found
        is_word = self._any([column.is_word for column in self.columns])
        is_nameless = ~self._any([~column.is_blank for column in self.columns])
        marked = found | is_word | is_nameless
        at_an_end = _last_run(marked) | _last_run(marked[::-1])[::-1]
        others = self.impressions[~(at_an_end | found)]
        covers_all = (self.impressions >= others.sum()) & (len(others) > 1)
        return np.asarray(at_an_end & (covers_all | (is_word & self._has_gap)))

    def _after_the_total(self, found: Mask) -> Mask:
        """More totals below one that is known, in a language that is not."""
        titled = self._any([column.like(r"[^:\d]+: .*") for column in self.columns])
        closing = _last_run(found | titled | self._has_gap)
        is_below = np.logical_or.accumulate(closing & found)
        return np.asarray(is_below & titled & (is_below.mean() < 0.5))


def _last_run(marked: Mask) -> Mask:
    return np.logical_and.accumulate(marked[::-1])[::-1]


def _run_parts(impressions: Floats, clicks: Floats) -> Array:
    """How many rows just above each row add up to it; 0 if none do."""
    shown, clicked, rows = (
        np.cumsum(amounts) - amounts for amounts in (impressions, clicks, 1 * (impressions > 0))
    )
    first = np.searchsorted(shown, shown - impressions).clip(max=len(shown) - 1)
    adds_up = (shown - shown[first] == impressions) & (clicked - clicked[first] == clicks)
    return np.where(adds_up, rows - rows[first], 0)


def _segment_parts(segments: Array, impressions: Floats, clicks: Floats) -> Array:
    """How many other rows its segment has, for each row that is their sum; else 0."""
    shown, clicked, rows = (
        np.bincount(segments, amounts)[segments]
        for amounts in (impressions, clicks, impressions > 0)
    )
    return np.where((shown == 2 * impressions) & (clicked == 2 * clicks) & (shown > 0), rows - 1, 0)
