"""Chunks that are kept for later passes, in memory or in a temporary file."""

import mmap
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np

from clickrank.compiled import Array
from clickrank.solvers.chunks import Chunk, joined
from clickrank.training.validation.holdout import GOLDEN_RATIO

ALIGNMENT = 8
PIECE_ROWS, PIECES_MIXED = 256, 256


@dataclass(frozen=True)
class _Stored:
    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]


class ChunkCache:
    def __init__(self, on_disk: bool) -> None:
        self._file = tempfile.TemporaryFile() if on_disk else None  # noqa: SIM115
        self._map: mmap.mmap | None = None
        self._arrays: list[list[Array | _Stored]] = []
        self._moves: dict[int, Array] = {}
        """After so many chunks, the weights got these new indices."""

    def put(self, chunk: Chunk) -> None:
        if len(chunk):
            self._arrays.append([self._store(getattr(chunk, part.name)) for part in fields(chunk)])

    def move(self, moved: Array) -> None:
        """Renumber the weights of the chunks so far. It takes effect when they are asked for."""
        earlier = self._moves.get(len(self._arrays))
        self._moves[len(self._arrays)] = moved if earlier is None else moved[earlier]

    def chunks(self) -> list[Chunk]:
        if self._file and self._arrays:
            self._file.flush()
            self._map = mmap.mmap(self._file.fileno(), 0)
        chunks = [Chunk(*map(self._fetch, arrays)) for arrays in self._arrays]
        moved = None
        for number in reversed(range(len(chunks))):
            if (earlier := self._moves.pop(number + 1, None)) is not None:
                moved = earlier if moved is None else moved[earlier]
            if moved is not None:
                chunks[number].columns[:] = moved.take(chunks[number].columns)
                self._release()
        self._moves.clear()
        return chunks

    def shuffled(self, random: np.random.Generator) -> Iterator[Chunk]:
        """All rows, mixed so that every stretch draws evenly on the whole cache.

        The rows within each chunk must be in random order already.
        """
        chunks = self.chunks()
        owners, firsts, turns = np.concatenate([_pieces(*each) for each in enumerate(chunks)], 1)
        order = np.argsort(turns, kind="stable")
        for group in np.array_split(order, -(-len(order) // PIECES_MIXED)):
            places = zip(owners[group].astype(int), firsts[group].astype(int), strict=True)
            mixed = joined([chunks[owner].span(at, at + PIECE_ROWS) for owner, at in places])
            self._release()
            yield mixed.take(random.permutation(len(mixed)))

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _store(self, array: Array) -> Array | _Stored:
        if not self._file or not array.size:
            return array
        stored = _Stored(self._file.tell(), array.dtype, array.shape)
        self._file.write(np.ascontiguousarray(array).data)
        self._file.write(bytes(-array.nbytes % ALIGNMENT))
        return stored

    def _fetch(self, array: Array | _Stored) -> Array:
        if isinstance(array, _Stored):
            return np.ndarray(array.shape, array.dtype, self._map, array.offset)
        return array

    def _release(self) -> None:
        """Give back the file's pages that were touched. They stay in the file."""
        if self._map:
            self._map.madvise(mmap.MADV_DONTNEED)


def _pieces(number: int, chunk: Chunk) -> Array:
    """The chunk's number, first row and turn for each piece. Neighbours' turns lie far apart."""
    firsts = np.arange(0, len(chunk), PIECE_ROWS)
    turns = (np.arange(len(firsts)) + number * GOLDEN_RATIO % 1) / len(firsts)
    return np.array([np.full(len(firsts), number), firsts, turns])
