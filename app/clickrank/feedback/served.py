"""The ads that were returned, one row each, waiting on disk for their events."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.columns import BOOKKEEPING_PREFIX, ITEM_SEPARATOR, canonical
from clickrank.compiled import Array
from clickrank.feedback.description import Description
from clickrank.feedback.matching import OUT_OF_RANGE, EventMatcher, microseconds
from clickrank.feedback.options import Backlog, JoinRange
from clickrank.feedback.reading import ASSIGNMENT, MONEY

REQUEST_ID, AD, RANK, TIME, VERSION, PROBABILITY, EXPLORED = (
    BOOKKEEPING_PREFIX + name
    for name in ("request_id", "ad", "rank", "time", "version", "probability", "explored")
)
BID, SCORE, PRICE = (BOOKKEEPING_PREFIX + name for name in MONEY.names)
TRIAL, ARM, SHARE, UNIT = (BOOKKEEPING_PREFIX + name for name in ASSIGNMENT.names)
STAMP = pa.timestamp("us", "UTC")


@dataclass(frozen=True)
class ServedBatch:
    """Rows that one version served. Their features are text, under canonical names."""

    path: Path
    segment: str
    model: Description
    first_row: int
    first_time: int

    def read(self) -> pa.RecordBatch:
        with pa.OSFile(str(self.path)) as file:
            return pa.ipc.open_stream(file).read_next_batch()


class ServedAds:
    def __init__(
        self, folder: Path, span: JoinRange, backlog: Backlog, matcher: EventMatcher
    ) -> None:
        self._folder, self._span, self._backlog, self._matcher = folder, span, backlog, matcher
        self.blocks: list[ServedBatch] = []
        self.rows = self.requests = self.later_requests = 0
        self.reached = span.since
        """Just past the newest request in the range."""
        self.names: dict[str, str] = {}
        """The first spelling of each name that some row has."""
        self.lists: set[str] = set()
        """The names whose values were lists."""

    def add(
        self, segment: str, model: Description, ranks: pa.RecordBatch, features: bool = True
    ) -> Array:
        """Returns which of the requests are in the range."""
        times = microseconds(ranks["time"])
        in_range = (times >= self._backlog.first_in(segment)) & (times < self._span.until)
        for start, end in self._span.skipped:
            in_range &= (times < start) | (times >= end)
        self.reached = int(np.max(times + 1, where=in_range, initial=self.reached))
        self.requests += int((in_range & (times >= self._span.since)).sum())
        self.later_requests += int((times >= self._span.until).sum())
        if len(others := _ads(model, ranks.filter(~in_range))):
            self._match(others, np.full(len(others), OUT_OF_RANGE))
        ranks = ranks if in_range.all() else ranks.filter(in_range)
        if len(ads := _ads(model, ranks)):
            self._match(ads, self.rows + np.arange(len(ads)))
            self._keep(segment, model, ads, self._features(model, ranks) if features else {})
        return in_range

    def _match(self, ads: pa.RecordBatch, rows: Array) -> None:
        self._matcher.add_served(ads[REQUEST_ID], ads[AD], times_of(ads), rows)

    def _features(self, model: Description, ranks: pa.RecordBatch) -> dict[str, pa.Array]:
        """An ad's features override its id, which overrides the context."""
        ads, requests = pc.list_flatten(ranks["ads"]), pc.list_parent_indices(ranks["ads"])
        columns = {name: cells.take(requests) for name, cells in self._sent(ranks["context"])}
        if model.ad_id:
            columns[canonical(model.ad_id)] = ads.field("id")
        for name, cells in self._sent(ads.field("features")):
            columns[name] = pc.coalesce(cells, columns[name]) if name in columns else cells
        return columns

    def _sent(self, records: pa.StructArray) -> Iterator[tuple[str, pa.Array]]:
        for spelling, cells in zip(records.type.names, records.flatten(), strict=True):
            name = canonical(spelling)
            if name and cells.null_count < len(cells) and not name.startswith(BOOKKEEPING_PREFIX):
                self.names.setdefault(name, spelling.strip())
                if pc.any(pc.starts_with(cells, ITEM_SEPARATOR)).as_py():
                    self.lists.add(name)
                yield name, cells

    def _keep(
        self, segment: str, model: Description, ads: pa.RecordBatch, features: dict[str, pa.Array]
    ) -> None:
        rows = pa.record_batch(dict(zip(ads.column_names, ads.columns, strict=True)) | features)
        path = self._folder / f"block-{len(self.blocks)}"
        packing = pa.ipc.IpcWriteOptions(compression="lz4")
        with pa.ipc.new_stream(str(path), rows.schema, options=packing) as writer:
            writer.write(rows)
        self.blocks.append(ServedBatch(path, segment, model, self.rows, int(times_of(ads).min())))
        self.rows += len(rows)


def times_of(rows: pa.Table | pa.RecordBatch) -> Array:
    return rows[TIME].cast(pa.int64()).to_numpy()


def _ads(model: Description, ranks: pa.RecordBatch) -> pa.RecordBatch:
    ads, requests = pc.list_flatten(ranks["ads"]), pc.list_parent_indices(ranks["ads"]).to_numpy()
    return pa.record_batch(
        {
            REQUEST_ID: ranks["request_id"].take(requests),
            TIME: pa.array(microseconds(ranks["time"])[requests], STAMP),
            AD: ads.field("id"),
            RANK: np.arange(len(ads)) - ranks["ads"].offsets.to_numpy()[requests] + 1,
            PROBABILITY: ads.field("probability"),
            EXPLORED: ranks["explored"].take(requests),
            VERSION: pa.repeat(model.version, len(ads)),
            **{BOOKKEEPING_PREFIX + name: ads.field(name) for name in MONEY.names},
            **{BOOKKEEPING_PREFIX + name: ranks[name].take(requests) for name in ASSIGNMENT.names},
        }
    )
