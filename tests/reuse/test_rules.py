import json
import operator
import random

import numpy as np
import pytest

import cbr
from tests.samples import WORD, memory
from tests.service.clients import client

HP = {"type": "numeric", "range": [0, 100]}
KEYS = {"solution": "move", "ignore": ["mode"], "features": {"hp": HP, "foe": WORD}}
FLEE = {"name": "low hp", "when": {"hp": {"lt": 10}}, "force": "flee"}
PEACE = {"when": {"mode": "peace"}, "forbid": ["attack"]}
CASES = [
    {
        "id": hp,
        "hp": hp,
        "foe": "orc",
        "move": "Heal" if hp < 30 else "attack" if hp < 80 else "wait",
    }
    for hp in range(0, 100, 5)
]


def ruled(*rules, cases=CASES, keys=KEYS, **keywords):
    return memory(keys | {"rules": list(rules)}, cases, **keywords)


def figures(advice):
    options = [(x.solution, x.probability, x.support, x.expected_reward) for x in advice.options]
    return advice.solution, advice.confidence, advice.propensity, options


@pytest.mark.parametrize("cases", [[], CASES])
@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"explore": 1},
        {"sample": True},
        {"costs": {"flee": {"flee": 100}}},
        {"min_confidence": 1, "max_novelty": 0},
        {"min_score": 0.9999},
        {"where": {"foe": "elf"}},
    ],
)
def test_a_force_wins_without_a_precedent_and_whatever_the_keywords(cases, keywords):
    advice = ruled(FLEE, cases=cases).recommend({"hp": 2, "foe": "orc"}, **keywords)
    assert (advice.solution, advice.confidence, advice.propensity) == ("flee", 1, 1)
    assert [(x.solution, x.probability) for x in advice.options] == [("flee", 1)]
    assert (advice.reason, advice.warnings) == ('Rule 1 ("low hp") forces "flee".', [])
    context = {"fields": ["hp"], "rule": 1, "name": "low hp", "force": "flee"}
    assert advice.to_dict()["reasons"] == [{"code": "rule", "weight": 0, "context": context}]


def test_a_forced_option_is_spelled_as_among_or_the_cases_do_and_has_its_evidence(make):
    base = make(KEYS | {"rules": [FLEE | {"force": "heal"}]}, CASES)
    advice = base.recommend({"hp": 4})
    assert (advice.solution, advice.options[0].evidence[0].id) == ("Heal", "5")
    assert base.recommend({"hp": 4}, among=["wait", "HEAL"]).solution == "HEAL"


def test_the_first_legal_force_wins_and_those_before_it_are_named():
    rules = [{"when": {"hp": {"lt": hp}}, "force": x} for hp, x in [(5, "attack"), (7, "hide")]]
    base = ruled(*rules, FLEE, {"when": {"hp": {"lt": 20}}, "force": "wait"}, PEACE)
    assert base.recommend({"hp": 1, "mode": "war"}).solution == "attack"
    advice = base.recommend({"hp": 1, "mode": "peace"}, among=["attack", "wait", "flee"])
    assert advice.solution == "flee"
    assert advice.warnings == [
        'Skipped rule 1: it forces "attack", which rule 5 forbids.',
        'Skipped rule 2: it forces "hide", which among does not list.',
    ]


def test_rules_that_leave_nothing_legal_are_named():
    base = ruled(PEACE, {"when": {"foe": "orc"}, "forbid": ["heal", "wait", "dance"]})
    advice = base.recommend({"hp": 50, "foe": "orc", "mode": "peace"}, explore=1)
    assert (advice.solution, advice.propensity, advice.options) == (None, None, [])
    assert advice.reason == (
        'No advice: the rules leave nothing legal. Rule 1 forbids "attack", and rule 2 forbids '
        '"heal", "wait".'
    )


