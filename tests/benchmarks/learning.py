"""Advice beside CatBoost and scikit-learn's trees, on the same folds.

python tests/benchmarks/learning.py [small] [large] [--seed N] [--alone] [--half first|second]
"""

import argparse
import time
import warnings

import attrs
import numpy as np
import pandas as pd
import sets
from sklearn import ensemble, metrics

import cbr
from cbr.learning.accuracy import calibration_error


def peers(numeric):
    import catboost

    kind = "Regressor" if numeric else "Classifier"
    quiet = {"verbose": 0, "allow_writing_files": False}
    return {
        "CatBoost": getattr(catboost, f"CatBoost{kind}")(iterations=500, **quiet),
        "boosting": getattr(ensemble, f"HistGradientBoosting{kind}")(random_state=0),
        "forest": getattr(ensemble, f"RandomForest{kind}")(100, random_state=0, n_jobs=-1),
    }


def advised(schema, train, test):
    with cbr.open(":memory:", schema) as base:
        base.add({**case, "id": at} for at, case in enumerate(train))
        for advice in base.recommend_many(test):
            yield advice.solution, advice.confidence, *(advice.interval or (np.nan, np.nan))


def measure(name, folds, alone):
    numeric, solution = name in sets.AMOUNTS, list(folds[0][0][0])[-1]
    guesses, seconds, truth, kriged = {}, {}, [], []
    for train, test in folds:
        schema = cbr.Schema.infer(train, solution)
        if numeric:
            schema = attrs.evolve(schema, reuse={"type": "numeric"})
        start = time.perf_counter()
        tuned = cbr.tune(train, schema)
        seconds.setdefault("tuned", []).append(time.perf_counter() - start)
        kriged.append(tuned.reuse["method"] == "kriging")
        for label, each in (("default", schema), ("tuned", tuned)):
            guesses.setdefault(label, []).extend(advised(each, train, test))
        truth += [case[solution] for case in test]
        frame = pd.DataFrame(train + test)
        known = frame.pop(solution)[: len(train)]
        table = pd.get_dummies(frame, dummy_na=True).to_numpy(float)
        for label, peer in ({} if alone else peers(numeric)).items():
            start = time.perf_counter()
            peer.fit(table[: len(train)], known if numeric else known.astype(str))
            seconds.setdefault(label, []).append(time.perf_counter() - start)
            guesses.setdefault(label, []).extend(zip(peer.predict(table[len(train) :]).ravel()))
    row, truth = {}, np.array(truth, float if numeric else str)
    for label, found in guesses.items():
        first = np.array([each[0] for each in found], float if numeric else str)
        row[label] = (metrics.r2_score if numeric else metrics.accuracy_score)(truth, first)
    for label in ("default", "tuned"):
        advice, *figures = zip(*guesses[label], strict=True)
        confidence, low, high = np.array(figures)
        if numeric:
            row[f"{label} coverage"] = np.mean((low <= truth) & (truth <= high))
        else:
            right = np.array(advice, str) == truth
            row[f"{label} calibration"] = calibration_error(confidence, right)
    row |= {"kriged": np.mean(kriged), "seconds": np.median(seconds["tuned"])}
    return row if alone else row | {"x CatBoost": row["seconds"] / np.median(seconds["CatBoost"])}


def report(found, given):
    for numeric in (False, True):
        names = [name for name in found if (name in sets.AMOUNTS) == numeric]
        names = names[
            {None: slice(None), "first": slice(0, None, 2)}.get(given.half, slice(1, None, 2))
        ]
        table = pd.DataFrame({name: measure(name, found[name], given.alone) for name in names}).T
        means = {"mean": table.mean()}
        if not given.half and len(table) > 3:
            means |= {"first half": table[::2].mean(), "second half": table[1::2].mean()}
        print(pd.concat([table, pd.DataFrame(means).T]).round(3).to_string(), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["small", "large"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--alone", action="store_true", help="without the peers")
    parser.add_argument("--half", choices=["first", "second"], help="every other set")
    given = parser.parse_args()
    warnings.filterwarnings("ignore", "Record .* has nothing to score")
    for part in given.parts:
        report(dict(getattr(sets, part)(given.seed)), given)
