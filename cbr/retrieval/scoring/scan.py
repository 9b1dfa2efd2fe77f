"""The first pass: from the quantised codes, a lower bound on how far each case falls short.

Each kernel bounds its similarity within each cell. The scan then only adds up what a case's cells
cost. Four columns are summed in 8 bits, and scaled by their group's factor. Every cost is rounded
down, so that a sum is still a lower bound.
"""

import cython
import numpy as np
from cython.cimports.libc.math import isnan

from cbr.core.buffers import BYTE, FLOAT, INT, INT32, SHORT, Buffer
from cbr.index.quantised_codes import AXES, BLOCK, CELLS, Cells, QuantisedCodes
from cbr.similarity.aggregation import WeightedMean
from cbr.similarity.comparer import Comparer, WeightedKernel

if cython.compiled:
    from cython.cimports.simd import Job, choose_scanner, collect_rows, scan_cases

_CELLS = cython.declare(cython.int, CELLS)
_BLOCK = cython.declare(cython.int, BLOCK)
_UNITS = cython.declare(cython.int, 32_000)  # What the largest possible loss counts as.
_EXCLUDED = cython.declare(cython.int, 65_535)  # The loss of a case that takes no part.
_BIN_BITS = cython.declare(cython.int, 4)
_PATIENCE = cython.declare(cython.int, 4)  # After so many features drop no row, the rest tie.
# Below this many values, the scan is over before another thread could start.
_SHARED_FROM = cython.declare(cython.Py_ssize_t, 4_000_000)


def use_scanner(name: str = "") -> bool:
    """Scan with "avx512", "avx2", "neon" or "plain" if the processor can; by default, the best."""
    if cython.compiled:
        return choose_scanner(name.encode())
    else:  # noqa: RET505 (Cython must see that this is not compiled.)
        return not name


use_scanner()


