"""A request's numbers and times. Plain spellings are read here, and others by the code for files.

That code needs Arrow, which is imported only once a request needs it.
"""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

from clickrank.columns import ITEM_SEPARATOR, Kind
from clickrank.values.spelling import DOUBTFUL, TYPED, Spelling

NUMBER = re.compile(r"[-+]?\d+(\.\d+)?([eE][-+]?\d\d?)?", re.ASCII)
GROUPED = re.compile(rf"[-+]?{DOUBTFUL}")
ISO_TIME = re.compile(
    r"[12]\d{3}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:?\d\d)?)?", re.ASCII
)
RECENT_EPOCH = re.compile(r"1\d{9}((?:\d{3}){0,3})(\.\d*)?", re.ASCII)
CALENDAR_SECONDS = (-6e10, 2.5e11)
"""The epoch seconds that `datetime` can hold."""
REMEMBERED = 1024


class ValueReader:
    """Of one field of numbers or times. May be shared between threads."""

    def __init__(self, spelling: Spelling, zone: str) -> None:
        self._spelling, self._zone = spelling, ZoneInfo(zone)
        self._is_time = spelling.kind is Kind.TIME
        self._known: dict[str, float] = {}

    def read(self, texts: Sequence[str]) -> list[float | None]:
        """Numbers, or seconds on the zone's clock: NaN if missing, None if unreadable."""
        values = list(map(self._known.get, texts))
        if None not in values:
            return values
        new = {text: self._plain(text) for text in dict.fromkeys(texts)}
        unread = (text for text, value in new.items() if value is None)
        if odd := [text for text in unread if not text.startswith(ITEM_SEPARATOR)]:
            new.update(zip(odd, self._as_in_files(odd), strict=True))
        if len(new) <= REMEMBERED:
            kept = self._known if len(self._known) < REMEMBERED else {}
            kept.update({text: value for text, value in new.items() if value is not None})
            self._known = kept
        return [new[text] for text in texts]

    def fault(self, text: str) -> str:
        """Why this text is unreadable, and what to send."""
        if not self._is_time:
            if re.fullmatch(rf"\D*{DOUBTFUL}\D*", text) and self._plain(text.replace(",", "")):
                return "this comma may start decimals or group thousands: send a JSON number"
            return "this field takes a finite number"
        style = self._spelling.time_format or ""
        also = f", or a time like {style}" if "%" in style else ""
        return f"this field takes an ISO time like 2026-01-31T09:30:00Z, an epoch time{also}"

    def _plain(self, text: str) -> float | None:
        if (known := self._known.get(text)) is not None:
            return known
        if not text:
            return math.nan
        if not self._is_time:
            return _plain_number(text, self._spelling.decimal)
        with suppress(ValueError, OverflowError, re.error):
            if (seconds := _plain_time(text, self._spelling.time_format, self._zone)) is not None:
                return local_seconds(seconds, self._zone)
        return None

    def _as_in_files(self, texts: list[str]) -> list[float | None]:
        import pyarrow as pa

        from clickrank.values.sent import parse_sent

        parsed = parse_sent(pa.array(texts, pa.string()), self._spelling, self._zone.key)
        values = parsed.values.tolist()
        if self._is_time:
            values = [local_seconds(seconds, self._zone) for seconds in values]
        return [None if bad else value for value, bad in zip(values, parsed.bad, strict=True)]


def local_seconds(seconds: float, zone: ZoneInfo) -> float:
    """Epoch seconds, moved to the zone's clock."""
    if math.isnan(seconds):
        return seconds
    within = min(max(seconds, CALENDAR_SECONDS[0]), CALENDAR_SECONDS[1])
    offset = datetime.fromtimestamp(within, zone).utcoffset()
    return seconds + offset.total_seconds() if offset else seconds


def _plain_number(text: str, mark: str | None) -> float | None:
    if mark == "," and GROUPED.fullmatch(text.strip(" ")) and "." in text:
        return None
    text = (text.replace(",", ".") if mark == "," else text).removesuffix(TYPED).strip(" ")
    return float(text) if len(text) < 100 and NUMBER.fullmatch(text) else None


def _plain_time(text: str, style: str | None, zone: ZoneInfo) -> float | None:
    if epoch := RECENT_EPOCH.fullmatch(text):
        return float(text) / float(10 ** len(epoch[1]))
    if ISO_TIME.fullmatch(text):
        moment = datetime.fromisoformat(text)
    elif style and "%" in style:
        moment = datetime.strptime(text, style)
        if moment.year < 2000 or moment.strftime(style) != text:
            return None  # strptime takes one digit for two, and so takes some epoch times.
    else:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
