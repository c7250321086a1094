"""What all parts of the simulation share: its calendar, and how values are drawn and named."""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

HOUR, DAY = 3600, 86400
START = datetime(2026, 1, 5, tzinfo=UTC).timestamp()
DAYS = 7.0


def popularity(count: int, exponent: float) -> Floats:
    """Zipf's law, flattened at the head so that no single value dominates."""
    shares = (np.arange(count) + 3.0) ** -exponent
    return shares / shares.sum()


def ids(prefix: str, numbers: Indices) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def words(vocabulary: Sequence[str], choices: Indices) -> pa.Array:
    return pa.array(vocabulary).take(choices)


def timestamps(seconds: Indices) -> pa.Array:
    return pa.array(seconds, pa.timestamp("s")).cast(pa.string())


def sigmoid(log_odds: Floats) -> Floats:
    """Not the model's own: the truth must not share a fault with what it is there to judge."""
    return 1 / (1 + np.exp(-log_odds))
