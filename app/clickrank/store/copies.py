"""Verified local copies of remote versions, shared by all of a user's processes on one machine."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import xxhash

from clickrank.errors import DamagedVersionError, StoreError
from clickrank.model.manifest import verify
from clickrank.store.disk import STAGING_PREFIX, locked, replace_file, staging
from clickrank.store.pointer import parse_pointer
from clickrank.store.storage import POINTER, Writer

KEPT_COPIES = 3


class VersionCache:
    """The most recently used versions of one store, each in `<digest of its tags>/<version>/`."""

    def __init__(self, identity: Iterable[str]) -> None:
        self._name = _digest(identity)

    def fetch(self, version: str, tags: Iterable[str], download: Writer) -> Path:
        """A whole copy of the objects that have these tags. Only one process downloads it."""
        folder = self._root / _digest([version, *tags]) / version
        with locked(self._root):
            if not _is_whole(folder):
                self._download(folder, download)
            os.utime(folder.parent)
            self._evict()
        return folder

    def find(self, version: str) -> Path | None:
        return next(filter(_is_whole, self._root.glob(f"[!.]*/{version}")), None)

    def remember(self, pointer: bytes) -> None:
        with suppress(OSError, StoreError):  # A courtesy to a later start; this read has succeeded.
            if pointer != self.remembered():
                with locked(self._root):
                    replace_file(self._root / POINTER, pointer)

    def remembered(self) -> bytes | None:
        path = self._root / POINTER
        return path.read_bytes() if path.exists() else None

    def _download(self, folder: Path, download: Writer) -> None:
        with staging(self._root) as parent:
            (parent / folder.name).mkdir()
            download(parent / folder.name)
            verify(parent / folder.name)
            shutil.rmtree(folder.parent, ignore_errors=True)
            parent.rename(folder.parent)

    def _evict(self) -> None:
        """A process that has mapped an evicted copy keeps its pages.

        A served version stays however long ago it was loaded: a start without the store needs it.
        """
        copies = sorted(self._root.glob("[!.]*/"), key=lambda path: path.stat().st_mtime_ns)
        unused = set(copies[:-KEPT_COPIES]) - self._served_copies()
        for folder in [*unused, *self._root.glob(f"{STAGING_PREFIX}*")]:
            shutil.rmtree(folder, ignore_errors=True)

    def _served_copies(self) -> set[Path]:
        try:
            served = parse_pointer(self.remembered() or b"", str(self._root)).serving.values()
        except StoreError:
            return set()
        return {copy.parent for version in served for copy in self._root.glob(f"*/{version}")}

    @cached_property
    def _root(self) -> Path:
        for home in (_cache_home, _temporary_home):
            with suppress(OSError, RuntimeError):
                root = home() / "stores" / self._name
                root.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=root).close()
                return root
        raise StoreError("no folder can hold a copy of the model: set XDG_CACHE_HOME to one.")


def _cache_home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "clickrank")


def _temporary_home() -> Path:
    home = Path(tempfile.gettempdir(), f"clickrank-{os.getuid()}")
    home.mkdir(mode=0o700, exist_ok=True)
    if home.lstat().st_uid != os.getuid():
        raise PermissionError(f"{home} belongs to another user")
    return home


def _is_whole(folder: Path) -> bool:
    try:
        verify(folder)
    except DamagedVersionError:
        return False
    return True


def _digest(parts: Iterable[str]) -> str:
    return xxhash.xxh3_64_hexdigest("\n".join(parts).encode())
