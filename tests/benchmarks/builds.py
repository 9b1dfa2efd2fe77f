"""The next step of StarCraft build orders, beside a bigram and the nearest plan alone.

A game is the order in which things were first made. Exact duplicates are dropped, and a fifth of
each file is held out. Every advised plan is also checked against `done` and `requires`.
"""

import collections
import itertools
import random
import sys

import numpy as np
from bench import DATA, read

import cbr

AFTER = (4, 6, 8, 10)
TECH_TREE = {
    "Protoss": "SecondPylon<Pylon Gateway<Pylon Forge<Pylon Core<Gateway Zealot<Gateway Goon<Core "
    "Range<Core Cannon<Forge Citadel<Core Legs<Citadel Archives<Citadel Templar<Archives "
    "DarkTemplar<Archives RoboBay<Core Shuttle<RoboBay RoboSupport<RoboBay Reavor<RoboSupport "
    "Observory<RoboBay Obs<Observory Stargate<Core Corsair<Stargate",
    "Terran": "Marine<Barracks Bunker<Barracks Academy<Barracks Medic<Academy Stem<Academy "
    "Comsat<Academy Factory<Barracks Vulture<Factory MachineShop<Factory Tank<MachineShop "
    "Siege<MachineShop Starport<Factory Wraith<Starport Armory<Factory Goliath<Armory",
}


def orders(path):
    games = {tuple(game.items()) for game in read(path)}
    made = (
        [(at, name) for name, at in game if not isinstance(at, str) and at > 0] for game in games
    )
    found = sorted([name for _, name in sorted(each)] for each in made)
    random.Random(1).shuffle(found)
    return found


def tech_tree(games):
    known, requires = {step for game in games for step in game}, {}
    for race, pairs in TECH_TREE.items():
        for step, need in ((race + x for x in pair.split("<")) for pair in pairs.split()):
            if step in known and need in known:
                requires[step] = [need]
    return requires


def successors(games):
    after = collections.defaultdict(collections.Counter)
    for game in games:
        for step, following in itertools.pairwise(game):
            after[step][following] += 1
    return lambda step: [x for x, _ in after[step].most_common()]


def faults(plan, done, requires):
    had, repeats, lacks = set(done), False, False
    for step in plan:
        repeats, lacks = repeats or step in had, lacks or not had.issuperset(requires.get(step, ()))
        had.add(step)
    return repeats, lacks


def trial(path, ks):
    games = orders(path)
    train, test, requires = games[len(games) // 5 :], games[: len(games) // 5], tech_tree(games)
    schema = {
        "solution": "build",
        "features": {"so_far": {"type": "sequence", "prefix": True}},
        "reuse": {"type": "plan", "requires": requires},
    }
    base, likeliest = cbr.open(":memory:", schema), successors(train)
    base.add({"id": at, "so_far": game, "build": game} for at, game in enumerate(train))
    figures = collections.defaultdict(list)
    for done, truth in ((x[:n], x[n]) for x in test for n in AFTER if len(x) > n):
        nearest = base.retrieve({"so_far": done}, k=1)[0].case["build"]
        figures["bigram"].append(likeliest(done[-1])[:1] == [truth])
        fresh = [step for step in likeliest(done[-1]) if step not in done]
        figures["bigram without repeats"].append(fresh[:1] == [truth])
        figures["nearest"].append(next((x for x in nearest if x not in done), None) == truth)
        figures["splice faults"].append(any(faults(nearest[len(done) :], done, requires)))
        for k in ks:
            advice = base.recommend({"so_far": done}, done=done, k=k)
            figures[f"k={k}"].append(advice.solution[:1] == [truth])
            figures[f"confidence {k}"].append(advice.confidence)
            figures["faults"].append(any(faults(advice.solution, done, requires)))
    return {name: np.mean(each) for name, each in figures.items()}


if __name__ == "__main__":
    ks = [int(word) for word in sys.argv[1:]] or [5, 20]
    found = {path.stem: trial(path, ks) for path in sorted(DATA.glob("starcraft/*.arff"))}
    found["mean"] = {x: np.mean([y[x] for y in found.values()]) for x in next(iter(found.values()))}
    for name, figures in found.items():
        print(name, "; ".join(f"{key} {value:.3f}" for key, value in figures.items()))
