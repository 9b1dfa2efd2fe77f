"""Small simulated games, and plain value iteration to check planning by."""

import collections
import random

from tests.samples import memory

NUMBER = {"type": "numeric", "range": [0, 10]}
LINE = {"solution": "move", "outcome": "r", "features": {"x": NUMBER}}
GRID = LINE | {"features": {"x": NUMBER, "y": NUMBER}}
MOVES = {"left": (-1, 0), "right": (1, 0), "up": (0, 1), "down": (0, -1)}


def step(base, x, move, reward, following=None, discount=1, **fields):
    state = None if following is None else {"x": following}
    return base.retain({"x": x, "move": move, "r": reward} | fields, next=state, discount=discount)


def line(steps, discount=1, schema=LINE):
    base = memory(schema)
    for each in steps:
        step(base, *each, discount=discount)
    return base


def hidden_choice():
    """The first move decides the last reward, but the states between them look the same."""
    base = memory(LINE | {"reuse": {"backup": "bellman"}})
    for move, reward, cost in [("good", 1, -0.1), ("bad", 0, 0)] * 60:
        hall = [{"x": x, "move": "on"} for x in (1, 2)]
        base.retain_episode(
            [{"x": 0, "move": move, "r": cost}, *hall, {"x": 3, "move": "on", "r": reward}]
        )
    return base


def values(base, state, **keywords):
    return {x.solution: x.expected_reward for x in base.recommend(state, **keywords).options}


def random_steps(seed, states=12, count=150):
    """Of a game with chance in its moves, in which each state allows only some options."""
    rng, steps = random.Random(seed), []
    legal = [rng.sample("abcd", rng.randint(1, 3)) for _ in range(states)]
    results = collections.defaultdict(lambda: rng.choices([*range(states), None], k=2))
    for x in [*range(states), *rng.choices(range(states), k=count)]:
        move = rng.choice(legal[x])
        steps.append((x, move, rng.randint(-5, 5), rng.choice(results[x, move])))
    return steps


def value_iteration(steps, discount):
    """By state and option, under the frequencies of these very steps."""
    results = collections.defaultdict(lambda: collections.defaultdict(list))
    for x, move, reward, following in steps:
        results[x][move].append((reward, following))
    best = collections.defaultdict(float)
    for _ in range(400):
        found = {
            x: {a: sum(r + discount * best[y] for r, y in z) / len(z) for a, z in moves.items()}
            for x, moves in results.items()
        }
        best.update({x: max(options.values()) for x, options in found.items()})
    return found


class Maze:
    """Five cells by five, with a wall across it. The goal is 12 steps from the start."""

    legal, limit = list(MOVES), 100

    def start(self):
        return {"x": 0, "y": 0}

    def step(self, state, move):
        x, y = state["x"] + MOVES[move][0], state["y"] + MOVES[move][1]
        if not (0 <= x < 5 and 0 <= y < 5) or (x == 2 and y < 4):
            return -1, state
        return -1, None if (x, y) == (4, 0) else {"x": x, "y": y}


class Swing:
    """A weight on a spring, which weak pushes get past x = 1 only if they keep to its rhythm."""

    legal, limit = [-1, 1], 150

    def __init__(self, seed=0):
        self.rng = random.Random(seed)

    def start(self):
        return {"x": self.rng.uniform(-0.05, 0.05), "y": 0.0}

    def step(self, state, push):
        speed = 0.99 * state["y"] + 0.005 * push - 0.05 * state["x"]
        x = state["x"] + speed
        return -1, None if x > 1 else {"x": x, "y": speed}


def play(base, game, learn=None, **keywords):
    """Gives the return. `learn` is "step", "episode" or None, and the keywords go to that call."""
    state, steps = game.start(), []
    while state and len(steps) < game.limit:
        move = base.recommend(state, among=game.legal, explore=0.5 * bool(learn), seed=1).solution
        reward, following = game.step(state, move)
        steps.append(state | {"move": move, "r": reward})
        if learn == "step":
            base.retain(steps[-1], next=following, **keywords)
        state = following
    if learn == "episode":
        base.retain_episode(steps, final=state, **keywords)
    return sum(each["r"] for each in steps)
