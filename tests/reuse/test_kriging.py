import math
import pickle
import random

import numpy as np
import pytest

import cbr
from tests.samples import WORD, X, memory

SCALE = {"type": "numeric", "knots": [0, 2, 10], "places": [0, 0.6, 1], "smooth": 0.5}
FEATURES = {
    "x": X | {"weight": 3},
    "y": SCALE,
    "near": X | {"reach": 4, "missing": 0.3},
    "colour": WORD,
    "kind": WORD | {"table": {"a": {"b": 0.5}}},
    "tags": {"type": "tags"},
}
KEYS = {"method": "kriging", "decay": 3, "noise": 0.3}


def simulated(size, seed=0):
    rng = random.Random(seed)
    cases = [
        {
            "id": f"c{at}",
            **{name: round(rng.uniform(0, 10), 2) for name in ("x", "y", "near")},
            "colour": rng.choice("rgb"),
            "kind": rng.choice("abc"),
            "tags": rng.sample("pqrstuvw", 3),
        }
        for at in range(size)
    ]
    for case in cases:
        case["price"] = 10.5 * case["x"] + rng.gauss(100, 5)
        case["move"] = "abc"[int(case["x"] + rng.uniform(0, 2)) // 5]
        case["won"] = rng.random() < case["y"] / 10
    return cases


def schema(solution, features=FEATURES, **reuse):
    ignored = [name for name in ("price", "move", "won") if name != solution]
    return {"solution": solution, "ignore": ignored, "features": features, "reuse": KEYS | reuse}


def influences(base, cases, query):
    """The textbook formula, with each similarity from a plain query."""

    def kernel(asked):
        scores = {match.id: match.score for match in base.retrieve(asked, k=999)}
        return [math.exp(-3 * (1 - scores[case["id"]])) for case in cases]

    return np.linalg.solve(
        np.array([kernel(x) for x in cases]) + 0.3 * np.eye(len(cases)), kernel(query)
    )


def total(advice):
    return math.fsum(term.value for term in advice.contributions)


@pytest.mark.parametrize("budget", [1, 10**9])
def test_an_estimate_is_the_mean_plus_each_influence_times_its_difference(budget):
    *cases, query = simulated(41)
    base = memory(schema("price"), cases, memory_budget=budget)
    prices = np.array([case["price"] for case in cases])
    terms = influences(base, cases, query) * (prices - prices.mean())
    advice = base.recommend(query)
    assert advice.solution == pytest.approx(prices.mean() + terms.sum(), abs=1e-9)
    ranked = np.argsort(-np.abs(terms))
    assert {(x.source, x.name): x.value for x in advice.contributions} == pytest.approx(
        {("case", cases[at]["id"]): terms[at] for at in ranked[:10]}
        | {
            ("prior", "other cases"): terms[ranked[10:]].sum(),
            ("prior", "partition"): prices.mean(),
        },
        abs=1e-9,
    )


def test_classes_are_kriged_as_one_hot_columns(make):
    *cases, query = simulated(41, seed=1)
    base = make(schema("move"), cases)
    hot = np.array([[case["move"] == move for move in "abc"] for case in cases], float)
    scores = np.maximum(hot.mean(0) + influences(base, cases, query) @ (hot - hot.mean(0)), 0)
    advice = base.recommend(query)
    supports = {option.solution: option.support for option in advice.options}
    assert supports == pytest.approx(dict(zip("abc", scores / scores.sum(), strict=True)))
    assert advice.confidence == pytest.approx(advice.options[0].probability)


@pytest.mark.parametrize("method", ["vote", "kriging"])
@pytest.mark.parametrize("kind", ["price", "move", "won"])
def test_advice_is_the_sum_of_its_contributions_and_the_same_when_streamed(method, kind):
    cases, reuse = simulated(150), {"method": method, "blend": 0.25, "neighbours": 30}
    keys = schema("move" if kind == "won" else kind, **reuse)
    if kind == "won":
        keys |= {"outcome": "won", "ignore": ["price"]}
        keys["reuse"] |= {"reward_range": [-2, 6]}
    held, streamed = memory(keys, cases), memory(keys, cases[::-1], memory_budget=1)
    for at, case in enumerate(simulated(8, seed=2)):
        query = {name: case[name] for name in list(FEATURES)[: at % 7]}
        advice, other = pickle.loads(pickle.dumps(held.recommend(query))), streamed.recommend(query)
        first = advice.options[0]
        expected = {"price": advice.solution, "move": first.support, "won": first.expected_reward}
        assert total(advice) == pytest.approx(expected[kind], abs=1e-9)
        assert sum(option.probability for option in advice.options) == pytest.approx(1)
        assert (total(other), other.confidence, other.novelty) == pytest.approx(
            (total(advice), advice.confidence, advice.novelty)
        )


def test_an_adjustment_names_its_feature():
    cases = [{"id": at, "x": at / 4, "price": 100.5 + 10 * at} for at in range(20)]
    advice = memory({"solution": "price", "features": {"x": X}}, cases).recommend({"x": 7}, k=1)
    assert [(x.source, x.name, round(x.value)) for x in advice.contributions] == [
        ("case", "19", 290),
        ("adjustment", "x", 90),
    ]


def test_ten_copies_of_a_precedent_do_not_count_ten_times():
    cases = [{"x": 2, "move": "copied"}] * 10 + [{"x": x, "move": "near"} for x in (4.5, 5.5)]
    found = [memory(schema("move", {"x": X}, method=x), cases) for x in ("vote", "kriging")]
    assert [base.recommend({"x": 5}).solution for base in found] == ["copied", "near"]


def test_a_merged_case_weighs_as_its_experiences_would_apart():
    cases = [{"x": x, "move": move} for x, move in [(3, "a")] * 6 + [(4, "b"), (8, "b"), (3, "b")]]
    apart, merged = memory(keys := schema("move", {"x": X}), cases), memory(keys)
    for case in cases:
        merged.retain(case)
    assert len(merged) == 4
    kernel = np.exp(-0.3 * np.abs(np.subtract.outer(*[[3.4] + [x["x"] for x in cases]] * 2)))
    own = np.linalg.solve(kernel[1:, 1:] + 0.3 * np.eye(9), kernel[0, 1:])
    support = {x.solution: x.support for x in merged.recommend({"x": 3.4}).options}
    assert support["a"] == pytest.approx(2 / 3 + own[:6].sum() / 3 - 2 / 3 * own[6:].sum())
    one, other = (base.recommend({"x": 3.4}) for base in (apart, merged))
    assert (one.options[0].support, one.confidence) == pytest.approx(
        (other.options[0].support, other.confidence)
    )


def test_a_new_case_counts_at_once():
    base = memory(schema("price", {"x": X}, noise=0.001), simulated(50))
    base.add({"id": "new", "x": 5.005, "price": 999.5})
    advice = base.recommend({"x": 5.005})
    assert (advice.contributions[0].name, advice.solution > 600) == ("new", True)


def test_a_similarity_that_is_no_covariance_cannot_give_wild_influences():
    table = {"hub": dict.fromkeys("abcdef", 1.0)}
    cases = [{"kind": kind, "price": 0.5 + at} for at, kind in enumerate([*"abcdef", "hub"])]
    # The kernel's least eigenvalue is 1 - √6, which such a noise all but cancels.
    keys = schema(
        "price",
        {"kind": WORD | {"table": table}, "x": X | {"weight": 1e-9}},
        noise=6**0.5 - 0.999,
        decay=50,
    )
    base = memory(keys, [case | {"x": 0} for case in cases])
    for kind in ("a", "hub"):
        assert 0 < base.recommend({"kind": kind, "x": 0}).solution < 7


def test_kriged_rewards_follow_what_worked_nearby():
    cases = [
        {"x": x / 10, "move": move, "won": (x < 50) == (move == "low")}
        for x in range(100)
        for move in ("low", "high")
    ]
    keys = {"solution": "move", "outcome": "won", "features": {"x": X}}
    base = memory(keys | {"reuse": {"method": "kriging"}}, cases)
    found = [base.recommend({"x": x}) for x in (1, 9, 4.95)]
    assert [x.solution for x in found[:2]] == ["low", "high"]
    assert (found[0].confidence > 0.95, found[2].confidence < 0.6) == (True, True)


def test_what_kriging_cannot_weigh_is_voted_on_and_named():
    keys = schema("move", {"x": X}) | {"search": {"fields": ["notes"], "bm25": "english"}}
    base = memory(keys, [{"x": x, "move": "ab"[x > 4], "notes": "a raid"} for x in range(9)])
    assert base.recommend({"x": 1}).warnings == []
    assert base.recommend({"x": 1}, text="raid").warnings == [
        "The cases voted: kriging cannot take text into account."
    ]


def test_one_class_and_one_number_get_plain_answers():
    cases = [{"x": x / 2, "move": "go", "price": 7.5} for x in range(20)]
    assert memory(schema("move", {"x": X}), cases).recommend({"x": 3}).solution == "go"
    advice = memory(schema("price", {"x": X}), cases).recommend({"x": 3})
    assert (advice.solution, advice.interval) == (7.5, (7.5, 7.5))


@pytest.mark.parametrize(
    "reuse", [{"method": "krigging"}, {"decay": 0}, {"bounds": [5, 1]}, {"bounds": [0, "big"]}]
)
def test_a_wrong_key_is_named(reuse):
    with pytest.raises(cbr.InputError, match=f"reuse.{next(iter(reuse))}"):
        cbr.Schema.load(schema("price", **reuse))


def test_a_blend_is_that_share_of_the_vote_and_the_rest_of_kriging():
    *cases, query = simulated(41)
    kriged, mixed = (memory(schema("price", blend=x), cases) for x in (0, 0.25))
    nearest = kriged.retrieve(query)
    voted = np.average([x.case["price"] for x in nearest], weights=[x.score for x in nearest])
    expected = 0.75 * kriged.recommend(query).solution + 0.25 * voted
    assert mixed.recommend(query).solution == pytest.approx(expected)


def test_an_action_that_is_no_class_can_be_the_cheapest():
    base = memory(schema("move", {"x": X}), [{"x": x, "move": "ab"[x > 5]} for x in range(11)])
    advice = base.recommend(
        {"x": 5.5}, among=["a", "review"], costs={x: {"review": 0.1} for x in "ab"}
    )
    assert [(x.solution, x.probability) for x in advice.options] == [
        ("review", 0),
        ("a", pytest.approx(0.5, abs=0.05)),
    ]


@pytest.mark.parametrize("budget", [1, 10**9])
@pytest.mark.parametrize("kind", ["price", "move", "won"])
def test_cases_that_fail_where_have_no_say_even_through_the_mean(kind, budget):
    cases, keys = simulated(80), schema("move" if kind == "won" else kind)
    keys |= {"outcome": "won", "ignore": ["price"]} if kind == "won" else {}
    kept, query = [x for x in cases if x["x"] > 4], {"x": 1, "y": 5}
    narrowed = memory(keys, cases, memory_budget=budget).recommend(query, where={"x": {"gt": 4}})
    assert total(narrowed) == pytest.approx(total(memory(keys, kept).recommend(query)))


def test_of_very_many_ties_the_first_ids_are_not_favoured():
    cases = [
        {"id": f"{at:04}", "x": 5, "y": 5 + at, "move": "old" if at < 300 else "new"}
        for at in range(1000)
    ]
    base = memory(schema("move", {"x": X, "y": X | {"reach": 0}}), cases)
    for asked in (0, {"min": 0}):
        first = base.recommend({"x": 5, "y": asked}).options[0]
        assert (first.solution, first.support) == ("new", pytest.approx(0.7, abs=0.1))
