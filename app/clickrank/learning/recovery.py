"""Finding the bookmark of a version that learnt joined rows and did not record how far.

Its last run learnt an unbroken stretch of the log. A *cut* is a count of the log's rows at which
that stretch may have ended. Each thing that the version does record rules some cuts out, and
there is an answer only if exactly one is left.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from clickrank.compiled import Array
from clickrank.errors import LogError
from clickrank.feedback.description import Description
from clickrank.feedback.join import join
from clickrank.feedback.options import JoinOptions
from clickrank.feedback.rows import LABEL
from clickrank.feedback.segments import find_segments
from clickrank.feedback.served import TIME, times_of
from clickrank.learning.bookmark import Bookmark
from clickrank.learning.scratch import scratch_rows
from clickrank.logs import Batch, Outcome, open_log
from clickrank.model.batches import wanted
from clickrank.model.lineage import RUN_OF_CLICKS, signatures
from clickrank.model.model import Model

SAME_MOMENT = 7e-7
"""Seconds: under a microsecond, and over the rounding of a time as a float."""


class UnknownBookmarkError(LogError):
    """Nothing tells how much of the log a version has learnt."""


@dataclass(frozen=True)
class _Rows:
    """The shown ads of the log, in order."""

    served: Array
    """By the server's clock, in microseconds."""
    times: Array
    """As the version reads them; NaN without a time."""
    clicks: Array
    signatures: Array
    """0 where a row has none."""


def find_bookmark(folder: Path, model: Model, before: JoinOptions) -> Bookmark:
    """The start of the log, for a version that has never met joined rows.

    `before` asks for the requests from before the version was made.
    """
    if bookmark := Bookmark.of(model.card):
        return bookmark
    if TIME not in model.card["columns"]:
        return Bookmark()
    rows = _read(folder, model, before) if find_segments(folder) else None
    if rows is None:
        return Bookmark()
    cuts = _cuts(rows, model)
    if len(cuts) != 1:
        raise UnknownBookmarkError(
            f"version {model.version} has learnt joined rows, and {folder} does not show how far. "
            "Give the `until` of the last join that it learnt, once: "
            '--skip-until "$(cat learnt-until)".'
        )
    return Bookmark(int(rows.served[cuts[0] - 1]) + 1 if cuts[0] else 0)


def _read(folder: Path, model: Model, options: JoinOptions) -> _Rows | None:
    with scratch_rows() as path:
        if not join(folder, path, options, Description.of(model)).rows:
            return None
        with open_log([str(path)]) as log:
            batches = log.read(wanted(model.recipe, Outcome(LABEL)), partial(_columns, model))
            columns = [np.concatenate(pieces) for pieces in zip(*batches, strict=True)]
        return _Rows(times_of(pq.ParquetFile(path).read([TIME])), *columns)


def _columns(model: Model, batch: Batch) -> tuple[Array, Array, Array]:
    cells, signed = model.encoder.cells(batch.columns, len(batch)), np.zeros(len(batch), np.uint64)
    rows, values = signatures(model.encoder, cells, batch.clicks, batch.trials)
    signed[rows] = values
    times = batch.columns[model.recipe.time] if model.recipe.time else np.full(len(batch), np.nan)
    return times, batch.clicks > 0, signed


def _cuts(rows: _Rows, model: Model) -> Array:
    """Counts come last, since they hold only if the rows were joined with the same window."""
    between_requests = np.concatenate([[True], np.diff(rows.served) > 0, [True]])
    cuts = np.flatnonzero(between_requests)
    cuts = _by_time(_by_sketch(cuts, rows, model), rows, model)
    if len(cuts) > 1:
        cuts = _by_last_run(cuts, between_requests, rows, model)
    return _by_all_runs(cuts, model) if len(cuts) > 1 else cuts


def _by_all_runs(cuts: Array, model: Model) -> Array:
    """If no log was deleted, the latest runs add up to all the rows before the cut.

    A script gives each join the same name. So a sum that leaves out a run on a file of that name
    is a coincidence, in a log whose start is gone.
    """
    runs = model.card["lineage"][::-1]
    names = [[file["name"] for file in run["inputs"]] for run in runs]
    sums = np.cumsum([run["rows"] for run in runs])
    return np.intersect1d(cuts, sums[[earlier != names[0] for earlier in [*names[1:], None]]])


def _by_sketch(cuts: Array, rows: _Rows, model: Model) -> Array:
    """The cut follows every row in the sketch, which ends with one of the last clicks learnt."""
    learnt = np.flatnonzero(np.isin(rows.signatures, model.sketch))
    if not len(learnt):
        return cuts
    cuts = cuts[cuts > learnt[-1]]
    later_clicks = learnt[-1] + 1 + np.flatnonzero(rows.clicks[learnt[-1] + 1 :])
    if rows.signatures[learnt[-1]] == model.sketch[-1] and len(later_clicks) > RUN_OF_CLICKS:
        return cuts[cuts <= later_clicks[RUN_OF_CLICKS]]
    return cuts


def _by_time(cuts: Array, rows: _Rows, model: Model) -> Array:
    """The stretch holds a row with the run's last time, unless it was deleted, and none later."""
    run = model.card["lineage"][-1]
    if run["last_time"] is None:
        return cuts
    starts, past = np.maximum(cuts - run["rows"], 0), rows.times - run["last_time"]
    is_last = abs(past) < SAME_MOMENT
    has_last = _counts(is_last, starts, cuts) > 0
    was_deleted = (cuts < run["rows"]) & ~is_last.any()
    return cuts[(has_last | was_deleted) & (_counts(past >= SAME_MOMENT, starts, cuts) == 0)]


def _by_last_run(cuts: Array, between_requests: Array, rows: _Rows, model: Model) -> Array:
    """The stretch has the run's rows and clicks, or fewer if its start was deleted."""
    size, clicks = model.card["rows"], model.card["clicks"]
    starts = np.maximum(cuts - size, 0)
    found = _counts(rows.clicks, starts, cuts)
    return cuts[
        np.where(cuts < size, found <= clicks, (found == clicks) & between_requests[starts])
    ]


def _counts(flags: Array, starts: Array, ends: Array) -> Array:
    totals = np.concatenate([[0], np.cumsum(flags)])
    return totals[ends] - totals[starts]
