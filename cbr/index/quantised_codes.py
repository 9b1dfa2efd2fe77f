"""Four bits for each value, for the first pass of a query: which of sixteen cells it lies in.

Where those are too coarse, as for positions, a value also gets a byte for one of 256 *fine* cells.
"""

import math
import sys
from collections.abc import Sequence
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import isnan

from cbr.core.arrays import Floats
from cbr.core.buffers import BYTE, FLOAT, INT, Buffer
from cbr.schema.features import Feature
from cbr.similarity.abilities import SinglePeak
from cbr.similarity.asked import NEVER
from cbr.similarity.kernel import Kernel
from cbr.similarity.vocabulary import Vocabulary

CELLS, FINE_CELLS = 16, 256
BLOCK = 64
"""The scan reads so many cases at a time."""
AXES = 3
"""The most coordinates that a value can have."""
_AXES = cython.declare(cython.int, AXES)
_SAMPLE = cython.declare(cython.Py_ssize_t, 1024)


def edges(
    sample: Floats, cells: int, length: int, ends: Sequence[float] = (-np.inf, np.inf)
) -> Floats:
    """Spaced half by rank and half by range, so that neither a crowd nor an outlier has them all.

    >>> edges(np.array([1.0, 2, 2, 9]), 15, 16)[:3]
    array([1., 2., 9.])
    """
    found = np.full(length, np.inf)
    if cells == 1:
        return found
    found[: cells - 1] = sys.float_info.max  # What never happened lies above.
    distinct, counts = np.unique(sample[np.isfinite(sample)], return_counts=True)
    cells -= int(NEVER in sample)
    if len(distinct) >= cells:
        ranged = np.clip(distinct, ends[0], ends[1]) / 2
        ranged -= ranged[0]
        places = (counts.cumsum() - counts / 2) / counts.sum() + ranged / (ranged[-1] or 1)
        spans = (places - places[0]) * (cells / (places[-1] - places[0]))
        distinct = distinct[spans.searchsorted(np.arange(1, cells)) - 1]
    found[: len(distinct)] = distinct
    return found


def _grid(located: list[Floats], cells: int) -> tuple[list[int], list[int]]:
    """For each axis of a sample, how many intervals it is cut in, and how many cells each spans.

    Of several axes, the two widest are cut. 15 cells are 5 by 3, and 255 are 17 by 15.
    """
    if len(located) < 2:
        return [cells] * len(located), [1] * len(located)
    cuts, strides = [1] * len(located), [1] * len(located)
    widths = [np.ptp(x[~np.isnan(x)] / 2) if not np.isnan(x).all() else 0 for x in located]
    second, widest = np.argsort(widths)[-2:].tolist()
    cuts[second] = strides[widest] = math.isqrt(cells)
    cuts[widest] = cells // cuts[second]
    return cuts, strides


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _edges_below(number: float, rising: cython.p_double, count: cython.int) -> cython.int:
    """A binary search among 16 or 256 edges, of which the last is infinite."""
    cell: cython.int = 0
    step: cython.int = count >> 1
    while step > 8:
        cell += step * (number > rising[cell + step - 1])
        step >>= 1
    cell += 8 * (number > rising[cell + 7])
    cell += 4 * (number > rising[cell + 3])
    cell += 2 * (number > rising[cell + 1])
    return cell + (number > rising[cell])


