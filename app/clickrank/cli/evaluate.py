"""`clickrank evaluate`"""

from typing import Annotated, Any

from clickrank.cli.common import (
    DEFAULT_STORE,
    AsJson,
    Files,
    StorePath,
    Version,
    listed_names,
    print_json,
    say,
)
from clickrank.cli.figures import figure_lines, printable, table_lines
from clickrank.cli.option_groups import OutcomeOptions, ReadingOptions, option, with_groups
from clickrank.evaluation.wording import FIGURES, figure_text, interval_text, novelty_rows


@with_groups
def evaluate(
    files: Files,
    *,
    store: StorePath = DEFAULT_STORE,
    version: Version = None,
    against: Annotated[
        str | None, option("VERSION", "Set this version, or live, beside it.")
    ] = None,
    group: Annotated[
        str | None, option("COL", "The request id: adds AUC and NDCG within it.")
    ] = None,
    by: Annotated[list[str] | None, option("A,B", "Calibration by these columns' values.")] = None,
    outcome: OutcomeOptions,
    reading: ReadingOptions,
    as_json: AsJson = False,
) -> None:
    """Score a version on click logs: log loss, AUC and calibration, with 95% intervals."""
    from clickrank.evaluation import evaluate as evaluation
    from clickrank.store import open_store

    options = evaluation.EvaluateOptions(*outcome, group, listed_names(by))
    opened = open_store(store)
    model = opened.load(version)
    other = opened.load(None if against == "live" else against) if against else None
    with reading.open(files) as log:
        if other:
            result = evaluation.compare(log, model, other, options)
        else:
            result = evaluation.evaluate(log, model, options)
    if as_json:
        print_json(result)
        for warning in _warnings(result):
            say(warning)
    else:
        print(*_result_lines(result), sep="\n")


def _result_lines(result: dict[str, Any]) -> list[str]:
    clicks, rate = result["clicks"], result["clicks"] / result["impressions"]
    groups = f" in {result['groups']:,} groups" if "groups" in result else ""
    return [
        f"Version {result['version']} on {result['rows']:,} rows{groups} "
        f"with {clicks:,.0f} clicks ({rate:.3%}), and 95% intervals:",
        *(f"  skipped: {count:,} {reason}" for reason, count in result["skipped"].items()),
        *(_comparison_lines(result) if "against" in result else figure_lines(result)),
        *(line for name in result.get("slices", ()) for line in _slice_lines(name, result)),
        *(f"\n{warning}" for warning in _warnings(result)),
    ]


def _comparison_lines(result: dict[str, Any]) -> list[str]:
    both = result, result["against"]
    rows = [
        (title, *(_estimate_text(figures, name) for figures in both))
        for name, (title, _) in FIGURES.items()
        if name in result
    ]
    heading = ("", *(figures["version"] for figures in both))
    return [*table_lines([heading, *rows], "<<<"), *_novelty_lines(both), "", _verdict(result)]


def _novelty_lines(versions: tuple[dict[str, Any], ...]) -> list[str]:
    """Each version has its own new ads."""
    rows = [
        (figures["version"], printable(title), *cells)
        for figures in versions
        for title, *cells in novelty_rows(figures)
    ]
    return (
        ["", "Calibration for new and known values:", *table_lines(rows, "<<><<")] if rows else []
    )


def _verdict(result: dict[str, Any]) -> str:
    low, high = result["log_loss_difference_interval"] or (0, 0)
    better = result["version"] if high < 0 else result["against"]["version"] if low > 0 else None
    difference = _estimate_text(result, "log_loss_difference")
    verdict = f"{better} is better" if better else "neither is clearly better"
    return f"Log loss, left minus right, is {difference}: {verdict}."


def _slice_lines(name: str, result: dict[str, Any]) -> list[str]:
    """A slice's calibration is marked where its interval leaves out 1."""
    rows: list[tuple[str, ...]]
    rows = [(printable(name), "rows", "clicks", "predicted", "log loss", "calibration", "")]
    for part in result["slices"][name]:
        low, high = part["calibration_interval"] or (1, 1)
        counts = (f"{part[count]:,.0f}" for count in ("rows", "clicks", "predicted_clicks"))
        mark = "too high" if low > 1 else "too low" if high < 1 else ""
        loss, calibration = figure_text(part["log_loss"]), _estimate_text(part, "calibration")
        rows.append((printable(part["value"]), *counts, loss, calibration, mark))
    return ["", *table_lines(rows, "<>>>><<")]


def _estimate_text(figures: dict[str, Any], name: str) -> str:
    return f"{figure_text(figures[name])} {interval_text(figures[f'{name}_interval'])}".rstrip()


def _warnings(result: dict[str, Any]) -> list[str]:
    return [
        f"Version {figures['version']} has learnt from these rows, so its figures flatter it. "
        "Judge it on a later log."
        for figures in filter(None, [result, result.get("against")])
        if figures["learnt"]
    ]
