"""Paths, whole solutions and inference, through every call that reads a record."""

import json
import random

import numpy as np
import pytest

import cbr
from tests.samples import WORD, X, ids, memory, scores
from tests.service.clients import SECRET, bearer, client

NESTED = {"features": {"me.hp": X, "me.kind": WORD}, "solution": "move"}


def games(count):
    """Simulated. Whether to attack follows from the units alone."""
    rng = random.Random(0)
    for at in range(count):
        kind = rng.choice(["tank", "worker"])
        yield {
            "id": at,
            "me": {"hp": rng.randint(0, 99), "at": {"x": rng.random(), "y": rng.random()}},
            "army": {x: rng.randint(1, 9) for x in rng.sample("abcde", 2)},
            "queue": rng.choices("ab", k=rng.randint(1, 4)),
            "board": [rng.choices([0, 1], k=3) for _ in range(3)],
            "gold": [rng.random() for _ in range(rng.randint(4, 6))],
            "units": [
                {"id": x, "kind": kind, "guns": [{"heat": rng.random()}]}
                for x in range(rng.randint(2, 3))
            ],
            "order": {"verb": "attack" if kind == "tank" else "mine", "count": 2},
        }


def test_a_path_reads_nested_and_flat_records_and_the_flat_field_wins(make):
    cases = [{"me": {"hp": 1}}, {"me.hp": 2}, {"me": {"hp": 9}, "me.hp": 3}, {"me": '{"hp": 4}'}]
    base = make(NESTED, [case | {"id": at} for at, case in enumerate(cases * 3)])
    for query in ({"me": {"hp": 0}}, {"me.hp": 0}, {"me": {"hp": 7}, "me.hp": 0}):
        assert scores(base.retrieve(query, k=12))[::3] == pytest.approx([0.9, 0.8, 0.7, 0.6])
    assert base.get({"id": 0}) == cases[0] | {"id": 0}


def test_every_role_may_be_a_path():
    roles = {"id": "meta.n", "solution": "act.move", "outcome": "act.won", "time": "meta.tick"}
    search = {"fields": ["meta.note"], "bm25": "english"}
    schema = roles | {"identity": ["meta.game"], "features": {"all.0.hp": X}, "search": search}

    def case(n, move, won):
        meta = {"game": "g", "n": n, "tick": n, "note": f"{move} away", "patch": n}
        return {"meta": meta, "all": [{"hp": n}], "act": {"move": move, "won": won}}

    base = memory(schema, [case(1, "run", 0), case(2, "hide", 1)])
    query = {"meta": {"game": "g"}, "all": [{"hp": 1}]}
    assert base.recommend(query).solution == "hide"
    assert ids(base.retrieve(query, where={"meta.patch": 2})) == ["2"]
    assert ids(base.retrieve({"meta.game": "g"}, text="run")) == ["1"]
    assert base.outcomes(case(2, "", 0)) == [{"event_id": "", "reward": 1, "at": 2}]
    (key, _) = base.retain_episode([case(5, "a", None), case(6, "b", 1)], discount=0.5)
    assert base.get(key)["act"] == {"move": "a", "won": 0.5}


def test_a_pin_binds_a_nested_identity():
    base = memory({"identity": ["of.tenant"], "features": {"x": X}})
    body = {"records": [{"of": {"tenant": "b"}, "x": 1}]}
    reply = client(base, SECRET).post("/v1/add", json=body, headers=bearer({"of.tenant": "a"}))
    assert (reply.status_code, len(base)) == (403, 0)


@pytest.mark.parametrize("value", [5, "red", [{"hp": 1}]])
def test_a_path_through_a_value_without_fields_is_refused(value):
    with pytest.raises(cbr.InputError, match=r"^Record 2: me\.hp cannot be reached: me is"):
        memory(NESTED, [{"me": None, "me.kind": "a"}, {"me": value}])
    with pytest.raises(cbr.InputError, match=r"^The query: me\.hp cannot be reached"):
        memory(NESTED).retrieve({"me": value})


def test_a_dotted_name_beside_its_stem_stays_a_flat_name():
    base = memory({"features": {"a": X, "a.1": X}}, [{"a": 1}, {"a": 2, "a.1": 2}])
    assert scores(base.retrieve({"a": 2})) == [1, 0.9]


def test_a_numbered_name_beside_a_list_feature_stays_a_flat_name():
    series = {"type": "series", "reach": 9}
    base = memory({"features": {"a": series, "a.1": X, "No.": X}}, {"a": [1, 2], "a.1": 9, "No": 1})
    base.add({"a": [1, 2]})
    assert scores(base.retrieve({"a": [1, 2]})) == [1, 1]
    assert scores(base.retrieve({"a.1": 2})) == pytest.approx([0.3, 0])


