import json
import tomllib

import pytest
from playwright.sync_api import expect

from tests.samples import BATTLES, SKIRMISH
from tests.service.clients import SECRET, bearer


@pytest.fixture
def visit(browser, serve):
    """Opens the page. It must raise no error, and ask no other host for anything."""
    page, errors, asked, served = browser.new_page(), [], [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: asked.append(request.url))

    def visit(*words):
        served.append(serve(*words))
        page.goto(served[0].url)
        return page, served[0]

    yield visit
    page.close()
    assert not errors
    assert all(url.removeprefix("blob:").startswith(served[0].url) for url in asked)


def test_query_compare_and_download(visit):
    page, _ = visit(BATTLES, "--schema", SKIRMISH)
    expect(page.locator("#status")).to_contain_text("160 cases")
    page.get_by_label("opponent_race", exact=True).fill("zerg")
    page.get_by_label("Text to search for").fill("holding the chokes")
    expect(page.locator("#matches mark").first).to_have_text("choke")
    expect(page.locator("#advice h2")).to_contain_text("Recommended: turtle")
    expect(page.locator("#matches > li").first.locator(".bar span")).to_have_count(2)
    for at in (0, 1):
        page.get_by_role("checkbox").nth(at).check()
    expect(page.locator("#comparison")).to_contain_text("beside case")
    page.get_by_role("button", name="Start from this case").nth(2).click()
    expect(page.get_by_label("terrain", exact=True)).not_to_have_value("")
    page.get_by_label("Weight of map").fill("4")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download schema").click()
    assert tomllib.loads(download.value.path().read_text())["features"]["map"]["weight"] == 4


def test_the_keyboard_moves_a_slider_and_reranks_among_56_features(visit, file):
    names = [f"f{at}" for at in range(56)]
    page, _ = visit(file(f"id,{','.join(names)}\na,{'0,' * 55}9\nb,{'9,' * 55}0\n"))
    page.get_by_label("f0", exact=True).fill("0")
    page.get_by_label("Filter features").fill("f55")
    expect(page.locator("#features .field:visible")).to_have_count(1)
    page.keyboard.press("Tab")
    page.keyboard.type("0")
    expect(page.locator("#matches h2").first).to_have_text("Case a")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#matches h2").first).to_have_text("Case b")


def test_the_fusion_switch_reranks(visit, file):
    schema = file(
        '[search]\nfields = ["notes"]\nbm25 = "english"\ndense = "Xenova/all-MiniLM-L6-v2"',
        "s.toml",
    )
    page, _ = visit(file("id,notes\na,cat\nb,cat and dog\n"), "--schema", schema)
    page.get_by_label("Text to search for").fill("cat")
    expect(page.locator(".score")).to_have_text(["1.0000", f"{61 / 62:.4f}"])
    page.get_by_label("Fusion").select_option("convex")
    expect(page.locator(".score")).to_have_text(["1.0000", "0.0000"])


def test_empty_and_error_states_say_what_happened(visit):
    page, process = visit(BATTLES, "--schema", SKIRMISH)
    size = page.get_by_label("army_size", exact=True)
    size.fill("many")
    expect(page.get_by_role("alert")).to_contain_text('army_size is "many", not a number')
    size.fill("10..20")
    page.get_by_label("tenant").fill("nobody")
    expect(page.locator("#status")).to_contain_text("No cases match")
    process.terminate()
    process.wait()
    size.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")


def test_users_text_is_text_and_a_token_can_be_given(visit, file):
    markup = "<img src=x onerror=alert(1)>"
    cases = [
        {"id": 2**63 + 1, markup: markup, "notes": f"🙂 {markup} and then a needle in many words"}
    ]
    page, _ = visit(file(json.dumps(cases), "a.json"), "--jwt-key", file(SECRET, "key"))
    expect(page.get_by_role("alert")).to_contain_text("needs a token")
    page.get_by_label("Token").fill(bearer({})["authorization"].split()[1])
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Start from a stored case").click()
    page.get_by_label("Text to search for").fill("needle")
    expect(page.locator("mark")).to_have_text(["needle"])
    page.locator("summary").click()
    expect(page.locator("details")).to_contain_text(f"{2**63 + 1}")
    expect(page.locator("blockquote")).to_contain_text(markup)
    assert page.locator("img").count() == 0


def test_a_nested_case_and_its_plan_are_shown(visit, file):
    case = {"me": {"hp": 37}, "units": [{"kind": "tank"}], "build": ["pylon", "gateway"]}
    schema = """solution = "build"
        reuse = { type = "plan" }
        features."me.hp" = { type = "numeric", range = [0, 99] }
        features.units = { type = "objects", features = { kind = { type = "categorical" } } }"""
    page, _ = visit(file(json.dumps([case]), "games.json"), "--schema", file(schema, "s.toml"))
    page.get_by_role("button", name="Start from a stored case").click()
    expect(page.get_by_label("me.hp", exact=True)).to_have_value("37")
    expect(page.locator("#advice")).to_contain_text("In the nearest plan")
    page.get_by_label("units", exact=True).fill('[{"kind": "tank"}, {"kind": "scv"}]')
    expect(page.locator("#matches .score")).to_have_text("0.7500")
