"""What advice costs in time, and whether its costs, questions and confidence can be relied on.

python tests/benchmarks/advice.py [speed] [costs] [questions] [edits] [outcomes] [rewards]
"""

import random
import sys
import time
import warnings

import attrs
import numpy as np
import pandas as pd
import sets
from bench import in_turns, median, read, report
from learning import peers
from sklearn import ensemble

import cbr
from cbr.learning.accuracy import calibration_error

QUESTIONS = 5


def filled(schema, cases):
    base = cbr.open(":memory:", schema)
    base.add({**case, "id": at} for at, case in enumerate(cases))
    base.warm()
    return base


def with_method(schema, method):
    return attrs.evolve(schema, reuse={**schema.reuse, "method": method})


def speed():
    cases = read("decisions/adult-train.csv", header=False)
    train, queries = cases[:-500], cases[-500:]
    untuned = cbr.Schema.infer(train, "column_15")
    frame = pd.DataFrame(cases)
    truth = frame.pop("column_15")
    rows = pd.get_dummies(frame).to_numpy(float)
    peer = peers(numeric=False)["CatBoost"].fit(rows[:-500], truth[:-500])
    tuned = cbr.tune(train, untuned)
    for name, schema, kriged in (("untuned", untuned, "auto"), ("tuned", tuned, "kriging")):
        for method in ("vote", kriged):
            base = filled(with_method(schema, method), train)
            took = in_turns(
                own=lambda base=base: median(lambda x: base.recommend(x).confidence, queries),
                peer=lambda: median(peer.predict_proba, rows[-500:]),
            )
            report(f"adult, {name}, {method}", took.own, took.peer, name="CatBoost")


def costs():
    loans, matrix = read("decisions/credit.g.arff"), {"bad": {"good": 5}}
    schema = cbr.Schema.infer(loans, "class")
    for tune in (False, True):
        blind = cbr.evaluate(loans, schema, folds=5, tune=tune).confusion
        aware = cbr.evaluate(loans, schema, folds=5, tune=tune, costs=matrix)
        without = (5 * blind["bad"]["good"] + blind["good"]["bad"]) / len(loans)
        print(f"credit.g, tune={tune}: {without:.3f} a loan without costs, {aware.cost:.3f} with")
    people, rng = (
        sets.shuffled(read("decisions/adult-train.csv", header=False), 0),
        random.Random(0),
    )
    rare = [x for x in people if x["column_15"] != ">50K" or rng.random() < 0.166][:5000]
    schema = cbr.Schema.infer(rare, "column_15")
    for tune, matrix in ((False, None), (True, None), (True, {">50K": {"<=50K": 19}})):
        found = cbr.evaluate(rare, schema, folds=5, tune=tune, costs=matrix)
        recall, precision = found.recall[">50K"], found.precision[">50K"]
        print(f"adult at 5%, tune={tune}, costs={matrix}: {recall=:.2f}, {precision=:.2f}")


def best_fixed(base, train, solution):
    """Two ways to choose them: by the tuned weights, and by a forest's importances."""
    features = base.schema.features
    frame = pd.DataFrame(train)
    truth = frame.pop(solution).astype(str)
    for name in frame.select_dtypes(exclude="number"):
        frame[name] = frame[name].astype("category").cat.codes
    forest = ensemble.RandomForestClassifier(100, random_state=0).fit(frame, truth)
    return {
        "by weight": sorted(features, key=lambda x: -features[x].weight)[:QUESTIONS],
        "by forest": list(frame.columns[np.argsort(-forest.feature_importances_)[:QUESTIONS]]),
    }


def conversed(base, case):
    known = {}
    for _ in range(QUESTIONS):
        feature = base.next_question(known)[0].feature
        known[feature] = case[feature]
    return known


def wide_sets():
    for name, folds in sets.small(0):
        if name not in sets.AMOUNTS and len(folds[0][0][0]) > 15:
            yield name, folds


