"""Advice with no setting at all, on simulated cases whose truth is known."""

import math
import pickle
import random

import pytest

import cbr
from tests.samples import WORD, X, memory, slow

NOISE = [f"noise{at}" for at in range(6)]


def schema(*names, **keys):
    return {"solution": "a", "features": dict.fromkeys(names, X)} | keys


def situation(rng, names):
    return {name: rng.uniform(0, 10) for name in names}


def solved(rng, count, names, rule):
    return [x | {"a": rule(x), "id": at} for at in range(count) for x in [situation(rng, names)]]


def played(rng, count, names, options, chance):
    cases = solved(rng, count, names, lambda _: rng.choice(options))
    return [case | {"r": int(rng.random() < chance(case))} for case in cases]


def accuracy(base, cases, **keywords):
    return sum(base.recommend(x, **keywords).solution == x["a"] for x in cases) / len(cases)


def figures(advice):
    found = {"confidence": advice.confidence} | advice.weights
    if advice.interval:
        return found | dict(
            zip(("low", "high", "value"), (*advice.interval, advice.solution), strict=True)
        )
    return found | {x.solution: x.expected_reward or x.support for x in advice.options}


# Which method


@pytest.mark.parametrize(
    ("reuse", "ranking", "call", "votes"),
    [
        ({}, {}, {}, False),
        ({}, {"k": 3}, {}, False),
        ({}, {}, {"k": None}, False),
        ({"method": "auto", "sharpness": 2}, {}, {}, False),
        ({"method": "kriging"}, {}, {"k": 3}, False),
        ({}, {}, {"k": 5}, True),
        ({"method": "vote"}, {}, {}, True),
        ({"sharpness": 1}, {}, {}, True),
    ],
)
def test_cases_vote_only_on_request(reuse, ranking, call, votes):
    cases = solved(random.Random(0), 30, ["x"], lambda x: "uv"[x["x"] > 5])
    advice = memory(schema("x", reuse=reuse, ranking=ranking), cases).recommend({"x": 5}, **call)
    assert ("votes" in advice.reason, advice.warnings) == (votes, [])


# Weights


@pytest.mark.parametrize(
    "rule",
    [lambda x: "uv"[x["x"] + x["y"] > 10], lambda x: "uv"[(x["x"] > 5) == (x["y"] > 5)]],
    ids=["each alone", "only in combination"],
)
def test_the_features_that_matter_are_found_among_irrelevant_ones(rule):
    rng, names = random.Random(0), ["x", "y", *NOISE]
    base, fresh = (
        memory(schema(*names), solved(rng, 500, names, rule)),
        solved(rng, 100, names, rule),
    )
    weights = base.recommend(fresh[0]).weights
    assert sum(weights.values()) == pytest.approx(1)
    assert min(weights["x"], weights["y"]) > 3 * max(weights[name] for name in NOISE)
    assert accuracy(base, fresh) > 0.93 > accuracy(base, fresh, k=5)
    assert {row.weight for row in base.retrieve(fresh[0])[0].breakdown} == {1 / 8}


def test_three_features_that_matter_only_together_are_not_given_up():
    rng, names = random.Random(0), ["x", "y", "z", *NOISE[:4]]
    cases = [{name: rng.choice("pq") for name in names} for _ in range(400)]
    cases = [x | {"a": "uv"[(x["x"] + x["y"] + x["z"]).count("p") % 2]} for x in cases]
    base = memory({"solution": "a", "features": dict.fromkeys(names, WORD)}, cases[:300])
    assert accuracy(base, [x | {"id": 0} for x in cases[300:]]) > 0.95


@pytest.mark.parametrize(
    ("given", "call", "expected"),
    [
        ({"y": 3}, {}, {"x": 0.2, "y": 0.6, "z": 0.2}),
        ({"y": 1}, {}, dict.fromkeys("xyz", 1 / 3)),
        ({}, {"weights": {"z": 2}}, {"x": 0.25, "y": 0.25, "z": 0.5}),
    ],
)
def test_weights_that_are_given_stand(given, call, expected):
    cases = solved(random.Random(0), 200, "xyz", lambda x: "uv"[x["x"] > 5])
    keys = schema(*"xyz")
    keys["features"] |= {name: X | {"weight": weight} for name, weight in given.items()}
    assert memory(keys, cases).recommend(cases[0], **call).weights == pytest.approx(expected)


