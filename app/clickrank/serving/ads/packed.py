"""Many texts in one buffer. A Python object for each would be slow to make and to free."""

from collections.abc import Sequence
from typing import Any

from clickrank.compiled import Array


class PackedTexts(Sequence[bytes]):
    """Text `i` is `data[starts[i]:ends[i]]`."""

    def __init__(self, data: memoryview, starts: Array, ends: Array) -> None:
        self._data, self._starts, self._ends = data, starts, ends

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, at: Any) -> Any:
        return self._data[self._starts[at] : self._ends[at]].tobytes()

    def take(self, rows: Array) -> "PackedTexts":
        return PackedTexts(self._data, self._starts[rows], self._ends[rows])

    def decoded(self, rows: Array) -> list[str]:
        data, starts, ends = self._data, self._starts[rows].tolist(), self._ends[rows].tolist()
        return [str(data[start:end], "utf-8") for start, end in zip(starts, ends, strict=True)]
