"""Random schemas, cases and queries, on every backend and through both scans."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cbr
from tests.contract import oracle
from tests.samples import ids, memory, scores, slow

LEVELS = ["low", "mid", "high", "top"]
TAXONOMY = {a: {a + b: [a + b + c for c in "123"] for b in "xyz"} for a in "pqr"} | {"alone": []}
TAXA = [a + b + c for a in "pqr" for b in "xyz" for c in ("", "1", "2", "3")] + [
    "p",
    "alone",
    "new",
]
KINDS = [
    ({"type": "numeric", "range": [0, 100]}, lambda d: d.uniform(-20, 130)),
    ({"type": "numeric", "range": [0, 8]}, lambda d: d.randint(0, 8)),
    ({"type": "numeric", "range": [7, 7]}, lambda d: d.choice([7, 7, 8])),
    ({"type": "numeric", "range": [1.7e9, 1.7e9 + 6000]}, lambda d: 1.7e9 + 60 * d.randint(0, 99)),
    ({"type": "numeric", "range": [0, 1e6], "reach": 30}, lambda d: d.choice([1e6, *range(50)])),
    ({"type": "numeric", "range": [0, 50], "reach": 10}, lambda d: d.uniform(0, 50)),
    (
        {"type": "numeric", "range": [0, 9], "reach": {"below": "inf", "above": 3}},
        lambda d: d.uniform(0, 9),
    ),
    (
        {"type": "numeric", "range": [1, 90], "never": [-1, 0]},
        lambda d: d.choice([-1, 0, d.randint(1, 120)]),
    ),
    ({"type": "numeric", "period": 24}, lambda d: d.uniform(0, 30)),
    *(
        (
            {"type": "numeric", "range": [0, 10], "reach": 4, "measure": name},
            lambda d: d.uniform(0, 10),
        )
        for name in oracle.CURVES
    ),
    *(
        (
            {
                "type": "numeric",
                "knots": [0, 1, 5, 40],
                "places": [0, 0.4, 0.5, 1],
                "smooth": smooth,
            },
            lambda d: d.choice([1, 5, d.uniform(-9, 60), d.uniform(0, 2)]),
        )
        for smooth in (0, 0.7)
    ),
    ({"type": "categorical"}, lambda d: f"c{d.randint(0, 16)}"),
    ({"type": "categorical"}, lambda d: d.choice(["a", "B", " b", "c"])),
    ({"type": "text"}, lambda d: f"w{d.randint(0, 600)}"),
    ({"type": "categorical", "levels": LEVELS}, lambda d: d.choice([*LEVELS, "other"])),
    ({"type": "tags"}, lambda d: d.sample("abcde", d.randint(1, 3))),
    ({"type": "numeric", "knots": [0, 1, 5, 40]}, lambda d: d.expovariate(0.2) - 1),
    ({"type": "position", "reach": 9}, lambda d: [d.uniform(0, 9), d.randint(0, 9)]),
    (
        {"type": "position", "reach": 5, "measure": "gaussian"},
        lambda d: [d.uniform(0, 9), 1, d.uniform(0, 9)],
    ),
    (
        {"type": "categorical", "table": {"a": {"b": 0.7, "c": 0.2}}, "symmetric": False},
        lambda d: d.choice("abcd"),
    ),
    ({"type": "categorical", "taxonomy": TAXONOMY}, lambda d: d.choice(TAXA)),
    ({"type": "sequence"}, lambda d: d.choices("abc", k=d.randint(1, 6))),
    ({"type": "sequence", "prefix": True}, lambda d: d.choices("abc", k=d.randint(1, 6))),
]
EXTRAS = st.fixed_dictionaries(
    {
        "weight": st.sampled_from([0.01, 0.5, 1, 1, 3, 40]),
        "missing": st.sampled_from([0, 0, 0.3, "ignore"]),
    }
)


@st.composite
def worlds(draw, most=120):
    kinds = draw(st.lists(st.tuples(st.sampled_from(KINDS), EXTRAS), min_size=1, max_size=7))
    rng, gaps = random.Random(draw(st.integers())), draw(st.sampled_from([0, 0, 0.25]))
    features = {f"f{at}": keys | extra for at, ((keys, _), extra) in enumerate(kinds)}

    def record():
        found = {f"f{at}": value(rng) for at, ((_, value), _) in enumerate(kinds)}
        return {name: x for name, x in found.items() if rng.random() >= gaps} or found

    size = draw(st.sampled_from([1, 9, most, most]))
    cases = [
        record() | {"id": f"c{at}", "tenant": rng.choice("aab"), "n": at} for at in range(size)
    ]
    queries = [record() | {"tenant": "a"} for _ in range(4)]
    for name, value in queries[0].items():
        if "range" in features.get(name, ()) and "never" not in features[name]:
            queries[0][name] = rng.choice(
                [{"min": value}, {"max": value}, {"min": value, "max": value + 2}]
            )
    return {"identity": ["tenant"], "features": features}, cases, queries, draw(st.integers(1, 12))


def agrees(result, schema, cases, query, k, least=0):
    own = [case for case in cases if case["tenant"] == query["tenant"]]
    scored = [(case["id"], oracle.feature_score(schema, query, case)) for case in own]
    expected = [pair for pair in oracle.top(scored, k) if round(pair[1], 12) >= least]
    assert scores(result) == pytest.approx([score for _, score in expected], abs=1e-12)
    assert ids(result) == [id for id, _ in expected]
    assert result.exact


@given(worlds())
def test_ranking_scores_and_breakdowns_are_the_oracles(make, world):
    schema, cases, queries, k = world
    with make(schema, cases) as base:
        for query, result in zip(queries, base.retrieve_many(queries, k=k), strict=True):
            agrees(result, schema, cases, query, k)
            for match in result:
                assert match.case["tenant"] == "a"
                assert sum(row.value for row in match.breakdown) == pytest.approx(
                    match.score, abs=1e-9
                )
                assert all(row.value == row.similarity * row.weight for row in match.breakdown)


@settings(max_examples=5 * settings().max_examples)
@given(worlds(most=700))
@pytest.mark.slow
def test_the_scan_loses_no_case_under_where_min_score_and_writes(scanned, world):
    schema, cases, queries, k = world
    base = memory(schema, cases[: len(cases) * 2 // 3])
    base.retrieve(queries[0])
    for case in cases[len(cases) * 2 // 3 :]:
        base.add(case)
    for case in cases[::7]:
        base.delete(case)
    kept = [case for at, case in enumerate(cases) if at % 7]
    for query in queries:
        agrees(base.retrieve(query, k=k), schema, kept, query, k)
    result = base.retrieve(queries[1], k=k, where={"n": {"gte": 5}}, min_score=0.625)
    agrees(result, schema, [case for case in kept if case["n"] >= 5], queries[1], k, 0.625)


@pytest.mark.parametrize(("keys", "value"), KINDS, ids=range(len(KINDS)))
def test_the_search_is_exact_among_many_cases_of_one_kind(scanned, keys, value):
    """Enough for candidates to be thinned out, and so skewed that the scan is capped."""
    rng = random.Random(str(keys))
    weights = {"f0": 1, "f1": 1, "f2": 1, "f3": rng.choice([1, 300])}
    features = {name: keys | {"weight": weight} for name, weight in weights.items()}
    schema = {"identity": ["tenant"], "features": features}

    def record(gaps):
        return {x: value(rng) for x in features if rng.random() >= gaps} | {"tenant": "a"}

    cases = [record(0.02) | {"id": f"c{at}"} for at in range(700)]
    base = memory(schema, cases)
    for k in (1, 2, 1, 60):
        query = record(0)
        agrees(base.retrieve(query, k=k), schema, cases, query, k)


@settings(max_examples=8)
@given(worlds(), st.randoms(use_true_random=True))
def test_doubled_weights_and_another_insertion_order_change_nothing(make, world, rng):
    schema, cases, queries, k = world
    doubled = {name: 2 * keys["weight"] for name, keys in schema["features"].items()}
    with make(schema, cases) as first, make(schema, rng.sample(cases, len(cases))) as second:
        for query in queries:
            expected = first.retrieve(query, k=k)
            for result in (
                first.retrieve(query, k=k, weights=doubled),
                second.retrieve(query, k=k),
            ):
                assert (ids(result), scores(result)) == (ids(expected), scores(expected))


@settings(max_examples=8)
@given(worlds())
def test_a_partition_past_the_budget_is_streamed_exactly(make, world):
    schema, cases, queries, k = world
    with make(schema, cases, memory_budget=1) as base:
        agrees(base.retrieve(queries[1], k=k), schema, cases, queries[1], k)
        assert base._engine.cache.bytes <= 1


def test_the_best_case_may_be_the_last_of_20000(scanned):
    cases = [{"id": at, "x": 1 + at % 9} for at in range(20_000)] + [{"id": "z", "x": 0}]
    base = memory({"features": {"x": {"type": "numeric", "range": [0, 10]}}}, cases)
    assert ids(base.retrieve({"x": 0}, k=4)) == ["z", "0", "10008", "10017"]


@pytest.mark.parametrize("k", [1, slow(10), 64, slow(700), 5000])
@pytest.mark.slow
def test_thousands_of_cases_that_drift_and_tie_are_ranked_as_a_loop_does(scanned, k):
    rng = random.Random(k)
    features = {name: {"type": "numeric", "range": [0, 50]} for name in "xyz"}
    schema = {"features": features | {"c": {"type": "categorical", "weight": 0.3}}}

    def case(at):
        numbers = {"x": rng.randint(0, 3), "y": at // 90, "z": round(rng.gauss(at / 100, 2))}
        return numbers | {"c": rng.choice("abc"), "id": f"c{at}", "tenant": "a"}

    cases = list(map(case, range(4500)))
    base = memory(schema, cases[:2000])
    for size in (2000, 2007, 4500):
        base.add(cases[len(base) : size])
        for query in (cases[0], cases[size - 1], {"tenant": "a", "c": "b", "id": 0}):
            agrees(result := base.retrieve(query, k=k), schema, cases[:size], query, k)
            every = [round(oracle.feature_score(schema, query, x), 12) for x in cases[:size]]
            last = round(result[-1].score, 12)
            left_out = sum(score >= last for score in every) > k
            assert result.tied == every.count(last) * left_out


@pytest.mark.parametrize("measure", ["linear", "gaussian"])
def test_a_new_case_beyond_all_the_others_is_found(scanned, measure):
    feature = {"type": "numeric", "range": [0, 100], "measure": measure}
    cases = [{"id": at, "x": at % 50, "y": at // 50} for at in range(2000)]
    base, query = memory({"features": dict.fromkeys("xy", feature)}, cases), {"x": 100, "y": 0}
    assert ids(base.retrieve(query, k=1)) == ["49"]
    base.add({"id": "new", "x": 100, "y": 30})
    assert ids(base.retrieve(query, k=1)) == ["new"]


@pytest.mark.parametrize("k", [1, 20])
def test_many_queries_find_what_numpy_finds_among_all_the_cases(scanned, k):
    points = np.random.default_rng(0).random((9400, 8))
    records = [dict(zip("abcdefgh", each, strict=True)) for each in points.tolist()]
    features = {name: {"type": "numeric", "range": [0, 1]} for name in "abcdefgh"}
    base = memory({"features": features}, records[400:])
    for point, result in zip(points, base.retrieve_many(records[:400], k=k), strict=False):
        expected = np.sort(1 - np.abs(points[400:] - point).mean(1))[::-1][:k]
        assert scores(result) == pytest.approx(expected, abs=1e-12)


def test_a_scan_of_301_features_agrees(scanned):
    rng = random.Random(0)
    schema = {"features": {f"f{at}": {"type": "numeric", "range": [0, 1]} for at in range(301)}}
    cases = [
        {name: rng.random() for name in schema["features"]} | {"id": f"c{at}", "tenant": "a"}
        for at in range(300)
    ]
    agrees(memory(schema, cases).retrieve(cases[-1], k=7), schema, cases, cases[-1], 7)


def test_any_and_lists_span_partitions(make):
    schema = {
        "identity": ["tenant", "game"],
        "features": {"x": {"type": "numeric", "range": [0, 1]}},
    }
    base = make(schema, [{"tenant": t, "game": g, "id": 1, "x": 1} for t in "abc" for g in (1, 2)])

    def found(**identity):
        return [(m.case["tenant"], m.case["game"]) for m in base.retrieve(identity | {"x": 1}, k=9)]

    assert found(tenant=["c", "a"], game=2.0) == [("a", 2), ("c", 2)]
    assert (
        found(tenant="b", game=cbr.ANY)
        == found(tenant="b", game={"any": True})
        == [("b", 1), ("b", 2)]
    )
    assert found(tenant=[], game=cbr.ANY) == found(tenant="A", game="1") == []
