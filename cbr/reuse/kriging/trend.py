"""What is expected of a case before its neighbours are asked: a mean, and a ridge regression.

The regression is over all the cases of one group, with a slope for each number and a level for each
label. Kriging then estimates what it leaves over.
"""

from collections.abc import Sequence
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import exp2, fabs, floor, isnan, log2

from cbr.core.arrays import Floats, Rows
from cbr.core.buffers import FLOAT, INT, Buffer
from cbr.index.table import Table
from cbr.reuse.kriging.axes import Axis
from cbr.reuse.kriging.cholesky import Cholesky
from cbr.reuse.kriging.statistics import Statistics


@cython.ccall
def round_off(number: float, scale: float) -> float:
    """Rounded to about eleven digits of the scale, so that the order of a sum leaves no trace."""
    step = exp2(floor(log2(scale)) - 36) if 1e-290 < scale < 1e290 else 0.0
    return floor(number / step + 0.5) * step if step and fabs(number) < 1e15 * step else number


@cython.final
@cython.cclass
class Design:
    """The terms of some cases, and last of the query. Each has an entry for each feature."""

    columns: Buffer
    """The term's place among the coefficients. One past them stands for no term."""
    sizes: Buffer

    def __init__(self, cells: int) -> None:
        self.columns, self.sizes = Buffer(cells, INT), Buffer(cells, FLOAT)


