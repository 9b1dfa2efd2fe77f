"""Whether any case is close: for a query alone, and after a what-if edit."""

import pytest

from tests.samples import REPORTS, REPORTS_SCHEMA, TOY, TWO_ROADS, TWO_ROADS_SCHEMA, memory


@pytest.mark.parametrize("budget", [1, 10**9])
def test_novelty_needs_no_solution_and_equals_that_of_advice(budget):
    plain = memory(REPORTS_SCHEMA, REPORTS, memory_budget=budget, **TOY)
    solved = [case | {"fix": "ab"[case["id"] % 2]} for case in REPORTS]
    advised = memory(REPORTS_SCHEMA | {"solution": "fix"}, solved, **TOY)
    others = {"text": REPORTS[0]["notes"], "where": {"id": {"ne": 0}}}
    assert 0 < plain.novelty(**others) == advised.recommend(**others).novelty < 1
    assert plain.novelty(text=REPORTS[0]["notes"]) == 0
    assert plain.novelty({"x": 99}) == 1


def test_an_edit_that_leads_away_from_every_case_is_marked_and_comes_last():
    base, query = memory(TWO_ROADS_SCHEMA, TWO_ROADS), {"x": 2, "y": 2}
    edits = base.what_if(query, "b")
    assert [(*x.changes, x.has_precedent) for x in edits] == [("x", True), ("y", False)]
    assert edits[0].distance > edits[1].distance
    assert [x.novelty for x in edits] == [base.recommend(query | x.changes).novelty for x in edits]
    assert "do not rely" in base.what_if(query, "b", mutable=["y"]).reason
