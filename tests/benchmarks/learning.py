"""Accuracy and calibration of `recommend`, before and after `tune`, beside scikit-learn."""

import sys
import time

import numpy as np
import pandas as pd
from bench import DATA, read
from sklearn import ensemble, model_selection, neighbors, pipeline, preprocessing

import cbr
from cbr.learning.accuracy import calibration_error

DECISIONS = ["credit.a", "credit.g", "heart.c", "vote", "kr.vs.kp"]
TEN_MINUTES = 10 * 1440
PEERS = {
    "forest": lambda: ensemble.RandomForestClassifier(100, random_state=0),
    "boosting": lambda: ensemble.HistGradientBoostingClassifier(random_state=0),
    "k-NN": lambda: pipeline.make_pipeline(
        preprocessing.MinMaxScaler(), neighbors.KNeighborsClassifier()
    ),
}


def data_sets():
    for name in DECISIONS:
        yield name, read(f"decisions/{name}.arff")
    for path in sorted(DATA.glob("starcraft/*.arff")):
        games = {tuple(game.values()): game for game in read(path)}.values()
        yield (
            path.stem[3:-4],
            [
                {
                    n: x if isinstance(x, str) or 0 <= x <= TEN_MINUTES else 0
                    for n, x in game.items()
                }
                for game in games
            ],
        )


def advised(schema, train, test):
    with cbr.open(":memory:", schema) as base:
        base.add({**case, "id": at} for at, case in enumerate(train))
        for case in test:
            known = any(case[n] is not None and f.weight for n, f in schema.features.items())
            advice = base.recommend(case) if known else None
            yield (advice.solution == case[schema.solution], advice.confidence) if known else (0, 0)


def measure(cases, seed, peers):
    solution = list(cases[0])[-1]
    frame = pd.DataFrame(cases)
    truth, table = frame.pop(solution), pd.get_dummies(frame, dummy_na=True).astype(float)
    right = {name: [] for name in ("untuned", "tuned", *peers)}
    seconds = []
    for seen, unseen in model_selection.KFold(5, shuffle=True, random_state=seed).split(table):
        train, test = [cases[at] for at in seen], [cases[at] for at in unseen]
        schema = cbr.Schema.infer(train, solution)
        start = time.perf_counter()
        tuned = cbr.tune(train, schema)
        seconds.append(time.perf_counter() - start)
        right["untuned"] += advised(schema, train, test)
        right["tuned"] += advised(tuned, train, test)
        filled = table.fillna(table.iloc[seen].median()).to_numpy()
        for name in peers:
            guesses = PEERS[name]().fit(filled[seen], truth.iloc[seen]).predict(filled[unseen])
            right[name] += list(guesses == truth.iloc[unseen])
    row = {name: np.mean(right[name]) for name in peers}
    for name in ("untuned", "tuned"):
        hits, confidence = np.array(right[name], float).T
        row |= {name: hits.mean(), f"ECE {name}": calibration_error(confidence, hits > 0)}
    return row | {"seconds": max(seconds)}


if __name__ == "__main__":
    seed = int(sys.argv[1]) if sys.argv[1:] else 0
    peers = sys.argv[2:] or list(PEERS)
    report = pd.DataFrame({name: measure(cases, seed, peers) for name, cases in data_sets()}).T
    report.loc["mean"] = report.mean()
    print(report.round(3).to_string())
