import itertools
import json
import operator
import random
import time
import tomllib

import attrs
import jsonschema
import pytest

import cbr
from cbr import InputError, Schema
from tests.samples import ROOT, WORD, X, memory

FEATURES = {
    "hp": X,
    "foe": WORD,
    "armed": {"type": "boolean"},
    "size": {"type": "categorical", "levels": ["s", "m", "l"]},
    "kind": {"type": "categorical", "taxonomy": {"beast": ["wolf", "bear"], "undead": ["ghoul"]}},
    "buffs": {"type": "tags"},
    "army": {"type": "bag"},
    "day": {"type": "date", "range": ["2025-01-01", "2026-01-01"]},
    "me.mana": X,
}
KEYS = {"solution": "move", "outcome": "won", "identity": ["level"], "time": "tick"}
KEYS |= {"ignore": ["mode"], "features": FEATURES}
LOW = {"hp": {"lt": 10}}
FLEE = {"when": LOW, "force": "flee"}


def load(*rules, **keys):
    return Schema.load(KEYS | keys | {"rules": list(rules)})


def refusal(*rules, **keys):
    try:
        load(*rules, **keys)
    except InputError as error:
        return str(error)
    return ""


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ({"force": "a"}, "when is missing"),
        ({"when": LOW}, "neither forces nor forbids"),
        ({"when": LOW, "force": "a", "forbid": "b"}, "both given"),
        ({"when": LOW, "forbids": ["a"]}, 'Did you mean "forbid"'),
        ({"when": "hp < 10", "force": "a"}, 'when is "hp < 10", not a table'),
        ({"when": LOW, "force": ["a", "b"]}, "not one option"),
        ({"when": LOW, "force": " "}, "blank"),
        ({"when": LOW, "forbid": []}, "forbids nothing"),
        ({"when": LOW, "forbid": ["a", None]}, "blank"),
        ({"when": {"hpp": 1}, "force": "a"}, 'Unknown field "hpp" in when. Did you mean "hp"'),
        ({"when": {"hp.max": 1}, "force": "a"}, 'Unknown field "hp.max"'),
        ({"when": {"me": {"mana": 1}}, "force": "a"}, 'in quotes, such as "me.mana"'),
        ({"when": {"won": True}, "force": "a"}, "no part of a situation"),
        ({"when": {"hp": {"below": 1}}, "force": "a"}, 'Unknown operator "below" in when.hp'),
        ({"when": {"hp": {"lt": "ten"}}, "force": "a"}, 'when.hp.lt is "ten", not a number'),
        ({"when": {"hp": {"lt": float("inf")}}, "force": "a"}, "finite"),
        ({"when": {"size": {"lt": "xl"}}, "force": "a"}, "not one of the levels"),
    ],
)
def test_a_malformed_rule_is_refused_by_its_number_and_name(rule, said):
    message = refusal(FLEE, rule | {"name": "mine"})
    assert message.startswith('In rule 2 ("mine"): ')
    assert said in message


def test_rules_that_are_no_tables_in_a_list_are_refused():
    assert refusal(FLEE, "flee").startswith('rule 2 is "flee", not a table')
    with pytest.raises(InputError, match=r"start each with \[\[rules\]\]"):
        Schema.load(KEYS | {"rules": FLEE})


def test_rules_need_a_solution_with_options():
    assert "rule 1: the schema has no solution" in refusal(FLEE, solution=None)
    assert "a number to estimate" in refusal(FLEE, reuse={"type": "numeric"})


def test_a_base_that_estimates_numbers_refuses_rules():
    keys = {"solution": "price", "features": {"hp": X}}
    base = memory(keys, [{"hp": n, "price": n * 1.37} for n in range(9)])
    with pytest.raises(InputError, match=r"rule 1.*a number to estimate"):
        base.set_schema(keys | {"rules": [{"when": LOW, "force": 0}]})


def test_rules_past_the_limits_are_refused_quickly():
    start = time.perf_counter()
    assert "limit of 200" in refusal(*[FLEE] * 100_000)
    many = {"when": {"foe": list(range(6000))}, "forbid": "a"}
    assert "rule 2: the rules so far list 12,002 values" in refusal(many, many)
    assert time.perf_counter() - start < 5


