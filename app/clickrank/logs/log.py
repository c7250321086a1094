"""A log: one or more sources, read as one table in one order."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Self, TypeVar, overload

import numpy as np

from clickrank.columns import canonical
from clickrank.errors import LogError
from clickrank.logs.batch import Batch
from clickrank.logs.convert import Converter, check_columns, lacking
from clickrank.logs.files import SMALL_BYTES
from clickrank.logs.formats.delimited import Delimited
from clickrank.logs.formats.schemas import common_schema
from clickrank.logs.formats.source import Part, Source, Windows
from clickrank.logs.options import ReadOptions, ReadSchema
from clickrank.logs.sniffing.profile import Profile
from clickrank.logs.sniffing.resolver import FormatResolver
from clickrank.logs.sniffing.sampling import profile_log
from clickrank.machine import ordered_map

Result = TypeVar("Result")
Job = Callable[[], Batch]

SAMPLED_RUNS, GLANCED_RUNS = 32, 12
MEASURED_SOURCES = 8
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
            for key, name in source.columns.items():
                self._names.setdefault(key, name.strip())
        self.columns = tuple(self._names.values())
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
        total = sum(source.size + 1 for source in self.sources)
        is_small = total <= SMALL_BYTES
        measured = self.sources[:: 1 if is_small else -(-len(self.sources) // MEASURED_SOURCES)]
        rows = sum(source.count_rows(exactly=is_small) for source in measured)
        scale = total / sum(source.size + 1 for source in measured)
        return round(rows * scale * (self.stretch[1] - self.stretch[0]))

    def profile(self) -> dict[str, Profile]:
        """What each column seems to hold, from rows spread over the log."""
        return self._profiles

    @overload
    def read(self, wanted: ReadSchema) -> Iterator[Batch]: ...
    @overload
    def read(self, wanted: ReadSchema, work: Callable[[Batch], Result]) -> Iterator[Result]: ...
    def read(self, wanted: ReadSchema, work: Callable[[Batch], Any] = lambda batch: batch) -> Any:
        """`work` of every batch, in order. Parsing and `work` run on threads."""
        return ordered_map(lambda job: work(job()), self._jobs(wanted, share=1))

    def sample(self, wanted: ReadSchema, rows: int, thorough: bool = False) -> Batch:
        """About so many rows, in order: runs spread over the log or, if thorough, single rows."""
        share = rows / max(self.estimated_rows, 1)
        if thorough and share < 1:
            return Batch.concat(list(self.read(wanted, partial(_thinned, share=share))))
        return Batch.concat(list(ordered_map(lambda job: job(), self._jobs(wanted, share))))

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

    def spread(self, share: float, glance: bool = False) -> dict[int, Windows]:
        """Where to find runs that make up this share of the log, by the number of their source."""
        start, stop = self.stretch
        runs = Windows.spread(GLANCED_RUNS if glance else SAMPLED_RUNS, share)
        windows = runs.between(start, stop) if share < 1 else Windows((start,), (stop,))
        spans = {at: span for at, span in enumerate(self._spans) if windows.touch(*span)}
        inside = {at: windows.within(*span) for at, span in spans.items()}
        if share >= 1:
            return inside
        return {at: self.sources[at].affordable(each, glance) for at, each in inside.items()}

    def habits(self, source: Source) -> FormatResolver:
        return FormatResolver(source, self.sources, self.options)

    @cached_property
    def _profiles(self) -> dict[str, Profile]:
        return profile_log(self)

    def _jobs(self, wanted: ReadSchema, share: float) -> Iterator[Job]:
        """At least one job, so that even a log without rows has columns."""
        sources = [_suited(source, wanted) for source in self.sources]
        raw = common_schema([source.schema for source in sources]) if wanted.keep_raw else None
        converter_of = partial(Converter, wanted=wanted, options=self.options, raw=raw)
        skipped = Counter({"empty files": self.empty_files if self.stretch[0] == 0 else 0})
        jobs = 0
        for at, windows in self.spread(share).items():
            converter = converter_of(sources[at], self.habits(sources[at]))
            for part in sources[at].parts(converter.request(windows)):
                yield partial(_placed, part, converter, self._spans[at], skipped)
                jobs, skipped = jobs + 1, Counter()
        if not jobs:
            converter = converter_of(sources[0], self.habits(sources[0]))
            yield lambda: converter.batch(sources[0].head()).take(np.arange(0))

    def _nearest_cut(self, place: float) -> float:
        for source, (low, high) in zip(self.sources, self._spans, strict=True):
            if low <= place < high and not source.can_seek:
                return float(low if place - low < high - place else high)
        return float(place)


def _suited(source: Source, wanted: ReadSchema) -> Source:
    """The source, once it is sure to have the columns wanted."""
    if wanted.keep_raw or lacking(source, wanted):
        source = source.surveyed()
    check_columns(source, wanted)
    return source


def _aligned(source: Source, columns: Sequence[str], label: str) -> Source:
    if source.has_header or not isinstance(source, Delimited):
        return source
    for names in (columns, [name for name in columns if name != label]):
        if len(names) == len(source.schema):
            return source.renamed(names)
    raise LogError(
        f"{source.name}: has {len(source.schema)} columns and no header, but the model was "
        f"trained on {len(columns)}: give the same columns, with or without the label {label}."
    )


def _placed(
    part: Part, converter: Converter, span: tuple[float, float], skipped: Counter[str]
) -> Batch:
    batch = converter.batch(part())
    place = np.minimum(span[0] + (span[1] - span[0]) * batch.place, LAST_PLACE)
    return replace(batch, place=place, skipped=batch.skipped + skipped)


def _thinned(batch: Batch, share: float) -> Batch:
    seed = batch.place[:1].view(np.uint64)
    return batch.take(np.random.default_rng(seed).random(len(batch)) < share)
