"""Each option's chance to have the highest true reward.

The leader of several close options has mostly been lucky. So the true rewards are taken to scatter
about one mean, and the options' own differences say how widely: a hierarchical normal model.
"""

import collections
import math
import statistics
from collections.abc import Sequence

import cython
from cython.cimports.libc.math import exp, exp2, log, log2, sqrt

from cbr.core.buffers import FLOAT, Buffer

SPREADS = (0.04, 0.1, 0.17, 0.25, 0.35)
"""How far the options' true rewards may lie from their mean, each as likely as the others."""
MEAN_VARIANCE = 0.25**2
NODES = [statistics.NormalDist().inv_cdf((at + 0.5) / 16) for at in range(16)]
LOGISTIC = 1.702  # At this slope, the logistic curve is within 0.01 of the normal one.
_MEAN_VARIANCE = cython.declare(cython.double, MEAN_VARIANCE)
_NODES = cython.declare(Buffer, Buffer(NODES, FLOAT))
_LOGISTIC = cython.declare(cython.double, LOGISTIC / math.log(2))
CONTENDERS = 64


@cython.final
@cython.cclass
class _Option:
    """One record of wins and outcomes, which several options may share."""

    copies: float
    precision: float
    offset: float
    """Its mean reward less a half."""
    kept: float
    """Under the present spread, how much of the prior is left."""
    mean: float
    deviation: float
    slope: float
    chance: float

    def __init__(self, wins: float, count: float, copies: float, variance: float) -> None:
        self.copies = copies
        self.precision = count / variance
        self.offset = wins / max(count, 1e-300) - 0.5
        self.kept = self.mean = self.deviation = self.slope = self.chance = 0


@cython.cfunc
def _fit(options: list[_Option], spread: float) -> float:
    """Set each option's belief under one spread. Gives twice the log of that spread's evidence."""
    certainty = 1 / _MEAN_VARIANCE
    pulled = evidence = 0.0
    each: _Option
    for each in options:
        each.kept = 1 / (1 + spread * spread * each.precision)
        pull = each.copies * each.precision * each.kept
        certainty += pull
        pulled += pull * each.offset
        evidence += log(each.kept) * each.copies - pull * each.offset * each.offset
    for each in options:
        each.mean = each.offset + each.kept * (pulled / certainty - each.offset)
        each.deviation = spread * sqrt(each.kept)
        each.slope = _LOGISTIC / each.deviation
    return evidence - log(certainty) + pulled * pulled / certainty


@cython.cfunc
def _chance_to_lead(own: _Option, options: list[_Option]) -> float:
    """A multiple of it, summed over evenly likely draws of the option's true reward."""
    total = 0.0
    other: _Option
    for node in range(_NODES.size):
        draw, against = own.mean + own.deviation * _NODES.floats[node], 1.0
        for other in options:
            rivals = other.copies - 1 if other is own else other.copies
            if rivals:
                doublings = min((other.mean - draw) * other.slope, 72.0)
                odds = 1 + exp2(doublings)
                against *= odds if rivals == 1 else exp2(min(rivals * log2(odds), 1000.0))
        total += 1 / against
    return total


def chances(records: Sequence[tuple[float, float]], variance: float) -> list[float]:
    """From each option's wins and count of outcomes. `variance` is that of one outcome.

    >>> [round(x, 1) for x in chances([(8, 10), (5, 10), (1, 10)], 0.25)]
    [0.8, 0.1, 0.0]
    """
    repeats = collections.Counter(records)
    hopeful = sorted(repeats, key=lambda x: (-(x[0] + 2) / (x[1] + 2), x))[:CONTENDERS]
    options = [_Option(x[0], x[1], repeats[x], variance) for x in hopeful]
    most = -math.inf
    for spread in SPREADS:
        most = max(most, _fit(options, spread))
    total = 0.0
    each: _Option
    for spread in SPREADS:
        likelihood = exp((_fit(options, spread) - most) / 2)
        for each in options:
            chance = likelihood * _chance_to_lead(each, options)
            each.chance += chance
            total += chance * each.copies
    found = dict(zip(hopeful, [each.chance / total for each in options], strict=True))
    return [found.get(record, 0.0) for record in records]
