"""Measures of numbers and dates. A query is a span; a single value is a span of no width."""

import math
from collections.abc import Callable
from typing import Protocol

import attrs
import numpy as np

from cbr.arrays import Floats

NEVER = math.inf
"""How a column holds a value that means "has not happened"."""


class NumberMeasure(Protocol):
    @property
    def single_peak(self) -> bool:
        """Whether similarity only falls with distance, which lets the scan bound it."""

    def __call__(self, low: float, high: float, column: Floats) -> Floats: ...


def _sigmoid(reaches: Floats, steepness: float) -> Floats:
    return np.asarray((1 - np.tanh(steepness * (reaches - 0.5) / 2)) / 2)


# Distance is counted in reaches. Every curve but the step is at 0.5 halfway out.
SHAPES: dict[str, Callable[[Floats, float], Floats]] = {
    "linear": lambda reaches, _: np.maximum(0, 1 - reaches),
    "exponential": lambda reaches, _: np.exp2(-2 * reaches),
    "gaussian": lambda reaches, _: np.exp2(-4 * reaches**2),
    "sigmoid": _sigmoid,
    "step": lambda reaches, _: (reaches <= 1 + 1e-12).astype(np.float64),
}


def _in_reaches(distance: Floats, reach: float) -> Floats:
    if reach == math.inf:
        return np.zeros_like(distance)
    return np.maximum(distance, 0) / reach if reach else np.where(distance > 0, np.inf, 0.0)


@attrs.frozen
class Curve:
    """Fade with the distance from the query, over one reach below it and one above.

    >>> Curve("linear", below=8, above=4)(10, 10, np.array([8.0, 12.0])).tolist()
    [0.75, 0.5]
    """

    shape: str
    below: float
    above: float
    steepness: float = 12.0
    single_peak = True

    def __call__(self, low: float, high: float, column: Floats) -> Floats:
        reaches = _in_reaches(low - column, self.below) + _in_reaches(column - high, self.above)
        return SHAPES[self.shape](reaches, self.steepness)


@attrs.frozen
class Cyclic:
    """Fade with the shorter way round. A span may wrap, as 22 to 2 o'clock does.

    >>> Cyclic(period=24, reach=12)(23, 23, np.array([2.0])).tolist()
    [0.75]
    """

    period: float
    reach: float
    single_peak = False

    def __call__(self, low: float, high: float, column: Floats) -> Floats:
        if high - low >= self.period:
            return np.ones_like(column)
        onward = (column - low) % self.period
        distance = np.minimum(onward - (high - low) % self.period, self.period - onward)
        return np.maximum(0, 1 - np.maximum(distance, 0) / self.reach)


@attrs.frozen
class Quantile:
    """Apply a curve to ranks, read off knots that stand at evenly spaced quantiles.

    >>> Quantile((0, 1, 1000), Curve("linear", 1, 1))(0, 0, np.array([1.0, 1000.0])).tolist()
    [0.5, 0.0]
    """

    knots: tuple[float, ...]
    curve: Curve
    _steps: tuple[Floats, Floats] = attrs.field(init=False, eq=False, repr=False)
    single_peak = True

    @_steps.default
    def _mid_ranks(self) -> tuple[Floats, Floats]:
        knots, first, repeats = np.unique(self.knots, return_index=True, return_counts=True)
        return knots, (first + (repeats - 1) / 2) / (len(self.knots) - 1)

    def rank(self, column: Floats) -> Floats:
        return np.interp(column, *self._steps)

    def __call__(self, low: float, high: float, column: Floats) -> Floats:
        low, high = self.rank(np.array([low, high]))
        return self.curve(low, high, self.rank(column))


@attrs.frozen
class WithNever:
    """Place "never" a margin after both the horizon and the time that it is compared with.

    >>> measure = WithNever(Curve("linear", 10, 10), horizon=10, margin=1)
    >>> measure(NEVER, NEVER, np.array([NEVER, 50, 10, 6])).tolist()
    [1.0, 0.9, 0.9, 0.5]
    """

    curve: Curve
    horizon: float
    margin: float
    single_peak = True

    def __call__(self, low: float, high: float, column: Floats) -> Floats:
        never = column == NEVER
        if low == NEVER:
            wait = np.where(never, 0, np.maximum(self.horizon - column, 0) + self.margin)
            return self.curve(0, 0, -wait)
        stand_in = max(self.horizon, low if high == NEVER else high) + self.margin
        return self.curve(low, high, np.where(never, stand_in, column))
