"""A quick look over a log, to profile its columns before anything is asked of them."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from clickrank.columns import canonical
from clickrank.errors import LogError
from clickrank.logs.formats.source import Request, Source, flattened
from clickrank.logs.options import ReadSchema
from clickrank.logs.sniffing.profile import Profile, profile_column
from clickrank.machine import ordered_map

if TYPE_CHECKING:
    from clickrank.logs.log import Log

CELLS, FEWEST_ROWS = 500_000, 2000
SECOND_LOOK = 20
"""Columns that seem empty are looked at again, in so many times more rows."""


def profile_log(log: "Log") -> dict[str, Profile]:
    rows = max(CELLS // max(len(log.columns), 1), FEWEST_ROWS)
    share = rows / max(log.estimated_rows, 1)
    profiles = _profile(log, log.columns, share, glance=True)
    empty = [name for name in log.columns if profiles[name].empty]
    if empty and share < 1:
        profiles |= _profile(log, empty, SECOND_LOOK * share, glance=False)
    return profiles


def _profile(log: "Log", columns: Sequence[str], share: float, glance: bool) -> dict[str, Profile]:
    seen = list(_tables(log, columns, share, glance))
    if glance and not any(table.num_rows for _, table in seen):
        _check_rows(log)
    habits = {source: log.habits(source) for source in log.sources}

    def profile(key: str) -> Profile:
        holder = next(source for source in log.sources if key in source.columns)
        column = holder.columns[key]
        pieces = [
            flattened(table, source.columns[key]).combine_chunks()
            for source, table in seen
            if key in source.columns
        ]
        return profile_column(column, pieces or [holder.head().cells(column)], habits[holder])

    return dict(zip(columns, ordered_map(profile, map(canonical, columns)), strict=True))


def _tables(
    log: "Log", columns: Sequence[str], share: float, glance: bool
) -> Iterator[tuple[Source, pa.Table]]:
    for number, windows in log.spread(share, glance).items():
        source = log.sources[number]
        names = [source.columns[key] for key in map(canonical, columns) if key in source.columns]
        tables = list(ordered_map(lambda part: part().table, source.parts(Request(windows, names))))
        if len({table.schema for table in tables}) == 1:
            tables = [pa.concat_tables(tables)]
        yield from ((source, table) for table in tables)


def _check_rows(log: "Log") -> None:
    """If there are rows, but all are bad, reading them says what is wrong with the first."""
    if not any(log.read(ReadSchema({}), len)):
        raise LogError(f"{log.name}: has no rows of data.")
