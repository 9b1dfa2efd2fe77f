import io
import math
import random

import pytest

import cbr
from cbr.core import budget
from tests.reuse.bellman.worlds import (
    GRID,
    LINE,
    NUMBER,
    Swing,
    hidden_choice,
    line,
    random_steps,
    step,
    value_iteration,
    values,
)
from tests.samples import memory

FORK = [(0, "a", -1, 1), (0, "b", 2, None), (1, "a", -1, 2), (2, "a", 8, None), (2, "b", -3, None)]


def settled(base, state):
    """Each query goes on with value iteration."""
    for _ in range(40):
        found = values(base, state)
    return found


def agree_with_value_iteration(base, steps, discount=0.9):
    settled(base, {"x": 0})
    for x, expected in value_iteration(steps, discount).items():
        assert values(base, {"x": x}, among=list(expected)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_values_are_those_of_value_iteration_over_the_legal_moves(make, seed):
    base, steps = make(LINE), random_steps(seed)
    for at, each in enumerate(steps):
        step(base, *each, discount=0.9)
        if at % 7 == 0:
            base.recommend({"x": 0}, among=list("abcd"))
    agree_with_value_iteration(base, steps)


def test_a_deleted_step_no_longer_counts():
    base, steps = memory(LINE), random_steps(5)
    keys = [step(base, *each, discount=0.9) for each in steps]
    for key in keys[100:]:
        base.recommend({"x": 0})
        base.delete(key)
    agree_with_value_iteration(base, steps[:100])


def test_episodes_are_joined_into_a_way_that_neither_took():
    def taught(**reuse):
        base = memory(LINE | {"reuse": reuse})
        base.retain_episode(
            [{"x": 0, "move": "on"}, {"x": 5, "move": "fall", "r": -10}], discount=0.5
        )
        base.retain_episode(
            [{"x": 9, "move": "on"}, {"x": 5, "move": "jump", "r": 10}], discount=0.5
        )
        base.retain_episode([{"x": 0, "move": "stop", "r": 1}])
        return base.recommend({"x": 0}, among=["on", "stop"])

    assert (taught().solution, taught().options[0].expected_reward) == ("on", 5)
    assert (taught(backup="monte_carlo").solution, taught(backup="monte_carlo").outlook) == (
        "stop",
        [],
    )


def test_a_step_is_adapted_to_the_query():
    base = line([(0, "jump", -1, 2), (2, "stop", 0), (4, "stop", 0), (7, "stop", 9)])
    advice = base.recommend({"x": 5}, among=["jump"])
    assert (advice.outlook[0].next, advice.contributions[0].followed) == ({"x": 7}, 9)
    assert 0 < advice.options[0].expected_reward < 8  # 8, less some caution.


def test_a_move_from_elsewhere_does_not_beat_the_one_that_is_known_here():
    base = line([*((x, "on", -1, x + 1) for x in range(7)), (7, "dig", 20)] * 2)
    assert [base.recommend({"x": x}).solution for x in range(8)] == [*["on"] * 7, "dig"]


def test_a_state_that_was_never_left_is_not_worth_what_its_neighbour_is():
    base = line([(0, "go", 0, 4), (0, "stay", 30), (5, "cash", 100)])
    assert base.recommend({"x": 0}).solution == "stay"


def test_one_huge_loss_blurs_no_other_choice():
    base = line([(0, "a", -1, 1), (0, "b", -1, 2), (1, "a", 6), (2, "a", 7), (9, "a", -1e12)])
    assert values(base, {"x": 0}) == {"b": 6, "a": 5}
    assert base.recommend({"x": 0.1}, among=["a", "b"]).solution == "b"


def test_a_state_with_very_many_results_is_valued_by_a_sample():
    rng = random.Random(0)
    deals = [(0, "deal", 0, rng.uniform(1, 9)) for _ in range(1000)]
    base = line([*deals, *[(0, "deal", -1)] * 1000, *((x, "stop", 3) for *_, x in deals)])
    (option,) = base.recommend({"x": 0}, among=["deal"]).options
    assert (option.cases, option.expected_reward) == (256, pytest.approx(1, abs=0.15))


def test_labels_positions_and_angles_are_adapted_each_in_its_way():
    features = {"at": {"type": "position", "reach": 9}, "angle": {"type": "numeric", "period": 360}}
    features |= {"door": {"type": "categorical"}, "hat": {"type": "categorical"}}
    base = memory(LINE | {"features": features})
    state = {"at": [1, 1], "angle": 10, "door": "shut", "hat": "red"}
    base.retain(state | {"move": "a"}, next=state | {"at": [2, 0], "angle": 340, "door": "Open"})
    (move, *_) = base.recommend({"at": [5, 5], "angle": 50, "door": "ajar", "hat": "blue"}).outlook
    assert move.next == {"at": [6, 4, 0], "angle": 20, "door": "Open", "hat": "blue"}


def test_advice_is_a_sum_over_cases_each_with_its_reward_and_what_followed():
    base = memory(LINE)
    keys = [step(base, *each, discount=0.5)["id"] for each in [*FORK, (1, "a", -3, None)]]
    terms = base.recommend({"x": 1}, among=["a"]).contributions
    assert {x.name: (x.weight, x.reward, x.followed) for x in terms} == {
        keys[2]: (0.5, -1, 4),
        keys[5]: (0.5, -3, 0),
    }
    for x in (0, 0.4, 1.7, 9):
        advice = base.recommend({"x": x})
        total = math.fsum(term.value for term in advice.contributions)
        assert total == pytest.approx(advice.options[0].expected_reward)


def test_the_outlook_follows_the_best_options_to_the_end():
    base = memory(LINE)
    keys = [step(base, *each)["id"] for each in FORK]
    advice = base.recommend({"x": 0}, log=True)
    assert [(x.id, x.state, x.solution, x.reward, x.next, x.value) for x in advice.outlook] == [
        (keys[0], {"x": 0}, "a", -1, {"x": 1}, 6),
        (keys[2], {"x": 1}, "a", -1, {"x": 2}, 7),
        (keys[3], {"x": 2}, "a", 8, None, 8),
    ]
    logged, given = base.decisions()[0]["advice"], advice.to_dict()
    assert (logged["outlook"], logged["contributions"]) == (
        given["outlook"],
        given["contributions"],
    )
    assert advice.confidence == pytest.approx(1)


@pytest.mark.parametrize("reward", [-1, 0, 1])
def test_a_loop_without_a_discount_stays_bounded(reward):
    base = line([(0, "a", reward, 1), (1, "a", reward, 0), (2, "a", reward, 2)])
    assert all(abs(settled(base, {"x": x})["a"]) <= 2000 for x in range(3))


def test_standing_still_is_worse_than_winning_even_if_it_costs_nothing():
    base = line([(0, "a wait", 0, 0), (0, "go", 0, 1), (1, "a wait", 0, 1), (1, "go", 1, None)])
    assert [base.recommend({"x": x}).solution for x in (0, 1)] == ["go", "go"]


def test_a_continuous_state_borrows_no_move_from_beyond_where_that_was_taken():
    base, rng = memory(LINE), random.Random(0)
    places = sorted(rng.uniform(0, 10) for _ in range(80))
    for x in places:
        step(base, x, *(("fly", 100) if x > 5 else ("sit", 1)))
    step(base, -1, "go", 0, max(x for x in places if x <= 5), discount=0.5)
    assert values(base, {"x": -1}, among=["go"]) == {"go": 0.5}


def test_returns_show_what_two_states_that_look_alike_hide():
    base = hidden_choice()
    advice = base.recommend({"x": 0}, among=["good", "bad"])
    assert (advice.solution, advice.contributions[-1].name) == ("good", "returns")
    assert sum(x.value for x in advice.contributions) == pytest.approx(
        advice.options[0].expected_reward
    )


def test_where_and_as_of_plan_over_their_own_steps():
    base = memory(LINE | {"time": "t"})
    for t, patch, prize in [(1, 1, 4), (2, 2, 8), (3, 1, 0)]:
        step(base, 0, "a", -1, 1, t=t, patch=patch)
        step(base, 1, "a", prize, t=t, patch=patch)
    asked = [{}, {"where": {"patch": 2}}, {"where": {"patch": 1}}, {"as_of": 1}, {"as_of": 2}, {}]
    assert [values(base, {"x": 0}, **each)["a"] for each in asked] == [3, 7, 1, 3, 5, 3]


def test_a_half_life_fades_where_a_step_used_to_lead():
    base = memory(LINE | {"time": "t", "ranking": {"half_life": 10}})
    step(base, 1, "a", 8, t=0)
    step(base, 2, "a", 2, t=0)
    for t, following in [(0, 1), (0, 1), (30, 2)]:
        step(base, 0, "a", -1, following, t=t)
        base.recommend({"x": 0})
    assert values(base, {"x": 0})["a"] == pytest.approx((2 / 8 * 8 + 2) / (2 / 8 + 1) - 1, abs=1e-6)
    assert values(base, {"x": 0}, now=10**6) == pytest.approx(values(base, {"x": 0}))
    assert values(base, {"x": 0}, half_life=None)["a"] == pytest.approx(5)


def test_a_feature_that_the_query_lacks_makes_no_difference():
    base = memory(GRID)
    base.retain({"x": 0, "y": 3, "move": "a", "r": -1}, next={"x": 1, "y": 3})
    base.retain({"x": 1, "y": 3, "move": "a", "r": 5}, next=None)
    assert values(base, {"x": 0}) == {"a": 4}


def test_a_graph_that_was_mended_write_by_write_equals_one_that_is_loaded():
    features = {"x": NUMBER, "y": NUMBER | {"period": 0.5}}
    base, game, rng = memory(LINE | {"features": features}), Swing(), random.Random(0)
    keys, states = [], [{"x": rng.uniform(-1, 1), "y": rng.uniform(-0.2, 0.2)} for _ in range(400)]
    for state in states:
        push = rng.choice(game.legal)
        reward, following = game.step(state, push)
        keys.append(base.retain(state | {"move": push, "r": reward}, next=following, discount=0.9))
        base.recommend(state, among=game.legal)
        if len(keys) % 5 == 0:
            base.delete(keys[rng.randrange(len(keys))])
    base.save(saved := io.BytesIO())
    loaded = cbr.load(io.BytesIO(saved.getvalue()))
    for _ in range(150):
        base.recommend(states[0])
    for state in states[::8]:
        assert values(base, state) == pytest.approx(values(loaded, state), abs=1e-6)


def test_another_handle_plans_over_the_same_steps(server):
    one, other = (cbr.open(server.url, LINE, max_staleness=0) for _ in range(2))
    for at, each in enumerate(steps := random_steps(1, count=40)):
        step((one, other)[at % 2], *each, discount=0.9)
        one.recommend({"x": 0})
    for base in (one, other):
        agree_with_value_iteration(base, steps)
        base.close()


def test_steps_past_the_memory_budget_are_planned_over_with_a_warning():
    base = memory(LINE, line(FORK).cases(history=True), memory_budget=0)
    advice = base.recommend({"x": 0})
    assert (advice.options[0].expected_reward, "memory budget" in advice.warnings[0]) == (6, True)


def test_an_interval_is_not_planned_for_and_says_so():
    advice = line(FORK).recommend({"x": {"min": 0, "max": 1}})
    assert (advice.outlook, "Nothing was planned" in advice.warnings[0]) == ([], True)


def test_planning_that_was_interrupted_starts_again(monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    base = line([(x, "a", -1, x + 1 if x < 299 else None) for x in range(300)])
    monkeypatch.setattr(budget, "pause", interrupt)
    with pytest.raises(KeyboardInterrupt):
        base.recommend({"x": 0})
    monkeypatch.undo()
    assert values(base, {"x": 0}) == {"a": -300}
