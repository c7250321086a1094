"""One row's log-odds, split into its terms' shares."""

from typing import NamedTuple

from clickrank.columns import ITEM_SEPARATOR, canonical
from clickrank.features.encoder import Cells
from clickrank.features.labels import CROSS_SIGN, MISSING_LABEL, code_label
from clickrank.features.recipe import Factor, View
from clickrank.features.records import Record
from clickrank.model.model import Scorer


class Share(NamedTuple):
    term: str
    value: str
    contribution: float
    seen: bool
    """False if any of it is the term's weight for unseen values."""


def shares(scorer: Scorer, row: Cells, record: Record) -> list[Share]:
    """Each term's share, largest first. `record` is the row as it was sent."""
    labels = _labels(scorer, row, record)
    contributions, seen = (column[:, 0].tolist() for column in scorer.contributions(row))
    found = [
        Share(
            ":".join(factor.label for factor in factors),
            CROSS_SIGN.join(labels[factor.name] for factor in factors),
            contributions[term],
            seen[term],
        )
        for term, factors in enumerate(scorer.encoder.term_factors)
    ]
    return sorted(found, key=lambda share: -abs(share.contribution))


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
