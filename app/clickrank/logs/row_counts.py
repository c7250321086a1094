"""How many rows each of a log's sources has, found without reading many of them."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from clickrank.logs.files import SMALL_BYTES
from clickrank.logs.formats.source import Source

MEASURED_SOURCES = 8
"""Of each kind."""


def count_rows(sources: Sequence[Source]) -> list[float]:
    """Exact for a small log, and for a source that records its count."""
    if sum(source.size + 1 for source in sources) <= SMALL_BYTES:
        return [source.count_rows(exactly=True) for source in sources]
    counts: dict[Source, float] = {}
    kinds = defaultdict(list)
    for source in sources:
        if source.row_count is None:
            kinds[_kind(source)].append(source)
        else:
            counts[source] = source.row_count
    for alike in kinds.values():
        counts.update(zip(alike, _estimates(alike), strict=True))
    return [counts[source] for source in sources]


def _kind(source: Source) -> Hashable:
    """Sources of one kind spend about as many bytes on a row."""
    return source.delimiter, source.can_seek, len(source.columns)


def _estimates(sources: Sequence[Source]) -> list[float]:
    """Among many, some are measured, and those between get their neighbours' rows a byte."""
    sizes = np.array([source.size + 1 for source in sources])
    measured = np.arange(len(sources))
    if len(sources) > MEASURED_SOURCES:
        # Spread by bytes, since a nearly empty file says little about the others.
        marks = (np.arange(MEASURED_SOURCES) + 0.5) / MEASURED_SOURCES * sizes.sum()
        measured = np.unique(np.searchsorted(sizes.cumsum(), marks))
    rates = [sources[at].count_rows(exactly=False) / sizes[at] for at in map(int, measured)]
    return list(sizes * np.interp(np.arange(len(sources)), measured, rates))
