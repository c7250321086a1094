"""`clickrank simulate`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from clickrank.cli.common import say


def simulate(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A .csv, .tsv, .parquet or .jsonl.")],
    rows: Annotated[int, typer.Option(min=1, help="Impressions to write.")] = 100_000,
    seed: Annotated[int, typer.Option(min=0, help="Draws the traffic; the world is fixed.")] = 0,
    start: Annotated[
        datetime | None,
        typer.Option(metavar="DATE", help="When the log begins, in UTC.  [default: 2026-01-05]"),
    ] = None,
    days: Annotated[int, typer.Option(min=1, max=3650, help="Days that the log covers.")] = 7,
) -> None:
    """Write a simulated ad log whose true probabilities are known."""
    from clickrank.logs import table_writer
    from clickrank.simulation import traffic as simulator

    begin = start.replace(tzinfo=UTC).timestamp() if start else simulator.START
    clicks = 0
    with table_writer(file) as writer:
        for table in simulator.simulate(rows, seed, begin, days):
            writer.write(table)
            clicks += table["click"].to_numpy().sum()
    say(f"Wrote {rows:,} rows with {clicks:,} clicks to {file}")
