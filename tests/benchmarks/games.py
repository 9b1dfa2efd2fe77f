"""Four games from Gymnasium and OpenSpiel, behind one interface.

A game says what its state's features are, and what a return can be. `play` runs one episode with
a function from a state and the legal actions to an action, and gives each step with its reward.
"""

import random
from typing import NamedTuple

import gymnasium
import pyspiel

WORD = {"type": "categorical"}


def number(low, high):
    return {"type": "numeric", "range": [low, high]}


class Step(NamedTuple):
    state: tuple
    action: int
    reward: float


class Gym:
    def __init__(self, name, **settings):
        self.world = gymnasium.make(name, **settings)
        self.actions = list(range(self.world.action_space.n))

    def play(self, choose, seed):
        steps, (seen, _), over = [], self.world.reset(seed=seed), False
        while not over:
            state = tuple(round(float(x), 4) for x in seen)
            seen, reward, ended, cut, _ = self.world.step(action := choose(state, self.actions))
            steps.append(Step(state, action, float(reward)))
            over = ended or cut
        return steps


class Spiel:
    """The agent is the first player. Chance and any opponent play at random."""

    def __init__(self, name):
        self.world = pyspiel.load_game(name)

    def play(self, choose, seed):
        steps, now, rng = [], self.world.new_initial_state(), random.Random(seed)
        while not now.is_terminal():
            if now.current_player() == 0:
                state = self.read(now)
                steps.append(Step(state, choose(state, now.legal_actions()), 0.0))
                now.apply_action(steps[-1].action)
            else:
                now.apply_action(rng.choice(now.legal_actions()))
        return [*steps[:-1], steps[-1]._replace(reward=now.returns()[0])]


class CartPole(Gym):
    """Continuous state. A point for each step that the pole stays up, to at most 200."""

    episodes, tests, discount, returns, continuous = 150, 20, 0.98, [0, 50], True
    memory = 702

    def __init__(self):
        super().__init__("CartPole-v1", max_episode_steps=200)
        ends = {"position": 2.4, "speed": 3, "angle": 0.21, "spin": 3}
        self.features = {name: number(-end, end) for name, end in ends.items()}


class Blackjack(Gym):
    """Mostly luck, and a reward at the end of the hand."""

    episodes, tests, discount, returns, continuous = 3000, 4000, 1, [-1, 1], False
    memory = 43

    def __init__(self):
        super().__init__("Blackjack-v1")
        self.features = {"hand": number(4, 21), "dealer": number(1, 10), "ace": number(0, 1)}


class TicTacToe(Spiel):
    """Against a random opponent. The reward comes at the end of the game."""

    episodes, tests, discount, returns, continuous = 2000, 1000, 1, [-1, 1], False
    memory = 287

    def __init__(self):
        super().__init__("tic_tac_toe")
        self.features = {f"cell{at}": WORD for at in range(9)}

    def read(self, now):
        return tuple(str(now).replace("\n", ""))


class Catch(Spiel):
    """A paddle must be under a falling ball. The reward comes nine moves after the first."""

    episodes, tests, discount, returns, continuous = 300, 100, 1, [-1, 1], False
    memory = 70

    def __init__(self):
        super().__init__("catch")
        self.features = {"row": number(0, 9), "ball": number(0, 4), "paddle": number(0, 4)}

    def read(self, now):
        board = str(now).replace("\n", "")
        return (*divmod(board.index("o"), 5), board.index("x") % 5)


GAMES = {"CartPole": CartPole, "Blackjack": Blackjack, "tic-tac-toe": TicTacToe, "Catch": Catch}
