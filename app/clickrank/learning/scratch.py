"""A temporary file for joined rows. They are users' data, so a killed round's must not pile up."""

import fcntl
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = "clickrank-learn-"
IN_USE = "in-use"
"""Locked by the folder's owner, for as long as that lives."""
SETTLED_SECONDS = 10
"""A younger lock file may be one that its owner is about to lock."""


@contextmanager
def scratch_rows() -> Iterator[Path]:
    _delete_abandoned()
    with (
        tempfile.TemporaryDirectory(prefix=PREFIX) as folder,
        Path(folder, IN_USE).open("w") as lock,
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield Path(folder, "rows.parquet")


def _delete_abandoned() -> None:
    for path in Path(tempfile.gettempdir()).glob(f"{PREFIX}*/{IN_USE}"):
        with suppress(OSError), path.open() as lock:
            if time.time() - path.stat().st_mtime > SETTLED_SECONDS:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(path.parent)
