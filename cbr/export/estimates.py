"""From an estimate to advice and its confidence as a graph: the counterpart of `intervals`."""

import math
from typing import NamedTuple

from cbr.export.cases import Experience
from cbr.export.float32 import LARGEST
from cbr.export.tensors import Tensor, maximum, minimum, ratio, where
from cbr.reuse import intervals
from cbr.schema.reuse import ReuseSettings


class Estimate(NamedTuple):
    """Each has a row for each query."""

    value: Tensor
    unexplained: Tensor
    """The squared error to expect, as a share of the solutions' variance."""
    has_precedent: Tensor


class Spread(NamedTuple):
    """Of all the numeric solutions."""

    size: Tensor
    mean: Tensor
    deviation: Tensor
    lowest: Tensor

    @classmethod
    def of(cls, numbers: Tensor, counts: Tensor) -> "Spread":
        """A case without a number has NaN."""
        counts = where(numbers.is_nan(), 0, counts)
        lowest, count = numbers.filled(LARGEST).min(0), counts.sum(0)
        above = (numbers - lowest).filled(0)
        unit = maximum(above.max(0), 1 / LARGEST)  # So that no square overflows.
        shares, scaled = ratio(counts, count), above / unit
        mean = (shares * scaled).sum(0)
        deviation = (shares * (scaled - mean) ** 2).sum(0).sqrt()
        return cls(count, where(count > 0, lowest + mean * unit, 0), deviation * unit, lowest)

    @classmethod
    def of_solutions(cls, experience: Experience) -> "Spread":
        return cls.of(experience.solution, experience.recorded.seen)


def advice(reuse: ReuseSettings, found: Estimate, spread: Spread) -> Tensor:
    """Within its bounds, and NaN where there is no precedent."""
    if reuse.bounds:
        value = minimum(maximum(found.value, reuse.bounds[0]), reuse.bounds[1])
    elif reuse.log_offset:
        value = maximum(found.value, 0)
    else:
        value = maximum(found.value, where(spread.lowest < 0, -math.inf, 0))
    return where(found.has_precedent, value, math.nan)


def confidence(found: Estimate, spread: Spread, remote: Tensor) -> Tensor:
    uncertainty = ratio((spread.size < intervals.ENOUGH).floats(), spread.size) + remote
    unexplained = found.unexplained + 2 * remote * (1 + remote)
    explained = 1 - where(spread.deviation > 0, unexplained, uncertainty)
    return where(found.has_precedent & (explained > 0), explained, 0).squeeze(1)
