"""Logging a decision, reading it as it was, giving feedback, and monitoring the log."""

import json
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.page.test_reach import MARKUP, OVERFLOW
from tests.page.visitor import token
from tests.samples import TENANTS, X
from tests.service.clients import SECRET, A

pytestmark = pytest.mark.slow
SCHEMA = TENANTS | {"solution": "move", "outcome": "won", "time": "day"}
CASES = [
    A | {"id": f"c{x}", "x": x, "colour": "red", "move": "fight" if x < 5 else "flee", "won": 1}
    for x in range(10)
]
CASES = [case | {"day": "2025-01-31"} for case in CASES]


def log(page, x=2, day="2025-03-03", **keywords):
    return page.base.recommend(A | {"x": x, "day": day}, log=True, **keywords)


def open_decision(page, key):
    page.open_fragment(f"#decisions?{urlencode({'log': json.dumps({'open': key})})}")
    expect(page.dialog).to_contain_text("Made at")


def cells(rows):
    return [row.locator("th, td").all_text_contents() for row in rows.all()]


def test_only_the_button_logs_and_it_logs_the_query_on_the_screen_once(visit):
    page = visit(SCHEMA, CASES, at="#decisions")
    page.shows("No decision has been logged in a yet.")
    page.part("Logged decisions").get_by_role("link", name="Decide").click()
    for x in (9, 2):
        page.fill({"x": x, "Type the weight of x": 3})
        page.press("Find cases")
    page.shows("Advice: fight")
    page.settle()
    assert page.base.decisions() == []

    page.button("Log this decision").dblclick()
    page.shows("The decision is logged.")
    (decision,) = page.base.decisions()
    assert (decision["query"], decision["advice"]["solution"]) == (A | {"x": 2}, "fight")
    page.fill({"x": 8})
    expect(page.get_by_text("The decision is logged.")).to_have_count(0)
    page.press("Log this decision")
    page.follow("Open it, or give feedback")
    expect(page.dialog).to_contain_text("Advice: flee")
    expect(page.dialog).to_contain_text("Propensity 1.00")
    assert cells(page.rows("Query")) == [["tenant", "a"], ["x", "8"]]
    assert len(page.base.decisions()) == 2


def test_an_ignored_field_is_logged_once_so_that_a_purge_finds_the_decision(visit):
    page = visit(SCHEMA | {"ignore": ["customer"]}, CASES, at='#decide?fields={"x":"2"}')
    page.unfold("More fields to log")
    page.fill({"customer": "Lovelace, Ada"})
    assert "Ada" not in page.url
    page.press("Log this decision")
    page.shows("The decision is logged.")
    page.fill({"x": 8})
    page.shows("Advice: flee")
    page.press("Log this decision")
    page.shows("The decision is logged.")
    queries = [decision["query"] for decision in page.base.decisions()]
    assert queries == [A | {"x": 2, "customer": "Lovelace, Ada"}, A | {"x": 8}]
    assert page.base.purge(A, where={"customer": "Lovelace, Ada"}).decisions == 1


def test_a_query_on_several_partitions_is_not_offered_for_logging(visit):
    page = visit(SCHEMA, CASES, at='#decide?partition={}&fields={"x":"2"}')
    page.shows("To log this decision, choose one partition.")
    expect(page.button("Log this decision")).to_have_count(0)


def test_evidence_is_shown_as_it_was_after_its_cases_have_changed(visit):
    page = visit(SCHEMA, CASES)
    advice = log(page, among=["fight", "flee"], explore=1, seed=1)
    page.base.add([case | {"colour": "blue", "won": 0} for case in CASES])
    page.base.record_outcome(CASES[2], 0)
    open_decision(page, advice.key)
    expect(page.dialog).to_contain_text(
        f"Propensity {advice.propensity:.2f}: this advice was drawn"
    )
    expect(page.rows("Asked with")).to_contain_text(["Allowed optionsfight, flee"])
    page.rows("Options").filter(has_text="fight").locator("summary").click()
    nearest = page.locator(".evidence li").first
    expect(nearest).to_contain_text("Case c2 score 1.00 won 1")
    page.unfold("As it was then")
    expect(page.rows("Case c2 as it was")).to_contain_text(["colourred"])
    assert "/v1/get" not in page.service.paths
    page.follow("Case c2")
    expect(page.rows("Record")).to_contain_text(["colourblue"])


