"""Several features' kernels and their weighted mean: the score of a case, or of one object."""

import itertools
import math
import sys
from collections.abc import Sequence
from typing import Any

import cython
import numpy as np

from cbr.core import budget
from cbr.core.arrays import Floats, Rows
from cbr.core.buffers import FLOAT, INT, Buffer
from cbr.similarity.aggregation import LEFT_OUT, WeightedMean
from cbr.similarity.kernel import Kernel

_NAN = cython.declare(cython.double, math.nan)
_BATCH = cython.declare(cython.Py_ssize_t, 4096)  # Its sums stay in a core's own cache.
_query_numbers = itertools.count(1)
_spare_means = cython.declare(list, [])


@cython.final
@cython.cclass
class WeightedKernel:
    """One feature: its kernel, its weight, and the stored entries that it compares."""

    kernel: Kernel
    answering: Kernel | None
    """The kernel that has the present query, or None if that lacks the feature."""
    weight: float
    missing: float
    """NaN for "ignore"."""
    symmetric: cython.bint
    column: cython.Py_ssize_t
    entries: Buffer
    later: float
    """The weight of the features that are added to the mean after this one."""
    codes: Buffer | None
    """The quantised codes, once the scan has found that most cells hold one value each."""
    first_code: cython.Py_ssize_t
    shift: cython.int
    by_cell: Buffer | None
    """The present query's similarity with each such cell's value, and -1 for any other cell."""

    def __init__(
        self,
        kernel: Kernel,
        weight: float,
        missing: float,
        symmetric: cython.bint,
        column: cython.Py_ssize_t,
        entries: Buffer,
    ) -> None:
        self.kernel = kernel
        self.answering = None
        self.weight = weight
        self.missing = missing
        self.symmetric = symmetric
        self.column = column
        self.entries = entries
        self.later = self.first_code = self.shift = 0
        self.codes = self.by_cell = None

    @cython.cfunc
    def gather(
        self, rows: cython.p_Py_ssize_t, count: cython.Py_ssize_t, places: cython.p_double
    ) -> None:
        entries = self.entries.floats
        for at in range(count):
            places[at] = entries[rows[at]]
        self.kernel.place(places, count)

    @cython.cfunc
    def compare(
        self,
        kernel: Kernel,
        rows: cython.p_Py_ssize_t,
        count: cython.Py_ssize_t,
        local: cython.p_double,
        spare: WeightedMean,
    ) -> None:
        """The codes are in the cache already, so an entry is read only if its cell cannot tell."""
        if self.codes is None or self.by_cell is None:
            self.gather(rows, count, local)
            kernel.compare(local, count)
            return
        codes, by_cell, entries = self.codes.bytes, self.by_cell.floats, self.entries.floats
        first, shift, bits = self.first_code, self.shift, self.by_cell.size - 1
        positions, others = spare.positions.ints, spare.floors.floats
        unknown: cython.Py_ssize_t = 0
        for at in range(count):
            local[at] = by_cell[codes[first + rows[at]] >> shift & bits]
            positions[unknown] = at
            unknown += local[at] < 0
        if unknown:
            for at in range(unknown):
                others[at] = entries[rows[positions[at]]]
            kernel.place(others, unknown)
            kernel.compare(others, unknown)
            for at in range(unknown):
                local[positions[at]] = others[at]

    @cython.cfunc
    def compare_above(
        self,
        kernel: Kernel,
        places: cython.p_double,
        floors: cython.p_double,
        count: cython.Py_ssize_t,
    ) -> None:
        """A case that not even a perfect match could save is taken to lack the feature."""
        for at in range(count):
            if floors[at] > 1:
                places[at] = _NAN
        kernel.compare_above(places, floors, count)


