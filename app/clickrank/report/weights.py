"""Weights as people read them: with odds ratios, support and, where known, their uncertainty."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import ndtr

from clickrank.columns import canonical
from clickrank.compiled import Array
from clickrank.errors import OptionError
from clickrank.evaluation.figures import Z_95
from clickrank.report.terms import LearntTerm

ROWS_AT_ONCE = 100_000


def terms_named(terms: list[LearntTerm], names: list[str]) -> list[LearntTerm]:
    """The terms with these names, a cross's parts in any order; all if no name is given."""
    known = [_parts(term.name) for term in terms]
    if unknown := [name for name in names if _parts(name) not in known]:
        listed = ", ".join(repr(term.name) for term in terms)
        raise OptionError(f"--term names {unknown[0]!r}, but this model's terms are: {listed}")
    asked = list(map(_parts, names))
    return [term for term in terms if not names or _parts(term.name) in asked]


def intercept_row(ledger: pa.Table) -> dict[str, Any]:
    return _readable(ledger, np.array([0]), "(intercept)").to_pylist()[0]


def weight_tables(ledger: pa.Table, term: LearntTerm, top: int | None) -> Iterator[pa.Table]:
    """The term's weights, highest first: all, or the `top` that move the training rows most."""
    weights, counts = ledger["weight"].to_numpy(), ledger["count"].to_numpy()
    rows = term.rows
    if top is not None:
        rows = rows[_strongest(weights[rows], counts[rows], top)]
    rows = rows[np.argsort(-weights[rows], kind="stable")]
    for start in range(0, len(rows), ROWS_AT_ONCE):
        yield _readable(ledger, rows[start : start + ROWS_AT_ONCE], term.name)


def top_weights(ledger: pa.Table, term: LearntTerm, top: int | None) -> list[dict[str, Any]]:
    """Unseen values have no training rows to earn a place by, so their weight is added last."""
    if term.unseen is None or term.unseen not in term.rows:
        tables = list(weight_tables(ledger, term, top))
    else:
        seen = replace(term, rows=term.rows[term.rows != term.unseen])
        tables = [
            *weight_tables(ledger, seen, top),
            _readable(ledger, np.array([term.unseen]), term.name),
        ]
    return [row for table in tables for row in table.to_pylist()]


def _strongest(weights: Array, counts: Array, top: int) -> Array:
    if len(weights) <= top:
        return np.arange(len(weights))
    return np.sort(np.argpartition(-np.abs(weights) * np.sqrt(counts), top)[:top])


def _readable(ledger: pa.Table, numbered: Array, term: str) -> pa.Table:
    """Intervals and p-values are Wald's. What is unknown or too large for a float is null."""
    rows = ledger.take(numbered)
    weights, counts = (rows[name].to_numpy().astype(float) for name in ("weight", "count"))
    in_every_row = rows["value"].is_null().to_numpy()
    has_errors = "std_error" in rows.column_names
    errors = rows["std_error"].to_numpy() if has_errors else np.full(len(rows), np.nan)
    with np.errstate(all="ignore"):
        numbers = {
            "weight": weights,
            "odds_ratio": np.exp(weights),
            "support": np.where(in_every_row, ledger["count"][0].as_py(), counts),
            "std_error": errors,
        }
        inference = {
            "low": weights - Z_95 * errors,
            "high": weights + Z_95 * errors,
            "p_value": 2 * ndtr(-np.abs(weights / errors)),
        }
    numbers |= inference if has_errors else {}
    columns = {name: pa.array(line, mask=~np.isfinite(line)) for name, line in numbers.items()}
    return pa.table({"term": pa.repeat(term, len(rows)), "value": rows["value"], **columns})


def _parts(name: str) -> list[str]:
    return sorted(map(canonical, name.split(":")))
