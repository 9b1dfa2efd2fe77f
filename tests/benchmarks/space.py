"""What a folder and the cache take, in MiB. The cases are simulated."""

import tempfile
from pathlib import Path

import numpy as np

import cbr
from cbr_backends.folder import bytes_in

SCHEMA = {
    "identity": ["round"],
    "features": {"x": {"type": "numeric", "range": [0, 1]}},
    "search": {"vector": "v"},
}
DICE = np.random.default_rng(0)


def cases(count, round):
    vectors = DICE.standard_normal((count, 384), np.float32)
    return ({"round": round, "x": 0.5, "v": vector} for vector in vectors)


def used(folder):
    """Without the log, and the log."""
    log = bytes_in(folder / "shard" / "wal")
    return np.array([bytes_in(folder) - log, log]) / 2**20


def churn(folder):
    with cbr.open(folder, SCHEMA) as base:
        base.add(cases(100, "live"))
        sizes = []
        for round in range(200):
            base.add(cases(500, round))
            base.drop({"round": round})
            sizes.append(used(folder))
    most, closed = np.max(sizes, 0).round(), used(folder).round(1)
    print(f"100 live, 100,000 added and dropped: at most {most}; closed, {closed}")


def vectors(folder):
    with cbr.open(folder, SCHEMA) as base:
        base.add(cases(100_000, "live"))
        base.warm({"round": "live"})
        cached = base._engine.cache.bytes / 2**20
    print(f"100,000 vectors of 384: {used(folder).round()} on disk, {cached:.0f} cached")


if __name__ == "__main__":
    for part in (churn, vectors):
        with tempfile.TemporaryDirectory() as folder:
            part(Path(folder))
