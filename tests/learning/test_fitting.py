import random

import numpy as np
import pytest
from scipy import optimize

import cbr
from cbr.learning import feature_terms, feature_tuning, likelihood, training_set
from cbr.learning.distance_model import DistanceModel
from cbr.learning.examples import gather
from tests.samples import WORD, X, memory

FEATURES = {"x": X, "when": X, "flag": X, "kind": WORD, "tags": {"type": "tags"}}


def simulated(size, seed=0):
    rng = random.Random(seed)
    cases = [
        {
            "id": at,
            "team": rng.choice("ab"),
            "match": at // 4,
            "x": rng.uniform(0, 10),
            "when": rng.choice([-1, rng.uniform(5, 10)]),
            "flag": rng.choice([0, 10]),
            "kind": rng.choice("abcd"),
            "tags": rng.sample("pqrs", 2),
        }
        for at in range(size)
    ]
    return [x | {"y": "lmh"[int(x["x"] + 3 * (x["kind"] in "ab")) // 5]} for x in cases]


def fitting(cases, group=None, **keys):
    schema = cbr.Schema.load({"solution": "y", "features": FEATURES} | keys)
    training = training_set.draw(gather(cases, schema, group), None, 1000, 0)
    model = DistanceModel(feature_terms.of(training, {}), training.size)
    return schema, training, model, np.random.default_rng(0).normal(0, 0.5, model.size)


@pytest.mark.parametrize("group", [None, "match"])
def test_the_gradient_is_that_of_the_loss(group, monkeypatch):
    monkeypatch.setattr(likelihood, "_EVEN_AT", 60)
    cases = simulated(60)
    _, training, model, start = fitting(cases + cases[:9], group, identity=["team"])
    loss = likelihood.Loss(training, model, start, training.size)
    slopes = optimize.approx_fprime(start, lambda x: loss(x)[0], 1e-4)
    assert loss(start)[1] == pytest.approx(slopes, abs=0.01)


def test_the_written_schema_gives_the_distance_that_was_fitted():
    cases = simulated(60)
    schema, training, model, start = fitting(cases)
    distance = model.at(start)
    written = feature_tuning._with_features(schema, model.entries(distance))
    assert written.features["when"].keys["never"] == (-1,)
    ordered = [training.table.case(row) for row in range(training.size)]
    scores = {x.case["id"]: x.score for x in memory(written, cases).retrieve(ordered[0], k=99)}
    fitted = np.abs(distance.manhattan - distance.manhattan[0]).sum(1)
    fitted += ((distance.euclidean - distance.euclidean[0]) ** 2).sum(1)
    fitted += distance.fixed[0] * model.terms.fixed[0].distances(np.arange(training.size))[0]
    found = [written.reuse["decay"] * (1 - scores[case["id"]]) for case in ordered]
    assert found == pytest.approx(fitted, abs=0.03)


@pytest.mark.filterwarnings("ignore:Cases with the same")
def test_a_group_keeps_tuning_from_learning_what_only_names_it():
    rng = random.Random(0)
    games = [(at, rng.uniform(0, 10), rng.uniform(0, 10), rng.gauss(0, 2)) for at in range(60)]
    cases = [
        {"match": at, "x": x + rng.gauss(0, 1), "when": when + rng.gauss(0, 0.01), "y": x + luck}
        for at, x, when, luck in games
        for _ in range(5)
    ]
    keys = {"solution": "y", "features": {"x": X, "when": X}}
    naive = cbr.tune(cases, keys, as_given=True).features
    grouped = cbr.tune(cases, keys, group="match").features
    with pytest.warns(UserWarning, match='same "match"'):
        assert cbr.tune(cases, keys).features == grouped
    assert (
        naive["x"].weight / naive["when"].weight
        < 0.1
        < 0.5
        < grouped["x"].weight / grouped["when"].weight
    )


def games(size):
    """The players follow `habit`, and what wins depends on `x`."""
    rng = random.Random(0)
    cases = [{"x": rng.uniform(0, 10), "habit": rng.uniform(0, 10)} for _ in range(size)]
    for case in cases:
        case["move"] = "ab"[rng.random() < (0.8 if case["habit"] > 5 else 0.2)]
        case["won"] = rng.random() < (0.9 if (case["x"] > 5) == (case["move"] == "a") else 0.1)
    return cases, {"solution": "move", "outcome": "won", "features": {"x": X, "habit": X}}


def test_tuning_goes_by_reward_where_there_are_outcomes():
    cases, keys = games(400)
    weights = [cbr.tune(cases, keys, by=by).features for by in (None, "reward", "solution")]
    assert [(x["x"].weight > 3 * x["habit"].weight) for x in weights] == [True, True, False]


def test_outcomes_that_were_recorded_later_reach_tuning():
    cases, keys = games(200)
    base = memory(keys, [case | {"id": at, "won": None} for at, case in enumerate(cases)])
    for at, case in enumerate(cases):
        base.record_outcome({"id": at}, case["won"])
    assert cbr.tune(base.cases(history=True), keys).features["x"].weight == 10
    with pytest.raises(cbr.InputError, match="no case has an outcome"):
        cbr.tune(base.cases(), keys, by="reward")


def test_the_reward_of_following_advice_is_estimated_from_what_was_played():
    cases, keys = games(500)
    report = cbr.evaluate(cases, keys, folds=5, k=15)
    assert report.baseline_reward == pytest.approx(np.mean([case["won"] for case in cases]))
    fresh = games(1000)[0]
    advised = memory(keys, cases[:400]).recommend_many(fresh, k=15)
    right = np.mean(
        [(x["x"] > 5) == (y.solution == "a") for x, y in zip(fresh, advised, strict=True)]
    )
    assert abs(report.reward - (0.1 + 0.8 * right)) < 3 * report.reward_error < 0.2
    imitated = cbr.evaluate(cases, keys, folds=5, k=15, by="solution")
    assert (imitated.reward, imitated.accuracy) == (None, report.accuracy)


def test_the_estimated_reward_makes_up_for_where_the_advice_was_seldom_followed():
    rng = random.Random(0)
    cases = [{"x": rng.uniform(0, 2) + 8 * (at % 2)} for at in range(800)]
    for case in cases:
        easy = case["x"] < 5
        case["move"] = "ab"[rng.random() > (0.9 if easy else 0.2)]
        case["won"] = (1 if easy else 0.5) * (case["move"] == "a")
    keys = {"solution": "move", "outcome": "won", "features": {"x": X}}
    assert cbr.evaluate(cases, keys, by="reward").reward == pytest.approx(0.75, abs=0.04)


@pytest.mark.slow
def test_costs_stay_in_the_tuned_schema_and_keep_a_rare_class_in_view():
    rng = random.Random(0)
    cases = [{"x": (x := rng.uniform(0, 10)), "y": rng.random() < x**3 / 4000} for _ in range(700)]
    keys, costs = {"solution": "y", "features": {"x": X}}, {True: {False: 15}}
    assert cbr.tune(cases, keys, costs=costs).reuse["costs"] == {"true": {"false": 15}}
    blind, aware = (cbr.evaluate(cases, keys, tune=True, costs=x) for x in (None, costs))
    assert blind.recall["true"] < 0.1 < 0.6 < aware.recall["true"]
    assert aware.cost < aware.baseline_cost


def test_progress_rises_to_its_total():
    calls = []
    cbr.tune(
        simulated(40), {"solution": "y", "features": FEATURES}, progress=lambda *x: calls.append(x)
    )
    done = [each for _, each, _ in calls]
    assert (done, calls[-1][1]) == (sorted(done), calls[-1][2])
    assert len(calls) > 5


def test_solutions_that_nothing_predicts_are_taken_for_noise():
    rng, names = random.Random(0), [f"x{at}" for at in range(12)]
    cases = [{x: rng.uniform(0, 10) for x in names} | {"y": rng.choice("ab")} for _ in range(400)]
    tuned = cbr.tune(cases[:200], {"solution": "y", "features": dict.fromkeys(names, X)})
    assert (
        np.mean([x.confidence for x in memory(tuned, cases[:200]).recommend_many(cases[200:])])
        < 0.6
    )
    assert tuned.reuse["noise"] > 1
