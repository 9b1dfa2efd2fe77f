import collections
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cbr
from tests.samples import X, memory
from tests.service.clients import client

TREE = {"dragoon": ["core"], "core": ["gateway"]}


def schema(**reuse):
    return {
        "solution": "build",
        "outcome": "won",
        "features": {"x": X},
        "reuse": {"type": "plan"} | reuse,
    }


def base_of(*builds, won=None, adapters=None, **reuse):
    cases = [
        {"id": at, "x": 0, "build": build.split(), "won": won and won[at]}
        for at, build in enumerate(builds)
    ]
    return memory(schema(**reuse), cases, adapters=adapters)


def plan(base, **keywords):
    return " ".join(base.recommend({"x": 0}, **keywords).solution)


@pytest.mark.parametrize(
    ("builds", "done", "expected"),
    [
        (["a x c", "a b c", "a b c d"], "", "a b c"),
        (["pylon gate pylon core"], "Pylon", "gate pylon core"),
        (["pylon gate pylon core"], "pylon pylon scout", "gate core"),
        (["a b", "a b"], "b a", ""),
        (["p q r", "p q r", "p q r", "x y z", "x y z"], "", "p q r"),
        (["a x", "a x", "a y end", "a z end", "a w end", "a v end", "a u end"], "", "a x end"),
        (["a b", "a c", "a d", "x y", "x y"], "", "a b"),
        (["a b d", "a c d", "b c d"], "", "a b c d"),
        (["a", "a", "u x y", "v x y", "w x y", "t x y", "s x y"], "", "a x y"),
        (["a", "a", "a x z", "a y z", "a w z"], "a", "x z"),
        (["a b x", "b a y", "b a y"], "a b", "x"),
    ],
)
def test_plans_merge(builds, done, expected):
    assert plan(base_of(*builds), done=done.split(), k=9) == expected


def test_nearer_plans_and_repeated_ones_have_more_say():
    base = base_of("near")
    base.add([{"x": 7, "build": ["far"]}] * 3)
    assert plan(base) == "near"
    base.retain({"x": 7, "build": "FAR"}, threshold=0.98)
    assert (len(base), plan(base).lower()) == (4, "far")


def test_a_crowd_tied_for_the_last_place_does_not_drown_the_nearest():
    base = base_of("near", "near")
    base.add([{"x": 1, "build": ["far"]}] * 50)
    assert plan(base, k=3) == "near"


def test_a_bot_keeps_to_its_build_until_nearer_cases_say_otherwise():
    base = base_of("a b", "a c")
    base.add([{"x": 2, "build": ["w", "x"]}] * 2)
    assert (plan(base), plan(base, done=["a"])) == ("a b", "b")
    assert base.recommend({"x": 2}, done=["a"]).solution == ["w", "x"]


@pytest.mark.parametrize("budget", [0, 1 << 30])
def test_a_plan_that_is_barred_altogether_takes_no_place(budget):
    cases = [{"x": 0, "build": ["a", "b"]}] * 12 + [{"x": 5, "build": ["c", "d"]}]
    base = memory(schema(), cases, memory_budget=budget)
    assert (plan(base, among=["c", "d"]), plan(base, among=["z"])) == ("c d", "")


def test_a_drawn_strategy_is_followed_to_its_end():
    base = base_of("pool lings", *["expand tech"] * 3)
    assert {plan(base, sample=True, seed=n) for n in range(30)} == {"pool lings", "expand tech"}


def test_an_added_step_keeps_its_type_and_a_typo_in_requires_is_named():
    base = memory(
        schema(requires={"3": [7], "dragon": ["core"]}), {"x": 0, "build": [3, "dragoon"]}
    )
    advice = base.recommend({"x": 0})
    assert advice.solution == [7, 3, "dragoon"]
    assert advice.warnings == [
        'No plan here has the step "dragon", which requires lists. Did you mean "dragoon"?'
    ]
    with pytest.raises(cbr.InputError, match='Unknown step "dragon"'):
        base.what_if({"x": 0}, "dragon")


