"""The candidates of one request, encoded and ready to score."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clickrank.compiled import Array
from clickrank.features.encoder import Cells
from clickrank.features.records import Record
from clickrank.serving.ads.ids import AdId, as_sent
from clickrank.serving.ads.packed import PackedTexts
from clickrank.serving.replies import SkippedAd
from clickrank.serving.requests import MAX_ROWS

NOT_IN_TABLE = "not in the table of ads, and sent without features"
NO_BID = "no bid, in the request or in the table of ads"


class CandidateSet(NamedTuple):
    ids: Sequence[AdId]
    keys: Array
    """Of the ids."""
    cells: Cells | None
    """None where the candidates are just their `table_rows`."""
    fields: frozenset[int]
    """Those in which the candidates may differ. The rest come from the context."""
    bids: Array | None = None
    """NaN where a candidate has none."""
    records: Sequence[Record] | None = None
    """The features that each candidate was sent with."""
    table_rows: Array | None = None
    skipped: Sequence[SkippedAd] = ()

    @property
    def is_table(self) -> bool:
        """Whether these are the table's own ads, and not ones that a request listed."""
        return type(self.ids) is PackedTexts

    def sent_ids(self, places: Array) -> Sequence[str | int | float]:
        """The ids at these places, as a reply has them."""
        ids = self.ids
        if type(ids) is PackedTexts:
            return ids.decoded(places)
        return as_sent(map(ids.__getitem__, places.tolist()))

    def without(self, places: Array, reason: str) -> "CandidateSet":
        """Skips the candidates where `places` is true, and lists as many as a reply may hold."""
        if not np.count_nonzero(places):
            return self
        kept, gone = np.flatnonzero(~places), np.flatnonzero(places)[:MAX_ROWS]
        skipped = [SkippedAd(id=ad_id, reason=reason) for ad_id in self.sent_ids(gone)]
        return self.take(kept)._replace(skipped=[*self.skipped, *skipped])

    def take(self, kept: Array) -> "CandidateSet":
        ids = self.ids
        return self._replace(
            ids=ids.take(kept) if type(ids) is PackedTexts else [ids[at] for at in kept.tolist()],
            keys=self.keys[kept],
            cells=self.cells and Cells(self.cells.values.take(kept, axis=1), self.cells.items),
            bids=None if self.bids is None else self.bids[kept],
            records=self.records and [self.records[at] for at in kept.tolist()],
            table_rows=None if self.table_rows is None else self.table_rows[kept],
        )
