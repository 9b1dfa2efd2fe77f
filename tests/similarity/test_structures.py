"""Bags, grids, objects, levels and series, each beside a plain loop."""

import collections
import gc
import itertools
import json
import math
import pickle
import random
import tracemalloc

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import cbr
from cbr.similarity import assignment
from tests.samples import WORD, X, ids, memory, scores
from tests.similarity.test_measures import TABLE, similarity

BAG, GRID = {"type": "bag"}, {"type": "grid"}
AT = {"type": "position", "reach": 10}
UNITS = {"type": "objects", "features": {"kind": WORD | {"weight": 2}, "at": AT, "hp": X}}
SQUADS = {"type": "objects", "features": {"role": WORD | {"missing": "ignore"}, "units": UNITS}}
SERIES = {"type": "series", "reach": 30}
WEEK = {"type": "categorical", "measure": "cyclic", "levels": list("MTWHFSU")}
ARMOUR = {"type": "categorical", "levels": ["none", "light", "heavy"], "reach": {"above": "inf"}}


def loop(keys, asked, stored):
    """The formulas of the manual, sharing no code with the engine."""
    if keys["type"] == "objects":
        size = max(len(asked), len(stored))
        cells = {
            (i, j): weighed(keys["features"], a, b)
            for (i, a), (j, b) in itertools.product(enumerate(asked), enumerate(stored))
        }
        orders = itertools.permutations(range(size))
        return max(sum(cells.get(x, 0) for x in enumerate(y)) for y in orders) / size if size else 1
    if keys["type"] == "bag":
        a, b = collections.Counter(asked), collections.Counter(stored)
        return (a & b).total() / (a | b).total() if a or b else 1
    if keys["type"] == "grid":
        return np.mean(
            [x == y for a, b in zip(asked, stored, strict=True) for x, y in zip(a, b, strict=True)]
        )
    if keys["type"] == "series":
        least = collections.defaultdict(lambda: math.inf, {(-1, -1): 0})
        for (i, a), (j, b) in itertools.product(enumerate(asked), enumerate(stored)):
            least[i, j] = math.dist(a, b) + min(
                least[i - 1, j], least[i, j - 1], least[i - 1, j - 1]
            )
        return max(0, 1 - least[len(asked) - 1, len(stored) - 1] / 30)
    if keys["type"] == "position":
        return max(0, 1 - math.dist(asked.values(), stored.values()) / 10)
    return 1 - abs(asked - stored) / 10 if keys["type"] == "numeric" else float(asked == stored)


def weighed(features, asked, stored):
    gained = total = 0
    for name, keys in features.items():
        if name in asked and (name in stored or keys.get("missing") != "ignore"):
            total += (weight := keys.get("weight", 1))
            gained += weight * loop(keys, asked[name], stored[name]) if name in stored else 0
    return gained / total if total else 0


def drawn(keys, rng, missing_rate):
    def some(most):
        return range(rng.randint(0, most))

    if keys["type"] == "objects":
        named = list(keys["features"].items())
        return [
            {x: drawn(y, rng, missing_rate) for x, y in named[rng.random() < missing_rate :]}
            for _ in some(2 if keys is SQUADS else 4)
        ]
    return {
        "bag": lambda: [rng.choice("abcd") for _ in some(9)],
        "grid": lambda: [[rng.choice([0, 1, None]) for _ in range(3)] for _ in range(2)],
        "series": lambda: [[rng.uniform(0, 9), rng.uniform(0, 5)] for _ in [0, *some(5)]],
        "position": lambda: {"x": 1e9 + rng.uniform(0, 12), "y": rng.uniform(0, 12)},
        "numeric": lambda: rng.randint(0, 10),
        "categorical": lambda: rng.choice("abc"),
    }[keys["type"]]()


