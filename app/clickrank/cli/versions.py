"""`versions`, `promote`, `rollback` and `prune`: the commands of the store."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from clickrank.cli.common import DEFAULT_STORE, AsJson, StorePath, print_json
from clickrank.cli.figures import table_lines
from clickrank.cli.option_groups import option
from clickrank.errors import OptionError, StoreError

if TYPE_CHECKING:
    from clickrank.store import Listed, Store
    from clickrank.store.pointer import Pointer
    from clickrank.store.trial import Trial

FIGURES = ("log_loss", "normalized_entropy", "auc", "calibration")
FORMATS = {"total_rows": ",", "features": ",", **dict.fromkeys(FIGURES, ".4f"), "solver": ""}


def versions(store: StorePath = DEFAULT_STORE, as_json: AsJson = False) -> None:
    """List the versions, oldest first, with their figures on held-out rows."""
    opened = _existing(store)
    trial = opened.pointer().trial
    summaries = [_summary(listed) | _on_trial(listed, trial) for listed in opened.versions()]
    if as_json:
        print_json(summaries)
    elif summaries:
        heading = ["version", "", *(name.replace("_", " ") for name in FORMATS), ""]
        lines = table_lines([heading, *map(_cells, summaries)], f"<>{'>' * len(FORMATS)}<", "")
        print(*lines, *(["", _trial_line(trial)] if trial else []), sep="\n")
    else:
        print("No versions yet: run `clickrank train FILE`.")


def promote(
    version: Annotated[str, typer.Argument(metavar="VERSION", help="As `versions` lists it.")],
    share: Annotated[
        float | None, option("S", "Start a trial: give it only this share of requests, as 0.05.")
    ] = None,
    by: Annotated[
        str | None, option("FIELD", "In a trial, keep requests with one value in one arm.")
    ] = None,
    store: StorePath = DEFAULT_STORE,
    as_json: AsJson = False,
) -> None:
    """Make a version live, or try it on a share of requests. Servers follow by themselves."""
    if by is not None and share is None:
        raise OptionError("--by splits the requests of a trial: add --share, such as --share 0.05.")
    opened = _existing(store)
    before = opened.pointer()
    if share is not None:
        trial = opened.start_trial(version, share, by)
        _print_change(before, trial.arms["live"][-1], as_json, trial)
    elif opened.promote(version):
        _print_change(before, opened.live() if before.trial else version, as_json)
    else:
        raise StoreError(f"someone rolled back meanwhile, and {version} is not live: ask them why.")


def rollback(store: StorePath = DEFAULT_STORE, as_json: AsJson = False) -> None:
    """End the trial, or else go back to the version that was live before. Repeat to go further."""
    opened = _existing(store)
    _print_change(opened.pointer(), opened.rollback(), as_json)


def prune(
    keep: Annotated[int, typer.Option(min=0, metavar="N", help="How many of the newest to keep.")],
    spread: Annotated[
        bool, typer.Option("--spread", help="Keep some older ones too, ever further apart.")
    ] = False,
    store: StorePath = DEFAULT_STORE,
    as_json: AsJson = False,
) -> None:
    """Delete old versions, but never one that is served or that `rollback` needs."""
    removed = _existing(store).prune(keep, spread)
    if as_json:
        print_json({"removed": removed})
    else:
        print("\n".join(f"Removed {version}" for version in removed) or "Nothing to remove.")


def _existing(location: str) -> "Store":
    from clickrank.store import open_store

    store = open_store(location)
    store.check_exists()
    return store


def _summary(listed: "Listed") -> dict[str, Any]:
    summary: dict[str, Any] = {"version": listed.version, "live": listed.live}
    if listed.manifest is None:
        return summary | {"fault": listed.fault}
    manifest, card = listed.manifest, listed.manifest["card"]
    return summary | {
        "created": manifest["created"],
        "parent": card["parent"],
        "solver": card["solver"],
        "rows": card["rows"],
        "total_rows": sum(run["rows"] for run in card["lineage"]),
        "clicks": card["clicks"],
        "features": manifest["features"],
        **{name: (card["figures"] or {}).get(name) for name in FIGURES},
    }


def _cells(summary: dict[str, Any]) -> list[str]:
    figures = (
        "-" if summary.get(name) is None else format(summary[name], style)
        for name, style in FORMATS.items()
    )
    parent = summary.get("parent")
    remark = f"resumed from {parent}" if parent else summary.get("fault", "")
    mark = " and ".join(arm for arm in ("live", "trial") if summary.get(arm))
    return [summary["version"], mark, *figures, remark]


def _on_trial(listed: "Listed", trial: "Trial | None") -> dict[str, Any]:
    return {"trial": _trial_document(trial)} if trial and trial.version == listed.version else {}


def _trial_document(trial: "Trial") -> dict[str, Any]:
    return {"id": trial.id, "version": trial.version, "share": trial.share, "by": trial.by}


def _trial_line(trial: "Trial") -> str:
    split = f"split by {trial.by}" if trial.by else "each drawn alone"
    return f"Trial {trial.id} gives {trial.version} {trial.share * 100:g}% of requests, {split}."


def _print_change(
    before: "Pointer", live: str | None, as_json: bool, started: "Trial | None" = None
) -> None:
    if as_json:
        ended = {"ended_trial": before.trial.id} if before.trial else {}
        trial = {"trial": _trial_document(started)} if started else {}
        print_json({"live": live, "previous": before.live, **ended, **trial})
        return
    if before.trial:
        print(f"Trial {before.trial.id} has ended.")
    replaced = "" if before.live in (None, live) else f", in place of {before.live}"
    print(f"{live} is live{replaced}.")
    if started:
        print(_trial_line(started), "See how it does with: clickrank compare LOG_DIR", sep="\n")
