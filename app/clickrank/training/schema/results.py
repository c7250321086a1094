"""A report's results, such as cost and reach: they are known only once the ads have been shown."""

import re
from collections.abc import Mapping
from itertools import permutations

import numpy as np

from clickrank.columns import Kind
from clickrank.compiled import Array
from clickrank.logs.sniffing.labels import CLICK_COUNTS, IMPRESSIONS, named_like
from clickrank.training.schema.column_stats import FEW_WORDS, ColumnStats
from clickrank.training.schema.roles import is_named_like_an_id

RESULT_NAME = re.compile(
    r"\b(costs?|spen[dt]|e?cp[acmvil]|v?ctr|cvr|roas|roi|acos|conv|conversions?|sales|revenue"
    r"|purchases?|orders|units|installs?|leads?|results?|reach|frequency|views?|viewable|plays"
    r"|played|watch(es|ed)?|clicks?|impressions|interactions?|engagements?|likes|reactions"
    r"|comments|shares|saves|follows|sessions|visits|bounces?|profit|earnings|carts?|checkouts?"
    r"|sign ?ups|registrations|downloads|calls|co[uû]ts?|cost[eo]s?|custos?|gastos?|ventes|ventas"
    r"|vendas|portée|alcance|clics|cliques)\b"
    r"|kosten|umsatz|ausgaben|reichweite|klick|conversi[oó]n|conversõ|konver|расход|стоимост"
    r"|конверс|охват|费用|費用|花费|消费|消耗|转化|轉換|销售|点击|コンバージョン|クリック|売上|비용|전환"
)
SETTING_NAME = re.compile(
    r"\b(max|maximum|target|bid|budget|cap|goal|window|share|expected|predicted"
    r"|past|prev|previous|prior|hist|historical|last)\b"
)
"""Known beforehand, though named after a result."""
FEWEST_ROWS, FEW_LEVELS = 12, 5
IN_STEP, LOOSELY_IN_STEP = 0.8, 0.35
"""Rank correlations."""
MOST_DIVIDED, DIVIDED_ROWS = 12, 1000


def results_among(stats: Mapping[str, ColumnStats], clicks: Array, trials: Array) -> set[str]:
    """The columns that are named like results, grow with the counts, or are ratios of such."""
    columns = {name: each for name, each in stats.items() if not is_named_like_an_id(name)}
    named = {name for name, each in columns.items() if _is_named(name) and _holds_figures(each)}
    numbers = {name: each.values for name, each in columns.items() if each.kind is Kind.NUMBER}
    amounts = [name for name, values in numbers.items() if _grows(values, clicks, trials)]
    operands = [clicks, trials, *(numbers[name] for name in amounts[:MOST_DIVIDED])]
    ratios = {name for name, values in numbers.items() if _is_ratio(values, operands)}
    return {*named, *amounts, *ratios}


def _is_named(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()
    is_result = RESULT_NAME.search(words) or named_like([name], (*IMPRESSIONS, *CLICK_COUNTS))
    return bool(is_result and not SETTING_NAME.search(words))


def _holds_figures(stats: ColumnStats) -> bool:
    """Numbers, even with a unit such as `12,50 zł`; unlike the words of a `Sales region`."""
    if not stats.is_text or not stats.distinct:
        return stats.kind is Kind.NUMBER
    texts = map(stats.text, stats.levels[0][:FEW_WORDS])
    figures = [bool(re.fullmatch(r"(\D{0,3}\W)?\d[\d\W]*\D{0,4}", text)) for text in texts]
    return bool(np.mean(figures) > 0.5)


def _grows(values: Array, clicks: Array, trials: Array) -> bool:
    """In step with either count or, like rare conversions, loosely so and never without clicks."""
    present = ~np.isnan(values)
    values, clicks, trials = values[present], clicks[present], trials[present]
    if len(values) < FEWEST_ROWS or values.min() < 0 or (levels := len(np.unique(values))) < 3:
        return False
    with_clicks, with_trials = _correlation(values, clicks), _correlation(values, trials)
    if with_trials < max(LOOSELY_IN_STEP, 3 / np.sqrt(len(values))):
        return False  # A good feature grows with the clicks too, but not with the impressions.
    if levels > FEW_LEVELS and max(with_clicks, with_trials) > IN_STEP:
        return True
    return bool((values == 0).any() and not values[clicks == 0].any())


def _correlation(first: Array, second: Array) -> float:
    """Spearman's."""
    x, y = _centred_ranks(first), _centred_ranks(second)
    return float((x * y).sum() / max(np.sqrt((x * x).sum() * (y * y).sum()), 1e-9))


def _centred_ranks(values: Array) -> Array:
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[which] - len(values) / 2)


def _is_ratio(values: Array, operands: list[Array]) -> bool:
    """Of two operands, but for rounding: as it is, in percent or per thousand."""
    rows = np.flatnonzero(values > 0)[:DIVIDED_ROWS]
    if len(np.unique(values[rows])) <= FEW_LEVELS:
        return False
    for above, below in permutations(operands, 2):
        with np.errstate(all="ignore"):
            units = values[rows] * below[rows] / above[rows]
        if any((abs(units / unit - 1) < 0.03).mean() > 0.8 for unit in (1, 100, 1000)):
            return True
    return False
