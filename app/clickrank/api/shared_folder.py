"""The temporary folder through which a server's workers tell each other things."""

import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import reduction
from pathlib import Path
from typing import Any


class SharedFolder:
    """`counts` is an open file. Workers inherit it, so it serves on if its name is removed."""

    def __init__(self, path: Path, inherited: Any = None) -> None:
        self.path = path
        flags = os.O_RDWR | os.O_CREAT
        self.counts: int = (
            inherited.detach() if inherited else os.open(path / "counts", flags, 0o600)
        )
        weakref.finalize(self, os.close, self.counts)

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedFolder, (self.path, reduction.DupFd(self.counts))

    def restore(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)


@contextmanager
def temporary_folder() -> Iterator[SharedFolder]:
    try:
        parent = tempfile.gettempdir()
    except OSError:
        parent = "/dev/shm"
    with tempfile.TemporaryDirectory(prefix="clickrank-serve-", dir=parent) as path:
        yield SharedFolder(Path(path))
