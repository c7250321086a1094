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
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict, TypeVar

from pydantic_core import to_json

from clickrank.feedback.description import Description
from clickrank.feedback.segments import HOUR, SegmentWriter, Stream
from clickrank.model.model import Model

IDLE_SECONDS = 1.0
"""Between looks at whether a segment is spent."""
BACKLOG_BYTES = 64 << 20
"""Ranks that may wait for a stalled disk. Further ones are dropped."""
SECONDS_BETWEEN_WARNINGS = 60

Item = TypeVar("Item")

log = logging.getLogger(__name__)


class ServedAd(TypedDict):
    id: str | int | float
    probability: float
    features: NotRequired[Mapping[str, str | bytes]]


class Event(TypedDict):
    request_id: str
    id: str | int | float
    type: Literal["impression", "click"]
    position: NotRequired[int | None]


class Journal:
    """A thread opens and syncs the files, so make the journal after any fork.

    `on_lost` hears how many ranks were dropped, on any thread but never on two at once.
    """

    def __init__(self, folder: Path, on_lost: Callable[[int], object] = lambda _: None) -> None:
        _check_writable(folder)
        self._ranks = _Ranks(folder, on_lost)
        self._writer = SegmentWriter(folder, Stream.EVENTS, durable=True)
        self._events: deque[tuple[int, bytes, Future[None]]] = deque()
        self._closed, self._closing, self._wake = False, threading.Lock(), threading.Event()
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
    ) -> None:
        """Note the ads returned, in order. Waits for no sync, and never fails with the disk."""
        texts = [ad if type(ad["id"]) is str else _with_text_id(ad) for ad in ads]
        record = {"request_id": request_id, "time": time, "explored": explored}
        line = to_json({**record, "context": context, "ads": texts}) + b"\n"
        if not self._ranks.add(model, int(time // HOUR), line):
            self._wake.set()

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
            self._wake.wait(IDLE_SECONDS)
            self._wake.clear()
            is_last = self._closed
            # Taken first and written last, an event never reaches the log before its rank.
            events = _drained(self._events)
            self._ranks.flush()
            self._write_events(events)
        self._ranks.close()
        self._writer.close()

    def _write_events(self, events: list[tuple[int, bytes, Future[None]]]) -> None:
        self._writer.close_if_spent()
        for hour in sorted({hour for hour, _, _ in events}):
            lines, waiting = zip(*(event[1:] for event in events if event[0] == hour), strict=True)
            try:
                self._writer.append(b"".join(lines), hour, {})
            except OSError as error:
                _warn(error)
                for written in waiting:
                    written.set_exception(error)
            else:
                for written in waiting:
                    written.set_result(None)


class _Ranks:
    """A rank goes straight into an open segment, where it outlives a killed worker.

    Where one must be opened first, which can be slow or fail, the rank waits for `flush`.
    """

    def __init__(self, folder: Path, on_lost: Callable[[int], object]) -> None:
        self._writer, self._on_lost = SegmentWriter(folder, Stream.RANKS, durable=False), on_lost
        self._writing = threading.Lock()
        self._waiting: deque[tuple[Model, int, bytes]] = deque()
        self._waiting_bytes = 0
        self._version: str | None = None
        self._header: dict[str, Any] = {}

    def add(self, model: Model, hour: int, line: bytes) -> bool:
        """False if the line waits."""
        if self._writing.acquire(blocking=False):
            try:
                is_next = not self._waiting and model.version == self._version
                if is_next and self._writer.is_open_for(hour, self._header):
                    self._write(model, hour, [line])
                    return True
            finally:
                self._writing.release()
        self._waiting_bytes += len(line)
        self._waiting.append((model, hour, line if self._waiting_bytes < BACKLOG_BYTES else b""))
        return False

    def flush(self) -> None:
        with self._writing:
            self._writer.close_if_spent()
            self._waiting_bytes, groups = 0, defaultdict(list)
            for model, hour, line in _drained(self._waiting):
                groups[model, hour].append(line)
            for (model, hour), lines in groups.items():
                self._write(model, hour, lines)

    def close(self) -> None:
        with self._writing:
            self._writer.close()

    def _write(self, model: Model, hour: int, lines: list[bytes]) -> None:
        lost = lines.count(b"")
        try:
            if model.version != self._version:
                self._header = {"model": Description.of(model).model_dump(exclude_defaults=True)}
                self._version = model.version
            self._writer.append(b"".join(lines), hour, self._header)
        except Exception as error:  # Whatever it is, ranking and events must go on.
            _warn(error)
            lost = len(lines)
        if lost:
            self._on_lost(lost)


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


def _drained(queue: deque[Item]) -> list[Item]:
    return [queue.popleft() for _ in range(len(queue))]
