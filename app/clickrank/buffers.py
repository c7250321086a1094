"""The buffers of an Arrow array as NumPy arrays, read without importing Arrow."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_valid(array: Any) -> NDArray[np.bool_]:
    """Whether each cell holds a value. Only for an array that has nulls."""
    bitmap, end = np.frombuffer(array.buffers()[0], np.uint8), array.offset + len(array)
    return np.unpackbits(bitmap, count=end, bitorder="little")[array.offset :].view(bool)


def text_buffers(array: Any, is_large: bool = False) -> tuple[NDArray[np.uint8], NDArray[Any]]:
    """Of strings, or of large ones: text `i` is `data[offsets[i]:offsets[i + 1]]`."""
    (_, offsets, data), width = array.buffers(), 8 if is_large else 4
    return (
        np.frombuffer(data or b"", np.uint8),
        np.frombuffer(offsets or bytes(width), f"i{width}", len(array) + 1, width * array.offset),
    )
