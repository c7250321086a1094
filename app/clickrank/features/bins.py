"""Where to cut a number into bins."""

import numpy as np

from clickrank.compiled import Array


def quantile_edges(numbers: Array, bins: int, weights: Array | None = None) -> tuple[float, ...]:
    """Edges of at most `bins` bins of about equal weight. A frequent value gets a bin to itself.

    Edges lie between the values seen, so that a value's last digit never decides its bin.
    """
    present = ~np.isnan(numbers)
    values, mass = _masses(numbers[present], None if weights is None else weights[present])
    if len(values) <= bins:
        gaps = np.arange(len(values) - 1)
    else:
        running = np.cumsum(np.minimum(mass, _fair_share(mass, bins)))
        cuts = np.searchsorted(running, running[-1] * (np.arange(1, bins) / bins - 1e-9))
        gaps = np.unique(cuts[cuts < len(values) - 1])
    return tuple(_between(float(values[gap]), float(values[gap + 1])) for gap in gaps)


def _masses(numbers: Array, weights: Array | None) -> tuple[Array, Array]:
    if weights is None or not len(weights) or weights.min() == weights.max():
        return np.unique(numbers, return_counts=True)
    values, which = np.unique(numbers[weights > 0], return_inverse=True)
    return values, np.bincount(which, weights[weights > 0])


def _fair_share(mass: Array, bins: int) -> float:
    """The weight of one bin, once each value that outweighs a bin has one to itself."""
    heaviest = np.sort(mass)[::-1][: bins - 1]
    rest = mass.sum() - np.concatenate([[0], np.cumsum(heaviest)])
    return float(np.min(rest / np.arange(bins, 0, -1)))


def _between(low: float, high: float) -> float:
    """A short number near the middle."""
    middle = low / 2 + high / 2
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    edge = next(edge for edge in rounded if abs(edge - middle) <= high / 8 - low / 8)
    return edge if low < edge else high
