import json

import pytest

import cbr
from tests.reuse.bellman.worlds import LINE, line, step, values
from tests.samples import memory
from tests.service.clients import client

STEP = {"x": 0, "move": "a", "r": -1}
TENANTS = LINE | {"identity": ["level"]}


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"x": "far"}, 'NAME: x is "far", not a number'),
        ({"x": {"min": 1}}, "NAME: x is .*not a number"),
        ({"x": 1, "xx": 2}, 'Unknown feature "xx" in NAME'),
        ({}, "NAME has none of the features"),
        ([1, 2], "NAME is .*not a mapping"),
    ],
)
def test_a_state_that_does_not_fit_the_schema_stores_nothing(state, message):
    base = memory(LINE)
    with pytest.raises(cbr.InputError, match=message.replace("NAME", "next")):
        base.retain(STEP, next=state)
    with pytest.raises(cbr.InputError, match=message.replace("NAME", "final")):
        base.retain_episode([STEP, STEP], final=state)
    assert len(base) == 0


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (LINE | {"reuse": {"backup": "monte_carlo"}}, "use retain_episode"),
        (LINE | {"reuse": {"type": "numeric"}}, "one of several options"),
        ({"solution": "move", "features": LINE["features"]}, "Add outcome"),
        (TENANTS, "stays within a partition"),
    ],
)
def test_a_step_that_could_not_be_planned_over_is_refused(schema, message):
    with pytest.raises(cbr.InputError, match=message):
        memory(schema).retain(STEP | {"move": 1, "level": 1}, next={"x": 1, "level": 2})


def test_a_step_out_of_its_partition_counts_by_its_return():
    base = memory(TENANTS)
    steps = [STEP | {"level": 1}, STEP | {"level": 1, "x": 1}, STEP | {"level": 2, "r": 9}]
    base.retain_episode(steps)
    assert values(base, {"level": 1, "x": 0}) == {"a": 7}


def test_an_episode_that_was_cut_off_goes_on_from_its_final_state():
    base = line([(5, "a", 10)])
    base.retain_episode([STEP, STEP | {"x": 1}], final={"x": 5})
    assert values(base, {"x": 0}) == {"a": 8}


@pytest.mark.parametrize("reuse", [{}, {"reward_range": [-1, 1]}])
def test_no_return_is_refused_and_the_range_follows(make, reuse):
    base = make(LINE | {"reuse": reuse | {"backup": "monte_carlo"}})
    for move, reward in [("a", 0.5), ("b", 2), ("c", -300), ("d", 40)] * 30:
        base.retain_episode([STEP | {"move": move, "r": reward}])
        found = values(base, {"x": 0})
    assert found == pytest.approx({"d": 40, "b": 2, "a": 0.5, "c": -300}, abs=8)
    assert list(found) == list("dbac")


def test_a_last_step_may_earn_anything_and_a_plain_record_may_not():
    base = memory(LINE)
    with pytest.raises(cbr.InputError, match="reward_range"):
        base.retain(STEP)
    base.retain(STEP, next={"x": 1})
    base.retain({"x": 1, "move": "a", "r": 500})
    assert values(base, {"x": 0}) == {"a": 499}


def test_a_games_rewards_are_taken_by_every_call():
    base = memory(LINE)
    step(base, 0, "a", -1, 1)
    base.record_outcome(step(base, 1, "a", -10), -50)
    assert values(memory(LINE, base.cases()), {"x": 0}) == {"a": -11}
    assert values(memory(LINE, base.cases(history=True)), {"x": 0}) == {"a": -31}


def test_feedback_in_a_game_needs_the_state_that_followed():
    base = line([(0, "a", -1, 1), (1, "a", 9)])
    key = base.recommend({"x": 0}, log=True).key
    with pytest.raises(cbr.InputError, match="Give the state that followed"):
        base.feedback(key, -3)
    base.feedback(key, -3, next={"x": 1})
    assert (values(base, {"x": 0}), base.monitor().total.decisions) == ({"a": 7}, 1)


