"""`clickrank predict`."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clickrank.cli.common import DEFAULT_STORE, AsJson, Files, StorePath, Version, print_json, say
from clickrank.cli.option_groups import ReadingOptions, with_groups
from clickrank.columns import canonical

if TYPE_CHECKING:
    from clickrank.logs import Batch, Log
    from clickrank.model.model import Model

PROBABILITY = "probability"
ROWS_WORTH_PROGRESS = 100_000

Output = Annotated[
    Path,
    typer.Option("--output", "-o", metavar="OUT", help="A .csv, .tsv, .parquet or .jsonl."),
]


@with_groups
def predict(
    files: Files,
    output: Output,
    *,
    store: StorePath = DEFAULT_STORE,
    version: Version = None,
    as_json: AsJson = False,
    reading: ReadingOptions,
) -> None:
    """Write each row of a log, in order, with its click probability."""
    from clickrank.store import open_store

    model = open_store(store).load(version)
    with reading.open(files) as log:
        rows, skipped = _write(
            log.aligned(model.card["columns"], model.recipe.label), model, output
        )
    if skipped:
        say("Skipped: " + ", ".join(f"{count:,} {what}" for what, count in skipped.items()))
    say(f"Wrote {rows:,} rows, scored by version {model.version}, to {output}")
    if as_json:
        print_json({"version": model.version, "rows": rows, "skipped": skipped})


def _write(log: "Log", model: "Model", output: Path) -> tuple[int, Counter[str]]:
    from clickrank.cli.training_output import ShownProgress
    from clickrank.logs import table_writer
    from clickrank.model.batches import wanted

    schema, kept_as = replace(wanted(model.recipe), keep_raw=True), _spare_name(log)
    if kept_as != PROBABILITY:
        say(f"The log's own {PROBABILITY} column is written as {kept_as}.")
    rows, skipped = 0, Counter[str]()
    with ShownProgress() as progress, table_writer(output, log.paths) as writer:
        for batch in log.read(schema, partial(_scored, model, kept_as)):
            writer.write(batch.raw)
            rows, skipped = rows + len(batch), skipped + batch.skipped
            if len(batch) and rows >= ROWS_WORTH_PROGRESS:
                progress.read(rows, batch.place[-1])
    return rows, skipped


def _spare_name(log: "Log") -> str:
    name = PROBABILITY
    while log.find(name):
        name = f"previous_{name}"
    return name


def _scored(model: "Model", kept_as: str, batch: "Batch") -> "Batch":
    from clickrank.model.batches import score

    assert batch.raw is not None
    names = [kept_as if canonical(name) == PROBABILITY else name for name in batch.raw.column_names]
    table = batch.raw.rename_columns(names).append_column(PROBABILITY, [score(model, batch)])
    return replace(batch, raw=table)
