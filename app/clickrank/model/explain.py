"""One row's log-odds, split into its terms' shares."""

from typing import NamedTuple

import numpy as np

from clickrank.columns import ITEM_SEPARATOR, canonical
from clickrank.compiled import read_only
from clickrank.features.encoder import Cells
from clickrank.features.labels import CROSS_SIGN, MISSING_LABEL, code_label
from clickrank.features.recipe import Factor, View
from clickrank.features.records import Record
from clickrank.model.model import Scorer
from clickrank.model.scoring import add_weights
from clickrank.model.steps import LARGEST_SHARE


class Share(NamedTuple):
    term: str
    value: str
    contribution: float
    seen: bool
    """False if any of it is the term's weight for unseen values."""


def shares(scorer: Scorer, row: Cells, record: Record) -> list[Share]:
    """Each term's share, largest first. `record` is the row as it was sent."""
    encoder, count = scorer.encoder, len(scorer.unseen)
    _, keys, terms = encoder.keys(row)
    sums, misses = np.zeros(count), np.zeros(count, np.int64)
    starts = np.searchsorted(terms, np.arange(count + 1))  # Makes a "row" of each term's keys.
    add_weights(starts, keys, terms, read_only(scorer.table), scorer.unseen, sums, misses)
    labels, products = _labels(scorer, row, record), _products(scorer, row)
    found = [
        Share(
            term=":".join(factor.label for factor in factors),
            value=CROSS_SIGN.join(labels[factor.name] for factor in factors),
            contribution=total + products.get(factors[0].name, 0.0),
            seen=missed == 0,
        )
        for factors, total, missed in zip(
            encoder.term_factors, sums.tolist(), misses.tolist(), strict=True
        )
    ]
    return sorted(found, key=lambda share: -abs(share.contribution))


def _products(scorer: Scorer, row: Cells) -> dict[str, float]:
    """Each plain number times its slope."""
    numbers = scorer.encoder.numbers(row)[0].tolist()
    parts = zip(scorer.encoder.linear, numbers, scorer.slopes.tolist(), strict=True)
    return {f.name: max(min(x * slope, LARGEST_SHARE), -LARGEST_SHARE) for f, x, slope in parts}


def _labels(scorer: Scorer, row: Cells, record: Record) -> dict[str, str]:
    texts = {canonical(name): text.decode() for name, text in record.items()}
    codes = scorer.encoder.codes(row)[:, 0].tolist()
    return {
        factor.name: _label(factor, code, texts.get(canonical(factor.field.name), ""))
        for factor, code in zip(scorer.encoder.factors, codes, strict=True)
    }


def _label(factor: Factor, code: int, text: str) -> str:
    if factor.view not in (View.CATEGORY, View.LIST, View.LINEAR):
        return code_label(factor, code)
    sent = ", ".join(filter(None, map(str.strip, text.split(ITEM_SEPARATOR))))
    default = factor.field.default if factor.view is View.CATEGORY else None
    return sent or str(default or MISSING_LABEL)
