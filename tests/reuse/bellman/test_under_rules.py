import random

import pytest

from tests.reuse.bellman.worlds import (
    GRID,
    LINE,
    Maze,
    line,
    play,
    random_steps,
    step,
    value_iteration,
    values,
)
from tests.samples import memory

# From 0, a bridge at 1 leads to the goal in two steps. The way round, by 2 and 3, takes three.
WAYS = [(0, "short", -1, 1), (1, "cross", -1), (1, "back", -1, 0)]
WAYS += [(0, "long", -1, 2), (2, "on", -1, 3), (3, "on", -1)]
NO_BRIDGE = {"when": {"x": 1}, "forbid": "cross"}


def under(*rules, keys=LINE):
    return keys | {"rules": list(rules)}


@pytest.mark.parametrize("rule", [NO_BRIDGE, {"when": {"x": 1}, "force": "back"}])
def test_the_longer_way_is_taken_if_a_rule_closes_the_short_one_further_on(rule):
    among = ["short", "long"]
    assert values(line(WAYS), {"x": 0}, among=among) == pytest.approx({"short": -2, "long": -3})
    base = line(WAYS, schema=under(rule))
    assert values(base, {"x": 0}, among=among) == pytest.approx({"long": -3, "short": -5})
    outlook = base.recommend({"x": 0}, among=["short"]).outlook
    assert [move.solution for move in outlook] == ["short", "back", "long", "on", "on"]


def test_values_follow_a_change_of_the_rules():
    base = line(WAYS)
    advised = [base.recommend({"x": 0}).solution]
    advised.append(base.recommend({"x": 0}, schema=under(NO_BRIDGE)).solution)
    base.set_schema(under(NO_BRIDGE))
    assert [*advised, base.recommend({"x": 0}).solution] == ["short", "long", "long"]


def test_a_forced_move_has_its_value_and_its_outlook():
    advice = line(WAYS, schema=under({"when": {"x": 0}, "force": "long"})).recommend({"x": 0})
    assert (advice.confidence, advice.options[0].expected_reward) == pytest.approx((1, -3))
    assert [move.solution for move in advice.outlook] == ["long", "on", "on"]


@pytest.mark.parametrize("seed", range(6))
def test_values_equal_those_of_a_game_without_the_moves_that_break_rules(seed):
    steps, rng, rules, barred = random_steps(seed), random.Random(seed), [], set()
    for x in range(12):
        moves = sorted({move for at, move, *_ in steps if at == x})
        if len(moves) > 1:
            move, kind = rng.choice(moves), rng.choice(["force", "forbid"])
            rules.append({"when": {"x": x}, kind: move})
            barred |= {(x, each) for each in moves if (each == move) == (kind == "forbid")}
    base = memory(under(*rules))
    for at, each in enumerate(steps):
        step(base, *each, discount=0.9)
        if at % 40 == 0:  # So that the later steps mend a graph that is there.
            base.recommend({"x": 0})
    expected = value_iteration([each for each in steps if each[:2] not in barred], 0.9)
    assert barred
    for x, options in expected.items():
        assert values(base, {"x": x}, among=list(options)) == pytest.approx(options, abs=1e-4)


def test_a_state_with_no_allowed_move_is_avoided_and_ends_the_outlook():
    base = line(WAYS, schema=under({"when": {"x": 1}, "force": "swim"}))
    assert base.recommend({"x": 0}, among=["short", "long"]).solution == "long"
    assert len(base.recommend({"x": 0}, among=["short"]).outlook) == 1


def test_any_way_is_better_than_a_dead_end():
    steps = [(0, "b", -1, 200), (200, "b", -1), *((x, "a", -1, x + 1) for x in range(150))]
    base = line([*steps, (150, "a", -1)], schema=under({"when": {"x": 200}, "forbid": ["a", "b"]}))
    for _ in range(3):  # Each query takes value iteration further.
        advice = base.recommend({"x": 0})
    assert advice.solution == "a"


def test_a_rule_on_a_field_outside_the_state_counts_by_how_often_it_held():
    base = memory(under({"when": {"mana": 0}, "forbid": "cast"}, keys=LINE | {"ignore": ["mana"]}))
    step(base, 0, "on", 0, 1, discount=0.5, mana=5)
    for move, reward, mana in [("cast", 8, 5), ("cast", 8, 5), ("cast", 8, 4), ("walk", 4, 0)]:
        step(base, 1, move, reward, mana=mana)
    found = values(base, {"x": 0, "mana": 5}, among=["on"])
    assert found == pytest.approx({"on": 0.5 * (0.75 * 8 + 0.25 * 4)})


