"""A model answers as the engine does: its matches in their order, their parts, and its advice."""

import io
import random

import numpy as np
import onnx
import pytest

from cbr.export import options, scoring
from tests.export.host import Host, check, check_advice, check_matches
from tests.export.worlds import KINDS, World
from tests.samples import X, memory

pytestmark = pytest.mark.filterwarnings("ignore:float32 is too coarse for day")


@pytest.mark.parametrize("name", KINDS)
def test_each_measure_alone(name):
    world = World(name, "support", [name], size=25)
    check(world, Host(world.base, k=25), [world.query(0) for _ in range(8)])


@pytest.mark.parametrize("advises", ["support", "reward", "estimate"])
@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(x, marks=pytest.mark.slow) for x in range(6, 18))]
)
def test_any_mix_of_measures_missing_values_counts_and_legal_moves(seed, advises, monkeypatch):
    if seed % 2:  # The paths of a large base.
        monkeypatch.setattr(scoring, "TILE_CELLS", 40)
        monkeypatch.setattr(options, "FEW_SOLUTIONS", 0)
    world = World(seed, advises)
    check(world, Host(world.base, learning=seed % 3 == 0), [world.query() for _ in range(10)])


def test_ties_that_float32_would_split_go_by_id_and_all_vote():
    places = [(a / 10, b / 10) for a in range(21) for b in range(21)]
    cases = [
        {"id": at * 37 % 441, "x": x, "y": y, "move": at % 5} for at, (x, y) in enumerate(places)
    ]
    base = memory({"features": {"x": X, "y": X}, "solution": "move"}, cases)
    host, queries = Host(base, k=7), [{"x": x, "y": y} for x, y in places[::13]]
    assert sum(base.retrieve(query, k=7).tied > 0 for query in queries) > 20
    for query, answer in zip(queries, host.run(queries), strict=True):
        check_matches(base, host.about, query, answer)
        check_advice(base, host.about, query, None, answer)


@pytest.mark.parametrize(
    ("voters", "winner"),
    [([("a", 5), ("b", 5)], "a"), ([("a", 5), ("a", 5), ("b", 0)], "b")],
    ids=["by label", "by the nearest case"],
)
def test_an_even_vote_is_settled_as_in_the_engine(voters, winner):
    cases = [{"x": x, "move": move} for move, x in voters]
    base = memory({"features": {"x": X}, "solution": "move"}, cases)
    (answer,) = (host := Host(base, k=5)).run([{"x": 0}])
    assert answer["advice"].tolist() == pytest.approx([0.5, 0.5], abs=1e-6)
    assert host.about["solutions"][answer["advice"].argmax()] == winner
    assert base.recommend({"x": 0}, k=5).solution == winner


def test_an_estimate_follows_a_trend_past_the_cases_even_where_features_move_together():
    cases = [{"x": x / 10, "twin": x / 5 + 0.1, "price": 50 * x + 7} for x in range(30)]
    base = memory({"features": {"x": X, "twin": X}, "solution": "price"}, cases)
    (answer,) = Host(base, k=5).run([{"x": 5, "twin": 10.1}])
    assert answer["advice"].item() == pytest.approx(50 * 50 + 7, rel=1e-5)


def test_far_in_a_curves_tail_the_nearest_case_still_wins():
    features = {"x": {"type": "numeric", "reach": 1, "measure": "gaussian"}}
    cases = [{"id": id, "x": x, "move": id} for id, x in (("a", 3.0), ("b", 2.9), ("c", 2.8))]
    base = memory({"features": features, "solution": "move"}, cases)
    (answer,) = (host := Host(base, k=2)).run([{"x": 0}])
    assert answer["rows"].tolist() == [2, 1]
    check_advice(base, host.about, {"x": 0}, None, answer)


def test_cases_that_the_host_appends_count_as_those_that_the_engine_adds():
    base = memory({"features": {"x": X}, "solution": "move", "outcome": "won"})
    host = Host(base, k=5, learning=True)
    host.about["solutions"] += ["left", "right"]
    assert host.run([{"x": 1}])[0]["rows"].tolist() == [-1] * 5
    for at, (x, move, won) in enumerate([(1, 0, None), (2, 1, None), (1, 0, 0), (3, 1, 1)]):
        base.add({"id": at, "x": x, "move": host.about["solutions"][move], "won": won})
        host.about["ids"].append(str(at))
        host.about["cases"].append([x])
        host.about["experience"].append([move, 1, won or 0, won is not None])
        (answer,) = host.run([{"x": 1}])
        check_matches(base, host.about, {"x": 1}, answer)
        check_advice(base, host.about, {"x": 1}, ["left", "right"], answer)
    assert np.argmax(answer["advice"]) == 1


