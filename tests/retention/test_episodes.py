import itertools

import pandas as pd
import pytest

import cbr
from tests.samples import PLAIN, memory

SCHEMA = PLAIN | {"solution": "move", "outcome": "r", "reuse": {"reward_range": [-10, 10]}}
STEPS = [{"x": 0, "move": "a", "r": -1}, {"x": 4, "move": "a"}, {"x": 9, "move": "b", "r": 8}]


@pytest.mark.parametrize("given", [list, iter, pd.DataFrame])
def test_each_step_is_retained_with_its_discounted_return(make, given):
    base = make(SCHEMA)
    keys = base.retain_episode(given(STEPS), discount=0.5)
    assert [base.get(key)["r"] for key in keys] == [-1 + 8 / 4, 8 / 2, 8]
    assert "r" not in STEPS[1]


def test_every_key_names_a_case_that_is_still_there():
    base = memory(SCHEMA)
    keys = base.retain_episode([{"x": x, "move": "a"} for x in (0, 1, 9)], capacity=2)
    assert [base.get(key)["x"] for key in keys] == [0, 0, 9]
    assert base.retain_episode([]) == []


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ({"x": "many"}, 'Step 4: x is "many"'),
        ({"x": 1, "r": "lots"}, 'Step 4: r is "lots"'),
        ({"x": 1, "r": 1e16}, "Step 4: r is 1e.16, not a number from -1e15"),
        ({"x": 1, "v": [1, 2, 3]}, "Step 4 has a vector of dimension 3"),
        ({"x": 1, "id": "first"}, 'Step 4: id is "first", as in an earlier row'),
        (7, "Step 4 is 7, not a mapping"),
    ],
)
def test_one_bad_step_stores_nothing(last, message):
    base = memory(SCHEMA | {"search": {"vector": "v"}})
    with pytest.raises(cbr.InputError, match=message):
        base.retain_episode([STEPS[0] | {"id": "first", "v": [1, 0]}, *STEPS[1:], last])
    assert len(base) == 0


def test_an_endless_episode_a_wrong_discount_and_a_schema_without_rewards_are_refused():
    with pytest.raises(cbr.InputError, match="limit of 100,000 steps"):
        memory(SCHEMA).retain_episode(itertools.repeat(STEPS[0]))
    with pytest.raises(cbr.InputError, match="discount is 2"):
        memory(SCHEMA).retain_episode(STEPS, discount=2)
    with pytest.raises(cbr.InputError, match="Add outcome"):
        memory(PLAIN).retain_episode(STEPS)


def test_rounding_does_not_push_a_return_out_of_its_range():
    base = memory(SCHEMA | {"reuse": {"reward_range": [0, 0.3]}})
    assert base.get(base.retain_episode([{"x": x, "r": 0.1} for x in (1, 5, 9)])[0])["r"] == 0.3


def test_steps_that_are_numbered_anew_in_each_game_replace_nothing(make):
    base, numbered = make(SCHEMA), [step | {"id": at} for at, step in enumerate(STEPS)]
    assert base.retain_episode(numbered) == base.retain_episode(numbered)
    with pytest.raises(cbr.InputError, match="ids that no other episode has"):
        base.retain_episode([*numbered[:2], numbered[2] | {"r": 0}])
    assert sorted(case["r"] for case in base.cases()) == [7, 8, 8]


def test_the_command_starts_a_base_and_keeps_patches_apart_as_they_are_typed(tmp_path, run, file):
    schema = cbr.Schema.load(SCHEMA | {"reuse": {"distinct": ["patch"]}}).to_toml()
    steps = file("x,move,r,PATCH\n1,a,0,1.1\n1,a,1,1.10\n")
    run("episode", tmp_path / "new", steps, "--schema", file(schema, "schema.toml"))
    run("retain", tmp_path / "new", "x=1", "move=a", "patch=1.10")
    with cbr.open(tmp_path / "new") as base:
        found = {str(x.case["patch"]): x.count for x in base.retrieve({"x": 1})}
    assert found == {"1.1": 1, "1.10": 2}
