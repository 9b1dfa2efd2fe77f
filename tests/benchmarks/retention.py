"""What a capacity costs in time, how true it keeps advice, and how large a save is.

All cases are simulated. Run it alone on the machine.
"""

import io
import random
import tempfile
import uuid

import numpy as np
from bench import median, timed
from speed import SYNTHETIC, stored, synthetic

import cbr

PLAYED = SYNTHETIC | {"solution": "move", "outcome": "won"}
LINE = {
    "solution": "move",
    "outcome": "won",
    "time": "tick",
    "features": {name: {"type": "numeric", "range": [0, 1]} for name in "xy"},
}


def played(size, seed):
    rng = np.random.default_rng(seed)
    moves, wins = rng.choice(list("uvwx"), size), rng.integers(0, 2, size)
    return synthetic(size, seed).assign(move=moves, won=wins)


def full_base(size, turns=1500):
    """Both sides take the same records in turn. The plain one grows by `turns`."""
    with tempfile.TemporaryDirectory() as a, tempfile.TemporaryDirectory() as b:
        cases = played(size, 0)
        with stored(a, cases, PLAYED) as plain, stored(b, cases, PLAYED) as full:
            pairs = [
                (timed(plain.retain, x), timed(full.retain, x, capacity=size))
                for x in played(turns, 1).to_dict("records")
            ]
    for name, average in (("median", np.median), ("mean", np.mean)):
        without, within = average(pairs, axis=0) * 1000
        print(f"retain, {size:,}, {name}: {within:.2f} ms, {within / without:.2f} of a plain one")


def outcomes():
    base, spent = cbr.open(":memory:", LINE), []
    key = base.retain({"x": 0, "move": "u"})

    def turn(_):
        base.record_outcome(key, 1)
        base.recommend({"x": 0}, k=5)

    for more in (1000, 8800):
        for _ in range(more):
            base.record_outcome(key, 0)
        spent.append(median(turn, range(197)))
    print(f"an outcome and advice, after 10,000 to after 1,000: {spent[1] / spent[0]:.2f}")


def win_rates(seeds=20):
    truth, errors = {"u": 0.2, "v": 0.6}, {100: [], None: []}
    for seed in range(seeds):
        for capacity, found in errors.items():
            base, rng = cbr.open(":memory:", LINE), random.Random(seed)
            for move in rng.choices("uv", k=1500):
                step = {"x": rng.random(), "y": rng.random(), "move": move}
                base.retain(step | {"won": rng.random() < truth[move]}, capacity=capacity)
            options = base.recommend({"x": 0.5, "y": 0.5}, k=50).options
            found += [x.expected_reward - truth[x.solution] for x in options]
    for capacity, found in errors.items():
        off = np.abs(found)
        print(f"win rates, capacity {capacity}: off by {off.mean():.3f}, at most {off.max():.3f}")


def save_sizes(named):
    base, rng, tick = cbr.open(":memory:", LINE), random.Random(0), 0
    for end in (1000, 10_000, 50_000):
        for tick in range(tick, end):  # noqa: B020
            step = {"x": rng.random(), "y": rng.random(), "move": rng.choice("uv"), "tick": tick}
            id = {"id": str(uuid.UUID(int=rng.getrandbits(128)))} if named else {}
            base.retain(step | id | {"won": rng.random()}, capacity=100)
        base.save(slot := io.BytesIO())
        print(f"save after {end:,}, {'UUIDs' if named else 'no ids'}: {slot.tell() / 1000:.1f} KB")


if __name__ == "__main__":
    full_base(1000)
    full_base(100_000)
    outcomes()
    win_rates()
    save_sizes(named=False)
    save_sizes(named=True)
