"""How evidence ages. It depends on the log's time alone, never on how that is cut into runs."""

import time
from dataclasses import dataclass

import numpy as np

from clickrank.compiled import Array
from clickrank.model.manifest import Run
from clickrank.training.period import DAY, Period

FAR = 30 * DAY


@dataclass(frozen=True)
class Fading:
    """The share of its weight that evidence still has at the time of the new log's last row."""

    inherited: float = 1.0
    new: float = 1.0
    """The mean over the new rows."""

    @classmethod
    def of(cls, lineage: list[Run], times: Array | None, half_life: float) -> "Fading":
        """`times` are those of a sample of the new rows."""
        period, before = Period.of(times), last_time(lineage)
        if times is None or not half_life or not len(period.rows):
            return cls()
        ages = (period.last - times[period.covers(times)]) / DAY
        new = float(np.mean(0.5 ** (ages / half_life)))
        if before is None or period.first > max(before, time.time()) + FAR:
            return cls(new=new)
        return cls(0.5 ** (max(period.last - before, 0) / DAY / half_life), new)


def last_time(lineage: list[Run]) -> float | None:
    return max((run["last_time"] for run in lineage if run["last_time"] is not None), default=None)


def without_wild_times(lineage: list[Run], new: Period) -> list[Run]:
    """A run may have recorded a wild clock as its end. It ended by the time that the next began."""
    mended, next_start = [], new.first
    for run in reversed(lineage):
        first, last = run["first_time"], run["last_time"]
        if first is not None and last is not None:
            if last > new.last + FAR and first <= next_start:
                run = run | {"last_time": next_start}
            elif last > max(new.last, time.time()) + FAR:
                run = run | {"first_time": None, "last_time": None}
            next_start = first if next_start - first < FAR and first <= next_start else next_start
        mended.append(run)
    return mended[::-1]
