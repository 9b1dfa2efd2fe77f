"""The states of a game as points, and how far apart they are."""

from collections.abc import Sequence
from typing import NamedTuple

import cython
from cython.cimports.libc.math import fabs, floor

from cbr.core.buffers import BYTE, FLOAT, Buffer

MISSING = 1e150
"""The coordinate of a missing value, which is out of the reach of every number."""
BOXES = 16
_BOXES = cython.declare(cython.Py_ssize_t, BOXES)
_MISSING = cython.declare(cython.double, MISSING)


class Axis(NamedTuple):
    length: float
    """The distance between two values that are a whole reach apart, or more."""
    reach: float = 1
    period: float = 0
    is_label: bool = False
    """Whether its coordinates are only names, which are equal or not."""


@cython.final
@cython.cclass
class Space:
    """A point is a pointer to its coordinates. Distances are Euclidean, and given as squares."""

    axes: Sequence[Axis]
    width: cython.Py_ssize_t
    _lengths: Buffer
    _scales: Buffer
    _periods: Buffer
    _labels: Buffer
    _is_cyclic: cython.bint

    def __init__(self, axes: Sequence[Axis]) -> None:
        self.axes, self.width = axes, len(axes)
        self._lengths = Buffer([axis.length for axis in axes], FLOAT)
        self._scales = Buffer([axis.length / axis.reach for axis in axes], FLOAT)
        self._periods = Buffer([axis.period for axis in axes], FLOAT)
        self._labels = Buffer([axis.is_label for axis in axes], BYTE)
        self._is_cyclic = bool(self._periods.array.any())

    @cython.cfunc
    def extent(self, axis: cython.Py_ssize_t, difference: float) -> float:
        """The distance that a difference on one axis makes, not squared."""
        return min(difference * self._scales.floats[axis], self._lengths.floats[axis])

    @cython.cfunc
    def distance(self, one: cython.p_double, other: cython.p_double) -> float:
        total = 0.0
        for axis in range(self.width):
            difference = fabs(one[axis] - other[axis])
            if self._is_cyclic and difference < self._periods.floats[axis]:
                difference = min(difference, self._periods.floats[axis] - difference)
            gap = self.extent(axis, difference)
            total += gap * gap
        return total

    @cython.cfunc
    def to_boxes(
        self,
        point: cython.p_double,
        boxes: cython.p_double,
        count: cython.Py_ssize_t,
        distances: cython.p_double,
    ) -> None:
        """The distance to the nearest point of each box.

        For each axis, `boxes` has `BOXES` low ends and then as many high ones.
        """
        for box in range(count):
            distances[box] = 0
        for axis in range(self.width):
            lows, highs, place = 2 * axis * _BOXES, (2 * axis + 1) * _BOXES, point[axis]
            scale, length = self._scales.floats[axis], self._lengths.floats[axis]
            period = self._periods.floats[axis]
            for box in range(count):
                below, above = boxes[lows + box] - place, place - boxes[highs + box]
                difference = max(below, above, 0.0)
                if period and difference < period:
                    difference = min(difference, max(period + min(below, above), 0.0))
                gap = min(difference * scale, length)
                distances[box] += gap * gap

    @cython.cfunc
    def offset(self, axis: cython.Py_ssize_t, start: float, end: float) -> float:
        """How far a number has moved, as a distance with a sign. 0 for what is not a number."""
        if self._labels.bytes[axis] or max(start, end) == _MISSING:
            return 0
        difference, period = end - start, self._periods.floats[axis]
        if period:
            difference -= period * floor(difference / period + 0.5)
        return difference * self._scales.floats[axis]

    @cython.cfunc
    def shifted(self, axis: cython.Py_ssize_t, start: float, offset: float) -> float:
        """The opposite of `offset`."""
        if not offset or start == _MISSING:
            return start
        return self._wrapped(axis, start + offset / self._scales.floats[axis])

    @cython.cfunc
    def _wrapped(self, axis: cython.Py_ssize_t, number: float) -> float:
        period = self._periods.floats[axis]
        return number - period * floor(number / period) if period else number

    @cython.cfunc
    def move(
        self,
        point: cython.p_double,
        start: cython.p_double,
        end: cython.p_double,
        moved: cython.p_double,
    ) -> None:
        """Adapt a step to a point: a number changes by as much, and a changed label is taken."""
        for axis in range(self.width):
            is_missing = max(point[axis], start[axis], end[axis]) == _MISSING
            if start[axis] == end[axis]:
                moved[axis] = point[axis]
            elif point[axis] == start[axis] or self._labels.bytes[axis] or is_missing:
                moved[axis] = end[axis]
            else:
                moved[axis] = self._wrapped(axis, point[axis] + (end[axis] - start[axis]))

    @cython.cfunc
    def differ_in_numbers_alone(self, one: cython.p_double, other: cython.p_double) -> cython.bint:
        for axis in range(self.width):
            is_number = not self._labels.bytes[axis] and max(one[axis], other[axis]) < _MISSING
            if one[axis] != other[axis] and not is_number:
                return False
        return True
