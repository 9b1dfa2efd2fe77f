"""The absolute scale, its threshold and its novelty, against plain loops, on every backend."""

import pickle
import random

import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import cbr
from cbr.index import sampling
from cbr.reuse.novelty import text as text_novelty
from tests.contract import oracle
from tests.contract.test_text import CASES, COSINES, KEYWORDS, TEXT, WORDS, A
from tests.samples import HYBRID, PLAIN, TOY, ids, memory, toy

LEXICAL = HYBRID | {"search": {"fields": ["notes"], "bm25": "english"}}
BLENDED = HYBRID | {"ranking": {"keyword_weight": 0.3}}
EACH_SCALE = pytest.mark.parametrize(
    "schema", [HYBRID, LEXICAL, BLENDED], ids=["dense", "keywords", "both"]
)


def tf_idf(text, cases):
    """scikit-learn's, which would pass over a word of the query that no case has."""
    notes = [case["notes"] for case in cases]
    model = TfidfVectorizer(vocabulary=set(" ".join([text, *notes]).split())).fit(notes)
    found = (model.transform(notes) @ model.transform([text]).T).toarray().ravel()
    return dict(zip([case["id"] for case in cases], found, strict=True))


def similarities(schema, query, cases, share=0.5):
    text = query["notes"]
    weight = schema.get("ranking", {}).get("keyword_weight", "dense" not in schema["search"])
    texts = {x["id"]: (1 - weight) * max(0, oracle.cosine(*toy([text, x["notes"]]))) for x in cases}
    for id, cosine in tf_idf(text, cases).items() if weight else ():
        texts[id] += weight * cosine
    if "x" not in query:
        return texts
    features = {x["id"]: oracle.feature_score(schema, {"x": query["x"]}, x) for x in cases}
    return {id: (1 - share) * features[id] + share * texts[id] for id in texts}


def test_similarity_is_the_relevance_with_the_cosine_whatever_the_ranking(make):
    base, query = make(HYBRID, CASES, **TOY), A | {"x": 5, "notes": TEXT}
    expected = similarities(HYBRID, query, CASES, 0.3)
    rankings = [{"fusion": x} for x in ("rrf", "dbsf", "convex")]
    rankings += [{"strategy": x} for x in ("semantic", "cascading")] + [{"rerank": {"outcome": 1}}]
    for ranking in rankings:
        result = base.retrieve(query, vector_weight=0.3, depth=3, k=12, **ranking)
        found = {x.id: x.similarity for x in pickle.loads(pickle.dumps(result))}
        assert found == pytest.approx({id: expected[id] for id in found}, abs=1e-6)
        assert result.to_dict()["matches"][0]["similarity"] == result[0].similarity


def test_with_keywords_alone_it_is_the_tf_idf_cosine(make):
    result = make(LEXICAL, CASES).retrieve(A, text=f"{TEXT} zebra", k=99)
    expected = tf_idf(f"{TEXT} zebra", CASES)
    assert {x.id: x.similarity for x in result} == pytest.approx({x: expected[x] for x in KEYWORDS})
    assert (result[0].score, result[0].similarity < 0.7) == (1, True)


@EACH_SCALE
def test_min_similarity_applies_before_the_top_is_taken(make, schema):
    bases = [make(schema, CASES, memory_budget=x, **TOY) for x in (1, 1 << 30)]
    for query in (A | {"notes": TEXT}, A | {"notes": TEXT, "x": 5}):
        expected = similarities(schema, query, CASES)
        levels = sorted(set(expected.values()))
        for base, least in zip(bases * 2, (levels[-6], levels[-9], levels[-20], 1), strict=True):
            ask = {"depth": 2, "strategy": "lexical" if schema is LEXICAL else "semantic"}
            ask |= {"rerank": {"outcome": 1}, "where": {"x": {"gte": 1}}}
            passing = [x for x in ids(base.retrieve(query, k=99, **ask)) if expected[x] >= least]
            found = base.retrieve(query, k=4, min_similarity=max(least - 1e-5, 0), **ask)
            assert ids(found) == passing[:4]
            assert [x.similarity for x in found] == pytest.approx(
                [expected[x] for x in ids(found)], abs=1e-6
            )


def test_keywords_can_carry_a_case_that_the_vectors_did_not_list():
    cases = [A | {"id": x, "notes": x} for x in ("cat", "dog", "fish", "bird")]
    far = {"encoders": {"toy": lambda texts: [[1, 9 * (x == "cat")] for x in texts]}}
    base = memory(HYBRID | {"ranking": {"keyword_weight": 0.9}}, cases, **far)
    found = base.retrieve(A, text="Cat", k=1, depth=1, strategy="semantic", min_similarity=0.9)
    assert [(x.id, x.similarity) for x in found] == [("cat", pytest.approx(0.9 + 0.1 / 82**0.5))]


def test_the_best_of_a_bad_lot_is_no_precedent():
    cases = [case | {"move": "go"} for case in CASES]
    schema = HYBRID | {
        "solution": "move",
        "ranking": {"min_similarity": max(COSINES.values()) + 1e-3},
    }
    base = memory(schema, cases, **TOY)
    assert not base.retrieve(A, text=TEXT)
    assert base.retrieve(A, text=TEXT, min_similarity=None)[0].score > 0.9
    advice = base.recommend(A, text=TEXT)
    assert (advice.solution, "reaches the min_similarity" in advice.reason) == (None, True)


