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
from clickrank.serving.ads.labels import Labels
from clickrank.serving.ads.table import BID_COLUMN, AdTable
from clickrank.serving.names import listed
from clickrank.serving.ranking.candidate_set import CandidateSet
from clickrank.values.categories import joined_list, normal_form
from clickrank.values.plain import ValueReader
from clickrank.values.spelling import TYPED, Spelling

Where = tuple[str | int, ...]
"""The place of a rule in the request."""
Choices = tuple[str | float, ...]
CACHED_CHOICES = 64
PADDING_ZEROS = 6
"""A file may write 3.5 as 3.50, or with up to this many zeros."""


class RuleFields:
    def __init__(self, model: Model, ads: AdTable | None) -> None:
        recipe = model.recipe
        self._table = ads.labels if ads else {}
        self._id_names = {canonical(name) for name in (recipe.ad_id, ads and ads.id_column) if name}
        self._columns = {*map(canonical, model.card["columns"]), *recipe.field_numbers}
        self._known = self._columns | {*self._table, BID_COLUMN}
        spellings = {BID_COLUMN: Spelling(name=BID_COLUMN, kind=Kind.NUMBER)}
        spellings |= {canonical(field.name): field for field in recipe.fields}
        self._spellings = spellings
        self._readers = {
            name: ValueReader(spelling, recipe.time_zone)
            for name, spelling in spellings.items()
            if spelling.kind in (Kind.NUMBER, Kind.TIME)
        }
        self._wanted: dict[tuple[str, Choices], Array] = {}

    def check(self, name: str, sent: set[str], place: Where) -> None:
        """`sent` are the names in the candidates' features."""
        name = canonical(name)
        if name in self._spellings and self._spellings[name].kind is Kind.VECTOR:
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
        return labels.overridden(list(own), self._read(name, list(own.values()), place))

    def wanted(self, name: str, choices: Choices, place: Where) -> Array:
        """The sorted keys of the values that `where` accepts."""
        if (keys := self._wanted.get((name, choices))) is None:
            if len(self._wanted) >= CACHED_CHOICES:
                self._wanted.clear()
            keys = self._wanted[name, choices] = self._keys(canonical(name), choices, place)
        return keys

    def _inherited(self, name: str, candidates: CandidateSet) -> Labels:
        column, rows = self._table.get(name), candidates.table_rows
        if name == BID_COLUMN and candidates.bids is not None:
            return Labels.of_numbers(candidates.bids)
        if name in self._id_names and not candidates.is_table:
            return Labels.of_texts([text.decode() for text in id_texts(candidates.ids)])
        if column is None or rows is None:
            return Labels.missing(len(candidates.ids))
        if not candidates.is_table:
            return column.take(rows)
        return column if len(rows) == len(column.picks) else column.of_rows(rows)

    def _keys(self, name: str, choices: Choices, place: Where) -> Array:
        if name in self._readers:
            texts = [c if isinstance(c, str) else _number_texts(c)[0] + TYPED for c in choices]
        else:
            texts = [t for c in choices for t in ([c] if isinstance(c, str) else _number_texts(c))]
        if any(has_too_many_marks(text.encode()) for text in texts):
            raise RequestError(TOO_MANY_MARKS, place)
        return np.sort(self._read(name, texts, place).keys)

    def _read(self, name: str, texts: list[str], place: Where) -> Labels:
        if reader := self._readers.get(name):
            numbers = reader.read(texts)
            if None in numbers:
                raise RequestError(reader.fault(texts[numbers.index(None)]), place)
            return Labels.of_numbers(np.array(numbers, float))
        if (spelling := self._spellings.get(name)) and spelling.kind is Kind.LIST:
            texts = [joined_list(text, spelling.separator) for text in texts]
        return Labels.of_texts(texts)


def _own_texts(records: Sequence[Record], spellings: list[str]) -> dict[int, str]:
    return {
        place: record[name].decode()
        for name in spellings
        for place, record in enumerate(records)
        if name in record
    }


def _number_texts(number: float) -> list[str]:
    text = normal_form(repr(number))
    return [text + "0" * zeros for zeros in range(PADDING_ZEROS + 1)] if "." in text else [text]
