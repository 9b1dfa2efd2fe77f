"""How often each solution was seen and tried, in one pass. Each `as_of` query takes that pass."""

import cython
import numpy as np

from cbr.core.arrays import Floats, Mask
from cbr.core.buffers import BOOL, FLOAT, Buffer


def by_code(codes: Floats, counts: Floats, rated: Mask) -> tuple[Floats, Floats, float]:
    """For each code, the sum of its counts and how many are rated; and the sum of all counts."""
    own, each, is_rated = Buffer(codes, FLOAT), Buffer(counts, FLOAT), Buffer(rated, BOOL)
    width = int(np.fmax.reduce(codes, initial=-1)) + 1
    seen, tried = Buffer(np.zeros(width), FLOAT), Buffer(np.zeros(width), FLOAT)
    total = 0.0
    for row in range(own.size):
        total += each.floats[row]
        if own.floats[row] >= 0:
            code: cython.Py_ssize_t = int(own.floats[row])
            seen.floats[code] += each.floats[row]
            tried.floats[code] += is_rated.bytes[row]
    return seen.array, tried.array, total