def questions():
    rows = {}
    for name, folds in wide_sets():
        right, solution = [], list(folds[0][0][0])[-1]
        for train, test in folds:
            base = filled(cbr.tune(train, cbr.Schema.infer(train, solution)), train)
            fixed = best_fixed(base, train, solution)
            for case in test[:60]:
                asked = {way: {x: case[x] for x in names} for way, names in fixed.items()}
                asked["next_question"] = conversed(base, case)
                right.append(
                    {x: base.recommend(asked[x]).solution == case[solution] for x in asked}
                )
        rows[name] = pd.DataFrame(right).mean()
        print(name, rows[name].round(3).to_dict(), flush=True)
    print("mean", pd.DataFrame(rows).mean(axis=1).round(3).to_dict())


def edits():
    for name, folds in list(wide_sets())[:8]:
        (train, test), sizes, seconds = folds[0], [], []
        base = filled(cbr.tune(train, cbr.Schema.infer(train, list(train[0])[-1])), train)
        for case in test[:20]:
            wanted, start = base.recommend(case).options[1].solution, time.perf_counter()
            found = base.what_if(case, wanted)
            seconds.append(time.perf_counter() - start)
            assert all(base.recommend(case | x.changes).solution == wanted for x in found)
            sizes += [len(x.changes) for x in found[:1]]
        size, took = np.mean(sizes), np.median(seconds)
        print(f"{name}: {len(sizes)} of 20 found, {size:.1f} changes, {took:.2f} s")


def world(rng, spread, options):
    """Simulated: each option's chance of a win is a wave over x, and five features are noise."""
    waves = {f"m{at}": (rng.uniform(0, 6.3), rng.uniform(2, 6)) for at in range(options)}

    def chances(case):
        return {x: 0.5 + spread * np.sin(a + b * case["x"]) for x, (a, b) in waves.items()}

    def situation():
        return {name: rng.random() for name in ("x", *(f"noise{at}" for at in range(5)))}

    def played():
        case = situation()
        # The players' habit follows a feature that has no bearing on who wins.
        move = "m0" if case["noise0"] > 0.5 and rng.random() < 0.6 else rng.choice(list(waves))
        return case | {"move": move, "won": rng.random() < chances(case)[move]}

    return chances, situation, played


def game_schema(names):
    features = {name: {"type": "numeric", "range": [0, 1]} for name in names}
    return {"solution": "move", "outcome": "won", "features": features}


def outcomes():
    rng = random.Random(0)
    for method, k in (("auto", None), ("vote", 5), ("vote", 30), ("kriging", 5)):
        rows = []
        for _ in range(150):
            spread, options = rng.uniform(0.05, 0.45), rng.randint(2, 5)
            chances, situation, played = world(rng, spread, options)
            schema = game_schema("x") | {"reuse": {"method": method}}
            base = filled(schema, [played() for _ in range(rng.choice([50, 200, 1000]))])
            for case in (situation() for _ in range(20)):
                advice, true = base.recommend({"x": case["x"]}, k=k), chances(case)
                rows.append((advice.confidence, true[advice.solution] == max(true.values())))
        confidence, best = np.array(rows).T
        error = calibration_error(confidence, best > 0)
        claimed, right = confidence.mean(), best.mean()
        print(f"{method}, k={k}: {claimed=:.3f}, {right=:.3f}, {error=:.3f}")


def rewards():
    rng, rows = random.Random(0), []
    for _ in range(10):
        chances, situation, played = world(rng, 0.35, 3)
        games, fresh = [played() for _ in range(1000)], [situation() for _ in range(300)]
        schema, row = game_schema(fresh[0]), {}
        for by in (None, "solution", "reward"):
            base = filled(cbr.tune(games, schema, by=by) if by else schema, games)
            found = zip(fresh, base.recommend_many(fresh), strict=True)
            row[f"by {by}" if by else "untuned"] = np.mean(
                [chances(x)[y.solution] for x, y in found]
            )
        report = cbr.evaluate(games, schema, tune=True, by="reward")
        row |= {"estimated": report.reward, "its error": report.reward_error}
        rows.append(row | {"best": np.mean([max(chances(x).values()) for x in fresh])})
    print(pd.DataFrame(rows).mean().round(3).to_string())


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Record .* has nothing to score|No case")
    parts = {part.__name__: part for part in (speed, costs, questions, edits, outcomes, rewards)}
    for name in sys.argv[1:] or parts:
        parts[name]()
