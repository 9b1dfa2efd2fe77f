"""Every answer is to the same query, and nothing outlives the query or the partition it is of."""

import re

import pytest
from playwright.sync_api import expect

from tests.page.visitor import BATTLE
from tests.samples import ACME, REPORTS, REPORTS_SCHEMA, TOY, TWO_ROADS, TWO_ROADS_SCHEMA, WORD, X

pytestmark = pytest.mark.slow
PLANS = {"solution": "build", "features": {"x": X}, "reuse": {"type": "plan"}}
BUILDS = [{"id": x, "x": x, "build": ["pylon", "gateway", "core", "war hall"]} for x in range(3)]


def tick(page, *matches):
    for match in matches:
        page.field(f"Compare case {match.id}").check()


@pytest.mark.parametrize("fusion", ["rrf", "dbsf", "convex"])
def test_a_comparison_has_the_lists_scores_and_each_legs_own_figure(visit, fusion):
    page = visit(REPORTS_SCHEMA, REPORTS, at='#browse?opened={"id":"0"}', **TOY)
    page.press("Start from this case")
    page.unfold("Ranking")
    page.field("Fusion").select_option(fusion)
    page.fill({"Least score": 0.2, "Type the weight of x": 3, "Text's share of the score": 0.8})
    page.follow("Model")
    page.fill({"Reach of x": 4})
    page.follow("Decide")
    draft = REPORTS_SCHEMA | {"features": {"x": X | {"reach": 4}}}
    keys = {"fusion": fusion, "min_score": 0.2, "vector_weight": 0.8, "schema": draft}
    found = page.base.retrieve({"x": 0}, text=REPORTS[0]["notes"], where={"id": {"ne": 0}}, **keys)
    expect(page.locator(".score")).to_have_text([f"{match.score:.4f}" for match in found])
    ahead, behind = found[1], found[4]
    tick(page, behind, ahead)
    page.shows(f"Case {ahead.id} ranks above Case {behind.id}")
    rows = page.rows("Differences")
    expect(rows.first).to_contain_text(f"Total{behind.score:.4f}{ahead.score:.4f}")
    shown = []
    for leg, name in (("dense", "(meaning)"), ("bm25", "(keywords)")):
        own = [next(x.similarity for x in y.breakdown if x.name == leg) for y in (behind, ahead)]
        shown.append([f"({similarity:.2f})" for similarity in own])
        expect(rows.filter(has_text=name).locator(".quiet")).to_have_text(shown[-1])
    assert shown[0] != shown[1]


@pytest.mark.parametrize(
    "move_on",
    [
        lambda page: page.press("Start from this case"),
        lambda page: page.fill({"x": 2}),
        lambda page: page.press("Remove x from the query"),
    ],
    ids=["start", "type", "remove"],
)
def test_a_comparison_ends_with_its_query_and_comes_back_with_it(visit, move_on):
    page = visit(PLANS, BUILDS)
    page.fill({"x": 0})
    tick(page, *page.base.retrieve({"x": 0})[:2])
    page.shows("ranks above")
    page.press("Find cases")
    move_on(page)
    page.settle()
    expect(page.part("Comparison")).to_have_count(0)
    expect(page.locator(".matches :checked")).to_have_count(0)
    page.go_back()
    page.shows("ranks above")


def test_steps_taken_outlast_an_edit_but_not_a_start_from_another_case(visit):
    page = visit(PLANS, BUILDS)
    page.fill({"Steps already taken": "pylon", "x": 1})
    page.shows("Advice: gateway, core")
    page.press("Start from this case")
    page.shows("Advice: pylon, gateway")
    expect(page.field("Steps already taken")).to_have_value("")