def test_a_query_may_hold_arrays_and_numbers_for_keys():
    base = memory({"features": {"at.0": X, "gold.1": X}}, {"at": [1, 2], "gold": {1: 5}})
    assert scores(base.retrieve({"at": np.array([1, 2]), "gold": {1: 9}})) == [0.8]


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_a_table_of_flat_and_nested_cases_comes_back_whole(ending, tmp_path):
    cases = [{"id": "a", "me": {"hp": 1}}, {"id": "b", "me.hp": 2}]
    memory(NESTED, cases).export(path := tmp_path / f"cases.{ending}")
    assert cbr.read(path, schema=NESTED)[0] == cases[0]
    assert scores(memory(NESTED, cbr.read(path)).retrieve({"me.hp": 0})) == [0.9, 0.8]


def test_a_header_in_capitals_still_holds_its_paths_and_notes(run, file, tmp_path):
    cbr.Schema.load(NESTED).save(tmp_path / "s.toml")
    path = file('ID;ME;MOVE;_CBR\n1;{"hp": 1};a;{"superseded": {}}\n2;{"hp": 9};b;\n')
    said = run("recommend", path, "--schema", tmp_path / "s.toml", "me.hp=1")
    assert ("Recommended: b" in said, run.err) == (True, "")


def test_a_nested_identity_names_its_partition_in_every_call():
    cases = [{"of": {"tenant": name}, "x": 1} for name in "ab"]
    base = memory({"identity": ["of.tenant"], "features": {"x": X}}, cases)
    a = {"of": {"tenant": "a"}}
    assert client(base).post("/v1/sample", json={"identity": a}).json()["count"] == 1
    with pytest.raises(cbr.InputError, match=r"of\.id"):
        base.drop({"of": {"tenant": "a", "id": 1}})
    assert (base.drop(a), len(base)) == (1, 1)


def test_text_that_looks_like_json_stays_a_word():
    base = memory(NESTED, [{"me.hp": 1, "move": x} for x in ("[1.10]", "[1.1]", [1.1])])
    assert [x.cases for x in base.recommend({"me.hp": 1}).options] == [2, 1]


def test_the_rest_of_a_state_is_passed_over_and_a_typo_is_named():
    base = memory(NESTED, {"me": {"hp": 1, "kind": "a"}, "move": "go"})
    found = base.retrieve({"me": {"hp": 1, "knid": "a", "name": "Red"}})
    assert found.plan.ignored == ["me.knid", "me.name"]
    assert found.warnings == ['me.knid is not a feature. Did you mean "me.kind"?']
    assert [x.feature for x in base.next_question({"me": {"hp": None}})] == ["me.kind"]


def test_where_takes_in_a_groups_members_and_a_bags_names():
    tree = {"type": "categorical", "taxonomy": {"land": {"foot": ["marine"], "tank": []}}}
    kinds = ["marine", "tank", "foot", "wraith"]
    cases = [{"id": x, "kind": x, "army": {x: 1, "scv": int(x == "tank")}} for x in kinds]
    base = memory({"features": {"kind": tree, "army": {"type": "bag"}}}, cases)

    def passing(**where):
        return sorted(ids(base.retrieve({"kind": "tank"}, where=where)))

    assert passing(kind="Land") == ["foot", "marine", "tank"]
    assert passing(kind={"not_in": ["foot"]}) == ["tank", "wraith"]
    assert passing(kind="marine") == ["marine"]
    base.add([{"id": 1, "army": "scv:2, tank:0"}, {"id": 2, "army": '{"SCV": 1}'}])
    assert (passing(army="scv"), passing(army="tank")) == (["1", "2", "tank"], ["tank"])


def test_a_solution_of_any_json_is_voted_on_whole():
    moves = [{"to": [1, 2], "by": "Knight"}, {"by": "knight", "to": [1.0, 2]}, {"to": [2, 1]}]
    base = memory({"solution": "m", "features": {"x": X}}, [{"x": 1, "m": x} for x in moves])
    advice = base.recommend({"x": 1})
    assert (advice.solution["to"], advice.options[0].support) == ([1, 2], pytest.approx(2 / 3))
    assert base.recommend({"x": 1}, among=[{"to": (2, 1)}, "pass"]).solution == {"to": [2, 1]}