@cython.final
@cython.cclass
class Cells:
    """One column's cells. The last is that of missing values."""

    count: cython.int
    column: cython.Py_ssize_t
    row: cython.Py_ssize_t
    shift: cython.int
    """Where in the codes they are noted."""
    lows: Buffer
    highs: Buffer
    """By axis and cell, the ends of the coordinates that have been in it. NaN if none has."""
    mostly_single: cython.bint
    """Whether most of the sampled cases had their cell to their own value alone."""
    kernel: Kernel
    _edges: Buffer
    """For each axis, `count` rising edges."""
    _strides: Buffer
    """For each axis, how many cells one of its intervals spans."""

    def __init__(
        self, feature: Feature, kernel: Kernel, sample: Floats, count: int, column: int, row: int
    ) -> None:
        self.kernel = kernel
        self.count, self.column, self.row = count, column, row
        self.shift = column % 2 * 4 if count == CELLS else 0
        axes = self.kernel.axes
        self.lows = Buffer(np.full((max(axes, 1), count), np.nan), FLOAT)
        self.highs = Buffer(self.lows.array.copy(), FLOAT)
        located = [self._located(sample, axis) for axis in range(axes)]
        cuts, strides = _grid(located, count - 1)
        ends: Any = (-np.inf, np.inf)
        if feature.range and isinstance(feature.measure, SinglePeak):
            ends = self._located(np.array(feature.range), 0)
        self._edges = Buffer(
            [edges(*pair, count, ends) for pair in zip(located, cuts, strict=True)], FLOAT
        )
        self._strides = Buffer(strides, INT)
        self.mostly_single = False
        if axes == 1:
            distinct, counts = np.unique(located[0], return_counts=True)
            cells = self._edges.array[0].searchsorted(distinct)
            self.mostly_single = 2 * counts[np.bincount(cells)[cells] == 1].sum() > len(sample)

    def _located(self, entries: Floats, axis: int) -> Floats:
        copy = Buffer(np.array(entries, np.float64), FLOAT)
        self.kernel.locate(copy.floats, axis, copy.size)
        return copy.array

    @cython.cfunc
    def take_in(
        self,
        entries: cython.p_double,
        count: cython.Py_ssize_t,
        spare: Buffer,
        cells: cython.p_uchar,
    ) -> None:
        """Write each entry's cell, and widen that to hold it."""
        for at in range(count):
            cells[at] = self.count - 1 if isnan(entries[at]) else 0
        for axis in range(self.kernel.axes):
            coordinates, rising = (
                spare.floats_from(axis * count),
                self._edges.floats_from(axis * self.count),
            )
            for at in range(count):
                coordinates[at] = entries[at]
            self.kernel.locate(coordinates, axis, count)
            stride = self._strides.ints[axis]
            for at in range(count):
                cells[at] += stride * _edges_below(coordinates[at], rising, self.count)
        for axis in range(self.kernel.axes):
            coordinates = spare.floats_from(axis * count)
            lows, highs = (
                self.lows.floats_from(axis * self.count),
                self.highs.floats_from(axis * self.count),
            )
            for at in range(count):
                if not coordinates[at] >= lows[cells[at]]:
                    lows[cells[at]] = coordinates[at]
                if not coordinates[at] <= highs[cells[at]]:
                    highs[cells[at]] = coordinates[at]


def _width(capacity: int) -> int:
    return -(-capacity // BLOCK) * BLOCK


@cython.final
@cython.cclass
class QuantisedCodes:
    codes: Buffer
    """A row for each two columns, with the even one in the low bits. Fine cells follow."""
    width: cython.Py_ssize_t
    columns: list[Cells]
    fine: list[Cells | None]
    _all: list[Cells]

    def __init__(
        self,
        features: Sequence[Feature],
        vocabularies: Sequence[Vocabulary],
        values: Floats,
        size: int,
    ) -> None:
        sample = values[:, : size : size // _SAMPLE + 1]
        self.columns, self.fine = [], []
        rows = (len(features) + 1) // 2
        for column, feature in enumerate(features):
            kernel, own = feature.measure.kernel(vocabularies[column]), sample[column]
            self.columns.append(Cells(feature, kernel, own, CELLS, column, column // 2))
            self.fine.append(None)
            if kernel.needs_fine_cells:
                self.fine[column] = Cells(feature, kernel, own, FINE_CELLS, column, rows)
                rows += 1
        self._all = [*self.columns, *filter(None, self.fine)]
        self.width = _width(values.shape[1])
        self.codes = Buffer(np.zeros((rows, self.width), np.uint8), BYTE)
        self.encode(values, 0, size)

    def reserve(self, capacity: int) -> None:
        width = _width(capacity)
        self.codes = Buffer(np.pad(self.codes.array, ((0, 0), (0, width - self.width))), BYTE)
        self.width = width

    def encode(self, values: Floats, start: cython.Py_ssize_t, stop: cython.Py_ssize_t) -> None:
        """Take in some rows of a table's values."""
        entries = Buffer(values, FLOAT)
        capacity: cython.Py_ssize_t = values.shape[1]
        assert 0 <= start <= stop <= min(capacity, self.width)
        step = min(stop - start, _SAMPLE)
        spare, found = Buffer(np.empty(_AXES * step), FLOAT), Buffer(np.empty(step, np.uint8), BYTE)
        cells: Cells
        for cells in self._all:
            codes, shift, first = self.codes.bytes, cells.shift, start
            others = ~((cells.count - 1) << shift)
            while first < stop:
                count = min(step, stop - first)
                own = entries.floats_from(cells.column * capacity + first)
                cells.take_in(own, count, spare, found.bytes)
                offset, taken = cells.row * self.width + first, found.bytes
                for at in range(count):
                    codes[offset + at] = codes[offset + at] & others | taken[at] << shift
                first += count
