"""Profiles of a log's columns, from some rows of its sources."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from clickrank.columns import canonical
from clickrank.logs.formats.source import TOTALS, RawRows, Selection, Source, Windows
from clickrank.logs.sniffing.profile import Profile, profile_column
from clickrank.logs.sniffing.resolver import FormatResolver
from clickrank.logs.totals import Filler, are_called_totals
from clickrank.machine import ordered_map


def profile_columns(
    columns: Sequence[str],
    windows: Mapping[Source, Windows],
    resolvers: Mapping[Source, FormatResolver],
    filler_of: Callable[[Source], Filler],
) -> dict[str, Profile]:
    """`windows` has the sources to be sampled, and `resolvers` has all those of the log."""
    keys = list(map(canonical, columns))
    samples = {
        source: _sample(source, keys, each, filler_of(source)) for source, each in windows.items()
    }

    def profile(key: str) -> Profile:
        holder = next(source for source in resolvers if key in source.columns)
        column = holder.columns[key]
        pieces = [
            rows.cells(source.columns[key])
            for source, sample in samples.items()
            if key in source.columns
            for rows in sample
        ]
        return profile_column(column, pieces or [holder.head().cells(column)], resolvers[holder])

    return dict(zip(columns, ordered_map(profile, keys), strict=True))


def _sample(source: Source, keys: Sequence[str], windows: Windows, filler: Filler) -> list[RawRows]:
    """The rows in the windows: in one piece if they agree on types, as that is quicker."""
    names = [source.columns[key] for key in keys if key in source.columns]
    jobs = source.parts(Selection(windows, names))
    parts = list(ordered_map(lambda parse: _typical(filler.dropped_from(parse())), jobs))
    if len({rows.table.schema for rows in parts}) != 1:
        return parts
    return [replace(parts[0], table=pa.concat_tables(rows.table for rows in parts))]


def _typical(rows: RawRows) -> RawRows:
    """Without the few that may be totals, whose words would make a category of any column."""
    called = are_called_totals(rows)
    return rows.without(called, TOTALS) if 2 * called.sum() < len(called) else rows
