"""`clickrank train`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clickrank.cli.common import (
    DEFAULT_STORE,
    AsJson,
    Files,
    StorePath,
    listed_names,
    print_json,
    say,
)
from clickrank.cli.option_groups import OutcomeOptions, ReadingOptions, flag, option, with_groups

if TYPE_CHECKING:
    from clickrank.store import Store
    from clickrank.training.options import Options
    from clickrank.training.train import Live, Trained

NOT_PROMOTED = 3
LISTS = typer.Option("--list", metavar="A,B", help="Read these as lists, like a|b|c.")
SOLVER_HELP = "auto, gd, sgd, minibatch, newton, dfp, bfgs, lbfgs or ftrl."


@with_groups
def train(
    files: Files,
    *,
    store: StorePath = DEFAULT_STORE,
    promote: Annotated[
        bool, flag("--promote", "Make it live, unless the gate holds it back (exit 3).")
    ] = False,
    max_shift: Annotated[
        float, option("X", "With --promote: the change in click rate that the gate lets through.")
    ] = 0.25,
    resume: Annotated[bool, flag("--resume", "Go on from the live version.")] = False,
    half_life: Annotated[
        float, option("DAYS", "With --resume: how fast old evidence fades; 0 is never.")
    ] = 7.0,
    outcome: OutcomeOptions,
    ad_id: Annotated[
        str | None, option("COL", "What a candidate's id fills.  [default: ad_id, item_id]")
    ] = None,
    time: Annotated[str | None, option("COL", "Orders the hold-out; gives hour, weekday.")] = None,
    time_zone: Annotated[str | None, option("ZONE", "Like Europe/Paris.  [default: UTC]")] = None,
    position: Annotated[str | None, option("COL", "The slot shown.  [default: position]")] = None,
    categorical: Annotated[list[str] | None, option("A,B", "Read these as categories.")] = None,
    numeric: Annotated[list[str] | None, option("A,B", "Read these as numbers.")] = None,
    text: Annotated[list[str] | None, option("A,B", "Read these as text, word by word.")] = None,
    lists: Annotated[list[str] | None, LISTS] = None,
    vector: Annotated[list[str] | None, option("A,B", "Read these as vectors.")] = None,
    ignore: Annotated[list[str] | None, option("A,B", "Leave these out.")] = None,
    cross: Annotated[list[str] | None, option("A:B", "Add a cross of 2 or 3 columns.")] = None,
    recipe: Annotated[Path | None, option("FILE", "A recipe from an earlier run.")] = None,
    no_search: Annotated[bool, flag("--no-search", "Find no crosses, tune nothing.")] = False,
    plain: Annotated[bool, flag("--plain", "The textbook model: no bins, no penalty.")] = False,
    solver: Annotated[str, option("NAME", SOLVER_HELP)] = "auto",
    l2: Annotated[float | None, option("X", "One L2 penalty for all; scikit-learn's 1/C.")] = None,
    l1: Annotated[float, option("X", "An L1 penalty, which gives exact zeros.")] = 0.0,
    learning_rate: Annotated[float | None, option("X", "For gd, sgd, minibatch, ftrl.")] = None,
    iterations: Annotated[int | None, option("N", "At most this many steps or passes.")] = None,
    init: Annotated[float | None, option("X", "Start every weight here.")] = None,
    seed: Annotated[int, option("N", "For the hold-out, the search and shuffling.")] = 0,
    max_features: Annotated[
        int | None, option("N", "Keep rarer values out past this.  [default: 2 million a GB]")
    ] = None,
    memory: Annotated[
        float | None, option("GB", "Memory to plan for.  [default: 2, or half of a small machine]")
    ] = None,
    cluster: Annotated[str | None, option("ADDRESS", "Fit on this Dask cluster.")] = None,
    reading: ReadingOptions,
    as_json: AsJson = False,
) -> None:
    """Fit a model to click logs, and publish it as a new version."""
    from clickrank.cli.training_output import ShownProgress
    from clickrank.features.recipe_file import read_recipe
    from clickrank.solvers import Settings
    from clickrank.store import open_store
    from clickrank.training.options import Declared, Options
    from clickrank.training.publishing import publish
    from clickrank.training.train import train as fit

    names = map(listed_names, (categorical, numeric, ignore, cross, text, lists, vector))
    options = Options(
        declared=Declared(outcome.label, ad_id, time, position, time_zone, *names),
        recipe=read_recipe(recipe) if recipe else None,
        search=not no_search,
        plain=plain,
        impressions=outcome.impressions,
        weight=outcome.weight,
        negative_rate=outcome.negative_rate,
        settings=Settings(solver, learning_rate, iterations, init, seed),
        l2=l2,
        l1=l1,
        max_features=max_features,
        memory=None if memory is None else memory * 1e9,
        resume=resume,
        half_life=half_life,
        gate=promote,
        max_shift=max_shift,
        cluster=cluster,
    )
    options.check()
    target = open_store(store)
    target.check_writable()
    was_live = target.live()
    live = _live(target, was_live, options)
    with reading.open(files) as log, ShownProgress() as progress:
        trained = fit(log, options, live, progress)
    is_live = publish(trained, target, was_live, promote)
    _report(trained, target, is_live, promote, as_json)
    if promote and not is_live:
        raise typer.Exit(NOT_PROMOTED)


def _live(store: "Store", version: str | None, options: "Options") -> "Live | None":
    from clickrank.model.ledger import read_ledger
    from clickrank.training.train import Live

    if not options.resume and not (options.gate and version):
        return None
    model = store.load(version)
    return Live(model, read_ledger(store.folder(model.version)) if options.resume else None)


def _report(
    trained: "Trained", store: "Store", is_live: bool, promote: bool, as_json: bool
) -> None:
    from clickrank.cli.training_output import closing_lines, summary_document, summary_lines
    from clickrank.model.files import RECIPE

    model, verdict = trained.model, trained.verdict
    recipe = str(store.folder(model.version) / RECIPE)
    closing = closing_lines(trained, store, is_live, promote)
    if as_json:
        outcome = {"live": is_live, "gate": verdict and verdict.reason, "recipe": recipe}
        print_json(summary_document(model) | outcome)
        if promote and not is_live:
            say("\n".join(closing))
    else:
        print(*summary_lines(model), "", f"Recipe: {recipe}", *closing, sep="\n")
