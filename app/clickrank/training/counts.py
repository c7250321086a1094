"""What is counted while a log is read."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from clickrank.compiled import Array
from clickrank.features.codes import missing_counts
from clickrank.features.encoder import Cells, Encoder
from clickrank.logs import Batch
from clickrank.model.lineage import signatures, sketch_of
from clickrank.training.period import Period
from clickrank.training.validation.holdout import times_of

SAMPLED_ROWS = 24_000
"""Enough to know a mean click rate to about 1%."""


@dataclass(frozen=True)
class LogCounts:
    rows: int
    clicks: float
    trials: float
    missing: Array
    """By field."""
    period: Period
    skipped: Counter[str]
    sketch: Array
    learnt_before: Array
    """The signatures of rows that are in the sketch of the version being resumed."""
    sample: tuple[Batch, ...]
    """Rows picked at random, for calibration."""

    @classmethod
    def of(
        cls, batch: Batch, encoder: Encoder, cells: Cells, inherited: Array, share: float
    ) -> "LogCounts":
        """Of one batch, with this share of its rows in the sample."""
        signed = signatures(encoder, cells, batch.clicks, batch.trials)[1]
        return cls(
            rows=len(batch),
            clicks=float(batch.clicks.sum()),
            trials=float(batch.trials.sum()),
            missing=missing_counts(cells.values, encoder.blank),
            period=Period.of(times_of(batch, encoder.recipe)),
            skipped=batch.skipped,
            sketch=sketch_of(signed),
            learnt_before=signed[np.isin(signed, inherited)],
            sample=(batch.thinned(share),),
        )

    @property
    def first_time(self) -> float:
        return self.period.first

    @property
    def last_time(self) -> float:
        return self.period.last

    def __add__(self, later: "LogCounts") -> "LogCounts":
        return LogCounts(
            rows=self.rows + later.rows,
            clicks=self.clicks + later.clicks,
            trials=self.trials + later.trials,
            missing=self.missing + later.missing,
            period=self.period + later.period,
            skipped=self.skipped + later.skipped,
            sketch=sketch_of(np.concatenate([self.sketch, later.sketch])),
            learnt_before=np.concatenate([self.learnt_before, later.learnt_before]),
            sample=self.sample + later.sample,
        )
