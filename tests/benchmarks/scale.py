"""Long jobs: importing, auditing and tuning. Each runs as a command, for its peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench import DATA
from speed import synthetic


def run(label, *words):
    start = time.perf_counter()
    # A child's peak counts that of its parent, so a small process stands between.
    probe = "import resource, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL); print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"  # noqa: E501
    command = [sys.executable, "-c", probe, sys.executable, "-m", "cbr", *map(os.fspath, words)]
    peak = int(subprocess.run(command, check=True, capture_output=True).stdout)
    print(f"{label}: {time.perf_counter() - start:.1f} s, {peak / 1024:.0f} MB at most")


if __name__ == "__main__":
    adult = DATA / "decisions" / "adult-train.csv", "--solution", "column_15"
    run("audit, 32,561 x 14", "audit", *adult)
    run("tune with its held-out report, 32,561 x 14", "tune", *adult)
    run(
        "tune with its held-out report, 1,139 x 56",
        "tune",
        DATA / "starcraft" / "scmPvT_Protoss_Mid.csv",
        "--solution",
        "midBuild",
    )
    for size in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            synthetic(size).round(4).to_csv(path := Path(folder, "cases.csv"), index=False)
            run(f"add, {size:,} x 20", "add", Path(folder, "base"), path)
