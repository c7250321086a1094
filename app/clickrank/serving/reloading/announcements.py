"""Workers tell each other which version they serve, in the folder that they share."""

import os
from contextlib import suppress
from pathlib import Path

SUFFIX = ".live"


def announce(folder: Path, version: str) -> None:
    with suppress(OSError):  # A full temporary folder must not hold a version back.
        draft = folder / f"{os.getpid()}.draft"
        draft.write_text(version)
        draft.replace(draft.with_suffix(SUFFIX))


def announced(folder: Path) -> dict[int, str]:
    """The version that each worker, alive or dead, last served, by process. The latest is last."""
    paths = sorted(folder.glob(f"*{SUFFIX}"), key=lambda path: path.stat().st_mtime_ns)
    return {int(path.stem): path.read_text() for path in paths}
