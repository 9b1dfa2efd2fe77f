import math

import pytest

import cbr
from tests.samples import HYBRID, PLAIN, TOY, X, ids, memory, scores

SCHEMA = PLAIN | {"time": "at", "salience": "stakes", "outcome": "won"}


@pytest.mark.parametrize(("old", "new"), [("2025-01-01", "2025-01-11T01:00+01:00"), (100, 110)])
def test_every_signal_on_dates_and_on_ticks(make, old, new):
    cases = [
        {"id": "old", "x": 5, "at": old, "stakes": 0.8, "won": 1},
        {"id": "new", "x": 0, "at": new},
        {"id": "bare", "x": 5},
    ]
    base = make(SCHEMA, cases)
    base.record_outcome(cases[0], 0.5)
    weights = {"relevance": 4, "temporal": 2, "salience": 1, "outcome": 1}
    result = base.retrieve({"x": 5}, rerank=weights, half_life=10, salience_decay=0.1)
    assert {match.id: 8 * match.score for match in result} == pytest.approx(
        {"old": 4 + 2 * 0.5 + 0.8 * math.exp(-1) + 0.75, "new": 2 + 2 + 0.5, "bare": 4 + 0.5}
    )
    assert [reason.code for reason in result[0].reasons] == [
        "exact_match",
        "recent",
        "proven_outcome",
    ]
    assert sum(row.value for row in result[0].breakdown) == pytest.approx(result[0].score)


def test_the_rerank_comes_before_the_top_k(scanned):
    base = memory(SCHEMA, [{"id": at, "x": 10 if at == 999 else 0, "at": at} for at in range(1000)])
    assert ids(
        base.retrieve({"x": 0}, k=1, rerank={"relevance": 1, "temporal": 9}, half_life=1)
    ) == ["999"]


def test_negative_unknown_and_absent_weights():
    base = memory(SCHEMA, {"x": 5, "stakes": 0.5, "at": 3})
    result = base.retrieve({"x": 5}, rerank={"relevance": 2, "salience": -1, "luck": 9})
    assert scores(result) == [(2 - 0.5) / 2]
    assert "luck" in result.warnings[0]
    assert scores(base.retrieve({"x": 0}, rerank={"salience": -1})) == [0.5]
    assert scores(base.retrieve({"x": 5}, rerank={"temporal": 1}, half_life=1, now=0)) == [1]
    with pytest.raises(cbr.InputError, match="ticks throughout"):
        base.retrieve({"x": 5}, rerank={"temporal": 1}, half_life=1, now="2025-01-01")


def test_match_signals_say_which_kind_of_leg_listed_the_case(make):
    base = make(HYBRID, [{"tenant": "a", "id": x, "notes": x} for x in ("cat", "dog")], **TOY)
    result = base.retrieve({"tenant": "a"}, text="cat", rerank={"text_match": 3, "vector_match": 1})
    assert scores(result) == [1, 0.25]


def test_diversity_passes_over_a_near_duplicate_and_keeps_the_scores(make):
    cases = [{"id": "a", "x": 4}, {"id": "b", "x": 4}, {"id": "c", "x": 8}]
    result = make(PLAIN, cases).retrieve({"x": 5}, k=2, diversity=0.5)
    assert [(m.id, m.score) for m in result] == [("a", 0.9), ("c", 0.7)]
    assert (result[1].reasons[-1].code, result.exact) == ("diversity", False)


def test_a_negative_relevance_finds_the_least_like_though_the_scan_overrates_it(scanned):
    schema = SCHEMA | {"features": {"x": X, "y": X | {"missing": "ignore"}}}
    cases = [{"id": at, "x": 7, "y": 7} for at in range(50)] + [{"id": "least", "x": 10}]
    base = memory(schema, [*cases, {"x": 0, "y": 0}, {"x": 1, "y": 10}])
    result = base.retrieve({"x": 0, "y": 0}, k=1, rerank={"relevance": -1, "outcome": 1})
    assert (ids(result), scores(result)) == (["least"], [0.5])
