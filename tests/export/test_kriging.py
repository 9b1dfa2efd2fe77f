"""A model gives the engine's default and tuned advice, with its confidence and its novelty."""

import math
import random

import numpy as np
import pytest

from cbr.export import scoring, tensors
from cbr.export.kriging.resolvent import Resolvent, depth_for
from tests.export.host import Host, check, check_advice, session
from tests.export.worlds import World
from tests.samples import WORD, X, memory

pytestmark = pytest.mark.filterwarnings("ignore:float32 is too coarse for day")


@pytest.mark.parametrize("method", ["auto", "kriging"])
@pytest.mark.parametrize("advises", ["support", "reward", "estimate"])
@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(x, marks=pytest.mark.slow) for x in range(4, 18))]
)
def test_any_mix_of_measures_missing_values_counts_and_legal_moves(
    seed, advises, method, monkeypatch
):
    if seed % 4 == 1:  # The path of a large base.
        monkeypatch.setattr(scoring, "TILE_CELLS", 40)
    world = World(seed, advises, method=method)
    check(world, Host(world.base), [world.query() for _ in range(10)], k=None, tolerance=2e-3)


def agree(base, queries, amongs=None, tolerance=2e-3, **keywords):
    host = Host(base, **keywords)
    amongs = amongs or [host.about["solutions"] or None] * len(queries)
    for query, among, answer in zip(queries, amongs, host.run(queries, amongs), strict=True):
        check_advice(
            base, host.about, query, among, answer, k=keywords.get("k"), tolerance=tolerance
        )


def simulated(advises, size, seed=0):
    """Two features matter, one of them only together with a third."""
    rng, cases = random.Random(seed), []
    for at in range(size):
        case = {name: round(rng.uniform(0, 10), 2) for name in "abcd"} | {"kind": rng.choice("xyz")}
        signal = case["a"] / 5 - 1 + (case["b"] > 5) * (case["kind"] == "x") + rng.gauss(0, 0.2)
        case |= {"id": at, "t": at, "move": "pq"[signal > 0]}
        if advises == "estimate":
            case["move"] = 100 * math.exp(signal)
        elif advises == "reward":
            case["move"] = rng.choice("pqr")
            case["won"] = signal * {"p": 1, "q": -1, "r": 0.2}[case["move"]] > rng.gauss(0, 0.3)
        cases.append(case)
    schema = {
        "features": dict.fromkeys("abcd", X) | {"kind": WORD},
        "solution": "move",
        "time": "t",
    }
    return schema | ({"outcome": "won"} if advises == "reward" else {}), cases


def queries_like(cases, count=12):
    """Every other one is partial."""
    rng, names = random.Random(1), [*"abcd", "kind"]
    asked = (rng.sample(names, rng.randint(1, 4)) if at % 2 else names for at in range(count))
    return [{name: rng.choice(cases)[name] for name in some} for some in asked]


@pytest.mark.parametrize("advises", ["support", "reward", "estimate"])
@pytest.mark.parametrize("method", ["auto", "kriging", "vote"])
@pytest.mark.parametrize("ranking", [{}, {"half_life": 150}], ids=["lasting", "fading"])
def test_more_cases_than_a_neighbourhood_holds(advises, method, ranking):
    schema, cases = simulated(advises, 600)
    base = memory(schema | {"reuse": {"method": method}, "ranking": ranking}, cases)
    agree(base, queries_like(cases))


@pytest.mark.parametrize("advises", ["support", "reward", "estimate"])
@pytest.mark.parametrize("ranking", [{}, {"half_life": 80}], ids=["lasting", "fading"])
def test_a_model_that_learns_finds_the_engines_weights_and_trend_for_features_that_act_alone(
    advises, ranking
):
    schema, cases = simulated(advises, 300)
    base = memory(schema | {"ranking": ranking}, cases)
    agree(base, [{name: case[name]} for case in cases[:6] for name in ("a", "kind")], learning=True)


@pytest.mark.parametrize("advises", ["support", "reward", "estimate"])
def test_a_model_that_learns_from_nothing_comes_near_the_engine(advises):
    schema, cases = simulated(advises, 300)
    schema["reuse"] = {"type": "numeric" if advises == "estimate" else "categorical"}
    host, taught = Host(memory(schema), learning=True), Host(memory(schema, cases), learning=True)
    host.about = taught.about
    base, queries = (
        memory(schema, cases),
        [{x: y[x] for x in schema["features"]} for y in simulated(advises, 60, 1)[1]],
    )
    pairs = list(zip(host.run(queries), map(base.recommend, queries), strict=True))
    if advises == "estimate":
        assert np.mean([abs(x["solution"] / y.solution - 1) for x, y in pairs]) < 0.05
    else:
        assert np.mean([x["solution"] == y.solution for x, y in pairs]) >= 0.9
    assert np.mean([abs(x["novelty"] - y.novelty) for x, y in pairs]) < 0.15


