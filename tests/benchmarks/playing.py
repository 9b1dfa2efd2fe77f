"""Learning from play, beside a Monte Carlo table and episodic control. Draws playing.png.

Every agent plays the same episodes, first with no limit and then with the game's small `memory`.
It is then tested on other episodes, without exploring. A peer gets the best of a grid of settings
for each game and limit, chosen on seeds of its own.
"""

import functools
import itertools
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from agents import Cases, EpisodicControl, Random, Table
from games import SHORT
from matplotlib.figure import Figure

SEEDS, TRIAL_SEEDS, CHECKS = range(5), range(100, 103), 5
EPSILONS = 0.005, 0.1, 0.3


def grid(agent, **choices):
    settings = (dict(zip(choices, x, strict=True)) for x in itertools.product(*choices.values()))
    return [functools.partial(agent, **each) for each in settings]


def peers(game):
    return {
        "table": grid(Table, epsilon=EPSILONS, bins=(4, 6, 10) if game.continuous else [None]),
        "episodic control": grid(EpisodicControl, epsilon=EPSILONS, k=(3, 11)),
        "with means": grid(EpisodicControl, epsilon=EPSILONS, k=(3, 11), mean=[True]),
    }


def run(game, make, memory, checks, seed):
    """The mean test return after each of `checks` equal spells of learning, and the final size."""
    game = game()
    agent, returns, first = make(game, seed, memory), [], seed * 1_000_000
    learning, testing = (functools.partial(agent.choose, learning=x) for x in (True, False))
    for spell in np.array_split(range(game.episodes), checks):
        for episode in spell.tolist():
            agent.learn(game.play(learning, first + episode))
        tests = (game.play(testing, first + game.episodes + at) for at in range(game.tests))
        returns.append(sum(step.reward for steps in tests for step in steps) / game.tests)
    return returns, len(agent)


def curves(pool, game, make, memory, seeds=SEEDS, checks=CHECKS):
    found = pool.map(functools.partial(run, game, make, memory, checks), seeds)
    returns, sizes = zip(*found, strict=True)
    return np.array(returns), np.mean(sizes)


def best(pool, game, makers, memory):
    return max(makers, key=lambda x: curves(pool, game, x, memory, TRIAL_SEEDS, 1)[0].mean())


def error(returns):
    return returns.std(axis=0, ddof=1) / np.sqrt(len(returns))


def compare(pool, name, game, panels):
    chance = curves(pool, game, Random, None)[0].mean()
    print(f"{name}, {game.episodes:,} episodes: random play earns {chance:.3f}")
    memory, gains = None, []
    for panel in panels:
        chosen = {label: best(pool, game, each, memory) for label, each in peers(game).items()}
        found = {x: curves(pool, game, y, memory) for x, y in ({"cbr": Cases} | chosen).items()}
        episodes = np.arange(CHECKS + 1) * game.episodes / CHECKS
        for label, (returns, size) in found.items():
            mean, spread = np.r_[chance, returns.mean(axis=0)], np.r_[0, error(returns)]
            settings = chosen[label].keywords if label in chosen else ""
            print(f"  {label:17}{mean[-1]:8.3f} ± {spread[-1]:.3f} in {size:6,.0f}", settings)
            panel.plot(episodes, mean, label=label, linewidth=2.5 if label == "cbr" else 1.2)
            panel.fill_between(episodes, mean - spread, mean + spread, alpha=0.15)
        panel.set_title(f"{name}, " + (f"memory for {memory:,}" if memory else "no limit"))
        returns, _ = found["cbr"]
        memory, gains = game.memory, [*gains, returns[:, -1].mean() - chance]
    print(f"  the small memory keeps {gains[1] / gains[0]:.1%} of the gain", flush=True)


if __name__ == "__main__":
    figure = Figure(figsize=(13, 6), layout="constrained")
    rows = figure.subplots(2, len(SHORT), sharex="col", sharey="col")
    with ProcessPoolExecutor() as pool:
        for (name, game), panels in zip(SHORT.items(), rows.T, strict=True):
            compare(pool, name, game, panels)
    figure.supxlabel("episodes played")
    figure.supylabel("mean test return, with its standard error")
    rows[0, 0].legend()
    figure.savefig("playing.png", dpi=80)
