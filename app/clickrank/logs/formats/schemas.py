"""One schema for tables that differ in their columns' order, spelling or types."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from clickrank.columns import ITEM_SEPARATOR, canonical
from clickrank.errors import LogError
from clickrank.values.cells import as_text, is_list

CONVERSION_ERRORS = (pa.ArrowException, OverflowError, TypeError, ValueError)


def common_schema(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """Every column of these schemas, as first spelled, in a type that loses nothing of any."""
    fields: dict[str, pa.Field] = {}
    for field in (field for schema in schemas for field in schema):
        first = fields.get(canonical(field.name), field)
        fields[canonical(field.name)] = pa.field(first.name, _common_type(first.type, field.type))
    return pa.schema(fields.values())


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table in a schema that `common_schema` made of its own and others."""
    if table.schema == schema:
        return table
    columns = dict(zip(map(canonical, table.column_names), table.columns, strict=True))
    absent = pa.chunked_array([pa.nulls(table.num_rows)])
    cast = [_cast(columns.get(canonical(field.name), absent), field) for field in schema]
    return pa.Table.from_arrays(cast, schema=schema)


def _cast(column: pa.ChunkedArray, field: pa.Field) -> Any:
    kind = field.type
    if kind == pa.string():
        return as_text(column.combine_chunks())
    if pa.types.is_struct(kind) and pa.types.is_struct(column.type):
        whole = column.combine_chunks()
        members = conformed(pa.Table.from_struct_array(whole), pa.schema(kind))
        arrays = [member.combine_chunks() for member in members.columns]
        return pa.StructArray.from_arrays(arrays, fields=list(kind), mask=whole.is_null())
    try:
        return column.cast(kind)
    except CONVERSION_ERRORS as error:
        if kind == pa.list_(pa.string()):
            return pc.split_pattern(as_text(column.combine_chunks()), ITEM_SEPARATOR)
        raise LogError(
            f"column {field.name!r} has values that no one type holds exactly ({error}): "
            "write them as text."
        ) from None


def _common_type(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    if one == other or pa.types.is_null(other):
        return one
    if pa.types.is_struct(one) and pa.types.is_struct(other):
        return pa.struct(common_schema([pa.schema(one), pa.schema(other)]))
    schemas = [pa.schema([("", kind)]) for kind in (one, other)]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except CONVERSION_ERRORS:
        return pa.list_(pa.string()) if is_list(one) or is_list(other) else pa.string()
