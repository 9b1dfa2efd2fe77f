"""Sums over the outcomes of an option's nearest cases, which are too few for NumPy to be quick.

They are the same in any order of the cases, as the rows of two copies of a base may have.
"""

from math import fsum

import cython

from cbr.core.arrays import Floats
from cbr.core.buffers import FLOAT, Buffer


def weighed(
    weights: Floats, rewards: Floats, counts: Floats, prior: float
) -> tuple[float, float, list[float]]:
    """The wins, the losses, and what each case adds to a half, beside `prior` even outcomes."""
    weight, won, tried = Buffer(weights, FLOAT), Buffer(rewards, FLOAT), Buffer(counts, FLOAT)
    size: cython.Py_ssize_t = min(weight.size, won.size, tried.size)
    wins: float = fsum([weight.floats[at] * won.floats[at] for at in range(size)])
    losses: float = fsum(
        [weight.floats[at] * (tried.floats[at] - won.floats[at]) for at in range(size)]
    )
    whole = wins + losses + prior
    terms = [
        weight.floats[at] * (won.floats[at] - tried.floats[at] / 2) / whole for at in range(size)
    ]
    return wins, losses, terms


def scatter(rewards: Floats, counts: Floats) -> float:
    """The cases' squared distances from their mean reward, each times its count of outcomes."""
    won, tried = Buffer(rewards, FLOAT), Buffer(counts, FLOAT)
    mean: float = fsum(rewards.tolist()) / (fsum(counts.tolist()) or 1)
    squares = []
    for at in range(min(won.size, tried.size)):
        apart = won.floats[at] - mean * tried.floats[at]
        squares.append(apart * apart / (tried.floats[at] or 1e-300))
    return fsum(squares)
