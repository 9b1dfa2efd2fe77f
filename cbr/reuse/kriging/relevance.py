"""How much of the target's variance each feature explains, alone or together with one other.

It is an analysis of variance over the feature's bins. What chance would explain is taken off, as in
Kelley's epsilon squared (1935).
"""

import math
from collections.abc import Sequence
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import log, sqrt

from cbr.core.arrays import Floats
from cbr.core.buffers import FLOAT, INT, Buffer
from cbr.reuse.kriging.axes import Axis, LabelAxis
from cbr.reuse.kriging.statistics import Statistics

UNKNOWN_DISTANCE = 0.5
MEAN_DIFFERENCE = 2 / math.sqrt(math.pi)  # In normal deviations.
_MEAN_DIFFERENCE = cython.declare(cython.double, MEAN_DIFFERENCE)


@cython.final
@cython.cclass
class Relevance:
    """Of some features. Each list has an entry for each of them."""

    variance: float
    """That of one case's target, summed over the classes."""
    shares: list[float]
    """NaN for a feature that has no bins."""
    error: float
    """The standard error of a share."""
    can_tell: cython.bint
    """False if every case has a bin to itself in each feature, so that no share means anything."""
    distances: list[float]
    """About the similarity that two cases lose in the feature, on average."""
    size_variances: list[float]
    _squares: Buffer
    _filled: Buffer
    """For each feature, what `_between` gives for its bins."""
    _statistics: Statistics
    _groups: cython.Py_ssize_t
    _channels: cython.Py_ssize_t
    _total: float
    """The squares about the groups' means."""
    _freedom: float
    _of_means: float
    _filled_groups: float
    _columns: float
    """How many of the channels can vary freely."""

    def __init__(self, statistics: Statistics, axes: list[Axis]) -> None:
        self._statistics, self._channels = statistics, len(statistics.channels)
        self._groups = self._channels if statistics.by_option else 1
        slots = len(statistics.owners)
        statistics.counts.row(max(self._groups - 1, 0), slots)
        statistics.sums.row(max(self._channels - 1, 0), slots)
        self._of_means, self._filled_groups = self._between([0])
        self._total = statistics.squares - self._of_means
        if not self._total > 1e-12 * statistics.squares:
            self._total = 0
        self._freedom = statistics.cases - self._filled_groups
        self._columns = 1
        if statistics.target == "classes":
            self._columns = max(1, int(np.count_nonzero(statistics.sums.cells.array[:, 0])) - 1)
        self.variance = self._total / (self._count(0) or 1)
        self.error = sqrt(6 * self._filled_groups / self._columns) / max(self._freedom, 1)
        self.size_variances = [self._size_variance(axis) for axis in axes]
        self.distances = [self._distance(axes[at], at) for at in range(len(axes))]
        self.shares = [0.0 if axis.slots else math.nan for axis in axes]
        self.can_tell = True
        self._squares, self._filled = Buffer(len(axes), FLOAT), Buffer(len(axes), FLOAT)
        if statistics.learns and self._total and self._freedom > 0:
            self._measure(axes)

    @cython.cfunc
    def _count(self, slot: cython.Py_ssize_t) -> float:
        total = 0.0
        for group in range(self._groups):
            total += self._statistics.counts.row(group, 0)[slot]
        return total

    @cython.cfunc
    def _size_variance(self, axis: Axis) -> float:
        count = self._count(0) - self._count(axis.slots[0]) if axis.slope >= 0 else 0.0
        if not count:
            return 0
        mean, square = self._count(axis.slope) / count, self._count(axis.slope + 1) / count
        return square - mean * mean if square - mean * mean > 1e-12 * square + 1e-15 else 0.0

    @cython.cfunc
    def _distance(self, axis: Axis, at: cython.Py_ssize_t) -> float:
        if axis.slope >= 0:
            return min(_MEAN_DIFFERENCE * axis.stretch * sqrt(self.size_variances[at]), 1.0)
        if not isinstance(axis, LabelAxis):
            return UNKNOWN_DISTANCE
        same, count = 0.0, self._count(0) or 1
        slot: cython.Py_ssize_t
        for slot in axis.slots[1:]:
            same += (self._count(slot) / count) ** 2
        return max(1 - same, 0.0)

    @cython.cfunc
    def _between(self, slots: list[Any]) -> Sequence[float]:
        """Over some bins: the squares of their mean targets times their counts, and how many."""
        statistics = self._statistics
        squares: float = 0
        filled: float = 0
        slot: cython.Py_ssize_t
        for channel in range(self._channels):
            group = statistics.group(channel)
            counts, sums = statistics.counts.row(group, 0), statistics.sums.row(channel, 0)
            for slot in slots:
                if counts[slot] > 0:
                    squares += sums[slot] * sums[slot] / counts[slot]
                    filled += 1.0 if group == channel else 0.0
        return squares, filled

    @cython.cfunc
    def _along_slope(self, axis: Axis) -> float:
        """The squares that a straight line explains. It needs no range that fits the values."""
        statistics, squares = self._statistics, 0.0
        missing: cython.Py_ssize_t = axis.slots[0]
        for channel in range(self._channels):
            counts = statistics.counts.row(statistics.group(channel), 0)
            sums = statistics.sums.row(channel, 0)
            count = counts[0] - counts[missing]
            if count > 0:
                mean = counts[axis.slope] / count
                spread = counts[axis.slope + 1] - count * mean * mean
                if spread > 1e-9 * counts[axis.slope + 1] + 1e-15 * count:
                    squares += (sums[axis.slope] - mean * (sums[0] - sums[missing])) ** 2 / spread
        return squares

    @cython.cfunc
    def _beyond_chance(self, squares: float, freedom: float, errors: float) -> float:
        """The share of the variance in these squares, less so many standard errors."""
        if not 0 < freedom < self._freedom:
            return 0
        chance = (freedom + errors * sqrt(2 * freedom / self._columns)) / self._freedom
        return (squares / self._total - chance) / (1 - freedom / self._freedom)

    @cython.cfunc
    def _measure(self, axes: list[Any]) -> None:
        count = len(axes)
        squares, filled = self._squares, self._filled
        axis: Axis
        own: float
        bins: float
        self.can_tell = False
        for at in range(count):
            axis = axes[at]
            self.can_tell |= not axis.slots
            if axis.slots:
                own, bins = self._between(axis.slots)
                squares.floats[at], filled.floats[at] = own, bins
                self.can_tell |= bins < self._statistics.cases or axis.slope >= 0
                share = self._beyond_chance(own - self._of_means, bins - self._filled_groups, 0)
                if axis.slope >= 0:
                    line = self._beyond_chance(self._along_slope(axis), self._filled_groups, 0)
                    share = max(share, line)
                self.shares[at] = max(share, 0.0)
        if self._statistics.has_pairs and count > 1:
            errors = sqrt(2 * log(count + 1))  # About the largest of so many draws by chance.
            together = Buffer(self.interactions(axes, errors), FLOAT)
            for at in range(count):
                most = 0.0
                for other in range(count):
                    most = max(most, together.floats[at * count + other])
                self.shares[at] = min(self.shares[at] + most, 1.0)

    def interactions(self, axes: list[Any], errors: float) -> Floats:
        """The share that each two features explain beyond their own, less so many errors."""
        count: cython.Py_ssize_t = len(axes)
        found = Buffer(np.zeros((count, count)), FLOAT)
        if not (self._statistics.has_pairs and self._total and self._freedom > 0):
            return found.array
        both, squares, filled = self._pair_squares(axes), self._squares, self._filled
        for one in range(count):
            for other in range(one):
                if not (filled.floats[one] and filled.floats[other]):
                    continue
                first, second = one * count + other, other * count + one
                joint = both.floats[2 * first] + both.floats[2 * second]
                bins = both.floats[2 * first + 1] + both.floats[2 * second + 1]
                found.floats[first] = found.floats[second] = self._beyond_chance(
                    joint - squares.floats[one] - squares.floats[other] + self._of_means,
                    bins - filled.floats[one] - filled.floats[other] + self._filled_groups,
                    errors,
                )
        return found.array

    @cython.cfunc
    def _pair_squares(self, axes: list[Any]) -> Buffer:
        """As `_between`, for the bins of each two features. A pair is split over its two orders."""
        statistics, count = self._statistics, len(axes)
        places = len(statistics.paired)
        owners = Buffer(np.full(places, -1), INT)
        axis: Axis
        slot: cython.Py_ssize_t
        for at in range(count):
            axis = axes[at]
            for slot in axis.slots:
                if axis.is_paired and statistics.place(slot) >= 0:
                    owners.ints[statistics.place(slot)] = at
        both, cells = Buffer(2 * count * count, FLOAT), places * (places + 1) // 2
        for channel in range(self._channels):
            group = statistics.group(channel)
            counts = statistics.pair_counts.row(group, cells)
            sums = statistics.pair_sums.row(channel, cells)
            once: float = 1 if group == channel else 0  # Classes share their cells.
            for one in range(places):
                if owners.ints[one] < 0:
                    continue
                found, start = both.floats_from(2 * count * owners.ints[one]), one * (one + 1) // 2
                for other in range(one):
                    owner, cell = owners.ints[other], start + other
                    if owner >= 0:  # Counts are whole numbers.
                        found[2 * owner] += sums[cell] * sums[cell] / max(counts[cell], 1.0)
                        found[2 * owner + 1] += once * min(counts[cell], 1.0)
        return both
