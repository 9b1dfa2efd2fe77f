"""The scan of the byte columns: what it is given, and its NumPy form."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbr.arrays import Codes, Costs, Rows, Singles

UNITS = 65_000
"""A scan counts a loss of 1 as this many units, which leaves room for rounding in 16 bits."""
_GROUPS = 1024
_BLOCK_CELLS = 1 << 16  # Keeps the float32 block in a core's own cache.


class Work(NamedTuple):
    """A ramp costs `slope * min(|code - centre|, cap)`. A lookup costs `table[code]`."""

    ramps: Rows
    centres: Codes
    caps: Codes
    slopes: Singles
    lookups: Rows = np.empty(0, np.intp)
    tables: Singles = np.empty((0, 256), np.float32)


class Scan(NamedTuple):
    losses: Callable[[Codes, int, Work], Costs]
    least: Callable[[Costs, int], tuple[float, Rows]]


def least(entries: NDArray[Any], count: int) -> tuple[float, Rows]:
    """A cut, and the positions at or under it: at least `count`, and not many more."""
    groups, minima = max(_GROUPS, 4 * count), entries
    if len(entries) > 4 * groups:
        minima = np.minimum.reduce(entries[: len(entries) // groups * groups].reshape(-1, groups))
    cut = np.partition(minima, count - 1)[count - 1]
    return float(cut), (entries <= cut).nonzero()[0]


def _losses(codes: Codes, size: int, work: Work) -> Costs:
    losses = np.empty(size, np.float32)
    width = max(256, _BLOCK_CELLS // max(1, len(work.ramps)))
    # NumPy vectorises byte operations between whole arrays, and not against a scalar.
    centres, caps = (np.repeat(each[:, None], width, 1) for each in (work.centres, work.caps))
    for start in range(0, size, width):
        stop = min(start + width, size)
        block, centre = codes[work.ramps, start:stop], centres[:, : stop - start]
        distances = np.maximum(block, centre)
        distances -= np.minimum(block, centre, out=block)
        np.minimum(distances, caps[:, : stop - start], out=distances)
        np.matmul(work.slopes, distances.astype(np.float32), out=losses[start:stop])
    for column, table in zip(work.lookups, work.tables, strict=True):
        losses += table.take(codes[column, :size])
    losses *= UNITS
    return losses.astype(np.uint16)


WITH_NUMPY = Scan(_losses, least)
