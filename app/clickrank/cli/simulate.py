"""`clickrank simulate`."""

import math
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from clickrank.cli.common import say
from clickrank.errors import OptionError


def simulate(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A .csv, .tsv, .parquet or .jsonl.")],
    rows: Annotated[int, typer.Option(min=1, help="Impressions to write.")] = 100_000,
    seed: Annotated[int, typer.Option(min=0, help="Draws the traffic; the world is fixed.")] = 0,
    start: Annotated[
        datetime | None,
        typer.Option(metavar="DATE", help="When the log begins, in UTC.  [default: 2026-01-05]"),
    ] = None,
    days: Annotated[int, typer.Option(min=1, max=3650, help="Days that the log covers.")] = 7,
    ad_lifetime: Annotated[
        float | None,
        typer.Option(
            min=0.01, max=3650, metavar="DAYS", help="Ads are born, fade and end after this long."
        ),
    ] = None,
    drift: Annotated[
        float,
        typer.Option(
            min=0, max=5, metavar="X", help="Tastes wander by this much in log-odds: try 0.3."
        ),
    ] = 0.0,
    shop: Annotated[
        bool, typer.Option("--shop", help="Add titles, queries, histories and vectors.")
    ] = False,
) -> None:
    """Write a simulated ad log whose true probabilities are known."""
    from clickrank.logs import table_writer
    from clickrank.simulation import traffic as simulator

    if math.isnan(drift + (ad_lifetime or 0)):
        raise OptionError("--drift and --ad-lifetime cannot be nan: give a number.")
    begin = start.replace(tzinfo=UTC).timestamp() if start else simulator.START
    scenario, clicks = simulator.Scenario(ad_lifetime, drift, shop), 0
    with table_writer(file) as writer:
        for table in simulator.simulate(rows, seed, begin, days, scenario=scenario):
            writer.write(table)
            clicks += table["click"].to_numpy().sum()
    say(f"Wrote {rows:,} rows with {clicks:,} clicks to {file}")