def test_an_adapter_returns_steps_or_no_advice():
    for answer in ([None], "abc"):
        with pytest.raises(cbr.InputError, match='What the adapter "f" returned'):
            plan(base_of("a", adapt="f", adapters={"f": lambda *_, x=answer: x}))
    advice = base_of("a", adapt="f", adapters={"f": lambda *_: None}).recommend({"x": 0})
    assert (advice.solution, advice.steps[0].action, advice.reason[:9]) == (
        None,
        "removed",
        "No advice",
    )


def test_what_worked_beats_what_was_common():
    builds, won = ["a rush x", "a rush y"] * 10 + ["a expand"] * 3, [1, 0, 0, 0] * 5 + [1] * 3
    assert plan(base_of(*builds)).startswith("a rush")
    advice = base_of(*builds, won=won).recommend({"x": 0})
    assert (advice.solution, advice.options[0].expected_reward) == (["a", "expand"], 8.5 / 24)


def test_each_step_gives_its_precedents_and_its_reason():
    base = base_of(
        "pylon dragoon gateway",
        "pylon dragoon gateway",
        "pylon forge",
        "pylon forge scout",
        requires=TREE,
    )
    advice = base.recommend({"x": 0}, done=["pylon"], among=["dragoon", "core", "gateway", "forge"])
    assert [(x.step, x.action, x.support, x.precedents) for x in advice.steps] == [
        ("pylon", "removed", 1, ["0", "1", "2", "3"]),
        ("gateway", "kept", 0.5, ["0", "1"]),
        ("core", "added", 0, []),
        ("dragoon", "kept", 0.5, ["0", "1"]),
        ("forge", "removed", 0.5, ["2", "3"]),
        ("scout", "removed", 0.25, ["3"]),
    ]
    words = ["done", 'moved up: "core"', '"dragoon" requires', "2 of the 4", "outvoted", "allowed"]
    assert all(word in step.reason for word, step in zip(words, advice.steps, strict=True))
    assert advice.confidence == pytest.approx(0.5 * 4 / (4 + 2))
    assert sum(x.value for x in advice.contributions) == pytest.approx(0.5)


def test_a_step_goes_with_a_prerequisite_that_is_not_allowed():
    base = base_of("dragoon probe", requires=TREE)
    advice = base.recommend({"x": 0}, among=["dragoon", "core", "probe"])
    assert (advice.solution, '"gateway"' in advice.steps[1].reason) == (["probe"], True)
    assert plan(base, among=["dragoon", "probe"], done=["core"]) == "dragoon probe"


STEPS = st.lists(st.sampled_from("abcdef"), max_size=7)


@given(
    st.lists(STEPS, min_size=1, max_size=5),
    STEPS,
    st.none() | st.sets(st.sampled_from("abcdef"), min_size=3),
    st.integers(0, 3),
)
def test_no_plan_repeats_a_finished_step_or_breaks_requires(builds, done, among, seed):
    requires = {"b": ["a"], "d": ["b", "c"], "f": ["d"]}
    base = base_of(*map(" ".join, builds), requires=requires)
    advice = base.recommend({"x": 0}, done=done, among=among, sample=bool(seed), seed=seed)
    assert [x.step for x in advice.steps if x.action != "removed"] == advice.solution
    for steps in (option.solution for option in advice.options):
        had = collections.Counter(done)
        for step in steps:
            assert all(had[need] for need in requires.get(step, ()))
            assert had[step] < max(1, *(build.count(step) for build in builds))
            assert among is None or step in among
            had[step] += 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (schema(requires={"a": ["B"], "b": "c", "c": ["a"]}), "circle: a requires b requires c"),
        (schema(requires={"a": ["a"]}), "circle: a requires a"),
        (schema(type="categorical", requires=TREE), 'Add type = "plan"'),
        (schema() | {"solution": ["a", "b"]}, "several fields"),
    ],
)
def test_a_bad_schema_is_refused(keys, message):
    with pytest.raises(cbr.InputError, match=message):
        cbr.Schema.load(keys)


