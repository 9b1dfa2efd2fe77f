"""Which scan runs: NumPy's, or the compiled one when Numba is there and worth loading."""

import functools
import os

from cbr.arrays import Codes, Costs
from cbr.retrieval.scan import WITH_NUMPY, Scan, Work

_WORTH_ROWS, _WORTH_TOTAL = 20_000, 20_000_000


@functools.cache
def compiled() -> Scan | None:
    try:
        from cbr.retrieval.numba_scan import SCAN
    except ImportError:
        return None
    return SCAN


class _Chooser:
    """Loading Numba takes about half a second, which a single query never earns back."""

    def __init__(self) -> None:
        self.scan: Scan | None = None
        self._scanned = 0

    def settle(self) -> Scan:
        wanted = os.environ.get("CBR_SCAN") != "numpy"
        self.scan = (compiled() if wanted else None) or WITH_NUMPY
        return self.scan

    def choose(self, size: int) -> Scan:
        repeated = self._scanned and size >= _WORTH_ROWS
        self._scanned += size
        return self.settle() if repeated or self._scanned - size > _WORTH_TOTAL else WITH_NUMPY


chooser = _Chooser()


def run(codes: Codes, size: int, work: Work) -> Costs:
    return (chooser.scan or chooser.choose(size)).losses(codes, size, work)
