"""The example game, in a real browser. A fixed `Math.random` settles each battle and each draw."""

import functools
import http.server
import json
import re
import shutil
import threading

import numpy as np
import pytest
from playwright.sync_api import expect

import cbr
from tests.export import runtimes
from tests.export.host import Host
from tests.samples import BATTLES, ROOT, memory

pytestmark = pytest.mark.slow
GAME = ROOT / "docs" / "examples" / "game"
SCHEMA = GAME / "general.toml"
BATTLE = {"opponent_race": "zerg", "army_size": 24, "enemy_size": 24, "terrain": "hills"}
"""The battle that a random number of 0.1 gives."""


@pytest.fixture
def folder(run, tmp_path):
    runtimes.need("node", path=runtimes.WASM)
    folder = shutil.copytree(GAME, tmp_path / GAME.relative_to(ROOT))
    (tmp_path / "clients").symlink_to(runtimes.CLIENTS)
    words = "--schema", SCHEMA, "tenant=acme", "--learning"
    run("export", BATTLES, *words, "-o", folder / "tactics.onnx")
    return folder


@pytest.fixture
def visit(browser, folder, tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
        browser.new_page() as page,
    ):

        def visit(draw):
            page.add_init_script(f"window.draw = {draw}; Math.random = () => window.draw")
            page.goto(f"http://127.0.0.1:{server.server_port}/docs/examples/game/")
            expect(page.locator("#battle")).to_contain_text("Battle 1", timeout=30_000)
            return page

        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield visit
        server.shutdown()


def fight(page, tactic, number):
    page.get_by_role("button", name=tactic).click()
    expect(page.locator("#result")).to_contain_text(f"Battle {number},")


def test_the_game_shows_its_precedents_and_learns_from_both_players(visit):
    page = visit(0.1)
    fight(page, "rush", 1)
    cells = page.locator("#precedents td").all_inner_texts()
    best = memory(SCHEMA, cbr.read(BATTLES)).retrieve({"tenant": "acme"} | BATTLE)[0]
    shown = [f"{x:.2f}" for x in (best.score, best.breakdown[0].value)]
    assert [cells[0], *cells[3:5]] == [best.id, *shown]
    assert "It remembers 122 battles" in page.inner_text("#result")

    lines = page.evaluate("fetch(download.href).then((reply) => reply.text())").splitlines()
    theirs, yours = map(json.loads, lines)
    assert yours.items() >= (BATTLE | {"tenant": "acme", "tactic": "rush", "won": True}).items()
    assert ("propensity" in theirs, "propensity" in yours) == (True, False)
    fight(page, "rush", 2)
    assert page.locator("#precedents td").first.inner_text() == f"new 1 {theirs['tactic']}"


def test_the_game_names_the_rule_that_a_small_army_obeys(visit):
    page = visit(0.01)
    fight(page, "rush", 1)
    assert "The general chose turtle" in page.inner_text("#result")
    assert "too few to attack" in page.inner_text("#reason")


@pytest.mark.parametrize("explores", [False, True])
def test_the_game_shows_its_confidence_and_says_when_it_explores(visit, folder, explores):
    host = Host(model=(folder / "tactics.onnx").read_bytes())
    feed = host.feed([BATTLE])

    def answer(explore, draw):
        query = np.array([[*host.encode(BATTLE), explore, draw]], np.float32)
        outputs = host.session.run(["choice", "confidence"], feed | {"query": query})
        return [each.item() for each in outputs]

    favourite, _ = answer(0, 0)
    draws = (np.arange(200) + 0.5) / 200
    draw = next(x for x in draws if (answer(1, x)[0] != favourite) == explores)
    choice, confidence = answer(1, draw)

    page = visit(0.1)
    page.evaluate(f"window.draw = {draw}")
    fight(page, "rush", 1)
    reason = page.inner_text("#reason")
    shown, tactic = re.search(r"(\d+)% confident that (\w+) is best", reason).groups()
    assert tactic == host.about["solutions"][choice]
    assert int(shown) == pytest.approx(100 * confidence, abs=1)
    assert ("exploring" in reason) == explores
