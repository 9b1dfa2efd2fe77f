"""Default advice on contextual bandits, beside LinUCB and Vowpal Wabbit; and on rare rewards.

python tests/benchmarks/bandits.py [linear] [real] [rare]

cbr has one setting, `explore=0.5`. Each peer is given the best of its grid for each problem.
"""

import functools
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import sets

import cbr

ROUNDS, SEEDS = 1500, range(10, 13)
LINEAR = [(12, 3, 13), (12, 3, 3), (4, 10, 10), (5, 5, 20)]  # Options, useful features, all.
REAL = ["credit.g", "kr.vs.kp", "anneal", "cmc", "segment", "PvP_Protoss"]


def linear_problem(shape, seed):
    """Simulated: the states, and each option's chance of a win in each."""
    (options, useful, features), rng = shape, np.random.default_rng(seed)
    states = rng.random((ROUNDS, features))
    slopes = rng.normal(size=(useful, options)) * 0.7 / useful**0.5
    chances = np.clip(0.5 + (states[:, :useful] - 0.5) @ slopes, 0, 1)
    return pd.DataFrame(states).add_prefix("x"), chances


@functools.cache
def real_set(name):
    train, test = dict(sets.small(0))[name][0]
    return pd.DataFrame(train + test)


def real_problem(name, seed):
    """The option that is the row's class wins."""
    states = real_set(name).sample(frac=1, random_state=seed, ignore_index=True)
    return states.iloc[:, :-1], pd.get_dummies(states.iloc[:, -1]).to_numpy(float)


def as_numbers(states):
    table = pd.get_dummies(states).astype(float)
    table = (table - table.min()) / (table.max() - table.min())
    return table.fillna(0.5).to_numpy() - 0.5


class Cases:
    def __init__(self, states, options, seed):
        self.states = [row.dropna().to_dict() for _, row in states.iterrows()]
        schema = cbr.Schema.infer(self.states).to_dict() | {"solution": "option", "outcome": "won"}
        self.base, self.among, self.seed = cbr.open(":memory:", schema), range(options), seed

    def choose(self, at):
        state = self.states[at]
        return self.base.recommend(state, among=self.among, explore=0.5, seed=self.seed).solution

    def learn(self, at, option, won):
        self.base.retain(self.states[at] | {"option": option, "won": won})


class LinUCB:
    """Li, Chu, Langford and Schapire (2010), with a ridge regression for each option."""

    def __init__(self, states, options, seed, alpha):
        self.rows = np.c_[np.ones(len(states)), as_numbers(states)]
        self.inverses = np.tile(np.eye(self.rows.shape[1]), (options, 1, 1))
        self.sums, self.alpha = np.zeros((options, self.rows.shape[1])), alpha

    def choose(self, at):
        solved = self.inverses @ self.rows[at]
        bounds = (solved * self.sums).sum(1) + self.alpha * np.sqrt(solved @ self.rows[at])
        return int(bounds.argmax())

    def learn(self, at, option, won):
        solved = self.inverses[option] @ self.rows[at]
        self.inverses[option] -= np.outer(solved, solved) / (1 + solved @ self.rows[at])
        self.sums[option] += won * self.rows[at]


class Wabbit:
    def __init__(self, states, options, seed, flags):
        import vowpalwabbit

        self.model = vowpalwabbit.Workspace(f"--cb_explore_adf -q sa {flags}", quiet=True)
        self.rows, self.options = as_numbers(states), options
        self.rng = np.random.default_rng(seed)

    def lines(self, at):
        state = " ".join(f"{number}:{x:.4f}" for number, x in enumerate(self.rows[at]))
        return [f"shared |s bias {state}", *(f"|a o{option}" for option in range(self.options))]

    def choose(self, at):
        self.chances = np.array(self.model.predict(self.lines(at)))
        return int(self.rng.choice(self.options, p=self.chances / self.chances.sum()))

    def learn(self, at, option, won):
        lines = self.lines(at)
        lines[option + 1] = f"0:{-won}:{self.chances[option]} {lines[option + 1]}"
        self.model.learn(lines)


AGENTS = {
    "cbr": [Cases],
    "LinUCB": [functools.partial(LinUCB, alpha=x) for x in (0.25, 0.5, 1, 2)],
    "Vowpal Wabbit": [
        functools.partial(Wabbit, flags=x)
        for x in ("--epsilon 0.05", "--squarecb", "--cover 4", "--bag 4", "--regcbopt")
    ],
}


def play(problem, name, make, seed):
    """The mean chance of a win over all the rounds."""
    states, chances = problem(name, seed)
    agent, luck = make(states, chances.shape[1], seed), np.random.default_rng(seed + 1000)
    earned = []
    for at in range(len(states)):
        option = agent.choose(at)
        earned.append(chances[at, option])
        agent.learn(at, option, int(luck.random() < earned[-1]))
    return np.mean(earned)


def compare(problem, names):
    with ProcessPoolExecutor() as pool:

        def earns(name, make):
            return np.mean(list(pool.map(functools.partial(play, problem, name, make), SEEDS)))

        found = {str(x): {y: max(earns(x, z) for z in AGENTS[y]) for y in AGENTS} for x in names}
    table = pd.DataFrame(found)
    print(table.assign(mean=table.mean(axis=1)).T.round(3).to_string(), flush=True)


def linear():
    compare(linear_problem, LINEAR)


def real():
    compare(real_problem, REAL)


def rare():
    """Simulated: one of four options wins 9% and the others 3%, whatever the features."""
    for width in (1, 4, 12):
        right = {"default": [], "a vote of 5": []}
        for seed in range(10, 20):
            rng, options = np.random.default_rng(seed), np.arange(4000) % 4
            states = pd.DataFrame(rng.random((4050, width))).add_prefix("x")
            wins = rng.random(4000) < np.where(options == 2, 0.09, 0.03)
            schema = cbr.Schema.infer(states).to_dict() | {"solution": "option", "outcome": "won"}
            with cbr.open(":memory:", schema) as base:
                base.add(states[:4000].assign(option=options, won=wins))
                for found, k in zip(right.values(), (None, 5), strict=True):
                    found += [x.solution == 2 for x in base.recommend_many(states[4000:], k=k)]
        print(f"{width} features:", {name: float(np.mean(x)) for name, x in right.items()})


if __name__ == "__main__":
    parts = {part.__name__: part for part in (linear, real, rare)}
    for name in sys.argv[1:] or parts:
        parts[name]()
