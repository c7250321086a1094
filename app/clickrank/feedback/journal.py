"""One worker's record of the ads that it returned, and of the events that clients report."""

import errno
import logging
import tempfile
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict, TypeVar

from pydantic_core import to_json

from clickrank.feedback.description import Description
from clickrank.feedback.segments import HOUR, SegmentWriter, Stream
from clickrank.model.model import Model

FLUSH_SECONDS = 0.02
BACKLOG_BYTES = 64 << 20
"""Ranks that may wait for a stalled disk. Further ones are dropped."""
SECONDS_BETWEEN_WARNINGS = 60

Item = TypeVar("Item")

log = logging.getLogger(__name__)


class ServedAd(TypedDict):
    id: str | int | float
    probability: float
    features: NotRequired[Mapping[str, str]]


class Event(TypedDict):
    request_id: str
    id: str | int | float
    type: Literal["impression", "click"]
    position: NotRequired[int | None]


class Journal:
    """A thread does all the writing, so make the journal after any fork.

    `on_lost` hears, on that thread, how many ranks were dropped.
    """

    def __init__(self, folder: Path, on_lost: Callable[[int], object] = lambda _: None) -> None:
        _check_writable(folder)
        self._on_lost = on_lost
        self._rank_writer = SegmentWriter(folder, Stream.RANKS, durable=False)
        self._event_writer = SegmentWriter(folder, Stream.EVENTS, durable=True)
        self._ranks: deque[tuple[Model, int, bytes | None]] = deque()
        self._events: deque[tuple[int, bytes, Future[None]]] = deque()
        self._backlog = 0
        self._header: dict[str, Any] = {}
        self._next_warning = 0.0
        self._closed, self._closing, self._wake = False, threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="journal", daemon=True)
        self._thread.start()

    def record_rank(
        self,
        model: Model,
        request_id: str,
        time: float,
        context: Mapping[str, str],
        ads: Sequence[ServedAd],
        explored: bool = False,
    ) -> None:
        """Note the ads returned, in order. Never waits for the disk, and never fails with it."""
        line = None
        if self._backlog < BACKLOG_BYTES:
            texts = [ad if type(ad["id"]) is str else _with_text_id(ad) for ad in ads]
            record = {"request_id": request_id, "time": time, "explored": explored}
            line = to_json({**record, "context": context, "ads": texts})
            self._backlog += len(line)
        self._ranks.append((model, int(time // HOUR), line))

    def record_events(self, events: Sequence[Event]) -> None:
        """Returns once they are on disk, or raises `OSError`. Callers at once share an fsync."""
        if not events:
            return
        now = time.time()
        lines = b"".join([to_json(_with_text_id(event, time=now)) + b"\n" for event in events])
        written: Future[None] = Future()
        with self._closing:
            if self._closed:
                raise OSError(errno.ESHUTDOWN, "the server is stopping")
            self._events.append((int(now // HOUR), lines, written))
        self._wake.set()
        written.result()

    def close(self) -> None:
        """Write what is waiting, and stop."""
        with self._closing:
            self._closed = True
        self._wake.set()
        self._thread.join()

    def _run(self) -> None:
        is_last = False
        while not is_last:
            self._wake.wait(FLUSH_SECONDS)
            self._wake.clear()
            is_last = self._closed
            # Taken first and written last, an event never reaches the log before its rank.
            events = _drained(self._events)
            self._write_ranks()
            self._write_events(events)
        self._rank_writer.close()
        self._event_writer.close()

    def _write_ranks(self) -> None:
        self._backlog, lost = 0, 0
        groups = defaultdict(list)
        for model, hour, line in _drained(self._ranks):
            if line:
                groups[model, hour].append(line)
            else:
                lost += 1
        for (model, hour), lines in groups.items():
            try:
                self._rank_writer.append(b"\n".join([*lines, b""]), hour, self._header_of(model))
            except Exception as error:  # Whatever it is, events wait on this thread.
                self._warn(error)
                lost += len(lines)
        if lost:
            self._on_lost(lost)

    def _write_events(self, events: list[tuple[int, bytes, Future[None]]]) -> None:
        for hour in sorted({hour for hour, _, _ in events}):
            lines, waiting = zip(*(event[1:] for event in events if event[0] == hour), strict=True)
            try:
                self._event_writer.append(b"".join(lines), hour, {})
            except OSError as error:
                self._warn(error)
                for written in waiting:
                    written.set_exception(error)
            else:
                for written in waiting:
                    written.set_result(None)

    def _header_of(self, model: Model) -> dict[str, Any]:
        if not self._header or self._header["model"]["version"] != model.version:
            self._header = {"model": Description.of(model).model_dump(exclude_defaults=True)}
        return self._header

    def _warn(self, error: Exception) -> None:
        if time.monotonic() >= self._next_warning:
            self._next_warning = time.monotonic() + SECONDS_BETWEEN_WARNINGS
            log.error("the feedback log cannot be written: %s", error)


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


def _drained(queue: deque[Item]) -> list[Item]:
    return [queue.popleft() for _ in range(len(queue))]
