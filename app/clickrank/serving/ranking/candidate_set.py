"""The candidates of one request, encoded and ready to score."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from clickrank.compiled import Array
from clickrank.features.encoder import Cells
from clickrank.serving.ads.ids import AdId, as_sent
from clickrank.serving.replies import SkippedAd

NOT_IN_TABLE = "not in the table of ads, and sent without features"
NO_BID = "no bid, in the request or in the table of ads"


class CandidateSet(NamedTuple):
    ids: Sequence[AdId]
    cells: Cells | None
    """None where the candidates are just their `table_rows`."""
    fields: frozenset[int]
    """Those in which the candidates may differ. The rest come from the context."""
    bids: Array | None = None
    """NaN where a candidate has none."""
    records: Sequence[Mapping[str, Any]] | None = None
    """The features that each candidate was sent with."""
    table_rows: Array | None = None
    skipped: Sequence[SkippedAd] = ()

    def without(self, places: Array, reason: str) -> "CandidateSet":
        """Skips the candidates where `places` is true."""
        if not np.count_nonzero(places):
            return self
        kept, gone = np.flatnonzero(~places).tolist(), np.flatnonzero(places).tolist()
        skipped = [SkippedAd(id=as_sent(self.ids[at]), reason=reason) for at in gone]
        return self._replace(
            ids=[self.ids[at] for at in kept],
            cells=self.cells and Cells(self.cells.values.take(kept, axis=1), self.cells.items),
            bids=None if self.bids is None else self.bids[kept],
            records=self.records and [self.records[at] for at in kept],
            table_rows=None if self.table_rows is None else self.table_rows[kept],
            skipped=[*self.skipped, *skipped],
        )
