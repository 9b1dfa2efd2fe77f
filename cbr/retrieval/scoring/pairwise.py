"""How alike a table's own cases are to each other. Each function takes the table's comparer."""

import math
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import isnan

from cbr.core import budget
from cbr.core.arrays import Floats, Rows
from cbr.core.buffers import BYTE, FLOAT, INT, Buffer
from cbr.similarity import aggregation
from cbr.similarity.aggregation import WeightedMean
from cbr.similarity.comparer import Comparer, WeightedKernel

_PAIRS = cython.declare(cython.Py_ssize_t, 4096)  # So many stay in a core's own cache.
_NAN = cython.declare(cython.double, math.nan)
_LEFT_OUT = cython.declare(cython.double, aggregation.LEFT_OUT)


@cython.final
@cython.cclass
class _Side:
    """The cases that ask, or those that are stored, and their places in one feature at a time."""

    size: cython.Py_ssize_t
    places: cython.p_double
    _rows: Buffer
    _places: Buffer

    def __init__(self, comparer: Comparer, rows: Rows) -> None:
        self._rows = comparer.checked(rows)
        self._places = Buffer(np.empty(self._rows.size), FLOAT)
        self.size = self._rows.size
        self.places = self._places.floats

    @cython.cfunc
    def turn_to(self, feature: WeightedKernel) -> None:
        feature.gather(self._rows.ints, self.size, self.places)

    @cython.cfunc
    def compare(
        self,
        feature: WeightedKernel,
        place: float,
        alike: cython.p_double,
        floors: Buffer | None,
        first_floor: cython.Py_ssize_t,
    ) -> None:
        """Each one's similarity to a place. NaN where either is missing."""
        places = self.places
        for at in range(self.size):
            alike[at] = _NAN if isnan(place) else places[at]
        if isnan(place):
            return
        feature.kernel.ask_place(place)
        if floors is None:
            feature.kernel.compare(alike, self.size)
        else:
            feature.compare_above(feature.kernel, alike, floors.floats_from(first_floor), self.size)


def local(comparer: Comparer, asking: Rows, stored: Rows) -> Floats:
    """The first feature's similarities, a row for each asking case. NaN where either lacks it."""
    comparer.ask(None)
    feature: WeightedKernel = comparer.features[0]
    asked, others = _Side(comparer, asking), _Side(comparer, stored)
    asked.turn_to(feature)
    others.turn_to(feature)
    alike = Buffer(np.empty((asked.size, others.size)), FLOAT)
    for row in range(asked.size):
        others.compare(feature, asked.places[row], alike.floats_from(row * others.size), None, 0)
    return alike.array


@cython.cfunc
def _add_feature(
    mean: WeightedMean, feature: WeightedKernel, asked: _Side, others: _Side, needed: Buffer | None
) -> None:
    asked.turn_to(feature)
    others.turn_to(feature)
    width = others.size
    floors = None
    if needed is not None and feature.kernel.costly:
        mean.find_floors(needed.floats, feature.weight, feature.later)
        floors = mean.floors
    if width == 1 and feature.symmetric:  # One query then serves for all.
        asked.compare(feature, others.places[0], mean.local.floats, floors, 0)
    else:
        for row in range(asked.size):
            alike = mean.local.floats_from(row * width)
            others.compare(feature, asked.places[row], alike, floors, row * width)
    for row in range(asked.size):
        if isnan(asked.places[row]):
            for at in range(row * width, (row + 1) * width):
                mean.local.floats[at] = _LEFT_OUT
    mean.add(feature.weight, feature.missing)


