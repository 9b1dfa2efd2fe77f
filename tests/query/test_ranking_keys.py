import pytest

from tests.samples import HYBRID, PLAIN, TOY, ids, memory, scores
from tests.service.clients import client

CASES = [
    {"id": "a", "x": 4, "colour": "red", "at": 0, "move": "go"},
    {"id": "b", "x": 4, "colour": "red", "at": 5, "move": "go"},
    {"id": "c", "x": 9, "colour": "blue", "at": 9, "move": "stay"},
]
SCHEMA, QUERY = PLAIN | {"time": "at", "solution": "move"}, {"x": 5, "colour": "red"}


@pytest.mark.parametrize(
    "defaults",
    [
        {"min_score": 0.9},
        {"weights": {"x": 9}},
        {"diversity": 0.9},
        {"rerank": {"temporal": 1}, "half_life": 3},
    ],
)
def test_none_clears_a_schemas_default_and_leaving_it_out_keeps_it(defaults):
    base, cleared = memory(SCHEMA | {"ranking": defaults}, CASES), dict.fromkeys(defaults)
    assert scores(base.retrieve(QUERY, **cleared)) == [0.95, 0.95, 0.3]
    assert scores(base.retrieve(QUERY)) != [0.95, 0.95, 0.3]
    reply = client(base).post("/v1/retrieve", json={"query": QUERY} | cleared).json()
    assert [match["score"] for match in reply["matches"]] == [0.95, 0.95, 0.3]


def test_none_keeps_a_default_that_cannot_be_off():
    assert ids(memory(SCHEMA | {"ranking": {"k": 1}}, CASES).retrieve(QUERY, k=None)) == ["a"]


def test_a_querys_weights_join_the_schemas():
    base = memory(SCHEMA | {"ranking": {"weights": {"x": 3, "colour": 9}}}, CASES)
    assert scores(base.retrieve(QUERY, weights={"colour": 1}, k=1)) == pytest.approx([3.7 / 4])


def test_a_key_that_a_call_cannot_use_is_named():
    base = memory(SCHEMA, CASES)
    numeric = memory(SCHEMA | {"solution": "at", "reuse": {"type": "numeric"}}, CASES)
    for key, found in [
        ("diversity", base.recommend(QUERY, diversity=0.5)),
        ("explore", numeric.recommend(QUERY, explore=0.5)),
        ("min_score", base.compare(QUERY, *CASES[::2], min_score=0.5)),
        ("diversity", base.compare(QUERY, *CASES[:2], diversity=0.5)),
        ("half_life", base.retrieve(QUERY, half_life=3)),
        ("salience_decay", base.retrieve(QUERY, salience_decay=3)),
    ]:
        assert [warning.split()[0] for warning in found.warnings] == [key]
    assert not base.recommend(QUERY, half_life=3).warnings
    assert not base.retrieve(QUERY, half_life=3, rerank={"temporal": 1}).warnings
    assert not memory(SCHEMA | {"ranking": {"half_life": 3}}, CASES).retrieve(QUERY).warnings


@pytest.mark.parametrize(("fusion", "count"), [("rrf", 1), ("dbsf", 1), ("convex", 0)])
def test_leg_weights_outside_convex_fusion_are_named(fusion, count):
    base = memory(HYBRID, {"tenant": "a", "notes": "cat"}, **TOY)
    result = base.retrieve({"tenant": "a"}, text="cat", fusion=fusion, leg_weights={"dense": 3})
    assert [warning.split()[0] for warning in result.warnings] == ["leg_weights"] * count


@pytest.mark.parametrize("search", [{"bm25": "english"}, {"dense": "toy"}])
def test_diversity_passes_over_a_case_with_the_same_text(search):
    notes = {"a": "cat dog", "b": "cat dog", "c": "cat moth crab"}
    cases = [{"id": id, "x": 5, "notes": text} for id, text in notes.items()]
    base = memory(PLAIN | {"search": {"fields": ["notes"]} | search}, cases, **TOY)
    assert ids(base.retrieve({"x": 5}, text="cat dog cat", k=2)) == ["a", "b"]
    assert ids(base.retrieve({"x": 5}, text="cat dog cat", k=2, diversity=0.9)) == ["a", "c"]


def test_a_case_that_scores_just_min_score_stays():
    assert ids(memory(SCHEMA, CASES).retrieve(QUERY, min_score=0.95)) == ["a", "b"]
