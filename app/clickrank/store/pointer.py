"""The store's one mutable record: the history of promotions, whose last entry is live."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from itertools import groupby
from typing import Any

from clickrank.errors import OptionError, StoreError
from clickrank.store.storage import POINTER
from clickrank.store.trial import Arm, Trial

FORMAT_VERSION, FORMAT_WITHOUT_TRIAL = 2, 1
"""A reader of format 1 would overlook a trial, and drop it when it next writes."""
MAX_HISTORY = 1000


def is_version_name(name: str) -> bool:
    """Whether this is one visible path component, which cannot lead out of the store."""
    return re.fullmatch(r"\w[\w.-]{0,127}", name, re.ASCII) is not None


@dataclass(frozen=True)
class Pointer:
    history: tuple[str, ...] = ()
    pruning: tuple[str, ...] = ()
    """Versions that are being deleted. They are gone to everybody else, `promote` above all."""
    revision: int = 0
    """Rises with every write, so that a pointer that changed and changed back is still noticed."""
    is_rolled_back: bool = False
    """From a rollback until the next promotion. It is written only while it is true."""
    trial: Trial | None = None

    @property
    def live(self) -> str | None:
        return self.history[-1] if self.history else None

    @property
    def previous(self) -> str | None:
        """Where a rollback leads."""
        return self.history[-2] if len(self.history) > 1 else None

    @property
    def serving(self) -> dict[Arm, str]:
        """The version of each arm. Without a trial there is only the live one."""
        if self.trial:
            return {arm: versions[-1] for arm, versions in self.trial.arms.items()}
        return {"live": self.live} if self.live else {}

    @property
    def needed(self) -> set[str]:
        """The versions that are served, and the one that a rollback leads to."""
        return {*self.history[-2:], *self.serving.values()}

    def line(self, version: str) -> tuple[str, ...]:
        """In a trial, any version of an arm stands for them all, of which the last is served."""
        return self.trial.line(version) if self.trial else (version,)

    def promoted(self, version: str) -> "Pointer":
        """With this version live for all requests."""
        history = _without_repeats([*self.history, version])[-MAX_HISTORY:]
        return replace(self, history=history, is_rolled_back=False, trial=None)

    def advanced(self, arm: Arm, version: str) -> "Pointer":
        """With a new version in one arm. A trial goes on."""
        pointer = self.promoted(version) if arm == "live" else self
        return pointer.trying(self.trial and self.trial.advanced(arm, version))

    def starting(self, trial: Trial) -> "Pointer":
        """A promotion to a share of requests, which ends a rollback's pause as any other does."""
        return replace(self, is_rolled_back=False, trial=trial)

    def trying(self, trial: Trial | None) -> "Pointer":
        return replace(self, trial=trial)

    def rolled_back(self) -> "Pointer":
        return replace(self, history=self.history[:-1], is_rolled_back=True, trial=None)

    def condemning(self, versions: Iterable[str]) -> "Pointer":
        """With these versions marked for deletion, but for those that are needed."""
        condemned = {*self.pruning, *versions}.difference(self.needed)
        history = _without_repeats(name for name in self.history if name not in condemned)
        return replace(self, history=history, pruning=tuple(sorted(condemned)))

    def forgetting(self, versions: Iterable[str]) -> "Pointer":
        return replace(self, pruning=tuple(sorted(set(self.pruning).difference(versions))))

    def next_revision(self) -> bytes:
        content = asdict(replace(self, revision=self.revision + 1))
        if not self.is_rolled_back:
            del content["is_rolled_back"]
        if not self.trial:
            del content["trial"]
        number = FORMAT_VERSION if self.trial else FORMAT_WITHOUT_TRIAL
        return json.dumps({"format_version": number, **content}, indent=1).encode()


def parse_pointer(content: bytes, location: str) -> Pointer:
    try:
        record = json.loads(content)
        if record["format_version"] <= FORMAT_VERSION:
            history, pruning = _names(record["history"]), _names(record["pruning"])
            is_rolled_back = bool(record.get("is_rolled_back"))
            trial = _trial(record["trial"], history) if "trial" in record else None
            return Pointer(history, pruning, int(record["revision"]), is_rolled_back, trial)
    except (ValueError, LookupError, TypeError, AttributeError, OptionError):
        raise StoreError(
            f"{location}/{POINTER} is damaged: delete it, then promote a version."
        ) from None
    raise StoreError(f"{location}/{POINTER} has a newer format: upgrade clickrank.")


def _trial(record: dict[str, Any], history: tuple[str, ...]) -> Trial:
    live, tried = _names(record["arms"]["live"]), _names(record["arms"]["trial"])
    if live[-1] != history[-1] or not tried or not is_version_name(record["id"]):
        raise ValueError("not a trial")
    return Trial(record["id"], record["share"], record["by"], {"live": live, "trial": tried})


def _names(listed: object) -> tuple[str, ...]:
    if not (isinstance(listed, list) and all(map(is_version_name, listed))):
        raise ValueError("not a list of versions")
    return tuple(listed)


def _without_repeats(history: Iterable[str]) -> tuple[str, ...]:
    return tuple(version for version, _ in groupby(history))
