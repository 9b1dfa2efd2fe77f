"""A query and a game's turn with each kind of feature, over their times with linear numbers.

python tests/benchmarks/measures.py [kind ...]
"""

import random
import sys

from bench import in_turns, median
from kinds import KINDS, MOVES, ratio

import cbr

CASES, CALLS = 10_000, 40
FEATURES = [f"f{at}" for at in range(20)]
# A case has one of these, and linear numbers for its other features.
SINGLE = {"fuzzy", "words", "tags", "bag", "sequence", "series", "grid", "objects", "function"}


class Game:
    def __init__(self, name):
        self.rng = random.Random(0)
        self.kinds = dict.fromkeys(FEATURES, KINDS["linear" if name in SINGLE else name])
        self.kinds[FEATURES[0]] = KINDS[name]
        features = {feature: kind.feature for feature, kind in self.kinds.items()}
        schema = {"features": features, "solution": "move", "outcome": "won"}
        self.base = cbr.open(":memory:", schema, measures={"ratio": ratio})
        self.base.add(self.played(state) for state in self.states(CASES))
        self.base.warm()

    def states(self, count):
        return [
            {name: kind.draw(self.rng, self.rng.random()) for name, kind in self.kinds.items()}
            for _ in range(count)
        ]

    def played(self, state):
        return state | {"move": self.rng.choice(MOVES), "won": self.rng.randint(0, 1)}

    def query(self, state):
        return [(match.id, match.score) for match in self.base.retrieve(state, k=10)]

    def turn(self, state):
        self.base.recommend(state, k=5)
        self.base.retain(self.played(state))


def ratio_to(linear, game, call):
    took = in_turns(
        own=lambda: median(getattr(game, call), game.states(CALLS)),
        linear=lambda: median(getattr(linear, call), linear.states(CALLS)),
    )
    return f"{call} {took.own:.3f} ms, {took.own / took.linear:.1f} times linear's"


if __name__ == "__main__":
    for name in sys.argv[1:] or [name for name, kind in KINDS.items() if not kind.with_text]:
        linear, game = Game("linear"), Game(name)
        print(name, *(ratio_to(linear, game, call) for call in ("query", "turn")), sep="; ")
