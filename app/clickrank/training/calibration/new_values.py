"""What to add to the weight of a category's unseen values, so that they get their mean click rate.

The training rows give a first answer, by treating each value in turn as new. Held-out rows whose
values really are new then correct it, as far as their number allows.
"""

import math
from dataclasses import replace

import numpy as np

from clickrank.compiled import Array, kernel
from clickrank.features.encoder import Cells, Encoder
from clickrank.features.factors import View
from clickrank.logs import Batch
from clickrank.model.model import Scorer
from clickrank.model.scoring import sigmoid, slots_of
from clickrank.training.calibration.sample import ScoredSample
from clickrank.training.search.groups import Groups

MOST_TERMS = 12
"""Those with the most values, where new ones are to be expected."""
SWEEPS = 2
NEVER_SEEN = 1
"""A code that no category has, short of a collision of hashes."""
FITTED_SHARE = 0.05
CAUTION = 2
"""An effect of popularity counts half at so many standard errors."""
MOST_HELD_ROWS, FEWEST_NEW_ROWS = 60_000, 10
DRIFT = 0.12
"""How far the held-out rows' level is expected to be from the model's, in log-odds."""


def shifts_from_training(sample: ScoredSample) -> Array:
    """By term. When a value is new, so is every key that occurs only with it."""
    encoder, shifts = sample.scorer.encoder, np.zeros(len(sample.scorer.unseen))
    terms, groups = encoder.recipe.terms, _groups(encoder, sample.cells)
    ids = sorted(
        (term for term in groups if _needs_shift(sample, term)), key=lambda t: -groups[t].size
    )
    own = {term: _own_shares(sample, term, each) for term, each in groups.items() if ids}
    as_new = {}
    for term in ids[:MOST_TERMS]:
        gone = {other: _only_with(groups[other], groups[term]) for other in groups}
        log_odds = sample.log_odds - sum(own[other] * gone[other] for other in groups)
        log_odds += _low_rank_change(sample, gone)
        as_new[term] = (
            _rare_values(sample, groups[term]),
            log_odds,
            {other: gone[other] for other in ids[:MOST_TERMS]},
        )
    for _ in range(SWEEPS):
        for term, (rare, log_odds, gone) in as_new.items():
            shifted = log_odds + sum(shifts[other] * rows for other, rows in gone.items())
            shifts[term] += rare.shift_to_keep_clicks(shifted)
    for term in (term for term in as_new if encoder.recipe.time and not terms[term].shared_penalty):
        shifts[term] += _popularity(sample, term, groups, shifts)
    for term, (_, _, gone) in as_new.items():  # Cross-validation has measured these rows' total.
        if (offset := terms[term].unseen_offset) is not None:
            shifts[term] += offset - sum(shifts[t] * rows.mean() for t, rows in gone.items())
    return shifts