@pytest.mark.parametrize("keys", [{"measure": "step", "reach": 0.3}, {"reach": 1}])
def test_a_model_that_starts_empty_allows_for_the_rounding_of_what_it_learns(keys):
    schema = {"features": {"x": X | keys}, "solution": "move"}
    host, queries = Host(memory(schema), k=2, learning=True), [{"x": x / 10} for x in range(101)]
    cases = [query | {"id": f"{at:03}", "move": "ab"[at % 2]} for at, query in enumerate(queries)]
    host.about |= {"ids": [x["id"] for x in cases], "cases": [[x["x"]] for x in cases]}
    host.about |= {"solutions": ["a", "b"], "experience": [[x % 2, 1, 0, 0] for x in range(101)]}
    base = memory(schema, cases)
    for query, answer in zip(queries, host.run(queries), strict=True):
        check_matches(base, host.about, query, answer)
        check_advice(base, host.about, query, None, answer)


def test_an_option_with_a_case_goes_before_one_without_when_nothing_else_tells_them_apart():
    cases = [(0, "lost", 0), (5, "seen", None), (10, "far", None)]
    cases = [{"x": x, "move": move, "won": won} for x, move, won in cases]
    base = memory({"features": {"x": X}, "solution": "move", "outcome": "won"}, cases)
    (answer,) = (host := Host(base, k=1)).run([{"x": 0}])
    assert host.about["solutions"][answer["advice"].argmax()] == "seen"
    check_advice(base, host.about, {"x": 0}, host.about["solutions"], answer)


@pytest.mark.parametrize(("reuse", "ends"), [({}, [0, 30.5]), ({"bounds": [-2, 9]}, [-2, 9])])
def test_an_estimate_keeps_to_its_bounds(reuse, ends):
    cases = [{"x": 4 + x / 10, "price": x / 2 + 0.5} for x in range(15)]
    base = memory({"features": {"x": X}, "solution": "price", "reuse": reuse}, cases)
    answers = Host(base, k=5).run([{"x": 0}, {"x": 10}])
    assert [answer["advice"].item() for answer in answers] == pytest.approx(ends, rel=1e-5)


def test_rounding_in_a_filled_missing_value_does_not_move_the_engines_estimate():
    """The mean that fills a missing value may differ from its equal terms in the last digit."""
    table = {"type": "categorical", "table": {"a": {"b": 0.3}}, "missing": 0.3, "weight": 9}
    schema = {"features": {"x": X, "kind": table}, "solution": "y", "ranking": {"k": 2}}
    for size in range(6, 40):
        rng = random.Random(size)
        xs = [rng.uniform(0, 10) for _ in range(size)]
        whole = [{"x": x, "y": x + rng.gauss(0, 2), "kind": "b"} for x in xs]
        gapped = [case | {"kind": None} if at % 3 == 0 else case for at, case in enumerate(whole)]
        first, second = (
            memory(schema, x).recommend({"x": 9, "kind": "a"}, k=2) for x in (whole, gapped)
        )
        assert first.solution == pytest.approx(second.solution, rel=1e-9)


@pytest.mark.parametrize("learning", [False, True])
@pytest.mark.parametrize("rated", [1, 6, 30])
def test_a_few_outcomes_decide_just_where_they_do_in_the_engine(rated, learning):
    rng = random.Random(rated)
    cases = [{"x": at / 20, "move": rng.choice("abc")} for at in range(200)]
    for case in rng.sample(cases, rated):
        case["won"] = rng.random() < 0.7
    base = memory({"features": {"x": X}, "solution": "move", "outcome": "won"}, cases)
    host, queries = Host(base, k=3, learning=learning), [{"x": x / 7} for x in range(70)]
    for query, answer in zip(queries, host.run(queries), strict=True):
        check_advice(base, host.about, query, None, answer)


def test_no_top_k_asks_for_the_smallest_which_unity_gets_wrong():
    base = memory({"features": {"x": X}, "solution": "move"}, [{"x": 1, "move": "a"}])
    base.to_onnx(file := io.BytesIO(), learning=True)
    nodes = [x for x in onnx.load_from_string(file.getvalue()).graph.node if x.op_type == "TopK"]
    assert {(each.name, each.i) for node in nodes for each in node.attribute} == {("largest", 1)}
