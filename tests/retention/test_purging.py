"""Deleting the cases that meet a condition."""

import pytest

import cbr
from cbr.retention import purging
from tests.samples import TENANTS, memory, scores

A = {"tenant": "a"}
SCHEMA = TENANTS | {"solution": "move", "outcome": "won", "time": "tick"}
AGED = [{"tenant": t, "id": n, "x": n, "tick": 10 * n} for t in "ab" for n in range(5)]


def test_a_purge_deletes_what_its_dry_run_listed(make, monkeypatch):
    monkeypatch.setattr(purging, "_BATCH", 1)
    base = make(SCHEMA, AGED)
    base.supersede(A | {"id": 0})
    base.record_outcome(A | {"id": 0}, 1, at=0)
    base.record_outcome(A | {"id": 1}, 1, at=35)
    rule = {"max_age": 5, "where": {"x": {"lte": 2}}}
    listed = base.purge(A, **rule, dry_run=True)
    assert (listed, listed.cases, len(base)) == (2, [A | {"id": "0"}, A | {"id": "2"}], 9)
    assert base.purge(A, **rule).cases == listed.cases
    assert (base.get(A | {"id": 0}), base.info().outcomes, len(base)) == (None, 1, 8)
    assert scores(base.retrieve(A | {"x": 1})) == pytest.approx([1, 0.8, 0.7])
    assert base.purge({"tenant": cbr.ANY}, max_age=60, now=100) == 6


def test_a_purge_spares_a_case_that_changed_since_its_survey(monkeypatch):
    base, survey = memory(SCHEMA, AGED), purging._survey
    monkeypatch.setattr(
        purging, "_survey", lambda *x: (survey(*x), base.add(A | {"id": 0, "x": 9}))[0]
    )
    assert base.purge(A, where={"x": [0, 1]}).cases == [A | {"id": "1"}]


@pytest.mark.parametrize(
    ("identity", "rule"),
    [
        (None, {}),
        ({}, {}),
        (A | {"id": 1}, {}),
        (A, {"where": {"tik": 1}}),
        (A, {"where": {"season": {"lt": 2, "or_missing": True}}}),
        (A, {"max_age": -1}),
        (A, {"max_age": 1, "now": "2025-01-01"}),
        (A, {"now": 5}),
        (A, {"dry_run": "yes"}),
    ],
)
def test_a_doubtful_purge_deletes_nothing(identity, rule):
    base = memory(SCHEMA, AGED)
    with pytest.raises(cbr.InputError):
        base.purge(identity, **rule)
    assert len(base) == 10
