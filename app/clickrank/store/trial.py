"""A trial, as the pointer records it: two lines of versions that share the traffic."""

import secrets
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal, Self

from clickrank.errors import OptionError

Arm = Literal["live", "trial"]
MAX_VERSIONS = 1000
MAX_FIELD_LENGTH = 256


@dataclass(frozen=True)
class Trial:
    id: str
    """Ids sort by time."""
    share: float
    by: str | None
    """The field whose value decides a request's arm. Without one, each request is drawn alone."""
    arms: dict[Arm, tuple[str, ...]]
    """The versions that each arm has had, oldest first."""

    def __post_init__(self) -> None:
        if not 0 < self.share < 1:
            raise OptionError(
                f"--share is {self.share:g}: give a share above 0 and below 1, such as 0.05 for 5%."
            )
        if self.by is not None and not 0 < len(self.by.strip()) <= MAX_FIELD_LENGTH:
            raise OptionError(f"--by needs a field's name, of 1 to {MAX_FIELD_LENGTH} characters.")

    @classmethod
    def starting(cls, live: str, version: str, share: float, by: str | None) -> Self:
        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{secrets.token_hex(3)}"
        return cls(name, share, by, {"live": (live,), "trial": (version,)})

    def between(self, live: tuple[str, ...], tried: tuple[str, ...]) -> Self:
        return replace(self, arms={"live": live, "trial": tried})

    @property
    def version(self) -> str:
        """The one that the trial arm serves now."""
        return self.arms["trial"][-1]

    def line(self, version: str) -> tuple[str, ...]:
        """The versions of this one's arm. One that is in both counts as the live arm's."""
        return next((arm for arm in self.arms.values() if version in arm), (version,))

    def advanced(self, arm: Arm, version: str) -> Self:
        """An arm's first version is never forgotten, since it is the one that people name."""
        if version == self.arms[arm][-1]:
            return self
        first, *later = *self.arms[arm], version
        return replace(self, arms={**self.arms, arm: (first, *later[-MAX_VERSIONS:])})
