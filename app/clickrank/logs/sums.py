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
        found = self.titled()
        for _ in range(DEEPEST_NESTING):
            if not (more := self.sums(~found, self._runs(~found)) & ~found).any():
                break
            found |= more
        return found | self._beyond_the_rows(found) | self._after_the_total(found)

    def _any(self, masks: list[Mask]) -> Mask:
        return np.asarray(np.any([np.zeros(len(self.clicks), bool), *masks], axis=0))

    @cached_property
    def _has_gap(self) -> Mask:
        """Rows without a name that most rows have."""
        return self._any([each.is_blank for each in self.columns if each.is_blank.mean() < 0.5])

    @property
    def has_hints(self) -> bool:
        """Whether some name reads like a total's, or is missing."""
        worded = self._any([each.is_word | each.has_word for each in self.columns])
        return bool((worded | self._has_gap).any())

    def titled(self, may_end: bool = True) -> Mask:
        """Rows like `Total: Account`, which may cover more or less than the report shows."""
        titles = [column.like(TITLE) for column in self.columns]
        titled = self._any(titles)
        if titled.all():
            return ~titled
        stands_apart = (_last_run(titled) & may_end) | self._has_gap
        pairs = zip(self.columns, titles, strict=True)
        return self._any([title & (each.total(~stands_apart) == 0) for each, title in pairs])

    def _runs(self, rows: Mask) -> Array:
        amounts = amounts_of(self.impressions * rows, self.clicks * rows)
        return parts_from(np.pad(amounts.cumsum(axis=1), ((0, 0), (1, 0))), 0, len(rows))

    def sums(self, rows: Mask, runs: Array, by_segment: bool = True) -> Mask:
        """Of these rows, the totals of others. `runs` are their `parts_from` their neighbours."""
        impressions, clicks, parts = self.impressions * rows, self.clicks * rows, runs
        shown = impressions > 0
        is_telling = (impressions >= TELLING_IMPRESSIONS) & (clicks > 0)
        is_whole = is_telling & (parts >= max(TELLING_PARTS, 0.75 * shown.sum()))
        for segments in self._segments if by_segment else ():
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


def amounts_of(impressions: Floats, clicks: Floats) -> Floats:
    """What each row adds to a run: its impressions, its clicks, and 1 if it was shown at all."""
    return np.array([impressions, clicks, impressions > 0])


def parts_from(running: Floats, first: int, stop: int) -> Array:
    """How many rows just above or just below each of these rows add up to it; 0 if none do.

    Column i of `running` has the amounts of all rows before row i.
    """
    before, after = running[:, first:stop], running[:, first + 1 : stop + 1]
    own = after - before
    top = np.searchsorted(running[0], before[0] - own[0])
    bottom = np.searchsorted(running[0], after[0] + own[0], "right") - 1
    runs = before - running[:, top], running[:, bottom] - after
    above, below = (np.where((run[:2] == own[:2]).all(axis=0), run[2], 0) for run in runs)
    return np.asarray(np.maximum(above, below))


def _segment_parts(segments: Array, impressions: Floats, clicks: Floats) -> Array:
    """How many other rows its segment has, for each row that is their sum; else 0."""
    shown, clicked, rows = (
        np.bincount(segments, amounts)[segments]
        for amounts in (impressions, clicks, impressions > 0)
    )
    return np.where((shown == 2 * impressions) & (clicked == 2 * clicks) & (shown > 0), rows - 1, 0)
