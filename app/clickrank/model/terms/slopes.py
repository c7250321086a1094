"""A plain number times its slope. The weight of a missing one is a look-up."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from clickrank.compiled import Array, kernel
from clickrank.model.terms.base import Adder, Parameters

SLOPE = np.dtype([("term", "i8"), ("field", "i8"), ("slope", "f8"), ("default", "f8")])
LARGEST_SHARE = 1e100
"""Bounds a number's share of the log-odds, so that two shares never add up to NaN."""


class Slopes:
    def __init__(self, model: Parameters) -> None:
        encoder = model.encoder
        self._slopes = np.zeros(len(model.slopes), SLOPE)
        for at, (factor, slope) in enumerate(zip(encoder.linear, model.slopes, strict=True)):
            term, field = encoder.term_factors.index([factor]), encoder.field_number(factor)
            self._slopes[at] = term, field, slope, factor.field.default or 0

    def adder(self, terms: Sequence[int], varies: Array) -> Adder | None:
        slopes = self._slopes[np.isin(self._slopes["term"], terms)]
        return partial(_add, slopes, varies) if len(slopes) else None


@kernel
def _add(
    slopes: Array,
    varies: Array,
    context: Array,
    values: Array,
    _items: Array,
    _draw: int,
    sums: Array,
    _unseen: Array,
) -> None:
    for term in slopes:
        field, line = term["field"], term["term"] if len(sums) > 1 else 0
        for row in range(sums.shape[1]):
            cell = values[field, row] if varies[field] else context[field, 0]
            number = np.uint64(cell).view(np.float64)
            share = term["slope"] * (term["default"] if np.isnan(number) else number)
            sums[line, row] += max(min(share, LARGEST_SHARE), -LARGEST_SHARE)
