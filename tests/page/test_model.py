import threading
import tomllib

import attrs
import pytest
from playwright.sync_api import expect

import cbr
from tests.page.visitor import BATTLE
from tests.samples import ACME, SKIRMISH, X

pytestmark = pytest.mark.slow
STORED = cbr.Schema.load(SKIRMISH)
NARROW = {"type": "numeric", "range": [0, 200], "measure": "gaussian", "reach": 20}


def test_a_curve_moves_the_ranking_and_is_stored_only_when_that_is_asked_for(visit):
    page = visit()
    page.fill(BATTLE)
    page.follow("Model")
    expect(page.part("terrain").locator("li")).to_contain_text(
        ["hills57 cases1.00", "0.30", "0.50"]
    )
    plot = page.part("army_size").get_by_role("img")
    expect(plot).to_have_attribute(
        "aria-label", "Similarity in army_size: 0.85 at 11, and 0.455 at 150"
    )
    page.field("Curve of army_size").select_option("gaussian")
    page.fill({"Reach of army_size": 20, "Type the weight of terrain": 3})
    expect(page.get_by_role("img", name=f"army_size: {16 ** -(1.5**2):.3g} at 11")).to_be_visible()

    features = {
        "army_size": NARROW,
        "terrain": STORED.features["terrain"].to_dict() | {"weight": 3},
    }
    draft = attrs.evolve(STORED, features=STORED.features | features)
    before = [match.id for match in page.base.retrieve(ACME | BATTLE, k=50)]
    after = page.base.retrieve(ACME | BATTLE, schema=draft)
    moves = [(x, before.index(x.id)) for x in after]
    assert [was for _, was in moves] != [*range(5)]
    words = [
        f"{x.score:.4f}" + ("as before" if was == at else f"{'▼▲'[was > at]} from {was + 1}")
        for at, (x, was) in enumerate(moves)
    ]
    expect(page.rows("Ranking")).to_contain_text(words)
    text = page.download("Download schema")
    assert cbr.Schema.load(tomllib.loads(text)) == draft
    assert "# Battles in a strategy game" in text

    page.shows("They are not stored.")
    page.press("Store…")
    expect(page.rows("Changes")).to_have_count(3)
    assert page.base.schema == STORED
    page.base.set_schema(attrs.evolve(STORED, name="renamed"))
    page.press("Replace the stored schema")
    expect(page.alert).to_contain_text("Someone has changed the stored schema. Nothing was stored")
    expect(page.locator("h1")).to_contain_text("renamed")
    page.settle()
    page.press("Replace the stored schema")
    page.shows("The schema is stored.")
    assert page.base.schema == attrs.evolve(draft, name="renamed")


def test_a_schema_that_another_client_stores_is_taken_up(visit):
    page = visit()
    page.settle()
    page.base.set_schema(attrs.evolve(STORED, ranking={"weights": {"terrain": 9}}))
    page.fill({"terrain": "hills"})
    expect(page.field("Type the weight of terrain")).to_have_value("9")


def test_a_wrong_entry_is_named_and_can_be_taken_back(visit):
    page = visit(at="#model")
    page.unfold("Edit its entry")
    page.fill({"Entry of opponent_race": '{"type": "categorical", "levls": []}'})
    page.press("Try it")
    expect(page.alert).to_contain_text('Did you mean "levels"?')
    page.press("Back to the stored entry")
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.get_by_text("They are not stored.")).to_be_hidden()


def test_an_evaluations_warnings_stand_before_its_figures(visit):
    page = visit(at="#model")
    page.field("Partition").select_option(label="globex · rts · battle (40 cases)")
    page.get_by_label("Ask with each case's text too").check()
    page.press("Evaluate")
    warning = page.get_by_text('"notes" may give the answer away')
    expect(page.rows("By period")).to_have_count(5)
    assert warning.bounding_box()["y"] < page.rows("Figures").first.bounding_box()["y"]


def test_an_evaluation_is_the_engines_and_a_tuned_schema_is_only_tried(visit):
    page = visit(at="#model")
    page.field("Partition").select_option(label="globex · rts · battle (40 cases)")
    page.press("Evaluate")
    cases = page.base.cases(ACME | {"tenant": "globex"})
    report = cbr.evaluate(cases, STORED, only=list(STORED.features))
    expect(page.rows("Figures").first).to_contain_text(
        f"{report.accuracy:.1%}{report.baseline:.1%}"
    )
    counts = [str(row.get(x, 0)) for row in report.confusion.values() for x in report.confusion]
    expect(page.locator(".confusion td")).to_have_text(counts)
    dots = page.get_by_role("img", name="Calibration plot").locator("circle")
    expect(dots).to_have_count(len(report.calibration))

    page.press("Tune")
    page.press("Try it in place of your changes")
    weight = cbr.tune(cases, STORED).features["army_size"].weight
    expect(page.field("Type the weight of army_size")).to_have_value(f"{weight:g}")
    page.shows("The settings have changed since this was run.")
    page.press("Evaluate")
    page.shows("The schema was tuned on these very cases")
    page.settle()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert page.base.schema == STORED


def test_a_long_job_shows_its_progress_in_any_view_and_stop_ends_it(visit, monkeypatch):
    ended = threading.Event()

    def endless(*_, progress, **__):
        try:
            while not ended.wait(0.02):
                progress("testing", 30, 120)
        finally:
            ended.set()

    monkeypatch.setattr(cbr, "evaluate", endless)
    page = visit({"solution": "move", "features": {"x": X}}, [{"x": 1, "move": "a"}], at="#model")
    try:
        page.press("Evaluate")
        page.follow("Browse")
        page.follow("Model")
        page.shows("testing 25%")
        expect(page.get_by_role("progressbar")).to_have_js_property("value", 0.25)
        page.press("Stop")
        assert ended.wait(10)
    finally:
        ended.set()
    expect(page.get_by_role("progressbar")).to_be_hidden()
    expect(page.get_by_role("alert")).to_have_count(0)