def shifts_from_holdout(
    scorer: Scorer, held: list[Batch], negative_rate: float, doubts: Array
) -> Array:
    """By term, to add to shifts that may be off by `doubts`.

    A change in all rows' level is drift, and says nothing of new values.
    """
    encoder, shifts = scorer.encoder, np.zeros(len(scorer.unseen))
    rows = Batch.concat(held[:: -(-sum(map(len, held)) // MOST_HELD_ROWS)])
    cells, numbers = encoder.cells(rows.columns, len(rows)), np.arange(len(rows), dtype=np.int32)
    log_odds = scorer.log_odds(cells) - math.log(negative_rate)
    for term in (term for term in range(len(shifts)) if _is_id(encoder, term)):
        keys = encoder.term_keys(term, cells).keys
        is_new = slots_of(scorer.table, keys)["key"] == 0
        if np.count_nonzero(is_new) < FEWEST_NEW_ROWS:
            continue
        probabilities, values = sigmoid(log_odds), Groups.of(keys, numbers).keys
        residuals = rows.clicks - rows.trials * probabilities
        curvatures = rows.trials * probabilities * (1 - probabilities)
        (new, new_variance), (known, known_variance) = (
            _excess(values[side], residuals[side], curvatures[side]) for side in (is_new, ~is_new)
        )
        drift_variance = 1 / (1 / known_variance + 1 / DRIFT**2)
        excess = new - known * drift_variance / known_variance
        shifts[term] = (
            excess * doubts[term] ** 2 / (doubts[term] ** 2 + new_variance + drift_variance)
        )
        log_odds += shifts[term] * is_new
    return shifts


def _excess(values: Array, residuals: Array, curvatures: Array) -> tuple[float, float]:
    """What these rows' log-odds lack, and its variance. Rows of one value are not independent."""
    total = curvatures.sum() + 1e-9
    excess = residuals.sum() / total
    by_value = np.bincount(values, residuals)
    return float(np.clip(excess, -1, 1)), float(max(by_value @ by_value, total) / total**2)


def _needs_shift(sample: ScoredSample, term: int) -> bool:
    """Where values were dropped for lack of room, their rows have fitted the unseen weight."""
    scorer = sample.scorer
    if not _is_id(scorer.encoder, term):
        return False
    slots = slots_of(scorer.table, scorer.encoder.term_keys(term, sample.cells).keys)
    return bool(np.mean(slots["key"] == 0) < FITTED_SHARE)


def _is_id(encoder: Encoder, term: int) -> bool:
    factor, *crossed = encoder.term_factors[term]
    is_position = factor.field.name == encoder.recipe.position
    return factor.view in (View.CATEGORY, View.EXACT) and not (crossed or is_position)


def _groups(encoder: Encoder, cells: Cells) -> dict[int, Groups]:
    """Of the terms in which a key may be new. Bins and hours never are."""
    rows = np.arange(cells.values.shape[1], dtype=np.int32)
    views = ({factor.view for factor in factors} for factors in encoder.term_factors)
    return {
        term: Groups.of(encoder.term_keys(term, cells).keys, rows)
        for term, seen in enumerate(views)
        if seen & {View.CATEGORY, View.EXACT} and View.LIST not in seen
    }


def _popularity(sample: ScoredSample, term: int, groups: dict[int, Groups], shifts: Array) -> float:
    """Where better ads get more traffic, so will better new ads. Chance gives some of that."""
    values, unseen = groups[term], sample.scorer.unseen + shifts
    gone = {other: _only_with(groups[other], values) for other in groups}
    changes = ((unseen[other] - sample.shares[other]) * gone[other] for other in groups)
    change = sum(changes, np.zeros(len(sample.trials))) + _low_rank_change(sample, gone)
    excess, traffic = sample.shift_to_keep_clicks(sample.log_odds + change), sample.trials
    by_value = np.bincount(values.keys, traffic * (change - np.average(change, weights=traffic)))
    variance = by_value @ by_value / traffic.sum() ** 2
    return float(excess**3 / (excess**2 + CAUTION**2 * variance + 1e-12))


def _low_rank_change(sample: ScoredSample, gone: dict[int, Array]) -> Array | float:
    """If each of these terms' categories were new in these rows."""
    encoder = sample.scorer.encoder
    if not sample.scorer.embedding:
        return 0.0
    values = sample.cells.values.copy()
    for field, term in enumerate(encoder.text_terms):
        if term in gone:
            values[field, gone[term]] = NEVER_SEEN
    return sample.low_rank_change(values)


def _rare_values(sample: ScoredSample, values: Groups) -> ScoredSample:
    """Weighted towards the rarest fifth of the values, which new ones resemble most."""
    counts = values.counts + np.quantile(values.counts, 0.2)
    return replace(sample, trials=sample.trials / counts[values.keys] ** 2)


def _own_shares(sample: ScoredSample, term: int, groups: Groups) -> Array:
    """What each row's key adds beyond keys about as common, whose mean the fit already knows.

    It counts as far as evidence has outweighed the prior: the rest is the row's own luck.
    """
    scorer, rarity = sample.scorer, (np.log2(groups.counts) // 2).astype(np.int64)[groups.keys]
    keys = scorer.encoder.term_keys(term, sample.cells).keys
    variances = slots_of(scorer.table, keys)["deviation"] ** 2
    evidence = np.clip(1 - scorer.recipe.terms[term].penalty * variances, 0, 1) * (variances > 0)
    return evidence * (sample.shares[term] - sample.means(sample.shares[term], rarity)[rarity])


def _only_with(groups: Groups, values: Groups) -> Array:
    """Whether each row's key occurs with just one of the values."""
    return _are_nested(groups.keys, values.keys, groups.size)[groups.keys]


@kernel
def _are_nested(keys: Array, values: Array, size: int) -> Array:
    firsts, nested = np.full(size, -1, np.int32), np.ones(size, np.bool_)
    for row in range(len(keys)):
        if firsts[keys[row]] < 0:
            firsts[keys[row]] = values[row]
        nested[keys[row]] &= firsts[keys[row]] == values[row]
    return nested