def test_advice_that_is_withheld_still_names_the_rule():
    advice = ruled(PEACE).recommend({"hp": 55, "mode": "peace"}, min_confidence=0.99)
    assert [reason.code for reason in advice.reasons] == ["low_confidence", "rule"]


@pytest.mark.parametrize(
    ("when", "query", "holds"),
    [
        ({"hp": {"lt": 10}}, {"foe": "orc"}, None),
        ({"hp": {"lt": 10}}, {"hp": float("nan"), "foe": "orc"}, None),
        ({"hp": {"lt": 10}}, {"hp": np.float32(9)}, True),
        ({"hp": {"lt": 10, "or_missing": True}}, {"foe": "orc"}, True),
        ({"hp": {"lt": 10}, "foe": "elf"}, {"foe": "orc"}, False),
        ({"hp": {"lt": 10}}, {"hp": {"max": 9}}, True),
        ({"hp": {"lt": 10}}, {"hp": {"max": 10}}, None),
        ({"hp": {"lt": 10}}, {"hp": {"min": 10}}, False),
        ({"hp": {"ne": 10}}, {"hp": {"min": 5, "max": 15}}, None),
        ({"hp": [5, 15]}, {"hp": {"min": 5, "max": 15}}, None),
        ({"foe": ["orc", "elf"]}, {"foe": ["elf", "orc"]}, True),
        ({"foe": "orc"}, {"foe": ["elf", "orc"]}, None),
        ({"foe": "orc"}, {"foe": ["elf", "imp"]}, False),
        ({"mode": {"gt": 3}}, {"hp": 1, "mode": "hard"}, None),
        ({"level": 1}, {"level": [1, 2]}, None),
        ({"level": {"lt": 3}}, {"level": (1, 2)}, True),
        ({"level": 1}, {"level": cbr.ANY}, None),
        ({"tick": {"gte": 7}}, {"hp": 1, "tick": 7}, True),
        ({"me.luck": 0}, {"hp": 1, "me": {"luck": 0}}, True),
        ({"hour": 12}, {"hour": {"min": 22, "max": 2}}, False),
        ({"hour": {"ne": 23}}, {"hour": {"min": 22, "max": 2}}, None),
    ],
)
def test_a_rule_that_the_query_does_not_settle_is_reported(when, query, holds):
    hour = {"type": "numeric", "measure": "cyclic", "period": 24}
    features = KEYS["features"] | {"me.luck": HP | {"weight": 0}, "hour": hour}
    keys = KEYS | {"identity": ["level"], "time": "tick", "features": features}
    advice = ruled(FLEE | {"when": when}, cases=[], keys=keys).recommend({"level": 1} | query)
    unchecked = any(x.startswith('Could not check rule 1 ("low hp")') for x in advice.warnings)
    assert (advice.solution, unchecked) == ("flee" if holds else None, holds is None)


def test_typos_are_reported_before_their_rule_ever_holds():
    rule = {"when": {"foe": ["goblin", "orcs"]}, "forbid": ["atack", "dance"]}
    assert ruled(rule).recommend({"hp": 50, "foe": "orc"}).warnings == [
        'The foe "orcs" of rule 1 is in no case here. Did you mean "orc"?',
        'The option "atack" of rule 1 is in no case here. Did you mean "attack"?',
    ]


def test_options_may_be_truths_or_have_several_fields():
    assert ruled(FLEE | {"force": False}).recommend({"hp": 1}).solution is False
    keys = KEYS | {"solution": ["move", "foe"], "features": {"hp": HP}}
    forbid = {"when": {}, "forbid": [["attack", "orc"], {"move": "heal", "foe": "orc"}]}
    base = ruled(FLEE | {"force": ["flee", "elf"]}, forbid, keys=keys)
    assert base.recommend({"hp": 1}).solution == {"move": "flee", "foe": "elf"}
    assert base.recommend({"hp": 40}).solution == {"move": "wait", "foe": "orc"}


