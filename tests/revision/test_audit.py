"""Duplicates, contradictions, stale cases and each case's confidence."""

import pytest

from tests.samples import TENANTS, memory

SCHEMA = TENANTS | {"solution": "move", "outcome": "won", "time": "tick"}
A = {"tenant": "a"}


def test_an_audit_finds_each_kind_within_partitions_and_changes_nothing(make):
    rows = [("a", 1, "go", 0), ("b", 1.05, "stay", 90), ("c", 8, "go", 100), ("d", 8, "go", 0)]
    cases = [A | dict(zip(("id", "x", "move", "tick"), row, strict=True)) for row in rows]
    base = make(SCHEMA, [*cases, cases[0] | {"tenant": "b", "move": "flee"}])
    base.record_outcome(cases[3], 1, at=95)
    before = base.cases()
    report = base.audit(max_age=50)
    assert [(x.a["id"], x.b["id"]) for x in report.contradictions] == [("a", "b")]
    assert [(x.a["id"], x.b["id"]) for x in report.duplicates] == [("c", "d")]
    assert [(x.key, x.age) for x in report.stale] == [(A | {"id": "a"}, 100)]
    assert min(report.cases, key=lambda x: x.confidence).key["id"] == "b"
    assert base.cases() == before


def test_all_tied_neighbours_count_towards_a_confidence():
    cases = [A | {"id": f"{at:02}", "x": 1, "move": "a" if at < 6 else "b"} for at in range(66)]
    found = [case.confidence for case in memory(SCHEMA, cases).audit().cases]
    assert found == pytest.approx([5.5 / 66] * 6 + [59.5 / 66] * 60)


REPORT = "The name node runs out of memory when a large directory is listed twice in a row"


@pytest.mark.parametrize("features", [{}, {"features": {"x": {"type": "categorical"}}}])
@pytest.mark.parametrize(
    ("search", "problems"),
    [
        ({"fields": ["p"], "bm25": "english"}, [*map(str, range(20)), REPORT, REPORT + "."]),
        ({"vector": "p"}, [*([1, at, 0] for at in (-2, -1, 0, 1)), [0, 0, 1], [0, 0.01, 1]]),
    ],
)
def test_an_audit_finds_near_duplicates_that_only_text_or_vectors_tell_apart(
    features, search, problems
):
    cases = [{"id": f"{at:02}", "x": 1, "p": p, "move": f"m{at}"} for at, p in enumerate(problems)]
    report = memory({"solution": "move", "search": search} | features, cases).audit()
    assert [[x.a["id"], x.b["id"]] for x in report.contradictions] == [
        [case["id"] for case in cases[-2:]]
    ]


def test_the_audit_sees_a_contradiction_however_short_the_sentence():
    notes = ["allergic", "not allergic", "the refund limit is 500 now", "the refund limit is 9 now"]
    cases = [{"id": at, "notes": x} for at, x in enumerate([*notes, "room 1", "room 2"])]
    found = (
        memory({"search": {"fields": ["notes"], "bm25": "english"}}, cases).audit().contradictions
    )
    assert [(x.a["id"], x.b["id"]) for x in found] == [("0", "1"), ("2", "3")]
