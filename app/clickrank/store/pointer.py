"""The store's one mutable record: the history of promotions, whose last entry is live."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from itertools import groupby

from clickrank.errors import StoreError
from clickrank.store.storage import POINTER

FORMAT_VERSION = 1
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

    @property
    def live(self) -> str | None:
        return self.history[-1] if self.history else None

    @property
    def previous(self) -> str | None:
        """Where a rollback leads."""
        return self.history[-2] if len(self.history) > 1 else None

    def promoted(self, version: str) -> "Pointer":
        history = _without_repeats([*self.history, version])[-MAX_HISTORY:]
        return replace(self, history=history, is_rolled_back=False)

    def rolled_back(self) -> "Pointer":
        return replace(self, history=self.history[:-1], is_rolled_back=True)

    def condemning(self, versions: Iterable[str]) -> "Pointer":
        """With these versions marked for deletion, but for the live one and the one before."""
        condemned = {*self.pruning, *versions}.difference(self.history[-2:])
        history = _without_repeats(name for name in self.history if name not in condemned)
        return replace(self, history=history, pruning=tuple(sorted(condemned)))

    def forgetting(self, versions: Iterable[str]) -> "Pointer":
        return replace(self, pruning=tuple(sorted(set(self.pruning).difference(versions))))

    def next_revision(self) -> bytes:
        content = asdict(replace(self, revision=self.revision + 1))
        if not self.is_rolled_back:
            del content["is_rolled_back"]
        return json.dumps({"format_version": FORMAT_VERSION, **content}, indent=1).encode()


def parse_pointer(content: bytes, location: str) -> Pointer:
    try:
        record = json.loads(content)
        if record["format_version"] <= FORMAT_VERSION:
            history, pruning = _names(record["history"]), _names(record["pruning"])
            is_rolled_back = bool(record.get("is_rolled_back"))
            return Pointer(history, pruning, int(record["revision"]), is_rolled_back)
    except (ValueError, KeyError, TypeError):
        raise StoreError(
            f"{location}/{POINTER} is damaged: delete it, then promote a version."
        ) from None
    raise StoreError(f"{location}/{POINTER} has a newer format: upgrade clickrank.")


def _names(listed: object) -> tuple[str, ...]:
    if not (isinstance(listed, list) and all(map(is_version_name, listed))):
        raise ValueError("not a list of versions")
    return tuple(listed)


def _without_repeats(history: Iterable[str]) -> tuple[str, ...]:
    return tuple(version for version, _ in groupby(history))
