"""The `clickrank` command: its subcommands, and how it ends."""

import gc
import sys

import typer

from clickrank.cli import (
    demo,
    evaluate,
    join,
    predict,
    process,
    report,
    serve,
    simulate,
    train,
    versions,
    weights,
)
from clickrank.cli.common import say
from clickrank.errors import ClickrankError

USER_ERROR = 2

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


@app.callback()
def clickrank() -> None:
    """Click logs in; calibrated click probabilities and ranked ads out."""


app.command()(demo.demo)
app.command()(train.train)
app.command()(serve.serve)
app.command()(join.join)
app.command()(predict.predict)
app.command()(evaluate.evaluate)
app.command()(weights.weights)
app.command()(report.report)
app.command()(versions.versions)
app.command()(versions.promote)
app.command()(versions.rollback)
app.command()(versions.prune)
app.command()(simulate.simulate)


def run(arguments: list[str] | None = None) -> None:
    """Run one command and exit. A user's mistake is one line and exit code 2."""
    try:
        app(arguments, prog_name="clickrank")
    except (ClickrankError, OSError) as error:
        say(f"error: {error}")
        sys.exit(USER_ERROR)


def main() -> None:
    process.prepare()
    try:
        run()
    finally:
        gc.freeze()  # Or the interpreter spends a fifth of a second collecting on its way out.