@pytest.mark.parametrize("missing_rate", [0, 0.2])
@pytest.mark.parametrize("keys", [BAG, GRID, UNITS, SQUADS, SERIES], ids=lambda x: x["type"])
def test_the_top_k_are_those_of_a_plain_loop(keys, missing_rate, scanned):
    rng, features = random.Random(1), {"f": keys | {"weight": 4}, "x": X}

    def state(missing_rate):
        return {"f": drawn(keys, rng, missing_rate), "x": rng.randint(0, 10)}

    cases = [state(missing_rate) | {"id": f"{at:03}"} for at in range(150)]
    cases.append(cases[0] | {"id": "copy"})
    if missing_rate:
        cases.append({"id": "blank", "x": 3})
    base = memory({"features": features}, cases[:100])
    base.warm()
    base.add(cases[100:])
    for query in [state(missing_rate), state(0), state(0), cases[0]]:
        ranked = sorted((-round(weighed(features, query, x), 12), x["id"]) for x in cases)[:3]
        found = base.retrieve(query, k=3)
        assert ids(found) == [id for _, id in ranked]
        assert scores(found) == pytest.approx([-score for score, _ in ranked], abs=1e-11)
        assert sum(row.value for row in found[0].breakdown) == pytest.approx(found[0].score)


def test_squads_that_tie_come_in_the_order_of_their_ids(scanned):
    cases = [{"id": f"{at:03}", "f": [{"kind": "a"}, {"kind": f"k{at}"}]} for at in range(300)]
    random.Random(0).shuffle(cases)
    found = memory({"features": {"f": UNITS}}, cases).retrieve({"f": [{"kind": "a"}]}, k=3)
    assert (ids(found), scores(found)) == (["000", "001", "002"], [0.5] * 3)


@pytest.mark.parametrize("shape", [(1, 4), (3, 3), (2, 5), (5, 3), (6, 6)])
def test_no_bound_on_a_pairing_loses_a_squad(shape):
    rng = np.random.default_rng(0)
    asked, squads = rng.integers(0, 11, shape[0]), rng.integers(0, 11, (300, shape[1]))
    features = {"f": {"type": "objects", "features": {"hp": X}}}
    base = memory({"features": features}, ({"f": [{"hp": x} for x in each]} for each in squads))
    cells = 1 - np.abs(asked[:, None] - squads[:, None]) / 10
    gains = [each[linear_sum_assignment(each, maximize=True)].sum() for each in cells]
    found = base.retrieve({"f": [{"hp": x} for x in asked]}, k=20)
    assert scores(found) == pytest.approx(np.sort(gains)[::-1][:20] / max(shape))


def test_few_squads_need_a_full_assignment(monkeypatch):
    rng = random.Random(2)
    solve = assignment.best_pairs
    solved = []
    base = memory({"features": {"f": UNITS}}, ({"f": drawn(UNITS, rng, 0)} for _ in range(2000)))
    monkeypatch.setattr(assignment, "best_pairs", lambda x: solved.append(1) or solve(x))
    base.retrieve({"f": [{"kind": x, "hp": 5} for x in "abb"]})
    assert 5 <= sum(solved) < 100


