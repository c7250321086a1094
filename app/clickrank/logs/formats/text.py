"""A text file as blocks of whole records in UTF-8, each of which parses on its own.

Block k holds the records that end within the k-th `block_bytes` of the text, so a plain file
gives the same block whether one reads up to it or seeks there.
"""

import codecs
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clickrank.buffers import text_buffers
from clickrank.compiled import Array, kernel
from clickrank.errors import LogError
from clickrank.logs.files import SMALL_BYTES, File
from clickrank.logs.formats.formulas import GUARD
from clickrank.logs.formats.quotes import Quoting
from clickrank.logs.limits import MAX_LINE_BYTES, line_too_long
from clickrank.values.searching import places_of

BLOCK_BYTES, USUAL_LINE_BYTES = 4 << 20, 1 << 14
LARGE_FILE_BLOCKS = 64
HEAD_BYTES, FEWEST_HEAD_RECORDS = 256 << 10, 50
WIDE_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
LINE_FEED, CARRIAGE_RETURN, QUOTE, APOSTROPHE = f'\n\r"{GUARD}'.encode()

Offsets = NDArray[np.int64]


class Marks(NamedTuple):
    """The characters in a block that call for more work. Most logs have none of them."""

    beyond_ascii: bool
    returns: bool
    quotes: bool
    guards: bool


@dataclass(frozen=True)
class TextBlock:
    data: bytes
    bounds: Offsets
    """Record i is `data[bounds[i]:bounds[i + 1]]`, line end included."""
    marks: Marks
    offset: int
    """Of `data` in the text."""
    low: float
    high: float
    """The share of the file that lies before the block, and before the next."""