def test_a_typo_in_a_nested_state_is_refused():
    base = memory(LINE | {"features": dict.fromkeys(["p.x", "p.y"], LINE["features"]["x"])})
    with pytest.raises(cbr.InputError, match=r'"p.yy" in next'):
        base.retain({"p": {"x": 0, "y": 0}, "move": "a"}, next={"p": {"x": 1, "yy": 0}})


def test_equal_steps_are_repeats_and_an_event_id_makes_a_retry_safe():
    base = memory(LINE)
    for event_id in (1, 2, 2):
        base.retain(STEP, next={"x": 1}, event_id=event_id)
    with pytest.raises(cbr.InputError, match="event_id"):
        base.retain(STEP, next={"x": 2}, event_id=2)
    assert [match.count for match in base.retrieve({"x": 0})] == [2]


@pytest.mark.parametrize("name", ["steps.csv", "steps.jsonl", "steps.xlsx"])
def test_an_export_brings_the_steps_to_another_base(tmp_path, name):
    base = line([(0, "a", -1, 1), (0, "a", -3, 1), (1, "a", 50)], discount=0.5)
    base.export(tmp_path / name)
    assert values(memory(LINE, cbr.read(tmp_path / name, schema=base.schema)), {"x": 0}) == {
        "a": 23
    }
    assert "_cbr_step" not in str(cbr.Schema.infer(cbr.read(tmp_path / name)).to_dict())


def test_a_stored_step_serves_as_a_query_without_a_warning():
    base = memory(LINE)
    assert base.recommend(base.get(step(base, 0, "a", -1, 0.5))).warnings == []


def test_the_commands_retain_steps_and_show_the_outlook(tmp_path, run, file):
    base, schema = tmp_path / "base", file(cbr.Schema.load(LINE).to_toml(), "schema.toml")
    run("retain", base, "x=2", "move=c", "r=40", "--schema", schema, "--next")
    run("episode", base, file("x,move,r\n1,b,-2\n"), "--final", "x=2", "--discount", 0.5)
    run("retain", base, "x=0", "move=a", "r=-1", "--next", "x=1")
    advice = json.loads(run("recommend", base, "x=0", "--among", "a", "--json"))
    assert [(x["solution"], x["value"]) for x in advice["outlook"]] == [
        ("a", 17),
        ("b", 18),
        ("c", 40),
    ]
    assert {"followed", "end"} <= set(run("recommend", base, "x=1", "--among", "b").split())


def test_the_service_retains_steps_and_gives_the_outlook():
    with client(memory(LINE)) as http:
        bodies = [
            ("retain", {"record": {"x": 2, "move": "a", "r": 40}, "next": None}),
            ("retain_episode", {"steps": [STEP | {"x": 1}], "final": {"x": 2}}),
            ("retain", {"record": STEP, "next": {"x": 1}, "discount": 0.5}),
            ("recommend", {"query": {"x": 0}}),
        ]
        *_, advice = (http.post(f"/v1/{x}", json=y).raise_for_status().json() for x, y in bodies)
    assert [move["value"] for move in advice["outlook"]] == [18.5, 39, 40]


def test_a_step_or_an_episode_without_a_solution_is_told():
    base, slip = memory(LINE), {"x": 0, "action": "a", "r": 1}
    with pytest.raises(cbr.InputError, match='The record has no "move"'):
        base.retain(slip, next=None)
    assert len(base) == 0
    with pytest.warns(UserWarning, match='The episode has no "move"'):
        base.retain_episode([slip])
    assert len(base) == 1


def test_advice_says_when_its_figure_is_a_cautious_guess():
    base = line([(0, "a", -1, 1), (1, "a", 9)])
    assert "cautious" not in base.recommend({"x": 0}).reason
    assert "cautious" in base.recommend({"x": 7}).reason
