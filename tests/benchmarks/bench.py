"""What the benchmarks share: where the data is, and how calls are timed."""

import os
import time
import warnings
from pathlib import Path

import numpy as np

import cbr

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("CBR_DATA", ROOT.parent / "shared" / "data"))


def read(name, **options):
    if not (DATA / name).exists():
        raise SystemExit(f"{DATA / name} is absent. Point CBR_DATA at the folder of data sets.")
    with warnings.catch_warnings(action="ignore"):
        return cbr.read(DATA / name, **options)


def timed(call, *args, **keywords):
    start = time.perf_counter()
    call(*args, **keywords)
    return time.perf_counter() - start


def times(call, inputs):
    """Milliseconds for each input, after a few calls to warm up."""
    for each in inputs[:3]:
        call(each)
    return np.array([timed(call, each) for each in inputs]) * 1000


def median(call, inputs):
    return float(np.median(times(call, inputs)))
