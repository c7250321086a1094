"""Served ads and their events, as a training file. Memory does not grow with the log."""

import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from clickrank.compiled import Array
from clickrank.errors import LogError
from clickrank.feedback.matching import EventCounts, Matcher
from clickrank.feedback.options import MICROSECONDS, Options, Span
from clickrank.feedback.reading import EventReader, RankReader
from clickrank.feedback.rows import NO_ROWS, JoinSchema, Shown
from clickrank.feedback.segments import HOUR, Segment, Stream, find_segments
from clickrank.feedback.served import TIME, Served, ServedBatch
from clickrank.logs import table_writer
from clickrank.machine import ordered_map

LOG_BYTES_PER_PART = 256 << 20
PACKING = 15
"""About how many times smaller a compressed segment is."""
CLOCK_SKEW = 300
"""Seconds by which two replicas' clocks may differ."""
MOST_CLICKS_WITHOUT_IMPRESSION = 0.1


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
class Joined:
    span: Span
    requests: int
    open_requests: int
    """Asked for, but left to a later join."""
    events: EventCounts
    torn_lines: int
    has_too_many_names: bool
    versions: dict[str, Calibration] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return sum(version.rows for version in self.versions.values())


def join(folder: Path, output: Path, options: Options) -> Joined:
    """Write one row for each ad shown, in the order of their requests."""
    span = options.span(time.time())
    everything = _all_segments(folder)
    segments = [segment for segment in everything if _bears_on(segment, span)]
    with (
        table_writer(output, [segment.path for segment in everything]) as writer,
        # Beside the output, because a container's /tmp may well be memory.
        tempfile.TemporaryDirectory(prefix=".join-", dir=output.parent) as scratch,
    ):
        matcher = Matcher(Path(scratch), _parts(segments), span)
        served = Served(Path(scratch), span, matcher)
        joined = _read(segments, matcher, served, span, options)
        events = matcher.match(served.rows)
        if not options.assume_shown:
            _check_impressions(folder, matcher.counts)
        tables = _tables(served, events, options.assume_shown, joined.versions)
        for table in tables if served.blocks else [NO_ROWS]:
            writer.write(table)
    return joined


def _all_segments(folder: Path) -> list[Segment]:
    if not (segments := find_segments(folder)):
        raise LogError(f"{folder}: holds no feedback log: name the folder of serve --log-dir.")
    return segments


def _bears_on(segment: Segment, span: Span) -> bool:
    """The ranks around the range tell their events from orphans."""
    reach_back = span.window if segment.stream is Stream.RANKS else 0
    first, last = (
        (span.since - reach_back) / MICROSECONDS,
        (span.until + span.window) / MICROSECONDS,
    )
    return first - CLOCK_SKEW < segment.start + HOUR and segment.start <= last + CLOCK_SKEW


def _parts(segments: list[Segment]) -> int:
    paths = (segment.path for segment in segments)
    size = sum(path.stat().st_size * (1 if path.suffix == ".jsonl" else PACKING) for path in paths)
    return 1 + size // LOG_BYTES_PER_PART


def _read(
    segments: list[Segment], matcher: Matcher, served: Served, span: Span, options: Options
) -> Joined:
    """Events come first: a server that is still writing has then logged the rank of each."""
    events, ranks = EventReader(), RankReader()
    for segment in (each for each in segments if each.stream is Stream.EVENTS):
        for batch in events.read(segment):
            matcher.add_events(batch)
    for segment in (each for each in segments if each.stream is Stream.RANKS):
        for model, batch in ranks.read(segment):
            served.add(model, batch)
    return Joined(
        span=span,
        requests=served.requests,
        open_requests=served.later_requests if span.until < options.asked_until else 0,
        events=matcher.counts,
        torn_lines=events.torn_lines + ranks.torn_lines,
        has_too_many_names=ranks.context.overflowed or ranks.features.overflowed,
    )


def _check_impressions(folder: Path, counts: EventCounts) -> None:
    if counts.clicks_without_impression > MOST_CLICKS_WITHOUT_IMPRESSION * counts.clicks:
        raise LogError(
            f"{folder}: {counts.clicks_without_impression:,} of {counts.clicks:,} clicks have no "
            "impression, so the ads that were shown and not clicked would be missing. Report "
            "impressions too, or give --assume-shown K if the first K ads of a reply are shown."
        )


def _tables(
    served: Served, events: Array, assumed: int, versions: dict[str, Calibration]
) -> Iterator[pa.Table]:
    """The rows in order of time. Fills `versions` as it goes."""
    blocks = sorted(served.blocks, key=lambda block: block.first_time)
    models = {block.model.version: block.model for block in reversed(blocks)}
    layout = JoinSchema(list(models.values()), served.names, served.bags)

    def convert(block: ServedBatch) -> tuple[Shown, pa.Table]:
        ads = block.read()
        shown = Shown.of(block.model, ads, events[block.first_row :][: len(ads)], assumed)
        return shown, _by_time(layout.table(shown))

    def counted(shown: Shown, table: pa.Table) -> pa.Table:
        version = versions.setdefault(shown.model.version, Calibration(shown.model.version))
        version.rows += len(table)
        version.predicted_clicks += shown.predicted_clicks()
        version.observed_clicks += int(shown.clicked.sum())
        return table

    tables = (counted(*converted) for converted in ordered_map(convert, blocks))
    yield from _merged(tables, [block.first_time for block in blocks])


def _merged(tables: Iterable[pa.Table], first_times: Sequence[int]) -> Iterator[pa.Table]:
    """Merges sorted tables, given in order of their first times. Only those that overlap wait."""
    waiting: list[pa.Table] = []
    for table, next_time in zip(tables, [*first_times[1:], np.iinfo(np.int64).max], strict=True):
        cuts = [(each, int(_times(each).searchsorted(next_time))) for each in (*waiting, table)]
        yield _by_time(pa.concat_tables(each.slice(0, cut) for each, cut in cuts))
        waiting = [each.slice(cut) for each, cut in cuts if cut < len(each)]


def _by_time(table: pa.Table) -> pa.Table:
    times = _times(table)
    return table if (times[:-1] <= times[1:]).all() else table.take(times.argsort(kind="stable"))


def _times(table: pa.Table) -> Array:
    return table[TIME].cast(pa.int64()).to_numpy()
