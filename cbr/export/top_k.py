"""The best few cases, as a graph. All that follows the scan is about them alone."""

from collections.abc import Sequence

from cbr.export import float32
from cbr.export.float32 import TINY
from cbr.export.scoring import Scan
from cbr.export.tensors import Tensor, concat, for_some, int64, maximum, op

BARRED = 8.0
"""Added to a loss, it puts a case behind all others."""
RUN = 32
"""A large base is searched in runs of so many cases."""


class TopK:
    """The cases that are among the first `depth`, or tie with them, in any lane of any query.

    A lane is the losses with some cases barred. `barred` has a row for each lane but the first,
    which bars only the `absent` cases. The cases' axis of each tensor here has the top cases alone.
    """

    def __init__(
        self,
        scan: Scan,
        depth: int,
        absent: Tensor | None,
        barred: Sequence[Tensor],
        min_score: float,
    ) -> None:
        self.scan = scan
        self._depth = depth
        self._min_score = min_score
        self._limited = bool(absent) or min_score > 0
        first = scan.losses + absent * BARRED if absent else scan.losses
        lanes = concat([first, *(scan.losses + each for each in barred)], 1)
        size = scan.cases.size
        candidates = None
        if size and size > 8 * RUN * depth:
            # The best of each run of cases tells which runs to look into.
            padded = op("Pad", lanes, int64([0, 0, 0, 0, 0, -size % RUN]), 2 * BARRED)
            runs = self._select(padded.reshape(0, 0, -1, RUN).min(3, keep=False))
            candidates = (runs.unsqueeze(1) * int64(RUN) + int64(range(RUN))).reshape(-1)
            lanes = padded.take(candidates, 2)
        places = self._select(lanes)
        self.rows = candidates.take(places, 0) if candidates else places
        self._lanes = lanes.take(places, 2)
        self.gains = scan.worst * scan.spans - self.of(scan.raw)
        """Each feature's similarity times its span."""
        self.contributions = self.gains * scan.rates
        if scan.counted:
            possible = maximum(self.of(scan.possible), TINY)
            self.contributions = self.contributions * self.of(scan.counted) / possible
        self.scores: Tensor = self.contributions.sum(1) + scan.empty

    def _select(self, lanes: Tensor) -> Tensor:
        """The places that are within the depth in any lane. It keeps the limits for later use."""
        self._limits = self.scan.tied_up_to(lanes.smallest(self._depth)[0])
        self._last = self._limits.slice(self._depth - 1, self._depth, 2)
        behind = op("ReduceMin", lanes - self._last, axes=[0, 1], keepdims=0)
        return op("NonZero", behind <= 0).squeeze(0)

    def of(self, tensor: Tensor) -> Tensor:
        """The top cases' part of a tensor whose last axis is all the cases."""
        if self.scan.tiled:
            return for_some(tensor, lambda each: each.take(self.rows, -1))
        return tensor.take(self.rows, -1)

    def _kept(self, lanes: Tensor) -> Tensor:
        """Whether each case is neither barred nor under the schema's least score."""
        kept = lanes < BARRED / 2
        return kept & (self.scores >= self.lower_bound) if self._min_score > 0 else kept

    @property
    def lower_bound(self) -> Tensor:
        """The schema's least score, less what rounding may take from a score."""
        return op("Sub", self._min_score * (1 - 4 * float32.STEP), self.scan.noise)

    def voters(self, lanes: range, k: int) -> Tensor:
        """In some lanes, whether each case is of the best k or their ties, and scores at all."""
        last = self._last if k == self._depth else self._limits.slice(k - 1, k, 2)
        inside = (self._lanes <= last) & self._kept(self._lanes)
        return inside.slice(lanes.start, lanes.stop, 1) & (self.scores > self.scan.noise)

    def first(self, lane: int, k: int) -> tuple[Tensor, Tensor | None]:
        """The places of a lane's best k in order, and which of them are real matches.

        The second is None where all are sure to be.
        """
        limits, losses = (x.slice(lane, lane + 1, 1) for x in (self._limits, self._lanes))
        behind = (limits.transpose(0, 2, 1) < losses).floats().sum(1, keep=False)
        places = behind.smallest(k)[1]
        if lane == 0 and not self._limited:
            return places, None
        return places, op("GatherElements", self._kept(losses).floats().squeeze(1), places, axis=1)


def picked(tensor: Tensor, places: Tensor) -> Tensor:
    """From [batch, features, top cases] to [batch, places, features]."""
    return op("GatherND", tensor.transpose(0, 2, 1), places.unsqueeze(2), batch_dims=1)
