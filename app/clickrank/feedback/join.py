"""Served ads and their events, as a training file. Memory does not grow with the log."""

import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from clickrank.compiled import Array
from clickrank.errors import LogError
from clickrank.feedback.description import Description
from clickrank.feedback.matching import EventCounts, EventMatcher
from clickrank.feedback.options import MICROSECONDS, Backlog, JoinOptions, JoinRange
from clickrank.feedback.reading import EventReader, RankReader
from clickrank.feedback.rows import NO_ROWS, JoinSchema, ShownAds
from clickrank.feedback.segments import CLOCK_SKEW, HOUR, Segment, find_segments
from clickrank.feedback.served import ServedAds, ServedBatch, times_of
from clickrank.logs import table_writer
from clickrank.machine import ordered_map

LOG_BYTES_PER_PART = 256 << 20
COMPRESSION_RATIO = 15
"""About how many times smaller a compressed segment is."""
MOST_CLICKS_WITHOUT_IMPRESSION = 0.1

OnRanks = Callable[[pa.RecordBatch, Array], None]
"""Hears of each batch of requests that is read, and which of them are in the range."""


@dataclass
class Calibration:
    version: str
    rows: int = 0
    predicted_clicks: float = 0.0
    observed_clicks: int = 0

    @property
    def ratio(self) -> float | None:
        return self.predicted_clicks / self.observed_clicks if self.observed_clicks else None


@dataclass(frozen=True)
class JoinResult:
    span: JoinRange
    reached: int
    """Just past the newest request taken."""
    taken: dict[str, int]
    """By a segment's name, the time just past its newest request that gave a row."""
    names: frozenset[str]
    """The canonical names that those requests had a value for."""
    requests: int
    open_requests: int
    """Asked for, but left to a later join."""
    events: EventCounts
    torn_lines: int
    late_files: int
    """From before the range, and put in the folder after a join up to its start could run."""
    has_too_many_names: bool
    versions: dict[str, Calibration]

    @property
    def rows(self) -> int:
        return sum(version.rows for version in self.versions.values())


class FeedbackLog:
    """The range of a log that some options ask for."""

    def __init__(self, folder: Path, options: JoinOptions) -> None:
        self._folder, self._options = folder, options
        self.span = span = options.span(time.time())
        self.ends_early = span.until < options.asked_until
        self.segments = find_segments(folder)
        if not self.segments:
            raise LogError(f"{folder}: holds no feedback log: name the folder of serve --log-dir.")
        margin = span.window if options.audit else 0
        self._backlog = backlog = options.backlog or Backlog(span.since, {})
        self.events = EventReader(self.segments, lambda _: backlog.since, span.until + span.window)
        self.ranks = RankReader(
            self.segments, lambda each: backlog.first_in(each.name) - margin, span.until + margin
        )
        self.parts = _parts(self.events.segments + self.ranks.segments)

    def match(
        self, scratch: Path, features: bool = True, on_ranks: OnRanks = lambda *_: None
    ) -> tuple[ServedAds, Array, EventCounts]:
        """The ads returned, their events as `EventMatcher.match` gives them, and the counts."""
        matcher = EventMatcher(scratch, self.parts, self.span)
        served = ServedAds(scratch, self.span, self._backlog, matcher)
        for batch in self.events:  # First: a server that still writes has then logged their ranks.
            matcher.add_events(batch)
        for segment, model, batch in self.ranks:
            on_ranks(batch, served.add(segment.name, model, batch, features))
        slots = matcher.match(served.rows)
        if self._options.audit and not self._options.assume_shown:
            check_impressions(self._folder, matcher.counts)
        return served, slots, matcher.counts