def test_a_date_past_the_last_case_is_held_there():
    day = {"type": "date", "range": ["2025-01-01", "2025-12-31"]}
    cases = [{"day": f"2025-0{1 + at % 3}-{10 + at % 17}", "x": at % 7} for at in range(60)]
    cases = [case | {"price": 10 * int(case["day"][6]) + case["x"] + 0.5} for case in cases]
    base = memory({"features": {"day": day, "x": X}, "solution": "price"}, cases)
    queries = [{"day": each, "x": 3} for each in ("2025-02-20", "2025-06-01", "2025-12-01")]
    agree(base, queries)
    for keywords in ({}, {"learning": True}):
        _, june, december = Host(base, **keywords).run(queries)
        assert june["solution"] == december["solution"]
        assert june["scores"][0] > december["scores"][0]


@pytest.mark.parametrize("method", ["auto", "vote"])
def test_costs_choose_the_cheapest_legal_option(method):
    schema, cases = simulated("support", 200)
    base = memory(schema | {"reuse": {"method": method, "costs": {"p": {"q": 8}}}}, cases)
    queries = queries_like(cases, 40)
    agree(base, queries, [["p", "q"], ["q"]] * 20)
    answers = Host(base).run(queries)
    assert any(x["choice"] != x["advice"].argmax() for x in answers)


def test_with_no_precedent_the_options_overall_record_decides():
    cases = [
        {"kind": "x", "move": move, "won": at < wins}
        for move, wins in (("p", 2), ("q", 7))
        for at in range(9)
    ]
    base = memory({"features": {"kind": WORD}, "solution": "move", "outcome": "won"}, cases)
    (answer,) = Host(base).run([{"kind": "new"}])
    assert (answer["solution"], answer["novelty"]) == ("q", 1)
    agree(base, [{"kind": "new"}])


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_an_exact_line_is_followed_in_any_unit(scale):
    cases = [
        {"x": x / 10, "y": x % 7, "price": scale * (50 * x + 3 * (x % 7) + 7.5)} for x in range(30)
    ]
    base = memory({"features": {"x": X, "y": X}, "solution": "price"}, cases)
    (answer,) = Host(base).run([{"x": 5, "y": 1}])
    assert answer["solution"] == pytest.approx(scale * (50 * 50 + 3 + 7.5), rel=1e-3, abs=0)


@pytest.mark.parametrize(
    ("reuse", "edge"),
    [({"method": "vote"}, 3), ({"method": "kriging", "neighbours": 3}, 3), ({}, 48)],
    ids=["vote", "tuned", "auto"],
)
def test_a_near_tie_at_the_edge_of_the_neighbourhood_makes_no_estimate_jump(reuse, edge):
    """Two cases far apart in price change places as the query passes 5."""
    rng = random.Random(0)
    inner = [{"x": rng.uniform(4, 6), "price": 100 + rng.gauss(0, 30)} for _ in range(edge - 1)]
    cases = [*inner, {"x": 3.5, "price": 20.5}, {"x": 6.5, "price": 500.5}]
    schema = {"features": {"x": X}, "solution": "price", "ranking": {"k": 3}, "reuse": reuse}
    base = memory(schema, cases)
    offsets = [*np.linspace(-3e-4, 3e-4, 121), -1e-7, -1e-9, 1e-9, 1e-7]
    queries = [{"x": 5 + offset} for offset in sorted(offsets)]
    estimates = np.array([base.recommend(query).solution for query in queries])
    assert np.abs(np.diff(estimates)).max() < 0.1 * np.ptp(estimates)
    found = [answer["solution"] for answer in Host(base).run(queries)]
    assert found == pytest.approx(estimates, abs=0.01 * np.std([x["price"] for x in cases]))