@cython.final
@cython.cclass
class Scan:
    losses: Buffer
    """For each case, filled up to a whole block."""
    minima: Buffer
    """The least loss in each block."""
    blocks: cython.Py_ssize_t
    quantised: QuantisedCodes | None
    is_capped: cython.bint
    """Whether any cell was said to lose less than it is known to."""
    _feature_weight: float
    _peak: float
    _unit: float
    """No case scores more than the peak less so much for each unit of its loss."""
    _groups: Buffer
    _costs: Buffer
    _count: cython.Py_ssize_t
    """As in native/simd.h."""
    _by_cell: Buffer
    """What each cell of the latest group's four columns loses of the score."""
    _least: Buffer
    """For each feature, the least that each cell loses of the score."""
    _largest: Buffer
    _slack: Buffer
    _lows: Buffer
    _highs: Buffer
    _bins: Buffer

    def __init__(self) -> None:
        self.losses, self.minima = Buffer([], SHORT), Buffer([], SHORT)
        self._groups, self._costs = Buffer([], INT), Buffer([], BYTE)
        self._by_cell = Buffer(np.zeros(4 * CELLS), FLOAT)
        self._least, self._largest, self._slack = [Buffer([], FLOAT) for _ in range(3)]
        self._lows, self._highs = [Buffer(np.zeros(AXES * CELLS), FLOAT) for _ in range(2)]
        self._bins = Buffer(np.zeros((_UNITS >> _BIN_BITS) + 1), INT32)

    @cython.cfunc
    def _bound(
        self, feature: WeightedKernel, cells: Cells, has_missing: cython.bint, best: cython.p_double
    ) -> None:
        """Write the least that each cell loses of its similarity."""
        kernel = feature.answering
        assert kernel is not None
        for at in range(cells.lows.size):  # The kernel may write over these.
            self._lows.floats[at], self._highs.floats[at] = (
                cells.lows.floats[at],
                cells.highs.floats[at],
            )
        lows, highs = self._lows.floats, self._highs.floats
        if kernel.axes and kernel.upper_bounds(lows, highs, best, _CELLS) and cells.mostly_single:
            self._note_single_values(feature, cells, best)
        for cell in range(_CELLS - 1):
            is_empty = isnan(cells.lows.floats[cell])
            best[cell] = 1 - best[cell] if best[cell] < 1 and not is_empty else 0.0
        # A missing value that is ignored loses nothing here, and the true divisor is only smaller.
        best[_CELLS - 1] = 1 - feature.missing if has_missing and feature.missing < 1 else 0.0

    @cython.cfunc
    def _note_single_values(
        self, feature: WeightedKernel, cells: Cells, best: cython.p_double
    ) -> None:
        """Where a cell holds one value, its bound is that value's similarity."""
        assert self.quantised is not None
        if feature.by_cell is None:
            feature.by_cell = Buffer(np.full(CELLS, np.nan), FLOAT)
        for cell in range(_CELLS - 1):
            is_single = cells.lows.floats[cell] == cells.highs.floats[cell]
            feature.by_cell.floats[cell] = best[cell] if is_single else -1
        feature.codes = self.quantised.codes
        feature.first_code = feature.column // 2 * self.quantised.width

    @cython.cfunc
    def _bound_all(self, comparer: Comparer, has_missing: cython.bint, cap: float) -> float:
        """Fill `_least` and `_largest`, and give the most that a case can lose of its score."""
        assert self.quantised is not None
        self._least.reserve(_CELLS * len(comparer.features))
        self._largest.reserve(len(comparer.features))
        total = 0.0
        feature: WeightedKernel
        for number in range(len(comparer.features)):
            feature, least = comparer.features[number], self._least.floats_from(number * _CELLS)
            self._bound(feature, self.quantised.columns[feature.column], has_missing, least)
            share, largest = feature.weight / comparer.weight, 0.0
            for cell in range(_CELLS):
                least[cell] *= share
                self.is_capped = self.is_capped or least[cell] > cap
                least[cell] = min(least[cell], cap)
                largest = max(largest, least[cell])
            self._largest.floats[number] = largest
            total += largest
        return total

    @cython.cfunc
    def _make_groups(self, comparer: Comparer, quantised: QuantisedCodes) -> None:
        """A group reads two rows of the codes, and so has slots for four columns."""
        self._groups.reserve(3 * len(comparer.features))
        self._costs.reserve(4 * _CELLS * len(comparer.features))
        groups, by_cell = self._groups.ints, self._by_cell.floats
        self._count = 0
        half: cython.int = -1  # Which of the present group's rows is being filled, if any.
        most = 0.0
        feature: WeightedKernel
        for number in range(len(comparer.features)):
            feature, least = comparer.features[number], self._least.floats_from(number * _CELLS)
            largest = self._largest.floats[number]
            if not largest > 0:
                continue
            start = feature.column // 2 * quantised.width
            if half < 0 or start != groups[3 * self._count + half]:
                if half == 1:
                    self._close_group(most)
                half = 1 if half == 0 else 0
                if half == 0:
                    most = 0
                    groups[3 * self._count] = start
                    for at in range(4 * _CELLS):
                        by_cell[at] = 0
                groups[3 * self._count + 1] = start
            slot = 2 * half + feature.column % 2
            for cell in range(_CELLS):
                by_cell[slot * _CELLS + cell] = least[cell]
            most += largest
        if half >= 0:
            self._close_group(most)

    @cython.cfunc
    def _close_group(self, most: float) -> None:
        factor = cython.cast(cython.int, most / self._unit / 255) + 1
        self._groups.ints[3 * self._count + 2] = factor
        costs, by_cell, first = self._costs.bytes, self._by_cell.floats, 4 * _CELLS * self._count
        scale = 1 / (self._unit * factor)
        for at in range(4 * _CELLS):
            costs[first + at] = cython.cast(cython.int, by_cell[at] * scale)
        self._count += 1

    @cython.cfunc
    def run(
        self,
        comparer: Comparer,
        quantised: QuantisedCodes | None,
        has_missing: cython.bint,
        mask: Buffer | None,
        size: cython.Py_ssize_t,
        cap: float,
    ) -> None:
        """Bound the features' score. Without quantised codes, no case is known to lose anything.

        No cell is said to lose more than `cap`, which leaves more digits for the small losses.
        """
        self.blocks = (size + _BLOCK - 1) // _BLOCK
        self.losses.reserve(self.blocks * _BLOCK)
        self.minima.reserve(self.blocks)
        self.quantised = quantised
        self._feature_weight, self._peak, self._unit = 1, 1, 1.0 / _UNITS
        self._count = 0
        self.is_capped = False
        codes = self._costs  # With no groups, it is not read.
        if quantised is not None:
            codes = quantised.codes
            self._unit = max(self._bound_all(comparer, has_missing, cap), 1e-6) / _UNITS
            self._make_groups(comparer, quantised)
        if cython.compiled:
            within = cython.cast(cython.p_uchar, cython.NULL) if mask is None else mask.bytes
            scan = Job(codes.bytes, self._groups.ints, self._costs.bytes, self._count, within, size)
            losses, minima = self.losses.shorts, self.minima.shorts
            if 4 * self._count * size < _SHARED_FROM:
                scan_cases(scan, losses, minima)
            else:
                with cython.nogil:
                    scan_cases(scan, losses, minima)
        else:
            self._run_without_c(codes, mask, size)

    def _run_without_c(self, codes: Buffer, mask: Buffer | None, size: int) -> None:
        losses = self.losses.array[: self.blocks * BLOCK]
        losses[:size], losses[size:] = 0, _EXCLUDED
        for group in range(self._count):
            *starts, factor = self._groups.array[3 * group : 3 * group + 3].tolist()
            costs = self._costs.array[4 * CELLS * group :][: 4 * CELLS].astype(np.ushort)
            for start, (low, high) in zip(starts, costs.reshape(2, 2, -1), strict=True):
                by_byte = factor * (high[:, None] + low).ravel()
                losses[:size] += by_byte[codes.array.ravel()[start : start + size]]
        if mask is not None:
            losses[:size][~mask.array] = _EXCLUDED
        self.minima.array[: self.blocks] = losses.reshape(-1, BLOCK).min(1)

    @cython.cfunc
    def blend(self, feature_weight: float, extra: Buffer) -> None:
        """Bound `feature_weight * features + extra` instead. That weight must not be negative."""
        losses, others = self.losses.shorts, extra.floats
        lowest = highest = others[0]
        for row in range(extra.size):
            lowest, highest = min(lowest, others[row]), max(highest, others[row])
        self._feature_weight, self._peak = feature_weight, feature_weight + highest
        per_loss = feature_weight * self._unit
        self._unit = max(per_loss * _UNITS + highest - lowest, 1e-6) / _UNITS
        per_extra = 1 / self._unit
        per_loss *= per_extra
        for block in range(self.blocks):
            least = _EXCLUDED
            for row in range(block * _BLOCK, min((block + 1) * _BLOCK, extra.size)):
                if losses[row] != _EXCLUDED:
                    loss = cython.cast(
                        cython.int, per_loss * losses[row] + per_extra * (highest - others[row])
                    )
                    losses[row] = loss
                    least = min(least, loss)
            self.minima.shorts[block] = least

    @cython.cfunc
    def most_loss(self, score: float) -> cython.int:
        """The most that a case can lose here, and still reach a score."""
        return cython.cast(cython.int, max(min((self._peak - score) / self._unit, _UNITS), -1.0))

    @cython.cfunc
    def loss_of_best(self, count: cython.Py_ssize_t) -> cython.int:
        """A loss that at least so many cases stay within, and not many more."""
        enough_blocks = self.blocks >= count + count // 2
        entries = self.minima.shorts if enough_blocks else self.losses.shorts
        bins, units, shift = self._bins.int32s, _UNITS, _BIN_BITS
        for at in range(self._bins.size):
            bins[at] = 0
        for at in range(self.blocks if enough_blocks else self.blocks * _BLOCK):
            if entries[at] <= units:
                bins[entries[at] >> shift] += 1
        for at in range(self._bins.size):
            count -= bins[at]
            if count <= 0:
                return ((at + 1) << shift) - 1
        return units

    @cython.cfunc
    def collect(
        self,
        block: cython.Py_ssize_t,
        least: cython.int,
        most: cython.int,
        rows: cython.p_Py_ssize_t,
        count: cython.Py_ssize_t,
    ) -> cython.Py_ssize_t:
        """Add a block's rows whose losses lie between two limits to so many. Gives their count."""
        if cython.compiled:
            return collect_rows(self.losses.shorts, block * _BLOCK, least, most, rows, count)
        else:  # noqa: RET505
            losses = self.losses.array[block * BLOCK :][:BLOCK]
            for at in np.flatnonzero((losses >= least) & (losses <= most)).tolist():
                rows[count] = block * BLOCK + at
                count += 1
            return count

    @cython.cfunc
    def thin_out(
        self, comparer: Comparer, rows: cython.p_Py_ssize_t, count: cython.Py_ssize_t, score: float
    ) -> cython.Py_ssize_t:
        """Keep the rows that may reach a score, and give their count.

        Where cells bound loosely, as for positions, many rows pass the scan. Feature by feature,
        the true similarity takes the place of the bound, and most rows soon drop out.
        """
        if self.quantised is None:
            return count
        self._slack.reserve(count)
        spare: WeightedMean = comparer.borrow_mean()
        spare.start(count)
        slack, local, codes = self._slack.floats, spare.local.floats, self.quantised.codes.bytes
        for at in range(count):
            slack[at] = self._peak - self._unit * self.losses.shorts[rows[at]] - score
        weight = self._feature_weight
        fruitless: cython.int = 0
        feature: WeightedKernel
        for number in range(len(comparer.features)):
            feature = comparer.features[number]
            if feature.answering is None or feature.answering.costly or fruitless >= _PATIENCE:
                continue
            feature.compare(feature.answering, rows, count, local, spare)
            least, share = (
                self._least.floats_from(number * _CELLS),
                feature.weight / comparer.weight,
            )
            first, shift = feature.column // 2 * self.quantised.width, feature.column % 2 * 4
            kept: cython.Py_ssize_t = 0
            for at in range(count):
                more = share * (1 - local[at]) - least[codes[first + rows[at]] >> shift & 15]
                rows[kept], slack[kept] = rows[at], slack[at] - (weight * more if more > 0 else 0.0)
                kept += slack[kept] >= 0
            fruitless = fruitless + 1 if kept == count else 0
            count = kept
        comparer.give_back(spare)
        return count
