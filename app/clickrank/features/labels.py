"""How the codes of numbers and times read."""

import numpy as np

from clickrank.features.factors import Factor, View
from clickrank.features.hashing import MISSING

MISSING_LABEL = "(missing)"
UNSEEN_LABEL = "(unseen)"
CROSS_SIGN = " \N{MULTIPLICATION SIGN} "
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def code_label(factor: Factor, code: int) -> str:
    """The readable value of a factor that is not text."""
    if code == MISSING:
        return MISSING_LABEL
    if factor.view is View.LIST:
        return f"dimension {code}"
    if factor.view is View.EXACT:
        return _number(float((~np.uint64(code)).view(float)))
    if factor.view is View.HOUR:
        return f"{code - 1:02}:00"
    if factor.view is View.WEEKDAY:
        return WEEKDAYS[code - 1]
    return _bin_label(factor.edges, code - 1)


def _bin_label(edges: tuple[float, ...], number: int) -> str:
    if not edges:
        return "any"
    if number == 0:
        return f"< {_number(edges[0])}"
    if number == len(edges):
        return f">= {_number(edges[-1])}"
    return f"{_number(edges[number - 1])} to {_number(edges[number])}"


def _number(value: float) -> str:
    return repr(value).removesuffix(".0")
