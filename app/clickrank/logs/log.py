"""A log: one or more sources, read as one table in one order."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Self, TypeVar, overload

import numpy as np
import pyarrow as pa

from clickrank.columns import canonical
from clickrank.errors import LogError
from clickrank.logs.batch import Batch
from clickrank.logs.convert import Converter, lacking
from clickrank.logs.delimited import Delimited
from clickrank.logs.frames import common_schema, conformed
from clickrank.logs.habits import Habits
from clickrank.logs.options import ReadOptions, Wanted
from clickrank.logs.profile import Profile, profile_column
from clickrank.logs.source import Part, Request, Rows, Source, Windows
from clickrank.machine import ordered_map

Result = TypeVar("Result")
Job = Callable[[], Batch]

SAMPLED_RUNS = 32
PROFILED_CELLS, FEWEST_PROFILED_ROWS = 500_000, 2000
COUNTED_BYTES, MEASURED_SOURCES = 8 << 20, 8
LAST_PLACE = np.nextafter(1, 0)


@dataclass
class Log:
    sources: Sequence[Source]
    options: ReadOptions
    empty_files: int = 0
    cleanup: ExitStack = field(default_factory=ExitStack)
    stretch: tuple[float, float] = (0.0, 1.0)
    """The places that this log covers: less than all, if it is a shard."""

    def __post_init__(self) -> None:
        self._names: dict[str, str] = {}
        for source in self.sources:
            self._names = {key: name.strip() for key, name in source.columns.items()} | self._names
        order = dict.fromkeys(key for source in self.sources for key in source.columns)
        self.columns = tuple(self._names[key] for key in order)
        self.has_header = any(source.has_header for source in self.sources)
        sizes = np.cumsum([0, *(source.size + 1 for source in self.sources)])
        self._spans = list(pairwise(sizes / sizes[-1]))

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

    def inputs(self) -> list[dict[str, Any]]:
        return [
            {"name": file.name, "bytes": file.size, "fingerprint": file.fingerprint()}
            for file in (source.file for source in self.sources)
            if file is not None
        ]

    @cached_property
    def estimated_rows(self) -> int:
        """Exact for a small log."""
        total = sum(source.size for source in self.sources)
        is_small = total <= COUNTED_BYTES
        step = 1 if is_small else -(-len(self.sources) // MEASURED_SOURCES)
        measured = self.sources[::step]
        rows = sum(source.count_rows(exactly=is_small) for source in measured)
        scale = total / max(sum(source.size for source in measured), 1) if step > 1 else 1
        return round(rows * scale * (self.stretch[1] - self.stretch[0]))

    def profile(self) -> dict[str, Profile]:
        """What each column seems to hold, from rows spread over the log."""
        return self._profiles

    @overload
    def read(self, wanted: Wanted) -> Iterator[Batch]: ...
    @overload
    def read(self, wanted: Wanted, work: Callable[[Batch], Result]) -> Iterator[Result]: ...
    def read(self, wanted: Wanted, work: Callable[[Batch], Any] = lambda batch: batch) -> Any:
        """`work` of every batch, in order. Parsing and `work` run on threads."""
        jobs = self._jobs(wanted, Windows(*zip(self.stretch, strict=True)))
        return ordered_map(lambda job: work(job()), jobs)

    def sample(self, wanted: Wanted, rows: int, thorough: bool = False) -> Batch:
        """About so many rows, in order: runs spread over the log or, if thorough, single rows."""
        share = rows / max(self.estimated_rows, 1)
        if share >= 1:
            return Batch.concat(list(self.read(wanted)))
        if thorough:
            return Batch.concat(list(self.read(wanted, partial(_thinned, share=share))))
        jobs = self._jobs(wanted, self._spread(share), sampling=True)
        return Batch.concat(list(ordered_map(lambda job: job(), jobs)))

    def shards(self, count: int) -> list["Log"]:
        """Up to so many disjoint logs of about one size, which add up to this one."""
        inner = map(self._nearest_cut, np.linspace(*self.stretch, count + 1)[1:-1])
        cuts = sorted({*self.stretch, *inner})
        return [replace(self, cleanup=ExitStack(), stretch=stretch) for stretch in pairwise(cuts)]

    def aligned(self, columns: Sequence[str], label: str) -> "Log":
        """This log with its header-less files named as the training files were, label or not."""
        layouts = {len(names): names for names in ([n for n in columns if n != label], columns)}

        def align(source: Source) -> Source:
            if source.has_header or not isinstance(source, Delimited) or label != _numbered(label):
                return source
            if len(source.schema) not in layouts:
                raise LogError(
                    f"{source.name}: has {len(source.schema)} columns and no header, but the "
                    f"model was trained on {len(columns)}, of which {label} was the label."
                )
            return source.renamed(layouts[len(source.schema)])

        return replace(self, sources=list(map(align, self.sources)))

    def _jobs(self, wanted: Wanted, windows: Windows, sampling: bool = False) -> Iterator[Job]:
        """At least one job, so that even a log without rows has columns."""
        sources = [
            source.surveyed() if wanted.keep_raw or lacking(source, wanted) else source
            for source in self.sources
        ]
        raw = common_schema([source.schema for source in sources]) if wanted.keep_raw else None
        for source in sources:
            if lacking(source, wanted):
                self._converter(source, wanted)
        is_first = True
        for source, (low, high) in zip(sources, self._spans, strict=True):
            if not windows.touch(low, high):
                continue
            converter, inside = self._converter(source, wanted), windows.within(low, high)
            request = converter.request(source.affordable(inside, False) if sampling else inside)
            for part in source.parts(request):
                skipped = Counter({"empty files": self.empty_files * (is_first and low == 0)})
                yield partial(_batch, part, converter, (low, high), raw, skipped)
                is_first = False
        if is_first:
            converter = self._converter(sources[0], wanted)
            yield lambda: _batch(sources[0].head, converter, (0, 1), raw, Counter()).take(
                np.arange(0)
            )

    def _converter(self, source: Source, wanted: Wanted) -> Converter:
        return Converter(source, wanted, self._habits(source), self.options.skip_bad_rows)

    def _habits(self, source: Source) -> Habits:
        return Habits(source, self.sources, self.options)

    def _spread(self, share: float) -> Windows:
        low, high = self.stretch
        windows = Windows.spread(SAMPLED_RUNS, share)
        starts, stops = low + (high - low) * np.array([windows.starts, windows.stops])
        return Windows(tuple(starts), tuple(stops))

    def _nearest_cut(self, place: float) -> float:
        for source, (low, high) in zip(self.sources, self._spans, strict=True):
            if low <= place < high and not source.can_seek:
                return float(low if place - low < high - place else high)
        return float(place)

    @cached_property
    def _profiles(self) -> dict[str, Profile]:
        rows = max(PROFILED_CELLS // max(len(self.columns), 1), FEWEST_PROFILED_ROWS)
        profiles = self._profile(self.columns, rows, glance=True)
        empty = [name for name in self.columns if profiles[name].empty]
        if empty and self.estimated_rows > rows:
            profiles |= self._profile(empty, 20 * rows, glance=False)
        return profiles

    def _profile(self, columns: Sequence[str], rows: int, glance: bool) -> dict[str, Profile]:
        windows = self._spread(rows / max(self.estimated_rows, 1))
        seen: list[tuple[Source, Rows]] = []
        for source, (low, high) in zip(self.sources, self._spans, strict=True):
            if windows.touch(low, high):
                names = [
                    source.columns[key] for key in map(canonical, columns) if key in source.columns
                ]
                request = Request(source.affordable(windows.within(low, high), glance), names)
                parts = list(ordered_map(lambda part: part(), source.parts(request)))
                seen += [(source, each) for each in _merged(parts)]
        if not any(len(each.place) for _, each in seen):
            raise self._no_rows()
        habits = {id(source): self._habits(source) for source in self.sources}

        def profile(column: str) -> Profile:
            key = canonical(column)
            holder = next(source for source in self.sources if key in source.columns)
            pieces = [
                each.cells(source.columns[key]) for source, each in seen if key in source.columns
            ]
            pieces = pieces or [holder.head().cells(holder.columns[key])]
            return profile_column(holder.columns[key], pieces, habits[id(holder)])

        return dict(zip(columns, ordered_map(profile, columns), strict=True))

    def _no_rows(self) -> LogError:
        for _ in self.read(Wanted({})):
            pass  # If there are rows, and all are bad, this says what is wrong with the first.
        return LogError(f"{self.name}: has no rows of data.")


def _merged(parts: list[Rows]) -> list[Rows]:
    if len({part.table.schema for part in parts}) != 1:
        return parts
    table = pa.concat_tables(part.table for part in parts)
    return [replace(parts[0], table=table, place=np.concatenate([part.place for part in parts]))]


def _numbered(name: str) -> str:
    return f"c{name[1:]}" if name[1:].isdecimal() else ""


def _batch(
    part: Part,
    converter: Converter,
    span: tuple[float, float],
    raw: pa.Schema | None,
    skipped: Counter[str],
) -> Batch:
    batch = converter.batch(part())
    return replace(
        batch,
        place=np.minimum(span[0] + (span[1] - span[0]) * batch.place, LAST_PLACE),
        skipped=batch.skipped + skipped,
        raw=None if raw is None else conformed(batch.raw, raw),
    )


def _thinned(batch: Batch, share: float) -> Batch:
    seed = batch.place[:1].view(np.uint64)
    return batch.take(np.random.default_rng(seed).random(len(batch)) < share)
