"""The table of ads, encoded for one model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clickrank.compiled import Array
from clickrank.features.encoder import Cells
from clickrank.serving.ranking.candidate_set import NO_BID, CandidateSet


@dataclass(frozen=True, eq=False)
class AdTable:
    ids: Sequence[bytes]
    index: Array
    cells: Cells
    fields: frozenset[int]
    """The model's fields that are columns of the table."""
    bids: Array | None
    """NaN where an ad has none. None if no ad has one."""
    features: Sequence[Mapping[str, Any]]
    """Each ad's row for the journal. Empty where nothing is recorded."""

    def candidates(self) -> CandidateSet:
        """Every ad that can be scored."""
        rows = np.arange(len(self.ids))
        candidates = CandidateSet(self.ids, None, self.fields, self.bids, table_rows=rows)
        return candidates if self.bids is None else candidates.without(np.isnan(self.bids), NO_BID)
