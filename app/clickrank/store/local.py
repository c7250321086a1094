"""A store in a folder. Reading never writes, so the folder may be mounted read-only."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from clickrank.errors import StoreError, TransientStoreError, is_transient
from clickrank.model.manifest import MANIFEST
from clickrank.store.disk import STAGING_PREFIX, locked, replace_file, staging, sync
from clickrank.store.storage import ABANDONED_SECONDS, POINTER, VERSIONS, Writer


class LocalStorage:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._versions = root / VERSIONS

    def exists(self) -> bool:
        return self._root.exists()

    def read_pointer(self) -> tuple[bytes, object] | None:
        with self._reporting("read"), suppress(FileNotFoundError):
            content = (self._root / POINTER).read_bytes()
            return content, content
        return None

    def swap_pointer(self, content: bytes, tag: object) -> bool:
        with self._reporting("written"), locked(self._root):
            current = self.read_pointer()
            if (current and current[1]) != tag:
                return False
            replace_file(self._root / POINTER, content)
            return True

    def be_patient(self) -> None:
        """A disk is waited for in any case."""

    def remembered_pointer(self) -> None:
        return None

    def names(self) -> list[str]:
        with self._reporting("read"), suppress(FileNotFoundError):
            return [path.name for path in self._versions.iterdir() if path.is_dir()]
        return []

    def has(self, version: str) -> bool:
        with self._reporting("read"):
            return (self._versions / version).is_dir()

    def read_manifest(self, version: str) -> bytes:
        with self._reporting("read"), suppress(FileNotFoundError):
            return (self._versions / version / MANIFEST).read_bytes()
        return b""

    def folder(self, version: str) -> Path | None:
        return self._versions / version if self.has(version) else None

    def add(self, version: str, write: Writer) -> None:
        with self._reporting("written"):
            self._versions.mkdir(parents=True, exist_ok=True)
            with staging(self._root) as parent:
                folder = parent / version
                folder.mkdir()
                write(folder)
                for path in [*folder.iterdir(), folder]:
                    sync(path)
                folder.rename(self._versions / version)
            sync(self._versions)
            sync(self._root)

    def remove(self, version: str) -> None:
        with self._reporting("written"), staging(self._root) as trash, suppress(FileNotFoundError):
            (self._versions / version).rename(trash / version)

    def sweep(self) -> None:
        for folder in self._root.glob(f"{STAGING_PREFIX}*"):
            with suppress(FileNotFoundError):
                if time.time() - folder.stat().st_mtime > ABANDONED_SECONDS:
                    shutil.rmtree(folder, ignore_errors=True)

    def check_writable(self) -> None:
        with self._reporting("written"):
            places = [self._versions, *self._versions.parents]
            tempfile.TemporaryFile(dir=next(filter(Path.exists, places))).close()

    @contextmanager
    def _reporting(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise (TransientStoreError if is_transient(error) else StoreError)(
                f"the store {self._root} cannot be {action} ({error.strerror or error}): "
                "mend that, or name another --store."
            ) from None
