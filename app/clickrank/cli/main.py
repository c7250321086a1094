"""The `clickrank` command: its subcommands, and how it ends."""

import gc
import sys

import typer

from clickrank.cli import process
from clickrank.cli.common import say
from clickrank.cli.compare import compare
from clickrank.cli.demo import demo
from clickrank.cli.evaluate import evaluate
from clickrank.cli.join import join
from clickrank.cli.learn import learn
from clickrank.cli.predict import predict
from clickrank.cli.report import report
from clickrank.cli.serve import serve
from clickrank.cli.simulate import simulate
from clickrank.cli.train import train
from clickrank.cli.versions import promote, prune, rollback, versions
from clickrank.cli.weights import weights
from clickrank.errors import ClickrankError, is_transient

WORTH_A_RETRY, USER_ERROR = 1, 2
MODEL_COMMANDS = (demo, train, serve, learn, join, compare, predict, evaluate, weights, report)
STORE_COMMANDS = (versions, promote, rollback, prune)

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


for command in (*MODEL_COMMANDS, *STORE_COMMANDS, simulate):
    app.command()(command)


def run(arguments: list[str] | None = None) -> None:
    """Run one command and exit. An error is one line, and exit code 1 or, for a mistake, 2."""
    try:
        app(arguments, prog_name="clickrank")
    except (ClickrankError, OSError) as error:
        say(f"error: {error}")
        sys.exit(WORTH_A_RETRY if is_transient(error) else USER_ERROR)


def main() -> None:
    process.prepare()
    try:
        run()
    finally:
        gc.freeze()  # Or the interpreter spends a fifth of a second collecting on its way out.
