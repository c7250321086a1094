"""Served ads and their events, as a training file. Memory does not grow with the log."""

import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from clickrank.compiled import Array
from clickrank.errors import LogError
from clickrank.feedback.description import Description
from clickrank.feedback.matching import EventCounts, EventMatcher
from clickrank.feedback.options import JoinOptions, JoinRange
from clickrank.feedback.reading import EventReader, RankReader
from clickrank.feedback.rows import NO_ROWS, JoinSchema, ShownAds
from clickrank.feedback.segments import Segment, find_segments
from clickrank.feedback.served import ServedAds, ServedBatch, times_of
from clickrank.logs import table_writer
from clickrank.machine import ordered_map

LOG_BYTES_PER_PART = 256 << 20
COMPRESSION_RATIO = 15
"""About how many times smaller a compressed segment is."""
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
class JoinResult:
    span: JoinRange
    reached: int
    """Just past the newest request taken."""
    names: frozenset[str]
    """The canonical names that those requests had a value for."""
    requests: int
    open_requests: int
    """Asked for, but left to a later join."""
    events: EventCounts
    torn_lines: int
    has_too_many_names: bool
    versions: dict[str, Calibration]

    @property
    def rows(self) -> int:
        return sum(version.rows for version in self.versions.values())


def join(
    folder: Path, output: Path, options: JoinOptions, reader: Description | None = None
) -> JoinResult:
    """Write one row for each ad shown, in the order of their requests.

    The rows have every field of `reader`, as it reads them, even if it served none of them.
    """
    span = options.span(time.time())
    if not (segments := find_segments(folder)):
        raise LogError(f"{folder}: holds no feedback log: name the folder of serve --log-dir.")
    events = EventReader(segments, span.since, span.until + span.window)
    margin = span.window if options.audit else 0
    ranks = RankReader(segments, span.since - margin, span.until + margin)
    versions: dict[str, Calibration] = {}
    with (
        table_writer(output, [segment.path for segment in segments]) as writer,
        # Beside the output, because a container's /tmp may well be memory.
        tempfile.TemporaryDirectory(prefix=".join-", dir=output.parent) as scratch,
    ):
        matcher = EventMatcher(Path(scratch), _parts(events.segments + ranks.segments), span)
        served = ServedAds(Path(scratch), span, matcher)
        for batch in events:  # First: a server that is still writing has then logged their ranks.
            matcher.add_events(batch)
        for model, batch in ranks:
            served.add(model, batch)
        slots = matcher.match(served.rows)
        if options.audit and not options.assume_shown:
            check_impressions(folder, matcher.counts)
        tables = _tables(served, slots, options, reader, versions)
        for table in tables if served.blocks else [NO_ROWS]:
            writer.write(table)
    return JoinResult(
        span=span,
        reached=served.reached,
        names=frozenset(served.names),
        requests=served.requests,
        open_requests=served.later_requests if span.until < options.asked_until else 0,
        events=matcher.counts,
        torn_lines=events.torn_lines + ranks.torn_lines,
        has_too_many_names=ranks.context.overflowed or ranks.features.overflowed,
        versions=versions,
    )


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
) -> Iterator[pa.Table]:
    """The rows in order of time. Fills `versions` as it goes."""
    blocks = sorted(served.blocks, key=lambda block: block.first_time)
    models = {block.model.version: block.model for block in reversed(blocks)}
    readers = [*([reader] if reader else []), *models.values()]
    schema = JoinSchema(readers, served.names, served.lists, options.ignore)

    def convert(block: ServedBatch) -> tuple[ShownAds, pa.Table]:
        ads = block.read()
        shown = ShownAds.of(
            block.model, ads, events[block.first_row :][: len(ads)], options.assume_shown
        )
        return shown, _by_time(schema.table(shown))

    def counted(shown: ShownAds, table: pa.Table) -> pa.Table:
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
        cuts = [(each, int(times_of(each).searchsorted(next_time))) for each in (*waiting, table)]
        yield _by_time(pa.concat_tables(each.slice(0, cut) for each, cut in cuts))
        waiting = [each.slice(cut) for each, cut in cuts if cut < len(each)]


def _by_time(table: pa.Table) -> pa.Table:
    times = times_of(table)
    return table if (times[:-1] <= times[1:]).all() else table.take(times.argsort(kind="stable"))