def test_opening_a_base_leaves_a_schema_with_rules_as_it_was():
    assert ruled(FLEE).schema.to_dict() == KEYS | {"rules": [FLEE]}


def test_numbers_under_rules_are_options_and_a_warning_says_so():
    cases = [{"hp": hp, "move": hp + 0.5} for hp in range(0, 100, 10)]
    base = ruled({"when": {}, "forbid": 50.5}, cases=cases)
    advice = base.recommend({"hp": 52})
    assert (advice.solution, advice.interval) == (60.5, None)
    assert "no number was estimated" in advice.warnings[0]


ORDERS = {"lt": operator.lt, "gte": operator.ge, "ne": operator.ne, "in": lambda x, y: x in y}


def random_rules(rng):
    def condition(field):
        test = rng.choice(["lt", "gte"] if field == "hp" else ["ne", "in"])
        operand = rng.randrange(100) if field == "hp" else rng.choice("xyz")
        return {test: [operand, "w"] if test == "in" else operand, "or_missing": rng.random() < 0.2}

    rules = []
    while len(rules) < 4:
        when = {x: condition(x) for x in rng.sample(["hp", "foe", "mode"], rng.randint(1, 2))}
        action = rng.choice(
            [{"force": rng.choice("abcde")}, *[{"forbid": rng.sample("abcde", 2)}] * 2]
        )
        try:
            cbr.Schema.load(KEYS | {"rules": [*rules, {"when": when} | action]})
        except cbr.InputError:
            continue
        rules.append({"when": when} | action)
    return rules


def by_plain_loops(rules, query, legal, among):
    """The forced option, or None; and the options that are left."""
    holding = []
    for rule in rules:
        holds = True
        for field, tests in rule["when"].items():
            (test, operand), _ = tests.items()
            holds &= ORDERS[test](query[field], operand) if field in query else tests["or_missing"]
        if holds:
            holding.append(rule)
    forbidden = [option for rule in holding for option in rule.get("forbid", [])]
    for rule in holding:
        if (
            "force" in rule
            and rule["force"] not in forbidden
            and rule["force"] in (among or "abcde")
        ):
            return rule["force"], []
    return None, [option for option in legal if option not in forbidden]


@pytest.mark.parametrize("budget", [1 << 30, 1], ids=["table", "stream"])
@pytest.mark.parametrize("outcome", [None, "won"])
def test_advice_equals_that_without_rules_among_what_plain_loops_leave(outcome, budget):
    rng, keys, seen = random.Random(7), KEYS | {"outcome": outcome}, set()
    ways = [{}, {"k": 3}, {"explore": 0.5, "seed": 1}, {"sample": True, "seed": 1}]
    ways.append({"costs": {"a": {"b": 3}}})
    for _ in range(12):
        cases = [
            {"id": n, "hp": rng.randrange(100), "foe": rng.choice("xyz"), "won": rng.randint(0, 1)}
            | {"move": "abcd"[n % 4]}
            for n in range(30)
        ]
        rules = random_rules(rng)
        base = ruled(*rules, cases=cases, keys=keys, memory_budget=budget)
        plain = memory(keys, cases, memory_budget=budget)
        for _ in range(15):
            whole = {"hp": rng.randrange(100), "foe": rng.choice("xyz"), "mode": rng.choice("xyz")}
            query = dict(rng.sample(list(whole.items()), rng.randint(2, 3)))
            among, way = rng.choice([None, rng.sample("abcde", 3)]), rng.choice(ways)
            forced, left = by_plain_loops(rules, query, among or "abcd", among)
            advice = base.recommend(query, among=among, **way)
            is_narrowed = left != list(among or "abcd")
            if forced or not left:
                assert (advice.solution, advice.confidence) == (forced, bool(forced))
            else:
                expected = plain.recommend(query, among=left if is_narrowed else among, **way)
                assert figures(advice) == figures(expected)
            assert ("Rule " in advice.reason) == is_narrowed
            seen.add("forced" if forced else "none" if not left else is_narrowed)
    assert seen == {"forced", "none", True, False}


