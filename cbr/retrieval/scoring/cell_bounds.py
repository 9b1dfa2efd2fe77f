"""For one query, the least that a case loses of its score in each cell of each feature."""

import cython
import numpy as np
from cython.cimports.libc.math import isnan

from cbr.core.buffers import FLOAT, Buffer
from cbr.index.quantised_codes import AXES, CELLS, FINE_CELLS, Cells, QuantisedCodes
from cbr.similarity.comparer import Comparer, WeightedKernel

_CELLS = cython.declare(cython.int, CELLS)
_FINE_CELLS = cython.declare(cython.int, FINE_CELLS)
# Fine cells take five times as long to scan. That pays if their features have much of the weight.
_FINE_FROM_SHARE = cython.declare(cython.double, 0.25)
FINE_FROM_CASES = 500


@cython.final
@cython.cclass
class CellBounds:
    """A table of losses, by feature and cell. The scan adds up those of each case's cells."""

    has_fine: cython.bint
    largest: Buffer
    """For each feature, the most that any of its cells loses."""
    total: float
    """The sum of those."""
    cap: float
    is_capped: cython.bint
    """Whether any cell is said to lose less than it is known to."""
    _losses: Buffer
    _lows: Buffer
    _highs: Buffer

    def __init__(self) -> None:
        self.has_fine = self.is_capped = False
        self.total = self.cap = 0
        self.largest, self._losses = Buffer([], FLOAT), Buffer([], FLOAT)
        self._lows, self._highs = [Buffer(np.zeros(AXES * FINE_CELLS), FLOAT) for _ in range(2)]

    @cython.cfunc
    def cells(self, quantised: QuantisedCodes, feature: WeightedKernel) -> Cells:
        """Those that a feature is bounded in."""
        fine = quantised.fine[feature.column] if self.has_fine else None
        return quantised.columns[feature.column] if fine is None else fine

    @cython.cfunc
    def of_feature(self, number: cython.Py_ssize_t) -> cython.p_double:
        return self._losses.floats_from(number * (_FINE_CELLS if self.has_fine else _CELLS))

    @cython.cfunc
    def clear(self) -> None:
        self.has_fine = self.is_capped = False
        self.total = 0

    @cython.cfunc
    def work_out(
        self, comparer: Comparer, quantised: QuantisedCodes, has_missing: cython.bint, cap: float
    ) -> None:
        """No cell is said to lose more than `cap`, which leaves more digits for small losses."""
        feature: WeightedKernel
        self.cap, fine_weight = cap, 0.0
        for feature in comparer.features:
            fine_weight += 0.0 if quantised.fine[feature.column] is None else feature.weight
        self.has_fine = (
            fine_weight >= _FINE_FROM_SHARE * comparer.weight and quantised.width >= FINE_FROM_CASES
        )
        self._losses.reserve(len(comparer.features) * (_FINE_CELLS if self.has_fine else _CELLS))
        self.largest.reserve(len(comparer.features))
        cells: Cells
        for number in range(len(comparer.features)):
            feature = comparer.features[number]
            cells = self.cells(quantised, feature)
            losses = self.of_feature(number)
            if self._bound(feature, cells, losses) and cells.mostly_single:
                _note_single_values(feature, quantised, cells, losses)
            # An ignored missing value loses nothing here, and the true divisor is only smaller.
            losses[cells.count - 1] = feature.missing if has_missing else 1
            share, largest = feature.weight / comparer.weight, 0.0
            for cell in range(cells.count):
                losses[cell] = share * (1 - losses[cell]) if losses[cell] < 1 else 0.0
                largest = max(largest, losses[cell])
            if largest > cap:
                self.is_capped, largest = True, cap
                for cell in range(cells.count):
                    losses[cell] = min(losses[cell], cap)
            self.largest.floats[number] = largest
            self.total += largest

    @cython.cfunc
    def _bound(self, feature: WeightedKernel, cells: Cells, best: cython.p_double) -> cython.bint:
        """As `Kernel.upper_bounds`, with 1 for an empty cell."""
        kernel, lows, highs = feature.answering, self._lows.floats, self._highs.floats
        assert kernel is not None
        own_lows, own_highs = cells.lows.floats, cells.highs.floats
        for at in range(cells.lows.size):  # The kernel may write over these.
            lows[at], highs[at] = own_lows[at], own_highs[at]
        is_tight: cython.bint = False
        if kernel.axes:
            is_tight = kernel.upper_bounds(lows, highs, best, cells.count)
        for cell in range(cells.count):
            best[cell] = 1 if isnan(own_lows[cell]) else best[cell]
        return is_tight


@cython.cfunc
def _note_single_values(
    feature: WeightedKernel, quantised: QuantisedCodes, cells: Cells, best: cython.p_double
) -> None:
    """Where a cell holds one value, its bound is that value's similarity."""
    if feature.by_cell is None or feature.by_cell.size != cells.count:
        feature.by_cell = Buffer(np.full(cells.count, np.nan), FLOAT)
    lows, highs, by_cell = cells.lows.floats, cells.highs.floats, feature.by_cell.floats
    for cell in range(cells.count - 1):
        by_cell[cell] = best[cell] if lows[cell] == highs[cell] else -1
    feature.codes, feature.shift = quantised.codes, cells.shift
    feature.first_code = cells.row * quantised.width
