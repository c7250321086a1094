"""`versions`, `promote`, `rollback` and `prune`: the commands of the store."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from clickrank.cli.common import DEFAULT_STORE, AsJson, StorePath, print_json
from clickrank.cli.figures import table_lines
from clickrank.errors import StoreError

if TYPE_CHECKING:
    from clickrank.store import Listed, Store

FIGURES = ("log_loss", "normalized_entropy", "auc", "calibration")
FORMATS = {"rows": ",", "features": ",", **dict.fromkeys(FIGURES, ".4f"), "solver": ""}


def versions(store: StorePath = DEFAULT_STORE, as_json: AsJson = False) -> None:
    """List the versions, oldest first, with their figures on held-out rows."""
    summaries = [_summary(listed) for listed in _existing(store).versions()]
    if as_json:
        print_json(summaries)
    elif summaries:
        heading = ["version", "", *(name.replace("_", " ") for name in FORMATS), ""]
        lines = table_lines([heading, *map(_cells, summaries)], f"<>{'>' * len(FORMATS)}<", "")
        print(*lines, sep="\n")
    else:
        print("No versions yet: run `clickrank train FILE`.")


def promote(
    version: Annotated[str, typer.Argument(metavar="VERSION", help="As `versions` lists it.")],
    store: StorePath = DEFAULT_STORE,
    as_json: AsJson = False,
) -> None:
    """Make a version live, unless it is damaged. Servers follow by themselves."""
    opened = _existing(store)
    before = opened.live()
    if not opened.promote(version):
        raise StoreError(f"someone rolled back meanwhile, and {version} is not live: ask them why.")
    _print_change(before, version, as_json)


def rollback(store: StorePath = DEFAULT_STORE, as_json: AsJson = False) -> None:
    """Go back to the version that was live before. Repeat to go further back."""
    opened = _existing(store)
    _print_change(opened.live(), opened.rollback(), as_json)


def prune(
    keep: Annotated[int, typer.Option(min=0, metavar="N", help="How many of the newest to keep.")],
    spread: Annotated[
        bool, typer.Option("--spread", help="Keep some older ones too, ever further apart.")
    ] = False,
    store: StorePath = DEFAULT_STORE,
    as_json: AsJson = False,
) -> None:
    """Delete old versions, but never the live one or the one that `rollback` needs."""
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
    return [summary["version"], "live" if summary["live"] else "", *figures, remark]


def _print_change(before: str | None, live: str, as_json: bool) -> None:
    if as_json:
        print_json({"live": live, "previous": before})
    elif before in (None, live):
        print(f"{live} is live.")
    else:
        print(f"{live} is live, in place of {before}.")
