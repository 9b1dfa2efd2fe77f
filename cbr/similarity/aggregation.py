"""From local similarities to contributions: the one weighted mean."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbr.core.arrays import Floats


class Contributions(NamedTuple):
    """The first axis of each array is the features, and the rest are the cases."""

    similarities: NDArray[Any]
    weights: NDArray[Any]
    """0 where a feature is left out for a case."""
    weighted: NDArray[Any]
    has_missing: bool

    @property
    def total(self) -> NDArray[Any]:
        """Each case's weighted sum."""
        return np.asarray(np.add.reduce(self.weighted))

    @property
    def mean(self) -> Floats:
        """Each case's weighted mean, or 0 if nothing counts. A perfect match gives exactly 1."""
        gained = np.add.reduce(self.weighted)
        possible = gained + np.add.reduce(self.weights - self.weighted)
        mean: Floats = gained / (np.where(possible, possible, 1) if self.has_missing else possible)
        return mean

    @property
    def shares(self) -> Floats:
        """Each feature's part of its case's weight. Times the similarities, they sum to `mean`."""
        possible = np.add.reduce(self.weights)
        shares: Floats = np.empty_like(self.weighted)
        shares[:] = self.weights / np.where(possible, possible, 1)
        return shares


def contributions(
    local: NDArray[Any], weights: NDArray[Any], missing: Floats | None = None
) -> Contributions:
    """Weigh local similarities. `weights` and `missing` have a row for each feature.

    Where `local` is NaN, `missing` stands in; where that is NaN too, the feature leaves both sums.
    Without `missing`, there must be no NaN.

    >>> local, weights = np.array([[1.0, 1.0], [0.5, np.nan]]), np.array([[3.0], [1.0]])
    >>> [contributions(local, weights, np.full((2, 1), x)).mean.tolist() for x in (0, np.nan)]
    [[0.875, 0.75], [0.875, 1.0]]
    """
    if missing is not None:
        local = np.where(np.isnan(local), missing, local)
        weights = weights * ~np.isnan(local)
        local = np.fmax(local, 0)
    return Contributions(local, weights, local * weights, missing is not None)
