"""Seeded play, and the raw log that a base must agree with.

Run as a program, it plays into a folder without end, and prints the number of each finished call.
"""

import collections
import itertools
import random

import cbr
from tests.samples import PLAIN

SCHEMA = PLAIN | {"solution": "move", "outcome": "won", "time": "tick"}


def record(number):
    """Rewards are sixteenths, so that their sums are exact."""
    rng = random.Random(number)
    return {
        "x": round(rng.uniform(0, 10), 1),
        "colour": rng.choice(["red", "blue"]),
        "move": rng.choice("uvw"),
        "won": rng.choice([None, rng.randint(0, 16) / 16, rng.randint(0, 16) / 16]),
        "tick": number % 1_000_000,
    }


class Log(collections.Counter):
    """By solution: its experiences, its outcomes, and the sum of their rewards."""

    def rate(self, move, reward):
        if reward is not None:
            self.update({(move, "outcomes"): 1, (move, "rewards"): reward})

    def note(self, record):
        self[record["move"], "count"] += 1
        self.rate(record["move"], record.get("won"))


def stored(base, identity=()):
    """The same, as the base has it. Its cache and its backend must agree."""
    log, matches = Log(), base.retrieve({"x": 5, **dict(identity)}, k=10_000, rerank={"outcome": 1})
    assert len(matches) == len(base)
    for match in matches:
        log[match.case["move"], "count"] += match.count
        rewards = [outcome["reward"] for outcome in base.outcomes(match.case)]
        assert abs(match.score - (sum(rewards) / len(rewards) if rewards else 0.5)) < 1e-9
        for reward in rewards:
            log.rate(match.case["move"], reward)
    return Log({name: round(amount, 6) for name, amount in log.items()})


def play(handles, seed, calls):
    """Retains, episodes, repeats and late outcomes, each through any of the handles."""
    rng, log, keys = random.Random(seed), Log(), []
    for number in range(seed * 1_000_000, seed * 1_000_000 + calls):
        base, step, roll = rng.choice(handles), record(number), rng.random()
        limits = {"capacity": rng.choice([4, 8, 8, 8, None]), "threshold": rng.choice([1, 0.9])}
        if roll < 0.25 and keys:
            (key, move), reward = rng.choice(keys), rng.randint(0, 4) / 4
            if len(key["id"]) < 12 and base.get(key) is None:
                continue  # A repeat, which has been merged or summed since.
            for each in (1 - reward, reward):
                base.record_outcome(key, each, event_id=number)
            log.rate(move, reward)
        elif roll < 0.35:
            steps = [record(-number - 1) | {"won": None}, step | {"won": 1}]
            found = base.retain_episode(steps, discount=0.5, **limits)
            for key, each, won in zip(found, steps, (0.5, 1), strict=True):
                log.note(each | {"won": won})
                keys.append((key, each["move"]))
        elif roll < 0.55:
            for each in (base, rng.choice(handles)):
                each.retain(step | {"id": f"game-{number}"}, **limits)
            log.note(step)
        else:
            keys.append((base.retain(step, **limits), step["move"]))
            log.note(step)
    return log


def retain_without_end(folder, start):
    base = cbr.open(folder)
    for number in itertools.count(start):
        base.retain(record(number), capacity=9 if number % 2 else 6)
        yield number
