"""The latest trial of a log, compared. Memory does not grow with the log."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from clickrank.errors import LogError
from clickrank.feedback.comparison.arms import Arms
from clickrank.feedback.comparison.units import TrialUnits
from clickrank.feedback.join import FeedbackLog
from clickrank.feedback.options import JoinOptions, JoinRange
from clickrank.feedback.rows import ShownAds


@dataclass(frozen=True)
class Comparison:
    trial: str
    span: JoinRange
    arms: Arms
    has_bids: bool
    """Without any, revenue is counted in clicks."""
    clicks_without_bid: int
    """They earn nothing, in a trial where other ads have bids."""
    open_requests: int


def compare(folder: Path, options: JoinOptions) -> Comparison:
    log = FeedbackLog(folder, options)
    with tempfile.TemporaryDirectory(prefix="clickrank-compare-") as scratch:
        units = TrialUnits(Path(scratch), log.parts, log.span, options.asked_until)
        served, events, _ = log.match(Path(scratch), features=False, on_ranks=units.add_requests)
        if not units.trial:
            where = " in this range" if options.since or options.until else ""
            raise LogError(
                f"{folder}: no request{where} was part of a trial. Start one with `clickrank "
                "promote VERSION --share 0.05`; with --by FIELD, only requests with FIELD count."
            )
        for block in served.blocks:
            units.add_shown(ShownAds.of(block, events, options.assume_shown))
        return Comparison(
            trial=units.trial,
            span=log.span,
            arms=Arms.of(units, units.share),
            has_bids=units.has_bids,
            clicks_without_bid=units.clicks_without_bid,
            open_requests=units.open_requests,
        )