@pytest.mark.parametrize(
    ("query", "returned", "solution", "broken"),
    [
        ({"hp": 1}, "wait", "flee", 'rule 1 ("low hp")'),
        ({"hp": 1}, None, "flee", 'rule 1 ("low hp")'),
        ({"hp": 1}, "FLEE", "FLEE", None),
        ({"hp": 95}, "Attack", "wait", "rule 2"),
        ({"hp": 95}, "dance", "dance", None),
    ],
)
def test_an_adapter_cannot_break_a_rule(query, returned, solution, broken):
    keys = KEYS | {"reuse": {"adapt": "mine"}}
    base = ruled(FLEE, PEACE, keys=keys, adapters={"mine": lambda query, advice: returned})
    advice = base.recommend(query | {"mode": "peace"})
    assert advice.solution == solution
    assert [x.partition("would break ")[2] for x in advice.warnings] == [f"{broken}."] * bool(
        broken
    )


PLANS = KEYS | {"reuse": {"type": "plan", "requires": {"tank": ["factory"]}}}
BUILDS = [{"id": "a", "hp": 5, "move": ["mine", "factory", "tank", "attack", "wall"]}]


def planned(*rules, cases=BUILDS, **keywords):
    return ruled(*rules, cases=cases, keys=PLANS).recommend({"hp": 5}, **keywords)


@pytest.mark.parametrize(
    ("action", "done", "plan"),
    [
        ({"force": "wall"}, [], "wall mine factory tank attack"),
        ({"force": "flee"}, ["mine"], "flee factory tank attack wall"),
        ({"force": "mine"}, ["mine"], "mine factory tank attack wall"),
        ({"force": "tank"}, ["factory"], "tank mine attack wall"),
        ({"forbid": "attack"}, [], "mine factory tank attack wall"),
        ({"forbid": "mine"}, [], "factory mine tank attack wall"),
        ({"forbid": "factory"}, ["mine"], "attack factory tank wall"),
    ],
)
def test_in_a_plan_the_rules_speak_of_the_next_step(action, done, plan):
    advice = planned({"when": {}} | action, done=done)
    assert advice.solution == plan.split()
    assert [x.step for x in advice.steps if x.action != "removed"] == plan.split()
    assert "Rule 1 for" in advice.reason


@pytest.mark.parametrize("cases", [[], BUILDS])
def test_a_forced_step_is_certain_and_has_the_rule_for_its_reason(cases):
    advice = planned(FLEE, cases=cases, explore=1, min_confidence=1)
    first, plan = advice.steps[0], ["flee", *(cases[0]["move"] if cases else [])]
    assert (advice.solution, advice.confidence, advice.propensity) == (plan, 1, 1)
    assert (first.step, first.action, first.reason) == ("flee", "added", advice.reason)


def test_a_forced_step_waits_for_its_prerequisites():
    advice = planned({"when": {}, "force": "tank"})
    assert advice.solution == BUILDS[0]["move"]
    assert advice.warnings == ['Skipped rule 1: it forces "tank", which requires "factory" first.']


def test_a_plan_whose_steps_must_all_wait_gives_way_or_gives_no_advice():
    rule, done = {"when": {}, "forbid": ["attack", "wall"]}, ["mine", "factory", "tank"]
    advice = planned(rule, done=done)
    assert (advice.solution, advice.reason[:35]) == (None, "No advice: the rules leave nothing ")
    other = {"hp": 60, "move": ["mine", "scout"]}
    assert planned(rule, cases=[*BUILDS, other], done=done, k=1).solution == ["scout"]
    assert planned(rule, done=BUILDS[0]["move"]).solution == []


