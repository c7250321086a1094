"""Clicks that were in time, but reached the folder after their request had been learnt."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.compute as pc

from clickrank.feedback.matching import EventMatcher, microseconds
from clickrank.feedback.options import MICROSECONDS, Backlog, JoinRange
from clickrank.feedback.reading import EventReader, RankReader
from clickrank.feedback.segments import Segment
from clickrank.feedback.served import ServedAds
from clickrank.learning.bookmark import Bookmark

NOTE = (
    "Lost: {:,} clicks reached the log after their requests had been learnt. Make --window longer "
    "than the delay in copying the log."
)


def count_lost_clicks(
    bookmark: Bookmark, sizes: Mapping[Segment, int], window: float, scratch: Path
) -> int:
    """Among the events that came in since the bookmark was made."""
    span = JoinRange(0, bookmark.until, round(window * MICROSECONDS), bookmark.skipped)
    backlog, read_bytes = bookmark.backlog(sizes, window), bookmark.bytes_read(sizes)
    events = EventReader(
        list(read_bytes), lambda _: backlog.since, span.until + span.window, read_bytes
    )
    with TemporaryDirectory(dir=scratch) as folder:
        matcher, earliest = EventMatcher(Path(folder), 1, span), []
        for batch in events:
            if len(clicks := _clicks_before(batch, span.until + span.window)):
                matcher.add_events(clicks)
                earliest.append(int(microseconds(clicks["time"]).min()) - span.window)
        if not earliest:
            return 0
        served = ServedAds(Path(folder), span, Backlog(0, {}), matcher)
        for segment, model, ranks in RankReader(list(sizes), lambda _: min(earliest), span.until):
            is_learnt = microseconds(ranks["time"]) < backlog.first_in(segment.name)
            served.add(segment.name, model, ranks.filter(is_learnt), features=False)
        matcher.match(served.rows)
        return matcher.counts.clicks


def _clicks_before(events: pa.RecordBatch, time: int) -> pa.RecordBatch:
    clicks = events.filter(pc.equal(events["type"], "click"))
    return clicks.filter(microseconds(clicks["time"]) < time)
