"""Problems in blocks of near neighbours, each small enough for its kernel to be inverted whole."""

import math

import numpy as np

from cbr.core.arrays import Floats, Mask, Rows
from cbr.learning.distance_model import Distance
from cbr.reuse.kriging.cholesky import Cholesky

SIZE = 200


def _bisect(rows: Rows, count: int, coordinates: Floats, strata: Rows) -> list[Rows]:
    """Cut the rows into `count` blocks, each time by stratum and then across the principal axis."""
    if count == 1:
        return [rows]
    centred = coordinates[rows] - coordinates[rows].mean(0)
    axis = centred.std(0)
    for _ in range(8):  # Power iteration, towards the direction in which the rows differ most.
        axis = centred.T @ (centred @ axis)
        axis /= np.linalg.norm(axis) or 1
    rows = rows[np.lexsort((centred @ axis, strata[rows]))]
    half = count // 2
    cut = len(rows) * half // count
    first = _bisect(rows[:cut], half, coordinates, strata)
    return first + _bisect(rows[cut:], count - half, coordinates, strata)


def split(distance: Distance, strata: Rows, size: int) -> list[Rows]:
    """The first `size` problems in blocks, with each stratum kept together as far as possible."""
    # A difference of d along a Manhattan axis counts as one of √d along a Euclidean one.
    manhattan = distance.manhattan * np.sqrt(2 / distance.manhattan.max(0, initial=1e-12))
    coordinates = np.hstack([manhattan, distance.euclidean])
    return _bisect(np.arange(size), math.ceil(size / SIZE), coordinates, strata)


def inverse(kernel: Floats, noise: Floats, *, is_covariance: bool) -> tuple[Floats, float]:
    """The inverse of the kernel plus its noise, and the log of that sum's determinant.

    `is_covariance` is as for `Cholesky`: whether the kernel is known to be a covariance.
    """
    from scipy.linalg import lapack

    lower = Cholesky(kernel, noise, is_covariance).upper.array.T
    log_determinant = 2 * float(np.log(lower.diagonal()).sum())
    triangle = lapack.dpotri(lower, lower=True, overwrite_c=True)[0]
    symmetric: Floats = triangle + triangle.T
    symmetric.flat[:: len(symmetric) + 1] /= 2
    return symmetric, log_determinant


def leave_group_out(inverse: Floats, same_group: Mask | None, columns: Floats) -> Floats:
    """Divide the columns by each group's own part of the inverse.

    Given the inverse times the truths, this returns each problem's error when its group is left
    out. Without `same_group`, each problem is a group of its own.
    """
    if same_group is None:
        return columns / inverse.diagonal()[:, None]
    return np.asarray(np.linalg.solve(inverse * same_group, columns), np.float64)
