import re

import pytest
from playwright.sync_api import expect

from tests.page.visitor import BATTLE
from tests.samples import ACME, TOY, WORD, X

pytestmark = pytest.mark.slow
LINE = {"solution": "move", "features": {"x": X, "colour": WORD}}
DOTS = [{"id": x, "x": x / 10, "colour": "red", "move": "ab"[x > 9]} for x in range(20)]


def test_the_advice_comes_first_and_its_evidence_opens_with_what_worked(visit):
    page = visit()
    page.base.record_outcome(ACME | {"id": 34}, 0)
    page.fill(BATTLE)
    advice, best = page.base.recommend(ACME | BATTLE), page.base.retrieve(ACME | BATTLE)[0]
    expect(page.locator(".results h2").first).to_have_text(f"Advice: {advice.solution}")
    page.shows(f"The chance that it is the best option is {advice.confidence:.0%}.")
    page.shows(f"Novelty {advice.novelty:.2f}")
    shown = [
        f"{x.probability:.0%}" if x.probability >= 0.005 else "under 1%" for x in advice.options
    ]
    expect(page.rows("Options")).to_contain_text(shown)
    page.unfold("What its expected reward is made of")
    expect(page.rows("Contributions").first).to_contain_text(f"Case {advice.contributions[0].name}")
    assert (best.case["tactic"], best.case["won"]) == ("flank", 0)
    expect(page.cards.first).to_contain_text(re.compile(r"flank\s*did not work"))
    expect(page.cards.first).to_contain_text(f"enemy_size {best.case['enemy_size']} (asked 90)")
    assert not re.search(r"\b(exact|support|leg)\b", page.locator(".results").inner_text())

    page.unfold("24 cases")
    listed = [f"Case {match.id}" for match in advice.options[0].evidence]
    expect(page.locator(".evidence a")).to_have_text(listed)
    expect(page.locator(".evidence li", has_text="Case 34")).to_contain_text("worked 1 of 2 times")
    page.follow("Case 34")
    expect(page.rows("History")).to_have_count(2)
    page.go_back()
    expect(page.dialog).to_be_hidden()


def test_a_chosen_case_keeps_the_partition_and_is_left_out_of_its_own_advice(visit):
    page = visit()
    page.fill({"tenant": "globex "})
    page.press("Start from a stored case")
    page.fill({"Search the cases": "id=8"})
    expect(page.rows("Cases")).to_have_count(1)
    page.press("Use case 8")
    expect(page.field("tenant")).to_have_value("globex")
    case = page.base.get(ACME | {"tenant": "globex", "id": 8})
    others = page.base.retrieve(case, where={"id": {"ne": 8}})
    expect(page.cards.locator("h3")).to_have_text([f"Case {match.id}" for match in others])
    advice = page.base.recommend(case, where={"id": {"ne": 8}})
    page.shows(f"best option is {advice.confidence:.0%}")
    page.field("Partition").select_option(label="All partitions (160 cases)")
    page.shows("So is any case with that id in another partition.")
    page.settle()
    expect(page.cards.get_by_role("link", name="Case 8", exact=True)).to_have_count(0)
    page.press("Let it take part")
    expect(page.cards.first).to_contain_text("Case 8")


def test_the_query_and_the_weights_outlast_a_reload_and_back(visit):
    page = visit()
    page.fill({"army_size": 41, "Text to search for": "a&b=c #1 ?", "Weight of map": 4})
    page.press("Find cases")
    page.fill({"army_size": 99})
    page.reload()
    expect(page.field("army_size")).to_have_value("99")
    page.follow("Audit")
    page.go_back()
    page.go_back()
    expect(page.field("army_size")).to_have_value("41")
    expect(page.field("Text to search for")).to_have_value("a&b=c #1 ?")
    expect(page.field("Type the weight of map")).to_have_value("4")
    page.open_fragment('#nowhere?fields={"x":1}&weights=[&draft={"features":3}&offset=-1')
    expect(page.field("army_size")).to_have_value("")
    page.shows("120 cases here")