@pytest.mark.parametrize("rerank", [None, {"relevance": 1, "outcome": 1}])
def test_without_text_similarity_is_the_score_without_signals(rerank):
    base = memory(HYBRID, [A | {"id": x, "x": x} for x in (5, 7, 10)], **TOY)
    result = base.retrieve(A | {"x": 5}, min_similarity=0.8, rerank=rerank)
    assert [x.similarity for x in result] == pytest.approx([1, 0.8])


def novelty(schema, query, cases):
    def nearest(case):
        found = similarities(schema, {x: case[x] for x in query.keys() & case.keys()}, cases)
        return max(found[id] for id in found if id != case["id"])

    best = max(similarities(schema, query, cases).values())
    return sum(nearest(case) > best + 1e-6 for case in cases) / len(cases)


@EACH_SCALE
@pytest.mark.parametrize("way", ["at once", "searched", "streamed"])
@pytest.mark.slow
def test_novelty_is_on_the_same_scale_and_follows_writes(monkeypatch, schema, way):
    monkeypatch.setattr(text_novelty, "_AT_ONCE", 0 if way == "searched" else 99)
    rng, schema = random.Random(1), schema | {"solution": "move"}
    cases = [
        A | {"id": str(at), "x": rng.uniform(0, 10), "move": "go"}
        | {"notes": " ".join(rng.choices(WORDS, k=5))}
        for at in range(16)
    ]  # fmt: skip
    del cases[3]["x"]
    base = memory(schema, cases[:14], memory_budget=1 if way == "streamed" else 1 << 30, **TOY)
    queries = [A | {"notes": " ".join(rng.choices(WORDS, k=5))} for _ in range(2)]
    queries += [query | {"x": 4} for query in queries]
    for held in (cases[:14], cases[2:]):
        found = [base.recommend(query).novelty for query in queries]
        assert found == pytest.approx([novelty(schema, query, held) for query in queries])
        assert set(found) - {0, 1}
        base.add(cases[14:])
        base.delete(cases[0])
        base.delete(cases[1])
    assert base.recommend(cases[5]).novelty == 0
    assert base.recommend(A | {"x": 99}, text="zebra", max_novelty=0.99).solution is None


@EACH_SCALE
def test_a_mended_sample_gives_what_a_fresh_base_gives(make, monkeypatch, schema):
    monkeypatch.setattr(sampling, "SAMPLE_SIZE", 8)
    monkeypatch.setattr(text_novelty, "_AT_ONCE", 0)
    schema, cases = schema | {"solution": "move"}, [case | {"move": "go"} for case in CASES[:40]]
    base = make(schema, cases[:20], **TOY)
    for count in range(24, 41, 4):
        base.add(cases[count - 4 : count])
        base.delete(cases[count - 24])
        fresh = memory(schema, base.cases(), **TOY)
        for text in ("cat", "cat wolf w3x", "dog fish bird"):
            first, second = (x.recommend(A | {"x": 3}, text=text) for x in (base, fresh))
            assert first.novelty == second.novelty


def test_a_number_asked_by_unlike_text_gets_a_wider_interval():
    notes = [f"{a} {b} fish" for a in WORDS[:2] for b in WORDS[3:]]
    cases = [A | {"notes": x, "price": 10.5 + at} for at, x in enumerate(notes)]
    base = memory(LEXICAL | {"solution": "price"}, cases)
    near, far = (base.recommend(A, text=x) for x in (notes[3], "fish zebra yak emu"))
    assert (near.novelty, far.novelty, far.confidence) == (0, 1, 0)
    assert far.interval[1] - far.interval[0] > near.interval[1] - near.interval[0]
    assert "unlike the cases" in far.warnings[0]


def test_judgments_suggest_a_threshold(run, file):
    cosines = {"a": 0.9, "b": 0.8, "c": 0.3}
    schema = {"identity": [], "search": {"vector": "v"}}
    axes = {id: [float(id == x) for x in "abc"] for id in cosines}
    base = memory(schema, [{"id": id, "v": [*axis, 0]} for id, axis in axes.items()])
    # Each query also has a cosine of 0.35 with the next case.
    queries = {
        id: {"v": [cosine * x + 0.35 * y for x, y in zip(axes[id], axes[other], strict=True)]}
        for (id, cosine), other in zip(cosines.items(), "bca", strict=True)
    }
    for id, query in queries.items():
        query["v"].append((1 - cosines[id] ** 2 - 0.35**2) ** 0.5)
    report = cbr.evaluate_retrieval(base, {id: {id: 1} for id in cosines}, queries)
    found = report.separation
    strict = cbr.evaluate_retrieval(
        base, {id: {id: 1} for id in cosines}, queries, min_similarity=0.85
    )
    assert (strict.separation, strict.means["mrr"]) == (found, 1 / 3)
    assert (report.threshold, found.kept, found.false_alarms) == pytest.approx((0.575, 2 / 3, 0))
    assert (found.auc, *found.interval) == pytest.approx((2 / 3, 2 / 3 - 1.96 / 3, 1))
    cases, pairs = (
        file("id,x\n1,0\n2,1\n3,20\n4,19\n5,7\n6,13\n"),
        file("a,b\n1,2\n3,4\n", "pairs.csv"),
    )
    assert "min_similarity of 0.825 keeps 100%" in run("eval", cases, "--judgments", pairs)


def test_judged_queries_may_be_a_list_of_records():
    base = memory(PLAIN, [{"id": "near", "x": 1}, {"id": "far", "x": 9}])
    report = cbr.evaluate_retrieval(base, {"q": {"far": 1}}, [{"id": "q", "x": 2}])
    assert report.means["mrr"] == 1 / 2
