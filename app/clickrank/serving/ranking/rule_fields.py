"""The fields that a request's rules name: the candidates' values, and those that are wanted."""

from collections.abc import Sequence

import numpy as np

from clickrank.columns import Kind, canonical
from clickrank.compiled import Array
from clickrank.errors import RequestError
from clickrank.features.marks import TOO_MANY_MARKS, has_too_many_marks
from clickrank.features.records import Record
from clickrank.model.model import Model
from clickrank.serving.ads.ids import id_texts
from clickrank.serving.ads.label_reader import ANYTHING, BIDS, LabelReader, Where
from clickrank.serving.ads.labels import Labels
from clickrank.serving.ads.table import BID_COLUMN, AdTable
from clickrank.serving.names import listed
from clickrank.serving.ranking.candidate_set import CandidateSet
from clickrank.values.categories import normal_form
from clickrank.values.spelling import TYPED

Choices = tuple[str | float, ...]
CACHED_CHOICES = 64


class RuleFields:
    def __init__(self, model: Model, ads: AdTable | None) -> None:
        recipe = model.recipe
        self._table = ads.rule_columns if ads else {}
        self._id_names = {canonical(name) for name in (recipe.ad_id, ads and ads.id_column) if name}
        self._columns = {*map(canonical, model.card["columns"]), *recipe.field_numbers}
        self._known = self._columns | {*self._table, BID_COLUMN}
        self._readers = {BID_COLUMN: BIDS} | {
            name: each.reader for name, each in self._table.items()
        }
        for field in recipe.fields:
            self._readers[canonical(field.name)] = LabelReader(field, recipe.time_zone)
        self._wanted: dict[tuple[str, Choices], Array] = {}

    def check(self, name: str, sent: set[str], place: Where) -> None:
        """`sent` are the names in the candidates' features."""
        name = canonical(name)
        if self._reader(name).field.kind is Kind.VECTOR:
            raise RequestError("a rule cannot read a vector: name another field", place)
        if name not in self._known and name not in map(canonical, sent):
            known = listed([*self._table, *sorted(sent)] or sorted(self._columns))
            fault = f"no candidate, table of ads or model has this field: name one of {known}"
            raise RequestError(fault, place)

    def labels(self, name: str, candidates: CandidateSet, sent: set[str], place: Where) -> Labels:
        """Each candidate's own value, or else the table's."""
        name = canonical(name)
        labels = self._inherited(name, candidates)
        spellings = [each for each in sent if canonical(each) == name]
        if not (spellings and (own := _own_texts(candidates.records or (), spellings))):
            return labels
        return labels.overridden(list(own), self._reader(name).of_sent(list(own.values()), place))

    def wanted(self, name: str, choices: Choices, place: Where) -> Array:
        """The sorted keys of the values that `where` accepts."""
        if (keys := self._wanted.get((name, choices))) is None:
            if len(self._wanted) >= CACHED_CHOICES:
                self._wanted.clear()
            keys = self._wanted[name, choices] = self._keys(canonical(name), choices, place)
        return keys

    def warm_up(self) -> None:
        for reader in (ANYTHING, *self._readers.values()):
            if reader.field.is_text:
                reader.of_texts(["1e-05"])

    def _inherited(self, name: str, candidates: CandidateSet) -> Labels:
        column, rows = self._table.get(name), candidates.table_rows
        if name == BID_COLUMN and candidates.bids is not None:
            return Labels.of_numbers(candidates.bids)
        if name in self._id_names and not candidates.is_table:
            return self._reader(name).of_texts([id_.decode() for id_ in id_texts(candidates.ids)])
        if column is None or rows is None:
            return Labels.missing(len(candidates.ids))
        labels = column.labels
        if not candidates.is_table:
            return labels.take(rows)
        return labels if len(rows) == len(labels.picks) else labels.of_rows(rows)

    def _keys(self, name: str, choices: Choices, place: Where) -> Array:
        texts = [c if isinstance(c, str) else normal_form(repr(c)) + TYPED for c in choices]
        if any(has_too_many_marks(text.encode()) for text in texts):
            raise RequestError(TOO_MANY_MARKS, place)
        return np.sort(self._reader(name).of_sent(texts, place).wholes())

    def _reader(self, name: str) -> LabelReader:
        return self._readers.get(name, ANYTHING)


def _own_texts(records: Sequence[Record], spellings: list[str]) -> dict[int, str]:
    return {
        place: record[name].decode()
        for name in spellings
        for place, record in enumerate(records)
        if name in record
    }
