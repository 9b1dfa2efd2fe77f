"""Kriging under a half-life. Counts come as logarithms, for old ones are too small for float32."""

import math

from cbr.export import top_k
from cbr.export.float32 import STEP
from cbr.export.kriging.sites import Sites
from cbr.export.tensors import Tensor, maximum, where
from cbr.reuse.kriging.fading import LEAST

_LEAST_LOG = math.log(1e-300)


class Freshness:
    """Which of some candidates are both near and recent."""

    def __init__(
        self, losses: Tensor, presence: Tensor, logs: Tensor, decay: Tensor, neighbours: int
    ) -> None:
        """`logs` has the logarithm of what is left of each case's count."""
        self._logs, is_present = logs, presence > 0
        left = where(is_present, logs + maximum(presence, 1e-30).log(), _LEAST_LOG).clip(
            _LEAST_LOG, 0
        )
        self._freshest = left.max(2)
        faded = where(is_present, losses + (self._freshest - left) / decay.reshape(-1, 1, 1), 1e30)
        last = top_k.kth(faded, neighbours)
        self.shortfalls = faded - last
        """How far each case lies behind the last of the neighbours."""
        self.rounding = (abs(last) + 1) * (4 * STEP)

    def kept(self) -> Tensor:
        return (self.shortfalls <= self.rounding).floats()

    def counts(self, sites: Sites) -> Tensor:
        """However long ago the freshest case was, it counts in full."""
        return (sites.of(self._logs) - self._freshest.unsqueeze(3)).clip(math.log(LEAST), 60).exp()
