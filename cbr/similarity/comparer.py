"""Several features' kernels and their weighted mean: the score of a case, or of one object."""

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
        self.later = 0

    @cython.cfunc
    def gather(
        self, rows: cython.p_Py_ssize_t, count: cython.Py_ssize_t, places: cython.p_double
    ) -> None:
        entries = self.entries.floats
        for at in range(count):
            places[at] = entries[rows[at]]
        self.kernel.place(places, count)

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
    _asked: list[Any] | None

    def __init__(self, features: Sequence[WeightedKernel]) -> None:
        self.features = list(features)
        self.in_turn = sorted(features, key=lambda each: each.kernel.costly)
        self._asked = None
        self.weight = 0
        feature: WeightedKernel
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
        self._asked = None
        if values is not None:
            feature: WeightedKernel
            for at in range(len(self.features)):
                feature, value = self.features[at], values[at]
                feature.answering = None if value is None else feature.kernel.asked(value)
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
            feature.gather(rows, count, local)
            if kernel.costly and needed is not None:
                mean.find_floors(needed.floats, feature.weight, feature.later)
                feature.compare_above(kernel, local, mean.floors.floats, count)
            else:
                kernel.compare(local, count)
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
        feature: WeightedKernel
        for number in range(len(self.features) if count else 0):
            feature = self.features[number]
            alike = local.floats_from(number * count)
            if feature.answering is None:
                local.array[number] = LEFT_OUT
            else:
                feature.gather(rows, count, alike)
                feature.answering.compare(alike, count)
        return local.array

    def similarities(self, rows: Rows) -> Floats:
        """A row for each feature, and a column for each case."""
        held = self.checked(rows)
        return self.local(held.ints, held.size)
