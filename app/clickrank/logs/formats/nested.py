"""From typed columns to flat ones: objects and maps give a column for each of their members."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.logs.limits import check_width
from clickrank.values.cells import as_text, is_list


def flat_columns(table: pa.Table) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Each column by its name, and each member of an object or map as `parent.member`."""
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_struct(column.type):
            yield from flat_columns(pa.table({name: column}).flatten())
        elif _is_map(column.type):
            yield from flat_columns(_map_members(name, column))
        else:
            yield name, column


def has_map(kind: pa.DataType) -> bool:
    """Whether the names of the flat columns depend on the cells."""
    if pa.types.is_struct(kind):
        return any(has_map(member.type) for member in kind)
    return _is_map(kind)


def _is_map(kind: pa.DataType) -> bool:
    """BigQuery has no maps, and exports a list of objects with a `key` and a `value` instead."""
    if not is_list(kind) or not pa.types.is_struct(kind.value_type):
        return bool(pa.types.is_map(kind))
    return sorted(kind.value_type.names) == ["key", "value"]


def flat_names(schema: pa.Schema, maps: Iterable[pa.Table] = ()) -> Iterator[str]:
    """The flat columns' names. `maps` are the rows of the columns that hold maps."""
    if any(map(pa.types.is_nested, schema.types)):
        plain = pa.schema(field for field in schema if not has_map(field.type))
        yield from (name for name, _ in flat_columns(plain.empty_table()))
    else:
        yield from schema.names
    seen: set[str] = set()
    for table in maps:
        names = [name for name, _ in flat_columns(table) if name not in seen]
        seen.update(names)
        yield from names


def without_decimals(cells: pa.Array) -> pa.Array:
    """Whole decimals as exact integers, whatever their scale, and others as floats."""
    if is_list(cells.type) and pa.types.is_decimal(cells.type.value_type):
        return _cast_decimals(cells, pa.large_list)
    return _cast_decimals(cells, lambda kind: kind) if pa.types.is_decimal(cells.type) else cells


def _cast_decimals(cells: pa.Array, container: Any) -> pa.Array:
    for whole in (pa.int64(), pa.decimal256(76, 0)):
        with suppress(pa.ArrowInvalid):
            return cells.cast(container(whole))
    # By way of text, each is the float nearest to it, which Arrow's direct cast can miss.
    return cells.cast(container(pa.string())).cast(container(pa.float64()))


def _as_maps(lists: pa.Array) -> pa.Array:
    entries = pc.list_flatten(lists)
    keys, values = (pc.struct_field(entries, name) for name in ("key", "value"))
    ends = pc.list_value_length(lists).fill_null(0).to_numpy().cumsum()
    offsets = pa.array(np.append(0, ends), pa.int32())
    return pa.MapArray.from_arrays(offsets, as_text(keys).fill_null(""), values)


def _map_members(name: str, maps: pa.ChunkedArray) -> pa.Table:
    if not pa.types.is_map(maps.type):
        maps = pa.chunked_array([_as_maps(maps.combine_chunks())])
    entries = maps.cast(pa.list_(pa.struct([maps.type.key_field, maps.type.item_field])))
    keys = pc.struct_field(pc.list_flatten(entries), [0]).unique()
    check_width(f"column {name!r}", len(keys))
    return pa.table({f"{name}.{key}": pc.map_lookup(maps, key, "last") for key in keys})
