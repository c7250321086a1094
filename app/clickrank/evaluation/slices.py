"""Calibration by slice: a column's commonest values, a number's tenths, or a time's days."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from clickrank.columns import Kind
from clickrank.compiled import Array
from clickrank.evaluation.figures import Figures, Ratio
from clickrank.evaluation.scores import losses
from clickrank.features.bins import quantile_edges
from clickrank.features.factors import Factor, Field, View
from clickrank.features.labels import MISSING_LABEL, code_label
from clickrank.features.texts import Texts, texts_of

MOST_VALUES = 100
FEW_NUMBERS = 24
NUMBER_BINS = 10
DAY = 86400
OTHER_LABEL = "(other)"


@dataclass(frozen=True)
class Slicing:
    """A column's slices, chosen from a sample so that their number is bounded."""

    field: Field
    known: Array
    """The keys that have a slice of their own, sorted. All others share the slice after those."""
    labels: list[str]
    keys: Callable[[Any], tuple[Array, Array]]
    """The keys in a column, and the row of each. A list's row is in the slice of each item."""

    @classmethod
    def of(cls, field: Field, sample: Any) -> "Slicing":
        return _text_slicing(field, sample) if field.is_text else _number_slicing(field, sample)

    def sums(self, column: Any, probabilities: Array, clicks: Array, misses: Array) -> Array:
        """`[line, slice]`. The sums of separate rows add up to those of them all."""
        keys, rows = self.keys(column)
        slices = np.where(np.isin(keys, self.known), self.known.searchsorted(keys), len(self.known))
        per_click, per_miss = losses(probabilities)
        trials, loss = clicks + misses, per_click * clicks + per_miss * misses
        lines = [np.ones(len(trials)), trials, loss, *Ratio.lines(probabilities * trials, clicks)]
        return np.array([np.bincount(slices, line[rows], len(self.known) + 1) for line in lines])

    def figures(self, sums: Array) -> list[Figures]:
        """Numbers and days in their own order, and other values from the largest down."""
        trials = sums[1, :-1]
        order = np.argsort(-trials, kind="stable") if self.field.is_text else range(len(trials))
        labels = [*self.labels, OTHER_LABEL]
        return [_figures(labels[at], sums[:, at]) for at in [*order, -1] if sums[1, at]]


def _figures(label: str, sums: Array) -> Figures:
    rows, trials, loss, predicted, clicks = sums[:5].tolist()
    return {
        "value": label,
        "rows": int(rows),
        "impressions": trials,
        "clicks": clicks,
        "predicted_clicks": predicted,
        "log_loss": loss / trials,
        **Ratio(sums[3:]).estimate().entries("calibration"),
    }


def _text_slicing(field: Field, sample: Any) -> Slicing:
    def texts_and_rows(column: Any) -> tuple[Texts, Array]:
        texts = texts_of(field, column)
        return texts.items() if field.kind is Kind.LIST else (texts, np.arange(len(column)))

    def keys(column: Any) -> tuple[Array, Array]:
        texts, rows = texts_and_rows(column)
        return texts.codes(), rows

    texts, _ = texts_and_rows(sample)
    codes, firsts = _commonest(texts.codes())
    letters, lengths = texts.take(firsts).packed()
    labels = [text.tobytes().decode() for text in np.split(letters, lengths.cumsum())[:-1]]
    return Slicing(field, codes, [label or MISSING_LABEL for label in labels], keys)


def _number_slicing(field: Field, sample: Array) -> Slicing:
    key_of, label_of = _number_keys(field, sample)

    def keys(numbers: Array) -> tuple[Array, Array]:
        found = np.where(np.isnan(numbers), np.inf, key_of(np.nan_to_num(numbers)))
        return found, np.arange(len(numbers))

    known, _ = _commonest(keys(sample)[0])
    labels = [MISSING_LABEL if key == np.inf else label_of(key) for key in known]
    return Slicing(field, known, labels, keys)


def _number_keys(field: Field, sample: Array) -> tuple[Callable[..., Any], Callable[..., str]]:
    """How numbers become keys, and how a key reads."""
    if field.kind is Kind.TIME:
        return lambda times: times // DAY, lambda day: str(np.datetime64(int(day), "D"))
    if len(np.unique(sample)) <= FEW_NUMBERS:
        return np.asarray, "{:.15g}".format
    factor = Factor(field.name, field, View.BINS, edges=quantile_edges(sample, NUMBER_BINS))
    bins = partial(np.searchsorted, factor.edges, side="right")
    return bins, lambda number: code_label(factor, int(number) + 1)


def _commonest(keys: Array) -> tuple[Array, Array]:
    """The commonest keys, sorted, and where each first occurs."""
    distinct, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
    kept = np.sort(np.argsort(-counts, kind="stable")[:MOST_VALUES])
    return distinct[kept], firsts[kept]
