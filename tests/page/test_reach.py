"""The page by keyboard, on a phone, with many features, and with hostile text."""

import pytest
from playwright.sync_api import expect

import cbr
from tests.page.visitor import BATTLE
from tests.samples import ROOT, WORD, X

pytestmark = pytest.mark.slow
STARCRAFT = cbr.Schema.load(ROOT / "schemas" / "starcraft.toml")
MARKUP = "<img src=x onerror=alert(1)>"
OVERFLOW = "() => [document.documentElement, ...document.querySelectorAll('dialog, .results')]"
OVERFLOW += ".filter((x) => x.scrollWidth > x.clientWidth + 1).map((x) => x.tagName)"


def tour(page, values):
    """Stops wherever there is something new to see, with everything unfolded."""
    page.fill(values)
    expect(page.cards.nth(1)).to_be_visible()
    page.settle()
    for at in (0, 1):
        page.cards.get_by_role("checkbox").nth(at).check()
    page.rows("Options").locator("summary").first.click()
    for summary in ("Breakdown", "What would change", "Ranking"):
        page.unfold(summary)
    yield "decide"
    page.cards.get_by_role("link").first.click()
    for summary in ("Record an outcome", "Correct", "Supersede", "Delete"):
        page.unfold(summary)
    for summary in page.rows("History").locator("summary").all():
        summary.click()
    yield "case"
    page.press("Close")
    page.follow("Browse")
    yield "browse"
    page.follow("Model")
    page.get_by_label("Type the weight").first.fill("3")
    page.press("Evaluate")
    page.shows("Confusion matrix")
    yield "model"
    page.press("Store…")
    yield "store"
    page.press("Close")
    page.follow("Audit")
    page.fill({"Stale after": 150})
    page.press("Run the audit")
    page.shows("Stale cases")
    yield "audit"


@pytest.mark.parametrize(("width", "scheme"), [(1300, "light"), (390, "dark")])
def test_no_view_overflows_or_has_a_serious_fault_of_accessibility(visit, width, scheme):
    page = visit(width=width)
    page.evaluate("(scheme) => (document.documentElement.style.colorScheme = scheme)", scheme)
    page.field("Partition").select_option(label="globex · rts · battle (40 cases)")
    for stop in tour(page, BATTLE):
        assert (stop, page.serious_faults(), page.evaluate(OVERFLOW)) == (stop, [], [])


def test_users_text_stays_text_and_any_name_is_a_field(visit):
    names = [MARKUP, "constructor", "__proto__"]
    schema = {"name": MARKUP, "identity": ["toString"], "solution": "valueOf"}
    schema |= {
        "features": dict.fromkeys(names, WORD),
        "search": {"fields": ["t"], "bm25": "english"},
    }
    common = {"toString": MARKUP, "t": f"🙂 {MARKUP} needle", "__proto__": "p", MARKUP: MARKUP}
    cases = [common | {"id": f"{MARKUP}{x}", "valueOf": MARKUP * (x % 2 + 1)} for x in range(4)]
    page = visit(schema, [*cases[:3], cases[3] | {"constructor": "own"}], width=390)
    expect(page.field("constructor")).to_have_value("")
    for stop in tour(page, dict.fromkeys(names, MARKUP) | {"Text to search for": "needle"}):
        page.settle()
        text = page.locator("body").inner_text()
        assert MARKUP in text
        assert (stop, page.locator("img").count(), page.evaluate(OVERFLOW)) == (stop, 0, [])
        assert not any(word in text for word in ("native code", "[object", "undefined", "NaN"))
        if stop == "decide":
            expect(page.locator("mark").first).to_have_text("needle")
            expect(page.locator(".matches details tr", has_text="constructor")).to_contain_text(
                "missing"
            )
        if stop == "browse":
            expect(page.rows("Cases").last).to_contain_text("own")


