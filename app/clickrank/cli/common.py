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

DEFAULT_STORE = "model_store"


def listed_names(given: list[str] | None) -> tuple[str, ...]:
    """The distinct names in an option that may be repeated, and may list several with commas."""
    names = (name.strip() for listed in given or () for name in listed.split(","))
    return tuple(dict.fromkeys(filter(None, names)))


def say(message: str) -> None:
    """Progress and remarks go to standard error, so that results can be piped."""
    print(message, file=sys.stderr, flush=True)


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))
