"""A model of a game's steps values the options as the engine's planning does."""

import collections
import random

import pytest

from tests.export.host import Host
from tests.reuse.bellman.worlds import (
    GRID,
    LINE,
    Maze,
    Swing,
    hidden_choice,
    line,
    play,
    random_steps,
    step,
    value_iteration,
    values,
)
from tests.samples import WORD, memory


def figures(host, answer):
    return dict(zip(host.options, answer["advice"].tolist(), strict=True))


def agree(base, states, among, tolerance=1e-3):
    host = Host(base)
    for state, answer in zip(states, host.run(states, [among] * len(states)), strict=True):
        advice = base.recommend(state, among=among)
        expected = {x: y for x, y in values(base, state, among=among).items() if y is not None}
        found = {x: y for x, y in figures(host, answer).items() if x in expected}
        assert found == pytest.approx(expected, rel=tolerance, abs=tolerance), state
        assert expected[answer["solution"]] == pytest.approx(max(expected.values()), rel=tolerance)
        if len({round(x, 2) for x in expected.values()}) == len(expected):
            assert answer["confidence"] == pytest.approx(advice.confidence, abs=0.02), state


@pytest.mark.parametrize("seed", range(4))
def test_in_a_stored_state_the_values_are_those_of_value_iteration(seed):
    steps = random_steps(seed)
    host, expected = Host(line(steps, 0.9)), value_iteration(steps, 0.9)
    for x, options in expected.items():
        (answer,) = host.run([{"x": x}], [list(options)])
        found = {a: y for a, y in figures(host, answer).items() if a in options}
        assert found == pytest.approx(options, abs=1e-4)
        assert answer["solution"] == max(options, key=options.get)


@pytest.mark.parametrize("seed", range(4))
def test_between_stored_states_with_chance_in_the_moves(seed):
    rng = random.Random(seed)
    states = [{"x": round(rng.uniform(-1, 12), 2)} for _ in range(20)]
    agree(line(random_steps(seed, count=15), 0.9), states, [*"abcd"])


@pytest.mark.slow
@pytest.mark.parametrize("learn", ["step", "episode"])
def test_a_continuous_game_in_states_that_it_never_saw(learn):
    base, game, rng = memory(GRID), Swing(), random.Random(0)
    for _ in range(6):
        play(base, game, learn)
    states = [{"x": rng.uniform(-1, 1), "y": rng.uniform(-0.2, 0.2)} for _ in range(40)]
    agree(base, [*states, {"x": 0.3}, {"y": -0.1}], game.legal)


def test_labels_cycles_positions_lists_and_missing_values_move_as_in_the_engine():
    features = {"door": WORD, "angle": {"type": "numeric", "period": 360}}
    features |= {"at": {"type": "position", "reach": 9}, "keys": {"type": "tags"}}
    base, rng = (
        memory(LINE | {"features": features, "reuse": {"backup": "bellman"}}),
        random.Random(0),
    )

    def state():
        found = {"door": rng.choice(["open", "shut"]), "angle": rng.uniform(0, 360)}
        found |= {"at": [rng.uniform(0, 9), rng.uniform(0, 9)], "keys": rng.choice([[], ["red"]])}
        return {name: value for name, value in found.items() if rng.random() < 0.95}

    for _ in range(200):
        start, move = state(), rng.choice(["turn", "push"])
        change = (
            {"angle": start.get("angle", 0) + 40}
            if move == "turn"
            else {"door": "open", "keys": ["red"]}
        )
        ends = rng.random() < 0.2
        base.retain(
            start | {"move": move, "r": rng.random() * ends},
            next=None if ends else start | change,
            discount=0.9,
        )
    agree(base, [state() for _ in range(40)], ["turn", "push"])


def test_the_model_walks_the_maze_by_the_shortest_way_that_the_rules_allow():
    rules = [
        {"when": {"x": 1, "y": 4}, "forbid": "down"},
        {"when": {"x": 0, "y": 0}, "force": "up"},
    ]
    base, game = memory(GRID | {"rules": rules}), Maze()
    for _ in range(15):
        play(base, game, "step")
    host, state, moves = Host(base), game.start(), []
    while state and len(moves) < 20:
        moves.append(host.run([state])[0]["solution"])
        state = game.step(state, moves[-1])[1]
    assert (moves[0], len(moves)) == ("up", 12)


def test_it_explores_the_options_that_were_never_taken_in_a_state():
    base = memory(LINE)
    for each in [(0, "a", -1, 1), (1, "b", -1, 2), (2, "c", 5)]:
        step(base, *each)
    host, chance = Host(base), [[0.1, (at + 0.5) / 30] for at in range(30)]
    answers = host.run([{"x": 0}] * 30, [["a", "b", "c", "new"]] * 30, chance)
    assert collections.Counter(x["solution"] for x in answers) == {"b": 10, "c": 10, "new": 10}
    assert host.run([{"x": 0}])[0]["solution"] == "a"


def test_returns_put_a_floor_under_the_value_where_two_states_look_alike():
    base = hidden_choice()
    assert Host(base).run([{"x": 0}], [["bad", "good"]])[0]["solution"] == "good"
    agree(base, [{"x": 0}], ["bad", "good"])
