"""One worker's record of the ads that it returned, and of the events that clients report."""

import errno
import logging
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

from pydantic_core import to_json

from clickrank.feedback.description import Description
from clickrank.feedback.segments import (
    HOUR,
    VERSIONS_AT_ONCE,
    SegmentWriter,
    SegmentWriters,
    Stream,
)
from clickrank.feedback.spool import Spool, recover
from clickrank.model.model import Model

BATCH_SECONDS = 0.025
"""How long a rank waits for others to be written with. An event does not wait."""
BACKLOG_BYTES = 64 << 20
"""Ranks that may wait for a stalled disk. Further ones are dropped."""
SECONDS_BETWEEN_WARNINGS = 60

log = logging.getLogger(__name__)


class ServedAd(TypedDict):
    id: str | int | float
    probability: float
    bid: NotRequired[float]
    score: NotRequired[float]
    price: NotRequired[float]
    features: NotRequired[Mapping[str, str | bytes]]


class Assignment(NamedTuple):
    """The arm of a trial that a request was sent to."""

    trial: str
    """The trial's id. Those of later trials sort later."""
    arm: Literal["live", "trial"]
    share: float
    """The share of units that the trial arm is meant to get."""
    unit: str | None
    """A hash of the value that decided the arm, or None where each request is drawn alone."""


class Event(TypedDict):
    request_id: str
    id: str | int | float
    type: Literal["impression", "click"]
    position: NotRequired[int | None]


class _Batch:
    """The lines that wait to be written, by the segment that they go to."""

    def __init__(self, spool: Spool) -> None:
        self.spool = spool
        self.ranks: dict[tuple[Model, int], list[bytes]] = defaultdict(list)
        self.rank_bytes = self.lost_ranks = 0
        self.events: dict[int, tuple[list[bytes], Future[None]]] = defaultdict(
            lambda: ([], Future())
        )