def test_a_weight_of_0_leaves_the_others_to_be_learned_and_a_constant_counts_for_little():
    cases = [x | {"w": 1} for x in solved(random.Random(0), 200, "xyz", lambda x: "uv"[x["x"] > 5])]
    weights = memory(schema(*"wxyz"), cases).recommend(cases[0], weights={"z": 0}).weights
    assert (list(weights), weights["x"] > 0.8) == (["w", "x", "y"], True)


def test_a_least_score_goes_by_the_scores_of_retrieve():
    cases = solved(random.Random(0), 200, "xy", lambda x: "uv"[x["x"] > 5])
    base, query = memory(schema("x", "y"), cases), {"x": 5, "y": 5}
    near = {match.id for match in base.retrieve(query, k=200, min_score=0.95)}
    options = base.recommend(query, min_score=0.95).options
    assert {match.id for option in options for match in option.evidence} == near


# The same cases give the same advice


def mixed(rng, kind, count):
    """With labels of which one has too many for pairs, and missing values."""
    cases = played(rng, count, "xy", "uvw", lambda x: x["x"] / 10 if x["a"] == "u" else 0.5)
    for at, case in enumerate(cases):
        case |= {"c": rng.choice("pqr"), "d": f"d{rng.randrange(6 + at // 4)}", "t": at}
        case["y"] = None if rng.random() < 0.1 else case["y"]
        if kind == "numbers":
            case["a"] = 3 * case["x"] + 5 * (case["c"] == "p") + rng.gauss(0, 1)
        elif kind == "classes":
            case["a"] = "uvw"[(case["x"] > 5) + (case["c"] == "p")]
    keys = schema("x", "y", time="t") | ({"outcome": "r"} if kind == "rewards" else {})
    keys["features"] |= {"c": WORD, "d": WORD}
    keys["reuse"] = {"type": "numeric" if kind == "numbers" else "categorical"}
    return keys, cases


KINDS = pytest.mark.parametrize("kind", ["classes", "numbers", "rewards"])
QUERIES = [{"x": 4.5, "y": 2, "c": "p", "d": "d1"}, {"x": 8, "c": "q"}]


def assert_alike(base, other, **keywords):
    for query in QUERIES:
        found, wanted = figures(base.recommend(query, **keywords)), figures(other.recommend(query))
        assert found == pytest.approx(wanted, rel=1e-7)


@KINDS
def test_neither_the_order_of_writes_nor_what_has_left_changes_the_advice(kind):
    rng = random.Random(0)
    keys, cases = mixed(rng, kind, 160)
    base = memory(keys)
    for at, case in enumerate(rng.sample(cases, len(cases))):
        base.add(case | {"x": 0, "a": 1e12 if kind == "numbers" else "z"} if at % 7 == 0 else case)
        if at % 3 == 0:
            base.recommend(QUERIES[0])
    base.add(cases)
    assert_alike(base, memory(keys, cases))
    for case in cases[30:]:  # Now d has so few labels that it is paired again.
        base.delete(case)
        base.recommend(QUERIES[0])
    assert_alike(base, memory(keys, cases[:30]))


@KINDS
def test_where_as_of_and_a_stream_learn_from_just_their_cases(kind):
    keys, cases = mixed(random.Random(1), kind, 300)
    base = memory(keys, cases)
    for last in (299, 30, 280, 150, 60, 220, 299):
        assert_alike(base, memory(keys, cases[: last + 1]), as_of=last)
        if kind != "numbers":  # An interval also goes by the whole partition's novelty.
            assert_alike(base, memory(keys, cases[last - 30 :]), where={"t": {"gte": last - 30}})
    assert_alike(memory(keys, cases, memory_budget=1), base)


