"""Legs, fusion and blending against the oracle, on every backend."""

import random

import pytest

import cbr
from cbr.retrieval.text import searching
from tests.contract import oracle
from tests.samples import HYBRID, TENANTS, TOY, ids, scores, toy

WORDS = ["cat", "dog", "fish", "bird", "wolf", "frog", "moth", "crab", "seal", "newt"]
DICE = random.Random(0)
# Each text has its own length, so that no two tie within a leg.
CASES = [
    {
        "tenant": "a",
        "id": f"c{at}",
        "x": DICE.uniform(0, 10),
        "notes": " ".join(DICE.choices(WORDS, k=3) + [f"w{at}x"] * (at + 1)),
    }
    for at in range(60)
]
A, TEXT = {"tenant": "a"}, "cat wolf"
COSINES = {case["id"]: oracle.cosine(*toy([TEXT, case["notes"]])) for case in CASES}
KEYWORDS = oracle.bm25(TEXT, {case["id"]: case["notes"] for case in CASES})


@pytest.fixture
def base(make):
    return make(HYBRID, [*CASES, {"tenant": "b", "id": "other", "x": 5, "notes": TEXT}], **TOY)


def check(result, text_scores, share=0.5, k=8, cases=CASES):
    blended = [
        (
            c["id"],
            (1 - share) * oracle.feature_score(HYBRID, {"x": 5}, c)
            + share * text_scores.get(c["id"], 0),
        )
        for c in cases
    ]
    expected = oracle.top(blended, k)
    assert ids(result) == [id for id, _ in expected]
    assert scores(result) == pytest.approx([score for _, score in expected], abs=2e-6)
    for match in result:
        assert sum(row.value for row in match.breakdown) == pytest.approx(match.score, abs=1e-9)


@pytest.mark.parametrize("share", [0.05, 0.5, 0.95])
def test_one_leg_is_exact_beyond_its_depth(base, scanned, share):
    ask = {"text": TEXT, "k": 8, "depth": 1, "vector_weight": share}
    check(
        base.retrieve(A | {"x": 5}, strategy="semantic", **ask),
        {id: max(0, x) for id, x in COSINES.items()},
        share,
    )
    best = max(KEYWORDS.values())
    check(
        base.retrieve(A | {"x": 5}, strategy="lexical", **ask),
        {id: x / best for id, x in KEYWORDS.items()},
        share,
    )


@pytest.mark.parametrize("most_ids", [2, 20_000])
@pytest.mark.parametrize("least", [0, 2, 6])
@pytest.mark.parametrize("fusion", ["rrf", "dbsf", "convex"])
def test_fusion_follows_its_formula_under_where(base, monkeypatch, fusion, least, most_ids):
    monkeypatch.setattr(searching, "MOST_IDS", most_ids)
    allowed = [case for case in CASES if case["x"] >= least]
    legs = [
        oracle.top([(c["id"], leg[c["id"]]) for c in allowed if c["id"] in leg], 10)
        for leg in (COSINES, KEYWORDS)
    ]
    result = base.retrieve(
        A | {"x": 5},
        text=TEXT,
        k=8,
        depth=10,
        fusion=fusion,
        leg_weights={"dense": 3},
        where={"x": {"gte": least}},
    )
    check(result, oracle.fuse(fusion, legs, [3, 1]), cases=allowed)
    assert [row.name for row in result[0].breakdown] == ["x", "dense", "bm25"]
    assert (result.exact, result.plan.strategy) == (True, "hybrid")
    assert {"plan", "encode", "search", "score"} <= result.timings.keys()


def test_cascading_gives_the_cosine_to_keyword_hits_alone(base):
    result = base.retrieve(A | {"x": 5}, text=TEXT, k=8, strategy="cascading")
    check(result, {id: max(0, COSINES[id]) for id in KEYWORDS})
    assert not result.exact
    assert base.retrieve(A, text="zebra", strategy="cascading").plan.strategy == "semantic"


@pytest.mark.parametrize("fusion", ["rrf", "dbsf", "convex"])
def test_a_better_hit_of_another_tenant_stays_out(make, fusion):
    cases = [
        {"tenant": "b", "id": "theirs", "notes": "cat"},
        A | {"id": "ours", "notes": "cat dog fish"},
    ]
    assert ids(make(HYBRID, cases, **TOY).retrieve(A, text="cat", k=1, fusion=fusion)) == ["ours"]


