"""Whether `evaluate` tells the truth, and what `tune` learns from time, text and skewed prices.

python tests/benchmarks/trust.py [rewards] [leaks] [text] [prices] [drift] [speed] [--seeds N]
"""

import argparse
import datetime as dt
import itertools
import random
import warnings

import attrs
import numpy as np
import pandas as pd
import sets
from bench import DATA, read, timed
from sklearn import linear_model, metrics, model_selection, preprocessing
from sklearn.feature_extraction.text import TfidfVectorizer

import cbr

LOGGED = {"solution": "action", "outcome": "reward", "propensity": "chance"}


def filled(schema, cases):
    base = cbr.open(":memory:", schema)
    base.add(cases)
    return base


def logistic():
    return linear_model.LogisticRegression(max_iter=500)


def logging_policies(table, labels, rng):
    """By name, each row's chances of each action. The rule was fitted to a tenth of the rows."""
    kinds = labels.max() + 1
    few = rng.permutation(len(labels))[: max(len(labels) // 10, 40)]
    rule = np.eye(kinds)[logistic().fit(table[few], labels[few]).predict(table)]
    habit = rng.permutation(0.5 ** np.arange(kinds) + 0.05)
    return {
        "uniform": np.full(rule.shape, 1 / kinds),
        "skewed by habit": np.broadcast_to(habit / habit.sum(), rule.shape),
        "skewed by a rule": 0.7 * rule + 0.3 / kinds,
        "deterministic": rule,
    }


def peer_estimate(table, actions, rewards, chances, advice):
    """Open Bandit Pipeline's doubly robust formula, with its usual cross-fitted logistic model."""
    kinds = max(actions.max(), advice.max()) + 1
    expected = np.zeros((2, len(table)))
    for train, test in model_selection.KFold(3, shuffle=True, random_state=0).split(table):
        inputs = [np.hstack([table, np.eye(kinds)[each]]) for each in (actions, advice)]
        if np.ptp(rewards[train]):
            model = logistic().fit(inputs[0][train], rewards[train])
            expected[:, test] = [model.predict_proba(each[test])[:, 1] for each in inputs]
    return np.mean(expected[1] + (advice == actions) / chances * (rewards - expected[0]))


def bandit_logs(path, seed):
    """A class is an action that earns 1 if it is the row's own. The truth is what the advice earns
    on rows that are not in the log. The folds are the default's, so that the peer gets its advice.
    """
    rng, rows = np.random.default_rng(seed), sets.shuffled(read(path), seed)[:3000]
    frame = pd.DataFrame(rows)
    labels = np.unique(frame.pop(frame.columns[-1]).astype(str), return_inverse=True)[1]
    table = np.nan_to_num(preprocessing.scale(pd.get_dummies(frame).to_numpy(float)))
    queries, size = [{x: row.get(x) for x in frame.columns} for row in rows], len(rows) // 2
    schema = attrs.evolve(cbr.Schema.infer(queries), reuse={"type": "categorical"}, **LOGGED)
    for policy, chances in logging_policies(table, labels, rng).items():
        actions = (chances[:size].cumsum(1) < rng.random((size, 1))).sum(1)
        taken, rewards = chances[np.arange(size), actions], (actions == labels[:size]) * 1
        log = [
            query | {"action": int(action), "reward": int(reward), "chance": float(chance)}
            for query, action, reward, chance in zip(queries, actions, rewards, taken, strict=False)
        ]
        if not np.ptp(rewards):
            continue
        advised = [each.solution for each in filled(schema, log).recommend_many(queries[size:])]
        truth = np.mean(np.array(advised) == labels[size:])
        for known in (True, False):
            given = log if known else [case | {"chance": None} for case in log]
            report = cbr.evaluate(given, schema, by="reward", folds=20)
            advice = np.array([each["advice"] or 0 for each in report.predictions])
            row = {"set": path.stem, "logging": policy, "propensities": known}
            row |= {"unsupported": report.unsupported, "given": report.reward is not None}
            if report.reward is not None:
                peer = peer_estimate(table[:size], actions, rewards, taken, advice)
                row |= {"error": abs(report.reward - truth), "peer error": abs(peer - truth)}
                row |= {"bias": report.reward - truth, "standard error": report.reward_error}
                row["covered"] = float(row["error"] <= 1.96 * report.reward_error)
            yield row


def rewards(seeds):
    paths = sorted(x for name in ("classes", "decisions") for x in DATA.glob(f"{name}/*.arff"))
    paths = [path for path in paths if path.stem not in sets.AMOUNTS]
    runs = pd.DataFrame(x for path in paths for seed in seeds for x in bandit_logs(path, seed))
    print(runs.drop(columns="set").groupby(["logging", "propensities"]).mean().round(3).to_string())
    print(runs.drop(columns=["set", "logging"]).mean().round(3).to_string(), len(runs), "logs")
    return runs


def clean_sets(seed):
    for name, folds in sets.small(seed):
        yield name, [*folds[0][0], *folds[0][1]], list(folds[0][0][0])[-1]
    for name, [(train, _)] in sets.large(seed):
        yield f"{name}, 14,000", train, list(train[0])[-1]
    yield "cars", read("cars/cars-1k.csv"), "price"
    yield "SkillCraft", read("decisions/SkillCraft1_Dataset.csv"), "LeagueIndex"


def leaks(seeds):
    alarms = count = 0
    for name, cases, solution in clean_sets(seeds[0]):
        found = cbr.evaluate(cases, cbr.Schema.infer(cases, solution), limit=30).warnings
        alarms, count = alarms + bool(found), count + 1
        print(*(f"{name}: {each}\n" for each in found), end="")
    print(f"{alarms} of {count} clean sets have a warning")


def text(_):
    """600 of Hadoop's reports, and then the next 300."""
    bugs, rows = sorted(read("bugs/hadoop_bugs.csv"), key=lambda bug: bug["Created"]), []
    search = {"fields": ["Summary", "Description"], "bm25": "english"}
    keys = {"id": "Issue id", "solution": "Priority", "time": "Created", "search": search}
    schemas = {"text": keys}
    schemas["with version"] = keys | {"features": {"Affects Version/s": {"type": "categorical"}}}
    for start in range(0, len(bugs) - 900 + 1, 400):
        train, test = bugs[start : start + 600], bugs[start + 600 : start + 900]
        texts = [[f"{x['Summary']} {x.get('Description') or ''}" for x in y] for y in (train, test)]
        known, truth = ([bug["Priority"] for bug in each] for each in (train, test))
        words, classes, found = TfidfVectorizer().fit(texts[0]), sorted(set(known)), {}
        for name, weight in (("logistic", None), ("balanced logistic", "balanced")):
            peer = logistic().set_params(class_weight=weight).fit(words.transform(texts[0]), known)
            asked = words.transform(texts[1])
            found[name] = peer.predict(asked), peer.predict_proba(asked)
        for name, schema in schemas.items():
            advice = filled(cbr.tune(train, schema), train).recommend_many(test)
            chances = [{x.solution: x.probability for x in each.options} for each in advice]
            table = np.array([[each.get(x, 0) for x in classes] for each in chances])
            found[name] = [each.solution or "" for each in advice], table
        for name, (advised, table) in found.items():
            present = [(at, np.equal(truth, x)) for at, x in enumerate(classes) if x in truth]
            auc = np.mean([metrics.roc_auc_score(x, table[:, at]) for at, x in present])
            f1, right = metrics.f1_score(truth, advised, average="macro"), np.equal(truth, advised)
            rows.append({"start": start, "": name, "F1": f1, "AUC": auc, "accuracy": right.mean()})
    table = pd.DataFrame(rows).set_index(["start", ""])
    print(table.loc[0].round(3), table.groupby("").mean().round(3), sep="\nAll the windows:\n")


def beside_catboost(train, test, solution, **roles):
    """A row for each test case: the truth, the tuned estimate, its interval, and the peer's."""
    import catboost

    schema = attrs.evolve(cbr.Schema.infer(train, solution), reuse={"type": "numeric"}, **roles)
    advice = filled(cbr.tune(train, schema), train).recommend_many(test)
    frame = pd.DataFrame(train + test)
    known, table = frame.pop(solution), pd.get_dummies(frame, dummy_na=True).to_numpy(float)
    peer = catboost.CatBoostRegressor(iterations=500, verbose=0, allow_writing_files=False)
    guesses = peer.fit(table[: len(train)], known[: len(train)]).predict(table[len(train) :])
    estimates = [(each.solution, *each.interval) for each in advice]
    return np.column_stack([known[len(train) :], estimates, guesses])


def figures(rows):
    truth, value, low, high, peer = np.concatenate(rows).T
    found = {"R²": metrics.r2_score(truth, value), "CatBoost R²": metrics.r2_score(truth, peer)}
    found |= {"error": np.abs(truth - value).mean(), "CatBoost error": np.abs(truth - peer).mean()}
    return found | {"coverage": np.mean((low <= truth) & (truth <= high))}


def prices(seeds):
    rows = {}
    files = "amounts/cal.housing.arff", "amounts/house8L.arff", "cars/cars-1k.csv"
    for path, seed in itertools.product(files, seeds):
        cases = sets.shuffled(read(path), seed)[: sets.ROWS]
        solution = "price" if "cars" in path else list(cases[0])[-1]
        folds = [([x for at, x in enumerate(cases) if at % 5 != n], cases[n::5]) for n in range(5)]
        rows[path, seed] = figures([beside_catboost(*fold, solution) for fold in folds])
    print(pd.DataFrame(rows).T.groupby(level=0).mean().round(3).to_string())


def sales(rng, months):
    """Simulated: prices rise for a year and a half, and then wander."""
    level = np.cumsum([0.01 if at < 18 else rng.gauss(0, 0.02) for at in range(max(months) + 1)])
    for month in months:
        for _ in range(60):
            area, town = rng.lognormvariate(4.7, 0.35), rng.randrange(8)
            price = 2000 * area * np.exp(town / 8 + level[month] + rng.gauss(0, 0.15))
            day = 30 * month + rng.randrange(30)
            yield {"day": day, "area": area, "town": f"t{town}", "price": round(price)}


def flipping_log(rng, days, per_day, flip=300):
    """Simulated: one action wins 80% of the time and the other 30%, until they change places."""
    for day, _ in itertools.product(days, range(per_day)):
        x, action = rng.uniform(0, 10), rng.choice("ab")
        is_better = ((x > 5) == (action == "a")) == (day < flip)
        case = {"at": str(dt.date(2025, 1, 1) + dt.timedelta(day)), "x": x, "y": rng.uniform(0, 10)}
        yield case | {"action": action, "reward": int(rng.random() < (0.8 if is_better else 0.3))}


FLIPPING = {"solution": "action", "outcome": "reward", "time": "at"}
FLIPPING["features"] = {name: {"type": "numeric", "range": [0, 10]} for name in "xy"}


def drift(seeds):
    rows, folds = [], []
    for seed in seeds:
        rng = random.Random(seed)
        log, later = list(flipping_log(rng, range(360), 6)), list(flipping_log(rng, [360], 400))
        tuned = cbr.tune(log, FLIPPING)
        for name, schema in (("plain", FLIPPING), ("tuned", tuned)):
            advice = filled(schema, log).recommend_many(later)
            right = [
                (x["x"] > 5) != (y.solution == "a") for x, y in zip(later, advice, strict=True)
            ]
            report, half_life = (
                cbr.evaluate(log, schema),
                cbr.Schema.load(schema).ranking_settings.half_life,
            )
            row = {"": name, "half-life": half_life, "evaluated": report.reward}
            rows.append(
                row
                | {"last period": report.periods[-1]["reward"], "earned": 0.3 + np.mean(right) / 2}
            )
        houses = list(sales(rng, range(30)))
        folds.append(beside_catboost(houses[:1440], houses[1440:], "price", time="day"))
    print(pd.DataFrame(rows).groupby("").mean().round(3).to_string())
    print("Later months' sales:", {name: round(float(x), 3) for name, x in figures(folds).items()})


def speed(_):
    """But for the last, every case has a time of its own, so a write comes before each query."""
    adult = read("decisions/adult-train.csv", header=False)[:10_000]
    houses = read("amounts/cal.housing.arff")[:10_000]
    logs = {"adult": adult, "cal.housing": houses}
    for per_day in (1, 25):
        log = flipping_log(random.Random(0), range(10_000 // per_day), per_day)
        logs[f"rewards, {per_day} a day"] = list(log)
    for name, cases in logs.items():
        schema = FLIPPING
        if "reward" not in cases[0]:
            schema = attrs.evolve(cbr.Schema.infer(cases, list(cases[0])[-1]), time="tick")
            cases = [case | {"tick": at} for at, case in enumerate(cases)]
        base = filled(schema, cases)
        queries = [{x: case.get(x) for x in base.schema.features} for case in cases]
        asking = timed(lambda: [base.recommend(query).solution for query in queries])  # noqa: B023
        seconds = timed(cbr.evaluate, cases, schema)
        print(f"{name}: {seconds:.1f} s, {seconds / asking:.2f} times that of 10,000 queries")


if __name__ == "__main__":
    parts = {each.__name__: each for each in (rewards, leaks, text, prices, drift, speed)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in given.parts:
        parts[part](range(given.first_seed, given.first_seed + given.seeds))