def test_as_of_learns_from_the_outcomes_and_repeats_up_to_then():
    rng, keys = random.Random(0), schema("x", outcome="r", time="t")
    keys["features"]["c"] = WORD
    games = [{"x": rng.choice([1, 5, 9]), "c": rng.choice("pq"), "t": t} for t in range(200)]
    games = [x | {"a": rng.choice("uv"), "r": int(rng.random() < x["x"] / 10)} for x in games]
    base, so_far, earlier = memory(keys), memory(keys), {}
    for game in games:
        base.retain(game)
        so_far.retain(game)
        earlier[game["t"]] = figures(so_far.recommend({"x": 4, "c": "p"}))
    for t in (50, 199, 20, 120):
        found = figures(base.recommend({"x": 4, "c": "p"}, as_of=t))
        assert found == pytest.approx(earlier[t], rel=1e-7)
    assert figures(base.recommend({"x": 4, "c": "p"})) == earlier[199]


def test_a_new_outcome_counts_at_once():
    base = memory(schema("x", outcome="r"), played(random.Random(0), 60, "x", "uv", lambda _: 0.5))
    before = figures(base.recommend({"x": 5}))["u"]
    base.record_outcome(base.retain({"x": 5, "a": "u"}), 1)
    assert figures(base.recommend({"x": 5}))["u"] > before


# Rewards


@pytest.mark.parametrize("names", [["x"], ["x", *NOISE[:3]], slow(["x", *NOISE])])
def test_an_option_that_seldom_wins_is_told_from_those_that_win_less(names):
    right = 0
    for seed in range(3):
        rng = random.Random(seed)
        games = played(rng, 3000, names, "abc", lambda x: 0.1 if x["a"] == "b" else 0.02)
        base = memory(schema(*names, outcome="r"), games)
        right += sum(base.recommend(situation(rng, names)).solution == "b" for _ in range(40))
    assert right >= 0.95 * 120


def test_two_outcomes_in_a_state_do_not_make_an_option_sure_there():
    base = memory({"solution": "a", "outcome": "r", "features": {"c": WORD}})
    for state, option, rewards in [("p", "u", [1] * 99), ("q", "u", [0, 0]), ("q", "v", [1, 0])]:
        for reward in rewards:
            base.retain({"c": state, "a": option, "r": reward})
    assert base.recommend({"c": "q"}).confidence < 0.85


@pytest.mark.parametrize("tuned", [False, True])
def test_an_option_never_tried_near_the_query_is_named_and_lowers_the_confidence(tuned):
    rng, names = random.Random(0), ["severity", "age"]
    cases = solved(
        rng, 1500, names, lambda x: rng.choice(["wait", "treat"][: 1 + (x["severity"] > 6)])
    )
    for case in cases:
        case["r"] = int(
            rng.random() < 0.8 - 0.07 * case["severity"] + 0.15 * (case["a"] == "treat")
        )
    keys = schema(*names, outcome="r")
    base = memory(cbr.tune(cases, keys) if tuned else keys, cases)
    mild, severe = (base.recommend({"severity": x, "age": 5}) for x in (1, 8))
    assert mild.confidence < 0.75
    assert [x.startswith('Never tried in a case like this: "treat".') for x in mild.warnings] == [
        True
    ]
    assert severe.warnings == []


@pytest.mark.parametrize("among", [None, ["u", "v"]])
def test_an_option_whose_cases_all_score_nothing_is_a_rival_too(among):
    games = [{"c": "p", "a": "u", "r": r} for r in (1, 1, 0)] + [{"c": "q", "a": "v", "r": 1}]
    base = memory({"solution": "a", "outcome": "r", "features": {"c": WORD}}, games)
    advice = base.recommend({"c": "p"}, among=among)
    assert (advice.solution, advice.confidence < 0.7, '"v"' in advice.warnings[0]) == (
        "u",
        True,
        True,
    )


@pytest.mark.parametrize("outcome", [{}, {"outcome": "r"}])
def test_among_gets_the_overall_record_if_no_case_is_like_the_query(outcome):
    games = [{"c": "pq"[at % 2], "a": "uvv"[at % 3], "r": min(at % 3, 1)} for at in range(30)]
    base = memory({"solution": "a", "features": {"c": WORD}} | outcome, games)
    advice = base.recommend({"c": "new"}, among=["u", "v"])
    assert (advice.solution, advice.novelty) == ("v", 1)
    assert "overall record" in advice.reason
    assert base.recommend({"c": "new"}).solution is None
    assert base.recommend({"c": "new"}, among=["u", "v"], min_score=0.5).solution is None


