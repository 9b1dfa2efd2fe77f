"""From local similarities to a score: the one weighted mean.

A local similarity is NaN where the case lacks the feature. The feature's `missing` then stands in,
and where that is NaN too, the feature leaves both sums. So does one that is `LEFT_OUT`.
"""

import cython
import numpy as np
from cython.cimports.libc.math import isnan

from cbr.core.arrays import Floats
from cbr.core.buffers import FLOAT, INT, Buffer

LEFT_OUT = -1.0
"""In place of a local similarity, where it is the query that lacks the feature."""


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _counted(local: float, missing: float) -> float:
    """What a local similarity counts as. Unless that is 0 or more, the feature is left out."""
    return missing if isnan(local) else local


@cython.final
@cython.cclass
class WeightedMean:
    """The sums of some cases, to which one feature after another is added."""

    local: Buffer
    """Where the caller puts a feature's similarities for `add`."""
    floors: Buffer
    positions: Buffer
    """These two also have room for each case."""
    _gained: Buffer
    _lost: Buffer
    _count: cython.Py_ssize_t

    def __init__(self) -> None:
        self.local, self.floors, self._gained, self._lost = [
            Buffer(np.zeros(1), FLOAT) for _ in range(4)
        ]
        self.positions = Buffer(np.zeros(1), INT)
        self._count = 0

    @cython.cfunc
    def start(self, count: cython.Py_ssize_t) -> None:
        self._count = count
        self.local.reserve(count)
        self.floors.reserve(count)
        self.positions.reserve(count)
        self._gained.reserve(count)
        self._lost.reserve(count)
        gained, lost = self._gained.floats, self._lost.floats
        for at in range(count):
            gained[at] = lost[at] = 0

    @cython.cfunc
    def add(self, weight: float, missing: float) -> None:
        local, gained, lost = self.local.floats, self._gained.floats, self._lost.floats
        for at in range(self._count):
            alike = _counted(local[at], missing)
            counts = weight if alike >= 0 else 0.0
            weighted = counts * (alike if alike > 0 else 0.0)
            gained[at] += weighted
            lost[at] += counts - weighted

    @cython.cfunc
    def find_floors(self, needed: cython.p_double, weight: float, later: float) -> None:
        """The least similarity in the next feature with which each case can reach its needed mean.

        `later` is the weight of the features after that one, which may all be perfect.
        """
        floors, gained, lost = self.floors.floats, self._gained.floats, self._lost.floats
        for at in range(self._count):
            possible = gained[at] + lost[at] + weight + later
            floor = (needed[at] * possible - gained[at] - later) / weight
            floors[at] = floor if floor > 0 else 0.0  # Kernels multiply it, so it is never -inf.

    @cython.cfunc
    def finish(self, means: cython.p_double) -> None:
        """A perfect match gives exactly 1, and a case for which nothing counts gives 0."""
        gained, lost = self._gained.floats, self._lost.floats
        for at in range(self._count):
            possible = gained[at] + lost[at]
            means[at] = gained[at] / (possible if possible > 0 else 1.0)


def weighted_means(local: Floats, weights: Floats, missing: Floats) -> Floats:
    """`local` has a row for each feature, and a column for each case.

    >>> local, weights = np.array([[1.0, 1.0], [0.5, np.nan]]), np.array([3.0, 1.0])
    >>> [weighted_means(local, weights, np.full(2, x)).tolist() for x in (0, np.nan)]
    [[0.875, 0.75], [0.875, 1.0]]
    """
    mean, means = WeightedMean(), Buffer(np.empty(local.shape[1]), FLOAT)
    mean.start(means.size)
    for row, weight, stand_in in zip(local, weights, missing, strict=True):
        mean.local.array[: means.size] = row
        mean.add(weight, stand_in)
    mean.finish(means.floats)
    return means.array


def contributions(local: Floats, weights: Floats, missing: Floats) -> tuple[Floats, Floats]:
    """What each local similarity counts as, and its share. Their products sum to the mean.

    >>> [x.tolist() for x in contributions(np.array([[0.5], [np.nan]]), [3, 1], [0, 0.25])]
    [[[0.5], [0.25]], [[0.75], [0.25]]]
    """
    alike, shares = Buffer(np.array(local, order="C"), FLOAT), Buffer(np.empty(local.shape), FLOAT)
    weight, stand_in = Buffer(weights, FLOAT), Buffer(missing, FLOAT)
    cases: cython.Py_ssize_t = local.shape[1]
    features: cython.Py_ssize_t = min(len(local), weight.size, stand_in.size)
    for case in range(cases):
        possible = 0.0
        for feature in range(features):
            at = feature * cases + case
            counted = _counted(alike.floats[at], stand_in.floats[feature])
            alike.floats[at] = counted if counted > 0 else 0.0
            shares.floats[at] = weight.floats[feature] if counted >= 0 else 0.0
            possible += shares.floats[at]
        for feature in range(features):
            shares.floats[feature * cases + case] /= possible if possible > 0 else 1.0
    return alike.array, shares.array
