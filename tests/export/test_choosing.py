"""The model's choice: under rules, among options without cases, and when it explores."""

import collections
import itertools
import random

import numpy as np
import pytest

import cbr
from tests.export.host import Host
from tests.export.worlds import TREE
from tests.samples import WORD, X, memory

BANDIT = {"features": {"x": X}, "solution": "move", "outcome": "won"}
FIGHTS = [{"hp": hp, "move": "attack" if hp % 3 else "wait"} for hp in range(11)]


def played(**records):
    """Each option with its wins and its losses."""
    return [
        {"x": 5, "move": move, "won": at < wins, "id": f"{move}{at}"}
        for move, (wins, losses) in records.items()
        for at in range(wins + losses)
    ]


def shares(host, explore, among=None, draws=2000):
    chance = [[explore, (at + 0.5) / draws] for at in range(draws)]
    answers = host.run([{"x": 5}] * draws, [among] * draws, chance)
    counts = collections.Counter(answer["solution"] for answer in answers)
    for answer in answers[::50]:
        assert answer["propensity"] == pytest.approx(
            counts[answer["solution"]] / draws, abs=2 / draws
        )
    return {move: count / draws for move, count in counts.items()}


@pytest.mark.parametrize("explore", [0.3, 1])
@pytest.mark.parametrize("learning", [False, True])
def test_it_explores_by_thompson_sampling(explore, learning):
    records = {"a": (6, 4), "b": (14, 6), "c": (1, 2)}
    host = Host(memory(BANDIT, played(**records)), k=5, learning=learning)
    beliefs = [*records.values()] + [(0, 0)] * (not learning)
    draws = np.random.default_rng(0).beta(*np.array(beliefs).T + 0.5, (100_000, len(beliefs)))
    names = [*records, "new"][: len(beliefs)]
    expected = explore * np.bincount(draws.argmax(1)) / len(draws)
    expected[1] += 1 - explore
    found = shares(host, explore, names, 500)
    assert found == pytest.approx(dict(zip(names, expected, strict=True)), abs=0.01)


def test_its_propensities_are_the_engines_under_default_advice():
    base = memory(BANDIT, played(a=(6, 4), b=(14, 6), c=(1, 2)))
    tries = (base.recommend({"x": 5}, explore=0.5, seed=1) for _ in range(60))
    expected = {advice.solution: advice.propensity for advice in tries}
    assert shares(Host(base), 0.5, draws=500) == pytest.approx(expected, abs=0.01)


def test_without_explore_the_random_number_changes_nothing():
    assert shares(Host(memory(BANDIT, played(a=(6, 4), b=(7, 4)))), 0, draws=100) == {"b": 1}


@pytest.mark.parametrize(
    ("records", "among", "choice"),
    [
        ({"a": (1, 5)}, ["a", "new", "newer"], "new"),
        ({"a": (5, 1)}, ["a", "new"], "a"),
        ({"a": (5, 1)}, ["new", "newer"], "new"),
    ],
    ids=["all others lose", "another wins", "there is no other"],
)
def test_an_option_that_the_model_does_not_know_is_tried_as_in_the_engine(records, among, choice):
    base = memory(BANDIT, played(**records))
    (answer,), advice = Host(base).run([{"x": 5}], [among]), base.recommend({"x": 5}, among=among)
    assert answer["solution"] == advice.solution == choice
    assert answer["confidence"] == pytest.approx(advice.confidence, abs=1e-3)


def test_with_nothing_legal_there_is_no_choice():
    host = Host(memory(BANDIT, played(a=(5, 1))))
    feed = host.feed([{"x": 5}], chance=[[1, 0.5]]) | {"legal": np.zeros((1, 1), np.float32)}
    assert [x.item() for x in host.session.run(["choice", "confidence"], feed)] == [-1, 0]


@pytest.mark.parametrize("width", [0, 2, 4])
def test_a_query_of_the_wrong_width_is_refused(width):
    host = Host(memory(BANDIT, played(a=(5, 1))))
    feed = host.feed([{"x": 5}]) | {"query": np.ones((1, width), np.float32)}
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        host.session.run(None, feed)


def test_a_rule_forces_an_option_that_no_case_has_and_is_named():
    rules = [{"name": "low hp", "when": {"hp": {"lt": 3}}, "force": "flee"}]
    host = Host(memory({"features": {"hp": X}, "solution": "move", "rules": rules}, FIGHTS))
    low, high = host.run([{"hp": 2.9}, {"hp": 3}], chance=[[1, 0.01], [1, 0.999]])
    assert (low["solution"], low["confidence"], low["propensity"]) == ("flee", 1, 1)
    assert host.about["rules"][low["rule"]] == 'rule 1 ("low hp")'
    assert host.about["solutions"][low["advice"].argmax()] == "flee"
    assert (high["rule"], high["solution"] in ("attack", "wait")) == (-1, True)


