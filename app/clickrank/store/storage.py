"""What a store needs of the place that holds it."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

POINTER = "live.json"
VERSIONS = "versions"
ABANDONED_SECONDS = 24 * 3600
"""An unfinished version this old belongs to a trainer that was killed."""

Writer = Callable[[Path], None]
"""Fills an empty folder with a version's files."""


class Storage(Protocol):
    def exists(self) -> bool: ...

    def read_pointer(self) -> tuple[bytes, object] | None:
        """The pointer, and a tag for `swap_pointer`. None if there is none yet."""

    def swap_pointer(self, content: bytes, tag: object) -> bool:
        """Replace the pointer atomically, unless it has changed since this tag (None: absent).

        False is also the answer if the reply was lost and another writer has replaced it since.
        """

    def be_patient(self) -> None:
        """From now on, wait for a passing fault to pass. Servers never ask for this."""

    def remembered_pointer(self) -> bytes | None:
        """The pointer as this machine last read it, if the storage is remote."""

    def names(self) -> list[str]:
        """Every version, in no order."""

    def has(self, version: str) -> bool: ...

    def read_manifest(self, version: str) -> bytes:
        """Empty if there is none."""

    def folder(self, version: str) -> Path | None:
        """A local folder with the version's files. None if there is no such version."""

    def add(self, version: str, write: Writer) -> None:
        """Make the version appear whole, or not at all."""

    def remove(self, version: str) -> None: ...

    def sweep(self) -> None:
        """Delete what killed trainers left behind."""

    def check_writable(self) -> None: ...
