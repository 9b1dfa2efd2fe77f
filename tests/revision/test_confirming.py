"""Confirmations, a case's own half-life, and the confidence signal."""

import time

import pytest

import cbr
from tests.samples import PLAIN, ids, memory

TIMED = PLAIN | {"time": "at", "solution": "move", "outcome": "won"}
CASES = [{"id": id, "x": x, "move": "go", "at": at} for id, x, at in [("a", 1, 0), ("b", 9, 20)]]


def signal(base, name, **keywords):
    return {x.id: x.score for x in base.retrieve({"x": 5}, rerank={name: 1}, k=9, **keywords)}


def stale(base):
    return [each.key["id"] for each in base.audit(max_age=15).stale]


def test_a_confirmed_case_is_as_recent_as_its_confirmation(make):
    base = make(TIMED, CASES)
    assert (signal(base, "temporal", half_life=10)["a"], stale(base)) == (0.25, ["a"])
    assert [base.confirm(CASES[0], at=at) for at in (10, 5)] == [10, 10]
    copy = memory(TIMED, base.cases(history=True))
    for each in (base, copy):
        assert (signal(each, "temporal", half_life=10)["a"], stale(each)) == (0.5, [])
    assert (base.confirm(CASES[0]), base.purge({}, max_age=1)) == (20, 0)
    assert (base.outcomes(CASES[0]), base.retrieve({"x": 1})[0].count) == ([], 1)
    with pytest.raises(cbr.InputError, match="ticks throughout"):
        base.confirm(CASES[0], at="2025-01-01")
    with pytest.raises(cbr.NotFound, match="no case"):
        base.confirm({"id": "c"})


def test_confirming_one_case_expires_no_other():
    base = memory(TIMED, [case | {"won": 1} for case in CASES])
    before = base.recommend({"x": 5}, half_life=10).options[0].expected_reward
    base.confirm(CASES[0], at=5000)
    assert (stale(base), base.purge({}, max_age=15), base.confirm(CASES[1])) == ([], 0, 5000)
    assert base.recommend({"x": 5}, half_life=10).options[0].expected_reward == before
    with pytest.raises(cbr.InputError, match="a date or a tick"):
        memory(TIMED, {"id": "a", "x": 1}).confirm({"id": "a"})


def test_a_confirmation_outlasts_merges_condensing_and_an_older_export():
    base = memory(TIMED, CASES)
    base.retain(CASES[0] | {"id": "twin", "at": 1})
    older = base.cases(history=True)
    base.confirm({"id": "twin"}, at=30)
    base.add(older)
    assert signal(base, "temporal", half_life=10) == {"a": 1, "b": 0.5}
    base.retain({"x": 9, "move": "go", "at": 20}, capacity=1)
    assert list(signal(base, "temporal", half_life=10, now=40).values()) == [0.5]


def test_dates_are_confirmed_by_the_clock_even_for_a_case_without_one(monkeypatch):
    base = memory(TIMED, [CASES[0] | {"at": None}, CASES[1] | {"at": "2001-08-30T01:46:40"}])
    monkeypatch.setattr(time, "time", lambda: 1e9)
    assert base.confirm(CASES[0]) == "2001-09-09T01:46:40Z"
    assert signal(base, "temporal", half_life=10) == pytest.approx({"a": 1, "b": 0.5})


def test_a_case_may_have_its_own_half_life_or_none():
    lives = {"quick": 5, "usual": None, "lasting": "never"}
    cases = [
        {"id": id, "x": 5, "at": 0, "life": x, "move": id, "won": 1} for id, x in lives.items()
    ]
    base = memory(TIMED | {"half_life": "life"}, [*cases, CASES[1]])
    expected = {"quick": 1 / 16, "usual": 1 / 4, "lasting": 1, "b": 1}
    assert signal(base, "temporal", half_life=10) == pytest.approx(expected)
    assert signal(base, "temporal") == pytest.approx(expected | {"usual": 1})
    assert stale(base) == ["quick", "usual"]
    assert base.purge({}, max_age=15, dry_run=True).cases == [{"id": "quick"}, {"id": "usual"}]
    base.record_outcome(cases[0], 1, at=15)
    expected |= {"quick": 1 / 16 + 1 / 2, "b": 0}
    options = base.recommend({"x": 5}, among=list(lives), half_life=10).options
    earned = {x: (expected[x] + 0.5) / (expected[x] + 1) for x in lives}
    assert {x.solution: x.expected_reward for x in options} == pytest.approx(earned)
    with pytest.raises(cbr.InputError, match="life is 0, not a half-life"):
        base.add({"x": 1, "life": 0})
    base.add({"id": "undated", "x": 5})
    assert signal(base, "temporal")["undated"] == 0


