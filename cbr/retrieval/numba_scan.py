"""The scan in Numba. Importing this module compiles it, or loads it from Numba's cache.

It counts in 16-bit units, sixteen cases to an instruction with AVX2. Every cost is rounded down,
so a sum is still a floor under the loss.
"""

import concurrent.futures
import functools
import itertools
import os
from typing import Any

import numba
import numpy as np

from cbr.arrays import Codes, Costs
from cbr.retrieval.scan import UNITS, Scan, Work

_BLOCK, _RUN = 8192, 128
_CELLS_A_THREAD = 4_000_000  # Below this, waking a thread costs more than it saves.
_SIGNATURE = (
    "void(u1[:, ::1], intp, intp, u2[::1],"
    " intp[::1], u1[::1], u1[::1], f4[::1], intp[::1], f4[:, ::1])"
)


@numba.njit(inline="always")
def _cost(code: Any, ramp: Any) -> Any:
    centre, cap, slope = ramp
    gap = np.int16(np.int16(code) - centre)
    return np.uint16(min(max(gap, np.int16(-gap)), cap) * slope)


@numba.njit(inline="always")
def _in_fours(ramps: Any, centres: Any, caps: Any, slopes: Any) -> Any:
    """Four ramps share a load and a store, and as many extra bits of slope as their sum leaves.

    A row of the plan is a column, a centre, a cap and a whole slope. Spare rows cost nothing.
    """
    plan = np.zeros(((len(ramps) + 3) // 4 * 4, 4), np.uint16)
    shifts = np.zeros(len(plan), np.uint8)
    for first in range(0, len(ramps), 4):
        most, group = 0.0, range(first, min(first + 4, len(ramps)))
        for at in group:
            most += slopes[at] * caps[at]
        while shifts[first] < 15 and most * (2 << shifts[first]) <= 1:
            shifts[first] += 1
        for at in group:
            plan[at, 0], plan[at, 1], plan[at, 2] = ramps[at], centres[at], caps[at]
            plan[at, 3] = int(slopes[at] * (UNITS << shifts[first]))
    return plan, shifts


@numba.njit(inline="always")
def _ramp(codes: Any, plan: Any, at: int, first: int, end: int) -> Any:
    return codes[plan[at, 0], first:end], (
        np.int16(plan[at, 1]),
        np.int16(plan[at, 2]),
        plan[at, 3],
    )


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
    plan, shifts = _in_fours(ramps, centres, caps, slopes)
    costs = (tables * UNITS).astype(np.uint16)
    for first in range(start, stop, _BLOCK):
        end = min(first + _BLOCK, stop)
        block = losses[first:end]
        block[:] = 0
        for at in range(0, len(plan), 4):
            a, ramp_a = _ramp(codes, plan, at, first, end)
            b, ramp_b = _ramp(codes, plan, at + 1, first, end)
            c, ramp_c = _ramp(codes, plan, at + 2, first, end)
            d, ramp_d = _ramp(codes, plan, at + 3, first, end)
            shift = shifts[at] & 15  # The mask tells the compiler that 16-bit lanes will do.
            for row in range(len(block)):
                left = _cost(a[row], ramp_a) + _cost(b[row], ramp_b)
                right = _cost(c[row], ramp_c) + _cost(d[row], ramp_d)
                block[row] += np.uint16(left + right) >> shift
        for at in range(len(lookups)):
            column, table = codes[lookups[at], first:end], costs[at]
            for row in range(len(block)):
                block[row] += table[column[row]]


def _least(losses: Any, count: int) -> Any:
    """As `scan.least`. Only the runs whose minimum makes the cut are looked through."""
    width = max(1, min(_RUN, len(losses) // (4 * count)))
    minima = np.empty((len(losses) + width - 1) // width, np.uint16)
    for at in range(len(minima)):
        run, lowest = losses[at * width : (at + 1) * width], np.uint16(65_535)
        for row in range(len(run)):
            lowest = min(lowest, run[row])
        minima[at] = lowest
    cut = np.partition(minima, count - 1)[count - 1]
    runs = np.flatnonzero(minima <= cut)
    rows, found = np.empty(len(runs) * width, np.intp), 0
    for each in runs:
        start = int(each) * width
        for row in range(start, min(start + width, len(losses))):
            if losses[row] <= cut:
                rows[found] = row
                found += 1
    return float(cut), rows[:found]


def _compiled(function: Any, signature: str) -> Any:
    try:
        return numba.njit(signature, nogil=True, cache=True)(function)
    except RuntimeError:  # Numba found no folder that it can write its cache to.
        return numba.njit(signature, nogil=True)(function)


kernel = _compiled(_kernel, _SIGNATURE)

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _pool(process: int) -> concurrent.futures.ThreadPoolExecutor:
    """Plain threads, made anew after a fork. Numba's own pool survives neither forks nor callers
    on several threads."""
    return concurrent.futures.ThreadPoolExecutor(_CORES, "cbr-scan")


def _losses(codes: Codes, size: int, work: Work) -> Costs:
    losses = np.empty(size, np.uint16)
    cells = size * (len(work.ramps) + 8 * len(work.lookups))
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


SCAN = Scan(_losses, _compiled(_least, "(u2[::1], intp)"))