def test_exploration_hopes_nothing_of_an_untried_option_that_is_forbidden():
    steps = [(0, "a", -1, None), (0, "b", -1, 1), (1, "a", -5, None), (9, "a", 5, None)]
    rules = [[], [{"when": {"x": 1}, "forbid": "b"}], [{"when": {"x": 1}, "forbid": "c"}]]
    bases = [line(steps, schema=under(*each)) for each in rules]
    assert [base.recommend({"x": 0}, explore=0.5).solution for base in bases] == ["b", "a", "b"]


def test_hope_follows_a_change_in_which_options_there_are():
    steps = [(0, "a", -1), (0, "b", -1, 1), (1, "a", -5), *((x, "a", 5) for x in range(9, 35))]
    base = line(steps, schema=under({"when": {"x": 1}, "forbid": ["b", "c"]}))
    advised = []
    for move in "cd":
        base.add([{"id": "far", "x": 20, "move": move, "r": 1}])
        advised.append(base.recommend({"x": 0}, among=["a", "b"], explore=0.5).solution)
    assert advised == ["a", "b"]


def test_returns_that_broke_a_rule_are_no_floor_for_a_value():
    def value(*rules):
        base = memory(under(*rules, keys=LINE | {"reuse": {"backup": "bellman"}}))
        for n in range(60):
            last = {"move": "cross", "r": 10 + n % 2} if n else {"move": "stay", "r": 2}
            base.retain_episode([{"x": 0, "move": "on", "r": 0}, {"x": 1} | last], discount=0.5)
        return values(base, {"x": 0}, among=["on"])["on"]

    assert value() > 5
    assert value(NO_BRIDGE) == pytest.approx(1)


def test_advice_by_observed_returns_says_when_they_broke_a_rule():
    base, rng = memory(under(NO_BRIDGE)), random.Random(0)
    for n in range(20):  # Short games of luck, which are not planned.
        middle = {"x": 1, "move": "cross", "r": 0}
        last = {"x": 2 + min(n, 8), "move": "on", "r": rng.random()}
        base.retain_episode([{"x": 0, "move": "on", "r": 0}, middle, last])
    advice = base.recommend({"x": 0})
    assert advice.outlook == []
    assert any('backup = "bellman"' in each for each in advice.warnings)


def test_the_outlook_stops_where_a_forecast_crosses_a_rules_border():
    steps = [(x, "on", -1, x + 1 if x < 5 else None) for x in range(6)]
    base = line(steps, schema=under({"when": {"x": {"gt": 1.1, "lt": 1.9}}, "force": "jump"}))
    assert [len(base.recommend({"x": x}).outlook) for x in (0, 0.3)] == [5, 1]


def test_condensing_keeps_the_way_that_the_rules_allow():
    steps = [(0, "b", -1, 2), (2, "b", -1, 3), (3, "a", -1), (0, "a", -1, 1), (1, "a", -1)]
    base = line([*steps, (1, "b", -1, 0)] * 3, schema=under({"when": {"x": 1}, "forbid": "a"}))
    base.retain({"x": 3, "move": "a", "r": -1}, next=None, capacity=5)
    kept = {(case["x"], case["move"]) for case in base.cases()}
    assert kept >= {(0, "b"), (1, "b"), (2, "b"), (3, "a")}
    assert len(kept) == 5


def test_a_maze_is_learned_within_its_rules():
    # Behind the wall, the way down leads right, back left and right again: two steps more.
    rules = [
        {"when": {"x": 3, "y": 3}, "forbid": "down"},
        {"when": {"x": 4, "y": 2}, "force": "left"},
    ]
    base = memory(under(*rules, keys=GRID))
    for _ in range(12):
        play(base, Maze(), "step")
    assert play(base, Maze()) == -14


def test_a_state_whose_own_step_broke_a_rule_goes_by_the_allowed_steps_near_it():
    steps = [(x / 10, "b" if 20 <= x < 25 else "a", 0, (x + 1) / 10) for x in range(40)]
    base = line([*steps, (4.0, "a", 10)], schema=under({"when": {}, "forbid": "b"}))
    assert values(base, {"x": 0})["a"] > 5
