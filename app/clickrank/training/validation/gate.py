"""Whether a new model may replace the live one. It may if the answer to two questions is yes.

1. Does the live version still recognise this log?
2. Is the new version no worse on the newest rows that neither has learnt?
"""

import math
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from clickrank.columns import canonical
from clickrank.errors import LogError
from clickrank.evaluation.figures import paired_difference
from clickrank.logs import Log
from clickrank.logs.sniffing.labels import LABEL_NAMES
from clickrank.model.model import Model
from clickrank.training.plan import Plan
from clickrank.training.validation.live_scores import LiveScores
from clickrank.training.validation.recognition import Fault, find_fault, find_fault_on_record
from clickrank.training.validation.result import HoldoutResult
from clickrank.training.validation.watching import LOGGED_TIME

SIGNIFICANT = 3.09
"""Standard errors: one in a thousand by the normal curve, and more in a hold-out of few clicks."""
NEGLIGIBLE = 0.001
"""A share of the log loss that nobody would act on, however many rows make it significant."""
FEWEST_FRESH_ROWS = 10


@dataclass(frozen=True)
class Verdict:
    passed: bool
    reason: str
    shift: float | None = None
    """The least `--max-shift` that would have let this log through, if any."""
    bad_until: datetime | None = None
    """The end of the first bad days in a row, if they have dates."""

    def ways_on(self, until: str | None = None) -> list[str]:
        """What can be done about a held version, besides promoting it. `until` ends the bad log."""
        shift = f"{math.ceil(self.shift * 100) / 100:g}" if self.shift else None
        until = until or (f"{self.bad_until:%Y-%m-%dT%H:%M:%SZ}" if self.bad_until else "TIME")
        return [
            f"If the click rate has really changed, run again with: --max-shift {shift}"
            if shift
            else "A larger --max-shift will not help: it allows only for a new click rate.",
            "If the log is bad, mend it, or pass over it with: "
            f"clickrank learn LOG_DIR --skip-until {until}",
        ]


def judge(
    live: Model, log: Log, plan: Plan, result: HoldoutResult | None, scored: LiveScores | None
) -> Verdict:
    """`scored` is from the trainer's own pass. Without it, the log is read again."""
    if fault := _other_label(live, plan.outcome.label, is_joined=bool(log.find(LOGGED_TIME))):
        return _unrecognised(fault)
    try:
        scored = scored or LiveScores.read(
            live, plan, log, result.places if result else np.empty(0)
        )
    except LogError as error:
        return _unrecognised(Fault(f"it cannot read it ({str(error).removesuffix('.')})"))
    if fault := find_fault(scored, log):
        return _unrecognised(fault)
    passed, evidence = _is_no_worse(scored, log, result)
    if passed:
        return Verdict(True, f"the live version recognises this log, and {evidence}")
    return Verdict(False, f"the new version {'is' if result else 'may be'} worse: {evidence}")


def judge_on_record(live: Model, new: Model, max_shift: float) -> Verdict:
    """By the two cards alone, for a model whose rows are gone. A changed mix is then held too."""
    fault = _other_label(live, new.recipe.label, is_joined=LOGGED_TIME in new.card["columns"])
    if fault := fault or find_fault_on_record(live.card, new.card, max_shift):
        return _unrecognised(fault)
    passed, evidence = _is_no_worse_on_record(live.card["figures"], new.card["figures"])
    return Verdict(passed, evidence if passed else f"the new version may be worse: {evidence}")


def _unrecognised(fault: Fault) -> Verdict:
    reason = f"the live version does not recognise this log: {fault.reason}"
    return Verdict(False, reason, fault.shift, fault.until)


def _other_label(live: Model, label: str, is_joined: bool) -> Fault | None:
    """The usual names all mean a click, and `join` calls any model's label by one of them."""
    live_label = live.recipe.label
    are_clicks = _means_click(label) and (is_joined or _means_click(live_label))
    if are_clicks or canonical(label) == canonical(live_label):
        return None
    return Fault(f"it predicts {live_label}, and the label here is {label}")


def _means_click(label: str) -> bool:
    """A log without a header has only numbered names, which tell nothing else."""
    bare = re.sub(r"[\W_]", "", canonical(label))
    return any(re.fullmatch(pattern, bare) for pattern in (*LABEL_NAMES, r"c\d+"))


def _is_no_worse(scored: LiveScores, log: Log, result: HoldoutResult | None) -> tuple[bool, str]:
    recorded = scored.live.card["figures"]
    if result is None:
        return _is_no_worse_on_record(recorded, None)
    fresh, theirs = scored.on_fresh_rows(log, result.places)
    if len(theirs) < FEWEST_FRESH_ROWS:
        return _is_no_worse_on_record(recorded, result.figures)
    ours, clicks, trials = result.probabilities[fresh], result.clicks[fresh], result.trials[fresh]
    rate = scored.plan.options.negative_rate
    excess, error = paired_difference(ours, theirs, clicks, trials, rate)
    return (
        excess <= max(SIGNIFICANT * error, NEGLIGIBLE * result.figures["log_loss"]),
        f"on {len(ours):,} rows that neither has learnt, the new log loss is {abs(excess):.5f} "
        f"{'above' if excess > 0 else 'below'} the live one (standard error {error:.5f})",
    )


def _is_no_worse_on_record(
    live: dict[str, Any] | None, new: dict[str, Any] | None
) -> tuple[bool, str]:
    """Where the live version has learnt the held-out rows, each is judged on its own hold-out."""
    if new is None:
        return not live, "too few rows were held out to compare the two"
    key = "normalized_entropy"
    if not live or live[key] is None or new[key] is None:
        return True, "there are no held-out figures to compare"
    error = math.hypot(live[f"{key}_se"] or 0, new[f"{key}_se"] or 0)
    return (
        new[key] - live[key] <= max(SIGNIFICANT * error, NEGLIGIBLE),
        f"the new normalized entropy on held-out rows is {new[key]:.4f}, where the live version "
        f"recorded {live[key]:.4f} (standard error {error:.4f})",
    )
