"""Browsing, changing and auditing the cases."""

import pytest
from playwright.sync_api import expect

from tests.page.visitor import battles
from tests.samples import TENANTS, WORD, X

MOVES = TENANTS | {"solution": "move", "outcome": "won", "time": "at"}
A = {"tenant": "a"}


@pytest.mark.slow
def test_partitions_are_listed_with_their_sizes_and_cases_are_paged_and_found(visit):
    page = visit(at="#browse")
    sizes = ["All partitions160 cases", "acme · rts · battle120", "globex · rts · battle40"]
    expect(page.part("Partitions").locator("li")).to_contain_text(sizes)
    own = [case for case in battles() if case["tenant"] == "acme"]
    ids = page.rows("Cases").locator("a")
    expect(ids).to_have_text([str(case["id"]) for case in own[:25]])
    page.press("Last")
    page.reload()
    expect(ids).to_have_text([str(case["id"]) for case in own[100:]])
    page.fill({"Search the cases": "CHOKE army_size >= 60 map=“Lost Mesa”"})
    wanted = [x for x in own if "choke" in x["notes"] and x["army_size"] >= 60]
    expect(ids).to_have_text([str(x["id"]) for x in wanted if x["map"] == "Lost Mesa"] or ["?"])
    page.fill({"Search the cases": "tactic!=flank tactic!=rush stakes=0.40"})
    rest = [str(x["id"]) for x in own if (x["tactic"], x["stakes"]) == ("turtle", 0.4)]
    expect(ids).to_have_text(rest or ["?"])
    page.fill({"Search the cases": "army>60"})
    page.shows("army>60 was searched as text")
    page.fill({"Search the cases": ""})
    page.follow("globex · rts · battle")
    page.shows("1 to 25 of 40")


@pytest.mark.slow
def test_a_case_is_added_rated_corrected_superseded_and_reinstated(visit):
    page, key = visit(MOVES, [], at="#browse"), A | {"id": "007"}
    page.shows("There are no cases here yet.")
    page.press("Add a case")
    page.press("Add")
    expect(page.alert).to_contain_text("No query could find this case.")
    page.set_viewport_size({"width": 390, "height": 400})
    page.fill({"id": "007", "tenant": "a ", "x": "many", "colour": "red", "move": "flee", "won": 1})
    page.field("id").press("Enter")
    expect(page.alert).to_contain_text('x is "many", not a number')
    expect(page.alert).to_be_in_viewport(ratio=0.9)
    page.reload()
    page.press("Add a case")
    page.fill({"x": 3})
    page.press("Add")
    page.shows("It stands for 1 experience, with 1 outcome.")
    record = key | {"x": 3, "colour": "red", "move": "flee", "won": 1}
    assert page.base.cases() == [record]

    page.base.retain(record | {"id": "twin", "x": 3.1, "won": None}, threshold=0.9)
    page.base.retain(record | {"id": "again", "won": None})
    page.unfold("Record an outcome")
    page.fill({"Reward": 0})
    page.press("Record")
    page.shows("It stands for 3 experiences, with 2 outcomes.")
    page.shows("Repeated as again")
    page.base.delete(key | {"id": "again"})
    page.shows("Merged into it: record twin")
    page.unfold("Correct")
    page.fill({"x": "4.5", "colour": ""})
    page.base.add(record | {"note": "seen"})  # Another's correction, which must stand.
    page.press("Save")
    page.shows("Corrected 2 fields.")
    assert page.base.get(key) == key | {"x": 4.5, "move": "flee", "won": 1, "note": "seen"}
    assert [each["reward"] for each in page.base.outcomes(key)] == [1, 0]

    page.unfold("Supersede")
    page.fill({"Reason": "patch 1.2"})
    page.press("Supersede this case")
    page.shows("Reason: patch 1.2")
    page.press("Close")
    page.shows("Every case here is superseded.")
    page.get_by_label("Superseded only").check()
    page.follow("007")
    page.press("Reinstate")
    page.shows("The case is in use again.")
    page.press("Close")
    page.press("Add a case")
    page.fill({"id": "007", "x": 9})
    page.press("Add")
    expect(page.alert).to_contain_text("There is a case 007 already.")
    assert page.base.get(key)["x"] == 4.5


