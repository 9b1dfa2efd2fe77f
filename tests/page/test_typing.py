"""What is typed: it is kept, read in one way everywhere, and refused in the screen's own words."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.page.visitor import battles, token
from tests.samples import ACME, WORD, X
from tests.service.clients import CASES, SCHEMA, SECRET

pytestmark = pytest.mark.slow


def test_typed_text_outlasts_another_view_and_a_token_that_expires(visit):
    page = visit(SCHEMA, CASES, key=SECRET, at="#model")
    page.sign_in(token({}))
    page.unfold("Edit its entry")
    page.fill({"Entry of x": '{"type": "nume'})
    page.follow("Decide")
    page.fill({"x": 2})
    page.unfold("What would change the advice?")
    page.fill({"Another advice": "half a wo"})
    page.follow("Browse")
    page.press("Change token")
    page.sign_in(token({}, exp=1e9))
    page.shows("Your work is kept.")
    page.sign_in(token({}))
    page.follow("Decide")
    expect(page.field("Another advice")).to_have_value("half a wo")
    page.follow("Model")
    expect(page.field("Entry of x")).to_have_value('{"type": "nume')
    page.press("Undo the typing")
    expect(page.field("Entry of x")).to_have_value(re.compile('"numeric"'))


@pytest.mark.parametrize("ranking", [{}, {"weights": {"x": 2}}])
def test_a_weight_is_the_same_in_its_box_and_in_its_entry(visit, ranking):
    schema = {"features": {"x": X, "y": X}, "ranking": ranking}
    page = visit(schema, [{"x": 0, "y": 10}], at='#model?fields={"x":"0","y":"0"}')
    page.fill({"Type the weight of x": 3})
    expect(page.rows("Ranking")).to_contain_text(["0.7500"])
    page.unfold("Edit its entry")
    assert json.loads(page.field("Entry of x").input_value()) == X | {"weight": 3}
    page.fill({"Entry of x": json.dumps(X | {"weight": 0})})
    page.press("Try it")
    expect(page.rows("Ranking")).to_contain_text(["0.0000"])
    expect(page.field("Type the weight of x")).to_have_value("0")
    page.press(f"Reset the weight of x to {2 if ranking else 1}")
    expect(page.get_by_text("They are not stored.")).to_be_hidden()


def test_the_search_reads_intervals_and_choices_as_the_query_does(visit):
    page = visit(at="#browse")
    own = [case for case in battles() if case["tenant"] == "acme"]
    for search, passes in {
        "army_size=30..40": lambda x: 30 <= x["army_size"] <= 40,
        "army_size=..25": lambda x: x["army_size"] <= 25,
        "opponent_race=zerg,terran": lambda x: x["opponent_race"] != "protoss",
        "tactic!=rush, flank won=1": lambda x: (x["tactic"], x["won"]) == ("turtle", 1),
        'terrain=["hills", "forest"]': lambda x: x["terrain"] in ("hills", "forest"),
        'map="Lost Mesa",Greenwood': lambda x: x["map"] in ("Lost Mesa", "Greenwood"),
        "played_at=2025-01-03..2025-01-31": lambda x: "2025-01-03" <= x["played_at"] < "2025-02",
        "id=1,2, stakes=0.5..": lambda x: x["id"] in (1, 2) and x["stakes"] >= 0.5,
    }.items():
        page.fill({"Search the cases": search})
        wanted = [str(case["id"]) for case in own if passes(case)]
        page.shows(f"The search finds {len(wanted)} case")
        expect(page.rows("Cases").locator("a")).to_have_text(wanted[:25] or ["?"])
    page.follow("Decide")
    page.fill({"army_size": "30..40", "opponent_race": "zerg,terran"})
    query = {"army_size": {"min": 30, "max": 40}, "opponent_race": ["zerg", "terran"]}
    found = page.base.retrieve(ACME | query)
    expect(page.cards.locator("h3")).to_have_text([f"Case {match.id}" for match in found])
    expect(page.locator(".score").first).to_have_text("1.0000")


def test_a_category_with_a_comma_stays_one_value(visit):
    cities = ["Washington, DC", "Washington, DC", "Washington", "a,b", "a,b"]
    cases = [{"id": id, "city": city} for id, city in enumerate(cities)]
    page = visit({"features": {"city": WORD}}, cases, at='#browse?opened={"id":"3"}')
    page.press("Start from this case")
    expect(page.cards.first).to_contain_text("1.0000Case 4")
    page.fill({"city": "Washington, DC"})
    expect(page.locator(".score")).to_have_text(["1.0000", "1.0000", "0.0000", "0.0000"])


def test_a_refusal_names_the_label_on_the_screen(visit):
    page = visit()

    def refuses(label, text, message, button=None):
        page.fill({label: text})
        if button:
            page.press(button)
        expect(page.alert).to_have_text(message)
        page.fill({label: ""})

    page.unfold("Ranking")
    refuses("army_size", "9..1", re.compile(r"^army_size is 9\.\.1, an interval whose first end"))
    page.fill({"army_size": 40})
    refuses("Matches", 0, "“Matches” is 0, not a whole number of 1 or more.")
    refuses("Least score", "min_score", '“Least score” is "min_score", not a number.')
    refuses("Type the weight of map", -1, "The weight of map is -1, not a number of 0 or more.")
    page.unfold("What would change the advice?")
    page.cards.get_by_role("link").first.click()
    page.unfold("Record an outcome")
    refuses("Reward", " ", "“Reward” is empty. Fill it in.", "Record")
    refuses("Reward", 7, "“Reward” is 7, not a number from 0 to 1.", "Record")
    page.fill({"Reward": 1})
    refuses("When", "soon", re.compile('^“When” is "soon", not a date'), "Record")
    page.unfold("Supersede")
    refuses("By case", "zz", "“By case” names no case here. Check the id.", "Supersede this case")
    page.press("Close")
    page.follow("Browse")
    refuses("Search the cases", "army_size>x", 'In the search, army_size is "x", not a number.')
    page.follow("Model")
    refuses("Reach of army_size", -1, re.compile("^The reach of army_size is -1"))
    page.follow("Audit")
    refuses("Stale after", -1, "“Stale after” is -1, not a number of 0 or more.", "Run the audit")


def test_a_feature_with_the_name_of_a_key_keeps_its_name_in_a_refusal(visit):
    page = visit({"features": {"k": X, "max_age": X}}, [{"k": 1}], at='#decide?ranking={"k":3}')
    for name in ("k", "max_age"):
        page.fill({name: "many"})
        expect(page.alert).to_have_text(f'{name} is "many", not a number.')
        page.fill({name: ""})
