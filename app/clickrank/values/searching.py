"""Finding a byte in a text, at the speed of the C library and without the interpreter's lock."""

import numpy as np
from numba import types

from clickrank.compiled import Array, kernel

_memchr = types.ExternalFunction("memchr", types.intp(types.intp, types.intc, types.intp))


@kernel
def holds(codes: Array, byte: int) -> bool:
    return bool(_memchr(np.int64(codes.ctypes.data), byte, len(codes)))


@kernel
def places_of(codes: Array, byte: int) -> Array:
    """`flatnonzero(codes == byte)`"""
    places, count = np.empty(len(codes), np.int32), 0  # Only the start is ever touched.
    start = np.int64(codes.ctypes.data)
    found = _memchr(start, byte, len(codes))
    while found:
        places[count], count = found - start, count + 1
        found = _memchr(found + 1, byte, start + len(codes) - found - 1)
    return places[:count].astype(np.int64)
