"""Single numbers and times, as a request spells them."""

import math
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

from clickrank.features.encoder import CALENDAR_SECONDS

LARGEST_EPOCH_SECONDS = 1e11
"""Past the year 5000. Larger epoch times count milliseconds, microseconds or nanoseconds."""


def parse_number(text: str) -> float:
    with suppress(ValueError):
        if "_" not in text and math.isfinite(number := float(text)):
            return number
    raise ValueError("this field takes a finite number")


@lru_cache(maxsize=256)
def parse_time(text: str, pattern: str | None, zone: ZoneInfo) -> float:
    """Seconds on the zone's clock. The field's own pattern comes first: 14102100 may be an hour."""
    for parse in (_patterned, _epoch, _iso):
        with suppress(ValueError, OverflowError):
            return local_seconds(parse(text, pattern, zone), zone)
    also = f", or a time like {pattern}" if pattern else ""
    raise ValueError(f"this field takes an ISO time like 2026-01-31T09:30:00Z, an epoch time{also}")


def local_seconds(seconds: float, zone: ZoneInfo) -> float:
    if not CALENDAR_SECONDS[0] <= seconds <= CALENDAR_SECONDS[1]:
        raise OverflowError
    offset = datetime.fromtimestamp(seconds, zone).utcoffset()
    return seconds + offset.total_seconds() if offset else seconds


def _patterned(text: str, pattern: str | None, zone: ZoneInfo) -> float:
    if pattern is None:
        raise ValueError
    moment = datetime.strptime(text, pattern)
    if text.isdecimal() and not moment.strftime(pattern).startswith(text):
        raise ValueError  # strptime takes one digit for two, and so takes some epoch times.
    return _seconds(moment, zone)


def _epoch(text: str, _pattern: str | None, _zone: ZoneInfo) -> float:
    number = parse_number(text)
    units = (1, 1e3, 1e6)
    return number / next((u for u in units if abs(number) < u * LARGEST_EPOCH_SECONDS), 1e9)


def _iso(text: str, _pattern: str | None, zone: ZoneInfo) -> float:
    return _seconds(datetime.fromisoformat(text.upper().replace(" UTC", "Z")), zone)


def _seconds(moment: datetime, zone: ZoneInfo) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