def test_confidence_is_a_cases_own_field_or_follows_its_outcomes():
    base = memory(TIMED | {"confidence": "trust"}, CASES)
    assert "0.5 for every case" in base.retrieve({"x": 5}, rerank={"confidence": 1}).warnings[0]
    base.add({"id": "c", "x": 5, "trust": 0.9, "won": 0})
    for reward in (1, 1, 0):
        base.record_outcome(CASES[0], reward)
    assert signal(base, "confidence") == {"a": 2.5 / 4, "b": 0.5, "c": 0.9}
    reason = base.retrieve({"x": 5}, rerank={"confidence": 1})[0].reasons[0]
    assert (reason.code, reason.context) == ("trusted", {"fields": ["trust"]})


def test_an_audit_feeds_confidence_and_supersede_settles_its_contradiction(make):
    moves = {"a": "go", "b": "go", "c": "go", "odd": "stop"}
    base = make(TIMED, [{"id": id, "x": 5, "move": move} for id, move in moves.items()])
    report = base.record_audit()
    expected = dict.fromkeys("abc", 2.5 / 4) | {"odd": 0.5 / 4}
    assert {x.key["id"]: x.confidence for x in report.cases} == expected
    assert signal(memory(TIMED, base.cases(history=True)), "confidence") == expected
    base.record_outcome({"id": "odd"}, 1)
    base.retain({"x": 5, "move": "stop"})
    assert signal(base, "confidence") == expected | {"odd": 1.5 / 5}
    clash = report.contradictions[0]
    base.supersede(clash.b, by=clash.a)
    assert (base.record_audit().contradictions, ids(base.retrieve({"x": 5}))) == ([], list("abc"))
    assert signal(base, "confidence") == dict.fromkeys("abc", 2.5 / 3)
    base.add([{"id": "a", "x": 5, "move": "stop"}, {"id": "b", "x": 5, "move": "go", "note": 1}])
    assert signal(base, "confidence") == {"a": 0.5, "b": 2.5 / 3, "c": 2.5 / 3}


@pytest.mark.parametrize("last", ["never", "None", "inf"])
@pytest.mark.parametrize("many", [0, 200])
def test_half_lives_and_confidences_are_read_from_a_table(file, last, many):
    rows = [
        f"a;5;0;{last};90%",
        "b;5;0;2,5;0,25",
        "c;5;0;;",
        *(f"d{n};0;0;7;0" for n in range(many)),
    ]
    schema = TIMED | {"half_life": "life", "confidence": "sure"}
    base = memory(schema, cbr.read(file("\n".join(["id;x;at;life;sure", *rows])), schema=schema))
    ask = {"where": {"x": 5}, "now": 5}
    assert signal(base, "temporal", half_life=5, **ask) == pytest.approx(
        {"a": 1, "b": 0.25, "c": 0.5}
    )
    assert signal(base, "confidence", **ask) == {"a": 0.9, "b": 0.25, "c": 0.5}


@pytest.mark.parametrize("source", ["cases.csv", "~/cases.csv", "-"])
def test_an_audit_of_a_file_cannot_be_recorded(run, file, monkeypatch, source):
    path = file("id,x,move\na,1,go\nb,1,stop\n")
    monkeypatch.chdir(path.parent)
    monkeypatch.setenv("HOME", str(path.parent))
    with path.open() as piped:
        monkeypatch.setattr("sys.stdin", piped)
        assert "cbr add" in run("audit", source, "--solution", "move", "--record", fails=True)
