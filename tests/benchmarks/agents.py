"""The case-based agent and its peers. `memory` is the most entries that one may keep, or None."""

import collections
import functools
import random

import numpy as np
from scipy.spatial import KDTree

import cbr


def with_returns(steps, discount):
    ahead = 0
    for step in reversed(steps):
        ahead = step.reward + discount * ahead
        yield step.state, step.action, ahead


class Random:
    def __init__(self, game, seed, memory=None):
        self.rng = random.Random(f"agent {seed}")

    def choose(self, state, legal, learning):
        return self.rng.choice(legal)

    def learn(self, steps):
        pass

    def __len__(self):
        return 0


class Cases:
    """One recipe for every game, as docs/playing.md gives it. It does not see `hidden` features."""

    def __init__(self, game, seed, memory=None, hidden=(), **reuse):
        self.game, self.seed, self.memory, self.hidden = game, seed, memory, hidden
        schema = {
            "solution": "action",
            "outcome": "reward",
            "features": {x: y for x, y in game.features.items() if x not in hidden},
            "reuse": ({"reward_range": game.returns} if game.returns else {}) | reuse,
        }
        self.base = cbr.open(":memory:", schema)

    def _named(self, state):
        named = zip(self.game.features, state or (), strict=bool(state))
        return {name: value for name, value in named if name not in self.hidden} or None

    def _record(self, step):
        return self._named(step.state) | {"action": step.action, "reward": step.reward}

    def choose(self, state, legal, learning):
        explore = 0.5 if learning else 0
        advice = self.base.recommend(
            self._named(state), among=legal, explore=explore, seed=self.seed
        )
        return legal[0] if advice.solution is None else advice.solution

    def learn(self, steps):
        final, keywords = steps[-1].next, {"discount": self.game.discount, "capacity": self.memory}
        self.base.retain_episode(map(self._record, steps), final=self._named(final), **keywords)

    def learn_step(self, step):
        keywords = {"discount": self.game.discount, "capacity": self.memory}
        self.base.retain(self._record(step), next=self._named(step.next), **keywords)

    def __len__(self):
        return len(self.base)


class _Greedy:
    """Takes the action of the highest value, or while learning, a random one now and then."""

    def __init__(self, game, seed, memory, epsilon):
        self.game, self.memory, self.epsilon = game, memory, epsilon
        self.rng = random.Random(f"agent {seed}")
        self.entries = collections.OrderedDict()

    def choose(self, state, legal, learning):
        if learning and self.rng.random() < self.epsilon:
            return self.rng.choice(legal)
        worths = [self.value(state, action) for action in legal]
        return self.rng.choice([a for a, x in zip(legal, worths, strict=True) if x == max(worths)])

    def keep(self, key, entry):
        """When memory is full, the entry that was updated longest ago goes."""
        self.entries[key] = entry
        self.entries.move_to_end(key)
        if self.memory and len(self.entries) > self.memory:
            self.entries.popitem(last=False)

    def __len__(self):
        return len(self.entries)


class QLearning(_Greedy):
    """Watkins's Q-learning after each step. In a continuous game, on `tiles` to a side in each of
    eight tilings. Values start at `start`, which explores by itself if it is above the truth.
    """

    TILINGS = 8

    def __init__(self, game, seed, memory=None, epsilon=0.1, rate=0.5, start=0, tiles=None):
        super().__init__(game, seed, memory, epsilon)
        self.rate, self.tiles, share = rate, tiles, self.TILINGS if tiles else 1
        self.entries = collections.defaultdict(lambda: start / share)
        self._cells = functools.lru_cache(4)(self._find_cells)
        if tiles:
            self.low, high = np.array([x["range"] for x in game.features.values()]).T
            self.scale, odd = tiles / (high - self.low), 2 * np.arange(len(high)) + 1
            self.shifts = np.outer(np.arange(self.TILINGS), odd) / self.TILINGS % 1

    def _find_cells(self, state):
        if not self.tiles:
            return [state]
        places = ((state - self.low) * self.scale + self.shifts).astype(int).tolist()
        return [(at, *place) for at, place in enumerate(places)]

    def value(self, state, action):
        return sum(self.entries[cell, action] for cell in self._cells(state))

    def learn_step(self, step):
        ahead = max(self.value(step.next, x) for x in self.game.actions) if step.next else 0
        error = step.reward + self.game.discount * ahead - self.value(step.state, step.action)
        for cell in (cells := self._cells(step.state)):
            self.entries[cell, step.action] += self.rate * error / len(cells)


class Table(_Greedy):
    """Every-visit Monte Carlo control. An unseen action is worth the middle of the returns."""

    def __init__(self, game, seed, memory, epsilon=0.1, bins=None):
        super().__init__(game, seed, memory, epsilon)
        self.bins = bins

    def _cell(self, state):
        if not self.bins:
            return state
        ends = (each["range"] for each in self.game.features.values())
        shares = ((x - low) / (high - low) for x, (low, high) in zip(state, ends, strict=True))
        return tuple(min(max(int(x * self.bins), 0), self.bins - 1) for x in shares)

    def value(self, state, action):
        total, count = self.entries.get((self._cell(state), action), (sum(self.game.returns), 2))
        return total / count

    def learn(self, steps):
        for state, action, earned in with_returns(steps, self.game.discount):
            total, count = self.entries.get(key := (self._cell(state), action), (0, 0))
            self.keep(key, (total + earned, count + 1))


class EpisodicControl(_Greedy):
    """Blundell et al. (2016): a known state is worth its best return, and a new one the mean of
    its k nearest under the same action. With `mean`, a known state is worth its mean return
    instead, since the best one is mostly luck in a game of chance.
    """

    def __init__(self, game, seed, memory, epsilon=0.1, k=11, mean=False):
        super().__init__(game, seed, memory, epsilon)
        self.k, self.mean, self.buffers, self.labels = k, mean, {}, {}

    def _point(self, state):
        point = []
        for x, feature in zip(state, self.game.features.values(), strict=True):
            if "range" in feature:
                point.append(x / (feature["range"][1] - feature["range"][0]))
            else:
                code = self.labels.setdefault(x, len(self.labels))
                point += [code == at for at in range(3)]
        return point

    def value(self, state, action):
        if (state, action) in self.entries:
            return self.entries[state, action][0]
        if action not in self.buffers:
            own = [entry for (_, taken), entry in self.entries.items() if taken == action]
            if not own:
                return np.inf
            self.buffers[action] = KDTree([x[2] for x in own]), np.array([x[0] for x in own])
        tree, worths = self.buffers[action]
        return worths[tree.query(self._point(state), min(self.k, len(worths)))[1]].mean()

    def learn(self, steps):
        self.buffers.clear()
        for state, action, earned in with_returns(steps, self.game.discount):
            worth, count, _ = self.entries.get((state, action), (earned, 0, None))
            worth = worth + (earned - worth) / (count + 1) if self.mean else max(worth, earned)
            self.keep((state, action), (worth, count + 1, np.array(self._point(state), float)))
