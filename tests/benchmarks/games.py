"""Games from Gymnasium and OpenSpiel, behind one interface.

A game says what its state's features are. `steps` plays one episode with a function from a state
and the legal actions to an action, and gives each step as it happens.
"""

import functools
import math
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
    next: tuple | None
    """None if the game ended. The last step of an episode that was cut off has one."""


class Game:
    """`goal` is a mean test return that counts as having learned it."""

    discount, returns, continuous, memory = 0.99, None, False, None

    def play(self, choose, seed):
        return list(self.steps(choose, seed))

    def score(self, choose, seed):
        """The mean return of the test episodes. `choose` must not change meanwhile."""
        known = functools.cache(lambda state, *legal: choose(state, list(legal)))
        seeds = range(first := seed * 1_000_000 + 900_000, first + self.tests)
        episodes = (self.play(lambda state, legal: known(state, *legal), x) for x in seeds)
        return sum(step.reward for steps in episodes for step in steps) / self.tests


class Gym(Game):
    def __init__(self, name, **settings):
        self.world = gymnasium.make(name, **settings)
        self.actions = list(range(self.world.action_space.n))

    def read(self, seen):
        return tuple(round(float(x), 4) for x in seen)

    def steps(self, choose, seed):
        state, over = self.read(self.world.reset(seed=seed)[0]), False
        while not over:
            seen, reward, ended, cut, _ = self.world.step(action := choose(state, self.actions))
            yield Step(state, action, float(reward), None if ended else self.read(seen))
            state, over = self.read(seen), ended or cut


class Spiel(Game):
    """The agent is the first player. Chance and any opponent play at random."""

    def __init__(self, name):
        self.world = pyspiel.load_game(name)

    def _next_turn(self, now, rng):
        while not now.is_terminal() and now.current_player() != 0:
            now.apply_action(rng.choice(now.legal_actions()))
        return None if now.is_terminal() else self.read(now)

    def steps(self, choose, seed):
        now, rng = self.world.new_initial_state(), random.Random(seed)
        state = self._next_turn(now, rng)
        while state:
            now.apply_action(action := choose(state, now.legal_actions()))
            following = self._next_turn(now, rng)
            yield Step(state, action, 0.0 if following else now.returns()[0], following)
            state = following


class CartPole(Gym):
    """Continuous state. A point for each step that the pole stays up, to at most 200."""

    episodes, tests, discount, returns, continuous = 150, 20, 0.98, [0, 50], True
    memory, goal = 702, 195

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


class Grid(Gym):
    def __init__(self, name, rows, columns, **settings):
        super().__init__(name, **settings)
        self.columns = columns
        self.features = {"row": number(0, rows - 1), "column": number(0, columns - 1)}

    def read(self, seen):
        return divmod(int(seen), self.columns)


class CliffWalking(Grid):
    """Each step costs 1, and a fall 100. The best way takes 13 steps."""

    episodes, tests, memory, goal = 10, 1, 29, -13

    def __init__(self, **settings):
        super().__init__("CliffWalking-v1", 4, 12, max_episode_steps=200, **settings)


class SlipperyCliff(CliffWalking):
    """Two moves in three go sideways."""

    episodes, tests, memory, goal = 50, 100, None, -90

    def __init__(self):
        super().__init__(is_slippery=True)


class FrozenLake(Grid):
    """Slippery, with holes, and one reward at the far corner."""

    episodes, tests, goal = 300, 300, 0.6

    def __init__(self):
        super().__init__("FrozenLake-v1", 4, 4)


class Taxi(Gym):
    """Fetch a passenger and drop them off, for 20 less 1 a step."""

    episodes, tests, memory, goal = 150, 200, 480, 7

    def __init__(self, **settings):
        super().__init__("Taxi-v4", **settings)
        self.features = {"row": number(0, 4), "column": number(0, 4)}
        self.features |= {"passenger": WORD, "destination": WORD}

    def read(self, seen):
        return tuple(map(int, self.world.unwrapped.decode(seen)))


class RainyTaxi(Taxi):
    """One move in five goes astray."""

    episodes, memory, goal = 150, None, 2

    def __init__(self):
        super().__init__(is_rainy=True)


class Box(Gym):
    """A continuous state, with the ranges that the game declares."""

    continuous, tests = True, 20

    def describe(self, *names):
        space = self.world.observation_space
        ends = zip(names, space.low.tolist(), space.high.tolist(), strict=True)
        self.features = {name: number(round(low, 4), round(high, 4)) for name, low, high in ends}

    def read(self, seen):
        return tuple(map(float, seen))


class MountainCar(Box):
    """A weak car must swing to get up a hill. Each step costs 1, to at most 200."""

    episodes, memory, goal = 100, 2600, -130

    def __init__(self):
        super().__init__("MountainCar-v0")
        self.describe("position", "velocity")


class Acrobot(Box):
    """Swing a double pendulum up. Each step costs 1, to at most 500."""

    episodes, memory, goal = 30, 750, -110

    def __init__(self):
        super().__init__("Acrobot-v1")
        self.describe("cos1", "sin1", "cos2", "sin2", "spin1", "spin2")


class Pendulum(Box):
    """Swing a pendulum up and hold it there, with three torques. It is always cut off."""

    episodes, goal = 30, -250

    def __init__(self):
        self.actions, choices = [0, 1, 2], gymnasium.spaces.Discrete(3)
        world = gymnasium.make("Pendulum-v1")
        self.world = gymnasium.wrappers.TransformAction(world, lambda x: [2.0 * x - 2], choices)
        self.describe("cos", "sin", "spin")


class Puddle(Game):
    """Simulated: cross a square by noisy steps of 0.08. Each costs 1, and 10 more in the puddle."""

    episodes, tests, goal, continuous, actions = 25, 50, -28, True, (0, 1, 2, 3)

    def __init__(self):
        self.features = {"x": number(0, 1), "y": number(0, 1)}

    def steps(self, choose, seed):
        rng = random.Random(seed)
        state = rng.uniform(0, 0.1), rng.uniform(0, 0.1)
        for _ in range(100):
            move = [(-1, 0), (1, 0), (0, 1), (0, -1)][action := choose(state, self.actions)]
            ends = (x + 0.08 * way + rng.gauss(0, 0.03) for x, way in zip(state, move, strict=True))
            end = tuple(min(max(x, 0), 1) for x in ends)
            is_wet, is_over = math.dist(end, (0.5, 0.5)) < 0.2, sum(end) > 1.75
            yield Step(state, action, -1 - 10 * is_wet, None if is_over else end)
            if is_over:
                return
            state = end


SHORT = {"CartPole": CartPole, "Blackjack": Blackjack, "tic-tac-toe": TicTacToe, "Catch": Catch}
"""Games in which observed returns are enough."""
