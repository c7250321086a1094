"""One search, on one split into folds: tune, add the best crosses, and tune again."""

import math
from dataclasses import dataclass

import numpy as np

from clickrank.compiled import Array
from clickrank.features.factors import View
from clickrank.features.recipe import Term
from clickrank.logs import Batch
from clickrank.training.curves import bin_curve, frequency_curve, frequency_levels
from clickrank.training.search.candidates import CandidateFactors
from clickrank.training.search.crosses import Crosses
from clickrank.training.search.folds import Folds, counts_by_fold
from clickrank.training.search.groups import Groups
from clickrank.training.search.lanes import FOLDS
from clickrank.training.search.sample import is_binary
from clickrank.training.search.settings import SEARCH
from clickrank.training.search.splits import Split
from clickrank.training.search.terms import Curve, FoldTerm, Penalty


@dataclass(frozen=True)
class Result:
    terms: list[Term]
    worths: list[float]
    """Of each term: see `FoldTerm.worth`."""
    offset: float
    gain: float
    """In held-out log-likelihood, over the base rate, less what so many terms win by luck."""


def run(candidates: CandidateFactors, sample: Batch, split: Split) -> Result:
    folds = Folds(sample.clicks, sample.trials, split)
    base_loss, base_dispersion = folds.loss, folds.dispersion
    for factors in _screened(candidates, folds):
        groups = candidates.groups(factors)
        penalty = SEARCH.first_penalty * groups.square**0.5
        folds.add(_fold_term(candidates, split, factors, groups, penalty))
    _tune(folds, candidates, SEARCH.first_sweeps)
    crosses = Crosses(candidates, folds)
    for number in range(1, SEARCH.rounds + 1):
        before = len(folds.terms)
        least = max(_least_gain(candidates), SEARCH.least_share * folds.loss / folds.dispersion)
        for cross, groups, penalty in crosses.best(SEARCH.crosses_a_round, least):
            folds.add(_fold_term(candidates, split, cross, groups, SEARCH.stiffening * penalty))
            folds.approximate()
        if len(folds.terms) > before:
            _tune(folds, candidates, SEARCH.sweeps_a_round)
        elif number >= SEARCH.patient_rounds or not crosses.untried_pairs():
            break
    _tune(folds, candidates, SEARCH.last_sweeps)
    terms, worths = list(map(_recipe_term, folds.terms)), [term.worth for term in folds.terms]
    given = sum(term.factors in candidates.first_terms for term in terms)
    luck = SEARCH.luck_a_term * given + SEARCH.least_gain * (len(terms) - given)
    # Going forward the offset is mostly drift, and with aggregated rows it is that of new values.
    offset = folds.offset if is_binary(sample) and not split.is_forward else 0.0
    if (finest := candidates.finest) and not split.is_forward:
        lacking = folds.offset_of_new(candidates.groups(finest))
        terms = [
            t.model_copy(update={"unseen_offset": lacking}) if t.factors == finest else t
            for t in terms
        ]
    return Result(terms, worths, offset, (base_loss - folds.loss) / base_dispersion - luck)


def _least_gain(candidates: CandidateFactors) -> float:
    """Many fields make many more useless crosses, the best of which gains more."""
    fields = len(candidates.recipe.fields)
    return SEARCH.least_gain + (math.log(fields) if fields > SEARCH.many_fields else 0)


def _screened(candidates: CandidateFactors, folds: Folds) -> list[tuple[str, ...]]:
    """The first terms. Of many fields, only those that stand out from as many useless ones.

    Otherwise hundreds of penalties would be tuned to noise. The rest can still be picked later.
    """
    if len(candidates.recipe.fields) <= SEARCH.many_fields:
        return candidates.first_terms
    gains: dict[str, float] = {}
    for candidate in candidates.by_name.values():
        name = candidate.factor.field.name
        gains[name] = max(folds.gain(candidate.groups).gain, gains.get(name, 0))
    ranked = sorted(gains, key=gains.__getitem__, reverse=True)
    bars = SEARCH.screen * np.log(len(ranked) / np.arange(1, len(ranked) + 1))
    passing = np.flatnonzero(np.array([gains[name] for name in ranked]) > bars + 0.5)
    kept = set(ranked[: passing.max(initial=-1) + 1])
    return [
        factors
        for factors in candidates.first_terms
        if factors in candidates.kept_terms
        or candidates.by_name[factors[0]].factor.field.name in kept
    ]


def _tune(folds: Folds, candidates: CandidateFactors, sweeps: int) -> None:
    folds.approximate()
    folds.sweep(tune=False)
    for _ in range(sweeps):
        folds.sweep(tune=True)
    for term in list(folds.terms):
        if term.worth < SEARCH.least_worth and term.factors not in candidates.kept_terms:
            folds.remove(term)
    folds.approximate()


def _fold_term(
    candidates: CandidateFactors,
    split: Split,
    factors: tuple[str, ...],
    groups: Groups,
    penalty: float,
) -> FoldTerm:
    candidate, curve = candidates.by_name[factors[0]], None
    # Going forward, where few keys are rare, a rare one is merely one that began late. Where rows
    # come in runs, a key's count is the length of its run, and a new run is not a short one.
    rarity_tells = split.is_random or (split.is_forward and groups.has_rare_keys)
    if len(factors) == 1 and candidate.factor.view is View.BINS:
        if (bins := len(candidate.factor.edges) + 1) > 2:
            first = Penalty(SEARCH.first_bin_curve_penalty)
            curve = Curve(candidate.bins, bin_curve(bins)[None], first)
            penalty *= SEARCH.stiffening
    elif groups.size > SEARCH.many_keys and not groups.is_list and rarity_tells:
        curve = Curve(*_by_frequency(groups, split), Penalty(SEARCH.first_frequency_penalty))
    return FoldTerm(factors, groups, penalty, curve)


def _by_frequency(groups: Groups, split: Split) -> tuple[Array, Array]:
    """The keys' levels and their basis. Unless it is random, a fold counts only its own rows."""
    if split.is_random:
        return frequency_levels(groups.counts - 1), frequency_curve()[None]
    by_fold = frequency_levels(counts_by_fold(groups, split) - 1).astype(np.uint8)
    patterns, levels = np.unique(by_fold.view(np.uint32)[:, 0], return_inverse=True)
    by_pattern = patterns.view(np.uint8).reshape(-1, FOLDS)
    return levels.astype(np.int32), np.ascontiguousarray(frequency_curve()[by_pattern.T])


def _recipe_term(term: FoldTerm) -> Term:
    shared = term.curve.penalty.value if term.curve else None
    return Term(factors=term.factors, penalty=term.penalty.value, shared_penalty=shared)
