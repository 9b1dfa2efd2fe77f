"""Series of readings that may run at different speeds."""

import math
from collections.abc import Mapping
from typing import Any

import attrs
import cython
import numpy as np
from cython.cimports.libc.math import fabs, sqrt

from cbr.core import validation
from cbr.core.buffers import FLOAT, Buffer
from cbr.similarity.abilities import ComparesItems, Symmetric
from cbr.similarity.curves import RADIUS, Curve, CurveKernel, radius_of
from cbr.similarity.item_lists import NumberLists
from cbr.similarity.kernel import CostlyKernel
from cbr.similarity.measure import ValueMeasure
from cbr.similarity.recipe import FeatureSettings, FeatureType, Recipe
from cbr.similarity.series import Readings, Series
from cbr.similarity.vocabulary import Vocabulary

_INF = cython.declare(cython.double, math.inf)


def _numbers(series: Series) -> list[float]:
    """The count of channels, each one's lowest and then each one's highest, and the readings."""
    steps = np.reshape(series, (len(series), -1))
    return [steps.shape[1], *np.concatenate([steps.min(0), steps.max(0), steps.ravel()]).tolist()]


@cython.final
@cython.cclass
class _Steps:
    """One series, in the numbers of `_numbers`."""

    channels: cython.Py_ssize_t
    length: cython.Py_ssize_t
    lows: cython.p_double
    highs: cython.p_double
    readings: cython.p_double
    _numbers: Buffer

    @cython.cfunc
    def point_at(self, numbers: Buffer, start: cython.Py_ssize_t, end: cython.Py_ssize_t) -> None:
        self._numbers = numbers
        self.channels = channels = cython.cast(cython.Py_ssize_t, numbers.floats[start])
        self.length = (end - start - 1) // channels - 2
        self.lows = numbers.floats_from(start + 1)
        self.highs = numbers.floats_from(start + 1 + channels)
        self.readings = numbers.floats_from(start + 1 + 2 * channels)

    @cython.cfunc
    def distance(self, step: cython.Py_ssize_t, other: "_Steps", to: cython.Py_ssize_t) -> float:
        channels = self.channels
        if channels == 1:
            return fabs(self.readings[step] - other.readings[to])
        squares = 0.0
        for at in range(channels):
            apart = self.readings[step * channels + at] - other.readings[to * channels + at]
            squares += apart * apart
        return sqrt(squares)

    @cython.cfunc
    def least_distance(self, step: cython.Py_ssize_t, other: "_Steps") -> float:
        """From one step to the other series, by its lowest and highest readings."""
        squares = 0.0
        for at in range(self.channels):
            reading = self.readings[step * self.channels + at]
            apart = max(other.lows[at] - reading, reading - other.highs[at], 0.0)
            if self.channels == 1:
                return apart
            squares += apart * apart
        return sqrt(squares)