def test_56_features_are_readable_and_their_answer_is_in_view_on_a_phone(visit):
    cases = [
        dict.fromkeys(STARCRAFT.features, x) | {"id": x, "midBuild": f"b{x}"} for x in (0, 900)
    ]
    page = visit(STARCRAFT, cases, width=390)
    gist, heights = page.locator(".gist"), set()
    for value, said in ((900, "Advice: b"), ("many", "not a number")):
        page.fill({"ProtossPylon": value})
        expect(gist).to_contain_text(said)
        heights.add(gist.bounding_box()["height"])
    assert len(heights) == 1  # The results below it stay where they are.
    expect(gist).to_be_in_viewport(ratio=1)
    clipped = "all => all.filter((x) => x.scrollWidth > x.clientWidth).length"
    assert page.locator(".features label").evaluate_all(clipped) == 0
    page.fill({"ProtossPylon": "", "Filter features": "second gas"})
    expect(page.locator(".features .list label")).to_have_text(["ProtossSecondGas"])
    page.shows("-1 or 0 means never")
    page.fill({"ProtossSecondGas": 0, "Filter features": ""})
    page.field("ProtossPylon").press("Enter")
    expect(page.get_by_text("Advice: b0").last).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("group", name="What is asked")).to_contain_text("SecondGas never (0)")


@pytest.mark.parametrize("width", [390, 1300])
def test_a_comparison_of_56_features_leaves_the_focus_in_view_and_starts_with_the_total(
    visit, width
):
    names = list(STARCRAFT.features)
    cases = [dict.fromkeys(names, 900 + x) | {"id": x, "midBuild": "b"} for x in range(6)]
    cases[5][names[-1]] = 9000
    page = visit(STARCRAFT, cases, width=width, at='#browse?opened={"id":"0"}')
    page.press("Start from this case")
    page.settle()
    page.field("Compare case 1").press("Space")
    box = page.field("Compare case 5")
    box.press("Space")
    rows = page.rows("Differences")
    expect(rows).to_contain_text(["Total", names[-1], "51 other features"])
    expect(rows.first).to_be_in_viewport()
    expect(box).to_be_focused()
    expect(box).to_be_in_viewport(ratio=1)
    assert page.part("Comparison").bounding_box()["height"] < 1300
    page.unfold("The 51 other features")
    expect(page.rows("Other differences")).to_have_count(51)


def test_the_keyboard_alone_asks_weighs_opens_a_case_and_records_an_outcome(visit):
    cases = [{"id": "a", "x": 0, "y": 9}, {"id": "b", "x": 9, "y": 0}]
    page = visit({"features": {"x": X, "y": X}}, cases)
    keyboard = page.keyboard

    def tab_to(target, key="Tab"):
        expect(target).to_be_attached()
        for _ in range(25):
            keyboard.press(key)
            if target.evaluate("(node) => node === document.activeElement"):
                return
        pytest.fail(f"{key} does not reach {target}")

    for name in "xy":
        tab_to(page.field(name))
        keyboard.type("0")
    expect(page.cards.first).to_contain_text("Case a")
    keyboard.press("Tab")
    keyboard.press("ArrowRight")
    expect(page.cards.first).to_contain_text("Case b")
    tab_to(link := page.get_by_role("link", name="Case b"))
    keyboard.press("Enter")
    tab_to(page.locator("summary", has_text="Record an outcome"))
    keyboard.press("Enter")
    tab_to(page.field("Reward"))
    keyboard.type("1")
    keyboard.press("Enter")
    page.shows("The outcome is recorded.")
    expect(page.dialog.locator(":focus")).to_contain_text("Record an outcome")
    keyboard.press("Escape")
    expect(link).to_be_focused()
    expect(page.cards.first).to_contain_text("worked")
    tab_to(page.get_by_role("link", name="Browse"), "Shift+Tab")
    keyboard.press("Enter")
    expect(page.rows("Cases")).to_have_count(2)