def test_steps_are_read_without_commas_and_an_unknown_one_is_named(visit):
    page = visit(PLANS, BUILDS)
    page.fill({"x": 1})
    for done, advice in (
        ("pylon gateway", "core, war hall"),
        ("Pylon > gateway; core", "war hall"),
        ("war hall, pylon", "gateway, core"),
    ):
        page.fill({"Steps already taken": done})
        expect(page.part("Advice").locator("h2")).to_have_text(f"Advice: {advice}")
        expect(page.locator(".warning")).to_have_count(0)
    page.fill({"Steps already taken": "pylon and a forge"})
    page.shows('None of the nearest plans has the step "pylon and a forge"')
    page.fill({"Steps already taken": "pylom"})
    said = 'the step "pylom", which “Steps already taken” lists. Did you mean "pylon"?'
    expect(page.locator(".warning")).to_have_text([f"No plan here has {said}"])


def test_a_new_query_opens_on_rank_1(visit):
    page = visit(at='#decide?ranking={"k":45}')
    page.fill(BATTLE)
    page.get_by_role("group", name="Pages of matches").get_by_text("Next").click()
    expect(page.cards.first.locator(".rank")).to_have_text("21.")
    for size in (150, BATTLE["army_size"]):
        page.fill({"army_size": size})
        best = page.base.retrieve(ACME | BATTLE | {"army_size": size})[0]
        expect(page.cards.first).to_contain_text(f"1.{best.score:.4f}Case {best.id}")
        expect(page.cards.first.locator(".rank")).to_have_text("1.")


def test_an_edit_without_a_precedent_is_marked_and_comes_last(visit):
    page = visit(TWO_ROADS_SCHEMA, TWO_ROADS)
    page.fill({"x": 2, "y": 2})
    page.unfold("What would change the advice?")
    page.press("Make it b")
    backed, novel = page.rows("Changes").first, page.rows("Changes").last
    expect(novel).to_contain_text(re.compile("y from 2 to 5.*no real precedent"))
    expect(novel).not_to_contain_text("%")
    expect(backed).to_contain_text(re.compile("x from 2 to 9.*%"))
    novel.get_by_role("button").click()
    expect(page.part("Advice").locator("h2")).to_have_text("No real precedent")


def test_a_base_without_a_solution_says_when_nothing_is_close(visit):
    report = {"id": "cat", "notes": "cat " + " ".join(case["notes"] for case in REPORTS[:9])}
    page = visit({"search": {"fields": ["notes"], "bm25": "english"}}, [*REPORTS, report])
    page.fill({"Text to search for": "my cat is sick"})
    page.shows("Nothing close was found.")
    expect(page.locator(".score").first).to_have_css("font-weight", "400")
    page.fill({"Text to search for": REPORTS[7]["notes"]})
    page.shows("Found the 5 best matches.")


def test_questions_that_were_not_known_stay_so_until_the_query_is_cleared(visit):
    cases = [{"a": "xy"[at % 2], "b": "xy"[at // 4], "move": "pq"[at % 2]} for at in range(8)]
    page = visit({"solution": "move", "features": {"a": WORD, "b": WORD}}, cases)
    for name in "ab":
        page.shows(f"what is {name}?")
        page.press("Not known")
    page.follow("Browse")
    page.follow("Decide")
    page.shows("Not known: a, b")
    expect(page.part("Next question")).to_have_count(0)
    page.press("Clear")
    page.shows("what is a?")


def test_another_partition_has_none_of_the_old_ones_results(visit):
    page = visit(at='#audit?log={"id":"7"}')
    page.press("Run the audit")
    page.shows("120 cases examined")
    page.follow("Model")
    page.press("Evaluate")
    page.shows("Confusion matrix")
    assert "log=" in page.url
    page.field("Partition").select_option(label="globex · rts · battle (40 cases)")
    expect(page.get_by_text("Confusion matrix")).to_have_count(0)
    assert "log=" not in page.url
    page.follow("Audit")
    expect(page.get_by_text("cases examined")).to_have_count(0)
    page.press("Run the audit")
    page.shows("40 cases examined")
    page.go_back()
    page.go_back()
    page.follow("Audit")
    expect(page.get_by_text("cases examined")).to_have_count(0)
