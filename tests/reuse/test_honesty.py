import math
import random

import numpy as np
import pytest

import cbr
from tests.samples import PLAIN, WORD, X, memory

VOTE = PLAIN | {"solution": "move", "reuse": {"method": "vote"}}
PRICED = PLAIN | {"solution": "price"}
METHODS = pytest.mark.parametrize("reuse", [{}, {"method": "vote"}, {"method": "kriging"}])
LOANS = [{"x": 5, "move": move} for move in ["good"] * 3 + ["bad"]]
SEVERAL = {"x": X, "y": X | {"measure": "gaussian", "missing": "ignore"}, "colour": WORD}


def scattered(rng, at):
    case = {"id": at, "x": rng.uniform(0, 10), "y": rng.choice([None, *range(10)])}
    return case | {"colour": rng.choice("rgb"), "move": rng.choice("ab")}


def counted_novelty(base, query):
    def best(asked, own=None):
        return next(x.score for x in base.retrieve(asked, k=2) if x.case["id"] != own)

    cases, own = base.cases(), best(query)
    nearer = [best({x: case.get(x) for x in query}, case["id"]) > own + 1e-9 for case in cases]
    return sum(nearer) / len(cases)


def test_novelty_is_the_share_of_cases_with_a_nearer_neighbour_through_every_write():
    rng = random.Random(0)
    base = memory({"solution": "move", "features": SEVERAL}, [scattered(rng, x) for x in range(40)])
    for step in range(30):
        base.add(scattered(rng, rng.randrange(60)))
        if step % 3:
            base.delete({"id": rng.randrange(60)})
        query = {"x": rng.uniform(0, 10), "y": 3.3} | ({"colour": "r"} if step % 2 else {})
        assert base.recommend(query).novelty == pytest.approx(counted_novelty(base, query))


@pytest.mark.parametrize("size", [600, 9000])
def test_a_sample_stands_for_a_large_partition_and_rests_on_its_cases_alone(size):
    rng, keys = random.Random(1), {"solution": "move", "features": SEVERAL}
    base = memory(keys, [scattered(rng, at) for at in range(size)])
    queries = [{"x": rng.uniform(0, 10), "y": 4, "colour": "g"} for _ in range(200)]
    for at in range(40):
        base.recommend(queries[at])
        base.delete({"id": at})
        base.add(scattered(rng, size + at))
    found = [advice.novelty for advice in base.recommend_many(queries)]
    fresh = memory(keys, [case | {"id": None} for case in base.cases()[::-1]])
    assert np.mean(found) == pytest.approx(0.5, abs=0.12)
    assert found == [x.novelty for x in memory(keys, base.cases()[::-1]).recommend_many(queries)]
    assert (
        np.abs(np.subtract(found, [x.novelty for x in fresh.recommend_many(queries)])).max() < 0.2
    )


@METHODS
def test_a_query_far_past_the_cases_is_novel_unsure_and_wide(reuse):
    cases = [{"n": n, "price": 500.0 * n} for n in (1, 2, 3, 4)] * 25
    keys = {"solution": "price", "features": {"n": X | {"range": [0, 20]}}, "reuse": reuse}
    base = memory(keys, cases)
    far, known = base.recommend({"n": 12}), base.recommend({"n": 2})
    assert (far.novelty, far.confidence, far.interval[1] > 6000) == (1, 0, True)
    assert "novelty is 1.00" in far.warnings[0]
    assert (known.novelty, known.solution, known.warnings) == (0, pytest.approx(1000, abs=20), [])


def test_a_tuned_scale_does_not_take_an_outlier_for_the_last_case():
    cases = [{"n": n / 10, "price": 50.5 * n} for n in range(10, 41)]
    base = memory(cbr.tune(cases, cbr.Schema.infer(cases, "price")), cases)
    assert [base.recommend({"n": n}).novelty for n in (4, 5)] == [0, 1]


@METHODS
def test_one_precedent_gives_an_interval_with_some_width(reuse):
    advice = memory(PRICED | {"reuse": reuse}, {"x": 5, "price": 80.5}).recommend({"x": 5})
    assert (advice.solution, advice.interval, advice.confidence) == (80.5, (0, 161), 0)


@pytest.mark.parametrize(
    ("bounds", "lowest"), [(None, 0), ([20, "inf"], 20), ([-math.inf, math.inf], -49.5)]
)
def test_an_estimate_and_its_interval_keep_to_their_bounds(bounds, lowest):
    cases = [{"x": at / 4, "price": 230.5 - 10 * at} for at in range(20)]
    advice = memory(PRICED | {"reuse": {"bounds": bounds}}, cases).recommend({"x": 7})
    assert advice.solution == pytest.approx(lowest, abs=0.01)
    assert (advice.interval[0] == advice.solution) == (lowest >= 0)
    assert math.fsum(x.value for x in advice.contributions) == pytest.approx(
        advice.solution, abs=1e-9
    )


