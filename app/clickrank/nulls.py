"""Which cells of an Arrow array are null, read without importing Arrow."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_valid(array: Any) -> NDArray[np.bool_]:
    """Whether each cell holds a value. Only for an array that has nulls."""
    bitmap, end = np.frombuffer(array.buffers()[0], np.uint8), array.offset + len(array)
    return np.unpackbits(bitmap, count=end, bitorder="little")[array.offset :].view(bool)
