"""The table of ads, encoded for one model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from clickrank.compiled import Array
from clickrank.features.encoder import Cells
from clickrank.features.records import Record
from clickrank.serving.ads.label_reader import LabelReader
from clickrank.serving.ads.labels import Labels
from clickrank.serving.ads.packed import PackedTexts
from clickrank.serving.ranking.candidate_set import NO_BID, CandidateSet

BID_COLUMN = "bid"


class RuleColumn(NamedTuple):
    reader: LabelReader
    """Reads a request's values as the column's were read."""
    labels: Labels


@dataclass(frozen=True, eq=False)
class AdTable:
    ids: PackedTexts
    id_column: str
    keys: Array
    index: Array
    cells: Cells
    fields: frozenset[int]
    """The model's fields that are columns of the table."""
    bids: Array | None
    """NaN where an ad has none. None if no ad has one."""
    columns: Mapping[str, Any]
    """Every column, by its canonical name. The bid and the model's numbers, times and vectors are
    NumPy arrays; all others are Arrow dictionaries of the file's texts."""
    rule_columns: Mapping[str, RuleColumn]
    """The columns as rules read them, vectors aside. No request waits for one to be prepared."""
    records: Callable[[Array], list[Record]]
    """These rows' texts in the model's fields, for explanations."""
    features: Callable[[int], Record]
    """An ad's row for the journal. Empty where nothing is recorded."""
    features_json: Callable[[int], bytes]
    """The same row, as JSON."""

    def candidates(self) -> CandidateSet:
        """Every ad that can be scored."""
        rows = np.arange(len(self.ids))
        candidates = CandidateSet(
            self.ids, self.keys, None, self.fields, self.bids, table_rows=rows
        )
        return candidates if self.bids is None else candidates.without(np.isnan(self.bids), NO_BID)