@cython.final
@cython.cclass
class Trend:
    means: Buffer
    """One for each channel."""
    count: float
    """How many observations they are of."""
    explained: float
    """The squares that the regression accounts for."""
    features: cython.Py_ssize_t
    """How many features have terms: those of the query, or none."""
    _axes: list[Axis]
    _terms: cython.Py_ssize_t
    _column_of: Buffer
    """By slot."""
    _owners: Buffer
    _centres: Buffer
    _coefficients: Buffer
    """A row for each channel, and a column for each term, and one of zeros."""
    _intercepts: Buffer
    _factor: Cholesky | None
    _ridge: Any
    _freedom: float

    def __init__(self, means: Floats | Sequence[float], count: float) -> None:
        """The means alone, until it is fitted."""
        self.means = self._intercepts = Buffer(means, FLOAT)
        self.count, self.features, self._terms, self._axes, self._factor = count, 0, 0, [], None
        self._ridge, self._freedom, self.explained = None, 0, 0

    def fit(
        self,
        statistics: Statistics,
        channels: list[int],
        axes: list[Axis],
        penalties: list[tuple[float, float]],
        scale: float,
    ) -> None:
        """Each feature has a penalty on its levels and one on its slope, or 0 for no terms."""
        group = statistics.group(max(channels[0], 0))
        slots = self._choose_terms(statistics, group, axes, penalties)
        size = self._terms
        if not size:
            return
        self._axes, self.features, self._freedom = axes, len(axes), -1
        self._factor = factor = Cholesky(
            self._products(statistics, group, slots), self._ridge, True
        )
        counts = statistics.counts.row(group, 0)
        self._centres, towards = Buffer(size, FLOAT), Buffer(size, FLOAT)
        for term in range(size):
            self._centres.floats[term] = round_off(counts[slots.ints[term]] / counts[0], 1)
        self._coefficients = Buffer(len(channels) * (size + 1), FLOAT)
        self._intercepts = Buffer(self.means.array.copy(), FLOAT)
        for at in range(len(channels)):
            if channels[at] < 0:  # No case has this class.
                continue
            sums = statistics.sums.row(channels[at], 0)
            for term in range(size):
                slot = slots.ints[term]
                towards.floats[term] = sums[slot] - sums[0] * counts[slot] / counts[0]
            solved, at_centre = Buffer(factor.solve(towards.array), FLOAT), 0.0
            for term in range(size):
                coefficient = round_off(solved.floats[term], scale)
                self._coefficients.floats[at * (size + 1) + term] = coefficient
                self.explained += solved.floats[term] * towards.floats[term]
                at_centre += coefficient * self._centres.floats[term]
            self._intercepts.floats[at] -= round_off(at_centre, scale)

    @cython.cfunc
    def _choose_terms(
        self,
        statistics: Statistics,
        group: cython.Py_ssize_t,
        axes: list[Any],
        penalties: list[Any],
    ) -> Buffer:
        """Gives their slots. A label that the group lacks needs no term."""
        most = len(statistics.owners)
        counts, slots, ridge = (
            statistics.counts.row(group, most),
            Buffer(most, INT),
            Buffer(most, FLOAT),
        )
        self._owners, self._column_of = Buffer(most, INT), Buffer(most, INT)
        axis: Axis
        slot: cython.Py_ssize_t
        on_level: float
        on_slope: float
        for at in range(len(axes)):
            axis = axes[at]
            on_level, on_slope = penalties[at]
            first = self._terms
            if axis.is_paired and on_level:
                for slot in axis.indicators:
                    slots.ints[self._terms], ridge.floats[self._terms] = slot, on_level
                    self._terms += 1 if counts[slot] else 0
            if axis.is_paired and on_slope:
                slots.ints[self._terms], ridge.floats[self._terms] = axis.slope, on_slope
                self._terms += 1
            for term in range(first, self._terms):
                self._owners.ints[term] = at
        for slot in range(most):
            self._column_of.ints[slot] = self._terms
        for term in range(self._terms):
            self._column_of.ints[slots.ints[term]] = term
        self._ridge = ridge.array[: self._terms]
        return slots

    @cython.cfunc
    def _products(self, statistics: Statistics, group: cython.Py_ssize_t, listed: Buffer) -> Floats:
        """The upper triangle of the terms' sums of products, about their means."""
        size, slots, places = self._terms, listed.ints, len(statistics.paired)
        counts = statistics.counts.row(group, 0)
        pairs = statistics.pair_counts.row(group, places * (places + 1) // 2)
        found, at = Buffer(np.zeros((size, size)), FLOAT), Buffer(size, INT)
        for one in range(size):
            at.ints[one] = statistics.place(slots[one])
        for one in range(size):
            slot, row, own = slots[one], found.floats_from(one * size), at.ints[one]
            mean = counts[slot] / counts[0]
            square = counts[slot] if statistics.owners[slot] >= 0 else counts[slot + 1]
            row[one] = square - mean * counts[slot]
            for other in range(one + 1, size):
                later, earlier = max(own, at.ints[other]), min(own, at.ints[other])
                row[other] = (
                    pairs[(later * (later + 1) >> 1) + earlier] - mean * counts[slots[other]]
                )
        return found.array

    @cython.cfunc
    def design(self, table: Table, rows: Buffer, asked: list[Any]) -> Design:
        found = Design((rows.size + 1) * self.features)
        if not self.features:
            return found
        entries, columns = Buffer(table.values, FLOAT), table.columns
        width: cython.Py_ssize_t = entries.array.shape[1]
        axis: Axis
        for feature in range(self.features):
            axis = self._axes[feature]
            axis.turn_to(columns[axis.column].vocabulary)
            for at in range(rows.size + 1):
                if at < rows.size:
                    axis.read(entries.floats[axis.column * width + rows.ints[at]])
                else:
                    axis.read_query(asked[feature])
                slot, cell = axis.slot if isnan(axis.size) else axis.slope, at * self.features
                is_known = 0 <= slot < self._column_of.size
                found.columns.ints[cell + feature] = (
                    self._column_of.ints[slot] if is_known else self._terms
                )
                found.sizes.floats[cell + feature] = 1.0 if isnan(axis.size) else axis.size
        return found

    def towards(self, mean: float, share: float) -> "Trend":
        """A trend of one channel that has given up a share of itself to another mean."""
        other = Trend((1 - share) * self.means.array + share * mean, self.count)
        if share < 1 and self.features:
            other._axes, other.features, other._terms = self._axes, self.features, self._terms
            other._column_of, other._owners = self._column_of, self._owners
            other._centres, other._freedom = self._centres, (1 - share) * self.freedom()
            other._coefficients = Buffer((1 - share) * self._coefficients.array, FLOAT)
            other._intercepts = Buffer((1 - share) * self._intercepts.array + share * mean, FLOAT)
        return other

    def levels(self, table: Table, rows: Rows, asked: list[Any]) -> Floats:
        """What it expects of some cases, in its first channel."""
        listed = Buffer(rows, INT)
        design, found = self.design(table, listed, asked), Buffer(listed.size, FLOAT)
        for case in range(listed.size):
            found.floats[case] = self.at(design, case, 0)
        return found.array

    def differences(self, table: Table, rows: Rows, asked: list[Any]) -> Floats:
        """For each of some cases, what each feature adds on the way from it to the query."""
        if not self.features:
            return np.zeros((len(rows), len(asked)))
        design = self.design(table, Buffer(rows, INT), asked)
        parts = self._coefficients.array[design.columns.array] * design.sizes.array
        found: Floats = parts[-len(asked) :] - parts[: -len(asked)].reshape(len(rows), len(asked))
        return found

    @cython.cfunc
    def at(self, design: Design, case: cython.Py_ssize_t, channel: cython.Py_ssize_t) -> float:
        level = self._intercepts.floats[channel]
        if self.features:
            coefficients = self._coefficients.floats_from(channel * (self._terms + 1))
            columns, sizes = design.columns.ints, design.sizes.floats
            for cell in range(case * self.features, (case + 1) * self.features):
                level += coefficients[columns[cell]] * sizes[cell]
        return level

    @cython.cfunc
    def unmatched(self, design: Design, influences: Buffer) -> Buffer:
        """For each term, how far the query lies from its mean, beyond what the cases make up."""
        found, rest = Buffer(self._terms + 1, FLOAT), 1.0
        for case in range(influences.size + 1):
            factor = -influences.floats[case] if case < influences.size else 1.0
            rest += factor if case < influences.size else 0.0
            for cell in range(case * self.features, (case + 1) * self.features):
                found.floats[design.columns.ints[cell]] += factor * design.sizes.floats[cell]
        for term in range(self._terms):
            found.floats[term] -= rest * self._centres.floats[term]
        return found

    @cython.cfunc
    def adjustments(self, unmatched: Buffer, channel: cython.Py_ssize_t) -> Buffer:
        """By feature, what its slope or its levels add for that difference."""
        found = Buffer(self.features, FLOAT)
        for term in range(self._terms):
            coefficient = self._coefficients.floats[channel * (self._terms + 1) + term]
            found.floats[self._owners.ints[term]] += coefficient * unmatched.floats[term]
        return found

    @cython.cfunc
    def leverage(self, unmatched: Buffer) -> float:
        """The variance of all the adjustments together, where that of one observation is 1."""
        return self._factor.norm(unmatched) if self._factor is not None else 0.0

    @cython.ccall
    def freedom(self) -> float:
        """How many coefficients it has in effect, given that the penalties hold them back."""
        if self._freedom < 0 and self._factor is not None:
            self._freedom = round(self._terms - self._ridge @ self._factor.precisions(), 6)
        return self._freedom
