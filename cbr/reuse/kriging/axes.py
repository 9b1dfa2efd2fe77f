"""Each feature as a few terms that can be summed: the bin of its value, and for a number, its size.

A *slot* is the number of one term. The bins follow from the schema alone, and a label is a bin of
its own, so no case ever has to move to another.
"""

import math
from typing import Any, NamedTuple

import cython
import numpy as np
from cython.cimports.libc.math import floor, isfinite, isnan

from cbr.core.arrays import Floats
from cbr.core.buffers import INT, Buffer
from cbr.schema.features import Feature
from cbr.similarity import abilities
from cbr.similarity.interpolation import Interpolation
from cbr.similarity.vocabulary import Vocabulary

BINS = 4  # More bins gave no better weights.
BEYOND = 1.0  # How many ranges a size goes on past either end.
_BINS = cython.declare(cython.int, BINS)
_NAN = cython.declare(cython.double, math.nan)
_BEYOND = cython.declare(cython.double, BEYOND)


@cython.cclass
class Axis:
    """Also stands for a feature that has no bins, such as a sequence."""

    column: cython.Py_ssize_t
    slots: list[int]
    """Those of its bins. The first is for a missing value, and for "never"."""
    indicators: list[int]
    """The bins that have a level of their own in the trend."""
    slope: cython.Py_ssize_t
    """The slot of a number's size, followed by that of its square. Otherwise -1."""
    stretch: float
    """The similarity that is lost over a difference of 1 in size."""
    is_paired: cython.bint
    """Whether its terms are multiplied with those of other features."""
    slot: cython.Py_ssize_t
    size: float
    """What `read` found: the bin, or -1 for none; and the size, or NaN for none."""

    def __init__(self, column: int) -> None:
        self.column, self.slots, self.indicators = column, [], []
        self.slope = self.slot = -1
        self.stretch, self.size, self.is_paired = 1, math.nan, False

    @cython.cfunc
    def turn_to(self, vocabulary: Vocabulary) -> None:
        """Call it before reading a table's entries."""

    @cython.cfunc
    def read(self, entry: float) -> None:
        pass

    @cython.cfunc
    def read_query(self, value: Any) -> None:
        pass


@cython.cclass
class NumberAxis(Axis):
    """A size runs from -0.5 to 0.5 over the feature's range."""

    _line: Interpolation
    _period: float
    _first: cython.Py_ssize_t

    def __init__(self, column: int, owners: list[int], line: Interpolation, period: float) -> None:
        Axis.__init__(self, column)
        self._line, self._period, self._first = line, period, len(owners)
        self.slots = list(range(len(owners), len(owners) + 1 + _BINS))
        self.indicators = self.slots.copy() if period else self.slots[:1]
        self.slope = -1 if period else len(owners) + 1 + _BINS
        owners += [column] * len(self.slots) + [-1, -1]

    @cython.cfunc
    def read(self, entry: float) -> None:
        if not isfinite(entry):
            self.slot, self.size = self._first, _NAN
            return
        if self._period:
            place = entry / self._period - floor(entry / self._period)
        else:
            place = self._line.place_of(entry)
            self.size = min(max(place, -_BEYOND), 1 + _BEYOND) - 0.5
        in_range = min(max(place * _BINS, 0.0), _BINS - 1.0)
        self.slot = self._first + 1 + cython.cast(cython.int, in_range)

    @cython.cfunc
    def read_query(self, value: Any) -> None:
        self.read(value)


@cython.cclass
class LabelAxis(Axis):
    _owners: list[int]
    by_label: dict[Any, int]
    _vocabulary: Any
    _by_code: Buffer
    """One more than each code's slot, or 0 if that has not been looked up."""

    def __init__(self, column: int, owners: list[int]) -> None:
        Axis.__init__(self, column)
        self.slots = self.indicators = []
        self._owners, self.by_label = owners, {}
        self._vocabulary, self._by_code = None, Buffer([], INT)
        self._slot_of(None)

    @cython.cfunc
    def _slot_of(self, label: Any) -> cython.Py_ssize_t:
        if label not in self.by_label:
            self.by_label[label] = len(self._owners)
            self.slots.append(len(self._owners))
            self._owners.append(self.column)
        return self.by_label[label]

    @cython.cfunc
    def turn_to(self, vocabulary: Vocabulary) -> None:
        if vocabulary is not self._vocabulary:
            self._vocabulary, self._by_code = vocabulary, Buffer([], INT)

    @cython.cfunc
    def read(self, entry: float) -> None:
        if isnan(entry):
            self.slot = self.slots[0]
            return
        code = cython.cast(cython.Py_ssize_t, entry)
        if code >= self._by_code.size or not self._by_code.ints[code]:
            self._by_code.reserve(code + 1)
            self._by_code.ints[code] = self._slot_of(self._vocabulary.values[code]) + 1
        self.slot = self._by_code.ints[code] - 1

    @cython.cfunc
    def read_query(self, value: Any) -> None:
        self.slot = self.by_label.get(value, -1)


class Line(NamedTuple):
    """Where a feature's numbers lie: on a broken line from knots to places, or round a period."""

    knots: Floats
    places: Floats
    period: float
    stretch: float


def line_of(feature: Feature) -> Line | None:
    """None for labels, and for a reach alone, which does not say where the values lie."""
    if feature.measure.coded:
        return None
    formula = abilities.formula(feature.measure)
    low, high = feature.range or (0.0, 0.0)
    knots = np.array([low - _BEYOND * (high - low), high + _BEYOND * (high - low)])
    places, width = np.array([-_BEYOND, 1 + _BEYOND]), high - low
    if formula and formula.points:
        (knots, places), width = formula.points, 1.0
    period = formula.period if formula else 0.0
    if not period and not 0 < float(knots[-1]) - float(knots[0]) < math.inf:
        return None
    stretch = width / (min(formula.below, formula.above) or width or 1) if formula else 1.0
    return Line(knots, places, period, stretch)


def has_labels(feature: Feature) -> bool:
    is_label = feature.type in ("categorical", "boolean") or feature.ramp
    return bool(feature.measure.coded and is_label)


def axis_of(feature: Feature, column: int, owners: list[int]) -> Axis:
    """`owners` has the column that each slot is a bin of, or -1. It gains this feature's slots."""
    line = line_of(feature)
    if line is None:
        return LabelAxis(column, owners) if has_labels(feature) else Axis(column)
    axis = NumberAxis(column, owners, Interpolation(line.knots, line.places), line.period)
    axis.stretch = line.stretch
    return axis
