"""Similarity that falls evenly with distance, between many values and many others at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbr.core.arrays import Floats

_WIDEST = 1e3  # In reaches. Queries that lie further apart leave single precision too few digits.


def _fading(apart: NDArray[Any], peak: float) -> NDArray[Any]:
    return np.asarray(np.maximum(np.subtract(peak, apart, out=apart), 0, out=apart))


def distances(asked: NDArray[Any], stored: NDArray[Any]) -> NDArray[Any]:
    """Euclidean distances, with a row for each asked point. Both have a row for each axis."""
    apart = stored[0] - asked[0, :, None]
    if len(asked) == 1:
        return np.asarray(np.abs(apart, out=apart))
    apart *= apart
    for asked_axis, stored_axis in zip(asked[1:], stored[1:], strict=True):
        along = stored_axis - asked_axis[:, None]
        apart += np.square(along, out=along)
    return np.asarray(np.sqrt(apart, out=apart))


def similarities(asked: Floats, stored: Floats, reach: float, *, exact: bool) -> NDArray[Any]:
    """Both have a row for each axis. Unless `exact`, upper bounds, in float32 for speed.

    >>> similarities(np.array([[0.0], [0.0]]), np.array([[3.0], [4.0]]), 10, exact=True).tolist()
    [[0.5]]
    """
    origin = asked[:, :1]
    near = (asked - origin) / reach
    width = 0.0 if exact else float(np.abs(near).max())
    if exact or not width < _WIDEST:  # The width may be NaN.
        apart = distances(asked, stored)
        return _fading(np.divide(apart, reach, out=apart), 1)
    others = np.divide(stored - origin, reach, out=np.empty(stored.shape, np.float32))
    return _fading(distances(near.astype(np.float32), others), 1 + 1e-6 * (width + 2))