def test_a_correction_keeps_the_shape_and_the_digits_of_a_record(visit):
    case = {"id": 2**63 + 1, "me": {"hp": 3, "name": "7"}, "path": [1, 2], "owner": 2**62 + 1}
    case["patch"] = 1.9
    page = visit({"features": {"me.hp": X, "patch": WORD}}, [case], at="#browse")
    page.follow(str(case["id"]))
    page.unfold("Correct")
    page.fill({"me.hp": 4, "me.name": 8, "path": "[1, 2", "patch": "1.10"})
    page.press("Save")
    expect(page.alert).to_contain_text("path is not valid JSON")
    page.fill({"path": "3, 4"})
    page.press("Save")
    page.shows("Corrected 4 fields.")
    assert page.base.cases() == [
        case | {"me": {"hp": 4, "name": "8"}, "path": [3, 4], "patch": "1.10"}
    ]


def test_what_others_add_is_counted(visit):
    page = visit(MOVES, [])
    page.shows("There are no cases here yet.")
    page.base.add(A | {"x": 1})
    page.press("Find cases")
    page.shows("1 case here.")
    expect(page.field("tenant")).to_have_value("a")


def test_each_finding_of_an_audit_is_settled_by_its_action(visit):
    rows = [(1, "flee", 90), (1, "fight", 91), (5, "hide", 92), (5, "hide", 93), (8, "run", 1)]
    cases = [A | {"x": x, "colour": "red", "move": move, "at": at} for x, move, at in rows]
    cases.append(cases[-1] | {"x": 10})
    page = visit(MOVES, [case | {"id": id} for id, case in enumerate(cases)], at="#audit")
    page.fill({"Stale after": 30})
    page.press("Run the audit")
    headings = page.locator("main h2")
    expect(headings).to_have_text(["Contradictions: 1", "Duplicates: 1", "Stale cases: 2"])
    page.shows("They differ in: move flee against fight; at 90 against 91.")
    for id, name in (
        (1, "Keep this one"),
        (2, "Keep this one"),
        (4, "Still true"),
        (5, "Supersede"),
    ):
        party = page.locator(".party", has_text=f"Case {id}")
        party.get_by_role("button", name=name).click()
        expect(page.locator(".findings > li", has=party).get_by_role("status")).to_contain_text(
            " is "
        )
    expect(page.get_by_role("button", name="Reinstate")).to_have_count(3)
    assert [case["id"] for case in page.base.cases()] == [1, 2, 4]
    assert page.base.supersession(A | {"id": 0})["by"] == A | {"id": "1"}
    page.press("Run the audit")
    expect(headings).to_have_text(["Contradictions: 0", "Duplicates: 0", "Stale cases: 0"])


@pytest.mark.slow
def test_100_000_cases_are_paged_found_asked_and_drawn(visit):
    tenants = [str(id) if id < 299 else "large" for id in range(100_000)]
    cases = [{"id": id, "x": id / 10_000, "tenant": tenant} for id, tenant in enumerate(tenants)]
    page = visit({"identity": ["tenant"], "features": {"x": X}}, cases, at="#browse")
    page.shows("100,000 cases")
    page.shows("300 partitions")
    page.part("Cases").get_by_role("button", name="Last").click()
    expect(page.rows("Cases").locator("a")).to_have_text(["99999"])
    assert page.locator("*").count() < 800
    page.fill({"Search the cases": "77777"})
    page.follow("77777")
    page.press("Start from this case")
    expect(page.cards.first).to_contain_text("Case 77776")
    page.follow("Model")
    page.shows("Similarity to 7.7777")
    page.follow("Browse")
    page.fill({"Search the cases": "", "Find a partition": "298"})
    page.follow("298")
    expect(page.rows("Cases").locator("a")).to_have_text(["298"])
    assert page.service.paths.count("/v1/info") == 1
