"""The search for bins, crosses and penalties, by cross-validation on a bounded sample.

Where the log has a time, each term and penalty is judged on rows after those it was fitted on.
A small sample is searched several times, on different folds, and the priors found are averaged.
`run` is one search, and `crosses` picks among the `candidates`. `folds` and `terms` fit the model
that judges them, with the kernels of the other modules, and `settings` holds the constants.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from clickrank.features.recipe import Recipe, Term
from clickrank.logs import Batch
from clickrank.logs.batch import random_stream
from clickrank.machine import ordered_map
from clickrank.training.search.candidates import CandidateFactors
from clickrank.training.search.run import Result, run
from clickrank.training.search.sample import (
    affordable_rows,
    thinned,
    weight_scale,
    with_rows_split,
)
from clickrank.training.search.settings import SEARCH
from clickrank.training.search.splits import runs_of, split_of
from clickrank.training.validation.holdout import times_of


@dataclass(frozen=True)
class Found:
    recipe: Recipe
    signal: bool
    """Without any, the recipe's penalties hold the model at the base rate."""


def search(recipe: Recipe, sample: Batch, quantities: frozenset[str], seed: int) -> Found:
    random, rows = random_stream(seed), affordable_rows(recipe, sample)
    sample = thinned(sample.take(sample.trials > 0), rows, random)
    scale = weight_scale(sample)
    sample = replace(sample, clicks=sample.clicks / scale, trials=sample.trials / scale)
    candidates = CandidateFactors(recipe, sample, quantities)
    runs = runs_of(candidates.categories, len(sample))
    are_rows_apart = runs[-1] == len(runs) - 1 and any(
        2 * values.size > len(sample) for values in candidates.categories
    )
    if are_rows_apart and (split := with_rows_split(sample, random)) is not sample:
        sample, candidates = split, CandidateFactors(recipe, split, quantities)
        runs = np.arange(len(sample))
    repeats = max(min(rows // 2 // len(sample), SEARCH.most_runs), 1)
    splits = [split_of(sample, times_of(sample, recipe), runs, random) for _ in range(repeats)]
    results = list(ordered_map(partial(run, candidates, sample), splits, at_once=repeats))
    if np.mean([result.gain for result in results]) < SEARCH.least_signal:
        held = [
            Term(factors=term.factors, penalty=SEARCH.immovable * scale) for term in recipe.terms
        ]
        return Found(recipe.replace(terms=held), signal=False)
    offset = round(float(np.mean([result.offset for result in results])), 3)
    found = candidates.recipe.replace(terms=_averaged(results, candidates, scale), offset=offset)
    return Found(_without_unused(found), signal=True)


def _averaged(results: list[Result], candidates: CandidateFactors, scale: float) -> list[Term]:
    """Each term with its mean prior variance over the runs: the fields', then the best crosses."""
    found: dict[tuple[str, ...], list[Term]] = defaultdict(list)
    worth: dict[tuple[str, ...], float] = defaultdict(float)
    for result in results:
        for term, its_worth in zip(result.terms, result.worths, strict=True):
            found[term.factors].append(term)
            worth[term.factors] += its_worth
    given = [factors for factors in candidates.first_terms if factors in found]
    crosses = sorted(
        (key for key in found if key not in given), key=worth.__getitem__, reverse=True
    )
    terms = []
    for factors in given + crosses[: SEARCH.most_crosses]:
        penalty = _pooled([term.penalty for term in found[factors]], len(results), scale)
        shared = [term.shared_penalty for term in found[factors] if term.shared_penalty]
        if factors == (candidates.recipe.ad_id,):
            penalty = min(penalty, SEARCH.most_ad_penalty * scale)
        shared_penalty = _pooled(shared, len(results), scale) if shared else None
        offsets = [term.unseen_offset for term in found[factors] if term.unseen_offset]
        offset = round(float(np.mean(offsets)), 3) if offsets else None
        terms.append(
            Term(
                factors=factors,
                penalty=penalty,
                shared_penalty=shared_penalty,
                unseen_offset=offset,
            )
        )
    return terms


def _pooled(penalties: list[float], runs: int, scale: float) -> float:
    """The penalty of the mean variance, to three digits. A run without the term gave it none."""
    return float(f"{runs * scale / sum(1 / penalty for penalty in penalties):.3g}")


def _without_unused(recipe: Recipe) -> Recipe:
    """Without the bins and the derived numbers that no term reads."""
    used = {name for term in recipe.terms for name in term.factors}

    def trimmed(field: Any) -> Any:
        bins = {name: edges for name, edges in field.bins.items() if f"{field.name}/{name}" in used}
        return field.model_copy(update={"bins": bins})

    derived = [number for number in map(trimmed, recipe.derived) if number.bins]
    return recipe.replace(fields=list(map(trimmed, recipe.fields)), derived=derived)
