"""`clickrank join`."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from clickrank.cli.common import AsJson, listed_names, print_json, say
from clickrank.columns import canonical
from clickrank.feedback.options import DEFAULT_WINDOW, JoinOptions, moment_text

if TYPE_CHECKING:
    from clickrank.feedback.join import Calibration, JoinResult

LEFT_OUT = {
    "repeats": "repeated events",
    "late": "late events",
    "orphans": "orphan events",
    "torn_lines": "torn lines",
}
NONE_SHOWN = (
    "No ad was reported as shown within its window: send impressions to /feedback, or "
    "give --assume-shown K."
)

LogDir = Annotated[Path, typer.Argument(metavar="LOG_DIR", help="That of serve --log-dir.")]
Window = Annotated[
    float, typer.Option(metavar="SECONDS", help="How long after its /rank an event counts.")
]
Since = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="Requests from this ISO date or time, UTC by default."),
]
Until = Annotated[
    str | None, typer.Option(metavar="TIME", help="Requests before this date or time.")
]
IncludeOpen = Annotated[
    bool, typer.Option("--include-open", help="Also requests whose window is still open.")
]
AssumeShown = Annotated[
    int | None,
    typer.Option(metavar="K", min=1, help="Count the first K ads of every reply as shown."),
]
Ignore = Annotated[
    list[str] | None, typer.Option(metavar="A,B", help="Keep these columns out of the features.")
]


def join(
    log_dir: LogDir,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="A .parquet, .csv or .jsonl.")
    ],
    window: Window = DEFAULT_WINDOW,
    since: Since = None,
    until: Until = None,
    include_open: IncludeOpen = False,
    assume_shown: AssumeShown = None,
    ignore: Ignore = None,
    as_json: AsJson = False,
) -> None:
    """Turn served ads and their feedback into a training file."""
    from clickrank.feedback import join as joining

    options = JoinOptions(
        since, until, window, include_open, assume_shown or 0, listed_names(ignore)
    )
    joined = joining.join(log_dir, output, options)
    if as_json:
        print_json(_document(joined))
    else:
        print("\n".join(_lines(joined, output)))
    for remark in _remarks(joined, options):
        say(remark)


def calibration_documents(versions: Iterable["Calibration"]) -> list[dict[str, Any]]:
    return [asdict(version) | {"calibration": version.ratio} for version in versions]


def calibration_lines(versions: Iterable["Calibration"]) -> list[str]:
    from clickrank.cli.figures import table_lines

    heading = ("version", "rows", "predicted clicks", "observed", "calibration")
    rows = list(map(_version_cells, calibration_documents(versions)))
    return table_lines([heading, *rows], "<>>>>") if rows else []


def _document(joined: "JoinResult") -> dict[str, Any]:
    return {
        "rows": joined.rows,
        "requests": joined.requests,
        "open_requests": joined.open_requests,
        **asdict(joined.events),
        "torn_lines": joined.torn_lines,
        "late_files": joined.late_files,
        "since": moment_text(joined.span.since),
        "until": moment_text(joined.span.until),
        "versions": calibration_documents(joined.versions.values()),
    }


def _lines(joined: "JoinResult", output: Path) -> list[str]:
    document = _document(joined)
    counts = "{rows:,} rows with {clicks:,} clicks, from {requests:,} requests".format(**document)
    lines = [f"Wrote {counts}, to {output}"]
    if left_out := [f"{document[key]:,} {what}" for key, what in LEFT_OUT.items() if document[key]]:
        lines.append(f"Left out: {', '.join(left_out)}.")
    lines += calibration_lines(joined.versions.values())
    return [*lines, f"The next join goes on with --since {document['until']}"]


def _version_cells(version: dict[str, Any]) -> tuple[str, ...]:
    return (
        version["version"],
        f"{version['rows']:,}",
        f"{version['predicted_clicks']:,.1f}",
        f"{version['observed_clicks']:,}",
        "-" if version["calibration"] is None else f"{version['calibration']:.3f}",
    )


def _remarks(joined: "JoinResult", options: JoinOptions) -> list[str]:
    remarks = []
    if joined.open_requests or (options.until and joined.span.until < options.asked_until):
        remarks.append(
            f"Requests from {moment_text(joined.span.until)} on wait for a later join, because "
            "their windows are still open."
            + ("" if options.include_open else " --include-open takes them now.")
        )
    if joined.late_files:
        remarks.append(
            f"{joined.late_files:,} files from before --since were copied in or changed later. "
            "If the previous join ran without them, join its range again."
        )
    if joined.requests and not joined.rows:
        remarks.append(NONE_SHOWN)
    unsent = [name for name in options.ignore if canonical(name) not in joined.names]
    if joined.rows and unsent:
        remarks.append(f"--ignore: no request had {', '.join(unsent)}. Check the spelling.")
    if joined.has_too_many_names:
        remarks.append("Clients sent too many names that no model reads: the last are left out.")
    return remarks
