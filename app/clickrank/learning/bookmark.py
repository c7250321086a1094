"""A version's place in the feedback log, which its card records."""

from dataclasses import dataclass, replace
from typing import Self

from clickrank.feedback.options import Stretch, moment_text, parse_moment
from clickrank.model.manifest import Card


@dataclass(frozen=True)
class Bookmark:
    until: int = 0
    """The requests before this time, in microseconds, count as learnt."""
    skipped: tuple[Stretch, ...] = ()
    """The stretches that are passed over, by a refit too."""

    @classmethod
    def of(cls, card: Card) -> Self | None:
        if not (until := card.get("learnt_until")):
            return None
        skipped = tuple((start, end) for start, end in card.get("skipped_log", ()))
        return cls(parse_moment(until, "learnt_until"), skipped)

    @property
    def text(self) -> str | None:
        return moment_text(self.until) if self.until else None

    def passing_over(self, stretches: tuple[Stretch, ...]) -> Self:
        return replace(self, skipped=tuple(dict.fromkeys(self.skipped + stretches)))

    def written_in(self, card: Card) -> Card:
        return {**card, "learnt_until": self.text, "skipped_log": list(self.skipped)}
