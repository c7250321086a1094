"""`clickrank compare`."""

from typing import TYPE_CHECKING, Any

from clickrank.cli.common import AsJson, print_json, say
from clickrank.cli.join import NONE_SHOWN, AssumeShown, IncludeOpen, LogDir, Since, Until, Window
from clickrank.feedback.options import DEFAULT_WINDOW, JoinOptions, moment_text

if TYPE_CHECKING:
    from clickrank.feedback.comparison.arms import Arm
    from clickrank.feedback.comparison.compare import Comparison
    from clickrank.feedback.comparison.intervals import Estimate

COUNTS = ("units", "requests", "impressions", "clicks")
FIGURES = {
    "click_rate": ("click rate", ".3%"),
    "revenue_per_request": ("{earnings} a request", "#.4g"),
    "calibration": ("calibration", ".3f"),
}
VERDICTS = {
    "more": "The new version earns more than the live one",
    "less": "The new version earns less than the live one",
    "unknown": "Too little is known yet to say whether the new version earns more or less",
}


def compare(
    log_dir: LogDir,
    window: Window = DEFAULT_WINDOW,
    since: Since = None,
    until: Until = None,
    include_open: IncludeOpen = False,
    assume_shown: AssumeShown = None,
    as_json: AsJson = False,
) -> None:
    """Say whether the version on trial earns more than the live one."""
    from clickrank.feedback.comparison import compare as comparing

    options = JoinOptions(since, until, window, include_open, assume_shown or 0)
    comparison = comparing.compare(log_dir, options)
    document = _document(comparison)
    if as_json:
        print_json(document)
    else:
        print("\n".join(_lines(document)))
    for remark in _remarks(document):
        say(remark)


def _document(comparison: "Comparison") -> dict[str, Any]:
    arms = comparison.arms
    differences: dict[str, Any] = {}
    for name in FIGURES:
        gap = arms.difference(name)
        differences |= _figure(name, gap.value if gap else None, gap)
    return {
        "trial": comparison.trial,
        "verdict": arms.verdict,
        "message": _verdict(comparison),
        "arms": [_arm_document(arms.live), _arm_document(arms.trial)],
        "differences": differences,
        "share": arms.share,
        "observed_share": arms.observed_share,
        "split_p_value": arms.split_p_value,
        "has_bids": comparison.has_bids,
        "clicks_without_bid": comparison.clicks_without_bid,
        "open_requests": comparison.open_requests,
        "since": moment_text(comparison.span.since),
        "until": moment_text(comparison.span.until),
    }


def _arm_document(arm: "Arm") -> dict[str, Any]:
    document: dict[str, Any] = {"arm": arm.name, "units": arm.units}
    document |= {name: int(total) if name in COUNTS else total for name, total in arm.sums.items()}
    for name in FIGURES:
        document |= _figure(name, arm.ratio(name), arm.estimates[name])
    return document


def _figure(name: str, value: float | None, estimate: "Estimate | None") -> dict[str, Any]:
    return {name: value, f"{name}_interval": [estimate.low, estimate.high] if estimate else None}


def _verdict(comparison: "Comparison") -> str:
    arms = comparison.arms
    if arms.verdict == "wrong_split":
        return (
            "The split is wrong, so these figures cannot be trusted: the trial arm has "
            f"{arms.observed_share:.2%} of the units, and {arms.share:.2%} was asked for. Check "
            "that this folder holds the whole log, and that nothing drops one arm's requests."
        )
    if not (ratio := arms.revenue_ratio):
        return f"{VERDICTS[arms.verdict]}."
    return (
        f"{VERDICTS[arms.verdict]}: {ratio.value - 1:+.1%} in {_earnings(comparison.has_bids)} "
        f"a request (95% interval {ratio.low - 1:+.1%} to {ratio.high - 1:+.1%})."
    )


def _earnings(has_bids: bool) -> str:
    return "revenue" if has_bids else "clicks"


def _lines(document: dict[str, Any]) -> list[str]:
    from clickrank.cli.figures import printable, table_lines

    arms, differences = document["arms"], document["differences"]
    rows = [["", "live", "trial", "difference", "95% interval"]]
    rows += [[name, *(f"{arm[name]:,}" for arm in arms), "", ""] for name in COUNTS]
    for name, (title, style) in FIGURES.items():
        signed = f"+{style}"
        rows.append(
            [
                title.format(earnings=_earnings(document["has_bids"])),
                *(_text(arm[name], style) for arm in arms),
                _text(differences[name], signed),
                " to ".join(_text(end, signed) for end in differences[f"{name}_interval"] or ()),
            ]
        )
    heading = f"Trial {printable(document['trial'])}, on a share of {document['share']:g}"
    return [heading, *table_lines(rows, "<>>><"), document["message"]]


def _text(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def _remarks(document: dict[str, Any]) -> list[str]:
    remarks = []
    if waiting := document["open_requests"]:
        remarks.append(
            f"{waiting:,} requests are left out, because their windows are still open. "
            "--include-open takes them now."
        )
    if document["observed_share"] is not None and not any(
        arm["impressions"] for arm in document["arms"]
    ):
        remarks.append(NONE_SHOWN)
    if unpaid := document["clicks_without_bid"]:
        remarks.append(f"{unpaid:,} clicks were on ads without a bid, and count as no revenue.")
    return remarks
