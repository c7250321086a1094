"""From a request's candidates and the table of ads to a lineup."""

from collections.abc import Sequence, Set
from typing import Any, NamedTuple

import numpy as np

from clickrank.columns import Kind
from clickrank.compiled import Array
from clickrank.errors import RequestError
from clickrank.features.encoder import Cells
from clickrank.features.layouts import Layout
from clickrank.features.recipe import Recipe
from clickrank.features.records import Record
from clickrank.serving.ads import AdTable
from clickrank.serving.ids import ABSENT, AdId, copy_rows, distinct_keys, id_texts
from clickrank.serving.lineup import NO_BID, NOT_IN_TABLE, Lineup
from clickrank.serving.rows import NO_FIELDS, Rows, field_number

NO_FEATURES: Record = {}


class Sent(NamedTuple):
    """The candidates as columns. Records and bids are None where no candidate has any."""

    ids: Sequence[AdId]
    records: Sequence[Record] | None = None
    bids: Array | None = None


class CandidateReader:
    def __init__(self, recipe: Recipe, rows: Rows, ads: AdTable | None) -> None:
        self._recipe, self._reader, self._ads = recipe, rows.reader, ads
        self._ad_id = field_number(recipe, recipe.ad_id)
        by_id = NO_FIELDS if self._ad_id is None else {self._ad_id}
        self.supplied = ranked_fields(recipe, by_id) | (ads.fields if ads else NO_FIELDS)
        """The fields that a candidate has without sending them."""
        self._table_fields = np.array(sorted(ads.fields if ads else ()), np.int64)

    def read(self, candidates: list[Any], context: Cells) -> tuple[Lineup, list[Layout]]:
        """The lineup, and the layout of each candidate's features if any were sent."""
        ids, records, bids = self._split(candidates)
        keys, _ = distinct_keys(ids)
        cells = Cells(context.values.repeat(len(ids), axis=1), context.items)
        cells, rows = self._with_ids(ids, keys, cells), None
        if ads := self._ads:
            rows = copy_rows(keys, ads.index, self._table_fields, ads.cells.values, cells.values)
        fields, layouts = self.supplied, []
        if records:
            layouts = self._reader.layouts(records, in_features)
            cells = self._reader.read(records, layouts, cells, in_features)
            fields = ranked_fields(self._recipe, fields.union(*(x.fields for x in set(layouts))))
        return self._scorable(Lineup(ids, cells, fields, bids, records, rows), layouts), layouts

    def _split(self, candidates: list[Any]) -> Sent:
        kinds = set(map(type, candidates))
        if self._ads is None and kinds - {dict}:
            bare = next(at for at, each in enumerate(candidates) if type(each) is not dict)
            message = 'a bare id needs a table of ads: serve with --ads FILE, or send {"id": ...}'
            raise RequestError(message, ("candidates", bare))
        if dict not in kinds:
            return Sent(candidates)
        if len(kinds) > 1:
            candidates = [each if type(each) is dict else {"id": each} for each in candidates]
        records = [each.get("features") or NO_FEATURES for each in candidates]
        bids = [each.get("bid") for each in candidates]
        return Sent(
            ids=[each["id"] for each in candidates],
            records=records if any(records) else None,
            bids=np.array(bids, float) if bids.count(None) < len(bids) else None,
        )

    def _with_ids(self, ids: Sequence[AdId], keys: Array, cells: Cells) -> Cells:
        if self._ad_id is None:
            return cells
        field = self._recipe.fields[self._ad_id]
        if field.kind is Kind.CATEGORY and not field.fold_case:
            cells.values[self._ad_id] = keys
            return cells
        records = [{field.name: text} for text in id_texts(ids)]
        return self._reader.read(records, self._reader.layouts(records, _in), cells, _in)

    def _scorable(self, lineup: Lineup, layouts: list[Layout]) -> Lineup:
        """Skips the strangers to the table that bring no features, and settles the bids."""
        rows, bids = lineup.table_rows, lineup.bids
        if rows is None or self._ads is None:
            _check_bids(bids)
            return lineup
        strangers = rows == ABSENT
        unknown = strangers & [not layout.fields for layout in layouts] if layouts else strangers
        if self._ads.bids is None:
            _check_bids(None if bids is None else np.where(unknown, 0, bids))
            return lineup.without(unknown, NOT_IN_TABLE)
        offered = np.where(strangers, np.nan, self._ads.bids[rows])
        bids = offered if bids is None else np.where(np.isnan(bids), offered, bids)
        lineup = lineup._replace(bids=bids).without(unknown, NOT_IN_TABLE)
        return lineup.without(np.isnan(bids[~unknown]), NO_BID)


def ranked_fields(recipe: Recipe, fields: Set[int]) -> frozenset[int]:
    """These fields without the position: every candidate is scored at the top slot."""
    return frozenset(fields) - {field_number(recipe, recipe.position)}


def in_features(row: int) -> tuple[str | int, ...]:
    return "candidates", row, "features"


def _in(row: int) -> tuple[str | int, ...]:
    return "candidates", row


def _check_bids(bids: Array | None) -> None:
    if bids is not None and np.isnan(bids).any():
        message = "only some candidates have a bid: give one to all of them, or to none"
        raise RequestError(message, ("candidates", int(np.isnan(bids).argmax()), "bid"))