@pytest.mark.slow
def test_tuned_intervals_and_probabilities_come_true_as_often_as_they_say():
    rng = random.Random(0)
    cases = [{"x": rng.uniform(0, 10), "z": rng.uniform(0, 10)} for _ in range(1400)]
    for case in cases:
        case["price"] = 50 + 5 * case["x"] + rng.gauss(0, 1 + case["z"])
        case["move"] = "ab"[rng.random() < case["x"] / 10]
    train, test = cases[:600], cases[600:]

    def advised(solution):
        keys = {"solution": solution, "features": {"x": X, "z": X}}
        found = memory(cbr.tune(train, keys), train).recommend_many([x | {"id": 0} for x in test])
        return zip(found, [case[solution] for case in test], strict=True)

    covered = [x.interval[0] <= truth <= x.interval[1] for x, truth in advised("price")]
    confidence, right = np.array([(x.confidence, x.solution == y) for x, y in advised("move")]).T
    assert 0.86 < np.mean(covered) < 0.94
    for half in (confidence < 0.75, confidence >= 0.75):
        assert confidence[half].mean() == pytest.approx(right[half].mean(), abs=0.06)


def test_confidence_from_outcomes_is_as_high_as_the_advice_is_truly_the_best():
    rng, rows = random.Random(0), []
    for _ in range(800):
        spread, games = rng.uniform(0.1, 0.45), rng.choice([3, 10, 30])
        true = {move: rng.uniform(0.5 - spread, 0.5 + spread) for move in "abcd"}
        cases = [
            {"x": 5, "move": x, "won": rng.random() < true[x]} for x in true for _ in range(games)
        ]
        advice = memory(VOTE | {"outcome": "won"}, cases).recommend({"x": 5})
        rows.append((advice.confidence, true[advice.solution] == max(true.values())))
    confidence, best = np.array(rows).T
    for half in (confidence < 0.5, confidence >= 0.5):
        assert confidence[half].mean() == pytest.approx(best[half].mean(), abs=0.07)


@pytest.mark.parametrize(
    ("limits", "codes"),
    [
        ({"min_confidence": 0.7, "max_novelty": 1}, []),
        ({"min_confidence": 0.75}, ["low_confidence"]),
        ({"max_novelty": 0.9}, ["too_novel"]),
        ({"min_confidence": 1, "max_novelty": 0}, ["too_novel", "low_confidence"]),
    ],
)
def test_advice_outside_the_limits_is_withheld_with_the_reason(limits, codes):
    advice = memory(VOTE, LOANS).recommend({"x": 4}, **limits)
    assert advice.confidence == pytest.approx(3.25 / 4.5)
    assert (advice.solution, [x.code for x in advice.reasons]) == (None if codes else "good", codes)
    assert [name in advice.reason for name in limits] == [bool(codes)] * len(limits)


def test_the_least_expected_cost_wins():
    base, bad = memory(VOTE, LOANS), 1.25 / 4.5
    advice = base.recommend({"x": 5}, costs={"Bad": {"good": 5}})
    assert [(x.solution, x.expected_cost) for x in advice.options] == [
        ("bad", pytest.approx(1 - bad)),
        ("good", pytest.approx(5 * bad)),
    ]
    assert base.recommend({"x": 5}, costs={"bad": {"good": 2}}).solution == "good"
    review = {truth: {"review": 0.2} for truth in ("good", "bad")}
    assert base.recommend({"x": 5}, costs=review, among=["good", "review"]).solution == "review"


@pytest.mark.parametrize("budget", [1, 10**9])
def test_costs_weigh_a_solution_that_got_no_vote_and_a_schemas_can_be_turned_off(budget):
    cases = [{"x": 5, "move": 0}] * 5 + [{"x": 0, "move": 1}]
    base = memory(VOTE | {"reuse": {"costs": {"1": {"0": 50}}}}, cases, memory_budget=budget)
    asked = [None, {}, {1: {0: 2}}]
    assert [base.recommend({"x": 5}, costs=costs).solution for costs in asked] == [1, 0, 0]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"costs": {"bda": {"good": 5}}}, 'Unknown solution "bda" in costs. Did you mean "bad"'),
        ({"costs": {"bad": {"good": -1}}}, "costs.bad.good is -1"),
        ({"costs": {"bad": {"good": math.nan}}}, "costs.bad.good is"),
        ({"costs": {"bad": 5}}, "costs.bad is 5, not a table"),
        ({"costs": [5]}, r"costs is \[5\]"),
        ({"costs": {"bad": {"good": 5, "GOOD": 2}}}, "two entries"),
        ({"costs": {"bad": {"good": 5}}, "sample": True}, "Leave out explore and sample"),
        ({"min_confidence": 90}, "min_confidence is 90"),
        ({"max_novelty": "low"}, "max_novelty is"),
    ],
)
def test_bad_costs_and_limits_are_refused(keywords, message):
    with pytest.raises(cbr.InputError, match=message):
        memory(VOTE, LOANS).recommend({"x": 5}, **keywords)


