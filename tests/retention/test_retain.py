import pytest

import cbr
from tests.samples import TENANTS, memory

SCHEMA = TENANTS | {"solution": "move", "outcome": "won", "time": "tick"}
A = {"tenant": "a"}


def rewards(base, key):
    return [event["reward"] for event in base.outcomes(key)]


def test_outcomes_are_events_that_outlive_a_replacement_and_not_a_deletion(make):
    base = make(SCHEMA, case := A | {"id": 1, "x": 1, "won": 1})
    for reward in (0.2, 0.4):
        base.record_outcome(case, reward, event_id="game")
    base.add(A | {"id": 1, "x": 2})
    assert rewards(base, case) == [1, 0.4]
    base.delete(case)
    with pytest.raises(cbr.NotFound):
        base.record_outcome(case, 1)
    base.add(case)
    assert rewards(base, case) == [1]
    with pytest.raises(cbr.InputError, match="from 0 to 1"):
        base.record_outcome(case, 2)


def test_retain_merges_only_a_twin_with_the_same_solution(make):
    base = make(SCHEMA)
    first = base.retain(A | {"x": 5, "colour": "red", "move": "go", "won": 1})
    for _ in range(2):
        assert (
            base.retain(A | {"id": "game", "x": 5.1, "colour": "red", "move": "go", "won": 0})
            == first
        )
    assert rewards(base, first) == [1, 0]
    for other in ({"move": "stay"}, {"x": 7}, {"colour": None}, {"tenant": "b"}):
        assert base.retain(A | {"x": 5, "colour": "red", "move": "go"} | other) != first
    assert len(base) == 5


def test_cases_that_differ_in_their_text_are_no_twins():
    base = memory(SCHEMA | {"search": {"fields": ["notes"], "bm25": "english"}})
    keys = [
        base.retain(A | {"x": 1, "notes": notes})
        for notes in ("disk full", "login slow", "Disk  full")
    ]
    assert keys[0] == keys[2] != keys[1]


def test_capacity_evicts_the_least_useful_of_the_partition(make):
    cases = [
        A | {"id": "winner", "x": 0, "won": 1},
        A | {"id": "loser", "x": 1, "won": 0},
        {"tenant": "b", "id": "other", "x": 1, "won": 0},
    ]
    base = make(SCHEMA, cases)
    base.retain(A | {"id": "new", "x": 9, "won": 0}, capacity=2)
    assert [case["id"] for case in base.cases()] == ["new", "winner", "other"]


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


def test_an_id_that_was_merged_can_come_back_as_another_case():
    base = memory(SCHEMA)
    first = base.retain(A | {"id": "g1", "x": 1, "move": "a", "won": 1})
    base.retain(again := A | {"id": "g2", "x": 1, "move": "a", "won": 0})
    with pytest.raises(cbr.NotFound, match=r"merged into .g1"):
        base.record_outcome(again, 1)
    assert base.retain(again | {"x": 9, "move": "b", "won": 1})["id"] == "g2"
    assert rewards(base, first) == [1, 0]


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
def test_an_audit_finds_twins_that_only_text_or_vectors_tell_apart(features, search, problems):
    cases = [{"id": f"{at:02}", "x": 1, "p": p, "move": f"m{at}"} for at, p in enumerate(problems)]
    report = memory({"solution": "move", "search": search} | features, cases).audit()
    assert [[x.a["id"], x.b["id"]] for x in report.contradictions] == [
        [case["id"] for case in cases[-2:]]
    ]
