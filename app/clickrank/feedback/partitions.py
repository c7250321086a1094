"""Records on disk, split by their 64-bit `key` into parts that each fit in memory."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from clickrank.compiled import Array


class Partitions:
    def __init__(self, stem: Path, parts: int, dtype: np.dtype[np.void]) -> None:
        self._paths = [stem.with_name(f"{stem.name}-{part}") for part in range(parts)]
        self._dtype = dtype

    def add(self, records: Array) -> None:
        parts = (records["key"] % np.uint64(len(self._paths))).astype(np.uint16)
        ends = np.bincount(parts).cumsum()
        for part, share in enumerate(np.split(records[parts.argsort(kind="stable")], ends[:-1])):
            with self._paths[part].open("ab") as file:
                file.write(share.tobytes())

    def __iter__(self) -> Iterator[Array]:
        """Each part, sorted by key."""
        return map(self._sorted, self._paths)

    def _sorted(self, path: Path) -> Array:
        records = np.fromfile(path, self._dtype) if path.exists() else np.empty(0, self._dtype)
        return records.take(records["key"].argsort())
