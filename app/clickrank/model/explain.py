"""A row's log-odds, split into its terms' shares."""

from collections.abc import Sequence
from typing import NamedTuple

from clickrank.columns import ITEM_SEPARATOR, Kind, canonical
from clickrank.features.encoder import Cells
from clickrank.features.factors import Factor, Part, View
from clickrank.features.hashing import MISSING
from clickrank.features.labels import CROSS_SIGN, MISSING_LABEL, code_label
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
    return shares_of_rows(scorer, row, [record])[0]


def shares_of_rows(scorer: Scorer, cells: Cells, records: Sequence[Record]) -> list[list[Share]]:
    """The shares of each row, from one scoring call. `records[i]` has the raw text of row `i`.

    Of two spellings of one name in a record, the later counts.
    """
    encoder, low_rank = scorer.encoder, scorer.recipe.low_rank
    names = [":".join(factor.label for factor in factors) for factors in encoder.term_factors]
    names += [NAME] if low_rank else []
    columns = (
        by_term.T.tolist() for by_term in (encoder.codes(cells), *scorer.contributions(cells))
    )
    return [
        sorted(
            map(Share, names, _values(scorer, codes, record), contributions, seen),
            key=lambda share: -abs(share.contribution),
        )
        for record, codes, contributions, seen in zip(records, *columns, strict=True)
    ]


def _values(scorer: Scorer, codes: list[int], record: Record) -> list[str]:
    """What each term read in one row."""
    encoder, low_rank = scorer.encoder, scorer.recipe.low_rank
    texts = {canonical(name): text.decode() for name, text in record.items()}
    labels = {
        factor.name: _label(factor, code, texts.get(canonical(factor.field.name), ""))
        for factor, code in zip(encoder.factors, codes, strict=True)
    }
    values = [CROSS_SIGN.join(labels[f.name] for f in factors) for factors in encoder.term_factors]
    return [*values, sides_label(low_rank)] if low_rank else values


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
