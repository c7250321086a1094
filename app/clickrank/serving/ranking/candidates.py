"""From a request's candidates and the table of ads to a set of candidates."""

from collections.abc import Sequence, Set
from operator import itemgetter
from typing import Any

import numpy as np

from clickrank.columns import Kind, canonical
from clickrank.compiled import Array
from clickrank.errors import RequestError
from clickrank.features.encoder import Cells
from clickrank.features.layouts import RecordLayout
from clickrank.features.recipe import Recipe
from clickrank.features.records import Record
from clickrank.serving.ads.ids import ABSENT, AdId, distinct_keys, find_rows, id_texts
from clickrank.serving.ads.table import AdTable
from clickrank.serving.ranking.candidate_set import NO_BID, NOT_IN_TABLE, CandidateSet
from clickrank.serving.rows import NO_FIELDS, RequestRows, field_number

NO_FEATURES: Record = {}
SOME_BIDS = "only some candidates have a bid: give one to all of them, or to none"

Sent = tuple[Sequence[AdId], Sequence[Record] | None, Array | None]
"""The candidates' ids, records and bids. The last two are None where no candidate has any."""


class CandidateReader:
    def __init__(self, recipe: Recipe, rows: RequestRows, ads: AdTable | None) -> None:
        self._recipe, self._reader, self._ads = recipe, rows.reader, ads
        self._encoder = rows.encoder
        self._ad_id = field_number(recipe, recipe.ad_id)
        self._normalizes_ids = recipe.normalizes_ids
        self._ranked = ranked_fields(recipe, set(range(len(recipe.fields))))
        by_id = NO_FIELDS if self._ad_id is None else {self._ad_id}
        self.supplied = self._ranked & by_id | (ads.fields if ads else NO_FIELDS)
        """The fields that a candidate has without sending them."""
        self._table_fields = np.array(sorted(ads.fields if ads else ()), np.int64)[:, None]

    def read(self, listed: list[Any], context: Cells) -> tuple[CandidateSet, list[RecordLayout]]:
        """The candidates, and the layouts of the candidates' features if any were sent."""
        ids, records, bids = self._split(listed)
        keys, _ = distinct_keys(ids, self._normalizes_ids)
        rows, strangers = None, 0
        if self._ads:
            rows = np.empty(len(ids), np.int64)
            strangers = find_rows(keys, self._ads.index, rows)
        cells, fields = None, self.supplied
        layouts: list[RecordLayout] = []
        if records or not self._ads:
            cells = self._inherited(ids, keys, rows, context)
            if records:
                cells, layouts = self._reader.read(records, cells, in_features)
                sent = (layout.fields for layout in set(layouts))
                fields = fields.union(*sent) & self._ranked
        candidates = CandidateSet(ids, keys, cells, fields, bids, records, rows)
        if strangers:
            candidates = _without_unknown(candidates, layouts)
        return self._with_bids(candidates, ids), layouts

    def cells(self, candidates: CandidateSet, context: Cells) -> Cells:
        """Every field of the candidates, as they are scored."""
        ids, keys, rows = candidates.ids, candidates.keys, candidates.table_rows
        values, items = candidates.cells or self._inherited(ids, keys, rows, context)
        shared = [field for field in range(len(values)) if field not in candidates.fields]
        values = values.copy()
        values[shared] = context.values[shared]
        return Cells(values, items)

    def texts(self, candidates: CandidateSet, context: Record) -> list[Record]:
        """The raw texts behind `cells`."""
        ad_id, rows = self._recipe.ad_id, candidates.table_rows
        records = [context | ({ad_id: text} if ad_id else {}) for text in id_texts(candidates.ids)]
        if self._ads and rows is not None:
            known = np.flatnonzero(rows != ABSENT)
            for at, row in zip(known.tolist(), self._ads.records(rows[known]), strict=True):
                records[at] = _merged(records[at], row)
        top_slot = {self._recipe.position: b""} if self._recipe.position else {}
        own = candidates.records or [NO_FEATURES] * len(records)
        return [_merged(*layers, top_slot) for layers in zip(records, own, strict=True)]

    def _split(self, candidates: list[Any]) -> Sent:
        kinds = set(map(type, candidates))
        if self._ads is None and kinds - {dict}:
            bare = next(at for at, each in enumerate(candidates) if type(each) is not dict)
            message = 'a bare id needs a table of ads: serve with --ads FILE, or send {"id": ...}'
            raise RequestError(message, ("candidates", bare))
        if dict not in kinds:
            return candidates, None, None
        if len(kinds) > 1:
            candidates = [each if type(each) is dict else {"id": each} for each in candidates]
        records = _each(candidates, "features")
        all_have_features = all(records)
        none_bids = all_have_features and sum(map(len, candidates)) == 2 * len(candidates)
        bids = [] if none_bids else _each(candidates, "bid")
        if not all_have_features:
            records = [record or NO_FEATURES for record in records]
        return (
            _each(candidates, "id"),
            records if any(records) else None,
            np.array(bids, float) if bids.count(None) < len(bids) else None,
        )

    def _inherited(
        self, ids: Sequence[AdId], keys: Array, rows: Array | None, context: Cells
    ) -> Cells:
        """What the candidates have without their features: the context, the id and the table."""
        cells = Cells(context.values.repeat(len(ids), axis=1), context.items)
        cells = self._with_ids(ids, keys, cells)
        if self._ads and rows is not None:
            fields, known = self._table_fields, np.flatnonzero(rows != ABSENT)
            ads, table = self._ads.cells, self._ads.fields
            own = self._encoder.with_items(
                ads.values.take(rows[known], 1), table, ads.items, cells.items
            )
            cells.values[fields, known] = own.values[fields[:, 0]]
            cells = Cells(cells.values, own.items)
        return cells

    def _with_ids(self, ids: Sequence[AdId], keys: Array, cells: Cells) -> Cells:
        if self._ad_id is None:
            return cells
        field = self._recipe.fields[self._ad_id]
        if field.kind is Kind.CATEGORY and not field.fold_case:
            cells.values[self._ad_id] = keys
            return cells
        records = [{field.name: text} for text in id_texts(ids)]
        return self._reader.read(records, cells, _in)[0]

    def _with_bids(self, candidates: CandidateSet, sent: Sequence[AdId]) -> CandidateSet:
        """A candidate's bid overrides the table's. If the table has none, all or none must bid."""
        rows, bids = candidates.table_rows, candidates.bids
        if self._ads is None or self._ads.bids is None or rows is None:
            if bids is not None and np.isnan(bids).any():
                first = sent.index(candidates.ids[int(np.isnan(bids).argmax())])
                raise RequestError(SOME_BIDS, ("candidates", first, "bid"))
            return candidates
        offered = self._ads.bids.take(rows)
        if candidates.records:
            offered[rows == ABSENT] = np.nan
        bids = offered if bids is None else np.where(np.isnan(bids), offered, bids)
        return candidates._replace(bids=bids).without(np.isnan(bids), NO_BID)


def _each(candidates: list[dict[str, Any]], key: str) -> list[Any]:
    """None where a candidate lacks the key."""
    try:
        return list(map(itemgetter(key), candidates))
    except KeyError:
        return [each.get(key) for each in candidates]


def _merged(*records: Record) -> Record:
    return {canonical(name): text for record in records for name, text in record.items()}


def _without_unknown(candidates: CandidateSet, layouts: list[RecordLayout]) -> CandidateSet:
    """Skips the strangers to the table that bring no features."""
    unknown = np.asarray(candidates.table_rows) == ABSENT
    if layouts:
        unknown &= [not layout.fields for layout in layouts]
    return candidates.without(unknown, NOT_IN_TABLE)


def ranked_fields(recipe: Recipe, fields: Set[int]) -> frozenset[int]:
    """These fields without the position: every candidate is scored at the top slot."""
    return frozenset(fields) - {field_number(recipe, recipe.position)}


def in_features(row: int) -> tuple[str | int, ...]:
    return "candidates", row, "features"


def _in(row: int) -> tuple[str | int, ...]:
    return "candidates", row
