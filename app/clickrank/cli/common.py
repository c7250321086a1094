"""Options and output that the commands share."""

import json
import sys
from typing import Annotated

import typer

Files = Annotated[
    list[str],
    typer.Argument(metavar="FILE...", help="Files, folders, globs or s3:// URLs; - is stdin."),
]
StorePath = Annotated[
    str, typer.Option("--store", envvar="CLICKRANK_STORE", help="A folder or s3://bucket/prefix.")
]
Version = Annotated[
    str | None, typer.Option("--version", help="The version to use.  [default: the live one]")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Label = Annotated[
    str | None,
    typer.Option(metavar="COL", help="The clicks.  [default: the column named like click]"),
]
Impressions = Annotated[
    str | None,
    typer.Option(metavar="COL", help="Aggregated rows: the label counts clicks out of these."),
]
Weight = Annotated[str | None, typer.Option(metavar="COL", help="Row weights.")]
NegativeRate = Annotated[
    float, typer.Option(metavar="R", help="The share of non-clicks that the log kept.")
]

DEFAULT_STORE = "model_store"


def say(message: str) -> None:
    """Progress and remarks go to standard error, so that results can be piped."""
    print(message, file=sys.stderr, flush=True)


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))
