"""`clickrank report`"""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from clickrank.cli import reading
from clickrank.cli.common import (
    DEFAULT_STORE,
    Impressions,
    Label,
    NegativeRate,
    StorePath,
    Version,
    Weight,
    say,
)
from clickrank.errors import OptionError


def report(
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FILE...]", help="Logs to judge it on.  [default: its hold-out]"),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="The page to write.")
    ] = Path("report.html"),
    store: StorePath = DEFAULT_STORE,
    version: Version = None,
    label: Label = None,
    impressions: Impressions = None,
    weight: Weight = None,
    negative_rate: NegativeRate = 1.0,
    encoding: reading.Encoding = None,
    skip_bad_rows: reading.SkipBadRows = False,
    decimal: reading.Decimal = None,
    date_order: reading.DateOrder = None,
    delimiter: reading.Delimiter = None,
    header: reading.Header = None,
) -> None:
    """Write one offline HTML page: how good a version is, and what it has learnt."""
    from clickrank.evaluation.evaluate import EvaluateOptions
    from clickrank.logs import open_log
    from clickrank.model.ledger import read_ledger
    from clickrank.report.page import page
    from clickrank.store import open_store
    from clickrank.store.disk import replace_file

    _check_output(output)
    options = EvaluateOptions(label, impressions, weight, negative_rate)
    opened = open_store(store)
    model = opened.load(version)
    ledger = read_ledger(opened.folder(model.version))
    dialect = reading.read_options(encoding, skip_bad_rows, decimal, date_order, delimiter, header)
    with open_log(files, dialect) if files else nullcontext() as log:
        html = page(model, ledger, log, options)
    replace_file(output, html.encode(errors="replace"))
    say(f"Wrote the report on version {model.version} to {output}")


def _check_output(path: Path) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise OptionError(f"{path}: name a file in a local folder that exists.")
    if path.exists() and path.suffix.lower() not in (".html", ".htm"):
        raise OptionError(f"{path}: exists and is no HTML page, so it is kept: use another name.")
