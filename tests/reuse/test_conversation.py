import itertools
import random

import pandas as pd
import pytest

import cbr
from tests.samples import WORD, X, memory

# The side says which of two features decides.
SIDES = [
    {"side": side, "left": left, "right": right, "serial": f"s{at}", "tags": [side, str(at % 2)]}
    | {"move": f"{side}-{(left if side == 'l' else right) > 4}"}
    for at, (side, left, right) in enumerate(itertools.product("lr", range(10), range(10)))
]
FEATURES = {"serial": WORD, "left": X, "right": X, "side": WORD}
TREE = {"solution": "move", "features": FEATURES, "ignore": ["tags"]}
GRID = [
    {
        "id": f"{pay}-{debt}",
        "pay": pay,
        "debt": debt,
        "age": 5,
        "ok": "yes" if pay > 6 > debt else "no",
    }
    for pay in range(11)
    for debt in range(11)
]
LOANS = {"solution": "ok", "features": {"pay": X, "debt": X, "age": X}, "ranking": {"k": 1}}
LOANS |= {"reuse": {"method": "vote"}}


@pytest.mark.parametrize("budget", [1, 10**9])
def test_the_next_question_follows_from_the_answers_so_far(budget):
    base = memory(TREE, SIDES, memory_budget=budget)
    first = base.next_question()
    assert (first[0].feature, sorted(first[0].values)) == ("side", ["l", "r"])
    assert first[0].gain > 0.3 > first[1].gain > first[-1].gain
    assert first[-1].feature == "serial"
    assert [base.next_question({"side": x})[0].feature for x in "lr"] == ["left", "right"]


def test_a_feature_that_was_asked_is_not_asked_again_even_without_an_answer():
    base = memory(TREE, SIDES)
    assert {x.feature for x in base.next_question({"side": None, "left": 3})} == {"right", "serial"}
    assert base.next_question(dict.fromkeys(FEATURES)) == []


def test_questions_serve_numbers_and_values_that_lie_on_no_line():
    cases = [case | {"move": 100.5 * (case["side"] == "l")} for case in SIDES]
    for at, case in enumerate(cases):
        case["tags"] = [case["side"], case["side"] * 2, str(at % 9)]
    keys = {"solution": "move", "features": {"left": X, "tags": {"type": "tags"}}}
    best, other = memory(keys, random.Random(0).sample(cases, 200)).next_question()
    assert (best.feature, best.gain > 0.8, other.gain < 0.1) == ("tags", True, True)


def test_an_empty_base_has_no_telling_question():
    with pytest.warns(UserWarning, match="No case"):
        assert [x.gain for x in memory(TREE).next_question()] == [0] * 4


@pytest.mark.parametrize(
    ("query", "changes"),
    [
        ({"pay": 2, "debt": 1}, {"pay": 7}),
        ({"pay": 9, "debt": 10}, {"debt": 5}),
        ({"pay": 1, "debt": 9}, {"pay": 7, "debt": 5}),
    ],
)
def test_the_smallest_edit_comes_from_a_real_case_and_changes_the_advice(query, changes):
    base = memory(LOANS, GRID)
    (edit,) = base.what_if(query | {"age": 2}, "YES")
    assert edit.changes == changes
    assert edit.changes.items() <= base.get(edit.case).items()
    assert base.recommend(query | edit.changes).solution == edit.solution == "yes"


def test_the_nearest_of_many_values_is_found():
    cases = [{"pay": at / 50, "ok": "yes" if at >= 337 else "no"} for at in range(500)]
    assert memory(LOANS, cases).what_if({"pay": 1}, "yes")[0].changes == {"pay": 337 / 50}


@pytest.mark.parametrize(
    ("wanted", "mutable", "reason"),
    [
        ("yes", ["pay", "age"], "No change to pay, age was found"),
        ("yes", [], "Nothing can change"),
        ("no", None, 'The advice is "no" already'),
    ],
)
def test_without_an_edit_the_reason_says_why(wanted, mutable, reason):
    edits = memory(LOANS, GRID).what_if({"pay": 1, "debt": 9}, wanted, mutable=mutable)
    assert edits == []
    assert edits.to_dict()["reason"].startswith(reason)


@pytest.mark.parametrize(("wanted", "pay"), [(70, 7), (20.7, 2), ({"min": 75, "max": 85}, 8)])
def test_an_estimate_is_taken_to_a_number_or_into_an_interval(wanted, pay):
    base = memory(LOANS, [{"pay": x, "ok": 10 * x + 0.5} for x in range(11)])
    assert base.what_if({"pay": 4}, wanted)[0].changes == {"pay": pay}


@pytest.mark.parametrize(
    ("wanted", "mutable", "message"),
    [
        ("yess", None, 'Unknown solution "yess". Did you mean "yes"'),
        (None, None, "solution is null"),
        ("yes", ["dept"], 'Unknown feature "dept" in mutable. Did you mean "debt"'),
        ("yes", 5, "mutable"),
    ],
)
def test_an_unknown_solution_or_feature_is_refused(wanted, mutable, message):
    with pytest.raises(cbr.InputError, match=message):
        memory(LOANS, GRID).what_if({"pay": 1}, wanted, mutable=mutable)


def test_many_queries_get_the_advice_that_each_would():
    base, queries = memory(LOANS, GRID), [{"pay": 9, "debt": 0}, {}, {"pay": 0}]
    assert [x.solution for x in base.recommend_many(queries)] == ["yes", "no", "no"]
    with pytest.raises(cbr.InputError, match='Query 2: The query: pay is "lots"'):
        base.recommend_many([{}, {"pay": "lots"}])


@pytest.mark.parametrize(
    ("solution", "wanted", "measure", "start", "changed"),
    [
        (lambda x: x + 0.5, {"min": 600, "max": 620}, {}, 100, 600),
        (lambda x: "ab"[500 <= x <= 520], "b", {}, 990, 520),
        (lambda x: "ab"[x < 20], "b", {"reach": {"below": "inf", "above": 20}}, 900, 38),
    ],
)
def test_a_narrow_goal_and_a_change_that_costs_no_similarity_are_found(
    solution, wanted, measure, start, changed
):
    keys = LOANS | {"features": {"pay": X | {"range": [0, 999]} | measure}}
    base = memory(keys, [{"pay": x, "ok": solution(x)} for x in range(1000)])
    assert base.what_if({"pay": start}, wanted)[0].changes == {"pay": changed}


def test_a_row_of_a_frame_is_a_query():
    asked = memory(TREE, SIDES).next_question(pd.Series({"side": "r", "serial": None}))
    assert [x.feature for x in asked] == ["right", "left"]
