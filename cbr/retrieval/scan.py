"""The scan of the byte columns: in NumPy, or compiled when Numba is there and worth loading."""

import functools
import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cbr.arrays import Codes, Rows, Singles

_BLOCK_CELLS = 1 << 16  # Keeps the float32 block in a core's own cache.
_WORTH_ROWS, _WORTH_TOTAL = 20_000, 20_000_000


class Work(NamedTuple):
    """A ramp costs `slope * min(|code - centre|, cap)`. A lookup costs `table[code]`."""

    ramps: Rows
    centres: Codes
    caps: Codes
    slopes: Singles
    lookups: Rows
    tables: Singles


Scan = Callable[[Codes, int, Work], Singles]


def with_numpy(codes: Codes, size: int, work: Work) -> Singles:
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
    return losses


@functools.cache
def compiled() -> Scan | None:
    try:
        from cbr.retrieval.compiled import scan
    except ImportError:
        return None
    return scan


class _Chooser:
    """Loading Numba takes about half a second, which a single query never earns back."""

    def __init__(self) -> None:
        self.scan: Scan | None = None
        self._scanned = 0

    def settle(self) -> Scan:
        wanted = os.environ.get("CBR_SCAN") != "numpy"
        self.scan = (compiled() if wanted else None) or with_numpy
        return self.scan

    def choose(self, size: int) -> Scan:
        repeated = self._scanned and size >= _WORTH_ROWS
        self._scanned += size
        return self.settle() if repeated or self._scanned - size > _WORTH_TOTAL else with_numpy


chooser = _Chooser()


def run(codes: Codes, size: int, work: Work) -> Singles:
    return (chooser.scan or chooser.choose(size))(codes, size, work)
