"""What a user may ask of a join. Its times are whole microseconds, so that ranges meet exactly."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from clickrank.errors import OptionError

MICROSECONDS = 1_000_000
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
DEFAULT_WINDOW = 1800
LONGEST_WINDOW = 366 * 86_400

Stretch = tuple[int, int]
"""From a time up to, and without, another."""


@dataclass(frozen=True)
class Backlog:
    """The requests from before a range that earlier joins did not take, as they came in late."""

    since: int
    taken: Mapping[str, int]
    """By a segment's name, the time before which its requests have been taken."""

    def first_in(self, segment: str) -> int:
        return max(self.since, self.taken.get(segment, 0))


@dataclass(frozen=True)
class JoinRange:
    """The requests with `since <= time < until`, and their events within `window`."""

    since: int
    until: int
    window: int
    skipped: tuple[Stretch, ...] = ()
    """The requests in these are left out."""


@dataclass(frozen=True)
class JoinOptions:
    since: str | None = None
    until: str | None = None
    """ISO times, in UTC unless they have an offset."""
    window: float = DEFAULT_WINDOW
    include_open: bool = False
    assume_shown: int = 0
    """The first ads of every request that count as shown, with or without an event."""
    ignore: tuple[str, ...] = ()
    """Served columns to leave out."""
    skipped: tuple[Stretch, ...] = ()
    backlog: Backlog | None = None
    audit: bool = True
    """Check the events: read the ranks around the range, without which their events count as
    orphans, and refuse clicks that lack impressions. The rows are the same either way."""

    def span(self, now: float) -> JoinRange:
        """It ends early where windows are still open."""
        if not 0 <= self.window <= LONGEST_WINDOW:
            raise OptionError(f"--window is {self.window}: give seconds, from 0 to a year.")
        window = round(self.window * MICROSECONDS)
        since = parse_moment(self.since, "--since") if self.since is not None else 0
        until = self.asked_until
        if since >= until:
            raise OptionError("--since is not before --until: give the earlier time to --since.")
        closed = round(now * MICROSECONDS) - (0 if self.include_open else window)
        return JoinRange(since, max(since, int(min(until, closed))), window, self.skipped)

    @property
    def asked_until(self) -> float:
        return math.inf if self.until is None else parse_moment(self.until, "--until")


def parse_moment(text: str, option: str) -> int:
    try:
        moment = datetime.fromisoformat(text.strip())
        moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        cure = "give a date or a time like 2026-01-31T09:30:00Z"
        raise OptionError(f"{option} is {text!r}: {cure}.") from None
    return (moment - EPOCH) // timedelta(microseconds=1)


def moment_text(microseconds: int) -> str:
    return (EPOCH + timedelta(microseconds=microseconds)).isoformat().replace("+00:00", "Z")