@slow
def test_a_bandit_with_irrelevant_features_is_learned():
    rng, names = random.Random(0), ["x", *NOISE]
    base, earned = memory(schema(*names, outcome="r")), []
    for _ in range(800):
        state = situation(rng, names)
        chances = {"low": 1 - state["x"] / 10, "high": state["x"] / 10, "safe": 0.4}
        option = base.recommend(state, among=list(chances), explore=0.5, seed=0).solution
        base.retain(state | {"a": option, "r": rng.random() < chances[option]})
        earned.append(chances[option] / max(chances.values()))
    assert sum(earned[-300:]) / 300 > 0.96


# Odd bases


@pytest.mark.parametrize("reward", [0, 0.7, 1])
def test_constant_rewards_leave_the_options_even(reward):
    games = [x | {"r": reward} for x in played(random.Random(0), 150, "x", "uvw", lambda _: 0)]
    advice = memory(schema("x", outcome="r"), games).recommend({"x": 5})
    assert advice.confidence == pytest.approx(1 / 3, abs=0.06)
    assert advice.options[0].expected_reward == pytest.approx(reward, abs=0.02)


def test_where_each_case_has_its_own_solution_or_label_the_exact_precedent_decides():
    desk = [{"id": at, "x": at / 10, "y": at * 37 % 100 / 10, "a": f"s{at}"} for at in range(100)]
    assert accuracy(memory(schema("x", "y"), desk), desk) == 1
    prices = [{"c": f"k{at}", "a": at * 10.5} for at in range(100)]
    base = memory({"solution": "a", "features": {"c": WORD}}, prices)
    assert base.recommend({"c": "k7"}).solution == pytest.approx(73.5, abs=15)


def test_one_outlying_number_does_not_spoil_the_estimates_far_from_it():
    cases = [{"x": at / 20, "a": 100 + 1.5 * at + at * 7 % 5 - 2} for at in range(200)]
    advice = memory(schema("x"), [*cases, {"x": 9.9, "a": 1e9}]).recommend({"x": 2})
    assert advice.solution == pytest.approx(160, abs=3)
    assert [row.adjusted for row in advice.comparables] == pytest.approx(
        [160] * len(advice.comparables), abs=20
    )


def test_no_comparable_is_adjusted_to_a_price_below_zero():
    rng = random.Random(0)
    cases = solved(rng, 60, "xy", lambda x: math.exp(x["x"] / 2 + x["y"] / 4 + rng.gauss(0, 1)))
    base = memory(schema("x", "y"), cases)
    for advice in base.recommend_many([situation(rng, "xy") for _ in range(30)]):
        assert min(row.adjusted for row in advice.comparables) > -1e-9
        assert sum(x.weight * x.adjusted for x in advice.comparables) == pytest.approx(
            advice.solution
        )


def test_a_feature_that_no_case_has_does_no_harm():
    base = memory(schema("x", "y"), solved(random.Random(0), 80, "x", lambda x: "uv"[x["x"] > 5]))
    assert [base.recommend({"x": x, "y": 3}).solution for x in (3, 7)] == ["u", "v"]


@pytest.mark.parametrize("outcome", [{}, {"outcome": "r"}])
def test_a_thousand_options(outcome):
    cases = [
        {"x": at % 1000 / 100, "a": f"o{at % 1000}", "r": at % 1000 == 300} for at in range(3000)
    ]
    assert memory(schema("x") | outcome, cases).recommend({"x": 3}).solution == "o300"


@pytest.mark.parametrize("unit", [1e-200, 1e-9, 1e9, 1e300])
def test_numbers_of_any_size_are_estimated(unit):
    base = memory(
        schema("x", reuse={"type": "numeric"}), [{"x": x, "a": unit * x} for x in range(9)]
    )
    assert base.recommend({"x": 4}).solution == pytest.approx(4 * unit, rel=1e-6)


# Explanations


@KINDS
def test_ten_cases_are_named_the_largest_first_and_all_rows_make_the_sum(kind):
    advice = memory(*mixed(random.Random(0), kind, 300)).recommend(QUERIES[0])
    terms, first = advice.contributions, advice.options[0]
    sums = {"classes": first.support, "numbers": advice.solution, "rewards": first.expected_reward}
    assert math.fsum(term.value for term in terms) == pytest.approx(sums[kind], abs=1e-9)
    assert [term.source for term in terms[:11]] == ["case"] * 10 + ["prior"]
    assert sorted(terms[:10], key=lambda term: -abs(term.value)) == terms[:10]


