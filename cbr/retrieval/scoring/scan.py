"""The scan of the quantised codes: for each case, the sum of what its cells lose."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbr.core import compiled
from cbr.core.arrays import Costs, Floats, Rows
from cbr.index.quantised_codes import CELLS, QuantisedCodes

UNITS = 32_000
"""A scan counts a loss of 1 as this many units, and rounds down."""
_GROUPS = 1024
_BLOCK = 1 << 16  # Keeps the work in a core's own cache.


def least(entries: NDArray[Any], count: int) -> tuple[float, Rows]:
    """A cut, and the positions at or under it: at least `count`, and not many more."""
    groups = max(_GROUPS, 4 * count)
    minima = entries
    if len(entries) > 4 * groups:
        minima = np.minimum.reduce(entries[: len(entries) // groups * groups].reshape(-1, groups))
    cut = np.partition(minima, count - 1)[count - 1]
    return float(cut), (entries <= cut).nonzero()[0]


def losses(quantised: QuantisedCodes, size: int, columns: Rows, lower_bounds: Floats) -> Costs:
    """`lower_bounds` has a row for each of the columns, with what each cell loses."""
    if compiled.in_use:
        buffer = compiled.native.losses(quantised.arrays, size, columns, lower_bounds)
        return np.frombuffer(buffer, np.uint16, size)
    costs = np.zeros((2 * len(quantised.codes), CELLS))
    costs[columns] = lower_bounds * UNITS
    by_byte = (costs[1::2, :, None] + costs[::2, None]).reshape(len(quantised.codes), -1)
    # `translate` looks bytes up twice as fast as NumPy does. Each pair has a factor to fit in one.
    factors = np.ceil(by_byte.max(1) / 255)
    tables = (by_byte / np.maximum(factors, 1)[:, None]).astype(np.uint8)
    pairs = [(at, tables[at].tobytes(), np.uint16(factors[at])) for at in np.flatnonzero(factors)]
    sums = np.zeros(size, np.uint16)
    spare = np.empty(min(size, _BLOCK), np.uint16)
    for start in range(0, size, _BLOCK):
        block = sums[start : start + _BLOCK]
        scaled = spare[: size - start]
        for at, table, factor in pairs:
            codes = bytearray(quantised.codes[at, start : start + len(block)].data)
            scaled[:] = np.frombuffer(codes.translate(table), np.uint8)
            scaled *= factor
            block += scaled
    return sums
