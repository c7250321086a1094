"""A log: one or more sources, read as one table in one order."""

import re
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Self, TypeVar, overload

import numpy as np

from clickrank.columns import canonical
from clickrank.errors import LogError
from clickrank.logs.batch import Batch
from clickrank.logs.convert import Converter, check_columns
from clickrank.logs.formats.delimited import DelimitedSource
from clickrank.logs.formats.schemas import common_schema
from clickrank.logs.formats.source import ParseJob, Source, Windows
from clickrank.logs.options import Outcome, ReadOptions, ReadSchema
from clickrank.logs.row_counts import count_rows
from clickrank.logs.sniffing.profile import Profile
from clickrank.logs.sniffing.resolver import FormatResolver
from clickrank.logs.sniffing.sampling import profile_columns
from clickrank.logs.totals import Filler, count_columns
from clickrank.machine import ordered_map, read_ahead

Result = TypeVar("Result")
Job = Callable[[], Batch]

SAMPLED_RUNS, PROFILED_RUNS = 32, 12
PROFILED_CELLS, FEWEST_PROFILED_ROWS = 500_000, 2000
PROFILED_BYTES = 32 << 20
SECOND_LOOK = 20
"""Columns that seem empty are looked at again, in so many times more rows."""
LAST_PLACE = np.nextafter(1, 0)


