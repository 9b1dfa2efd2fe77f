import random

import pytest

import cbr
from cbr.sklearn import Classifier
from tests.samples import X

KEYS = {"solution": "move", "ignore": ["mode"], "features": {"x": X}}
CASES = [
    {"id": n, "x": n / 10, "mode": "peace" if n >= 90 else "war", "move": "ab"[n >= 50]}
    for n in [*range(40), *range(60, 100)]
]
RULES = [{"when": {"x": {"lt": 1}}, "force": "flee"}, {"when": {"mode": "peace"}, "forbid": "b"}]


@pytest.mark.parametrize(
    "keywords", [{}, {"only": ["x"]}, {"tune": True}, {"costs": {"a": {"flee": 2}}}]
)
def test_the_advice_under_the_rules_is_judged(keywords):
    report = cbr.evaluate(CASES, KEYS | {"rules": RULES}, as_given=True, **keywords)
    assert report.confusion == {"a": {"a": 30, "flee": 10}, "b": {"a": 10, "b": 30}}
    assert report.accuracy == 0.75
    assert report.cost == (30 / 80 if "costs" in keywords else None)


def test_a_rule_that_the_queries_cannot_settle_is_reported_once():
    report = cbr.evaluate(CASES, KEYS | {"rules": RULES}, query=lambda case: {"x": case["x"]})
    assert sum(each.startswith("Could not check rule 2") for each in report.warnings) == 1


def test_the_reward_is_that_of_the_advice_under_the_rules():
    rng, cases = random.Random(0), []
    for n in range(800):
        move = rng.choice("ab")
        won = rng.random() < {"a": 0.8, "b": 0.2}[move]
        cases.append({"id": n, "x": rng.uniform(0, 10), "move": move, "won": won})
    keys = KEYS | {"outcome": "won", "rules": [{"when": {"x": {"lt": 5}}, "force": "b"}]}
    report = cbr.evaluate(cases, keys, folds=4)
    assert report.reward == pytest.approx((0.8 + 0.2) / 2, abs=0.06)
    assert report.unsupported == 0

    keys["rules"][0]["force"] = "never tried"
    report = cbr.evaluate(cases, keys, folds=4)
    assert (report.reward, report.unsupported) == (None, pytest.approx(0.5, abs=0.05))


def test_rules_on_plans_are_said_to_be_left_out():
    plans = [case | {"move": [case["move"]]} for case in CASES]
    report = cbr.evaluate(plans, KEYS | {"rules": RULES, "reuse": {"type": "plan"}})
    assert report.accuracy == 1
    assert any(each.startswith("The rules were left out") for each in report.warnings)


def test_tuning_keeps_the_rules_and_what_they_need_of_a_useless_feature():
    size = {"type": "categorical", "levels": ["s", "m", "l"]}
    keys = KEYS | {"features": {"x": X, "size": size}}
    rules = [*RULES, {"when": {"size": {"gt": "m"}}, "forbid": "a"}]
    cases = [case | {"size": "sml"[case["id"] % 3]} for case in CASES]
    tuned = cbr.tune(cases, keys | {"rules": rules}, as_given=True)
    assert tuned.to_dict() == cbr.tune(cases, keys, as_given=True).to_dict() | {"rules": rules}


def test_a_classifier_obeys_rules_on_its_classes():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(CASES)
    rows, moves = frame[["x", "mode"]], frame["move"]
    model = Classifier(KEYS | {"rules": RULES[1:]}, tune=False).fit(rows, moves)
    assert "".join(model.predict(rows)) == "a" * 40 + "b" * 30 + "a" * 10
    with pytest.raises(cbr.InputError, match="none of the classes"):
        Classifier(KEYS | {"rules": RULES}, tune=False).fit(rows, moves).predict(rows)
