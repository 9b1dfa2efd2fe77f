"""Simulated games, played alike by the engine and by a learning model in JavaScript."""

from typing import Any, NamedTuple

import numpy as np

from tests.export import runtimes
from tests.export.vectors import exported
from tests.samples import memory

EXPLORE = 0.5
HALF_LIFE = 30
SWITCH_EVERY = 200


class Game(NamedTuple):
    schema: dict[str, Any]
    rounds: list[dict[str, Any]]
    """Each has a state, each option's chance to win in it, and the luck that settles the win."""
    seed: int

    @classmethod
    def of(cls, states, chances, seed, **keys):
        """The states' features lie from 0 to 1."""
        rng = np.random.default_rng(seed + 1000)
        names = [f"x{at}" for at in range(states.shape[1])]
        schema = {
            "features": {name: {"type": "numeric", "range": [0, 1]} for name in names},
            "solution": "option",
            "outcome": "won",
            "reuse": {"type": "categorical"},
        }
        rounds = [
            {
                "state": dict(zip(names, state, strict=True)),
                "chances": each,
                "luck": rng.random(),
                "random": rng.random(),
            }
            for state, each in zip(states.tolist(), chances.tolist(), strict=True)
        ]
        return cls(schema | keys, rounds, seed)

    def earnings(self, chosen):
        """The mean chance to win of the options that were chosen."""
        pairs = zip(self.rounds, chosen, strict=True)
        return float(np.mean([each["chances"][option] for each, option in pairs]))


def three_options(seed, rounds):
    """They win 60, 70 and 90% of the time, whatever the state."""
    states = np.random.default_rng(seed).random((rounds, 2))
    return Game.of(states, np.tile([0.6, 0.7, 0.9], (rounds, 1)), seed)


def switching(seed, rounds, half_life=HALF_LIFE):
    """One of three options wins 80% and the others 30%. The opponent keeps changing which."""
    states = np.random.default_rng(seed).random((rounds, 2))
    best = (seed + np.arange(rounds) // SWITCH_EVERY) % 3
    chances = np.where(np.arange(3) == best[:, None], 0.8, 0.3)
    ranking = {"half_life": half_life} if half_life else {}
    return Game.of(states, chances, seed, time="tick", ranking=ranking)


def by_the_engine(game):
    """The option that it chose in each round."""
    chosen = []
    with memory(game.schema) as base:
        for tick, each in enumerate(game.rounds, 1):
            state, chances = each["state"], each["chances"]
            among = range(len(chances))
            option = base.recommend(state, among=among, explore=EXPLORE, seed=game.seed).solution
            won = each["luck"] < chances[option]
            base.retain(state | {"option": option, "won": won, "tick": tick})
            chosen.append(option)
    return chosen


def by_javascript(games, folder, **keywords):
    """For each game: the options `chosen`, each round's `milliseconds`, and the `saveBytes`."""
    given = [
        exported(memory(game.schema), learning=True, **keywords)
        | {"rounds": game.rounds, "explore": EXPLORE}
        for game in games
    ]
    return runtimes.javascript(given, folder, runtimes.RUNNERS / "play.mjs")
