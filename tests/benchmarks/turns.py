"""How long a turn takes at 20,000 stored steps, with planning and without.

A turn is exploring advice and a `retain`. Both bases start from the same episodes of random play,
and take their turns alternately.
"""

import sys
import time

import numpy as np
from agents import Cases, Random
from games import Acrobot, CartPole, MountainCar, Taxi

STORED, TURNS = 20_000, 2000


def fill(game, agents):
    player, stored, seed = Random(game, 0), 0, 0
    while stored < STORED:
        steps = game.play(lambda *x: player.choose(*x, learning=True), seed := seed + 1)
        stored += len(steps)
        for agent in agents:
            agent.learn(steps)


def turns(game, agent, learn):
    """The time of each turn, for ever."""
    took = 0

    def choose(state, legal):
        nonlocal took
        start = time.perf_counter()
        action = agent.choose(state, legal, learning=True)
        took = time.perf_counter() - start
        return action

    for seed in range(10**6, 10**7):
        for step in game.steps(choose, seed):
            start = time.perf_counter()
            learn(step)
            yield took + time.perf_counter() - start


def compare(kind):
    planned, plain = Cases(kind(), 0), Cases(kind(), 0, backup="monte_carlo")
    fill(kind(), [planned, plain])
    start = time.perf_counter()
    planned.base.warm()
    warming = time.perf_counter() - start
    plain.base.warm()
    both = zip(
        turns(kind(), planned, planned.learn_step),
        turns(kind(), plain, lambda step: plain.learn([step])),
        range(TURNS),
        strict=False,
    )
    ours, theirs, _ = 1000 * np.array(list(both)).T
    median = np.median(ours)
    print(
        f"{kind.__name__}: {median:.2f} ms, {median / np.median(theirs):.1f} times a turn without "
        f"planning ({ours.mean() / theirs.mean():.1f} as a mean); the worst but one "
        f"{np.sort(ours)[-2] / median:.1f} times the median; warm takes {warming:.1f} s"
    )


if __name__ == "__main__":
    for kind in (Taxi, MountainCar, CartPole, Acrobot):
        if kind.__name__ in sys.argv or len(sys.argv) == 1:
            compare(kind)
