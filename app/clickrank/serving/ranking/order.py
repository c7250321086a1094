"""Putting scores in order."""

import numpy as np

from clickrank.compiled import Array, kernel

FEW = 32


def best_first(scores: Array, count: int) -> Array:
    """The places of the `count` highest scores. Equal scores keep their order."""
    count = min(count, len(scores))
    return _few_best(scores, count) if count <= FEW else (-scores).argsort(kind="stable")[:count]


@kernel
def _few_best(scores: Array, count: int) -> Array:
    """An insertion sort that keeps only the first `count`: most scores cost one comparison."""
    best = np.empty(count, np.int64)
    for place in range(len(scores)):
        at = min(place, count)
        while at > 0 and scores[best[at - 1]] < scores[place]:
            if at < count:
                best[at] = best[at - 1]
            at -= 1
        if at < count:
            best[at] = place
    return best
