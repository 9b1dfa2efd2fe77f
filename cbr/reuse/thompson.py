"""How likely Thompson sampling is to pick an option: the chance that its draw is the highest.

A reward is written as the square of the sine of an angle. Over that angle a beta density is finite
and nearly normal, so a few dozen cells around its peak hold all of it.
"""

import collections
import math
from collections.abc import Sequence

import cython
import numpy as np
from cython.cimports.libc.math import cos, exp, log, sin

from cbr.core.buffers import FLOAT, Buffer

_CELLS = cython.declare(cython.int, 48)
_POINTS = cython.declare(cython.int, 256)
_REACH = 5.5  # In standard deviations.
_LEAST = 1e-9  # What was drawn had some chance.


@cython.final
@cython.cclass
class _Beta:
    start: float
    step: float
    copies: float
    below: Buffer
    """The probability below each edge of a cell."""

    def __init__(self, alpha: float, beta: float, copies: float) -> None:
        wins, losses = 2 * alpha - 1, 2 * beta - 1
        peak: float = math.atan2(math.sqrt(wins), math.sqrt(losses))
        reach: float = _REACH / math.sqrt(2 * (wins + losses) + 1e-9)
        self.start, self.copies = max(peak - reach, 0.0), copies
        self.step = (min(peak + reach, math.pi / 2) - self.start) / _CELLS
        self.below = Buffer(np.zeros(_CELLS + 1), FLOAT)
        below = self.below.floats_from(0)
        highest = wins * log(max(sin(peak), 1e-300)) + losses * log(max(cos(peak), 1e-300))
        for cell in range(_CELLS):
            angle = self.start + (cell + 0.5) * self.step
            density = exp(wins * log(sin(angle)) + losses * log(cos(angle)) - highest)
            below[cell + 1] = below[cell] + density
        for cell in range(1, _CELLS + 1):
            below[cell] /= below[_CELLS]

    @cython.cfunc
    def chance_below(self, angle: float) -> float:
        place = min(max((angle - self.start) / self.step, 0.0), _CELLS - 1e-9)
        cell: cython.int = int(place)
        low, high = self.below.floats[cell], self.below.floats[cell + 1]
        return low + (place - cell) * (high - low)


def chance(own: tuple[float, float], others: Sequence[tuple[float, float]]) -> float:
    """Each is the two parameters of a beta distribution, from a half up.

    >>> round(chance((2, 1), [(1, 1)]), 2), round(chance((0.5, 0.5), [(0.5, 0.5)] * 3), 2)
    (0.67, 0.25)
    """
    drawn = _Beta(own[0], own[1], 1)
    rivals = [_Beta(x[0], x[1], copies) for x, copies in collections.Counter(others).items()]
    step = drawn.step * _CELLS / _POINTS
    total = before = 0.0
    rival: _Beta
    for point in range(_POINTS):
        after = drawn.chance_below(drawn.start + (point + 1) * step)
        angle, share = drawn.start + (point + 0.5) * step, after - before
        for rival in rivals:
            beaten = rival.chance_below(angle)
            share *= beaten if rival.copies == 1 else exp(rival.copies * log(max(beaten, 1e-300)))
        total, before = total + share, after
    return min(max(total, _LEAST), 1.0)
