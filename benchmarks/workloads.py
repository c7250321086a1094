"""A generated log shaped like Criteo's, in each tool's format, cached in a work folder.

13 skewed counts with a fifth missing and 26 eight-character ids drawn by Zipf(1.2): 3 million rows
hold about 2.1 million distinct features. Clicks come from a hidden model with a weight for every
id, a curve for every count and a few interactions.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import parquet

from clickrank.machine import ordered_map

COUNTS = [f"I{number}" for number in range(1, 14)]
IDS = [f"C{number}" for number in range(1, 27)]
CARDINALITIES = (
    *(1460, 583, 10131227, 2202608, 305, 24, 12517, 633, 3, 93145, 5683, 8351593, 3194),
    *(27, 14992, 5461306, 10, 5652, 2173, 4, 7046547, 18, 15, 286181, 105, 142572),
)
INTERACTIONS = ((5, 16), (8, 13), (19, 21))
BLOCK_ROWS = 250_000
HEX_PAIRS = np.frombuffer(bytes(range(256)).hex().encode(), np.uint16)


@dataclass(frozen=True)
class Workload:
    """Rows `first` to `first + rows` of the endless log that `seed` draws."""

    folder: Path
    rows: int
    first: int = 0
    seed: int = 0

    def file(self, suffix: str) -> Path:
        """The rows as `csv`, `parquet` or Vowpal Wabbit's `vw`, written if not there yet."""
        path = self.folder / f"criteo-{self.seed}-{self.first}-{self.rows}.{suffix}"
        if not path.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            unfinished = path.with_name(f"{path.name}.part")
            WRITERS[suffix](self.blocks(), unfinished)
            unfinished.rename(path)
        return path

    def blocks(self) -> Iterator[pl.DataFrame]:
        end = self.first + self.rows

        def block(start: int) -> pl.DataFrame:
            whole = _block(np.random.default_rng([self.seed, start]))
            return whole[max(self.first - start, 0) : end - start]

        return ordered_map(block, range(self.first // BLOCK_ROWS * BLOCK_ROWS, end, BLOCK_ROWS))


def _block(random: np.random.Generator) -> pl.DataFrame:
    counts = [_counts(random, column) for column in range(len(COUNTS))]
    ids = [_ids(random, column) for column in range(len(IDS))]
    clicks = random.logistic(size=BLOCK_ROWS) < _log_odds(counts, ids)
    columns = {
        "click": clicks.astype(np.int8),
        **{
            name: pa.array(values, mask=values < 0)
            for name, values in zip(COUNTS, counts, strict=True)
        },
        **{name: _hexadecimal(values) for name, values in zip(IDS, ids, strict=True)},
    }
    return pl.DataFrame(pa.table(columns))


def _counts(random: np.random.Generator, column: int) -> np.ndarray:
    """Log-normal counts; -1 is missing."""
    normal = random.standard_normal(BLOCK_ROWS, np.float32)
    counts = np.exp(0.5 + column % 4 * 0.6 + 1.5 * normal).astype(np.int32)
    return np.where(random.random(BLOCK_ROWS, np.float32) < 0.2, -1, counts)


def _ids(random: np.random.Generator, column: int) -> np.ndarray:
    """Scrambled ranks. Inverting the tail of Zipf's law is far quicker than `random.zipf`."""
    uniform = 1 - random.random(BLOCK_ROWS)
    ranks = np.minimum(0.572 / np.square(np.square(uniform)) / uniform + 0.5, 1e18).astype(np.int64)
    values = (ranks % CARDINALITIES[column]).astype(np.uint32)
    return _scrambled(values + np.uint32((column + 1) << 24))


def _log_odds(counts: list[np.ndarray], ids: list[np.ndarray]) -> np.ndarray:
    total = np.full(BLOCK_ROWS, -1.5, np.float32)
    for column, values in enumerate(counts):
        total += 0.2 * np.sin(column + 0.8 * np.log(values + 1.5, dtype=np.float32))
    for column, values in enumerate(ids):
        total += _weights(values) * (0.1 + column % 4 * 0.1)
    for first, second in INTERACTIONS:
        total += 0.4 * _weights(ids[first] ^ ids[second])
    return total


def _weights(ids: np.ndarray) -> np.ndarray:
    """A fixed weight between -1 and 1 for each id."""
    return _scrambled(ids).view(np.int32).astype(np.float32) / 2**31


def _scrambled(values: np.ndarray) -> np.ndarray:
    values = (values ^ values >> 16) * np.uint32(0x7FEB352D)
    values = (values ^ values >> 15) * np.uint32(0x846CA68B)
    return values ^ values >> 16


def _hexadecimal(ids: np.ndarray) -> pa.Array:
    offsets = np.arange(0, 8 * len(ids) + 1, 8, dtype=np.int32)
    letters = HEX_PAIRS.take(ids.view(np.uint8))
    return pa.StringArray.from_buffers(len(ids), pa.py_buffer(offsets), pa.py_buffer(letters))


def _write_csv(blocks: Iterator[pl.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        for number, block in enumerate(blocks):
            block.write_csv(file, include_header=number == 0, quote_style="never")


def _write_parquet(blocks: Iterator[pl.DataFrame], path: Path) -> None:
    tables = (block.to_arrow() for block in blocks)
    first = next(tables)
    with parquet.ParquetWriter(path, first.schema, store_schema=False) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _write_vw(blocks: Iterator[pl.DataFrame], path: Path) -> None:
    """Vowpal Wabbit gets its counts ready binned, and the shortest text that it can read."""
    bins = [
        letter + (pl.col(name).log1p() * 2).cast(pl.Int8).cast(pl.String).fill_null("")
        for letter, name in zip("abcdefghijklm", COUNTS, strict=True)
    ]
    tokens = [token.alias(name) for token, name in zip(bins, COUNTS, strict=True)]
    with path.open("wb") as file:
        for block in blocks:
            lines = block.select(pl.col("click") * 2 - 1, pl.lit("|"), *tokens, *IDS)
            lines.write_csv(file, include_header=False, separator=" ", quote_style="never")


WRITERS = {"csv": _write_csv, "parquet": _write_parquet, "vw": _write_vw}