def test_rules_hold_though_no_case_has_a_solution():
    schema = {"features": {"hp": X}, "solution": "move"}
    base = memory(schema | {"rules": [{"when": {"hp": {"lt": 3}}, "force": "flee"}]}, [{"hp": 1}])
    assert [answer["solution"] for answer in Host(base).run([{"hp": 2}, {"hp": 5}])] == [
        "flee",
        None,
    ]


def test_a_model_that_learns_may_start_with_no_options():
    (answer,) = Host(memory(BANDIT), learning=True).run([{"x": 5}])
    assert (answer["solution"], len(answer["advice"])) == (None, 0)


FEATURES = {
    "hp": X,
    "day": {"type": "date", "range": ["2025-01-01", "2025-02-01"]},
    "unit": WORD | {"taxonomy": TREE},
    "size": WORD | {"levels": ["small", "medium", "large"]},
    "race": WORD,
    "ready": {"type": "boolean", "weight": 0},
    "tags": {"type": "tags"},
    "bag": {"type": "bag"},
}
VALUES = {
    "hp": [0, 2.5, 3, 3.1, 7],
    "day": ["2025-01-09", "2025-01-10", "2025-01-10T18:00", "2025-01-11"],
    "unit": ["marine", "tank", "wraith", "probe"],
    "size": ["small", "medium", "large", "odd"],
    "race": ["Zerg", "terran", "elf", "orc"],
    "ready": [True, False],
    "tags": [[], ["fog"], ["rain", "night"], ["siege"]],
    "bag": [{"fog": 0}, {"fog": 2}, {"gold": 1, "fog": 1}],
    "mana": [1, 5, 9],
    "mood": ["Calm", "angry", "sad"],
}
CONDITIONS = [
    *({"hp": {test: 3}} for test in ("lt", "lte", "gt", "gte", "eq", "ne")),
    {"hp": {"gt": 0, "lt": 3.1}},
    {"hp": [0, 7]},
    {"hp": {"lt": 3, "or_missing": True}},
    *({"day": {test: "2025-01-10"}} for test in ("lt", "lte", "gt", "eq", "ne")),
    {"unit": "ground"},
    {"unit": {"not_in": ["foot", "probe"]}},
    {"size": {"gte": "medium"}},
    {"race": ["zerg", "ELF"]},
    {"race": {"ne": "elf", "or_missing": True}},
    {"ready": "yes"},
    {"tags": ["night", "fog"]},
    {"tags": {"ne": "siege"}},
    {"bag": "gold"},
    {"bag.fog": {"gte": 2}},
    {"mana": {"lt": 5}},
    {"mood": {"in": ["calm", "sad"]}},
    {"tenant": "a"},
    {"tenant": "b"},
    {},
]


@pytest.mark.filterwarnings("ignore:float32 is too coarse for day")
@pytest.mark.slow
@pytest.mark.parametrize("seed", range(len(CONDITIONS)))
def test_any_rules_give_the_engines_choice(seed):
    rng, moves = random.Random(seed), ["attack", "wait", "flee", "hide"]

    def situation(share):
        return {"tenant": "a"} | {
            x: rng.choice(y) for x, y in VALUES.items() if rng.random() < share
        }

    cases = [
        situation(1) | {"race": "zerg", "tags": ["fog"], "move": rng.choice(moves[:3])}
        for _ in range(12)
    ]
    schema = {
        "identity": ["tenant"],
        "ignore": ["mana", "mood"],
        "features": FEATURES,
        "solution": "move",
    }
    while True:
        rules = [{"when": CONDITIONS[seed], "force": "hide"}]
        for when, other in itertools.pairwise(rng.sample(CONDITIONS, 4)):
            action = rng.choice([{"force": rng.choice(moves)}, {"forbid": rng.sample(moves, 2)}])
            rules.append({"when": when | (other if rng.random() < 0.3 else {})} | action)
        try:
            base = memory(schema | {"rules": rules}, cases)
            break
        except cbr.InputError:  # They contradict each other.
            continue
    queries = [situation(0.8) for _ in range(25)]
    amongs = [
        rng.choice([None, None, sorted(rng.sample(moves, 3), key=moves.index)]) for _ in queries
    ]
    for query, among, answer in zip(queries, amongs, Host(base).run(queries, amongs), strict=True):
        advice = base.recommend(query, among=among)
        forcing = [x.context["rule"] - 1 for x in advice.reasons if "force" in x.context]
        assert answer["rule"] == (forcing or [-1])[0], (query, rules)
        if advice.solution is None or advice.confidence:  # Untried options go in another order.
            assert answer["solution"] == advice.solution, (query, among, rules)
        assert answer["confidence"] == pytest.approx(advice.confidence, abs=2e-3)