def test_feedback_is_given_and_corrected_by_keyboard(visit):
    page = visit(SCHEMA, CASES)
    key = log(page).key
    page.follow("Decisions")
    link = page.get_by_role("link", name="2025-03-03")
    link.press("Enter")
    page.field("Reward").press_sequentially("7")
    page.keyboard.press("Enter")
    expect(page.alert).to_contain_text("7")
    assert page.base.decisions()[0]["reward"] is None
    page.fill({"Reward": 1})
    page.keyboard.press("Enter")
    page.shows("The advice was followed, and the reward was 1.")
    assert page.base.get(key)["move"] == "fight"

    page.fill({"Reward": 0, "What was done": "hide"})
    page.button("Correct feedback").press("Enter")
    page.shows("What was done was hide, and the reward was 0.")
    assert page.base.get(key)["move"] == "hide"
    assert [each["reward"] for each in page.base.outcomes(key)] == [0]
    page.keyboard.press("Escape")
    expect(link).to_be_focused()
    assert cells(page.rows("Decisions"))[0][2:] == ["fight", "reward 0, for hide"]


def test_an_estimate_is_not_offered_as_its_own_truth(visit):
    cases = [{"id": x, "x": x, "price": 100.5 + 10.25 * x} for x in range(10)]
    page = visit({"solution": "price", "reuse": {"type": "numeric"}, "features": {"x": X}}, cases)
    key = page.base.recommend({"x": 2.5}, log=True).key
    open_decision(page, key)
    expect(page.rows("Comparables").first).to_be_visible()
    expect(page.field("The true value")).to_have_value("")
    page.fill({"The true value": 131})
    page.press("Save feedback")
    page.shows("The right answer was 131")
    assert (page.base.get(key)["price"], page.base.outcomes(key)) == (131, [])
    expect(page.field("Reward")).to_have_value("")


def test_a_solution_of_several_fields_is_given_field_by_field(visit):
    schema = {"solution": ["verb", "steps"], "features": {"x": X}}
    page = visit(schema, [{"id": 1, "x": 1, "verb": "walk", "steps": 2}])
    key = page.base.recommend({"x": 1}, log=True).key
    open_decision(page, key)
    page.fill({"Reward": 1, "What was done: steps": 3})
    page.press("Save feedback")
    page.shows("The feedback is saved.")
    assert [page.base.get(key)[name] for name in schema["solution"]] == ["walk", 3]


def test_what_a_purge_took_is_shown_as_erased(visit):
    page = visit(SCHEMA, CASES)
    erased, kept = log(page, 2), log(page, 2.5)
    page.base.purge(A, where={"x": 2})
    open_decision(page, kept.key)
    page.rows("Options").locator("summary").first.click()
    expect(page.locator(".evidence")).to_contain_text("An erased case")
    page.unfold("is made of")
    expect(page.dialog).not_to_contain_text("c2")
    open_decision(page, erased.key)
    page.shows("This decision was erased.")
    page.shows("The advice was fight.")
    expect(page.field("Reward")).to_have_count(0)
    page.press("Close")
    expect(page.rows("Decisions").last).to_contain_text("erased")


def test_the_list_has_the_newest_first_grows_on_request_and_is_filtered(visit):
    page = visit(SCHEMA, CASES)
    logged = [log(page, day=f"2025-03-{day:02}") for day in range(1, 26)]
    page.follow("Decisions")
    links = page.rows("Decisions").get_by_role("link")
    expect(links).to_have_text([f"2025-03-{day:02}" for day in range(25, 5, -1)])
    page.press("Show older ones")
    expect(links).to_have_count(25)
    expect(page.button("Show older ones")).to_have_count(0)
    page.fill({"From": "2025-03-02", "To": "2025-03-03"})
    page.press("Filter")
    page.reload()
    expect(links).to_have_text(["2025-03-03", "2025-03-02"])
    page.fill({"From": "soon"})
    page.press("Filter")
    expect(page.alert).to_contain_text('“From” is "soon"')
    page.press("Show all")
    page.fill({"Decision id": logged[6].key["id"]})
    page.press("Filter")
    expect(links).to_have_text(["2025-03-07"])
    page.fill({"From": "2026-01-01"})
    page.press("Filter")
    page.shows("No logged decision passes these filters.")