def test_bad_input_is_named():
    base = base_of("pylon gateway")
    with pytest.raises(cbr.InputError, match="Record 1: build is 5, not a list"):
        base.add({"x": 1, "build": 5})
    with pytest.raises(cbr.InputError, match="not a list of steps"):
        plan(base, done="pylon")
    with pytest.raises(cbr.InputError, match="the solution is no plan"):
        plan(memory(schema(type="categorical")), done=[])
    assert 'Did you mean "pylon"?' in base.recommend({"x": 0}, done=["pylonn"]).warnings[0]


def test_steps_may_be_mappings_and_a_streamed_scope_gives_the_same_plan():
    cases = [{"id": n, "x": n % 5, "build": [{"make": "a"}, {"make": n % 3}]} for n in range(40)]
    held, streamed = (
        memory(schema(), cases, memory_budget=budget).recommend({"x": 0}, done=[{"make": "A"}])
        for budget in (1 << 30, 0)
    )
    assert held.solution == [{"make": 0}]
    assert held.to_dict()["steps"] == streamed.to_dict()["steps"]


def test_tuning_and_asking_go_by_the_steps():
    cases = [
        {"x": n % 10, "noise": n * 7 % 11, "build": ["air" if n % 10 > 4 else "land", f"s{n}"]}
        for n in range(60)
    ]
    keys = schema() | {"features": {"noise": X, "x": X}}
    tuned = cbr.tune(cases, keys)
    assert tuned.has_plans
    assert tuned.features["x"].weight > 3 * tuned.features["noise"].weight
    assert memory(keys, cases).next_question()[0].feature == "x"
    assert memory(tuned, cases).what_if({"x": 0}, "air")[0].changes == {"x": 5}


def test_the_command_the_service_and_a_plugin_agree(run, file, tmp_path):
    cbr.Schema.load(schema(requires=TREE, adapt="scout")).save(tmp_path / "s.toml")
    plugin = file("def scout(query, advice):\n    return [*advice.solution, 'scout']", "scouts.py")
    path = file('id,x,build\n1,0,"gateway, dragoon"\n')
    words = "recommend", path, "--schema", tmp_path / "s.toml", "x=0", "--done", "gateway"
    assert "names the adapter" in run(*words, fails=True)
    assert "A prerequisite" in run(*words, "--plugin", plugin)
    typed = json.loads(run(*words, "--plugin", plugin, "--json"))
    own = {"scout": lambda query, advice: [*advice.solution, "scout"]}
    base = memory(tmp_path / "s.toml", cbr.read(path), adapters=own)
    served = (
        client(base).post("/v1/recommend", json={"query": {"x": 0}, "done": ["gateway"]}).json()
    )
    assert typed["solution"] == ["core", "dragoon", "scout"]
    assert typed["steps"] == served["steps"]


def test_an_adapter_that_edits_in_place_is_accounted_for():
    def swap(query, advice):
        advice.solution[0] = f"z{query['x']}"
        return advice.solution

    advice = base_of("a b", adapt="swap", adapters={"swap": swap}).recommend({"x": 3})
    assert [(x.step, x.action) for x in advice.steps] == [
        ("z3", "added"),
        ("b", "kept"),
        ("a", "removed"),
    ]


def test_an_adapted_estimate_still_sums_and_an_abstention_stands():
    keys = {"solution": "y", "features": {"x": X}, "reuse": {"adapt": "tax"}}
    cases = [{"x": n, "y": 100.5 + n % 2} for n in range(8)]
    plain = memory(keys | {"reuse": {}}, cases).recommend({"x": 3})
    base = memory(keys, cases, adapters={"tax": lambda query, advice: advice.solution + 50})
    advice = base.recommend({"x": 3})
    assert advice.interval == pytest.approx([end + 50 for end in plain.interval])
    assert sum(x.value for x in advice.contributions) == pytest.approx(plain.solution + 50)
    assert base.recommend({"x": 3}, min_confidence=1).solution is None
    with pytest.raises(cbr.Unavailable, match=r'"tax" failed\. ZeroDivisionError'):
        memory(keys, cases, adapters={"tax": lambda *_: 1 / 0}).recommend({"x": 3})
