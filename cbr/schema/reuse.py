"""The keys under `[reuse]`, and how they have rewards and solutions read."""

import json
import unicodedata
from typing import Any

import attrs
import numpy as np

from cbr import shapes, values
from cbr.errors import Misfit

LARGEST_REWARD = 1e15
_END = shapes.annotated(
    float, ge=-LARGEST_REWARD, le=LARGEST_REWARD, title="a number from -1e15 to 1e15"
)
REUSE = shapes.table(
    shapes.all_described(
        type=(shapes.choice("categorical", "numeric"), "Vote on the solution, or estimate it."),
        sharpness=(shapes.Weight, "A case's vote is its score to this power; 1 by default."),
        smoothing=(shapes.Positive, "How many cases' worth of doubt confidence starts with."),
        reward_range=(shapes.many(_END, 2, 2), "[worst, best] of a reward; [0, 1] by default."),
        case_sensitive=(shapes.Flag, "Whether solutions that differ in letter case are two."),
        distinct=(shapes.many(shapes.Name), "Records that differ in these are never merged."),
    )
)


@attrs.frozen
class RewardRange:
    """Reads a reward, in the user's own units. True is the best one, and false the worst.

    >>> [RewardRange(-1, 1)(reward) for reward in (-0.5, "yes", False)]
    [-0.5, 1.0, -1.0]
    """

    worst: float = attrs.field(default=0, converter=float)
    best: float = attrs.field(default=1, converter=float)

    def __call__(self, value: object) -> float:
        if not self.worst <= (reward := self.unbounded(value)) <= self.best:
            raise Misfit(
                f"not a number from {self.worst:g} to {self.best:g}. "
                "For other units, set reward_range under [reuse]"
            )
        return reward

    def unbounded(self, value: object) -> float:
        if (truth := values.truth(value)) is None:
            return values.number(value)
        return self.best if truth else self.worst

    def wins(self, totals: Any, counts: Any) -> Any:
        """Sums of rewards on the scale of 0 to 1. Those from a wider range count as its ends."""
        scaled = (totals - counts * self.worst) / (self.best - self.worst)
        return np.minimum(np.fmax(scaled, 0), counts)

    def spelled(self, share: float) -> float:
        """A point on the scale of 0 to 1, in the user's units."""
        return self.worst + share * (self.best - self.worst)


def cased_label(value: object) -> str:
    """A solution under `case_sensitive`. Outer spaces and Unicode form still make no difference."""
    return unicodedata.normalize("NFC", values.spelling(value)).strip()


def any_label(value: object) -> str:
    """A value of a `distinct` field, which has no declared type."""
    nested = isinstance(value, list | dict)
    return json.dumps(value, sort_keys=True) if nested else values.category(value)
