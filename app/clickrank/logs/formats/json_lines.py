"""JSON Lines: an object a line, whose keys may come, go and change type."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
import pydantic_core

from clickrank.columns import canonical
from clickrank.logs.files import SMALL_BYTES
from clickrank.logs.formats.frames import column_of
from clickrank.logs.formats.lines import LineSource, Records
from clickrank.logs.formats.nested import flat_columns, has_map
from clickrank.logs.formats.schemas import common_schema
from clickrank.logs.formats.source import Selection, Windows
from clickrank.logs.formats.text import TextBlock, TextFile, joined
from clickrank.logs.limits import MAX_DEPTH, check_cells, check_width
from clickrank.machine import ordered_map
from clickrank.values.cells import is_list, matches

EXACT_LIMIT = 2.0**53
MOST_QUOTED_KEYS = 500


class JsonLinesSource(LineSource):
    def __init__(self, text: TextFile) -> None:
        super().__init__(text)
        self.schema = pa.schema([])
        head = text.head()
        schema, self._map_names = _shape(self._rows(head, Selection()).table)
        self._set_schema(schema, [self._map_names])
        if not self.schema.names:
            self._rows(head, Selection(skip_bad_rows=False))  # Says why no line is a row.
        self._has_full_schema = head.high == 1 or self.size < SMALL_BYTES
        if head.high < 1:
            self._widen_schema(Windows.spread(16, 1 if self._has_full_schema else 1e-3))

    def with_full_schema(self) -> "JsonLinesSource":
        return self if self._has_full_schema else self._widened

    @cached_property
    def _widened(self) -> "JsonLinesSource":
        source = copy(self)
        source._widen_schema(Windows())
        source._has_full_schema = True
        return source

    def _widen_schema(self, windows: Windows) -> None:
        """Add the keys and types of the lines in these windows."""
        schema, names = self.schema, self._map_names.schema
        parts = self.parts(Selection(windows))
        for other, more in ordered_map(lambda parse: _shape(parse().table), parts):
            schema, names = common_schema([schema, other]), common_schema([names, more.schema])
            check_width(self.name, max(_width(schema), len(names)))
        self._map_names = names.empty_table()
        self._set_schema(schema, [self._map_names])

    def _skip_filler(self, records: Records, block: TextBlock) -> None:
        records.skip(matches(records.lines, r"\s*"), "blank rows")

    def _parse(self, records: Records, selection: Selection) -> pa.Table:
        check_cells(self.name, len(records.lines), _width(self.schema))
        table = self._parse_with_arrow(records.lines)
        if table is None:
            table = self._parse_with_arrow(self._with_ids_quoted(records.lines))
        if table is None:
            table = self._parse_line_by_line(records, selection)
        if self.schema.names and selection.columns is not None and not self._has_full_schema:
            self._count_rare_keys(table, records)
        return table

    def _count_rare_keys(self, table: pa.Table, records: Records) -> None:
        """Those that the sample did not show, at any depth."""
        usual = {field.name: field.type for field in self.schema if not has_map(field.type)}
        others = [each.name for each in table.schema if each.type != usual.get(each.name)]
        for name, cells in flat_columns(table.select(others)):
            if canonical(name) not in self.columns and (values := len(cells) - cells.null_count):
                records.skipped[f"values of the rare key {name[:40]}"] += values

    def _parse_with_arrow(self, lines: pa.Array) -> pa.Table | None:
        """Arrow's reading, unless it would be wrong or the keys are not the known ones."""
        if len(lines) == 0 or not self.schema.names or not matches(lines, r"\s*\{(?s:.*)").all():
            return None
        text = joined(lines)
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            table = pyarrow.json.read_json(
                text,
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1),
                pyarrow.json.ParseOptions(self.schema, unexpected_field_behavior="error"),
            )
            if table.num_rows == len(lines) and not any(map(_may_be_rounded, table.columns)):
                return table
        return None

    def _with_ids_quoted(self, lines: pa.Array) -> pa.Array:
        """Whole numbers as text, under keys that also hold text or numbers too long for Arrow."""
        keys = [re.escape(field.name) for field in self.schema if field.type == pa.string()]
        key = rf'[{{,]\s*"(?:{"|".join(keys[:MOST_QUOTED_KEYS])})"\s*:\s*'
        whole = rf"({key})(-?(?:0|[1-9]\d*))(\s*[,}}])"
        for _ in range(2):  # Neighbouring matches share a comma.
            lines = pc.replace_substring_regex(lines, whole, r'\1"\2"\3')
        return lines

    def _parse_line_by_line(self, records: Records, selection: Selection) -> pa.Table:
        objects = list(map(_object, records.lines.to_pylist()))
        bad = np.array([isinstance(each, str) for each in objects], bool)
        records.reject(bad, lambda row: str(objects[row]), selection)
        rows = [each for each in objects if isinstance(each, dict)]
        columns = self._columns(rows)
        if not columns:
            return pa.table({"": pa.nulls(len(rows))}).select([])
        return pa.table({name: column_of(values) for name, values in columns.items()})

    def _columns(self, rows: list[dict[str, Any]]) -> dict[str, list[Any]]:
        """Values by key, where keys that differ only in case or padding are one."""
        keys = dict.fromkeys(key for row in rows for key in row)
        check_cells(self.name, len(rows), _count_keys(rows))
        spellings = {canonical(name): name for name in self.schema.names}
        columns: dict[str, list[Any]] = {}
        for key in keys:
            name = spellings.setdefault(canonical(key), key)
            earlier: Iterable[Any] = columns.get(name) or [None] * len(rows)
            columns[name] = [row.get(key, old) for row, old in zip(rows, earlier, strict=True)]
        return columns


def _shape(table: pa.Table) -> tuple[pa.Schema, pa.Table]:
    """The schema, and an empty table with the flat columns of any lists of keys and values."""
    maps = table.select([field.name for field in table.schema if has_map(field.type)])
    return table.schema, pa.table({name: pa.nulls(0) for name, _ in flat_columns(maps)})


def _object(line: str) -> dict[str, Any] | str:
    """The line's object, or what is wrong with it."""
    try:
        value = pydantic_core.from_json(line.strip())
    except ValueError as error:
        fault = str(error).replace("line 1 column", "character")
        return f"the line is not one JSON object ({fault})"
    if line.count("{") + line.count("[") > MAX_DEPTH and _is_deeper(value, MAX_DEPTH):
        return f"the line nests deeper than the limit of {MAX_DEPTH}"
    return value if isinstance(value, dict) else "the line is JSON, but not an object"


def _is_deeper(value: Any, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    members = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(_is_deeper(member, depth - 1) for member in members)


def _count_keys(values: list[Any]) -> int:
    """The different keys of these values, at every depth."""
    members: dict[str, list[Any]] = defaultdict(list)
    for value in values:
        if isinstance(value, dict):
            for key, member in value.items():
                members[key].append(member)
        elif isinstance(value, list):
            members[""] += value
    return sum(_count_keys(inner) or 1 for inner in members.values())


def _width(fields: Iterable[pa.Field]) -> int:
    """What `_count_keys` counts, from a schema."""
    return sum(_width(map(each.type.field, range(each.type.num_fields))) or 1 for each in fields)


def _may_be_rounded(column: pa.ChunkedArray) -> bool:
    """Whether a long whole number has passed through a float."""
    if pa.types.is_struct(column.type):
        return any(map(_may_be_rounded, column.flatten()))
    if is_list(column.type):
        return _may_be_rounded(pc.list_flatten(column))
    return column.type == pa.float64() and (pc.max(pc.abs(column)).as_py() or 0) >= EXACT_LIMIT
