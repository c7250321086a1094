"""Measuring a log's rows while something else reads them, so that it is read only once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from clickrank.columns import BOOKKEEPING_PREFIX, Kind
from clickrank.compiled import Array
from clickrank.logs import Batch, Log, ReadSchema

LOGGED_TIME = f"{BOOKKEEPING_PREFIX}time"
"""When the server answered: a column that `join` gives every row."""
HOUR, HOURS_A_DAY = 3600, 24
UNDATED = -HOURS_A_DAY * 10**9
"""The hour of a row without a time: the start of a day before any other."""


class Watcher(Protocol):
    def measure(self, batch: Batch) -> Any:
        """Runs on the reader's threads, so it changes nothing."""

    def add(self, measured: Any) -> None:
        """Takes what `measure` returned, in the log's order."""


class WatchedLog(Log):
    """A log that shows its watchers every batch that is read, with the logged time if any."""

    def __init__(self, log: Log, watchers: Sequence[Watcher]) -> None:
        super().__init__(log.sources, log.options, log.empty_files, stretch=log.stretch)
        self._log, self._watchers = log, watchers

    def read(
        self, schema: ReadSchema, work: Callable[[Batch], Any] = lambda batch: batch
    ) -> Iterator[Any]:
        def watched(batch: Batch) -> tuple[Any, list[Any]]:
            return work(batch), [watcher.measure(batch) for watcher in self._watchers]

        if self.find(LOGGED_TIME):
            kinds = {**schema.kinds, LOGGED_TIME: Kind.TIME}
            schema = replace(schema, kinds=kinds, optional=schema.optional | {LOGGED_TIME})
        for result, measures in self._log.read(schema, watched):
            for watcher, measured in zip(self._watchers, measures, strict=True):
                watcher.add(measured)
            yield result


def watch(log: Log, schema: ReadSchema, watcher: Watcher) -> None:
    """Read the log for this watcher alone."""
    for _ in WatchedLog(log, [watcher]).read(schema, len):
        pass


def hours_of(batch: Batch, time: str | None) -> Array:
    """Each row's hour since 1970, by this column or else by the logged time; or `UNDATED`."""
    times = batch.columns.get(time or LOGGED_TIME, batch.columns.get(LOGGED_TIME))
    if times is None:
        return np.full(len(batch), UNDATED)
    return np.where(np.isnan(times), UNDATED, np.floor(times / HOUR)).astype(np.int64)
