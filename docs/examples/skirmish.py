"""A simulated skirmish game, and an agent that learns it from an empty case base.

python docs/examples/skirmish.py                  compare the agents
python docs/examples/skirmish.py --plot wins.png  and draw their win rates (needs matplotlib)
python docs/examples/skirmish.py --play           play yourself, with the agent advising
"""

import argparse
import random

import numpy as np

import cbr

TACTICS = ["rush", "turtle", "flank"]
BEATS = {"rush": "flank", "flank": "turtle", "turtle": "rush"}
SCHEMA = {
    "solution": "tactic",
    "outcome": "won",
    "time": "round",
    "features": {
        "opponent": {"type": "categorical", "weight": 3},
        "terrain": {"type": "categorical"},
        "enemy_size": {"type": "numeric", "range": [10, 100], "weight": 2},
    },
    "ranking": {"k": 8, "half_life": 100},
    "reuse": {"sharpness": 4},
}


def enemy_tactic(scene, late):
    """Three scripts. The trickster changes its own halfway through."""
    if scene["opponent"] == "raider":
        return "rush" if scene["enemy_size"] > 45 else "turtle"
    if scene["opponent"] == "warden":
        return "flank" if scene["terrain"] == "forest" else "turtle"
    return "rush" if late else "flank"


class Learner:
    def __init__(self, seed):
        self.base, self.seed = cbr.open(":memory:", SCHEMA), seed

    def advice(self, scene):
        return self.base.recommend(scene, among=TACTICS, explore=0.3, seed=self.seed)

    def choose(self, scene):
        return self.advice(scene).solution

    def learn(self, scene, tactic, won):
        self.base.retain(scene | {"tactic": tactic, "won": won}, capacity=500)


class Scripted:
    def __init__(self, tactics, seed):
        self.tactics, self.rng = tactics, random.Random(f"agent {seed}")

    def choose(self, scene):
        return self.rng.choice(self.tactics)

    def learn(self, scene, tactic, won):
        pass


class Player(Learner):
    def choose(self, scene):
        print(f"\nThe {scene['opponent']} brings {scene['enemy_size']} to the {scene['terrain']}.")
        advice = self.advice(scene)
        print(advice.reason)
        while (said := input(f"{', '.join(TACTICS)} [{advice.solution}]? ").strip()) not in [
            *TACTICS,
            "",
        ]:
            print("That is no tactic.")
        return said or advice.solution

    def learn(self, scene, tactic, won):
        print("You won." if won else "You lost.")
        super().learn(scene, tactic, won)


def campaign(agent, rounds, seed):
    """Whether the agent won each round. A seed gives every agent the same scenes and luck."""
    rng, wins = random.Random(seed), []
    for number in range(rounds):
        scene = {
            "round": number,
            "opponent": rng.choice(["raider", "warden", "trickster"]),
            "terrain": rng.choice(["forest", "plains"]),
            "enemy_size": rng.randint(10, 100),
        }
        ours, theirs = agent.choose(scene), enemy_tactic(scene, late=2 * number >= rounds)
        chance = 0.85 if BEATS[ours] == theirs else 0.5 if ours == theirs else 0.15
        wins.append(rng.random() < chance)
        agent.learn(scene, ours, wins[-1])
    return wins


def tournament(rounds, seeds):
    """Each agent's win rate in each round, over the seeds."""

    def rates(make):
        return np.mean([campaign(make(seed), rounds, seed) for seed in range(seeds)], axis=0)

    fixed = {x: rates(lambda seed, x=x: Scripted([x], seed)) for x in TACTICS}
    best = max(fixed, key=lambda tactic: fixed[tactic].mean())
    return {
        "case-based agent": rates(Learner),
        f"best fixed tactic ({best})": fixed[best],
        "random agent": rates(lambda seed: Scripted(TACTICS, seed)),
    }


def plot(results, path, window=30):
    from matplotlib.figure import Figure

    figure = Figure((7.5, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, rates in results.items():
        smooth = np.convolve(rates, np.ones(window) / window, "valid")
        axes.plot(np.arange(window, len(rates) + 1), smooth, label=name)
    axes.axvline(len(rates) / 2, color="grey", linestyle=":", label="the trickster changes")
    axes.set(xlabel="round", ylabel=f"win rate over {window} rounds", ylim=(0.3, 0.9))
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=800)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--plot", metavar="FILE")
    parser.add_argument("--play", action="store_true")
    arguments = parser.parse_args()
    if arguments.play:
        try:
            campaign(Player(None), arguments.rounds, None)
        except (EOFError, KeyboardInterrupt):
            print()
        return
    results = tournament(arguments.rounds, arguments.seeds)
    for name, rates in results.items():
        print(f"{rates.mean():.1%}  {name}")
    if arguments.plot:
        plot(results, arguments.plot)


if __name__ == "__main__":
    main()