def test_a_weight_leaves_what_is_open_in_its_place_and_can_be_typed_and_reset(visit):
    page = visit()
    page.fill(BATTLE)
    first, second, *_ = page.base.retrieve(ACME | BATTLE)
    page.settle()
    page.unfold("Breakdown")
    for match in (first, second):
        page.field(f"Compare case {match.id}").check()
    comparison = page.part("Comparison")
    gap = f"{first.score - second.score:.4f}"
    expect(comparison).to_contain_text(f"Case {first.id} ranks above Case {second.id} by {gap}")
    expect(page.rows("Differences").first).to_contain_text(f"{second.score:.4f}+{gap}")
    page.settle()
    nodes = page.locator(".matches table, [aria-label=Differences]")
    nodes.evaluate_all("all => all.forEach((node) => (node.kept = true))")
    before = comparison.bounding_box()["y"]

    page.service.held = ("retrieve", "compare")
    page.field("Weight of opponent_race").press("ArrowRight")
    page.shows("Below is the previous answer")
    assert comparison.bounding_box()["y"] == before
    page.service.held = ()
    page.field("Type the weight of opponent_race").fill("")
    page.keyboard.type("2.25")
    moved = page.base.retrieve(ACME | BATTLE, weights={"opponent_race": 2.25})
    expect(page.locator(".score")).to_have_text([f"{match.score:.4f}" for match in moved])
    page.settle()
    assert nodes.evaluate_all("all => all.map((node) => node.kept)") == [True, True]
    assert comparison.bounding_box()["y"] == pytest.approx(before, abs=2)
    page.press("Reset the weight of opponent_race to 2")
    expect(page.field("Type the weight of opponent_race")).to_have_value("2")
    expect(page.locator(".score").first).to_have_text(f"{first.score:.4f}")


def test_the_bar_is_as_long_as_the_score_and_its_parts_differ_in_colour(visit):
    schema = LINE | {"salience": "risk", "ranking": {"rerank": {"relevance": 1, "salience": -0.5}}}
    page = visit(schema, [{"x": 5, "colour": "red", "risk": 0.5, "move": "a"}])
    page.fill({"x": 5, "colour": "red"})
    expect(page.locator(".score")).to_have_text("0.7500")
    expect(page.locator(".bar span")).to_have_count(2)
    widths = [each.bounding_box()["width"] for each in page.locator(".bar, .bar span").all()]
    assert sum(widths[1:]) / widths[0] == pytest.approx(0.75, abs=0.005)
    page.shows("(importance) \N{MINUS SIGN}0.25")
    colours = page.locator(".bar span").evaluate_all(
        "all => all.map((x) => getComputedStyle(x).backgroundColor.match(/\\d+/g).map(Number))"
    )
    assert sum(abs(a - b) for a, b in zip(*colours, strict=True)) > 200


def test_an_empty_answer_names_its_true_cause(visit):
    page = visit()
    page.fill({"Text to search for": "xylophone"})
    page.shows("No case here has any of these words.")
    page.unfold("Ranking")
    page.fill({"Text to search for": "", "army_size": 190, "Least score": 0.95})
    best = page.base.retrieve(ACME | {"army_size": 190})[0].score
    page.shows(f"No case reaches the least score of 0.95. The best has {best:.3g}.")
    page.fill({"tenant": "nobody"})
    page.shows("The partition nobody · rts · battle has no cases in use. Others have 160 cases")
    page.fill({"army_size": "many"})
    expect(page.alert).to_contain_text('army_size is "many", not a number')


def test_a_far_query_has_no_real_precedent_and_a_near_one_says_what_would_change_it(visit):
    page = visit(LINE, DOTS)
    expect(page.part("Next question")).to_contain_text("what is x?")
    page.fill({"x": 9})
    expect(page.part("Advice").locator("h2")).to_have_text("No real precedent")
    expect(page.part("Advice")).not_to_contain_text("chance")
    page.press("Remove x from the query")
    page.part("Next question").get_by_role("button", name=re.compile(r"^0\.[1-4]$")).first.click()
    page.shows("Advice: a")
    chances = page.rows("Options").locator("td:nth-child(2)")
    expect(chances).to_have_text(["99%", "1%"])
    page.unfold("What would change the advice?")
    page.press("Make it b")
    page.press("Try it")
    page.shows("Advice: b")