@pytest.mark.parametrize("shift", [0.01, 1, 1000])
def test_the_resolvent_gives_the_inverse_and_the_determinant(shift):
    rng = np.random.default_rng(0)
    points, vector = rng.random((40, 2)), rng.normal(size=(40, 1))
    matrix = np.exp(-np.abs(points[:, None] - points).sum(2))
    given = tensors.Tensor()
    solver = Resolvent(given, tensors.constant(np.eye(40)), depth_for(40 / 0.01))
    terms = solver.likelihood_terms(np.array([[shift]]), tensors.constant(vector[None, None]))
    outputs = dict(
        zip(
            "abc",
            ((x, None) for x in (solver.inverse(tensors.constant(shift)), *terms)),
            strict=True,
        )
    )
    model = session(tensors.model({"given": (given, [1, 1, 40, 40])}, outputs, {}))
    inverse, determinant, form = model.run(None, {"given": matrix[None, None].astype(np.float32)})
    expected = np.linalg.inv(matrix + shift * np.eye(40))
    assert inverse[0, 0] == pytest.approx(expected, abs=1e-3 * expected.max())
    assert form.item() == pytest.approx((vector.T @ expected @ vector).item(), rel=1e-3)
    logarithm = np.linalg.slogdet(np.eye(40) + matrix / shift)[1]
    assert determinant.item() == pytest.approx(logarithm, abs=0.01)


@pytest.mark.parametrize(
    ("method", "kind"), [("vote", "same"), ("vote", "new"), ("kriging", "same")]
)
def test_under_a_range_far_wider_than_the_cases_they_do_not_all_nearly_tie(method, kind):
    features = {"x": {"type": "numeric", "range": [0, 1e6]}, "kind": WORD}
    cases = [{"x": at / 50, "kind": "same", "price": 3 * at / 50 + 0.5} for at in range(500)]
    base = memory({"features": features, "solution": "price", "reuse": {"method": method}}, cases)
    for x in (2, 8):
        assert base.recommend({"x": x, "kind": kind}).solution == pytest.approx(
            3 * x + 0.5, abs=2.5
        )


def test_a_trend_gives_way_to_the_neighbours_by_degrees():
    rng = random.Random(0)
    cases = [{"x": at / 40, "price": (at > 200) * 20 + rng.gauss(0, 1)} for at in range(400)]
    base = memory({"features": {"x": X}, "solution": "price"}, cases)
    low, high = 1.5, 3.5  # At the first, the straight line is right, and at the second far off.
    for _ in range(12):  # Close in on the largest step.
        xs = np.linspace(low, high, 9)
        steps = np.abs(np.diff([base.recommend({"x": x}).solution for x in xs]))
        low, high = xs[steps.argmax()], xs[steps.argmax() + 1]
    assert steps.max() < 1e-4
    agree(base, [{"x": x} for x in np.linspace(1.5, 3.5, 60).round(3).tolist()], tolerance=0.02)


@pytest.mark.parametrize("advises", ["support", "estimate"])
def test_of_many_tied_cases_the_same_are_sampled(advises):
    rng, names = random.Random(0), "abcde"
    cases = [{name: rng.choice("klmnopqrst") for name in names} for _ in range(2020)]
    cases, queries = cases[20:], cases[:20]
    cases = [
        x | {"move": rng.choice("pq") if advises == "support" else rng.random()} for x in cases
    ]
    schema = {"features": dict.fromkeys(names, WORD), "solution": "move"}
    agree(memory(schema | {"reuse": {"method": "kriging"}}, cases), queries)


@pytest.mark.parametrize("advises", ["support", "estimate"])
@pytest.mark.parametrize("learning", [False, True])
def test_cases_that_have_faded_past_what_float32_holds_still_count_among_themselves(
    advises, learning
):
    schema, cases = simulated(advises, 300)
    cases[0] |= {"t": 8000, "a": 10}
    base = memory(schema | {"ranking": {"half_life": 20}}, cases)
    agree(base, [{"a": at / 3} for at in range(12)], learning=learning)


@pytest.mark.parametrize("k", [None, 5])
def test_outcomes_that_have_all_but_faded_still_settle_the_choice(k):
    cases = [{"x": 1, "t": 0, "move": x, "won": x == "q"} for x in "pq"]
    cases.append({"x": 9, "t": 30, "move": "late", "won": 1})
    schema = {"features": {"x": X}, "solution": "move", "outcome": "won", "time": "t"}
    base = memory(schema | {"ranking": {"half_life": 1}}, cases)
    (answer,) = Host(base, k=k).run([{"x": 1}], [["p", "q"]])
    assert answer["solution"] == "q"


def test_a_model_that_learns_takes_very_large_counts():
    cases = [{"x": x, "move": "pq"[x > 4]} for x in range(10)]
    host = Host(memory({"features": {"x": X}, "solution": "move"}, cases), learning=True)
    host.about["experience"][0][1] = 1e6
    assert [answer["solution"] for answer in host.run([{"x": 0}, {"x": 9}])] == ["p", "q"]