@pytest.mark.parametrize("method", ["auto", "kriging", "vote"])
def test_the_comparables_make_the_estimate_and_adjust_for_what_differs(method):
    keys, cases = mixed(random.Random(0), "numbers", 40)
    keys["reuse"]["method"] = method
    del keys["features"]["y"], keys["features"]["d"]
    base, query = memory(keys, cases), {"x": 4.5, "c": "p"}
    advice = base.recommend(query)
    base.drop({})
    rows = pickle.loads(pickle.dumps(advice)).comparables
    assert 3 <= len(rows) <= 10
    assert sum(row.weight for row in rows) == pytest.approx(1)
    assert sorted(rows, key=lambda row: -row.weight) == rows
    total = sum(row.weight * (row.value + sum(row.adjustments.values())) for row in rows)
    assert total == pytest.approx(advice.solution, abs=1e-9)
    for row in rows:
        assert (row.weight > 0, row.case, row.value) == (True, cases[int(row.id)], row.case["a"])
        assert ("c" in row.adjustments) == (row.case["c"] != "p")
        assert row.adjustments["x"] == pytest.approx(3 * (4.5 - row.case["x"]), rel=0.3)
    assert advice.to_dict()["comparables"][0]["adjustments"] == rows[0].adjustments
    assert "± x" in advice._repr_html_()


def test_only_an_estimate_that_is_given_has_comparables():
    classes, numbers = (memory(*mixed(random.Random(0), x, 40)) for x in ("classes", "numbers"))
    assert classes.recommend(QUERIES[0]).comparables == []
    assert numbers.recommend(QUERIES[0], min_confidence=1).comparables == []


def test_the_log_keeps_weights_and_comparables_and_forgets_a_deleted_one():
    base = memory(*mixed(random.Random(0), "numbers", 60))
    advice = base.recommend(QUERIES[0], log=True).to_dict()
    for name in ("weights", "comparables", "contributions", "options"):
        assert base.decisions()[0]["advice"][name] == advice[name]
    base.delete(advice["comparables"][0]["case"])
    assert base.decisions()[0]["advice"]["comparables"] == advice["comparables"][1:]


# Inference


def test_outliers_do_not_flatten_an_inferred_feature():
    rng = random.Random(0)
    cars = [{"miles": rng.randrange(5000, 200_000), "a": 0} for _ in range(200)]
    cars = [x | {"a": 20_000.5 - x["miles"] / 20} for x in cars] + [{"miles": 10**8, "a": 9000.5}]
    base = memory(cbr.Schema.infer(cars, "a"), cars)
    assert base.retrieve({"miles": 10_000}, where={"miles": {"gt": 137_000}})[0].score < 0.5
    found = [base.recommend({"miles": miles}).solution for miles in (10_000, 137_000)]
    assert found == pytest.approx([19_500, 13_150], rel=0.02)


@pytest.mark.parametrize(
    ("bonus", "kind"),
    [
        (lambda level, rank: level + rank, "numeric"),
        (lambda level, rank: (level + rank) * 7 % 15, "categorical"),
        (lambda level, rank: level, "categorical"),
    ],
)
def test_many_small_whole_numbers_are_estimated_if_they_follow_a_feature(bonus, kind):
    cases = [{"level": x, "rank": y, "a": bonus(x, y)} for x in range(10) for y in range(6)]
    assert cbr.Schema.infer(cases, "a").reuse["type"] == kind
    assert memory(schema("level", "rank"), cases).schema.reuse["type"] == kind


def test_class_numbers_do_not_line_up_with_one_of_many_features_by_chance():
    for seed in range(30):
        rng = random.Random(seed)
        centres = [situation(rng, [f"x{at}" for at in range(30)]) for _ in range(11)]
        cases = [centre | {"a": at} for at, centre in enumerate(centres)] * 3
        assert cbr.Schema.infer(cases, "a").reuse["type"] == "categorical"
