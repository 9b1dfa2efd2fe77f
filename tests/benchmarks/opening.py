"""What the check for damage adds to opening a folder of 100,000 simulated cases.

The peer is the same opening with the check left out, in turns with it.
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from bench import timed

import cbr

FEATURES = {f"x{at}": {"type": "numeric", "range": [0, 1]} for at in range(14)}
PROGRAM = """
import os, sys, time
import cbr, cbr.casebase, cbr_backends.edge
if sys.argv[2] == "unchecked":
    cbr_backends.edge.inspection.faults = lambda *_, **__: []
start = time.perf_counter()
base = cbr.open(sys.argv[1])
base.retrieve({"x0": 0.5})
if sys.argv[3] != "query":
    len(base)
print(time.perf_counter() - start, flush=True)
os._exit(0) if sys.argv[3] == "crash" else base.close()
"""
WORK = {
    "query": "a query, from the kept columns",
    "count": "a query and a count, which opens Qdrant",
    "crash": "the same after a kill",
}


def seconds(folder, way, work):
    return float(subprocess.check_output([sys.executable, "-c", PROGRAM, folder, way, work]))


def main():
    rows = np.random.default_rng(0).random((100_000, len(FEATURES))).round(4).tolist()
    with tempfile.TemporaryDirectory() as parent:
        with cbr.open(folder := Path(parent, "base"), {"features": FEATURES}) as base:
            base.add(dict(zip(FEATURES, row, strict=True)) for row in rows)
        len(base := cbr.open(folder))
        print(f"closing, with the manifest: {timed(base.close):.3f} s")
        for work, name in WORK.items():
            seconds(folder, "checked", work)
            runs = [[seconds(folder, x, work) for x in ("checked", "unchecked")] for _ in range(7)]
            checked, unchecked = map(statistics.median, zip(*runs, strict=True))
            print(f"{name}: {checked:.3f} s, {checked / unchecked:.2f} times as long as unchecked")


if __name__ == "__main__":
    main()
