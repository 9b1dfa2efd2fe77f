"""Which cases one search should score: the scan's losses, under a mask and beside other scores."""

import cython
import numpy as np

from cbr.core.buffers import FLOAT, INT32, SHORT, Buffer
from cbr.index.quantised_codes import BLOCK, Cells, QuantisedCodes
from cbr.retrieval.scoring.cell_bounds import CellBounds
from cbr.retrieval.scoring.scan import UNITS, Scan
from cbr.similarity.aggregation import WeightedMean
from cbr.similarity.comparer import Comparer, WeightedKernel

_BLOCK = cython.declare(cython.int, BLOCK)
_UNITS = cython.declare(cython.int, UNITS)
_EXCLUDED = cython.declare(cython.int, 0x7FFF)  # The loss of a case that takes no part.
_BIN_BITS = cython.declare(cython.int, 4)
_PATIENCE = cython.declare(cython.int, 4)  # If so many features drop no row, the rest mostly tie.


@cython.final
@cython.cclass
class Candidates:
    losses: Buffer
    minima: Buffer
    blocks: cython.Py_ssize_t
    """As in `Scan`."""
    _peak: float
    _unit: float
    """No case scores more than the peak less so much for each unit of its loss."""
    _own_losses: Buffer
    _own_minima: Buffer
    _feature_weight: float
    _bins: Buffer
    _slack: Buffer

    def __init__(self) -> None:
        self._own_losses, self._own_minima = Buffer([], SHORT), Buffer([], SHORT)
        self._slack = Buffer([], FLOAT)
        self._bins = Buffer(np.zeros((UNITS >> _BIN_BITS) + 1), INT32)

    @cython.cfunc
    def take(
        self, scan: Scan, mask: Buffer | None, feature_weight: float, extra: Buffer | None
    ) -> None:
        """Bound `feature_weight * features + extra`. That weight must not be negative."""
        self.losses, self.minima, self.blocks = scan.losses, scan.minima, scan.blocks
        self._feature_weight = feature_weight
        self._peak, self._unit = feature_weight, max(feature_weight, 1e-6) * scan.unit
        if not scan.size or (mask is None and extra is None):
            return
        self.losses, self.minima = self._own_losses, self._own_minima
        self.losses.reserve(scan.blocks * _BLOCK)
        self.minima.reserve(scan.blocks)
        losses, given, excluded = self.losses.shorts, scan.losses.shorts, _EXCLUDED
        if extra is not None:
            self._blend(scan, feature_weight, extra)
            given = losses
        if mask is not None:
            allowed = mask.bytes
            for row in range(scan.size):
                loss = given[row]
                losses[row] = loss if allowed[row] else excluded
        for row in range(scan.size, scan.blocks * _BLOCK):
            losses[row] = excluded
        for block in range(scan.blocks):
            self.minima.shorts[block] = scan.least_in(losses, block)

    @cython.cfunc
    def _blend(self, scan: Scan, feature_weight: float, extra: Buffer) -> None:
        losses, given, others = self.losses.shorts, scan.losses.shorts, extra.floats
        lowest = highest = others[0]
        for row in range(scan.size):
            lowest, highest = min(lowest, others[row]), max(highest, others[row])
        self._peak = feature_weight + highest
        self._unit = max(feature_weight * scan.unit * _UNITS + highest - lowest, 1e-6) / _UNITS
        per_loss, per_extra = feature_weight * scan.unit / self._unit, 1 / self._unit
        for row in range(scan.size):
            loss = per_loss * given[row] + per_extra * (highest - others[row])
            losses[row] = cython.cast(cython.int, loss)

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
        size, lowest = self._bins.size, units
        for at in range(size):
            bins[at] = 0
        for at in range(self.blocks if enough_blocks else self.blocks * _BLOCK):
            if entries[at] <= units:
                bins[entries[at] >> shift] += 1
                lowest = min(lowest, entries[at])
        for at in range(lowest >> shift, size):
            count -= bins[at]
            if count <= 0:
                return ((at + 1) << shift) - 1
        return units

    @cython.cfunc
    def thin_out(
        self,
        comparer: Comparer,
        quantised: QuantisedCodes,
        bounds: CellBounds,
        rows: cython.p_Py_ssize_t,
        count: cython.Py_ssize_t,
        score: float,
    ) -> cython.Py_ssize_t:
        """Keep the rows that may reach a score, and give their count.

        Where cells bound loosely, many rows pass the scan. Feature by feature, the true similarity
        takes the place of its bound, and most rows soon drop out.
        """
        self._slack.reserve(count)
        slack = self._slack.floats  # How far each row's bound is above the score.
        for at in range(count):
            slack[at] = self._peak - self._unit * self.losses.shorts[rows[at]] - score
        spare: WeightedMean = comparer.borrow_mean()
        spare.start(count)
        local, codes = spare.local.floats, quantised.codes.bytes
        fruitless: cython.int = 0
        feature: WeightedKernel
        cells: Cells
        for number in range(len(comparer.features)):
            feature = comparer.features[number]
            cells = bounds.cells(quantised, feature)
            if feature.answering is None or feature.answering.costly or fruitless >= _PATIENCE:
                continue
            feature.compare(feature.answering, rows, count, local, spare)
            least, share = bounds.of_feature(number), feature.weight / comparer.weight
            first, shift, bits = cells.row * quantised.width, cells.shift, cells.count - 1
            for at in range(count):
                local[at] = share * (1 - local[at]) - least[codes[first + rows[at]] >> shift & bits]
            kept = _charge(local, self._feature_weight, slack, rows, count)
            fruitless = fruitless + 1 if kept == count else 0
            count = kept
        comparer.give_back(spare)
        return count


@cython.cfunc
def _charge(
    more: cython.p_double,
    weight: float,
    slack: cython.p_double,
    rows: cython.p_Py_ssize_t,
    count: cython.Py_ssize_t,
) -> cython.Py_ssize_t:
    """Take each row's further loss from its slack, and keep those that have some left."""
    for at in range(count):
        slack[at] -= weight * (more[at] if more[at] > 0 else 0.0)
    kept: cython.Py_ssize_t = 0
    for at in range(count):
        left = slack[at]
        rows[kept], slack[kept] = rows[at], left
        kept += left >= 0
    return kept
