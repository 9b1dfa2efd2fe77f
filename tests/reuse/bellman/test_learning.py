import random

import pytest

import cbr
from tests.reuse.bellman.worlds import GRID, LINE, Maze, Swing, line, play, step, values
from tests.samples import memory


@pytest.mark.parametrize("learn", ["step", "episode"])
def test_a_maze_is_learned_in_a_few_episodes(learn):
    base = memory(GRID)
    for _ in range(8):
        play(base, Maze(), learn)
    assert play(base, Maze()) == -12


def test_a_continuous_game_is_learned_in_a_few_episodes():
    base, game = memory(GRID), Swing()
    for _ in range(18):
        play(base, game, "step", discount=0.99)
    assert play(memory(GRID), game) == -game.limit
    assert play(base, game) > -120


def test_the_same_calls_give_the_same_game_on_every_backend(make):
    bases = make(GRID), memory(GRID)
    returns = [[play(base, Maze(), "step") for _ in range(3)] for base in bases]
    assert (returns[0], bases[0].cases()) == (returns[1], bases[1].cases())


def test_exploration_heads_for_what_is_unknown_several_steps_away():
    steps = [(0, "a", -1, None), (0, "b", -1, 1), (1, "a", -5, None), (1, "b", -1, 2)]
    base = line([*steps, (2, "a", -5, None), (9, "a", 5, None)])
    advice = base.recommend({"x": 0}, explore=0.1)
    assert (advice.solution, advice.reasons[0].code.value) == ("b", "exploration")
    assert base.recommend({"x": 0}).solution == "a"
    step(base, 2, "b", -5)
    assert base.recommend({"x": 0}, explore=0.1).solution == "a"


def test_exploration_goes_on_though_giving_up_is_free():
    base = line([(0, "leave", 0), (0, "on", -1, 1), (1, "leave", 0)])
    assert base.recommend({"x": 0}, explore=0.5).solution == "on"


def test_condensing_leaves_the_odds_and_rewards_of_the_other_steps_as_they_were():
    base = memory(LINE)
    for x, busts, prize in [(0, 1, 15), (1, 3, 9)]:
        for each in [(0, None)] * busts + [(0, 5)] * (4 - busts):
            step(base, x, "roll", *each)
        for _ in range(3):
            step(base, x + 5, "hold", prize)
    step(base, 1, "quit", 100)
    before = values(base, {"x": 0}, among=["roll"]), values(base, {"x": 5}, among=["hold"])
    base.retain({"x": 1, "move": "quit", "r": 100}, next=None, capacity=4)
    after = values(base, {"x": 0}, among=["roll"]), values(base, {"x": 5}, among=["hold"])
    assert (len(base), after) == (4, before)


def test_exploration_comes_back_to_an_option_that_failed_only_far_away():
    base = line([(9, "b", 1), *((x / 50, "a", 1, (x + 1) / 50) for x in range(40)), (0.8, "a", 1)])
    advised = [base.recommend({"x": 0.51}, explore=explore).solution for explore in (0, 0.5)]
    assert advised == ["a", "b"]


def test_a_try_counts_before_its_result_is_retained():
    base = line([(0, "a", -1, 0)])
    tried = [base.recommend({"x": 0}, among=list("abcd"), explore=0.5) for _ in range(3)]
    assert sorted(x.solution for x in tried) == ["b", "c", "d"]
    assert [x.propensity for x in tried] == [1 / 3, 1 / 2, 1]


@pytest.mark.parametrize("learn", ["step", "episode"])
def test_a_full_partition_keeps_the_best_option_of_each_state(learn):
    base = memory(GRID)
    for _ in range(8):
        play(base, Maze(), learn)
    for _ in range(3):
        play(base, Maze(), learn, capacity=26)
    assert (len(base), play(base, Maze())) == (26, -12)


def test_a_full_partition_of_a_continuous_game_still_reaches_the_goal():
    base, game = memory(GRID), Swing()
    for _ in range(10):
        play(base, game, "episode", discount=0.99, capacity=250)
    assert (len(base), play(base, game) > -game.limit) == (250, True)


@pytest.mark.parametrize("capacity", [None, 10])
def test_a_short_game_of_chance_goes_by_its_returns_unless_the_schema_asks(capacity):
    def outlook(**reuse):
        base, rng = memory(LINE | {"reuse": reuse}), random.Random(0)
        for _ in range(40):
            last = {"x": rng.randint(1, 60), "move": "stick", "r": rng.random()}
            base.retain_episode([{"x": 0, "move": "hit"}, last], capacity=capacity)
        return base.recommend({"x": 0}, among=["hit"]).outlook

    assert (outlook(), bool(outlook(backup="bellman"))) == ([], True)


@pytest.mark.parametrize(("features", "is_planned"), [("xy", True), ("x", False)])
def test_a_game_of_endurance_goes_by_its_returns_if_a_speed_is_hidden(features, is_planned):
    base = memory(GRID | {"features": {name: GRID["features"][name] for name in features}})
    game, rng = Swing(), random.Random(0)
    for _ in range(12):
        state, steps = {"x": rng.uniform(-0.8, 0.8), "y": 0.0}, []
        for push in rng.choices(game.legal, k=40):
            steps.append(state | {"move": push, "r": 1})
            state = game.step(state, push)[1]
        base.retain_episode(steps, discount=0.9, final=state)
    assert bool(base.recommend(dict.fromkeys(features, 0.1)).outlook) == is_planned


def test_evaluation_and_a_model_that_learns_say_that_they_do_not_plan(tmp_path):
    base = memory(GRID)
    for _ in range(2):
        play(base, Maze(), "episode")
    with pytest.warns(UserWarning, match="Planning was left out"):
        assert cbr.evaluate(base.cases(history=True), GRID).cases > 50
    with pytest.warns(UserWarning, match="does not plan"):
        base.to_onnx(tmp_path / "model.onnx", learning=True)
    play(base, Maze(), "step")
    with pytest.raises(cbr.InputError, match="cannot hold planning"):
        base.to_onnx(tmp_path / "model.onnx", learning=True)
