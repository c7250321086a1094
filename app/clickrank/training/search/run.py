"""One search, on one split into folds: tune, add the best crosses, and tune again."""

import math
from dataclasses import dataclass

import numpy as np

from clickrank.compiled import Array
from clickrank.features.recipe import Term, View
from clickrank.logs import Batch
from clickrank.training.curves import bin_curve, frequency_curve, frequency_levels
from clickrank.training.search.candidates import CandidateFactors
from clickrank.training.search.crosses import Crosses
from clickrank.training.search.folds import MANY_KEYS, Folds
from clickrank.training.search.groups import Groups
from clickrank.training.search.terms import Curve, FoldTerm, Penalty

ROUNDS, CROSSES_A_ROUND = 6, 8
FIRST_SWEEPS, SWEEPS_A_ROUND, LAST_SWEEPS = 10, 4, 10
FIRST_PENALTY, FIRST_BIN_CURVE_PENALTY, FIRST_FREQUENCY_PENALTY = 10.0, 20.0, 100.0
STIFFENING = 5
"""A new cross starts at this many times its best-looking penalty, as do bins that have a curve."""
LEAST_WORTH = 0.3
"""A term that explains less log-likelihood than this is dropped."""
LEAST_GAIN = 7
"""In held-out log-likelihood. The best of a few hundred useless crosses gains about this much."""
LUCK_A_TERM = 0.75
"""The held-out log-likelihood that a useless field wins by having its penalty tuned."""
MANY_FIELDS, SCREEN = 40, 1.3
"""The k-th best of n useless fields gains about log(n / k): the bar is a multiple of that."""
LEAST_SHARE = 1e-4
"""Of the loss. A cross that gains less is not worth its time in serving."""


@dataclass(frozen=True)
class Result:
    terms: list[Term]
    worths: list[float]
    """Of each term: see `FoldTerm.worth`."""
    offset: float
    gain: float
    """In held-out log-likelihood, over the base rate, less what so many terms win by luck."""


def run(offers: CandidateFactors, sample: Batch, fold_of_row: Array) -> Result:
    folds = Folds(sample.clicks, sample.trials, fold_of_row)
    base_loss, base_dispersion = folds.loss, folds.dispersion
    for factors in _screened(offers, folds):
        folds.add(_block(offers, factors, offers.groups(factors), FIRST_PENALTY))
    _tune(folds, offers, FIRST_SWEEPS)
    crosses = Crosses(offers, folds)
    for _ in range(ROUNDS):
        before = len(folds.blocks)
        least = max(_least_gain(offers), LEAST_SHARE * folds.loss / folds.dispersion)
        for cross, groups, penalty in crosses.best(CROSSES_A_ROUND, least):
            folds.add(_block(offers, cross, groups, STIFFENING * penalty))
            folds.approximate()
        if len(folds.blocks) == before:
            break
        _tune(folds, offers, SWEEPS_A_ROUND)
    _tune(folds, offers, LAST_SWEEPS)
    terms, worths = list(map(_term, folds.blocks)), [block.worth for block in folds.blocks]
    luck = sum(LUCK_A_TERM if t.factors in offers.first_terms else LEAST_GAIN for t in terms)
    return Result(terms, worths, folds.offset, (base_loss - folds.loss) / base_dispersion - luck)


def _least_gain(offers: CandidateFactors) -> float:
    """Many fields make many more useless crosses, the best of which gains more."""
    fields = len(offers.recipe.fields)
    return LEAST_GAIN + (math.log(fields) if fields > MANY_FIELDS else 0)


def _screened(offers: CandidateFactors, folds: Folds) -> list[tuple[str, ...]]:
    """The first terms. Of many fields, only those that stand out from as many useless ones.

    Otherwise hundreds of penalties would be tuned to noise. The rest can still be picked later.
    """
    if len(offers.recipe.fields) <= MANY_FIELDS:
        return offers.first_terms
    gains: dict[str, float] = {}
    for offer in offers.by_name.values():
        name = offer.factor.field.name
        gains[name] = max(folds.gain(offer.groups)[0], gains.get(name, 0))
    ranked = sorted(gains, key=gains.__getitem__, reverse=True)
    bars = SCREEN * np.log(len(ranked) / np.arange(1, len(ranked) + 1))
    passing = np.flatnonzero(np.array([gains[name] for name in ranked]) > bars + 0.5)
    kept = set(ranked[: passing.max(initial=-1) + 1])
    return [
        factors
        for factors in offers.first_terms
        if factors in offers.kept_terms or offers.by_name[factors[0]].factor.field.name in kept
    ]


def _tune(folds: Folds, offers: CandidateFactors, sweeps: int) -> None:
    folds.approximate()
    folds.sweep(tune=False)
    for _ in range(sweeps):
        folds.sweep(tune=True)
    for block in list(folds.blocks):
        if block.worth < LEAST_WORTH and block.factors not in offers.kept_terms:
            folds.remove(block)
    folds.approximate()


def _block(
    offers: CandidateFactors, factors: tuple[str, ...], groups: Groups, penalty: float
) -> FoldTerm:
    offer, curve = offers.by_name[factors[0]], None
    if len(factors) == 1 and offer.factor.view is View.BINS:
        if (bins := len(offer.factor.edges) + 1) > 2:
            curve = Curve(offer.bins, bin_curve(bins), Penalty(FIRST_BIN_CURVE_PENALTY))
            penalty *= STIFFENING
    elif groups.size > MANY_KEYS:
        levels = frequency_levels(groups.counts - 1)
        curve = Curve(levels, frequency_curve(), Penalty(FIRST_FREQUENCY_PENALTY))
    return FoldTerm(factors, groups, penalty, curve)


def _term(block: FoldTerm) -> Term:
    shared = block.curve.penalty.value if block.curve else None
    return Term(factors=block.factors, penalty=block.penalty.value, shared_penalty=shared)
