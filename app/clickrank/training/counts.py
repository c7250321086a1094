"""What is counted while a log is read."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from clickrank.compiled import Array
from clickrank.features.encoder import Cells, Encoder
from clickrank.logs import Batch
from clickrank.model.lineage import signatures, sketch_of
from clickrank.training.validation.holdout import times_of


@dataclass(frozen=True)
class LogCounts:
    rows: int
    clicks: float
    trials: float
    missing: Array
    """By field."""
    first_time: float
    last_time: float
    """Both NaN without a time."""
    skipped: Counter[str]
    sketch: Array
    learnt_before: Array
    """The signatures of rows that are in the sketch of the version being resumed."""

    @classmethod
    def of(cls, batch: Batch, encoder: Encoder, cells: Cells, inherited: Array) -> "LogCounts":
        times = times_of(batch, encoder.recipe)
        times = np.empty(0) if times is None else times
        signed = signatures(encoder, cells, batch.clicks, batch.trials)[1]
        return cls(
            rows=len(batch),
            clicks=float(batch.clicks.sum()),
            trials=float(batch.trials.sum()),
            missing=np.array([np.count_nonzero(row) for row in encoder.missing(cells)], np.int64),
            first_time=np.fmin.reduce(times, initial=math.nan),
            last_time=np.fmax.reduce(times, initial=math.nan),
            skipped=batch.skipped,
            sketch=sketch_of(signed),
            learnt_before=signed[np.isin(signed, inherited)],
        )

    def __add__(self, later: "LogCounts") -> "LogCounts":
        return LogCounts(
            rows=self.rows + later.rows,
            clicks=self.clicks + later.clicks,
            trials=self.trials + later.trials,
            missing=self.missing + later.missing,
            first_time=np.fmin(self.first_time, later.first_time),
            last_time=np.fmax(self.last_time, later.last_time),
            skipped=self.skipped + later.skipped,
            sketch=sketch_of(np.concatenate([self.sketch, later.sketch])),
            learnt_before=np.concatenate([self.learnt_before, later.learnt_before]),
        )