@cython.final
@cython.cclass
class Comparer:
    features: list[WeightedKernel]
    in_turn: list[WeightedKernel]
    """The same, with the costly ones last."""
    weight: float
    """That of them all."""
    has_costly: cython.bint
    usual_loss: float
    """About the most that the k-th score of a recent search fell short of 1; 0 before any."""
    query_number: cython.Py_ssize_t
    """No two queries share one, even of different comparers."""
    _asked: list[Any] | None

    def __init__(self, features: Sequence[WeightedKernel]) -> None:
        self.features = list(features)
        self.in_turn = sorted(features, key=lambda each: each.kernel.costly)
        self.has_costly = any(each.kernel.costly for each in features)
        self.usual_loss = 0
        self.query_number = -1
        self.weigh(Buffer([each.weight for each in features], FLOAT))

    @cython.ccall
    def weigh(self, weights: Buffer) -> None:
        """Give the features these weights. Ask it again after that."""
        self._asked = None
        self.weight = 0
        feature: WeightedKernel
        for at in range(len(self.features)):
            feature = self.features[at]
            feature.weight = weights.floats[at]
        for feature in reversed(self.in_turn):
            feature.later = self.weight
            self.weight += feature.weight

    @cython.ccall
    def ask(self, values: list[Any] | None) -> None:
        """Take a parsed value or None for each feature. The same list again costs nothing.

        Whoever asks a kernel directly must first ask None here.
        """
        if values is self._asked:
            return
        self._asked, self.query_number = None, next(_query_numbers)
        if values is not None:
            feature: WeightedKernel
            for at in range(len(self.features)):
                feature, value = self.features[at], values[at]
                feature.answering = None if value is None else feature.kernel.asked(value)
                feature.codes = None
            self._asked = values

    @cython.cfunc
    def borrow_mean(self) -> WeightedMean:
        """Its room is shared by all tables. One that is not given back is simply made anew."""
        return _spare_means.pop() if _spare_means else WeightedMean()

    @cython.cfunc
    def give_back(self, mean: WeightedMean) -> None:
        _spare_means.append(mean)

    @cython.cfunc
    def score(
        self,
        rows: cython.p_Py_ssize_t,
        count: cython.Py_ssize_t,
        needed: Buffer | None,
        scores: cython.p_double,
    ) -> None:
        """A score below what `needed` has for its case may come out as anything below that."""
        mean = self.borrow_mean()
        mean.start(count)
        local = mean.local.floats
        feature: WeightedKernel
        for feature in self.in_turn:
            kernel = feature.answering
            if kernel is None:
                continue
            if kernel.costly and needed is not None:
                feature.gather(rows, count, local)
                mean.find_floors(needed.floats, feature.weight, feature.later)
                feature.compare_above(kernel, local, mean.floors.floats, count)
            else:
                feature.compare(kernel, rows, count, local, mean)
            mean.add(feature.weight, feature.missing)
        mean.finish(scores)
        self.give_back(mean)

    @cython.cfunc
    def capacity(self) -> cython.Py_ssize_t:
        """How many rows the entries have room for."""
        if not self.features:
            return sys.maxsize
        first: WeightedKernel = self.features[0]
        return first.entries.size

    @cython.cfunc
    def checked(self, rows: object) -> Buffer:
        held, capacity = Buffer(rows, INT), self.capacity()
        for at in range(held.size):
            if not 0 <= held.ints[at] < capacity:
                raise IndexError("there is no such row")
        return held

    def scores(self, rows: Rows) -> Floats:
        scores = np.empty(len(rows))
        for start in range(0, len(rows), _BATCH):
            if start:
                budget.pause()
            batch = self.checked(rows[start : start + _BATCH])
            found = Buffer(scores[start : start + _BATCH], FLOAT)
            self.score(batch.ints, batch.size, None, found.floats)
        return scores

    @cython.cfunc
    def local(self, rows: cython.p_Py_ssize_t, count: cython.Py_ssize_t) -> Floats:
        local = Buffer(np.empty((len(self.features), count)), FLOAT)
        spare = self.borrow_mean()
        spare.start(count)
        feature: WeightedKernel
        for number in range(len(self.features) if count else 0):
            feature = self.features[number]
            alike = local.floats_from(number * count)
            if feature.answering is None:
                local.array[number] = LEFT_OUT
            else:
                feature.compare(feature.answering, rows, count, alike, spare)
        self.give_back(spare)
        return local.array

    def similarities(self, rows: Rows) -> Floats:
        """A row for each feature, and a column for each case."""
        held = self.checked(rows)
        return self.local(held.ints, held.size)