def test_several_fields_are_advised_in_a_combination_that_was_seen(run, file):
    rows = ["rush,a", "rush,b", "rush,c", "hold,d", "hold,d"]
    path = file("x,verb,target\n" + "".join(f"1,{row}\n" for row in rows))
    words = "recommend", path, "--solution", "verb,target", "x=1", "--json"
    assert json.loads(run(*words))["solution"] == {"verb": "hold", "target": "d"}
    advice = json.loads(run(*words, "--among", '[["rush", "b"], ["hold", "a"]]'))
    assert advice["solution"] == {"verb": "rush", "target": "b"}


def test_inference_looks_inside():
    schema = cbr.Schema.infer(games(40), solution="order")
    assert {name: each.type for name, each in schema.features.items()} == {
        "me.hp": "numeric",
        "me.at": "position",
        "army": "bag",
        "queue": "bag",
        "board": "grid",
        "gold": "series",
        "units": "objects",
    }
    inner = schema.to_dict()["features"]["units"]["features"]
    assert (list(inner), list(inner["guns"]["features"])) == (["kind", "guns"], ["heat"])
    by_path = cbr.Schema.infer(games(40), solution="order.verb", ignore=["me"])
    assert ("order.count" in by_path.features, "me.hp" in by_path.features) == (True, False)


def test_inference_knows_the_other_forms_of_state():
    cases = [
        {
            "units": {f"u{n}{at}": {"unit_id": at, "type_id": n % 2} for at in (1, 2)},
            "board": ["xo.", "...", "x.o"[n % 3] * 3],
            "cell": json.dumps({"hp": n}),
            "moves": [{"to": n}],
        }
        for n in range(6)
    ]
    schema = cbr.Schema.infer(cases, solution="moves.0.to")
    assert schema.to_dict()["features"] == {
        "units": {"type": "objects", "features": {"type_id": {"type": "categorical"}}},
        "board": {"type": "grid", "letters": True},
        "cell.hp": X | {"range": [0, 5]},
    }


def test_inference_leaves_what_no_type_would_read():
    cases = [{"x": n, "odd": [[1], 2], "mixed": n or {"a": 1}, "v": [n + 0.5] * 64} for n in (0, 1)]
    assert cbr.Schema.infer(cases).ignore == ("odd", "mixed", "v")


def test_structured_cases_are_tuned_evaluated_retained_audited_and_compared(tmp_path):
    cases = list(games(60))
    cbr.Schema.infer(cases, solution="order").save(tmp_path / "s.toml")
    tuned = cbr.tune(cases, tmp_path / "s.toml")
    assert max(tuned.features.values(), key=lambda x: x.weight).name == "units"
    assert cbr.evaluate(cases, tuned, folds=2, limit=20).accuracy == 1
    base = memory(tmp_path / "s.toml", cases)
    shuffled = cases[7] | {"id": None, "units": cases[7]["units"][::-1]}
    assert base.retain(shuffled, threshold=0.98) == {"id": "7"}
    base.add(shuffled | {"id": "rival", "order": "flee"})
    assert [(x.a["id"], x.b["id"]) for x in base.audit().contradictions] == [("7", "rival")]
    found = base.compare(cases[0], cases[1], cases[2])
    assert sum(row.difference for row in found.rows) == pytest.approx(found.difference)
    assert {row.name: row.a for row in found.rows}["me.hp"] == cases[1]["me"]["hp"]
    base.retain(cases[1] | {"id": None, "board": [[7] * 3] * 3}, capacity=55)
    assert (len(base), sum(x.count for x in base.retrieve(cases[0], k=99))) == (55, 63)


@pytest.mark.parametrize("ending", ["jsonl", "csv", "xlsx"])
def test_an_export_answers_alike_in_python_a_command_and_the_service(ending, tmp_path, run):
    *cases, state = games(20)
    schema = cbr.Schema.infer(cases, solution="order")
    schema.save(tmp_path / "s.toml")
    base = memory(schema, cases)
    path = tmp_path / f"games.{ending}"
    base.export(path)
    query = {name: state[name] for name in ("me", "army", "board", "gold", "units")}
    words = [f"{name}={json.dumps(value)}" for name, value in query.items()]
    typed = json.loads(run("query", path, "--schema", tmp_path / "s.toml", *words, "--json"))
    served = client(base).post("/v1/retrieve", json={"query": query}).json()
    first, second, third = (
        [(x["id"], x["breakdown"]) for x in each["matches"]]
        for each in (typed, served, base.retrieve(query).to_dict())
    )
    assert first == second == third
