"""The case-based agent and its peers. `memory` is the most entries that one may keep, or None."""

import collections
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
    """One recipe for every game, as docs/playing.md gives it."""

    def __init__(self, game, seed, memory):
        self.game, self.seed, self.memory = game, seed, memory
        schema = {
            "solution": "action",
            "outcome": "reward",
            "features": game.features,
            "reuse": {"reward_range": game.returns},
        }
        self.base = cbr.open(":memory:", schema)

    def _named(self, state):
        return dict(zip(self.game.features, state, strict=True))

    def choose(self, state, legal, learning):
        explore = 0.5 if learning else 0
        advice = self.base.recommend(
            self._named(state), among=legal, explore=explore, seed=self.seed
        )
        return legal[0] if advice.solution is None else advice.solution

    def learn(self, steps):
        records = [self._named(x.state) | {"action": x.action, "reward": x.reward} for x in steps]
        self.base.retain_episode(records, discount=self.game.discount, capacity=self.memory)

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