def test_a_misspelt_step_is_reported():
    assert 'Did you mean "factory"' in planned({"when": {}, "forbid": "factroy"}).warnings[0]


def test_batches_logged_decisions_and_drafts_obey_rules():
    base = ruled(FLEE, keys=KEYS | {"outcome": "won"})
    answers = base.recommend_many([{"hp": 5}, {"hp": 50}], log=True)
    assert [advice.solution for advice in answers] == ["flee", "attack"]
    (logged,) = base.decisions(id=answers[0].key["id"])
    assert (logged["advice"]["propensity"], logged["advice"]["reasons"][0]["code"]) == (1, "rule")
    base.feedback(answers[0].key, 1)
    assert base.get(answers[0].key)["move"] == "flee"
    draft = base.schema.to_dict() | {"rules": [FLEE | {"force": "hide"}]}
    assert base.recommend({"hp": 5}, schema=draft).solution == "hide"


def test_a_rules_certainty_is_no_promise_of_a_reward():
    base = ruled(FLEE, keys=KEYS | {"outcome": "won"})
    forced, free = base.recommend_many([{"hp": 5}, {"hp": 50}], log=True)
    for advice in (forced, free):
        base.feedback(advice.key, 0)
    total = base.monitor().total
    assert (total.feedback, total.expected_reward) == (2, free.confidence)


def test_what_if_finds_the_change_that_a_rule_asks_for():
    assert ruled(FLEE).what_if({"hp": 50}, "flee")[0].changes == {"hp": 5}
    keys = KEYS | {"features": {"hp": HP, "foe": WORD | {"weight": 0}}}
    base = ruled({"when": {"foe": "elf"}, "forbid": "attack"}, PEACE, keys=keys)
    assert base.what_if({"hp": 50, "foe": "elf", "mode": "war"}, "attack")[0].changes == {
        "foe": "orc"
    }
    edits = base.what_if({"hp": 50, "foe": "orc", "mode": "peace"}, "attack")
    assert (list(edits), edits.reason[-24:]) == ([], 'Rule 2 forbids "attack".')


def test_the_next_question_is_the_one_that_a_rule_waits_for():
    def asked(base, query):
        return [(each.feature, round(each.gain)) for each in base.next_question(query)]

    orcs = {"when": {"foe": "orc"}, "force": "wait"}
    assert asked(memory(KEYS, CASES), {})[0][0] == "hp"
    assert asked(ruled(orcs), {})[0] == ("foe", 1)
    with pytest.warns(UserWarning, match="cannot change the advice"):
        assert asked(ruled(orcs, FLEE), {"foe": "orc"}) == [("hp", 0)]
    with pytest.warns(UserWarning, match="cannot change the advice"):
        assert asked(ruled(FLEE, orcs), {"foe": "orc"}) == [("hp", 1)]


def test_the_command_line_and_the_service_obey_rules(run, file, tmp_path):
    base = ruled(FLEE, PEACE)
    base.schema.save(tmp_path / "s.toml")
    cases = file("\n".join(map(json.dumps, CASES)), "cases.jsonl")
    said = run("recommend", cases, "--schema", tmp_path / "s.toml", "hp=70", "mode=peace")
    assert "Recommended: wait" in said
    assert 'Rule 2 forbids "attack".' in said
    said = run("recommend", cases, "--schema", tmp_path / "s.toml", "hp=1", "mode=war")
    assert "Recommended: flee (confidence 1.00)" in said
    said = run("recommend", cases, "--schema", tmp_path / "s.toml", "--solution", "foe", "hp=1")
    assert "Recommended: orc" in said
    assert "The rules were left out" in run.err

    service = client(base)
    assert service.post("/v1/recommend", json={"query": {"hp": 1}}).json()["solution"] == "flee"
    preview = service.post("/v1/schema/preview", json={"weights": {"hp": 2}}).json()
    assert preview["schema"]["rules"] == [FLEE, PEACE]
