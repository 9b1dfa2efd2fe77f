"""Feedback that gives the right answer adds a plain case, as `add` would."""

import random

import pytest

import cbr
from tests.samples import X, memory
from tests.service.clients import client

SCHEMA = {"solution": "grade", "features": {"x": X}}
COSTS = {"poor": {"good": 5}}


def loans(count, seed):
    rng = random.Random(seed)
    drawn = [rng.uniform(0, 10) for _ in range(count)]
    return [{"x": x, "grade": "poor" if x + rng.gauss(0, 1) < 3 else "good"} for x in drawn]


@pytest.mark.parametrize("reward", [None, 1])
@pytest.mark.parametrize("reuse", [{}, {"costs": COSTS}])
def test_right_answers_teach_what_the_same_cases_would(reward, reuse):
    schema, old, new = SCHEMA | {"reuse": reuse}, loans(40, 0), loans(40, 1)
    base, added = memory(schema, old), memory(schema, old + new)
    for loan in new:
        key = base.recommend({"x": loan["x"]}, log=True).key
        base.feedback(key, reward, solution=loan["grade"])
    for x in range(11):
        advice, expected = (each.recommend({"x": x}) for each in (base, added))
        assert (advice.solution, advice.warnings) == (expected.solution, expected.warnings)
        assert advice.confidence == pytest.approx(expected.confidence)


def test_monitoring_counts_how_often_the_advice_was_the_right_answer():
    base = memory(SCHEMA, loans(40, 0))
    given = [base.recommend({"x": x}, log=True) for x in (0, 7, 8, 9)]
    for advice, truth in zip(given, ("poor", "good", "good", "poor"), strict=True):
        base.feedback(advice.key, solution=truth)
    total = base.monitor().total
    assert total.reward == 0.75
    assert total.expected_reward == pytest.approx(sum(x.confidence for x in given) / 4)


def test_an_estimate_is_right_if_its_interval_holds_the_true_value():
    base = memory(SCHEMA, [{"x": x / 2, "grade": 100.5 + 7 * x + x % 3} for x in range(20)])
    given = [base.recommend({"x": x}, log=True) for x in (2.2, 6.2)]
    base.feedback(given[0].key, solution=given[0].interval[1] - 0.01)
    base.feedback(given[1].key, solution=given[1].interval[1] + 0.01)
    assert [each["reward"] for each in base.decisions()] == [1, 0]
    assert base.monitor().total.expected_reward == pytest.approx(0.9)


def test_a_right_answer_replaces_an_earlier_reward(make):
    base = make(SCHEMA, loans(10, 0))
    key = base.recommend({"x": 9}, log=True).key
    base.feedback(key, 0)
    assert [each["reward"] for each in base.outcomes(key)] == [0]
    base.feedback(key, solution="poor")
    assert (base.get(key)["grade"], base.outcomes(key), len(base)) == ("poor", [], 11)


@pytest.mark.parametrize(
    ("schema", "asked", "told", "cause"),
    [
        ({}, {}, {}, "Give a reward for what was done, or the right answer"),
        ({"outcome": "won"}, {}, {"solution": "poor"}, 'rated by their "won"'),
        ({"reuse": {"costs": COSTS}}, {}, {"reward": 0}, "Give the right answer as solution"),
        ({}, {"costs": COSTS}, {"reward": 0}, "Give the right answer as solution"),
    ],
)
def test_feedback_that_would_mislead_is_refused(schema, asked, told, cause):
    base = memory(SCHEMA | schema, loans(10, 0))
    key = base.recommend({"x": 9}, log=True, **asked).key
    with pytest.raises(cbr.InputError, match=cause):
        base.feedback(key, **told)
    assert (len(base), base.decisions()[0]["reward"]) == (10, None)


def test_a_misspelt_answer_gets_a_warning():
    base = memory(SCHEMA, loans(10, 0))
    with pytest.warns(UserWarning, match='solution "god" before. Did you mean "good"'):
        base.feedback(base.recommend({"x": 9}, log=True).key, solution="god")


def test_a_right_answer_is_given_over_http_and_on_the_command_line(run, tmp_path):
    with cbr.open(folder := tmp_path / "base", SCHEMA) as base:
        base.add(loans(10, 0))
        first, second = (base.recommend({"x": x}, log=True).key for x in (8, 9))
        reply = client(base).post("/v1/feedback", json={"key": first, "solution": "poor"})
        assert reply.json() == {"key": first}
    run("feedback", folder, second["id"], "--solution", "good")
    with cbr.open(folder) as base:
        logged = [(x["solution"], x["reward"], x["answered"]) for x in base.decisions()]
    assert logged == [("poor", 0, True), ("good", 1, True)]
