import random

import pytest

import cbr
from tests.samples import PLAIN, X, ids, memory

SCHEMA = PLAIN | {"solution": "move", "outcome": "won", "time": "at"}
DATED = [
    {"id": "a", "x": 1, "move": "u", "at": "2025-03-01"},
    {"id": "b", "x": 2, "move": "v", "at": "2025-03-02T18:00:00Z"},
    {"id": "c", "x": 3, "move": "w", "at": "2025-03-03"},
]


def test_a_date_stands_for_its_whole_day_and_sets_now():
    base = memory(SCHEMA, DATED)
    found = base.retrieve({"x": 3}, as_of="2025-03-02")
    assert (ids(found), found.plan.to_dict()["now"]) == (["b", "a"], "2025-03-02")
    assert (found.plan.to_dict()["as_of"], "where" in found.plan.to_dict()) == ("2025-03-02", False)
    assert ids(base.retrieve({"x": 3}, as_of="2025-03-02T12:00:00Z")) == ["a"]
    assert base.recommend({"x": 3}, as_of="2020-01-01").solution is None


def test_every_query_call_takes_it():
    base, then = memory(SCHEMA, DATED), {"as_of": "2025-03-02"}
    assert ids(base.retrieve_many([{"x": 3}], **then)[0]) == ["b", "a"]
    assert base.recommend_many([{"x": 3}], k=1, **then)[0].solution == "v"
    assert 3 not in base.next_question(**then)[0].values
    assert base.what_if({"x": 1}, "v", k=1, **then)[0].changes == {"x": 2}
    assert base.compare({"x": 3}, DATED[0], DATED[1], **then).difference == pytest.approx(-0.1)
    with pytest.raises(cbr.NotFound, match="had not happened"):
        base.compare({"x": 3}, DATED[0], DATED[2], **then)


def test_text_finds_nothing_later(make):
    schema = SCHEMA | {"search": {"fields": ["notes"], "bm25": "english"}}
    base = make(schema, [case | {"notes": "storm"} for case in DATED])
    assert ids(base.retrieve(text="storm", as_of="2025-03-01")) == ["a"]


def test_a_wrong_time_is_refused_and_cases_without_one_are_named():
    base = memory(SCHEMA, [*DATED, {"id": "undated", "x": 3}])
    with pytest.raises(cbr.InputError, match=r"as_of is 5, and the cases have times such as"):
        base.retrieve({"x": 3}, as_of=5)
    with pytest.raises(cbr.InputError, match=r"as_of is \"soon\""):
        base.retrieve({"x": 3}, as_of="soon")
    with pytest.raises(cbr.InputError, match=r"Add time ="):
        memory(PLAIN, DATED).retrieve({"x": 3}, as_of=5)
    found = base.retrieve({"x": 3}, as_of="2025-03-01")
    assert (ids(found), found.warnings[0][-19:]) == (["undated", "a"], "Such cases here: 1.")


@pytest.mark.parametrize("method", ["vote", "kriging"])
@pytest.mark.parametrize("solution", ["price", "kind"])
def test_advice_is_that_of_a_base_of_the_earlier_cases(solution, method):
    rng = random.Random(0)
    schema = {"features": {"x": X, "y": X}, "solution": solution, "time": "at"}
    schema["reuse"] = {"method": method}
    cases = []
    for at in range(700):
        x, y = rng.uniform(0, 10), rng.uniform(0, 10)
        kind = "late" if at > 500 and x > 5 else "ab"[x > y]
        cases.append({"id": at, "x": x, "y": y, "at": at, "price": x * y + at / 9, "kind": kind})
    base = memory(schema, cases)
    for tick, more in (
        (450, []),
        (30, []),
        (699, []),
        (300, [400]),
        (450, []),
        (450, range(1, 900, 9)),
    ):
        cases += (
            added := [cases[at % 700] | {"id": -at, "x": at / 90, "at": at + 0.5} for at in more]
        )
        base.add(added)
        earlier = memory(schema, [case for case in cases if case["at"] <= tick])
        for query in ({"x": 7, "y": 2}, {"x": 3, "y": 8}, {"x": 14, "y": 13}):
            found, right = base.recommend(query, as_of=tick), earlier.recommend(query)
            figures = [
                [x.solution, x.confidence, x.novelty, *(x.interval or ())] for x in (found, right)
            ]
            assert figures[0] == pytest.approx(figures[1])
