"""The rules of a store, wherever it is kept.

Every change to the pointer is a compare-and-swap, so any number of processes may publish,
promote, roll back and prune at once.
"""

from collections.abc import Callable, Set
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from clickrank.errors import NoModelError, StoreError, TransientStoreError
from clickrank.model.manifest import damaged
from clickrank.store.listing import Listed, by_age, creation_times, read_listed
from clickrank.store.pointer import Pointer, is_version_name, parse_pointer
from clickrank.store.spread import spread_of
from clickrank.store.storage import Storage, Writer
from clickrank.store.trial import Arm, Trial

if TYPE_CHECKING:
    from clickrank.model.model import Model

MAX_ATTEMPTS = 100
PARALLEL_READS = 8
"""In a bucket, each manifest is a round trip."""


class Store:
    def __init__(self, location: str, storage: Storage) -> None:
        self.location = location
        self._storage = storage

    def live(self) -> str | None:
        """The live version. None if there is none, or no store yet."""
        return self.pointer().live

    def is_rolled_back(self) -> bool:
        """True from a rollback until the next promotion, even one of the live version."""
        return self.pointer().is_rolled_back

    def pointer(self) -> Pointer:
        """What is live and what is on trial, at one moment."""
        return self._tagged_pointer()[0]

    def remembered_live(self) -> str | None:
        """What was live when this machine last reached a remote store: for starting without it."""
        content = self._storage.remembered_pointer()
        return parse_pointer(content, self.location).live if content else None

    def versions(self) -> list[Listed]:
        """Every version, oldest first. Only the manifests are read."""
        pointer = self.pointer()
        with ThreadPoolExecutor(PARALLEL_READS) as pool:
            read = partial(read_listed, self._storage, pointer.live)
            return sorted(pool.map(read, self._names(pointer)), key=by_age)

    def folder(self, version: str | None = None) -> Path:
        """A local folder with the files of this version, or of the live one."""
        version = self._required_live() if version is None else version
        folder = self._storage.folder(version) if is_version_name(version) else None
        if folder is None:
            raise self._no_such(version)
        return folder

    def load(self, version: str | None = None) -> "Model":
        """This version or the live one, once its checksums and probe rows prove it whole."""
        folder = self.folder(version)
        from clickrank.model.files import load_model  # Heavy, and not needed to list or prune.

        model = load_model(folder)
        if model.version != folder.name:
            raise damaged(folder.name, f"it holds the files of {model.version}")
        return model

    def check_exists(self) -> None:
        """A mistyped location must not pass for an empty store."""
        if not self._storage.exists():
            raise self._no_model()

    def check_writable(self) -> None:
        """Fail now, before any training, if publishing is bound to fail.

        After this or any write, faults of S3 are waited out, since there is work to lose.
        """
        self._storage.check_writable()
        self._storage.be_patient()
        self.pointer()

    def publish(self, version: str, write: Writer) -> None:
        """Add a version, whole or not at all, without making it live."""
        if not is_version_name(version):
            raise StoreError(f"{version!r} cannot name a version: use letters, digits and dashes.")
        self._storage.be_patient()
        if self._storage.has(version):
            raise StoreError(f"{self.location} has version {version} already: use another name.")
        self._storage.add(version, write)

    def promote(self, version: str) -> bool:
        """Make a version live, if it loads, and end any trial. Says whether it is live now.

        Any version of a trial's arm stands for that arm's newest.
        """
        self._storage.be_patient()
        checked = self._checker()

        def change(pointer: Pointer) -> Pointer:
            nonlocal version  # A second attempt may find the trial gone.
            version = checked(pointer.line(version)[-1], pointer)
            return pointer.promoted(version)

        return self._update(change, _was_undone).live == version

    def promote_if(self, version: str, expected: str | None, arm: Arm | None = None) -> bool:
        """Put `version` in place of `expected` (None: nothing is live). Says if it is there now.

        In a trial it must name an `arm`, whose version it replaces, and the trial goes on.
        """
        self._storage.be_patient()
        place, checked = arm or "live", self._checker()

        def change(pointer: Pointer) -> Pointer:
            if pointer.serving.get(place) != expected or (pointer.trial and not arm):
                return pointer
            return pointer.advanced(place, checked(version, pointer))

        return self._update(change, _was_undone).serving.get(place) == version

    def start_trial(self, version: str, share: float, by: str | None = None) -> Trial:
        """Give a share of requests to this version, in place of any trial so far.

        An arm that goes on keeps its earlier versions, so that their names still stand for it.
        """
        self._storage.be_patient()
        asked = Trial.starting(self._required_live(), version, share, by)
        checked = self._checker()

        def change(pointer: Pointer) -> Pointer:
            if pointer.trial and pointer.trial.id == asked.id:
                return pointer
            tried = pointer.line(version)
            checked(tried[-1], pointer)
            return pointer.starting(asked.between(pointer.line(pointer.history[-1]), tried))

        return self._update(change).trial or asked

    def rollback(self) -> str:
        """End the trial, or else undo the last promotion that stands. Returns what is live now."""
        self._storage.be_patient()
        self._required_live()
        if self.pointer().trial:  # Of two who end one trial, the second must undo nothing.
            return self._update(lambda pointer: pointer.trying(None)).history[-1]

        def change(pointer: Pointer) -> Pointer:
            if pointer.previous is None:
                raise StoreError(
                    f"no version that is still in {self.location} was live before {pointer.live}: "
                    "choose one with `clickrank promote VERSION`."
                )
            self.load(pointer.previous)
            return pointer.rolled_back()

        def has_landed(before: Pointer, now: Pointer) -> bool:
            undone = before.history[-1]
            return now.history.count(undone) < before.history.count(undone)

        return self._update(change, has_landed).history[-1]

    def prune(self, keep: int, spread: bool = False) -> list[str]:
        """Delete all but the newest `keep` and those that the pointer needs. Says which went.

        With `spread`, some older ones stay too, ever further apart: see `store.spread`.
        """
        self._storage.be_patient()
        versions = self.versions()
        spared = spread_of(creation_times(versions), self.pointer().history) if spread else set()
        old = {listed.version for listed in versions[: max(len(versions) - keep, 0)]} - spared
        deleted = self._delete(lambda _: old)
        self._storage.sweep()
        return deleted

    def discard(self, versions: Set[str]) -> None:
        """Delete these versions, but for any whose promotion still stands."""
        self._delete(lambda pointer: versions - set(pointer.history))

    def _delete(self, chosen: Callable[[Pointer], Set[str]]) -> list[str]:
        condemned = self._update(lambda pointer: pointer.condemning(chosen(pointer))).pruning
        for version in condemned:
            self._storage.remove(version)
        self._update(lambda pointer: pointer.forgetting(condemned))
        return list(condemned)

    def _checker(self) -> Callable[[str, Pointer], str]:
        """Gives back a version if it loads and is not being deleted.

        Loading is slow, so a second attempt that loaded again would lose its race again.
        """
        load = cache(self.load)

        def checked(version: str, pointer: Pointer) -> str:
            load(version)
            if version in pointer.pruning or not self._storage.has(version):
                raise self._no_such(version)
            return version

        return checked

    def _tagged_pointer(self) -> tuple[Pointer, object]:
        found = self._storage.read_pointer()
        return (parse_pointer(found[0], self.location), found[1]) if found else (Pointer(), None)

    def _update(
        self,
        change: Callable[[Pointer], Pointer],
        has_landed: Callable[[Pointer, Pointer], bool] = lambda _before, _now: False,
    ) -> Pointer:
        """Apply a change, again if another writer came first.

        If the pointer has moved on by two writes, the first may be ours with its reply lost.
        `has_landed` judges that, for a change that must not be made twice.
        """
        pointer, tag = self._tagged_pointer()
        for _ in range(MAX_ATTEMPTS):
            changed = change(pointer)
            if changed == pointer or self._storage.swap_pointer(changed.next_revision(), tag):
                return changed
            before, (pointer, tag) = pointer, self._tagged_pointer()
            if pointer.revision > before.revision + 1 and has_landed(before, pointer):
                return pointer
        raise TransientStoreError(
            f"others keep changing the live version of {self.location}: try again."
        )

    def _names(self, pointer: Pointer) -> set[str]:
        return set(filter(is_version_name, self._storage.names())).difference(pointer.pruning)

    def _required_live(self) -> str:
        pointer = self.pointer()
        if pointer.live:
            return pointer.live
        if names := self._names(pointer):
            raise NoModelError(
                f"no version in {self.location} is live: "
                f"run `clickrank promote {max(names)} --store {self.location}`."
            )
        raise self._no_model()

    def _no_model(self) -> NoModelError:
        return NoModelError(
            f"there is no model in {self.location}: "
            "run `clickrank train FILE`, or name another --store."
        )

    def _no_such(self, version: str) -> StoreError:
        return StoreError(
            f"{self.location} has no version {version!r}: `clickrank versions` lists those it has."
        )


def _was_undone(_before: Pointer, now: Pointer) -> bool:
    """To promote again would undo a rollback that may have been aimed at this very promotion."""
    return now.is_rolled_back
