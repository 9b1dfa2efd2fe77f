"""The first pass: from the quantised codes, a lower bound on how far each case falls short.

The scan only adds up what a case's cells cost. Four columns are summed in 8 bits, and scaled by
their group's factor. Every cost is rounded down, so that a sum is still a lower bound.
"""

import cython
import numpy as np

from cbr.core.buffers import BYTE, FLOAT, INT, SHORT, Buffer
from cbr.index.quantised_codes import BLOCK, CELLS, FINE_CELLS, Cells, QuantisedCodes
from cbr.retrieval.scoring.cell_bounds import CellBounds
from cbr.similarity.comparer import Comparer

if cython.compiled:
    from cython.cimports.simd import Job, choose_scanner, collect_rows, scan_cases

UNITS = 32_000
"""What the largest possible loss counts as."""
_CELLS = cython.declare(cython.int, CELLS)
_BLOCK = cython.declare(cython.int, BLOCK)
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
    """It is kept until the next query, for advice searches once for each option."""

    losses: Buffer
    """For each case, filled up to a whole block with more than any loss."""
    minima: Buffer
    """The least loss in each block."""
    size: cython.Py_ssize_t
    blocks: cython.Py_ssize_t
    unit: float
    """How much of the features' score one unit of loss is."""
    bounds: CellBounds
    _query: cython.Py_ssize_t
    """The `query_number` that was scanned for, or 0."""
    _groups: Buffer
    _costs: Buffer
    _count: cython.Py_ssize_t
    """As in native/simd.h."""
    _by_cell: Buffer
    """What each cell of the latest group's four columns loses of the score."""
    _fine_costs: Buffer
    _fine_starts: Buffer

    def __init__(self) -> None:
        self.losses, self.minima = Buffer([], SHORT), Buffer([], SHORT)
        self.size = self.blocks = self._query = self._count = 0
        self.bounds = CellBounds()
        self._groups, self._costs = Buffer([], INT), Buffer([], BYTE)
        self._by_cell = Buffer(np.zeros(4 * CELLS), FLOAT)
        self._fine_costs = Buffer(np.zeros(4 * FINE_CELLS), SHORT)
        self._fine_starts = Buffer(np.zeros(4), INT)

    @cython.cfunc
    def run(
        self,
        comparer: Comparer,
        quantised: QuantisedCodes | None,
        has_missing: cython.bint,
        size: cython.Py_ssize_t,
        cap: float,
    ) -> None:
        """Without quantised codes, no case is known to lose anything. `cap` is for `CellBounds`."""
        is_same = quantised is not None and self._query == comparer.query_number
        # Any scan's bounds hold, but a cap of 1 asks for better ones than a capped scan gave.
        if is_same and self.size == size and (cap < 1 or not self.bounds.is_capped):
            return
        self._query = self._count = 0
        self.size, self.blocks = size, (size + _BLOCK - 1) // _BLOCK
        self.losses.reserve(self.blocks * _BLOCK)
        self.minima.reserve(self.blocks)
        self.bounds.clear()
        self.unit = 1 / UNITS
        if quantised is None:
            self._add_up(self._costs)  # With no groups, no codes are read.
            return
        self.bounds.work_out(comparer, quantised, has_missing, cap)
        self.unit = max(self.bounds.total, 1e-6) / UNITS
        self._make_groups(comparer, quantised)
        self._add_up(quantised.codes)
        if self.bounds.has_fine:
            self._add_fine_cells(comparer, quantised)
        self._query = comparer.query_number

    @cython.cfunc
    def _make_groups(self, comparer: Comparer, quantised: QuantisedCodes) -> None:
        """A group reads two rows of the codes, and so has slots for four columns."""
        bounds = self.bounds
        self._groups.reserve(3 * len(comparer.features))
        self._costs.reserve(4 * _CELLS * len(comparer.features))
        groups, by_cell = self._groups.ints, self._by_cell.floats
        half: cython.int = -1  # Which of the present group's rows is being filled, if any.
        most = 0.0
        cells: Cells
        for number in range(len(comparer.features)):
            cells = bounds.cells(quantised, comparer.features[number])
            if cells.count != _CELLS or not bounds.largest.floats[number] > 0:
                continue
            start = cells.row * quantised.width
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
            slot, losses = 2 * half + cells.column % 2, bounds.of_feature(number)
            for cell in range(_CELLS):
                by_cell[slot * _CELLS + cell] = losses[cell]
            most += bounds.largest.floats[number]
        if half >= 0:
            self._close_group(most)

    @cython.cfunc
    def _close_group(self, most: float) -> None:
        factor = cython.cast(cython.int, most / self.unit / 255) + 1
        self._groups.ints[3 * self._count + 2] = factor
        costs, by_cell, first = self._costs.bytes, self._by_cell.floats, 4 * _CELLS * self._count
        scale = 1 / (self.unit * factor)
        for at in range(4 * _CELLS):
            costs[first + at] = cython.cast(cython.int, by_cell[at] * scale)
        self._count += 1

    @cython.cfunc
    def _add_up(self, codes: Buffer) -> None:
        if cython.compiled:
            job = Job(codes.bytes, self._groups.ints, self._costs.bytes, self._count, self.size)
            losses, minima = self.losses.shorts, self.minima.shorts
            if 4 * self._count * self.size < _SHARED_FROM:
                scan_cases(job, losses, minima)
            else:
                with cython.nogil:
                    scan_cases(job, losses, minima)
        else:
            sums = self.losses.array[: self.blocks * BLOCK]
            sums[: self.size], sums[self.size :] = 0, 0xFFFF
            for group in range(self._count):
                *starts, factor = self._groups.array[3 * group : 3 * group + 3].tolist()
                costs = self._costs.array[4 * CELLS * group :][: 4 * CELLS].astype(np.ushort)
                for start, (low, high) in zip(starts, costs.reshape(2, 2, -1), strict=True):
                    by_byte = factor * (high[:, None] + low).ravel()
                    sums[: self.size] += by_byte[codes.array.ravel()[start:][: self.size]]
            self.minima.array[: self.blocks] = sums.reshape(-1, BLOCK).min(1)

    @cython.cfunc
    def _add_fine_cells(self, comparer: Comparer, quantised: QuantisedCodes) -> None:
        """Their 256 costs do not fit in a register. They are looked up four columns at a time."""
        costs, scale = self._fine_costs.shorts, 1 / self.unit
        slot: cython.int = 0
        for number in range(len(comparer.features)):
            cells: Cells = self.bounds.cells(quantised, comparer.features[number])
            if cells.count == _CELLS:
                continue
            if slot == 4:
                self._add_four(quantised.codes.bytes, slot)
                slot = 0
            by_cell, first = self.bounds.of_feature(number), slot * cells.count
            for cell in range(cells.count):
                costs[first + cell] = cython.cast(cython.int, by_cell[cell] * scale)
            self._fine_starts.ints[slot] = cells.row * quantised.width
            slot += 1
        self._add_four(quantised.codes.bytes, slot)
        for block in range(self.blocks):
            self.minima.shorts[block] = self.least_in(self.losses.shorts, block)

    @cython.cfunc
    def _add_four(self, codes: cython.p_uchar, filled: cython.int) -> None:
        losses, costs, starts = self.losses.shorts, self._fine_costs.shorts, self._fine_starts.ints
        for slot in range(filled, 4):
            starts[slot] = 0
            for cell in range(256):
                costs[256 * slot + cell] = 0
        a, b, c, d = starts[0], starts[1], starts[2], starts[3]
        for row in range(self.size):
            first_two = costs[codes[a + row]] + costs[256 + codes[b + row]]
            losses[row] += first_two + costs[512 + codes[c + row]] + costs[768 + codes[d + row]]

    @cython.cfunc
    def least_in(self, losses: cython.p_ushort, block: cython.Py_ssize_t) -> cython.ushort:
        least, length = losses[block * _BLOCK], _BLOCK
        for row in range(block * length, (block + 1) * length):
            least = min(least, losses[row])
        return least

    @cython.cfunc
    def collect(
        self,
        losses: Buffer,
        block: cython.Py_ssize_t,
        least: cython.int,
        most: cython.int,
        rows: cython.p_Py_ssize_t,
        count: cython.Py_ssize_t,
    ) -> cython.Py_ssize_t:
        """Add a block's rows whose losses lie between two limits to so many. Gives their count."""
        if cython.compiled:
            return collect_rows(losses.shorts, block * _BLOCK, least, most, rows, count)
        else:  # noqa: RET505
            own = losses.array[block * BLOCK :][:BLOCK]
            for at in np.flatnonzero((own >= least) & (own <= most)).tolist():
                rows[count] = block * BLOCK + at
                count += 1
            return count
