"""One pass over a log: its rows become chunks of numbered weights, and a learner takes them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from clickrank.compiled import Array
from clickrank.features.encoder import Cells, Encoder
from clickrank.features.texts import Texts
from clickrank.logs import Batch, Log
from clickrank.solvers.chunks import Chunk
from clickrank.training.counts import SAMPLED_ROWS, LogCounts
from clickrank.training.fading import Fading
from clickrank.training.learners.estimate import Estimate
from clickrank.training.learners.value_names import Sources
from clickrank.training.learners.vocabulary import Eviction, Features, Vocabulary
from clickrank.training.plan import Plan
from clickrank.training.progress import Progress
from clickrank.training.resume import Parent
from clickrank.training.validation.holdout import MOST_ROWS

HOLDOUT_SLACK = 3
"""The hold-out's size comes from a sample. Where that misleads, memory is still bounded."""


class Learner(Protocol):
    def read(self, log: Log) -> tuple[LogCounts, list[Batch]]:
        """Take in all but the held-out rows, which are returned."""

    def add(self, batch: Batch) -> None: ...

    def fit(self, final: bool) -> Estimate:
        """The weights that the rows so far give. Only the final fit is polished."""

    def close(self) -> None: ...


class Encoded(NamedTuple):
    sources: Sources
    dense: Array
    clicks: Array
    trials: Array


@dataclass(frozen=True)
class _Prepared:
    counts: LogCounts
    encoded: Encoded
    held: Batch | None
    share_read: float


class LocalLearner(ABC):
    """Reads and encodes on threads, and hands the chunks in order to a subclass."""

    def __init__(self, plan: Plan, parent: Parent | None, progress: Progress) -> None:
        self.plan, self.parent, self.progress = plan, parent, progress
        self.encoder = Encoder(plan.recipe)
        known = parent.features if parent else Features.without_keys(self.encoder)
        self.fading = parent.fading if parent else Fading()
        self.vocabulary = Vocabulary(
            self.encoder, known, plan.feature_limit, self.fading, plan.rows
        )
        self._inherited = parent.model.sketch if parent else np.empty(0, np.uint64)

    def read(self, log: Log) -> tuple[LogCounts, list[Batch]]:
        counts: LogCounts | None = None
        held: list[Batch] = []
        most_held = HOLDOUT_SLACK * min(MOST_ROWS, self.plan.affordable_rows)
        for prepared in log.read(self.plan.schema, self._prepare):
            counts = counts + prepared.counts if counts else prepared.counts
            self._add(prepared.encoded)
            if prepared.held is not None:
                is_full = sum(map(len, held)) >= most_held
                keep: Callable[[Batch], None] = self.add if is_full else held.append
                keep(prepared.held)
            self.progress.read(counts.rows, prepared.share_read)
        assert counts, "a log has at least one batch"
        return counts, held

    def add(self, batch: Batch) -> None:
        self._add(self._encode(*self._cells(batch), batch.clicks, batch.trials))

    @abstractmethod
    def take(self, chunk: Chunk, new_terms: Array) -> None:
        """Take some rows, and a new weight for each of these terms."""

    @abstractmethod
    def forget(self, eviction: Eviction) -> None: ...

    def _add(self, encoded: Encoded) -> None:
        sources, dense, clicks, trials = encoded
        columns, new_terms = self.vocabulary.columns(sources)
        starts, _, _, values = sources.keys
        self.take(Chunk(starts, columns, dense, clicks, trials, values), new_terms)
        if eviction := self.vocabulary.evict():
            self.forget(eviction)

    def _prepare(self, batch: Batch) -> _Prepared:
        texts, cells = self._cells(batch)
        share = min(SAMPLED_ROWS, self.plan.affordable_rows) / self.plan.rows
        counts = LogCounts.of(batch, self.encoder, cells, self._inherited, share)
        clicks, trials, held = batch.clicks, batch.trials, None
        if (is_held := self.plan.holdout.mask(batch)).any():
            kept, held = np.flatnonzero(~is_held), batch.take(is_held)
            texts = {name: column.picked(kept) for name, column in texts.items()}
            cells = Cells(cells.values.take(kept, axis=1), cells.items)
            clicks, trials = clicks[kept], trials[kept]
        encoded = self._encode(texts, cells, clicks, trials)
        return _Prepared(counts, encoded, held, float(batch.place.max(initial=0)))

    def _cells(self, batch: Batch) -> tuple[dict[str, Texts], Cells]:
        names = [field.name for field in self.plan.recipe.fields if field.is_text]
        columns = {name: batch.columns.get(name) or [""] * len(batch) for name in names}
        texts = {name: Texts.of(column) for name, column in columns.items()}
        return texts, self.encoder.cells({**batch.columns, **texts}, len(batch))

    def _encode(
        self, texts: dict[str, Texts], cells: Cells, clicks: Array, trials: Array
    ) -> Encoded:
        sources = Sources(texts, cells, self.encoder.keys(cells))
        return Encoded(sources, self.encoder.numbers(cells), clicks, trials)
