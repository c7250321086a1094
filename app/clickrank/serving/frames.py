"""Scoring a data frame column by column, with each value meaning what it would in a request."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from clickrank.columns import Kind
from clickrank.compiled import Array
from clickrank.errors import LogError, RequestError
from clickrank.features.factors import Field
from clickrank.logs import ReadOptions, ReadSchema
from clickrank.logs.convert import Converter
from clickrank.logs.formats.frames import FrameSource
from clickrank.logs.formats.source import SKIP_CURE, ParseJob, RawRows, Selection
from clickrank.logs.sniffing.resolver import FormatResolver
from clickrank.machine import ordered_map
from clickrank.model.model import Model
from clickrank.serving.filling import TableFill
from clickrank.serving.rows import NO_FIELDS, RequestRows
from clickrank.values.cells import as_category, as_text, decoded, is_list, is_numeric, is_time
from clickrank.values.numbers import parse_numbers
from clickrank.values.plain import ValueReader
from clickrank.values.sent import parse_sent
from clickrank.values.styles import ISO
from clickrank.values.times import parse_times

MEASURES = (Kind.NUMBER, Kind.TIME)
"""A file settles their spelling by its other cells, and a request by the model."""


def score_frame(
    frame: Any, model: Model, rows: RequestRows, fill: TableFill | None, now: float
) -> list[float]:
    try:
        source = FrameSource(frame)
        score = _FrameScorer(source, model, rows, fill, now).score
        parts = list(ordered_map(score, source.parts(Selection())))
    except LogError as error:
        raise RequestError(str(error).replace(SKIP_CURE, "mend the value")) from None
    return list(np.concatenate([[], *parts]).tolist())


class _FrameScorer:
    def __init__(
        self,
        source: FrameSource,
        model: Model,
        rows: RequestRows,
        fill: TableFill | None,
        now: float,
    ) -> None:
        self._model, self._fill, names = model, fill, list(source.columns.values())
        self._id_name = fill.id_name(names) if fill else None
        self._blank, self._layouts = rows.read([dict.fromkeys(names, b"")], now, _in_frame)
        supplied = fill.fields if fill and self._id_name else NO_FIELDS
        rows.names.log(rows.ignored(self._layouts, supplied, _in_frame))
        self._absent = list(model.encoder.every_field - self._layouts[0].fields)
        self._fields = {name: field for name in names if (field := model.recipe.field(name))}
        self._converter = _converter(source, self._fields)

    def score(self, parse: ParseJob) -> Array:
        rows = parse()
        cells = self._model.encoder.cells(self._columns(rows), len(rows.place))
        cells.values[self._absent] = self._blank.values[self._absent]
        if self._fill and self._id_name:
            ads = self._fill.rows_of_ids(as_category(rows.cells(self._id_name)))
            cells = self._fill.filled(cells, self._layouts, ads)
        return self._model.probabilities(cells)

    def _columns(self, rows: RawRows) -> dict[str, Any]:
        batch = self._converter.batch(rows)
        if len(batch) < len(rows.place):  # A file would pass over it, as a row of totals.
            first = int(np.isin(rows.place, batch.place).argmin())
            raise RequestError(f"{rows.where(first)}: a value cannot be read: remove the row.")
        columns = dict(batch.columns)
        for name, field in self._fields.items():
            if is_list(rows.cells(name).type) and not field.has_items:
                raise RequestError(f"this field takes one {field.kind}, not a list", (name,))
            if field.kind in MEASURES:
                columns[field.name] = _measures(rows, name, field, self._model.recipe.time_zone)
        return columns


def _converter(source: FrameSource, fields: Mapping[str, Field]) -> Converter:
    """Of the categories, texts, lists and vectors."""
    read = {field.name: field for field in fields.values() if field.kind not in MEASURES}
    schema = ReadSchema({name: field.kind for name, field in read.items()}, spellings=read)
    options = ReadOptions()
    return Converter(source, FormatResolver(source, [source], options), schema, options, None)


def _measures(rows: RawRows, name: str, field: Field, zone: str) -> Array:
    cells: pa.Array = decoded(rows.cells(name))
    if field.kind is Kind.NUMBER and is_numeric(cells.type):
        parsed = parse_numbers(cells, lambda _: ".")
    elif field.kind is Kind.TIME and is_time(cells.type):
        parsed = parse_times(cells, ISO, zone)
    else:
        parsed = parse_sent(as_text(cells), field, zone)
    if parsed.bad.any():
        row = int(parsed.bad.argmax())
        fault = ValueReader(field, zone).fault(str(cells[row]))
        raise RequestError(f"{rows.where(row)}, column {name!r}: {fault}")
    return parsed.values


def _in_frame(_row: int) -> tuple[str]:
    return ("columns",)