def test_a_token_that_only_reads_sees_its_own_decisions_and_no_forms(visit):
    other = [case | {"tenant": "b"} for case in CASES]
    page = visit(SCHEMA, CASES + other, key=SECRET, at='#decide?fields={"x":"2"}')
    log(page)
    page.base.recommend({"tenant": "b", "x": 3}, log=True)
    page.sign_in(token(A, "read"))
    page.shows("Advice: fight")
    expect(page.button("Log this decision")).to_have_count(0)
    page.follow("Decisions")
    expect(page.rows("Decisions")).to_have_count(1)
    page.follow("2025-03-03")
    page.shows("Your token allows reading, and no changes.")
    expect(page.field("Reward")).to_have_count(0)


def test_the_monitor_shows_each_period_and_names_what_has_drifted(visit):
    cases = [case | {"id": f"{case['id']}-{n}"} for case in CASES for n in range(3)]
    page = visit(SCHEMA, cases, at="#monitor")
    page.shows("No decision has been logged in a yet.")
    for reward in (1, 1, 1, 0):
        page.base.feedback(log(page).key, reward)
    for _ in range(20):
        log(page, 10, "2025-03-04", min_confidence=1)
    page.reload()
    page.shows("24 decisions: 20 without advice, 4 with feedback, and a mean reward of 0.75.")
    first, second, total = cells(page.rows("Periods"))
    expected = page.base.monitor().periods[0].expected_reward
    assert first[:3] + first[4:7] == ["2025-03-03", "4", "0", "4", f"{expected:.3g}", "0.75"]
    assert second[:3] + second[4:] == ["2025-03-04", "20", "20", "0", "", "", ""]
    assert total[:3] == ["All", "24", "20"]
    expect(page.part("Drift")).to_contain_text("Recent queries differ from the stored cases in x,")
    chart = page.part("Decisions").get_by_role("img")
    assert chart.get_attribute("aria-label").startswith(
        "Decisions: 4 at 2025-03-03, and in the end 20"
    )
    few, many = (float(dot.get_attribute("cy")) for dot in chart.locator(".line-0 circle").all())
    assert many < few
    page.fill({"From": "2025-03-04"})
    page.press("Filter")
    expect(page.part("Reward")).to_contain_text("This needs feedback")


@pytest.mark.parametrize(("width", "scheme"), [(1300, "light"), (390, "dark")])
def test_the_log_fits_the_screen_is_accessible_and_keeps_text_as_text(visit, width, scheme):
    schema = SCHEMA | {"rules": [{"name": MARKUP, "when": {"colour": MARKUP}, "forbid": "flee"}]}
    cases = [case | {"colour": MARKUP, "move": MARKUP} for case in CASES[:5]] + CASES[5:]
    page = visit(schema, cases, width=width)
    page.evaluate("(scheme) => (document.documentElement.style.colorScheme = scheme)", scheme)
    for day in range(10, 22):
        query = A | {"x": day % 5, "colour": MARKUP, "day": f"2025-03-{day}"}
        page.base.feedback(page.base.recommend(query, log=True).key, day % 2)

    def stops():
        page.fill({"x": 2, "colour": MARKUP})
        page.unfold("1 rule")
        page.press("Log this decision")
        page.shows("The decision is logged.")
        yield "decide"
        page.follow("Decisions")
        expect(page.rows("Decisions")).to_have_count(13)
        yield "decisions"
        page.follow("2025-03-21")
        page.rows("Options").locator("summary").first.click()
        page.unfold("As it was then")
        yield "decision"
        page.press("Close")
        page.follow("Monitor")
        page.shows("By period")
        yield "monitor"

    for stop in stops():
        assert (stop, page.serious_faults(), page.evaluate(OVERFLOW)) == (stop, [], [])
        text = page.locator("body").inner_text()
        assert (stop, page.locator("img").count(), MARKUP in text) == (stop, 0, stop != "monitor")
        assert not any(word in text for word in ("[object", "undefined", "NaN", "null", "false"))
