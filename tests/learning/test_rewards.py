"""What `evaluate` says that advice would earn, beside what it does earn. The logs are simulated."""

import random

import numpy as np
import pytest

import cbr
from cbr.learning.examples import gather
from tests.samples import WORD, X, memory

LOG = {"solution": "a", "outcome": "r", "features": {"x": X, "z": X}}
LOGGED = LOG | {"propensity": "p"}


def win_rate(case, action):
    return 0.2 + 0.04 * case["z"] + 0.35 * ((case["x"] > 5) == (action == "a"))


def played(size, chance_of_a, seed=0):
    rng, cases = random.Random(seed), []
    for _ in range(size):
        case = {"x": rng.uniform(0, 10), "z": rng.uniform(0, 10)}
        chance = chance_of_a(case)
        action = "ab"[rng.random() >= chance]
        reward = rng.random() < win_rate(case, action)
        cases.append(
            case | {"a": action, "r": reward, "p": chance if action == "a" else 1 - chance}
        )
    return cases


def earned(cases):
    fresh = [{"x": x + 0.25, "z": z + 0.5} for x in np.arange(0, 10, 0.5) for z in range(10)]
    advice = memory(LOG, cases).recommend_many(fresh)
    return np.mean([win_rate(x, y.solution) for x, y in zip(fresh, advice, strict=True)])


@pytest.mark.slow
@pytest.mark.parametrize("schema", [LOG, LOGGED], ids=["estimated", "logged"])
def test_the_interval_holds_the_truth_where_logging_favoured_the_easy_cases(schema):
    misses = []
    for seed in range(20):
        cases = played(400, lambda x: 0.85 if (x["z"] > 5) == (x["x"] > 5) else 0.15, seed)
        report = cbr.evaluate(cases, schema, by="reward")
        if report.reward is not None:
            misses.append((report.reward - earned(cases), report.reward_error))
    errors, deviations = np.array(misses).T
    assert len(misses) >= 17
    assert np.mean(np.abs(errors) < 1.96 * deviations) >= 0.9
    # The plain mean of the followed cases would be 0.07 too high.
    assert (abs(errors.mean()) < 0.025, deviations.mean() < 0.08) == (True, True)


def test_logged_propensities_correct_for_what_the_features_do_not_show():
    rng, cases = random.Random(0), []
    for _ in range(1200):
        is_easy = rng.random() < 0.5
        chance = 0.9 if is_easy else 0.2
        action = "ab"[rng.random() >= chance]
        reward = (0.6 * is_easy + 0.4) * (action == "a")
        case = {"x": rng.uniform(0, 10), "a": action, "r": reward}
        cases.append(case | {"p": chance if action == "a" else 1 - chance})
    blind, aware = (cbr.evaluate(cases, x, folds=5).reward for x in (LOG, LOGGED))
    assert (blind, aware) == pytest.approx((0.4 + 0.6 * 0.9 / 1.1, 0.7), abs=0.04)


def test_the_propensities_of_logged_decisions_are_used():
    keys = {"solution": "a", "outcome": "r", "features": {"x": X}}
    base, rng = memory(keys), random.Random(0)
    for _ in range(120):
        advice = base.recommend(
            {"x": rng.randrange(3)}, among=["a", "b"], explore=1, seed=0, log=True
        )
        base.feedback(advice.key, rng.random() < (0.7 if advice.solution == "a" else 0.4))
    cases = base.cases(history=True)
    log = base.decisions(limit=1000)
    rows = [
        x["query"]
        | {"a": x["advice"]["solution"], "r": x["reward"], "p": x["advice"]["propensity"]}
        for x in log
    ]
    by_history, by_field = (
        gather(given, cbr.Schema.load(schema), None).timeline
        for given, schema in ((cases, keys), (rows, keys | {"propensity": "p"}))
    )
    assert sorted(zip(by_history.propensities, by_history.wins, strict=True)) == sorted(
        zip(by_field.propensities, by_field.wins, strict=True)
    )
    assert cbr.evaluate(cases, keys).followed > 30


