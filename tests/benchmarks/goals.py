"""Games with a distant goal, beside Q-learning. Draws goals.png.

Each agent learns after every step. It is tested without exploring as its steps grow by a fifth, and
once it has reached the goal, as they double. Q-learning gets the best of a grid of settings for
each game, chosen on seeds of its own.

With the argument `capacity` it measures what a capacity costs, and with `hidden`, what happens
when the schema lacks a feature.
"""

import functools
import itertools
import math
import sys
from concurrent.futures import ProcessPoolExecutor

import games
import numpy as np
from agents import Cases, QLearning, Random
from matplotlib.figure import Figure
from playing import grid

SEEDS, TRIAL_SEEDS, PEER_STEPS = range(5), range(100, 102), 150_000
NAMES = ["CliffWalking", "Taxi", "MountainCar", "Acrobot", "FrozenLake", "SlipperyCliff"]
NAMES += ["CartPole", "Puddle", "RainyTaxi", "Pendulum"]


def curve(kind, make, episodes, steps, seed, until_goal=False):
    """The episodes, the steps and the test return at each test, and at the end."""
    game, tester, found, taken, due = kind(), kind(), [], 0, 200
    agent = make(game, seed)
    learning, testing = (functools.partial(agent.choose, learning=x) for x in (True, False))
    for episode in itertools.count(1):
        for step in game.steps(learning, seed * 1_000_000 + episode):
            agent.learn_step(step)
            taken += 1
        is_over = episode >= episodes or taken >= steps
        if is_over or taken >= due or episode == 30:
            found.append((episode, taken, tester.score(testing, seed)))
            due = max(due, taken * (2 if max(x[2] for x in found) >= game.goal else 1.2))
            if is_over or (until_goal and found[-1][2] >= game.goal):
                break
    return np.array(found)


def steps_to_goal(kind, curves):
    reached = [min(each[each[:, 2] >= kind.goal, 1], default=math.inf) for each in curves]
    return float(np.median(reached))


def peer_curves(pool, kind, make, seeds, steps):
    run = functools.partial(curve, kind, make, math.inf, steps, until_goal=True)
    return list(pool.map(run, seeds))


def best_peer(pool, kind):
    """The quickest to the goal; or if none gets there, the one with the best return."""
    choices = {"rate": (1, 0.5, 0.1), "epsilon": (0, 0.1)}
    choices["tiles"] = (4, 8) if kind.continuous else [None]
    choices["start"] = (0, {games.CartPole: 50, games.FrozenLake: 1}.get(kind, 20))
    if kind.continuous and kind is not games.CartPole:
        choices["start"] = [0]  # Every reward is below 0.
    best, least = None, (math.inf, math.inf)
    for make in grid(QLearning, **choices):
        curves = peer_curves(pool, kind, make, TRIAL_SEEDS, min(PEER_STEPS, 2 * least[0]))
        rank = steps_to_goal(kind, curves), -np.mean([each[-1, 2] for each in curves])
        best, least = (make, rank) if rank < least else (best, least)
    return best


def final_return(pool, kind, make):
    return np.mean(list(pool.map(functools.partial(_last, kind, make), SEEDS)))


def _last(kind, make, seed):
    game = kind()
    agent = make(game, seed)
    for episode in range(1, game.episodes + 1):
        agent.learn(
            game.play(functools.partial(agent.choose, learning=True), seed * 10**6 + episode)
        )
    return game.score(functools.partial(agent.choose, learning=False), seed)


def draw(panel, label, curves):
    """The median over the seeds. One that has stopped keeps its last return."""
    steps = np.geomspace(200, max(each[-1, 1] for each in curves), 60)
    returns = [np.interp(steps, each[:, 1], each[:, 2]) for each in curves]
    panel.semilogx(
        steps, np.median(returns, 0), label=label, linewidth=2.5 if label == "cbr" else 1.2
    )


def compare(pool, kind, panel):
    episodes = 30 if kind is games.CartPole else kind.episodes
    ours = list(pool.map(functools.partial(curve, kind, Cases, episodes, math.inf), SEEDS))
    peer = best_peer(pool, kind)
    theirs = peer_curves(pool, kind, peer, SEEDS, PEER_STEPS)
    returns = [each[-1, 2] for each in ours]
    early = [each[each[:, 0] == min(30, episodes), 2][0] for each in ours]
    error = np.std(returns, ddof=1) / len(SEEDS) ** 0.5
    print(
        f"{kind.__name__}: {np.mean(returns):.4g} ± {error:.2g} after {episodes} episodes, and "
        f"{np.mean(early):.4g} after at most 30. Steps to "
        f"{kind.goal}: {steps_to_goal(kind, ours):,.0f}, and for Q-learning "
        f"{steps_to_goal(kind, theirs):,.0f} with {peer.keywords}",
        flush=True,
    )
    draw(panel, "cbr", ours)
    draw(panel, "Q-learning", theirs)
    panel.axhline(kind.goal, color="grey", linestyle=":", label="goal")
    panel.set_title(kind.__name__)
    panel.minorticks_off()


def with_hidden(pool, kind, *hidden):
    makers = (functools.partial(Cases, hidden=hidden, **x) for x in ({}, {"backup": "monte_carlo"}))
    default, observed = (final_return(pool, kind, make) for make in makers)
    print(f"{kind.__name__} without {hidden}: {default:.4g}; by returns {observed:.4g}", flush=True)


def by_episode(pool, kind):
    """With `retain_episode` in place of `retain`, without a capacity and with one."""
    chance, whole = (final_return(pool, kind, make) for make in (Random, Cases))
    small = final_return(pool, kind, functools.partial(Cases, memory=kind.memory))
    kept = (small - chance) / (whole - chance)
    print(
        f"{kind.__name__}, by episode: {whole:.4g}, and in {kind.memory:,} cases {small:.4g}, "
        f"which is {kept:.0%} of the gain over random play's {chance:.4g}",
        flush=True,
    )


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        if "capacity" in sys.argv:
            for name in NAMES[:4]:
                by_episode(pool, getattr(games, name))
        elif "hidden" in sys.argv:
            with_hidden(pool, games.CartPole, "spin")
            with_hidden(pool, games.CartPole, "spin", "speed")
            with_hidden(pool, games.FrozenLake, "row")
            with_hidden(pool, games.Catch, "row")
        else:
            figure = Figure(figsize=(15, 6), layout="constrained")
            for name, panel in zip(NAMES, figure.subplots(2, 5).flat, strict=True):
                compare(pool, getattr(games, name), panel)
            figure.supxlabel("steps played")
            figure.supylabel("test return, the median of five seeds")
            figure.axes[0].legend()
            figure.savefig("goals.png", dpi=80)
