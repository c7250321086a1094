"""Filling the fields that a row lacks from its ad's row of the table of ads."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from clickrank.columns import Kind, canonical
from clickrank.compiled import Array
from clickrank.features.encoder import Cells, Encoder
from clickrank.features.factors import Field
from clickrank.features.layouts import RecordLayout
from clickrank.features.records import CACHED_LAYOUTS, Record
from clickrank.features.texts import texts_of
from clickrank.serving.ads.ids import ABSENT, find_rows, id_keys
from clickrank.serving.ads.table import AdTable


class TableFill:
    """A row names its ad by the model's ad id, or else by the table's column of ids."""

    def __init__(self, encoder: Encoder, ads: AdTable) -> None:
        recipe = encoder.recipe
        self.fields = ads.fields
        self._encoder, self._ads = encoder, ads
        self._field_names = {canonical(recipe.fields[field].name) for field in ads.fields}
        self._id_names = [name for name in (recipe.ad_id, ads.id_column) if name]
        self._id = Field(name=ads.id_column, kind=Kind.CATEGORY, normalize=recipe.normalizes_ids)
        self._id_name_of = lru_cache(CACHED_LAYOUTS)(self.id_name)
        self._lacking = lru_cache(CACHED_LAYOUTS)(self._lacking_fields)

    def id_name(self, names: Iterable[str]) -> str | None:
        """Which of a row's names holds its ad's id."""
        sent = {canonical(name): name for name in names}
        return next(filter(None, map(sent.get, map(canonical, self._id_names))), None)

    def rows_of_ids(self, ids: Any) -> Array:
        """The table's row, or ABSENT, for each text of a list or an Arrow array."""
        return self._rows_of_keys(np.maximum(texts_of(self._id, ids).codes(), 1))

    def rows_of_records(self, records: Sequence[Record]) -> Array:
        names = map(self._id_name_of, map(tuple, records))
        ids = [record[name] if name else b"" for record, name in zip(records, names, strict=True)]
        return self._rows_of_keys(id_keys(ids, self._id.normalize))

    def may_fill(self, layouts: Iterable[RecordLayout]) -> bool:
        """Whether any row lacks a field that the table has."""
        return not all(self.fields <= layout.fields for layout in layouts)

    def filled(self, cells: Cells, layouts: Sequence[RecordLayout], rows: Array) -> Cells:
        """Writes into `cells`. There is a layout for each row, or one for them all."""
        lacking = np.array([self._lacking(layout) for layout in layouts]).T & (rows != ABSENT)
        table = self._ads.cells
        values = np.where(lacking, table.values.take(rows, axis=1), self._encoder.blank_row)
        values, items = self._encoder.with_items(values, self.fields, table.items, cells.items)
        np.copyto(cells.values, values, where=lacking)
        return Cells(cells.values, items)

    def record(self, sent: Record) -> Record:
        """The raw texts that the row is scored with."""
        wanted = self._field_names.difference(map(canonical, sent))
        if not wanted or (rows := self.rows_of_records([sent]))[0] == ABSENT:
            return sent
        texts = {self._id_names[0]: self._ads.ids[rows[0]], **self._ads.records(rows)[0]}
        return {name: text for name, text in texts.items() if canonical(name) in wanted} | sent

    def _rows_of_keys(self, keys: Array) -> Array:
        rows = np.empty(len(keys), np.int64)
        find_rows(keys, self._ads.index, rows)
        return rows

    def _lacking_fields(self, layout: RecordLayout) -> Array:
        """For each of the model's fields, whether the table gives it to such a row."""
        lacking = np.zeros(len(self._encoder.blank), bool)
        lacking[list(self.fields - layout.fields)] = True
        return lacking
