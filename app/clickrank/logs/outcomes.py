"""Each row's clicks and trials, from its label or its counts, and its weight."""

import re

import numpy as np
import pyarrow.compute as pc

from clickrank.logs.checked_rows import CheckedRows
from clickrank.logs.sniffing.labels import label_values
from clickrank.values.cells import Floats, Mask, as_text, matches
from clickrank.values.integers import plain_integers
from clickrank.values.spelling import PLACEHOLDER

LARGEST_AMOUNT = 1e15
STRAY_ROWS, STRAY_SHARE = 2, 0.05
"""More odd rows than these together show that a column is not what it was taken for."""
RATE_NAME = re.compile(r"ctr|(\b|_|click)rate|%|率", re.IGNORECASE)
CAPPED = "counts of clicks above their impressions (capped, and the rows kept)"
COUNTS_CURE = "name the column of impressions with --impressions, or another --label"
CLICKS_CURE = "name a column that counts clicks with --label, or add one"


def clicks_and_trials(rows: CheckedRows) -> tuple[Floats, Floats]:
    outcome = rows.schema.outcome
    if outcome is None:
        return np.zeros(len(rows.bad)), np.zeros(len(rows.bad))
    if outcome.impressions is None:
        clicks = _labels(rows, outcome.label)
        trials = np.ones(len(clicks))
    else:
        clicks, trials = _counts(rows, outcome.label, outcome.impressions)
    if outcome.weight is None:
        return clicks, trials
    weights = _amounts(rows, outcome.weight, "a weight")
    return weights * clicks, weights * trials


def _counts(rows: CheckedRows, label: str, impressions: str) -> tuple[Floats, Floats]:
    """A click may be counted a day after its impression, so a few rows may have too many."""
    clicks = _amounts(rows, label, "a count of clicks", may_be_blank=True)
    trials = _amounts(rows, impressions, "a count of impressions", may_be_blank=clicks == 0)
    fractions = clicks > np.floor(clicks)
    is_rate = RATE_NAME.search(label) or (_are_many(fractions) and not (clicks > 1).any())
    if is_rate and fractions.any():
        rows.refuse(fractions, label, "is a rate, and no count of clicks", CLICKS_CURE)
    if _are_many(surplus := clicks > trials):
        cure = (
            "check --label and --impressions or, if each row is one impression, "
            f"pass --numeric {impressions!r}"
        )
        rows.refuse(surplus, label, "is more clicks than impressions, as in many rows", cure)
    rows.skipped[CAPPED] += int((surplus & ~rows.bad).sum())
    return np.minimum(clicks, trials), trials


def _are_many(odd: Mask) -> bool:
    return bool(odd.sum() > STRAY_ROWS + STRAY_SHARE * len(odd))


def _labels(rows: CheckedRows, name: str) -> Floats:
    values = label_values(rows.cells(name))
    zeros, ones, minus_ones = values == 0, values == 1, values == -1
    if _are_many(counts := values > 1):
        rows.refuse(counts, name, "is not a label, and seems to count clicks", COUNTS_CURE)
    fault = "is not a label (0/1, -1/1, true/false or yes/no; counts need --impressions)"
    rows.reject(~(zeros | ones | minus_ones), name, fault)
    if zeros.any() and minus_ones.any():
        rarer = min(minus_ones, zeros, key=np.count_nonzero)
        rows.reject(rarer, name, "is a third label, where both 0 and -1 occur")
    return ones.astype(np.float64)


def _amounts(
    rows: CheckedRows, name: str, meaning: str, may_be_blank: Mask | bool = False
) -> Floats:
    values = plain_integers(rows.cells(name))
    values = rows.numbers(name).values if values is None else values
    if (unread := np.isnan(values) & may_be_blank).any():
        texts = pc.utf8_trim_whitespace(as_text(rows.cells(name)).fill_null(""))
        values = np.where(unread & matches(texts, PLACEHOLDER), 0, values)
    rows.reject(np.isnan(values), name, f"is not {meaning}")
    rows.reject(values < 0, name, f"is negative, which {meaning} cannot be")
    rows.reject(values > LARGEST_AMOUNT, name, f"is too large for {meaning}")
    return values
