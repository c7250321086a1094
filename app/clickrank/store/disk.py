"""Writing that survives a crash, and taking turns between processes."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

STAGING_PREFIX = ".staging-"


def sync(path: Path) -> None:
    """Wait until a file's content, or a folder's list of names, is on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace_file(path: Path, content: bytes) -> None:
    """Readers see the old content or the new, never a part."""
    with staging(path.parent) as folder:
        (folder / path.name).write_bytes(content)
        sync(folder / path.name)
        (folder / path.name).replace(path)
    sync(path.parent)


@contextmanager
def staging(parent: Path) -> Iterator[Path]:
    """A hidden folder from which things can be renamed into `parent`."""
    folder = parent / f"{STAGING_PREFIX}{os.urandom(8).hex()}"
    try:
        folder.mkdir()
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other processes and threads out. The lock ends with its holder, even a killed one."""
    with (folder / ".lock").open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
