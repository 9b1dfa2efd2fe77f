"""Problems in blocks of near neighbours, each small enough for its kernel to be inverted whole."""

import numpy as np

from cbr.core.arrays import Floats, Mask, Rows
from cbr.learning.metric import Point
from cbr.reuse import kriging

SIZE = 200


def _halves(rows: Rows, count: int, places: Floats, strata: Rows) -> list[Rows]:
    if count == 1:
        return [rows]
    along = places[rows] - places[rows].mean(0)
    axis = along.std(0)
    for _ in range(8):  # Power iteration, towards the direction in which they differ most.
        axis = along.T @ (along @ axis)
        axis /= np.linalg.norm(axis) or 1
    rows = rows[np.lexsort((along @ axis, strata[rows]))]
    first, cut = count // 2, len(rows) * (count // 2) // count
    return _halves(rows[:cut], first, places, strata) + _halves(
        rows[cut:], count - first, places, strata
    )


def split(point: Point, strata: Rows, size: int) -> list[Rows]:
    """The first `size` problems, with each stratum kept together as far as may be."""
    # A difference of d along a straight axis counts as one of √d along a square one.
    straight = point.straight * np.sqrt(2 / point.straight.max(0, initial=1e-12))
    return _halves(np.arange(size), -(-size // SIZE), np.hstack([straight, point.square]), strata)


def inverse(kernel: Floats, noise: Floats, *, sure: bool) -> tuple[Floats, float]:
    """That of the kernel plus its noise, and the log of that sum's determinant."""
    from scipy.linalg import lapack

    lower = kriging.factor(kernel, noise, sure=sure)
    size = 2 * float(np.log(lower.diagonal()).sum())
    half = lapack.dpotri(lower, lower=True, overwrite_c=True)[0]
    whole: Floats = half + half.T
    whole.flat[:: len(whole) + 1] /= 2
    return whole, size


def unshared(precision: Floats, grouped: Mask | None, columns: Floats) -> Floats:
    """Divide by each group's own part of the inverse.

    Of the inverse times the truths, this gives each problem's error when its group is left out.
    """
    if grouped is None:
        return columns / precision.diagonal()[:, None]
    return np.asarray(np.linalg.solve(precision * grouped, columns), np.float64)