def test_an_estimate_has_its_interval_and_a_plan_its_steps(visit):
    page = visit(LINE, [dot | {"move": dot["id"] ** 2 + 0.5} for dot in DOTS])
    page.fill({"x": 1.2})
    advice = page.base.recommend({"x": 1.2})
    low, high = (round(end, 2) for end in advice.interval)
    weights = [f"{row.weight:.0%}" for row in advice.comparables[:1]]
    expect(page.rows("Comparables")).to_have_count(len(advice.comparables))
    expect(page.rows("Comparables").first.locator("td").nth(-2)).to_have_text(weights)
    page.shows(f"the truth should lie from {low:g} to {high:g}.")
    page.unfold("What would change the advice?")
    page.fill({"An estimate to reach, or low..high": "200..300"})
    page.press("Find changes")
    expect(page.rows("Changes").first).to_contain_text("x from 1.2 to 1.")

    units = {"type": "objects", "features": {"kind": WORD}}
    schema = {"solution": "build", "features": {"me.hp": X, "units": units}}
    schema["reuse"] = {"type": "plan", "requires": {"core": ["forge"]}}
    case = {"id": "a", "me": {"hp": 7}, "units": [{"kind": "tank"}], "build": ["pylon", "core"]}
    page = visit(schema, [case, case | {"id": "b"}])
    page.press("Start from a stored case")
    page.press("Use case b")
    expect(page.field("me.hp")).to_have_value("7")
    expect(page.rows("Steps")).to_contain_text(["1pylonDo", "2forgeAdded", "3coreDo"])
    page.unfold("1 case")
    expect(page.locator(".evidence a")).to_have_text("Case a")
    page.fill({"Steps already taken": "pylon, forge"})
    page.shows("Advice: core")
    page.fill({"units": '[{"kind": "tank"}, {"kind": "scv"}]'})
    expect(page.locator(".score")).to_have_text("0.7500")


def test_a_report_shows_its_summary_and_the_lines_of_its_trace_and_fusion_reranks(visit):
    search = {"fields": ["summary", "trace"], "bm25": "english", "dense": "toy"}
    trace = "\n\tat ".join(["🙂 " + "long " * 60 + "Error:", "Disk.write()", "Node.flush()"])
    cases = [{"id": 1, "summary": "It fails", "trace": trace}, {"id": 2, "summary": "Disk.write"}]
    page = visit({"search": search}, cases, **TOY)
    page.fill({"Text to search for": "flush"})
    card = page.cards.filter(has_text="Case 1")
    expect(card.locator("mark")).to_contain_text(["flush"])
    summary, excerpt = card.locator("blockquote").all_inner_texts()
    assert summary == "summary: It fails"
    assert excerpt.endswith("Error:\n\tat Disk.write()\n\tat Node.flush()")
    page.unfold("Ranking")
    page.field("Fusion").select_option("convex")
    found = page.base.retrieve(text="flush", fusion="convex")
    expect(page.locator(".score")).to_have_text([f"{match.score:.4f}" for match in found])


def test_rules_decide_also_under_a_draft_and_their_fields_can_be_filled_in(visit):
    rules = [{"when": {"x": {"gt": 9}}, "force": "flee"}]
    rules.append({"when": {"mode": "peace"}, "forbid": ["a", "b"]})
    page = visit(LINE | {"ignore": ["mode"], "rules": rules}, DOTS)
    verdict = page.locator(".results h2").first
    page.fill({"x": 10, "colour": "blue", "Weight of x": 3})
    expect(verdict).to_have_text("Advice: flee")
    page.shows("Rule 1 forced flee")
    page.fill({"x": 1, "mode": "peace"})
    expect(verdict).to_have_text("No advice under the rules")