@pytest.mark.parametrize(
    ("keys", "asked", "stored", "expected"),
    [
        (BAG, ["a", "A", "b"], {"a": 1, "c": 0.5, "d": 0}, 1 / 3.5),
        (BAG, "a:2, b", '{"a": 2, "b": 3}', 3 / 5),
        (BAG, {"a": 2, "b": None}, {"a": 4, "b": 9}, 0.5),
        (BAG, {"a": 2, "b": 9}, {"a": 4, "b": None}, 2 / 13),
        (BAG, {"a": 2, "b": 0}, {"a": 2, "b": 6}, 0.25),
        (BAG, [], {}, 1),
        (GRID, np.eye(2, dtype=int), [[1.0, 0], [1, 1]], 0.75),
        (GRID, ["K", "q"], ["k", "q"], 0.5),
        (GRID | {"case_sensitive": False}, ["K", "q"], ["k", "q"], 1),
        (GRID, [[1, 2]], [[1], [2]], 0),
        (GRID | {"unseen": -1}, [-1, 0, 1, 1, 1], [5, -1, 1, 1, 0], 2 / 4),
        (GRID | {"letters": True}, ["xo", ".."], [["x", "o"], ["x", "."]], 0.75),
        (UNITS, [{"kind": ["a", "b"], "hp": {"min": 5}}], {"u7": {"kind": "b", "hp": 2}}, 0.9),
        (UNITS, '[{"kind": "a"}]', [{"kind": "a"}, {"kind": "a"}], 0.5),
        (UNITS, [], [{"kind": "a"}], 0),
        (WEEK, "U", "M", 1 - 1 / 3.5),
        (WEEK | {"reach": 2}, "M", "S", 0),
        (ARMOUR, "light", "heavy", 1),
        (ARMOUR, "light", "none", 0.5),
        (AT, {"X": 3, "Y": 4}, [0, 0], 0.5),
        (AT, {"x": 3, "z": 4}, [0, 0, 0], 0.5),
        (SERIES, [[0, 0], [3, 4]], [[0, 0]], 1 - 5 / 30),
        (SERIES, [[0, 0]], [0, 0], 0),
        (
            SERIES | {"channels": {"a": 10, "b": 1}},
            {"b": [4], "a": [30]},
            [{"a": 0, "b": 0}],
            5 / 6,
        ),
        (WORD, ["van", "Bus"], "bus", 1),
        (WORD, ["van", "car"], "van", 1),
        (TABLE, ["car", "van"], "bus", 0.8),
    ],
)
def test_similarity(keys, asked, stored, expected):
    assert similarity(keys, asked, stored) == pytest.approx(expected)


def test_equal_fractions_are_exactly_alike():
    bag = {name: 0.1 * at for at, name in enumerate("abcdefghijklmnopqrstuvwxyz")}
    assert similarity(BAG, bag, bag) == 1


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        (GRID, [[1, 2], [3]], r"f is .*ragged grid: \[0\] is 2 long, and \[1\] is 1 long"),
        (GRID, [[1, 2], [3, [4]]], r"f is .*\[0\]\[0\] is one cell, and \[1\]\[1\] is 1 long"),
        (GRID | {"shape": [2, 2]}, [[1, 2]], "f is .*a grid of 1 by 2, not 2 by 2"),
        (GRID, [[0] * 400] * 400, "f is .*limit of 100,000 cells"),
        (GRID, "xo.", "f is .*letters = true"),
        (BAG, {"a": -1}, 'f is .*has -1 of "a"'),
        (BAG, ["a"] * 10_001, "f is .*limit of 10,000"),
        (UNITS, [{"hp": 1}] * 1001, "f is .*limit of 1,000 objects"),
        (SQUADS, [{"units": [{"hp": 1}] * 1000}] * 11, "f is .*10,000 objects, with those inside"),
        (
            SQUADS,
            [{"units": []}, {"units": [{"hp": "x"}]}],
            r'f\[1\].units\[0\].hp is "x", not a n',
        ),
        (UNITS, [{"hp": 1}, 7], r"f\[1\] is 7, not a mapping"),
        (BAG, "{a:2}", "f is .*not valid JSON"),
        (AT, {"x": 1}, "f is .*Give x and y"),
        (SERIES, [[1, 2], [3]], "f is .*1 channels at step 1, and not 2"),
        (SERIES | {"channels": ["a", "b"]}, {"a": [1], "b": [1, 2]}, "f is .*differ in length"),
    ],
)
def test_a_bad_value_is_refused_with_its_record_and_path(keys, value, message):
    base = memory({"features": {"f": keys, "x": X}})
    with pytest.raises(cbr.InputError, match=f"^Record 2: {message}"):
        base.add([{"x": 1}, {"f": value}])
    with pytest.raises(cbr.InputError, match=f"^The query: {message}"):
        base.retrieve({"f": value})
    assert len(base) == 0


@pytest.mark.parametrize(
    ("keys", "unknown", "known"),
    [(GRID | {"unseen": "?"}, ["x", "?"], ["x", "o"]), (BAG, {"a": 1, "b": None}, {"a": 1})],
)
def test_what_is_unseen_is_no_near_duplicate_of_what_is_seen(keys, unknown, known):
    for first, second in ((unknown, known), (known, unknown)):
        base = memory({"features": {"f": keys}}, {"f": first})
        base.retain({"f": second})
        assert len(base) == 2


