"""Weights for a field that training always had, and that a request leaves out.

Each term that reads the field gets its mean weight, given what else the term reads. One of them
also takes the shift that keeps the mean click rate.
"""

from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from clickrank.compiled import Array
from clickrank.features.encoder import Cells
from clickrank.machine import ordered_map, threads
from clickrank.model.model import Scorer
from clickrank.model.scoring import slots_of, with_weights
from clickrank.training.calibration.sample import ScoredSample
from clickrank.training.search.groups import Groups

FEWEST_ROWS = 20
"""A cross gets a weight for each combination of its other fields that so many rows have."""
STEADY_ROWS = 5000
"""A resumed sample of so many rows counts as much as the parent's weights."""


class Marginal(NamedTuple):
    """A term's keys without the field, their weights, and which rows have one of them."""

    term: int
    keys: Array
    weights: Array
    covered: Array
    shares: Array
    """What the term then adds to each row."""


def absent_weights(sample: ScoredSample, fields: list[int]) -> list[Marginal]:
    shares = np.array_split(fields, threads())
    return list(chain.from_iterable(ordered_map(partial(_one_by_one, sample), shares)))


def _one_by_one(sample: ScoredSample, fields: Array) -> list[Marginal]:
    """Each field is blanked in turn, in one copy of the cells."""
    cells, found = Cells(sample.cells.values.copy(), sample.cells.items), []
    for field in fields.tolist():
        cells.values[field] = sample.scorer.encoder.blank[field]
        found += _marginals(sample, field, cells)
        cells.values[field] = sample.cells.values[field]
    return found


def with_absent_weights(
    scorer: Scorer, marginals: list[Marginal], parent: Scorer | None, rows: int
) -> Scorer:
    """A key that the fit has met, in the few rows that lacked the field, keeps what they showed.

    These weights have a deviation of 0, by which the next version finds them.
    """
    if not marginals:
        return scorer
    terms = np.concatenate([np.full(len(each.keys), each.term) for each in marginals])
    keys = np.concatenate([each.keys for each in marginals])
    weights = np.concatenate([each.weights for each in marginals])
    fitted = slots_of(scorer.table, keys)
    prior_share = np.array(scorer.recipe.penalties)[terms] * fitted["deviation"] ** 2
    informed = fitted["weight"] + np.minimum(prior_share, 1) * weights
    weights = np.where(fitted["key"] != 0, informed, weights)
    if parent:
        earlier = slots_of(parent.table, keys)
        is_steadied = (earlier["key"] != 0) & (earlier["deviation"] == 0)
        weights += is_steadied * (earlier["weight"] - weights) * STEADY_ROWS / (STEADY_ROWS + rows)
    return replace(scorer, table=with_weights(scorer.table, keys, weights))


def _marginals(sample: ScoredSample, field: int, cells: Cells) -> list[Marginal]:
    encoder = sample.scorer.encoder
    terms = [term for term, read in enumerate(encoder.term_fields) if field in read]
    if not terms:
        return []
    terms.sort(key=lambda term: len(encoder.term_fields[term]))
    marginals = [_marginal(sample, term, cells) for term in terms]
    log_odds = sample.log_odds - sample.shares[terms].sum(axis=0)
    log_odds += sum(each.shares for each in marginals) + sample.low_rank_change(cells.values)
    widest = max(marginals, key=lambda each: np.count_nonzero(each.covered))
    widest.weights[:] += sample.shift_to_keep_clicks(log_odds, widest.covered)
    return marginals


def _marginal(sample: ScoredSample, term: int, cells: Cells) -> Marginal:
    scorer, rows = sample.scorer, len(sample.trials)
    keys = scorer.encoder.term_keys(term, cells).keys
    shares = np.zeros((1, rows))
    scorer.plan([term], scorer.encoder.every_field).add(scorer.encoder.blank_row, cells, shares)
    if len(keys) != rows:  # Crossed with a list, whose items keep the weights that they have.
        return Marginal(term, keys[:0], np.empty(0), np.zeros(rows, bool), shares[0])
    groups = Groups.of(keys, np.arange(rows, dtype=np.int32))
    means, distinct = sample.means(sample.shares[term], groups.keys), np.empty(groups.size, "u8")
    distinct[groups.keys] = keys
    is_common = groups.counts >= min(FEWEST_ROWS, rows)
    covered = is_common[groups.keys]
    shares = np.where(covered, means[groups.keys], shares[0])
    return Marginal(term, distinct[is_common], means[is_common], covered, shares)
