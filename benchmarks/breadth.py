"""Every command on logs of many shapes, to find what surprises: python -m benchmarks.breadth"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import CLICKRANK, markdown_heading, markdown_row, measure
from clickrank.logs import table_writer
from clickrank.simulation.traffic import simulate

COMMANDS = ("train", "train --no-search", "predict", "evaluate", "weights", "report")


def logs() -> Iterator[tuple[str, str, pl.DataFrame]]:
    """A title, a suffix and the rows."""
    log, random = pl.concat(map(pl.from_arrow, simulate(200_000))), np.random.default_rng(0)
    log = log.select(pl.exclude("^_clickrank.*$"))
    for rows in (100, 1000):
        yield f"{rows:,} rows", "csv", log.head(rows)
    for suffix in ("csv", "csv.gz", "jsonl", "parquet"):
        yield f"200,000 rows of .{suffix}", suffix, log
    yield "200,000 rows, 3 columns", "csv", log.select("interest", "topic", "click")
    long_texts = pl.col("site", "user_id") + "/путь/页面" * 20
    yield "200,000 rows, long non-ASCII text", "csv", log.with_columns(long_texts)
    numbers = random.normal(size=(200_000, 20)).round(4)
    clicks = (numbers[:, :5].sum(axis=1) + random.logistic(size=len(numbers)) > 3) * 1
    yield "200,000 rows, 20 numbers", "csv", pl.DataFrame(numbers).with_columns(click=clicks)
    noise = pl.DataFrame(random.integers(20, size=(20_000, 486)))
    yield "20,000 rows, 500 columns", "csv", log.head(20_000).hstack(noise)


def seconds(file: Path, store: Path) -> list[str]:
    arguments = {
        "train": [file],
        "predict": [file, "-o", file.with_name("scored.parquet")],
        "evaluate": [file],
        "report": ["-o", file.with_name("report.html")],
    }
    calls = ([*words, *arguments.get(words[0], [])] for words in map(str.split, COMMANDS))
    return [f"{measure(*CLICKRANK, *call, '--store', store).seconds:.1f}" for call in calls]


def main() -> None:
    print(markdown_heading(("log", *(f"`{command}`" for command in COMMANDS))))
    with tempfile.TemporaryDirectory() as work:
        for number, (title, suffix, frame) in enumerate(logs()):
            file, store = Path(work, f"log.{suffix}"), Path(work, f"store{number}")
            with table_writer(file) as writer:
                writer.write(frame.to_arrow(compat_level=pl.CompatLevel.oldest()))
            if len(frame) <= 1000:
                seconds(file, Path(work, "warm-up"))
            print(markdown_row([title, *seconds(file, store)]), flush=True)
        quick = {
            "--help": ["--help"],
            "versions": ["versions", "--store", store],
            "prune": ["prune", "--keep", 1, "--store", store],
            "simulate --rows 1000000": ["simulate", Path(work, "more.csv"), "--rows", 1_000_000],
        }
        for name, call in quick.items():
            print(f"\n`{name}`: {measure(*CLICKRANK, *call).seconds:.2f} s")


if __name__ == "__main__":
    main()