def scores(comparer: Comparer, asking: Rows, stored: Rows, to_beat: Floats | None = None) -> Floats:
    """What each stored case scores, with each asking case as the query.

    A score that is below the asking case's entry of `to_beat` may come out as anything below that.
    """
    comparer.ask(None)
    others, mean = _Side(comparer, stored), comparer.borrow_mean()
    result = np.empty((len(asking), others.size))
    step = max(1, _PAIRS // max(1, others.size))
    for start in range(0, len(asking), step):
        if start:
            budget.pause()
        batch = slice(start, start + step)
        asked, found = _Side(comparer, asking[batch]), Buffer(result[batch], FLOAT)
        needed = None
        if to_beat is not None and comparer.has_costly:
            needed = Buffer(np.repeat(to_beat[batch] - 1e-9, others.size), FLOAT)
        mean.start(found.size)
        for feature in comparer.in_turn:
            _add_feature(mean, feature, asked, others, needed)
        mean.finish(found.floats)
    comparer.give_back(mean)
    return result


def problems(comparer: Comparer, rows: Rows) -> tuple[Rows, Rows]:
    """The first of these cases with each distinct problem, and for each case, which it has."""
    cases, width = comparer.checked(rows), len(comparer.features)
    entries, numbers = Buffer(np.empty((cases.size, width)), FLOAT), Buffer(rows.copy(), INT)
    feature: WeightedKernel
    for column in range(width):
        feature = comparer.features[column]
        for at in range(cases.size):
            entries.floats[at * width + column] = feature.entries.floats[cases.ints[at]]
    packed: bytes = entries.array.tobytes()
    seen: dict[Any, Any] = {}
    firsts: list[int] = []
    for at in range(cases.size):
        numbers.ints[at] = seen.setdefault(packed[8 * width * at : 8 * width * (at + 1)], len(seen))
        if numbers.ints[at] == len(firsts):
            firsts.append(at)
    return np.array(firsts, np.intp), numbers.array


def distances(comparer: Comparer, rows: Rows) -> Floats:
    """1 less the similarity of each two cases, as the mean of its two directions.

    A value that either case lacks counts as the feature's `missing`, or for "ignore", as 0.5.
    """
    found: Floats = _distances(comparer, rows, False)[0]
    return found


def distances_by_feature(comparer: Comparer, rows: Rows) -> Floats:
    """Each feature's part in the `distances`. Only the upper triangles are to be read."""
    return _distances(comparer, rows, True)


@cython.cfunc
def _distances(comparer: Comparer, rows: Rows, by_feature: cython.bint) -> Floats:
    comparer.ask(None)
    cases = comparer.checked(rows)
    size, layers = cases.size, len(comparer.features) if by_feature else 1
    result = Buffer(np.zeros((layers, size, size)), FLOAT)
    places, losses, done = Buffer(size, FLOAT), Buffer(size, FLOAT), Buffer(size, BYTE)
    symmetric = True
    feature: WeightedKernel
    for feature in comparer.features:
        symmetric = symmetric and feature.symmetric
    for number in range(len(comparer.features) if size else 0):
        if size * size > 64 * _PAIRS:
            budget.pause()
        feature = comparer.features[number]
        feature.gather(cases.ints, size, places.floats)
        matrix = result.floats_from(number * size * size if by_feature else 0)
        _add_losses(
            feature, feature.weight / comparer.weight, places, losses, done, matrix, symmetric
        )
    for layer in range(0 if (by_feature and symmetric) or not size else layers):
        matrix = result.floats_from(layer * size * size)
        for row in range(size):
            matrix[row * size + row] = 0
            for column in range(row + 1, size):
                upper, lower = row * size + column, column * size + row
                mean = matrix[upper] if symmetric else (matrix[upper] + matrix[lower]) / 2
                matrix[upper] = matrix[lower] = mean
    return result.array


@cython.cfunc
def _add_losses(
    feature: WeightedKernel,
    share: float,
    cases: Buffer,
    spare: Buffer,
    marks: Buffer,
    result: cython.p_double,
    upper_only: cython.bint,
) -> None:
    """Near cases often have the same value, and then share one row of losses."""
    size, places, losses, done = cases.size, cases.floats, spare.floats, marks.bytes
    if_missing = 0.5 if isnan(feature.missing) else feature.missing
    for row in range(size):
        done[row] = 0
    for first in range(size):
        if done[first]:
            continue
        start, place = first if upper_only else 0, places[first]
        for at in range(start, size):
            losses[at] = _NAN if isnan(place) else places[at]
        if not isnan(place):
            feature.kernel.ask_place(place)
            feature.kernel.compare(spare.floats_from(start), size - start)
        for at in range(start, size):
            losses[at] = share * (1 - (if_missing if isnan(losses[at]) else losses[at]))
        for row in range(first, size):
            if row == first or places[row] == place:
                done[row] = 1
                for at in range(row + 1 if upper_only else 0, size):
                    result[row * size + at] += losses[at]
