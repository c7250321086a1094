"""A version's place in the feedback log, which its card records.

One time cannot mark that place, since a segment may be copied into the folder long after it was
written. But each segment is in order of time, so the recent ones have a place each.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from clickrank.feedback.options import MICROSECONDS, Backlog, Stretch, moment_text, parse_moment
from clickrank.feedback.segments import HOUR, Segment, Stream, start_of
from clickrank.model.manifest import Card

LONGEST_DELAY = 7 * 24 * HOUR * MICROSECONDS
"""How late a request may reach the folder. It bounds the places that a card holds."""


class Place(NamedTuple):
    size: int
    """Of the segment's file when it was read, in bytes."""
    until: int = 0
    """Just past its newest request that was learnt."""


UNREAD = Place(size=0)


@dataclass(frozen=True)
class Bookmark:
    until: int = 0
    """Just past the newest request that was read, in microseconds."""
    skipped: tuple[Stretch, ...] = ()
    """The stretches that are passed over, by a refit too."""
    delay: int = 0
    """Requests may still arrive that are so much older than `until`. Older ones count as learnt."""
    places: Mapping[str, Place] = field(default_factory=dict)
    """In the segments of that time, by name."""

    @classmethod
    def of(cls, card: Card) -> Self | None:
        if not (text := card.get("learnt_until")):
            return None
        until = parse_moment(text, "learnt_until")
        skipped = tuple((start, end) for start, end in card.get("skipped_log", ()))
        if not (recent := card.get("recent_log")):
            return cls(until, skipped)
        places = {name: Place(*place) for name, place in recent["segments"].items()}
        return cls(until, skipped, until - recent["since"], places)

    @property
    def text(self) -> str | None:
        return moment_text(self.until) if self.until else None

    @property
    def settled(self) -> int:
        """Every request before this time counts as learnt."""
        return self.until - self.delay

    def backlog(self, sizes: Mapping[Segment, int], window: float) -> Backlog:
        """How far back rows may have come in: as the requests or events of a changed segment."""
        starts = [
            segment.start - (window if segment.stream is Stream.EVENTS else 0)
            for segment in self._changed(sizes)
        ]
        since = min([self.until, *(round(start * MICROSECONDS) for start in starts)])
        taken = {name: place.until for name, place in self.places.items()}
        return Backlog(max(since, self.settled), taken)

    def bytes_read(self, sizes: Mapping[Segment, int]) -> dict[Segment, int]:
        """Of each segment that has changed since. A bookmark without places cannot tell."""
        if not self.places:
            return {}
        return {segment: self._place(segment.name).size for segment in self._changed(sizes)}

    def after(self, reached: int, sizes: Mapping[Segment, int], taken: Mapping[str, int]) -> Self:
        """Once these segments were read, and their rows before the times of `taken` were learnt."""
        until = max(self.until, reached)
        moved = replace(self, until=until, delay=min(until - self.settled, LONGEST_DELAY))
        places = dict(self.places)
        for segment, size in sizes.items():
            places[segment.name] = self._place(segment.name)._replace(size=size)
        for name, time in taken.items():
            size, before = places.get(name, UNREAD)
            places[name] = Place(size, max(before, time))
        recent = {name: at for name, at in places.items() if moved._is_recent(start_of(name))}
        return replace(moved, places=recent)

    def skipping(self, moment: int) -> Self:
        """With everything before this moment counted as learnt."""
        until, stretches = max(self.until, moment), [(self.until, moment)] * (moment > self.until)
        return replace(self.passing_over(stretches), until=until, delay=until - moment)

    def passing_over(self, stretches: Sequence[Stretch]) -> Self:
        return replace(self, skipped=tuple(dict.fromkeys((*self.skipped, *stretches))))

    def written_in(self, card: Card) -> Card:
        return {
            **card,
            "learnt_until": self.text,
            "skipped_log": list(self.skipped),
            "recent_log": {"since": self.settled, "segments": dict(self.places)},
        }

    def _changed(self, sizes: Mapping[Segment, int]) -> list[Segment]:
        return [
            segment
            for segment, size in sizes.items()
            if self._is_recent(segment.start) and self._place(segment.name).size != size
        ]

    def _place(self, name: str) -> Place:
        return self.places.get(name, UNREAD)

    def _is_recent(self, hour_start: float) -> bool:
        return (hour_start + HOUR) * MICROSECONDS > self.settled
