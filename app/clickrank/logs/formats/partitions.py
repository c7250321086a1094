"""Folders named `key=value`, as Hive and Spark write them, are columns of the files within."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from urllib.parse import unquote

import pyarrow as pa

from clickrank.columns import canonical
from clickrank.logs.formats.source import ParseJob, RawRows, Selection, Source, Windows

PARTITION = re.compile(r"([^=/]+)=([^/]*)")
MISSING = ("", "__HIVE_DEFAULT_PARTITION__")


def with_partitions(source: Source, path: str) -> Source:
    """The source with the columns that its path gives, unless it has them itself."""
    folders = filter(None, map(PARTITION.fullmatch, path.split("/")[:-1]))
    pairs = {canonical(unquote(each[1])): (unquote(each[1]), each[2]) for each in folders}
    values = {
        name: None if value in MISSING else unquote(value)
        for key, (name, value) in pairs.items()
        if key not in source.columns
    }
    return PartitionedSource(source, values) if values else source


class PartitionedSource(Source):
    def __init__(self, inner: Source, values: Mapping[str, str | None]) -> None:
        self._inner, self._values = inner, values
        self.name, self.size, self.file = inner.name, inner.size, inner.file
        self.has_header, self.delimiter = inner.has_header, inner.delimiter
        self.can_seek, self.row_count = inner.can_seek, inner.row_count
        self.schema = pa.schema([*inner.schema, *((name, pa.string()) for name in values)])
        own, added = list(inner.columns.items()), [(canonical(name), name) for name in values]
        # Without a header, the label may be known by being the last column.
        self.columns = dict(own + added if self.has_header else own[:-1] + added + own[-1:])

    def parts(self, selection: Selection) -> Iterator[ParseJob]:
        if selection.columns is not None:
            own = [name for name in selection.columns if name not in self._values]
            selection = replace(selection, columns=own)
        return (partial(self._widened, parse) for parse in self._inner.parts(selection))

    def count_rows(self, exactly: bool) -> float:
        return self._inner.count_rows(exactly)

    def head(self) -> RawRows:
        return self._widened(self._inner.head)

    def affordable(self, windows: Windows, quick: bool) -> Windows:
        return self._inner.affordable(windows, quick)

    def with_full_schema(self) -> Source:
        inner = self._inner.with_full_schema()
        return self if inner is self._inner else with_partitions(inner, self.name)

    def _widened(self, parse: ParseJob) -> RawRows:
        rows = parse()
        table = rows.table
        for name, value in self._values.items():
            cells = pa.repeat(pa.scalar(value, pa.string()), len(rows.place))
            table = table.append_column(name, cells)
        return replace(rows, table=table)