class Journal:
    """One thread does all the writing, so make the journal after any fork.

    A rank waits with a copy in a spool, which the next journal writes if this process is killed.
    `on_lost` hears, on that thread, how many ranks were dropped.
    """

    def __init__(self, folder: Path, on_lost: Callable[[int], object] = lambda _: None) -> None:
        _check_writable(folder)
        self._rank_writer = SegmentWriters(folder, Stream.RANKS, durable=False)
        self._event_writer = SegmentWriter(folder, Stream.EVENTS, durable=True)
        self._folder, self._on_lost, self._lock = folder, on_lost, threading.Lock()
        self._batch, self._spare_spool = _Batch(Spool(folder)), Spool(folder)
        self._is_closed, self._is_urgent = False, threading.Event()
        self._headers: dict[str, dict[str, Any]] = {}
        self._thread = threading.Thread(target=self._run, name="journal", daemon=True)
        self._thread.start()

    def record_rank(
        self,
        model: Model,
        request_id: str,
        time: float,
        context: Mapping[str, str | bytes],
        ads: Sequence[ServedAd],
        explored: bool = False,
        assignment: Assignment | None = None,
        features: Sequence[bytes] = (),
    ) -> None:
        """Note the ads returned, in order. It neither waits for the disk nor fails with it.

        `features` are those of each ad in JSON, if they are at hand so. Then the ads have none.
        """
        texts = [ad if type(ad["id"]) is str else _with_text_id(ad) for ad in ads]
        record = {"request_id": request_id, "time": time, "explored": explored}
        if assignment:
            record |= assignment._asdict()
        line = _line({**record, "context": context}, texts, features)
        hour, header = int(time // HOUR), self._header_of(model)
        with self._lock:
            self._batch.rank_bytes += len(line)
            if self._batch.rank_bytes < BACKLOG_BYTES and not self._is_closed:
                self._batch.ranks[model, hour].append(line)
                self._batch.spool.add(line, hour, header)
            else:
                self._batch.lost_ranks += 1

    def record_events(self, events: Sequence[Event]) -> None:
        """Returns once they are on disk, or raises `OSError`. Callers at once share an fsync."""
        if not events:
            return
        now = time.time()
        lines = b"".join([to_json(_with_text_id(event, time=now)) + b"\n" for event in events])
        with self._lock:
            if self._is_closed:
                raise OSError(errno.ESHUTDOWN, "the server is stopping")
            waiting, written = self._batch.events[int(now // HOUR)]
            waiting.append(lines)
        self._is_urgent.set()
        written.result()

    def close(self) -> None:
        """Write what is waiting, and stop."""
        with self._lock:
            self._is_closed = True
        self._is_urgent.set()
        self._thread.join()

    def _run(self) -> None:
        self._recover()
        is_last = False
        while not is_last:
            self._is_urgent.wait(BATCH_SECONDS)
            self._is_urgent.clear()
            with self._lock:
                batch, is_last = self._batch, self._is_closed
                self._batch, self._spare_spool = _Batch(self._spare_spool), batch.spool
            self._write_ranks(batch)  # First, so that no event is acknowledged before its rank.
            self._write_events(batch)
        self._rank_writer.close()
        self._event_writer.close()
        self._batch.spool.close()
        self._spare_spool.close()

    def _recover(self) -> None:
        try:
            recover(self._folder, self._rank_writer.append)
        except Exception as error:  # The spool stays for the next worker.
            _warn(error)

    def _write_ranks(self, batch: _Batch) -> None:
        self._rank_writer.close_if_spent()
        for (model, hour), lines in batch.ranks.items():
            try:
                self._rank_writer.append(b"".join(lines), hour, self._header_of(model))
            except Exception as error:  # Whatever it is, ranking and events must go on.
                _warn(error)
                batch.lost_ranks += len(lines)
        batch.spool.clear()
        batch.spool.renew_if_removed()
        if batch.lost_ranks:
            self._on_lost(batch.lost_ranks)

    def _write_events(self, batch: _Batch) -> None:
        self._event_writer.close_if_spent()
        for hour, (lines, written) in batch.events.items():
            try:
                self._event_writer.append(b"".join(lines), hour, {})
                written.set_result(None)
            except OSError as error:
                _warn(error)
                written.set_exception(error)

    def _header_of(self, model: Model) -> dict[str, Any]:
        if not (header := self._headers.get(model.version)):
            header = {"model": Description.of(model).model_dump(exclude_defaults=True)}
            latest = [*self._headers.items(), (model.version, header)][-VERSIONS_AT_ONCE:]
            self._headers = dict(latest)  # Replaced whole, since several threads read it.
        return header


def _line(record: dict[str, Any], ads: Sequence[object], features: Sequence[bytes]) -> bytes:
    listed = to_json(ads)
    if features:  # No text holds a bare quote, so this is the start of each ad and nothing else.
        outline = listed.replace(b"%", b"%%").replace(b'{"id":', b'{"features":%b,"id":')
        listed = outline % tuple(features)
    return b'%b,"ads":%b}\n' % (to_json(record)[:-1], listed)


def _warn(error: Exception) -> None:
    _warn_once(str(getattr(error, "strerror", error)), time.monotonic() // SECONDS_BETWEEN_WARNINGS)


@lru_cache(maxsize=8)
def _warn_once(cause: str, _period: float) -> None:
    log.error("the feedback log cannot be written: %s", cause)


def _check_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):  # A full disk must not stop ranking.
            cure = "give --log-dir a folder that can be written"
            raise OSError(f"{folder}: {error.strerror}: {cure}.") from None


def _with_text_id(record: Mapping[str, Any], **more: float) -> dict[str, Any]:
    """A number has no exponent, as in a feature's text."""
    sent = record["id"]
    text = format(Decimal(repr(sent)), "f") if type(sent) is float else str(sent)
    return {**record, "id": text, **more}