@dataclass
class Log:
    sources: Sequence[Source]
    options: ReadOptions
    empty_files: int = 0
    cleanup: ExitStack = field(default_factory=ExitStack)
    stretch: tuple[float, float] = (0.0, 1.0)
    """The places that this log covers: less than all, if it is a shard."""
    fillers: dict[tuple[Source, tuple[str, str] | None], Filler] = field(default_factory=dict)
    """Those found so far, by source and columns of counts."""
    row_counts: list[float] = field(default_factory=list)
    """Of each source, once they are needed. Shards share them."""

    def __post_init__(self) -> None:
        self._names: dict[str, str] = {}
        for source in self.sources:
            for key, name in source.columns.items():
                self._names.setdefault(key, name.strip())
        self.columns = tuple(self._names.values())
        self.has_header = any(source.has_header for source in self.sources)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.cleanup.close()

    @property
    def name(self) -> str:
        return self.sources[0].name + (" and the other files" if self.sources[1:] else "")

    @property
    def paths(self) -> list[str]:
        """The files behind the log, under every name that they may have been given by."""
        files = [source.file for source in self.sources if source.file]
        return [*(file.location for file in files), "/dev/stdin"]

    def find(self, name: str) -> str | None:
        """The log's spelling of a column's name, if it has that column."""
        return self._names.get(canonical(name))

    def inputs(self) -> list[Any]:
        """Each file as a manifest records it."""
        return [
            {"name": file.name, "bytes": file.size, "fingerprint": file.fingerprint()}
            for file in (source.file for source in self.sources)
            if file is not None
        ]

    @cached_property
    def estimated_rows(self) -> int:
        """Exact for a small log."""
        return round(sum(self._counted()) * (self.stretch[1] - self.stretch[0]))

    def profile(self) -> dict[str, Profile]:
        """What each column seems to hold, from rows spread over the log."""
        return self._profiles

    @overload
    def read(self, schema: ReadSchema) -> Iterator[Batch]: ...
    @overload
    def read(self, schema: ReadSchema, work: Callable[[Batch], Result]) -> Iterator[Result]: ...
    def read(self, schema: ReadSchema, work: Callable[[Batch], Any] = lambda batch: batch) -> Any:
        """`work` of every batch, in order. Parsing and `work` run on threads."""
        return ordered_map(lambda job: work(job()), read_ahead(self._jobs(schema, share=1)))

    def sample(self, schema: ReadSchema, rows: int, thorough: bool = False) -> Batch:
        """About so many rows, in order: runs spread over the log or, if thorough, single rows."""
        share = rows / max(self.estimated_rows, 1)
        if thorough and share < 1:
            return Batch.concat(list(self.read(schema, partial(Batch.thinned, share=share))))
        return Batch.concat(list(ordered_map(lambda job: job(), self._jobs(schema, share))))

    def shards(self, count: int) -> list["Log"]:
        """Up to so many disjoint logs of about one size, which add up to this one."""
        inner = map(self._nearest_cut, np.linspace(*self.stretch, count + 1)[1:-1])
        cuts = sorted({*self.stretch, *inner})
        return [replace(self, cleanup=ExitStack(), stretch=stretch) for stretch in pairwise(cuts)]

    def aligned(self, columns: Sequence[str], label: str) -> "Log":
        """This log with its header-less files named as such training files were, label or not."""
        if not all(re.fullmatch(r"c\d+", name) for name in columns):
            return self
        return replace(self, sources=[_aligned(each, columns, label) for each in self.sources])

    def _counted(self) -> list[float]:
        if not self.row_counts:
            self.row_counts[:] = count_rows(self.sources)
        return self.row_counts

    @cached_property
    def _spans(self) -> dict[Source, tuple[float, float]]:
        """The places of each source, which has as large a share of them as of the rows."""
        counts = self._counted() if self.sources[1:] else [1.0]
        ends = np.cumsum([0, *np.maximum(counts, 1)])
        return dict(zip(self.sources, pairwise(ends / ends[-1]), strict=True))

    @cached_property
    def _profiles(self) -> dict[str, Profile]:
        rows = max(PROFILED_CELLS // max(len(self.columns), 1), FEWEST_PROFILED_ROWS)
        share = min(rows, PROFILED_BYTES / self.row_bytes()) / max(self.estimated_rows, 1)
        resolvers = {source: self._resolver(source) for source in self.sources}
        profiles = profile_columns(
            self.columns, self._windows(share, quick=True), resolvers, self._filler
        )
        empty = [name for name in self.columns if profiles[name].empty]
        # If there are rows, but all are bad, reading them says what is wrong with the first.
        if len(empty) == len(self.columns) and not any(self.read(ReadSchema({}), len)):
            raise LogError(f"{self.name}: has no rows of data.")
        if empty and share < 1:
            profiles |= profile_columns(
                empty, self._windows(SECOND_LOOK * share), resolvers, self._filler
            )
        return profiles

    def row_bytes(self) -> float:
        """Roughly, in memory. Texts and vectors make a row far larger than its cells' number."""
        head = self.sources[0].head().table
        return max(float(head.nbytes) / max(len(head), 1), 1)

    def _windows(self, share: float, quick: bool = False) -> dict[Source, Windows]:
        """Where in its sources to find runs of rows that make up this share of the log."""
        start, stop = self.stretch
        runs = Windows.spread(PROFILED_RUNS if quick else SAMPLED_RUNS, share)
        windows = runs.between(start, stop) if share < 1 else Windows((start,), (stop,))
        spans = {source: span for source, span in self._spans.items() if windows.touch(*span)}
        inside = {source: windows.within(*span) for source, span in spans.items()}
        if share >= 1:
            return inside
        return {source: source.affordable(each, quick) for source, each in inside.items()}

    def _resolver(self, source: Source) -> FormatResolver:
        return FormatResolver(source, self.sources, self.options)

    def _filler(self, source: Source, outcome: Outcome | None = None) -> Filler:
        key = source, count_columns(source, outcome)
        if key not in self.fillers:
            self.fillers[key] = Filler.of(*key)
        return self.fillers[key]

    def _jobs(self, schema: ReadSchema, share: float) -> Generator[Job, None, None]:
        """At least one job, so that even a log without rows has columns."""
        checked = {source: _checked(source, schema) for source in self.sources}
        raw = common_schema([each.schema for each in checked.values()]) if schema.keep_raw else None

        def converter_of(source: Source) -> Converter:
            return Converter(source, self._resolver(source), schema, self.options, raw)

        skipped = Counter({"empty files": self.empty_files if self.stretch[0] == 0 else 0})
        jobs = 0
        for source, windows in self._windows(share).items():
            converter, filler = converter_of(checked[source]), self._filler(source, schema.outcome)
            for parse in checked[source].parts(converter.selection(windows)):
                yield partial(_placed, parse, filler, converter, self._spans[source], skipped)
                jobs, skipped = jobs + 1, Counter()
        if not jobs:
            first = checked[self.sources[0]]
            yield lambda: converter_of(first).batch(first.head()).take(np.arange(0))

    def _nearest_cut(self, place: float) -> float:
        for source, (low, high) in self._spans.items():
            if low <= place < high and not source.can_seek:
                return float(low if place - low < high - place else high)
        return float(place)


def _checked(source: Source, schema: ReadSchema) -> Source:
    """The source, once it is sure to have the schema's columns."""
    if schema.keep_raw or any(canonical(name) not in source.columns for name in schema.columns):
        source = source.with_full_schema()
    check_columns(source, schema)
    return source


def _aligned(source: Source, columns: Sequence[str], label: str) -> Source:
    if source.has_header or not isinstance(source, DelimitedSource):
        return source
    for names in (columns, [name for name in columns if name != label]):
        if len(names) == len(source.schema):
            return source.renamed(names)
    raise LogError(
        f"{source.name}: has {len(source.schema)} columns and no header, but the model was "
        f"trained on {len(columns)}: give the same columns, with or without the label {label}."
    )


def _placed(
    parse: ParseJob,
    filler: Filler,
    converter: Converter,
    span: tuple[float, float],
    skipped: Counter[str],
) -> Batch:
    batch = converter.batch(filler.dropped_from(parse()))
    place = np.minimum(span[0] + (span[1] - span[0]) * batch.place, LAST_PLACE)
    return replace(batch, place=place, skipped=batch.skipped + skipped)
