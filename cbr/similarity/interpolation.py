"""A number's place, read off a broken line through some knots."""

import cython
import numpy as np
from cython.cimports.libc.math import isnan

from cbr.core.arrays import Floats
from cbr.core.buffers import FLOAT, Buffer


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _place(
    number: float,
    knots: cython.p_double,
    places: cython.p_double,
    slopes: cython.p_double,
    span: cython.Py_ssize_t,
) -> float:
    if isnan(number):
        return number
    if number <= knots[0]:
        return places[0]
    if number >= knots[span]:
        return places[span]
    low: cython.Py_ssize_t = 0
    while span > 1:  # A binary search, with no branch to mispredict.
        half = span >> 1
        low += half * (knots[low + half] <= number)
        span -= half
    rise = slopes[low] * (number - knots[low])
    return min(places[low] + (rise if rise > 0 else 0.0), places[low + 1])


@cython.final
@cython.cclass
class Interpolation:
    """As `np.interp`, for rising knots and places that never fall."""

    _knots: Buffer
    _places: Buffer
    _slopes: Buffer

    def __init__(self, knots: Floats, places: Floats) -> None:
        self._knots = Buffer(knots, FLOAT)
        self._places = Buffer(places, FLOAT)
        with np.errstate(all="ignore"):
            self._slopes = Buffer(np.diff(places) / np.diff(knots), FLOAT)

    @cython.cfunc
    def place_of(self, number: float) -> float:
        return _place(
            number, self._knots.floats, self._places.floats, self._slopes.floats, self._slopes.size
        )

    @cython.cfunc
    def place(self, numbers: cython.p_double, count: cython.Py_ssize_t) -> None:
        knots, places, slopes = self._knots.floats, self._places.floats, self._slopes.floats
        for at in range(count):
            numbers[at] = _place(numbers[at], knots, places, slopes, self._slopes.size)
