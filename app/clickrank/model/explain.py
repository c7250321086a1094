"""One row's log-odds, split into its terms' shares."""

from typing import NamedTuple

from clickrank.columns import ITEM_SEPARATOR, Kind, canonical
from clickrank.features.encoder import Cells
from clickrank.features.hashing import MISSING
from clickrank.features.labels import CROSS_SIGN, MISSING_LABEL, code_label
from clickrank.features.recipe import Factor, Part, View
from clickrank.features.records import Record
from clickrank.model.embedding import NAME, sides_label
from clickrank.model.model import Scorer
from clickrank.values.categories import joined_list

LONGEST_TEXT = 200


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
    if term := scorer.recipe.low_rank:
        found.append(Share(NAME, sides_label(term), contributions[-1], seen[-1]))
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
    if factor.field.has_items and code == MISSING:
        return MISSING_LABEL
    sent = _as_sent(factor, text)
    default = factor.field.default if factor.view is View.CATEGORY else None
    return sent or str(default or MISSING_LABEL)


def _as_sent(factor: Factor, text: str) -> str:
    """What the factor reads of this value, at a length that suits a reply."""
    field = factor.field
    if field.kind is Kind.VECTOR:
        return f"({field.length} numbers)"
    if field.kind is Kind.LIST:
        text = joined_list(text, field.separator)
    items = list(filter(None, map(str.strip, text.split(ITEM_SEPARATOR))))
    sent = ", ".join(items[-1:] if factor.part is Part.LAST else items)
    is_long = field.kind is Kind.TEXT and len(sent) > LONGEST_TEXT
    return sent[:LONGEST_TEXT] + "..." if is_long else sent