@pytest.mark.parametrize(
    ("when", "can_hold"),
    [
        ({"hp": {"gt": 10, "lt": 10}}, False),
        ({"hp": {"gte": 10, "lte": 10}}, True),
        ({"hp": {"gte": 10, "lte": 10, "ne": 10}}, False),
        ({"hp": {"gt": 10, "lt": 11}}, True),
        ({"hp": {"gt": 10, "lt": 5, "or_missing": True}}, True),
        ({"hp": {"gt": 2**60, "lt": 2**60 + 2}}, True),
        ({"foe": []}, False),
        ({"foe": {"eq": "orc", "in": ["elf"]}}, False),
        ({"foe": {"eq": "Orc", "ne": "orc"}}, False),
        ({"armed": {"not_in": ["yes", False]}}, False),
        ({"size": {"gt": "l"}}, False),
        ({"size": {"gt": "s", "not_in": ["m"]}}, True),
        ({"size": {"gt": "s", "eq": "s"}}, False),
        ({"kind": {"eq": "wolf", "ne": "beast"}}, False),
        ({"kind": {"eq": "beast", "ne": "wolf"}}, True),
        ({"buffs": {"eq": "haste", "in": ["rage"]}}, True),
        ({"buffs": {"eq": "haste", "not_in": ["haste"]}}, False),
        ({"level": {"eq": 1, "in": [2]}}, False),
        ({"day": {"gte": "2025-03-01", "lte": "2025-03-01", "ne": "2025-03-01T00:00"}}, True),
        ({"day": {"gt": "2025-03-01", "lt": "2025-03-02"}}, False),
        ({"tick": {"eq": "2025-03-01", "gt": "2025-03-01T12:00"}}, True),
        ({"mode": {"gt": 3, "in": [1, 2]}}, False),
        ({"army.tank": {"gte": 1}, "mode.hard": True}, True),
    ],
)
def test_conditions_that_can_never_hold_are_refused(when, can_hold):
    message = refusal({"when": when, "forbid": "a"})
    assert message[:30] == ("" if can_hold else "In rule 1: when can never hold")


@pytest.mark.parametrize(
    ("forced", "forbidden", "implies"),
    [
        (LOW, {}, True),
        ({}, LOW, False),
        (LOW | {"foe": "orc"}, {"hp": {"lte": 10}}, True),
        (LOW, {"hp": {"lte": 10}, "foe": "orc"}, False),
        ({"hp": {"lt": 10, "or_missing": True}}, LOW, False),
        ({"armed": {"ne": False}}, {"armed": "yes"}, True),
        ({"size": {"gt": "m"}}, {"size": "L"}, True),
        ({"kind": "wolf"}, {"kind": "beast"}, True),
        ({"kind": "beast"}, {"kind": ["wolf", "bear"]}, False),
        ({"buffs": "haste"}, {"buffs": ["haste", "rage"]}, True),
        ({"buffs": "haste"}, {"buffs": {"ne": "rage"}}, False),
        ({"foe": "orc"}, {"foe": {"ne": "elf"}}, True),
        ({"day": "2025-03-01"}, {"day": {"lt": "2025-03-02"}}, True),
        ({"day": "2025-03-01"}, {"day": {"lt": "2025-03-01T12:00"}}, False),
    ],
)
def test_a_force_is_refused_if_its_option_is_forbidden_wherever_it_holds(
    forced, forbidden, implies
):
    forbid = {"when": forbidden, "forbid": ["wait", "FLEE"], "name": "stand"}
    message = refusal(forbid, {"when": forced, "force": "flee"})
    assert ('rule 2 forces "flee", and wherever it holds, rule 1 ("stand")' in message) == implies
    assert bool(message) == implies


def test_contradictions_are_those_that_trying_every_value_finds():
    tests = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}
    tests |= {"eq": operator.eq, "ne": operator.ne}
    numbers = [n / 2 for n in range(-1, 6)]
    rng, seen = random.Random(0), set()

    def draw():
        fields = rng.sample(["hp", "me.mana"], rng.choice([1, 1, 1, 2]))
        return {
            field: {name: rng.randint(0, 2) for name in rng.sample(list(tests), rng.randint(1, 2))}
            for field in fields
        }

    def holding(when):
        states = itertools.product([None, *numbers], repeat=2)
        return {
            state
            for state in states
            if all(
                value is not None and tests[name](value, operand)
                for field, value in zip(["hp", "me.mana"], state, strict=True)
                for name, operand in when.get(field, {}).items()
            )
        }

    for _ in range(1000):
        one, other, kind = draw(), draw(), rng.choice(["force", "forbid"])
        second = {"when": other, kind: "b" if kind == "force" else "a"}
        expected = ""
        if not holding(one) or not holding(other):
            expected = "can never hold"
        elif kind == "force" and holding(one) == holding(other):
            expected = 'rule 1 forces "a" and rule 2 forces "b"'
        elif kind == "forbid" and holding(one) <= holding(other):
            expected = "rule 2 forbids that"
        message = refusal({"when": one, "force": "a"}, second, features={"hp": X, "me.mana": X})
        assert expected in message if expected else not message, (one, second)
        seen.add(expected)
    assert len(seen) == 4