@pytest.mark.parametrize("tuned", [False, True])
@pytest.mark.parametrize("chance", [0.5, 1])
def test_a_treatment_that_only_severe_cases_got_has_no_estimate(chance, tuned):
    rng, cases = random.Random(0), []
    for _ in range(500):
        x = rng.uniform(0, 10)
        treated = x > 6 and rng.random() < chance
        reward = rng.random() < 0.15 + 0.06 * x + 0.2 * treated
        cases.append(
            {"x": x, "z": rng.uniform(0, 10), "a": "treat" if treated else "wait", "r": reward}
        )
    report = cbr.evaluate(cases, LOG, tune=tuned)
    assert (report.reward, report.reward_error, report.unsupported > 0.2) == (None, None, True)
    assert "almost never tried" in report.warnings[0]
    assert report.baseline_reward == pytest.approx(np.mean([case["r"] for case in cases]))


def test_choices_that_follow_a_rule_do_not_pass_for_trials_near_its_border():
    rng, names = random.Random(0), [f"x{at}" for at in range(8)]
    keys, given = LOG | {"features": dict.fromkeys(names, X)}, []
    for _ in range(6):
        cases = [{name: rng.uniform(0, 10) for name in names} for _ in range(200)]
        for case in cases:
            case["a"] = "ab"[sum(case[name] for name in names) > 40]
            case["r"] = rng.random() < (0.7 if case["a"] == "a" else 0.62)
        report = cbr.evaluate(cases, keys, folds=5)
        given.append(report.unsupported / (1 - report.followed / 200))
    assert min(given) > 0.6


@pytest.mark.slow
def test_the_error_is_that_of_the_estimate_where_no_option_is_better():
    rng, scores = random.Random(0), []
    for _ in range(120):
        cases = [x | {"r": rng.random() < 0.3} for x in played(150, lambda _: 0.5, rng.random())]
        report = cbr.evaluate(cases, LOGGED)
        if report.reward is not None:
            scores.append((report.reward - 0.3) / report.reward_error)
    assert len(scores) > 100
    assert 0.75 < np.sqrt(np.mean(np.square(scores))) < 1.1


def test_an_estimate_that_rests_on_one_case_is_not_given():
    cases = played(300, lambda _: 0.5)
    next(x for x in cases if x["x"] > 8 and x["a"] == "a")["p"] = 1e-9
    report = cbr.evaluate(cases, LOGGED)
    assert (report.reward, "very low propensities" in report.warnings[0]) == (None, True)


def test_advice_that_differs_from_a_certain_choice_is_unsupported():
    cases = [case | {"p": 1} for case in played(300, lambda _: 0.5)]
    report = cbr.evaluate(cases, LOGGED)
    assert (report.reward, report.unsupported) == (None, pytest.approx(1 - report.followed / 300))


@pytest.mark.parametrize("retained", [False, True])
def test_problems_that_recur_are_answered_from_their_other_tries(retained):
    rng, keys = random.Random(0), LOG | {"features": {"map": WORD}}
    cases = [{"map": f"m{rng.randrange(4)}", "a": rng.choice("ab")} for _ in range(600)]
    for case in cases:
        case["r"] = rng.random() < (0.9 if (case["map"] < "m2") == (case["a"] == "a") else 0.1)
    if retained:
        base = memory(keys)
        for case in cases:
            base.retain(case)
        cases = base.cases(history=True)
    assert cbr.evaluate(cases, keys).reward == pytest.approx(0.9, abs=0.05)


def test_withheld_advice_earns_what_was_earned_in_the_users_units():
    cases = [case | {"r": 30 * case["r"] - 10} for case in played(300, lambda _: 0.5)]
    keys = LOGGED | {"reuse": {"reward_range": [-10, 20]}}
    free, wary = (cbr.evaluate(cases, keys, min_confidence=x) for x in (None, 0.97))
    assert free.baseline_reward < wary.reward < free.reward
    assert free.reward == pytest.approx(30 * 0.75 - 10, abs=2 * free.reward_error)
    assert "No reward is estimated" in cbr.evaluate(cases[:12], keys).warnings[-1]


@pytest.mark.parametrize("chance", [0, -0.1, 1.5, "often"])
def test_a_propensity_that_is_no_probability_is_refused(chance):
    cases = played(5, lambda _: 0.5)
    cases[2]["p"] = chance
    for call in (cbr.evaluate, lambda *_: memory(LOGGED, cases)):
        with pytest.raises(cbr.InputError, match=r"Record 3: p is .* not a (probability|number)"):
            call(cases, LOGGED)
    with pytest.raises(cbr.InputError, match="under both propensity and features"):
        cbr.Schema.load(LOG | {"propensity": "z"})