@cython.cclass
class TimeWarpKernel(CostlyKernel):
    """It gives up on a series once its distance is sure to pass a limit, as the UCR suite does."""

    _curve: CurveKernel
    _reach: float
    _lists: NumberLists
    _asked: _Steps
    _stored: _Steps
    _to_come: Buffer
    """For each step of the query, the least that the later ones add to the distance."""
    _row: Buffer

    def __init__(self, curve: Curve, vocabulary: Vocabulary) -> None:
        CostlyKernel.__init__(self, vocabulary)
        self._curve = CurveKernel(curve)
        self._reach = curve.above
        self._lists = NumberLists(_numbers)
        self._asked, self._stored = _Steps(), _Steps()
        self._to_come, self._row = Buffer([0], FLOAT), Buffer([0], FLOAT)

    @cython.cfunc
    def extend(self, count: cython.Py_ssize_t) -> None:
        CostlyKernel.extend(self, count)
        self._lists = self.vocabulary.indexed(NumberLists, _numbers)

    @cython.cfunc
    def ask(self, query: Any) -> None:
        self.forget()
        numbers = Buffer(_numbers(query), FLOAT)
        self._asked.point_at(numbers, 0, numbers.size)

    @cython.cfunc
    def work_out(
        self, places: cython.p_double, floors: cython.p_double, count: cython.Py_ssize_t
    ) -> None:
        starts = self._lists.starts.ints
        for at in range(count):
            if not self.is_pending(places[at]):
                continue
            code = cython.cast(cython.Py_ssize_t, places[at])
            self._stored.point_at(self._lists.numbers, starts[code], starts[code + 1])
            distance = self._distance(self._reach * (1 + 1e-9 - floors[at]))
            if distance < _INF or floors[at] <= 0:
                self._row.floats[0] = distance
                self._curve.fade(0, 0, self._row.floats, 1)
                self.note(code, self._row.floats[0])

    @cython.cfunc
    def _distance(self, limit: float) -> float:
        """Infinite if it is sure to pass the limit."""
        asked, stored = self._asked, self._stored
        if asked.channels != stored.channels:
            return _INF
        # The ends pair with the ends, and each step between with something in the case's range.
        last = asked.length - 1
        first_pair = asked.distance(0, stored, 0)
        least = asked.distance(last, stored, stored.length - 1) if last else 0.0
        if first_pair + least > limit:
            return _INF
        self._to_come.reserve(asked.length)
        to_come = self._to_come.floats
        to_come[last] = 0
        for step in range(last - 1, -1, -1):
            to_come[step] = least
            least += asked.least_distance(step, stored) if step else first_pair
        if least <= limit:
            return self._warp(limit)
        self.spend(asked.length * asked.channels)
        return _INF

    @cython.cfunc
    def _warp(self, limit: float) -> float:
        """Fill the table row by row, but only from the first to the last cell with a chance."""
        asked, stored = self._asked, self._stored
        self._row.reserve(stored.length)
        row = self._row.floats
        far: float = _INF
        start: cython.Py_ssize_t = 0
        end: cython.Py_ssize_t = 0
        for step in range(asked.length):
            self.spend(asked.channels * (stored.length - start))
            most = limit - self._to_come.floats[step]
            diagonal, left = (far if step else 0.0), far
            column = start
            while column < stored.length and (column <= end or left <= most):
                above = row[column] if column < end else far
                left = min(diagonal, above, left) + asked.distance(step, stored, column)
                row[column], diagonal = left, above
                column += 1
            end = column
            while start < end and not row[start] <= most:
                start += 1
            while start < end and not row[end - 1] <= most:
                end -= 1
            if start == end:
                return far
        return row[end - 1] if end == stored.length else far


@attrs.frozen
class TimeWarp(ValueMeasure, Symmetric, ComparesItems):
    """A line over the dynamic time warping distance: the least sum of distances between steps.

    Series with different counts of channels have nothing in common.

    >>> similarities(TimeWarp(Curve("linear", 4, 4)), (1, 2, 3), [(1, 1, 2, 4)])
    [0.75]
    """

    curve: Curve
    pair_work = 1

    def kernel(self, vocabulary: Vocabulary) -> TimeWarpKernel:
        return TimeWarpKernel(self.curve, vocabulary)


def _reader(settings: FeatureSettings) -> Readings:
    channels = settings.keys.get("channels", ())
    if len(set(channels)) < len(channels):
        raise settings.wrong("channels", "which repeats a name. List each once")
    units = channels.values() if isinstance(channels, Mapping) else ()
    return Readings(tuple(channels), tuple(units))


_CHANNELS = validation.annotated(
    validation.many(validation.Name, 1, 1000) | validation.named(validation.Positive),
    title="a list of names, or names with their units",
    description="The channels' names in order; or for each, how much of it counts as 1.",
)
RECIPES = [
    Recipe(
        FeatureType("series", "other", _reader, {"channels": _CHANNELS}),
        "dtw",
        lambda settings: TimeWarp(radius_of(settings, "linear"), parse=settings.parse),
        RADIUS,
    )
]
