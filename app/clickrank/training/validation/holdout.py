"""The rows that a model is judged on before it learns them, and the order of a log's rows."""

from dataclasses import dataclass, replace

import numpy as np

from clickrank.columns import Kind
from clickrank.compiled import Array
from clickrank.features.encoder import Encoder
from clickrank.features.factors import Factor, Part
from clickrank.features.recipe import Recipe
from clickrank.features.texts import Texts
from clickrank.logs import Batch
from clickrank.machine import ordered_map
from clickrank.training.period import DAY, Period

MOST_ROWS = 200_000
FEWEST_ROWS = 50
"""A log needs this many to spare any."""
RUN_ROWS = 25
SMALL_LOG = 5_000
GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Order:
    by_time: bool
    clumped: bool
    """Sorted by the label or a field, so that a stream would forget what came first."""
    has_runs: bool
    """Neighbouring rows often share a value, as the variants of one test do."""

    @classmethod
    def of(cls, sample: Batch, recipe: Recipe) -> "Order":
        times = _sound_times(sample, recipe)
        by_time = bool(len(times) and times[0] < times[-1] and (np.diff(times) >= 0).all())
        encoder = Encoder(recipe)
        simple = {f.name: sample.columns.get(f.name) for f in recipe.fields if not f.has_items}
        cells = encoder.cells(simple, len(sample))

        def stickiness(factor: Factor) -> float:
            if factor.part is Part.WHOLE:
                return _stickiness(Texts.of(sample.columns[factor.field.name]).codes())
            return _stickiness(encoder.codes_of(factor, cells))

        factors = (factor for factor in encoder.factors if factor.field.kind is not Kind.TIME)
        stickiest = max(ordered_map(stickiness, factors), default=0)
        by_field = stickiest > (0.995 if by_time else 0.8)
        return cls(by_time, by_field or _stickiness(sample.clicks > 0) > 0.8, stickiest > 0.3)


@dataclass(frozen=True)
class Holdout:
    """The rows of highest rank. Time ranks them; their place in the log, or chance, breaks ties."""

    description: str
    cutoff: float
    time: str | None = None
    seed: int | None = None
    """None takes the last rows, rather than scattered ones."""
    places: Array | None = None
    """Of every row, if known: a row's number is the same in every format, and its place is not."""
    horizon: float = np.inf
    """A time past this is a wild clock, and ranks as a missing one does."""
    blocks: int = 0
    """If set, the log is cut into so many, and each is held out whole or not at all."""

    def mask(self, batch: Batch) -> Array:
        return self.ranks(batch) >= self.cutoff

    def ranks(self, batch: Batch) -> Array:
        ties = batch.place
        if self.places is not None:
            ties = np.searchsorted(self.places, ties) / len(self.places)
        if self.seed is not None:
            ties = _scattered(np.floor(ties * self.blocks) if self.blocks else ties, self.seed)
        if not self.time:
            return ties
        times = batch.columns[self.time]
        return ties + np.floor(np.where(times <= self.horizon, times, 0))


NO_HOLDOUT = Holdout("none", cutoff=np.inf)


def choose_holdout(
    sample: Batch,
    recipe: Recipe,
    rows: int,
    order: Order,
    in_order: bool,
    seed: int,
    most_rows: int,
) -> Holdout:
    """Later rows, where there is a time. `in_order` is for a stream that must keep its order."""
    share = min(0.2 if rows < SMALL_LOG else 0.1, min(most_rows, MOST_ROWS) / rows)
    places = sample.place if len(sample) == rows else None
    times = _sound_times(sample, recipe)
    if order.by_time and not order.clumped:
        holdout = Holdout("the latest rows", 1 - share, places=places)
    elif len(times) and np.ptp(times) >= 1:
        horizon, ties = times.max() + max(np.ptp(times), DAY), None if in_order else seed
        holdout = Holdout("the latest rows", 0, recipe.time, ties, places, horizon)
        holdout = replace(holdout, cutoff=float(np.quantile(holdout.ranks(sample), 1 - share)))
    elif in_order:
        holdout = Holdout("the last rows", 1 - share, places=places)
    elif order.has_runs and rows >= SMALL_LOG:
        holdout = Holdout(
            "runs of rows picked at random",
            1 - share,
            seed=seed,
            places=places,
            blocks=rows // RUN_ROWS,
        )
    else:
        holdout = Holdout("rows picked at random", 1 - share, seed=seed, places=places)
    kept = ~holdout.mask(sample)
    can_teach = has_both_outcomes(sample.clicks[kept], sample.trials[kept])
    return holdout if rows >= FEWEST_ROWS and can_teach else NO_HOLDOUT


def has_both_outcomes(clicks: Array, trials: Array) -> bool:
    return bool(0 < clicks.sum() < trials.sum())


def times_of(batch: Batch, recipe: Recipe) -> Array | None:
    return batch.columns[recipe.time] if recipe.time else None


def _sound_times(sample: Batch, recipe: Recipe) -> Array:
    times = times_of(sample, recipe)
    return np.empty(0) if times is None else times[Period.of(times).covers(times)]


def _stickiness(values: Array) -> float:
    """0 where a row repeats the one before only by chance; 1 where it always does."""
    shares = np.unique(values, return_counts=True)[1] / len(values)
    chance, repeats = shares @ shares, np.count_nonzero(values[1:] == values[:-1]) / len(values)
    return float((repeats - chance) / (1 - chance)) if (1 - chance) * len(values) > 10 else 0.0


def _scattered(places: Array, seed: int) -> Array:
    """A number in [0, 1) that looks random, and depends only on the place and the seed."""
    bits = places.view(np.uint64) + np.uint64(int((seed + 1) * GOLDEN_RATIO % 1 * 2**63))
    for _ in range(3):
        bits = (bits ^ bits >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    return (bits >> np.uint64(11)) / 2.0**53
