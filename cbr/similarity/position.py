"""The measure of places on a map."""

import functools
from typing import Any

import attrs
import cython
from cython.cimports.libc.math import isfinite, isnan, sqrt

from cbr.core import values
from cbr.core.buffers import FLOAT, Buffer
from cbr.similarity.abilities import Exportable, Symmetric
from cbr.similarity.curves import CURVES, RADIUS, Curve, CurveKernel, curve_keys, radius_of
from cbr.similarity.formula import Formula
from cbr.similarity.item_lists import NumberLists
from cbr.similarity.kernel import CodedKernel
from cbr.similarity.measure import ValueMeasure
from cbr.similarity.recipe import FeatureSettings, FeatureType, Recipe
from cbr.similarity.vocabulary import Vocabulary


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _square(x: float, y: float, z: float) -> float:
    return x * x + y * y + z * z


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _outside(coordinate: float, low: float, high: float) -> float:
    return max(low - coordinate, coordinate - high, 0.0)


@cython.cclass
class PositionKernel(CodedKernel):
    _curve: CurveKernel
    _points: Buffer
    """By code: x, y and z."""
    _x: float
    _y: float
    _z: float

    def __init__(self, curve: Curve, vocabulary: Vocabulary) -> None:
        CodedKernel.__init__(self, vocabulary)
        self.axes = 3
        self.needs_fine_cells = True
        self._curve = CurveKernel(curve)
        self._points = Buffer([], FLOAT)
        self._x = self._y = self._z = 0

    @cython.cfunc
    def extend(self, count: cython.Py_ssize_t) -> None:
        self._points = self.vocabulary.indexed(NumberLists, iter).numbers

    @cython.cfunc
    def ask(self, query: Any) -> None:
        self._x, self._y, self._z = query

    @cython.cfunc
    def ask_place(self, place: float) -> None:
        point = self._points.floats_from(3 * cython.cast(cython.Py_ssize_t, place))
        self._x, self._y, self._z = point[0], point[1], point[2]

    @cython.cfunc
    def compare(self, places: cython.p_double, count: cython.Py_ssize_t) -> None:
        points, x, y, z = self._points.floats, self._x, self._y, self._z
        for at in range(count):
            if not isnan(places[at]):
                first = 3 * cython.cast(cython.Py_ssize_t, places[at])
                places[at] = _square(
                    points[first] - x, points[first + 1] - y, points[first + 2] - z
                )
        self._fade(places, count)

    @cython.cfunc
    def _fade(self, squares: cython.p_double, count: cython.Py_ssize_t) -> None:
        for at in range(count):
            squares[at] = sqrt(squares[at])
        self._curve.fade(0, 0, squares, count)

    @cython.cfunc
    def locate(self, entries: cython.p_double, axis: cython.int, count: cython.Py_ssize_t) -> None:
        self.follow()
        for at in range(count):
            if not isnan(entries[at]):
                code = cython.cast(cython.Py_ssize_t, entries[at])
                entries[at] = self._points.floats[3 * code + axis]

    @cython.cfunc
    def upper_bounds(
        self,
        lows: cython.p_double,
        highs: cython.p_double,
        best: cython.p_double,
        count: cython.Py_ssize_t,
    ) -> cython.bint:
        for box in range(count):
            best[box] = _square(
                _outside(self._x, lows[box], highs[box]),
                _outside(self._y, lows[count + box], highs[count + box]),
                _outside(self._z, lows[2 * count + box], highs[2 * count + box]),
            )
        self._fade(best, count)
        return True


@attrs.frozen
class Distance(ValueMeasure, Symmetric, Exportable):
    """A curve over the straight-line distance.

    >>> similarities(Distance(Curve("linear", 10, 10)), (0, 0, 0), [(3, 4, 0)])
    [0.5]
    """

    curve: Curve

    @property
    def formula(self) -> Formula:
        return self.curve.formula._replace(kind="distance")

    def kernel(self, vocabulary: Vocabulary) -> PositionKernel:
        return PositionKernel(self.curve, vocabulary)


def _read(value: Any) -> tuple[float, ...]:
    """A game gives many positions a frame, so a list of floats is taken at a glance."""
    if type(value) is list and 2 <= len(value) <= 3:
        x, y, z = value[0], value[1], value[2] if len(value) == 3 else 0.0
        if type(x) is float and type(y) is float and type(z) is float and isfinite(x + y + z):
            return x, y, z
    return values.position(value)


def _build(name: str, settings: FeatureSettings) -> Distance:
    return Distance(radius_of(settings, name), parse=settings.parse)


_POSITION = FeatureType("position", "other", lambda _: _read)
RECIPES = [
    Recipe(_POSITION, name, functools.partial(_build, name), RADIUS | curve_keys(name))
    for name in CURVES
]