@METHODS
def test_an_empty_query_is_answered_from_the_whole_partition(reuse):
    cases = [{"x": x, "move": "ab"[x > 2], "price": x + 0.5} for x in range(10)]
    advice = memory(VOTE | {"reuse": reuse}, cases).recommend()
    assert [(x.solution, x.support) for x in advice.options] == [("b", 0.7), ("a", 0.3)]
    base = memory(PRICED | {"reuse": reuse}, cases)
    assert base.recommend({"x": None}).solution == pytest.approx(5)
    assert base.recommend({}, where={"x": {"lt": 2}}).solution == pytest.approx(1)
    with pytest.raises(cbr.InputError, match="nothing to score"):
        base.retrieve({})


@pytest.mark.parametrize("budget", [1, 10**9])
def test_a_category_that_no_case_has_is_named_with_the_likely_one(budget):
    cases = [{"x": 5, "colour": race, "move": "go"} for race in ("terran", "zerg")]
    base = memory(VOTE, cases, memory_budget=budget)
    for call in (base.retrieve, base.recommend):
        assert call({"x": 5, "colour": "Teran"}).warnings == [
            'No case here has colour "Teran". Did you mean "terran"?'
        ]
    assert base.retrieve({"colour": "ZERG"}, k=1).warnings == []


@pytest.mark.parametrize("budget", [1, 10**9])
def test_ties_that_k_cuts_short_are_counted(budget):
    base = memory(PLAIN, [{"x": 5}] * 56 + [{"x": 4}] * 5000, memory_budget=budget)
    assert [base.retrieve({"x": 5}, k=k).tied for k in (5, 56, 57)] == [56, 0, 5000]


def test_a_solution_in_a_query_points_to_where_unless_it_is_part_of_a_whole_case():
    base = memory(PRICED, case := {"x": 5, "colour": "red", "price": 400})
    for query in (
        {"x": 5, "price": 500},
        case | {"price": {"max": 500}},
        case | {"price": "..500"},
    ):
        assert base.retrieve(query).warnings == [
            "price was left out of the query: it is the solution. "
            "To keep to cases by it, use where."
        ]
    assert base.retrieve(case).warnings == []


@pytest.mark.parametrize("deviation", [0, 10])
def test_a_problem_that_recurs_gets_the_interval_of_its_own_scatter(deviation):
    rng = random.Random(0)
    cases = [{"x": rng.randrange(4), "colour": rng.choice("rgb")} for _ in range(700)]
    for case in cases:
        case["price"] = (
            500.5 + 300 * case["x"] * "rgb".index(case["colour"]) + rng.gauss(0, deviation)
        )
    base = memory(cbr.tune(cases[:400], PRICED), cases[:400])
    found = list(zip(base.recommend_many(cases[400:]), cases[400:], strict=True))
    assert np.mean([x.interval[0] <= y["price"] <= x.interval[1] for x, y in found]) > 0.85
    assert np.mean([x.interval[1] - x.interval[0] for x, _ in found]) < 3.5 * deviation + 12


@pytest.mark.parametrize("unit", [1e200, 1e-200])
@METHODS
def test_numbers_whose_squares_no_float_holds_still_get_an_interval(unit, reuse):
    base = memory(PRICED | {"reuse": reuse}, [{"x": x, "price": (x + 1) * unit} for x in range(10)])
    low, high = base.recommend({"x": 4.5}).interval
    assert 0 <= low < 5.5 * unit < high < 20 * unit


def test_an_outlier_is_not_taken_for_a_sentinel_that_tuning_found():
    cases = [
        {"t": t, "move": "never" if t < 0 else "ab"[t > 350]}
        for t in [-1] * 30 + [*range(100, 600, 4)]
    ]
    base = memory(cbr.tune(cases, cbr.Schema.infer(cases, "move")), cases)
    assert base.schema.features["t"].keys["never"] == (-1,)
    assert [base.recommend({"t": t}).novelty for t in (-1, 5000)] == [0, 1]
