"""Own vectors, costs, and features whose values have a structure."""

import json

import pytest
from playwright.sync_api import expect

from tests.page.test_decisions import cells
from tests.page.test_reach import OVERFLOW
from tests.samples import WORD, X

pytestmark = pytest.mark.slow
POSITION = {"type": "position", "reach": 10}
UNITS = {"type": "objects", "features": {"kind": WORD, "at": POSITION}}
TANK, MARINE = {"kind": "tank", "at": [0, 0]}, {"kind": "marine", "at": [5, 0]}
# The feature, a near and a far case's values, what is typed, and the near case's score for that.
STRUCTURES = {
    "grid": ({"type": "grid"}, [[0, 1], [1, 0]], [[1, 0], [0, 1]], "[[0, 1], [1, 1]]", 3 / 4),
    "letters": (
        {"type": "grid", "letters": True},
        ["xo", "ox"],
        ["..", ".."],
        '["xo", "o."]',
        3 / 4,
    ),
    "row of words": ({"type": "grid"}, ["a", "b"], ["c", "d"], '["a", "c"]', 1 / 2),
    "position": (POSITION, [0, 0], [30, 40], "3, 4", 1 / 2),
    "named position": (POSITION, {"x": 0, "y": 0}, {"x": 30, "y": 40}, '{"x": 3, "y": 4}', 1 / 2),
    "objects": (
        UNITS,
        [TANK, MARINE],
        [{"kind": "ship", "at": [90, 0]}],
        json.dumps([TANK]),
        1 / 2,
    ),
}


def is_readable(page):
    page.settle()
    text = page.locator("body").inner_text()
    return not any(word in text for word in ("[object", "undefined", "NaN"))


@pytest.mark.parametrize("kind", STRUCTURES)
def test_a_structured_value_is_typed_taken_from_a_case_logged_and_learned_from(visit, kind):
    feature, near, far, typed, score = STRUCTURES[kind]
    cases = [{"id": "near", "f": near, "move": "hold"}, {"id": "far", "f": far, "move": "run"}]
    page = visit({"solution": "move", "features": {"f": feature}}, cases, width=390)
    page.fill({"f": typed})
    expect(page.cards.first).to_contain_text("Case near")
    expect(page.cards.first.locator(".score")).to_have_text(f"{score:.4f}")
    page.unfold("Breakdown")
    assert is_readable(page)
    assert page.evaluate(OVERFLOW) == []

    page.fill({"f": "[[0, 1], [2]]"})
    expect(page.alert).to_contain_text("[0, 1]")

    page.fill({"f": typed})
    page.cards.first.get_by_role("button", name="Start from this case").click()
    expect(page.cards).to_have_count(1)
    page.press("Let it take part")
    expect(page.cards.first.locator(".score")).to_have_text("1.0000")
    page.press("Log this decision")
    page.follow("Open it, or give feedback")
    page.fill({"Reward": 1})
    page.press("Save feedback")
    page.shows("The feedback is saved.")
    assert is_readable(page)
    assert page.base.get(page.base.decisions()[0]["key"])["f"] == near
    page.press("Close")
    page.follow("Model")
    assert is_readable(page)
    expect(page.get_by_role("alert")).to_have_count(0)


@pytest.mark.parametrize("kind", STRUCTURES)
def test_a_structured_value_is_stored_as_it_is_typed_in_a_new_case(visit, kind):
    feature, near, _, typed, _ = STRUCTURES[kind]
    page = visit({"features": {"f": feature}}, [{"id": "old", "f": near}], at="#browse")
    expect(page.rows("Cases")).to_have_count(1)
    page.press("Add a case")
    page.fill({"id": "new", "f": typed})
    page.press("Add")
    page.shows("It stands for 1 experience")
    assert page.base.get({"id": "new"})["f"] == json.loads(
        typed if typed[0] in "[{" else f"[{typed}]"
    )


def test_a_board_of_letters_may_be_typed_as_it_is_shown(visit):
    feature, near, *_ = STRUCTURES["letters"]
    page = visit({"features": {"f": feature}}, [{"f": near}])
    page.fill({"f": "xo, oo"})
    expect(page.cards.first.locator(".score")).to_have_text("0.7500")


def test_own_vectors_are_taken_from_a_case_searched_logged_and_learned_from(visit):
    vectors = {"east": [1, 0], "near": [0.8, 0.6], "north": [0, 1]}
    cases = [{"id": id, "state": vector, "move": f"go {id}"} for id, vector in vectors.items()]
    page = visit({"solution": "move", "search": {"vector": "state"}}, cases)
    page.press("Start from a stored case")
    page.press("Use case east")
    expect(page.cards.get_by_role("heading")).to_have_text(["Case near", "Case north"])
    page.reload()
    expect(page.get_by_role("group", name="What is asked")).to_contain_text("2 numbers")
    for at in (0, 1):
        page.cards.get_by_role("checkbox").nth(at).check()
    assert is_readable(page)
    expect(page.get_by_role("alert")).to_have_count(0)
    page.press("Log this decision")
    page.follow("Open it, or give feedback")
    expect(page.rows("Asked with")).to_contain_text(["Vector2 numbers"])
    page.fill({"Reward": 1})
    page.press("Save feedback")
    page.shows("The feedback is saved.")
    learned = page.base.get(page.base.decisions()[0]["key"])
    assert (learned["state"], learned["move"]) == ([1, 0], "go near")


def test_with_costs_the_cheapest_option_is_advised_and_is_not_called_a_guess(visit):
    reuse = {"costs": {"bad": {"good": 9}}}
    cases = [{"id": n, "x": 5, "risk": "good" if n else "bad"} for n in range(4)]
    page = visit({"solution": "risk", "features": {"x": X}, "reuse": reuse}, cases)
    page.fill({"x": 5})
    page.shows("Advice: bad")
    page.shows("Advice here weighs what each mistake would cost.")
    expect(page.part("Advice")).not_to_contain_text("only a guess")
    bad, good = (option.probability for option in page.base.recommend({"x": 5}).options)
    shown = {row[0]: float(row[2]) for row in cells(page.rows("Options"))}
    assert shown == pytest.approx({"bad": good, "good": 9 * bad}, abs=0.005)
    page.follow("Model")
    page.press("Evaluate")
    expect(page.rows("Figures")).to_contain_text(["Mean cost"])