def test_other_tenants_and_deleted_cases_leave_keyword_scores_alone(base):
    before = scores(base.retrieve(A, text=TEXT, strategy="lexical", k=30))
    base.add({"tenant": "b", "notes": "cat"} for _ in range(100))
    for id in base.add(A | {"notes": "cat"} for _ in range(20)):
        base.delete(A | {"id": id})
    assert scores(base.retrieve(A, text=TEXT, strategy="lexical", k=30)) == before


def test_a_fused_tie_goes_to_the_first_id_on_every_call(make):
    schema = {"search": {"fields": ["notes"], "bm25": "english", "vector": "v"}}
    base = make(
        schema,
        [{"id": "b", "notes": "cat", "v": [1, 1]}, {"id": "a", "notes": "cat dog", "v": [1, 0]}],
    )
    assert {base.retrieve(text="cat", vector=[1, 0], k=1)[0].id for _ in range(20)} == {"a"}


def test_min_score_applies_to_the_final_score(make):
    cases = [{"id": x, "v": [x, (1 - x * x) ** 0.5]} for x in (0.9, 0.3)]
    base = make({"search": {"vector": "v"}}, cases)
    assert scores(base.retrieve({"v": [2, 0]}, min_score=0.5)) == pytest.approx([0.9])
    for call in (lambda: base.retrieve(vector=[1, 0, 0]), lambda: base.add({"v": [1, 0, 0]})):
        with pytest.raises(cbr.InputError, match=r"dimension 3.*dimension 2"):
            call()


def test_text_search_on_an_empty_base_finds_nothing(make):
    assert not make(HYBRID, **TOY).retrieve(A, text="cat")


def test_text_alone_returns_only_what_a_leg_found(base):
    assert set(ids(base.retrieve(A, text=TEXT, strategy="lexical", k=99))) == KEYWORDS.keys()


def test_a_failed_leg_leaves_the_rest_to_answer(make):
    def flaky(texts):
        if texts == [TEXT]:
            raise OSError("no model")
        return toy(texts)

    result = make(HYBRID, CASES, encoders={"toy": flaky}).retrieve(A | {"x": 5}, text=TEXT, k=8)
    check(result, {id: x / max(KEYWORDS.values()) for id, x in KEYWORDS.items()})
    assert not result.exact
    assert "no model" in result.warnings[0]
    alone = make(
        TENANTS | {"search": {"fields": ["notes"], "dense": "toy"}}, CASES, encoders={"toy": flaky}
    )
    with pytest.raises(cbr.Unavailable, match="Nothing can answer"):
        alone.retrieve(A, text=TEXT)


def test_a_leg_that_the_backend_fails_on_is_left_out(base, monkeypatch):
    search = base._store.backend.search

    def failing(asked):
        if "bm25" in asked.legs:
            raise cbr.Unavailable("the index is gone")
        return search(asked)

    monkeypatch.setattr(base._store.backend, "search", failing)
    result = base.retrieve(A | {"x": 5}, text=TEXT, k=8)
    check(result, {id: max(0, x) for id, x in COSINES.items()})
    assert result.warnings == ["The bm25 leg failed, and was left out: the index is gone"]


def test_a_splade_leg_is_a_plain_dot_product(make):
    def letters(texts):
        return [{ord(letter): text.count(letter) for letter in set(text)} for text in texts]

    schema = {"search": {"fields": ["notes"], "splade": "letters"}}
    base = make(
        schema, [{"id": x, "notes": x} for x in ("aaab", "ab", "z")], encoders={"letters": letters}
    )
    assert [(m.id, m.score) for m in base.retrieve(text="ab")] == [("aaab", 1), ("ab", 0.5)]


def test_a_streamed_partition_gives_the_same_text_scores(make, base):
    streamed = make(HYBRID, CASES, memory_budget=1, **TOY)
    for strategy in ("hybrid", "semantic"):
        first, second = (
            x.retrieve(A | {"x": 5}, text=TEXT, depth=5, strategy=strategy)
            for x in (base, streamed)
        )
        assert ids(first) == ids(second)


def test_text_alone_keeps_to_where_beyond_a_legs_depth(base):
    allowed = [(case["id"], max(0, COSINES[case["id"]])) for case in CASES if case["x"] >= 6]
    ask = {"strategy": "semantic", "k": 3, "depth": 1, "where": {"x": {"gte": 6}}}
    assert ids(base.retrieve(A, text=TEXT, **ask)) == [id for id, _ in oracle.top(allowed, 3)]
    assert (
        set(ids(base.retrieve(A, text=TEXT, rerank={"outcome": 1}, **ask))) <= dict(allowed).keys()
    )
