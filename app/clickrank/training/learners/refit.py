"""After a pass of FTRL, the weights that many rows have are fitted again, for the log as a whole.

In a stream they follow the latest rows, and cannot share a curve. The whole log's gradient is

    Xᵀ (t p(w) - c)  =  Xᵀ t (p(w) - q)  +  Xᵀ (t q - c)

where q is what the stream predicted for each row. The pass has summed the last part exactly. The
first holds no clicks and is small, so a sample of the rows gives it with little noise.
"""

from dataclasses import dataclass, replace

import numpy as np

from clickrank.compiled import Array
from clickrank.features.encoder import Encoder
from clickrank.solvers import Settings, solve
from clickrank.solvers.chunks import Chunk, log_odds
from clickrank.solvers.likelihood import LocalRows
from clickrank.solvers.objective import Objective
from clickrank.training.curves import bin_count, total_penalties
from clickrank.training.learners.priors import Prior, SharedPriors
from clickrank.training.learners.vocabulary import Features

COMMON_ROWS = 30
"""A weight is fitted again if so many of the sample's rows have it."""
TRUST_ROWS = 10
"""The stream's weight counts as so many of the sample's rows, against that sample's noise."""
FIXED = 1e15
"""A penalty that holds a parameter at its center."""
SETTINGS = Settings(tolerance=2e-3)


@dataclass(frozen=True)
class Pass:
    """What a stream leaves behind."""

    features: Features
    weights: Array
    residuals: Array
    """Xᵀ (t q - c), over all the rows."""
    sample: Chunk
    """With t q for its clicks."""


def refitted(stream: Pass, encoder: Encoder, l1: float, prior: Prior | None) -> Array:
    """All the weights. A resumed fit has a `prior`, which takes the place of the curves."""
    common = _common(stream, l1)
    rows = LocalRows([_narrowed(stream, common)], len(common) + 1)
    places = np.append(0, common)  # Place 1 is for the slope of the other weights' sum.
    features, start = stream.features.take(places), stream.weights[places]
    l1s = np.where(places > 0, l1, 0.0)
    l2, center = np.append(total_penalties(encoder.recipe), 0)[features.terms], 0 * start
    if prior:
        l2 = l2 + prior.information[places]
        center = Prior(prior.weights[places], prior.information[places]).center(l2, l1s)
    curved, basis = [] if prior else _terms_with_bin_curves(encoder), None
    if curved:
        on_curve = np.isin(features.terms, curved)
        l2[on_curve] = np.array(encoder.recipe.penalties)[features.terms[on_curve]]
        start[on_curve] = 0
    trust = TRUST_ROWS * _information_per_row(stream.sample)
    pulls, l2 = l2 * center + trust * start, l2 + trust
    residuals = stream.residuals[places]
    if curved:
        shared = SharedPriors(encoder, features, curved)
        basis, l2 = shared.basis(), np.append(l2, shared.penalties + trust)
        pulls, l1s, start = (np.pad(a, (0, len(shared.penalties))) for a in (pulls, l1s, start))
        residuals = basis.T @ residuals
    center = (pulls - residuals) / l2  # A linear term only moves a parabola.
    l2[1], center[1], start[1] = FIXED, 1, 1
    objective = Objective(rows, l2, l1s, basis, center)
    weights = stream.weights.copy()
    weights[common] = np.delete(objective.weights(solve(objective, SETTINGS, start).parameters), 1)
    return weights


def _common(stream: Pass, l1: float) -> Array:
    """The intercept, and the weights that the sample has often. What L1 left at zero stays so."""
    is_common = np.bincount(stream.sample.columns, minlength=len(stream.weights)) >= COMMON_ROWS
    if l1:
        is_common &= stream.weights != 0
    is_common[0] = True
    return np.flatnonzero(is_common)


def _narrowed(stream: Pass, common: Array) -> Chunk:
    """The sample with only the common weights' columns, and the sum of the rest as a number."""
    sample, others = stream.sample, stream.weights.copy()
    others[common] = 0
    places = np.zeros(len(others), np.uint32)
    places[common] = np.arange(1, len(common) + 1)
    columns = places[sample.columns]
    kept = np.flatnonzero(columns)
    starts, sums = np.searchsorted(kept, sample.starts), log_odds(sample, others)
    values = sample.values[kept] if len(sample.values) else sample.values
    return replace(sample, starts=starts, columns=columns[kept], dense=sums[:, None], values=values)


def _terms_with_bin_curves(encoder: Encoder) -> list[int]:
    terms = zip(encoder.recipe.terms, encoder.term_factors, strict=True)
    return [
        number
        for number, (term, factors) in enumerate(terms)
        if term.shared_penalty is not None and bin_count(factors)
    ]


def _information_per_row(sample: Chunk) -> float:
    return float(np.mean(sample.clicks * (1 - sample.clicks / sample.trials)))