@dataclass(frozen=True)
class TextFile:
    file: File
    encoding: str | None = None
    """None for UTF-8."""
    quoting: Quoting | None = None
    """If set, a field in quotes may hold line ends."""

    @classmethod
    def of(cls, file: File, encoding: str | None) -> "TextFile":
        """A byte-order mark overrides the encoding given."""
        start = cls(file).start(4)
        if start.startswith(codecs.BOM_UTF8) or codecs.lookup(encoding or "utf-8").name == "utf-8":
            encoding = None
        marked = (name for mark, name in WIDE_MARKS.items() if start.startswith(mark))
        return cls(file, next(marked, encoding))

    @property
    def is_plain(self) -> bool:
        """Whether offsets in the text are offsets in the file."""
        return self.encoding is None and self.file.codec is None

    @property
    def block_bytes(self) -> int:
        """Larger blocks cost less for each row, and smaller ones keep more threads busy."""
        return BLOCK_BYTES * (2 if self.file.size > LARGE_FILE_BLOCKS * BLOCK_BYTES else 1)

    @contextmanager
    def open(self, offset: int = 0) -> Iterator[tuple[Callable[[int], bytes], Callable[[], int]]]:
        """Functions that read on, in UTF-8, and that tell how much of the file is used up."""
        with self.file.open() as raw, self.file.decompressed(raw) as stream:
            raw.seek(offset)
            if self.encoding is None:
                yield stream.read, raw.tell
                return
            # Bytes that do not decode come out as invalid UTF-8, which `records` can place.
            text = io.TextIOWrapper(stream, self.encoding, "surrogateescape", newline="")
            try:
                yield lambda size: text.read(size).encode("utf-8", "surrogatepass"), raw.tell
            except UnicodeError:
                raise self.undecodable(self.file.name) from None

    def start(self, size: int) -> bytes:
        with self.open() as (read, _):
            return read(size)

    def blocks(self, first: int = 0) -> Iterator[TextBlock]:
        """Blocks from this one on. Only a plain file can start past the first."""
        end = first * self.block_bytes
        rest, low = self._line_before(end), end / (self.file.size + 1)
        with self.open(end) as (read, tell):
            while low < 1:
                fresh = read(self.block_bytes)
                data, offset, end = rest + fresh, end - len(rest), end + len(fresh)
                is_last = len(fresh) < self.block_bytes
                bounds, marks = self._survey(data, is_last, offset)
                high = 1.0 if is_last else self._share(end, tell(), low)
                yield TextBlock(data, bounds, marks, offset, low, high)
                rest, low = data[bounds[-1] :], high

    def head(self) -> TextBlock:
        """The first records: enough to judge the file by, and quick to get."""
        data = self.start(HEAD_BYTES)
        is_last = len(data) < HEAD_BYTES
        bounds, marks = self._survey(data, is_last, 0)
        if is_last or len(bounds) > FEWEST_HEAD_RECORDS:
            return TextBlock(data, bounds, marks, 0, 0.0, float(is_last))
        return next(self.blocks())

    def records(self, block: TextBlock) -> pa.Array:
        """The block's records as Arrow text, without a copy."""
        buffers = [None, pa.py_buffer(block.bounds.astype(np.int32)), pa.py_buffer(block.data)]
        if block.marks.beyond_ascii:
            try:
                str(memoryview(block.data)[: block.bounds[-1]], "utf-8")
            except UnicodeDecodeError as error:
                raise self.undecodable(self.where(block.offset + error.start)) from None
        return pa.Array.from_buffers(pa.string(), len(block.bounds) - 1, buffers)

    def where(self, offset: int) -> str:
        """The file and line of an offset. Lines are counted only here, when something is wrong."""
        line = 1
        with self.open() as (read, _):
            last = b""
            while offset > 0 and (data := read(min(offset, self.block_bytes))[:offset]):
                line += data.count(b"\n") + data.count(b"\r") - (last + data).count(b"\r\n")
                offset, last = offset - len(data), data[-1:]
        return f"{self.file.name}, line {line}"

    def quoted(self, quoting: Quoting) -> "TextFile":
        return replace(self, quoting=quoting)

    def undecodable(self, where: str) -> LogError:
        return LogError(
            f"{where}: the text is not {self.encoding or 'UTF-8'}: name its encoding with "
            "--encoding (cp1252 for Western Windows, gbk for Chinese), or save it as UTF-8."
        )

    def _share(self, text_read: int, file_read: int, low: float) -> float:
        """How far through the file a block ends that starts at share `low`. Always below 1."""
        if self.is_plain:
            return text_read / (self.file.size + 1)
        if self.file.size <= SMALL_BYTES:
            return text_read / (self._length + 1)
        # A decoder reads ahead, so leave room for the blocks that it may already hold.
        least, most = low + (1 - low) * 1e-6, low + (1 - low) / 2
        return float(min(np.clip(file_read / self.file.size, least, most), np.nextafter(1, 0)))

    @cached_property
    def _length(self) -> int:
        with self.open() as (read, _):
            return sum(map(len, iter(partial(read, self.block_bytes), b"")))

    def _line_before(self, offset: int) -> bytes:
        """The start of the line that is unfinished at this offset."""
        if offset == 0:
            return b""
        for reach in (min(offset, most) for most in (USUAL_LINE_BYTES, MAX_LINE_BYTES + 1)):
            with self.open(offset - reach) as (read, _):
                data = read(reach)
            if start := max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1:
                break
        return data[start:]

    def _survey(self, data: bytes, is_last: bool, offset: int) -> tuple[Offsets, Marks]:
        marks = Marks(*_marks(np.frombuffer(data, np.uint8)))
        ends = _line_ends(data, is_last, marks.returns)
        if self.quoting and marks.quotes:
            ends = self.quoting.record_ends(data, ends, is_last)
        has_mark = offset == 0 and len(ends) > 0 and data.startswith(codecs.BOM_UTF8)
        bounds = np.concatenate([[len(codecs.BOM_UTF8) if has_mark else 0], ends])
        too_long = np.diff(bounds, append=len(data)) > MAX_LINE_BYTES
        if too_long.any():
            raise line_too_long(self.where(offset + int(bounds[too_long.argmax()])))
        return bounds, marks


def joined(records: pa.Array) -> pa.Buffer:
    """The text of consecutive records, without a copy."""
    data, offsets = text_buffers(records)
    return pa.py_buffer(data[offsets[0] : offsets[-1]])


def _line_ends(data: bytes, is_last: bool, has_returns: bool) -> Offsets:
    """A carriage return at the very end may yet be followed by its line feed."""
    codes = np.frombuffer(data, np.uint8)
    ends = places_of(codes, LINE_FEED)
    if has_returns:
        returns = places_of(codes[:-1], CARRIAGE_RETURN)
        ends = np.sort(np.concatenate([ends, returns[codes[returns + 1] != LINE_FEED]]))
    if is_last and data and data[-1] != LINE_FEED:
        ends = np.append(ends, len(data) - 1)
    return ends + 1


@kernel
def _marks(codes: Array) -> tuple[bool, bool, bool, bool]:
    """One pass with no branch, which vectorizes."""
    bits = returns = quotes = guards = np.uint8(0)
    for at in range(len(codes)):
        bits = np.uint8(bits | codes[at])
        returns = np.uint8(returns | (codes[at] == CARRIAGE_RETURN))
        quotes = np.uint8(quotes | (codes[at] == QUOTE))
        guards = np.uint8(guards | (codes[at] == APOSTROPHE))
    return bool(bits >> 7), bool(returns), bool(quotes), bool(guards)
