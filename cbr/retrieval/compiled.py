"""The scan in Numba. Importing this module compiles it, or loads it from Numba's cache."""

import concurrent.futures
import functools
import itertools
import os
from typing import Any

import numba
import numpy as np

from cbr.arrays import Codes, Singles
from cbr.retrieval.scan import Work

_BLOCK = 4096
_CELLS_A_THREAD = 4_000_000  # Below this, waking a thread costs more than it saves.
_SIGNATURE = "void(u1[:, ::1], intp, intp, f4[::1], intp[::1], u1[::1], u1[::1], f4[::1], intp[::1], f4[:, ::1])"  # noqa: E501


def _kernel(
    codes: Any,
    start: int,
    stop: int,
    losses: Any,
    ramps: Any,
    centres: Any,
    caps: Any,
    slopes: Any,
    lookups: Any,
    tables: Any,
) -> None:
    for first in range(start, stop, _BLOCK):
        block = losses[first : min(first + _BLOCK, stop)]
        block[:] = 0
        for at in range(len(ramps)):
            column = codes[ramps[at], first : first + len(block)]
            centre, cap, slope = centres[at], caps[at], slopes[at]
            for row in range(len(block)):
                distance = np.uint8(max(column[row], centre) - min(column[row], centre))
                block[row] += slope * np.float32(min(distance, cap))
        for at in range(len(lookups)):
            column, table = codes[lookups[at], first : first + len(block)], tables[at]
            for row in range(len(block)):
                block[row] += table[column[row]]


def _compile(cache: bool) -> Any:
    return numba.njit(_SIGNATURE, nogil=True, fastmath=True, cache=cache)(_kernel)


try:
    kernel = _compile(cache=True)
except RuntimeError:  # Numba found no folder that it can write its cache to.
    kernel = _compile(cache=False)

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _pool(process: int) -> concurrent.futures.ThreadPoolExecutor:
    """Plain threads, made anew after a fork. Numba's own pool survives neither forks nor callers
    on several threads."""
    return concurrent.futures.ThreadPoolExecutor(_CORES, "cbr-scan")


def scan(codes: Codes, size: int, work: Work) -> Singles:
    losses = np.empty(size, np.float32)
    cells = size * (len(work.ramps) + 4 * len(work.lookups))
    parts = min(_CORES, cells // _CELLS_A_THREAD)
    if parts < 2:
        kernel(codes, 0, size, losses, *work)
        return losses
    own, *rest = itertools.pairwise(size * part // parts for part in range(parts + 1))
    helpers = [_pool(os.getpid()).submit(kernel, codes, *span, losses, *work) for span in rest]
    kernel(codes, *own, losses, *work)
    for helper in helpers:
        helper.result()
    return losses