VALUES = {
    "hp": [3, 10, 10.5, "7", 2**60 + 1, 2**60],
    "foe": ["Orc", "elf", 3],
    "size": ["s", "L", "xl"],
    "kind": ["wolf", "ghoul", "beast"],
    "buffs": [["haste"], ["rage", "Haste"], [], "slow, rage"],
    "army": [{"tank": 2}, {"tank": 0, "scout": 1}, ["tank"]],
    "day": ["2025-03-01", "2025-03-01T23:59", "2025-03-02"],
    "mode": ["hard", ["easy", "hard"], 4, "2025-03-01T10:00", {"hard": True}],
}


@pytest.mark.parametrize(
    "when",
    [
        {"hp": {"lt": 10}},
        {"hp": {"not_in": [3, 7], "or_missing": True}},
        {"hp": {"gt": 2**60}},
        {"foe": ["orc", "3"]},
        {"size": {"gte": "m"}},
        {"kind": {"ne": "beast"}},
        {"buffs": {"eq": "rage", "ne": "slow"}},
        {"army": "tank"},
        {"army.tank": {"lt": 2}},
        {"day": {"lte": "2025-03-01"}},
        {"day": {"ne": "2025-03-01"}},
        {"mode": "hard"},
        {"mode": {"gt": 3}},
        {"mode": "2025-03-01"},
        {"mode.hard": True},
    ],
    ids=json.dumps,
)
def test_a_rule_holds_for_the_records_that_where_keeps(when):
    (field,) = when
    name = field.partition(".")[0]
    cases = [
        {"id": at, "armed": True, name: value} for at, value in enumerate([None, *VALUES[name]])
    ]
    base = memory(load({"when": when, "force": "flee"}, identity=[], time=None), cases)
    kept = {case["id"] for case in base.browse(where=when).cases}
    assert {case["id"] for case in cases if base.recommend(case).solution} == kept
    assert 0 < len(kept) < len(cases)


WRITTEN = """\
solution = "move"

[features]
hp = { type = "numeric", range = [0, 100] }

# Live to fight another day.
[[rules]]
name = "low hp"
when = { hp = { lt = 10 } }  # A guess.
force = "flee"

# No waste.
[[rules]]
forbid = ["heal"]

[rules.when]
hp = { gt = 90 }
"""


def test_a_rule_keeps_its_comments_as_the_schema_changes(file):
    schema = Schema.load(file(WRITTEN, "s.toml"))
    assert schema.rules == tomllib.loads(WRITTEN)["rules"]
    assert schema.to_toml() == WRITTEN
    wider = attrs.evolve(schema, features=schema.features | {"foe": WORD})
    added = 'foe = { type = "categorical" }\n'
    assert wider.to_toml() == WRITTEN.replace("100] }\n", f"100] }}\n{added}")

    head, flee, heal = WRITTEN.replace("\n\n# ", "\n\0\n# ").split("\0")
    changed = [schema.rules[1], schema.rules[0] | {"when": {"hp": {"lt": 5}}}]
    assert attrs.evolve(schema, rules=changed).to_toml() == head + heal + flee.replace("10", "5")
    assert attrs.evolve(schema, rules=schema.rules[1:]).to_toml() == head + heal
    assert attrs.evolve(schema, rules=[]).to_toml() == head


def test_rules_from_a_mapping_are_saved_as_tables(tmp_path):
    schema = load(FLEE, {"when": {"me.mana": 0}, "forbid": ["cast"]})
    schema.save(tmp_path / "s.toml")
    assert (tmp_path / "s.toml").read_text().count("\n\n[[rules]]\n") == 2
    assert Schema.load(tmp_path / "s.toml").to_dict() == schema.to_dict()


def test_only_rules_that_are_there_change_the_digest():
    assert load().digest == Schema.load(KEYS).digest != load(FLEE).digest


def test_editors_check_rules():
    checker = jsonschema.Draft7Validator(json.loads((ROOT / "schemas/schema.json").read_text()))
    rules = [FLEE, FLEE | {"forbid": "a"}, {"force": "a"}, FLEE | {"then": 1}]
    assert [checker.is_valid(KEYS | {"rules": [x]}) for x in rules] == [True, False, False, False]


def test_a_base_keeps_its_rules_when_it_is_reopened_saved_or_migrated(tmp_path):
    with cbr.open(tmp_path / "base", load(FLEE)) as base:
        base.add([{"level": 1, "hp": 3, "move": "attack"}])
    with cbr.open(tmp_path / "base") as base, memory(base.schema) as moved:
        base.migrate(moved)
        base.save(tmp_path / "slot.cbr")
        for each in (base, moved, cbr.load(tmp_path / "slot.cbr")):
            assert each.recommend({"level": 1, "hp": 3}).solution == "flee"
