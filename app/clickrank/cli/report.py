"""`clickrank report`"""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from clickrank.cli.common import DEFAULT_STORE, StorePath, Version, say
from clickrank.cli.option_groups import OutcomeOptions, ReadingOptions, with_groups
from clickrank.errors import OptionError


@with_groups
def report(
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FILE...]", help="Logs to judge it on.  [default: its hold-out]"),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="The page to write.")
    ] = Path("report.html"),
    *,
    store: StorePath = DEFAULT_STORE,
    version: Version = None,
    outcome: OutcomeOptions,
    reading: ReadingOptions,
) -> None:
    """Write one offline HTML page: how good a version is, and what it has learnt."""
    from clickrank.evaluation.evaluate import EvaluateOptions
    from clickrank.model.ledger import read_ledger
    from clickrank.report.page import page
    from clickrank.store import open_store
    from clickrank.store.disk import replace_file

    _check_output(output)
    options = EvaluateOptions(*outcome)
    opened = open_store(store)
    model = opened.load(version)
    ledger = read_ledger(opened.folder(model.version))
    with reading.open(files) if files else nullcontext() as log:
        html = page(model, ledger, log, options)
    replace_file(output, html.encode(errors="replace"))
    say(f"Wrote the report on version {model.version} to {output}")


def _check_output(path: Path) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise OptionError(f"{path}: name a file in a local folder that exists.")
    if path.exists() and path.suffix.lower() not in (".html", ".htm"):
        raise OptionError(f"{path}: exists and is no HTML page, so it is kept: use another name.")