def test_a_typo_inside_an_object_is_named():
    base = memory({"features": {"f": SQUADS}}, {"f": []})
    found = base.retrieve({"f": [{"units": [{"knid": "a", "hp": 1, "name": "Bo"}]}]})
    assert found.warnings[0] == 'In f, "knid" is not a feature. Did you mean "kind"?'
    assert "no object has any" in base.retrieve({"f": [{"x": 1}]}).warnings[0]
    with pytest.raises(cbr.InputError, match="type is objects"):
        base.retrieve({"f": []}, where={"f": "a"})


@pytest.mark.parametrize("keys", [BAG, GRID, UNITS, SERIES], ids=lambda x: x["type"])
def test_the_cache_knows_what_structures_weigh(keys):
    rng = random.Random(0)
    base = memory({"features": {"f": keys}}, ({"f": drawn(keys, rng, 0)} for _ in range(600)))
    memory({"features": {"f": keys}}, query := {"f": drawn(keys, rng, 0)}).retrieve(query)
    tracemalloc.start()
    base.retrieve(query)
    gc.collect()
    held = tracemalloc.get_traced_memory()[0] + sum(len(json.dumps(x)) for x in base.cases())
    tracemalloc.stop()
    assert 0.8 * held < base._engine.cache.bytes < 2 * held


def test_a_fault_in_an_inner_feature_names_its_place():
    with pytest.raises(cbr.InputError, match=r"features.f.features.hp lacks the key \"range\""):
        memory({"features": {"f": {"type": "objects", "features": {"hp": {"type": "numeric"}}}}})


def test_the_breakdown_shows_the_pairing_at_every_depth():
    units = [{"kind": "a", "hp": 0}, {"kind": "b", "hp": 4}, {"kind": "c"}]
    base = memory({"features": {"f": SQUADS}}, {"id": 1, "f": [{"role": "x", "units": units}]})
    query = [{"units": [{"kind": "b", "hp": 7}, {"kind": "a"}]}, {"role": "y"}]
    (match,) = base.retrieve({"f": query})
    base.delete({"id": 1})
    (row,) = pickle.loads(pickle.dumps(match)).breakdown
    assert [(x.query, x.case) for x in row.pairing] == [(0, 0), (1, None)]
    inner = row.pairing[0].breakdown[0].pairing
    assert [(x.query, x.case) for x in inner] == [(0, 1), (1, 0), (None, 2)]
    assert [x.value for x in inner[0].breakdown] == pytest.approx([2 / 3, 0.7 / 3])
    assert match.score == pytest.approx((0.9 + 1) / 3 / 2)
    assert match.to_dict()["breakdown"][0]["pairing"][0]["similarity"] == pytest.approx(1.9 / 3)


def test_a_users_measure_works_inside_objects_and_its_result_pickles():
    keys = {"type": "objects", "features": {"hp": {"type": "numeric", "measure": "half"}}}
    own = {"half": lambda query, column: np.full(len(column), 0.5)}
    found = memory({"features": {"f": keys}}, {"f": [{"hp": 1}]}, measures=own).retrieve(
        {"f": [{"hp": 2}]}
    )
    assert pickle.loads(pickle.dumps(found))[0].breakdown[0].pairing[0].similarity == 0.5
    with pytest.raises(cbr.InputError, match='"half", which is not built in'):
        memory({"features": {"f": keys}})


def test_a_list_of_categories_is_scanned_exactly_and_its_typos_are_named(scanned):
    cases = [{"id": at, "kind": f"k{at % 40}", "x": at % 7} for at in range(200)]
    base = memory({"features": {"kind": WORD, "x": X}}, cases)
    found = base.retrieve({"kind": ["k3", "k39", "kk17"], "x": 0}, k=3)
    assert (ids(found), scores(found)) == (["119", "43", "163"], [1, 0.95, 0.9])
    assert found.warnings == ['No case here has kind "kk17". Did you mean "k17"?']
    with pytest.raises(cbr.InputError, match="nothing to match"):
        base.retrieve({"kind": []})