def join(
    folder: Path, output: Path, options: JoinOptions, reader: Description | None = None
) -> JoinResult:
    """Write one row for each ad shown, in the order of their requests.

    The rows have every field of `reader`, as it reads them, even if it served none of them.
    """
    log = FeedbackLog(folder, options)
    versions: dict[str, Calibration] = {}
    taken: dict[str, int] = {}
    with (
        table_writer(output, [segment.path for segment in log.segments]) as writer,
        # Beside the output, because a container's /tmp may well be memory.
        tempfile.TemporaryDirectory(prefix=".join-", dir=output.parent) as scratch,
    ):
        served, slots, counts = log.match(Path(scratch))
        tables = _tables(served, slots, options, reader, versions, taken)
        for table in tables if served.blocks else [NO_ROWS]:
            writer.write(table)
    return JoinResult(
        span=log.span,
        reached=served.reached,
        taken=taken,
        names=frozenset(served.names),
        requests=served.requests,
        open_requests=served.later_requests if log.ends_early else 0,
        events=counts,
        torn_lines=log.events.torn_lines + log.ranks.torn_lines,
        late_files=sum(_came_late(segment, log.span) for segment in log.segments),
        has_too_many_names=log.ranks.context.overflowed or log.ranks.features.overflowed,
        versions=versions,
    )


def _came_late(segment: Segment, span: JoinRange) -> bool:
    """A copy may keep the time when a file was written, but never the time when it was changed."""
    if segment.start * MICROSECONDS >= span.since:
        return False
    status, closed = segment.path.stat(), (span.since + span.window) / MICROSECONDS
    return min(status.st_mtime, segment.start + HOUR) < closed < status.st_ctime - CLOCK_SKEW


def _parts(segments: list[Segment]) -> int:
    paths = (segment.path for segment in segments)
    size = sum(
        path.stat().st_size * (1 if path.suffix == ".jsonl" else COMPRESSION_RATIO)
        for path in paths
    )
    return 1 + size // LOG_BYTES_PER_PART


def check_impressions(folder: Path, counts: EventCounts) -> None:
    if counts.clicks_without_impression > MOST_CLICKS_WITHOUT_IMPRESSION * counts.clicks:
        raise LogError(
            f"{folder}: {counts.clicks_without_impression:,} of {counts.clicks:,} clicks have no "
            "impression, so the ads that were shown and not clicked would be missing. Report "
            "impressions too, or give --assume-shown K if the first K ads of a reply are shown."
        )


def _tables(
    served: ServedAds,
    events: Array,
    options: JoinOptions,
    reader: Description | None,
    versions: dict[str, Calibration],
    taken: dict[str, int],
) -> Iterator[pa.Table]:
    """The rows in order of time. Fills `versions` and `taken` as it goes."""
    blocks = sorted(served.blocks, key=lambda block: block.first_time)
    models = {block.model.version: block.model for block in reversed(blocks)}
    readers = [*([reader] if reader else []), *models.values()]
    schema = JoinSchema(readers, served.names, served.lists, options.ignore)

    def convert(block: ServedBatch) -> tuple[str, ShownAds, pa.Table]:
        shown = ShownAds.of(block, events, options.assume_shown)
        return block.segment, shown, _by_time(schema.table(shown))

    def counted(segment: str, shown: ShownAds, table: pa.Table) -> pa.Table:
        taken[segment] = int(np.max(times_of(table) + 1, initial=taken.get(segment, 0)))
        version = versions.setdefault(shown.model.version, Calibration(shown.model.version))
        version.rows += len(table)
        version.predicted_clicks += float(shown.probabilities().sum())
        version.observed_clicks += int(shown.clicked.sum())
        return table

    tables = (counted(*converted) for converted in ordered_map(convert, blocks))
    yield from _merged(tables, [block.first_time for block in blocks])


def _merged(tables: Iterable[pa.Table], first_times: Sequence[int]) -> Iterator[pa.Table]:
    """Merges sorted tables, given in order of their first times. Only those that overlap wait."""
    waiting: list[pa.Table] = []
    for table, next_time in zip(tables, [*first_times[1:], np.iinfo(np.int64).max], strict=True):
        cuts = [(each, int(times_of(each).searchsorted(next_time))) for each in (*waiting, table)]
        yield _by_time(pa.concat_tables(each.slice(0, cut) for each, cut in cuts))
        waiting = [each.slice(cut) for each, cut in cuts if cut < len(each)]


def _by_time(table: pa.Table) -> pa.Table:
    times = times_of(table)
    return table if (times[:-1] <= times[1:]).all() else table.take(times.argsort(kind="stable"))
