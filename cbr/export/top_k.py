"""The few cases that lead, as a graph. All that follows the scan is about them alone."""

from collections.abc import Sequence

from cbr.export import float32
from cbr.export.float32 import TINY
from cbr.export.scoring import Scan
from cbr.export.tensors import Tensor, for_some, greater, joined, op, whole

BARRED = 8.0
"""Added to a loss, it puts a case behind all others."""
RUN = 32


class Leaders:
    """The cases that are among the first so many, or tie with them, in any lane of any query.

    A lane is the losses with some cases barred. `barred` has a row for each lane but the first,
    in which only `absent` cases are. The cases' axis of each tensor here is of the leaders alone.
    """

    def __init__(
        self, scan: Scan, depth: int, absent: Tensor | None, barred: Sequence[Tensor], least: float
    ) -> None:
        self.scan, self._least = scan, least
        first = scan.losses + absent * BARRED if absent else scan.losses
        self._limited = bool(absent) or least > 0
        lanes, self._depth = joined([first, *(scan.losses + each for each in barred)], 1), depth
        size, runs = scan.cases.size, None
        if size and size > 8 * RUN * depth:
            # The best of each run of cases tells which runs to look into.
            padded = op("Pad", lanes, whole([0, 0, 0, 0, 0, -size % RUN]), 2 * BARRED)
            runs = self._leading(padded.reshaped(0, 0, -1, RUN).min(3, keep=False))
            runs = (runs.widened(1) * whole(RUN) + whole(range(RUN))).reshaped(-1)
            lanes = padded.take(runs, 2)
        places = self._leading(lanes)
        self.rows, self._lanes = runs.take(places, 0) if runs else places, lanes.take(places, 2)
        self.gains = scan.worst * scan.spans - self.of(scan.raw)
        """Each feature's similarity times its span."""
        self.contributions = self.gains * scan.rates
        if scan.counted:
            possible = greater(self.of(scan.possible), TINY)
            self.contributions = self.contributions * self.of(scan.counted) / possible
        self.scores: Tensor = self.contributions.sum(1) + scan.empty

    def _leading(self, lanes: Tensor) -> Tensor:
        self._limits = self.scan.tied_up_to(lanes.least(self._depth)[0])
        self._last = self._limits.slice(self._depth - 1, self._depth, 2)
        behind = op("ReduceMin", lanes - self._last, axes=[0, 1], keepdims=0)
        return op("NonZero", behind <= 0).narrowed(0)

    def of(self, tensor: Tensor) -> Tensor:
        """The leaders' part of a tensor whose last axis is all the cases."""
        if self.scan.tiled:
            return for_some(tensor, lambda each: each.take(self.rows, -1))
        return tensor.take(self.rows, -1)

    def _kept(self, lanes: Tensor) -> Tensor:
        """Whether each is neither barred nor under the schema's least score."""
        kept = lanes < BARRED / 2
        return kept & (self.scores >= self.floor) if self._least > 0 else kept

    @property
    def floor(self) -> Tensor:
        return op("Sub", self._least * (1 - 4 * float32.STEP), self.scan.noise)

    def voters(self, lanes: range, k: int) -> Tensor:
        """In some lanes, whether each case is of the best k or their ties, and scores at all."""
        last = self._last if k == self._depth else self._limits.slice(k - 1, k, 2)
        inside = (self._lanes <= last) & self._kept(self._lanes)
        return inside.slice(lanes.start, lanes.stop, 1) & (self.scores > self.scan.noise)

    def first(self, lane: int, k: int) -> tuple[Tensor, Tensor | None]:
        """The places of a lane's best k in order; and if some may be no match, which are one."""
        limits, losses = (x.slice(lane, lane + 1, 1) for x in (self._limits, self._lanes))
        behind = (limits.turned(0, 2, 1) < losses).floats().sum(1, keep=False)
        places = behind.least(k)[1]
        if not (lane or self._limited):
            return places, None
        return places, op("GatherElements", self._kept(losses).floats().narrowed(1), places, axis=1)


def picked(tensor: Tensor, places: Tensor) -> Tensor:
    """From [batch, features, leaders] to [batch, places, features]."""
    return op("GatherND", tensor.turned(0, 2, 1), places.widened(2), batch_dims=1)
