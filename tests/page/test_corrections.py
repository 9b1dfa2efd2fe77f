"""Putting a case right: its fields, its outcomes, or the case itself."""

import pytest
from playwright.sync_api import expect

from tests.samples import WORD, X

pytestmark = pytest.mark.slow
SCHEMA = {"solution": "move", "outcome": "won", "features": {"me.hp": X, "colour": WORD}}
CASES = [
    {"id": id, "me": {"hp": id, "mp": 5}, "colour": "red", "move": "flee", "won": 1, "boss": False}
    for id in (1, 2, 3)
]
KEY, OPENED = {"id": 1}, '#browse?opened={"id":"1"}'


def rewards(page):
    return [each["reward"] for each in page.base.outcomes(KEY)]


@pytest.mark.parametrize("refreshed", [False, True])
def test_the_later_of_two_corrections_of_a_field_is_told_of_the_first(visit, refreshed):
    page = visit(SCHEMA, CASES, at=OPENED)
    page.unfold("Correct")
    page.fill({"colour": "green", "me.hp": 9})
    theirs = CASES[0] | {"colour": "blue", "me": {"hp": 1, "mp": 6}}
    page.base.add(theirs)
    if refreshed:
        page.reload()
        page.unfold("Correct")
    page.press("Save")
    expect(page.alert).to_contain_text("Someone else changed colour to blue while you were typing")
    assert page.base.get(KEY) == theirs
    expect(page.field("colour")).to_have_value("green")
    page.press("Save")
    page.shows("Corrected 2 fields.")
    assert page.base.get(KEY) == theirs | {"colour": "green", "me": {"hp": 9, "mp": 6}}


@pytest.mark.parametrize(
    "row", ["Its own outcome", "Outcome e", "record twin", "Repeated as again"]
)
def test_any_outcome_can_be_changed_and_removed(visit, row):
    page = visit(SCHEMA, CASES)
    page.base.record_outcome(KEY, 1, event_id="e")
    page.base.retain(CASES[0] | {"id": "again"})
    page.base.retain(CASES[0] | {"id": "twin", "me": {"hp": 1.1, "mp": 5}}, threshold=0.99)
    page.open_fragment(OPENED)
    page.rows("History").filter(has_text=row).locator("summary").click()
    page.fill({"Reward": 0.25})
    page.press("Save the reward")
    page.shows("The outcome is changed.")
    assert sorted(rewards(page)) == [0.25, 1, 1, 1]
    page.rows("History").filter(has_text="0.25").locator("summary").click()
    page.press("Remove the outcome")
    page.shows("It stands for 3 experiences, with 3 outcomes.")
    assert rewards(page) == [1, 1, 1]


def test_an_outcome_that_someone_else_has_changed_is_not_replaced_unseen(visit):
    page = visit(SCHEMA, CASES, at=OPENED)
    page.unfold("Change or remove")
    page.fill({"Reward": 0.25})
    page.settle()
    page.base.correct(KEY, {"won": 0})
    page.press("Save the reward")
    expect(page.alert).to_contain_text("Someone else has changed or removed this outcome.")
    assert rewards(page) == [0]
    expect(page.rows("History").locator("td").nth(1)).to_have_text("0")
    page.press("Save the reward")
    page.shows("The outcome is changed.")
    assert rewards(page) == [0.25]


def test_a_case_is_deleted_and_leaves_the_comparison(visit):
    page = visit(SCHEMA, CASES)
    page.fill({"me.hp": 1})
    for id in (1, 2):
        page.field(f"Compare case {id}").check()
    page.follow("Case 1")
    page.unfold("Delete")
    page.press("Delete this case for good")
    expect(page.cards.locator(".row > h3")).to_have_text(["Case 2", "Case 3"])
    expect(page.get_by_role("alert")).to_have_count(0)
    assert page.base.cases() == CASES[1:]


@pytest.mark.parametrize(
    ("stored", "added"),
    [
        ([{"me": {"hp": 1}}], {"me": {"hp": 4}}),
        ([{"me.hp": 1}], {"me.hp": 4}),
        ([], {"me": {"hp": 4}}),
    ],
)
def test_an_added_case_is_nested_as_the_others_are_even_in_a_new_partition(visit, stored, added):
    cases = [case | {"tenant": "a"} for case in stored]
    page = visit(SCHEMA | {"identity": ["tenant"]}, cases, at='#browse?partition={"tenant":"b"}')
    page.settle()
    page.press("Add a case")
    page.fill({"id": "new", "me.hp": 4, "won": "yes"})
    page.press("Add")
    page.shows("It stands for 1 experience")
    assert page.base.cases({"tenant": "b"}) == [added | {"tenant": "b", "id": "new", "won": 1}]


def test_a_corrected_value_has_the_type_that_the_other_cases_have(visit):
    page = visit(SCHEMA, [CASES[0] | {"won": "yes", "boss": "no"}, *CASES[1:]], at=OPENED)
    for typed, stored in ((("0", "yes"), "0 True"), (("yes", "0"), "1 False")):
        page.unfold("Correct")
        page.fill(dict(zip(("won", "boss"), typed, strict=True)))
        page.press("Save")
        expect(page.button("Save")).to_be_hidden()
        assert "{won!r} {boss!r}".format(**page.base.get(KEY)) == stored
        page.settle()
