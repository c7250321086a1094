"""How labels are spelled, and what their columns are called."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.columns import canonical
from clickrank.values.cells import Floats, as_floats, decoded, distinct, is_numeric, matches
from clickrank.values.integers import plain_integers
from clickrank.values.numbers import numbers_of

YES, NO = "(?i:true|yes|t|y)", "(?i:false|no|f|n)"
EVENT_LABEL = r"(is|was|has|did|ad)?(click(ed)?|clk)(onad|ad|flag)?|label"
CLICK_COUNTS = (
    r"clicks|klicks?|clics?|cliques|klikken|kliknięcia|kliknutí|klikk|klikkaukset|t\u0131klamalar"
    r"|клики|кліки|[点點][击擊](次?[数數]|量)?|クリック数?|클릭수?",
    r"(inline)?linkclicks|linkklicks|clicssurunlien|clicsenelenlace|cliquesnolink",
    r"(total|ad|num|n|sum|metrics)clicks|clicks?(all|total|count|cnt|destination)|taps|swipeups",
)
IMPRESSIONS = (
    r"impr|imps|impress(ions|ionen|ioni|ões)|impresiones|vertoningen|weergaven|wyświetlenia"
    r"|zobrazení|exponeringar|visninger|näyttökerrat|gösterim(ler)?|показы|покази"
    r"|(展示|展现|曝光)(次?[数數]|量)?|表示回数|インプレッション数?|노출수?",
    r"(total|ad|num|n|sum|metrics|paid|served)(impressions|imps)|imp(ression)?s?(total|count|cnt)"
    r"|impression|imp",
    r"(ad)?views|shows|displays|exposures|aufrufe|einblendungen|affichages",
)
LABEL_NAMES = (EVENT_LABEL, *CLICK_COUNTS)
"""Names without their punctuation, the likelier first."""


def bare(name: str) -> str:
    return re.sub(r"[-_ ?.()]", "", canonical(name))


def named_like(names: Iterable[str], patterns: Sequence[str]) -> str | None:
    """The name that fits the earliest pattern."""
    spelled = {bare(name): name for name in names}
    fits = (spelled[key] for each in patterns for key in spelled if re.fullmatch(each, key))
    return next(fits, None)


def label_values(cells: pa.Array) -> Floats:
    """Each cell's number, with 1 for yes and 0 for no; NaN for anything else."""
    cells = decoded(cells)
    if is_numeric(cells.type) or pa.types.is_boolean(cells.type):
        return as_floats(cells)
    if (plain := plain_integers(cells)) is not None:
        return plain
    texts, indices = distinct(cells)
    numbers = numbers_of(pc.replace_substring_regex(texts, r",(\d\d?)$", r".\1"), ".")
    return np.asarray(
        np.select([matches(texts, YES), matches(texts, NO)], [1, 0], numbers)[indices]
    )
