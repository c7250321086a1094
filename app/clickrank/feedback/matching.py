"""Which events belong to which ad served.

Both sides shrink to a few bytes under one 64-bit key, and are split by that key into parts on
disk, each small enough to match in memory.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.compiled import Array
from clickrank.features.texts import Texts
from clickrank.feedback.options import MICROSECONDS, JoinRange
from clickrank.feedback.partitions import Partitions

SERVED = np.dtype([("key", "u8"), ("time", "i8"), ("row", "i8")])
EVENT = np.dtype([("key", "u8"), ("time", "i8"), ("slot", "i2"), ("is_click", "u1")])
OUT_OF_RANGE = -1
"""The row of an ad that another join takes."""
IMPRESSION, CLICK = range(2)
NO_SLOT, NO_EVENT = 2**15 - 2, 2**15 - 1
"""Above any slot, so that the least of some repeats is the most telling, in whatever order."""
ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass
class EventCounts:
    events: int = 0
    """Those that count, each once."""
    repeats: int = 0
    late: int = 0
    orphans: int = 0
    clicks: int = 0
    clicks_without_impression: int = 0


class EventMatcher:
    def __init__(self, folder: Path, parts: int, span: JoinRange) -> None:
        self._folder, self._span = folder, span
        self._served = Partitions(folder / "served", parts, SERVED)
        self._events = Partitions(folder / "events", parts, EVENT)
        self.counts = EventCounts()

    def add_served(self, request_ids: pa.Array, ids: pa.Array, times: Array, rows: Array) -> None:
        served = np.empty(len(rows), SERVED)
        served["key"], served["time"], served["row"] = _keys(request_ids, ids), times, rows
        self._served.add(served)

    def add_events(self, table: pa.RecordBatch) -> None:
        events = np.empty(len(table), EVENT)
        events["key"] = _keys(table["request_id"], table["id"])
        events["time"] = microseconds(table["time"])
        events["slot"] = table["position"].fill_null(NO_SLOT).to_numpy()
        events["is_click"] = pc.equal(table["type"], "click").to_numpy(zero_copy_only=False)
        self._events.add(events)

    def match(self, rows: int) -> Array:
        """`slots[row, IMPRESSION or CLICK]`: the slot reported, NO_SLOT or NO_EVENT."""
        slots = np.memmap(self._folder / "slots", np.int16, "w+", shape=(max(rows, 1), 2))
        event_parts = iter(self._events)
        for served in self._served:
            found = self._match(served, next(event_parts))
            in_range = served["row"] != OUT_OF_RANGE
            slots[served["row"][in_range]] = found[in_range]
        return slots

    def _match(self, served: Array, events: Array) -> Array:
        at = np.searchsorted(served["key"], events["key"])
        has_rank = at < len(served)
        has_rank[has_rank] = served["key"][at[has_rank]] == events["key"][has_rank]
        self.counts.orphans += self._count_in_range(events["time"][~has_rank])
        events, at = events[has_rank], at[has_rank]

        is_late = events["time"] > served["time"][at] + self._span.window
        in_range = served["row"][at] != OUT_OF_RANGE
        self.counts.late += _count(is_late & in_range)
        self.counts.late += self._count_in_range(
            events["time"][is_late & (served["time"][at] < self._span.since)]
        )
        events, at = events[in_range & ~is_late], at[in_range & ~is_late]

        slots = np.full((len(served), 2), NO_EVENT, np.int16)
        np.minimum.at(slots.ravel(), 2 * at + events["is_click"], events["slot"])
        self._count_matches(slots != NO_EVENT, len(events))
        return slots

    def _count_in_range(self, times: Array) -> int:
        return _count((times >= self._span.since) & (times <= self._span.until + self._span.window))

    def _count_matches(self, happened: Array, events: int) -> None:
        self.counts.events += _count(happened)
        self.counts.repeats += events - _count(happened)
        self.counts.clicks += _count(happened[:, CLICK])
        self.counts.clicks_without_impression += _count(
            happened[:, CLICK] & ~happened[:, IMPRESSION]
        )


def microseconds(seconds: pa.Array) -> Array:
    return np.rint(seconds.to_numpy() * MICROSECONDS).astype(np.int64)


def _keys(request_ids: pa.Array, ids: pa.Array) -> Array:
    """Ids are hashed as categories are, so 7, 7.0 and "7" are one ad."""
    return Texts.of(request_ids).codes() * ODD_MULTIPLIER + Texts.of(ids).codes()


def _count(flags: Array) -> int:
    return int(np.count_nonzero(flags))
