"""What is purged leaves the decision log, and the folder."""

import json
import warnings

import pytest

import cbr
from tests.samples import WORD, X, memory

SCHEMA = {"features": {"x": X, "street": WORD}, "solution": "move", "outcome": "won", "time": "at"}
SCHEMA |= {"ignore": ["name"], "search": {"fields": ["notes"], "bm25": "english"}}
ANN = {"id": "ann-id", "name": "Ann", "x": 8.0, "street": "Elm", "move": "go", "at": "2025-01-01"}
BOB = {"id": "zebedee-id", "name": "Zebedee", "x": 8.1, "street": "Zebedee Road", "move": "go"}
BOB |= {"won": 1, "at": "2025-01-02", "notes": "zebedee called"}
WAYS = {
    "name": lambda base: base.purge({}, where={"name": "Zebedee"}),
    "id": lambda base: base.purge({}, where={"id": BOB["id"]}),
    "delete": lambda base: base.delete(BOB),
}


def held(folder):
    return b"".join(x.read_bytes() for x in folder.rglob("*") if x.is_file()).lower()


@pytest.mark.parametrize("way", WAYS)
def test_no_byte_of_a_purged_person_is_left(way, tmp_path):
    with cbr.open(tmp_path, SCHEMA) as base:
        base.retain(ANN)
        base.retain(BOB, event_id="zebedee-event")
        base.record_outcome(BOB, 0, event_id="zebedee-outcome")
        cites = base.recommend({"x": 8.0, "street": "Elm"}, log=True)
        base.recommend({name: BOB[name] for name in ("x", "street", "notes")}, log=True)
        base.recommend(BOB | {"x": 1}, log=True)
        assert WAYS[way](base)
        base.compact()
        first, *others = base.decisions()
        assert [(x["erased"], x["query"]) for x in others] == [(True, {})] * 2
        (option,) = first["advice"]["options"]
        assert [(x["id"], x["score"]) for x in option["evidence"]] == [
            (None, cites.options[0].evidence[0].score)
        ]
        with pytest.raises(cbr.InputError, match="was purged"):
            base.feedback(others[0]["key"], 1)
        assert base.cases() == [ANN]
    assert (b"ann-id" in held(tmp_path), b"zebedee" in held(tmp_path)) == (True, False)


@pytest.mark.parametrize("first", [True, False])
def test_no_byte_of_a_purged_repeat_is_left(first, tmp_path):
    own = [{"id": "zebedee", "at": "1999-12-31"}, {"id": "other", "at": "2025-01-01"}]
    with cbr.open(tmp_path, SCHEMA) as base:
        for each in own if first else own[::-1]:
            base.record_outcome(base.retain(ANN | each), 1)
        base.recommend({"x": 1}, log=True, where={"at": {"lt": "2020-01-01"}})
        assert base.purge({}, where={"id": "zebedee"}) == 1
        base.compact()
    assert not any(needle in held(tmp_path) for needle in (b"zebedee", b"1999-12-31"))


def test_a_person_who_is_only_in_the_log_is_erased_too():
    base = memory(SCHEMA, [ANN, BOB])
    base.recommend({"x": 8.1}, log=True)
    base.recommend({"x": 1, "name": "Zebedee"}, log=True)
    base.recommend({"x": 2}, where={"name": "Zebedee"}, log=True)
    base.add(BOB | {"name": "Someone else", "street": None, "notes": None})
    assert base.purge({}, where={"name": "Zebedee"}, dry_run=True).decisions == 2
    assert "Zebedee" in json.dumps(base.decisions())
    assert base.purge({}, where={"name": "Zebedee"}).to_dict() == {
        "count": 0,
        "cases": [],
        "decisions": 2,
    }
    assert "Zebedee" not in json.dumps(base.decisions())


@pytest.mark.parametrize("only_decisions", [False, True])
def test_decisions_are_purged_by_age(make, only_decisions):
    base = make(SCHEMA, [ANN, BOB])
    for day in ("2025-01-03", "2025-02-01"):
        base.recommend({"x": 1, "at": day}, log=True)
    purged = base.purge({}, max_age=10, now="2025-02-02", decisions=only_decisions)
    assert (purged.decisions, [x["at"] for x in base.decisions()]) == (1, ["2025-02-01"])
    assert len(base) == 2 - purged == (2 if only_decisions else 0)
    with pytest.raises(cbr.InputError, match="now is 5"):
        base.purge({}, max_age=10, now=5)


def test_a_query_that_may_be_anybodys_stays():
    base = memory(SCHEMA, [ANN, ANN | {"id": "twin", "name": "Zebedee"}])
    base.recommend(query := {"x": 8.0, "street": "Elm"}, log=True)
    assert base.purge({}, where={"name": "Zebedee"}).decisions == 0
    assert base.decisions()[0]["query"] == query


def test_other_peoples_and_later_decisions_stay():
    base, values = memory(SCHEMA, [ANN, BOB]), {x: BOB[x] for x in ("x", "street", "notes")}
    base.recommend(values | {"name": "Carl", "at": "2026-01-01"}, log=True)
    base.recommend({"x": 1, "at": "2026-01-01"}, where={"id": ["a", "b"]}, log=True)
    base.recommend({"x": 8.0, "street": "Elm", "at": "2026-01-01"}, log=True)
    assert base.delete(BOB)
    assert base.purge({}, where={"at": {"lt": "2025-06-01"}}) == 1
    assert [each["erased"] for each in base.decisions()] == [False] * 3


@pytest.mark.parametrize("way", ["add", "retain"])
def test_a_case_that_was_moved_aside_is_erased_under_its_old_id(way):
    base = memory(SCHEMA, [ANN, BOB | {"id": 1}])
    base.recommend({"x": 8.1}, log=True)
    with warnings.catch_warnings(action="ignore"):
        getattr(base, way)({"id": 1, "x": 0, "move": "stay"})
    (moved,) = [x for x in base.cases() + base.cases(superseded=True) if x.get("name") == "Zebedee"]
    assert base.purge({}, superseded=True) if way == "add" else base.delete(moved)
    assert "Zebedee" not in json.dumps(base.decisions())


def test_a_solution_an_exclusion_and_a_note_do_not_keep_a_purged_name():
    base = memory(SCHEMA, [ANN, ANN | {"id": "old"}, BOB | {"move": "Dear Zebedee", "won": None}])
    base.supersede({"id": "old"}, by=BOB["id"])
    base.recommend({"x": 8, "street": "Elm"}, k=1, log=True)
    base.recommend({"x": 1}, where={"name": {"ne": "Zebedee"}}, log=True)
    base.purge({}, where={"name": "Zebedee"})
    assert "zebedee" not in json.dumps([base.decisions(), base.cases(superseded=True)]).lower()
    assert [each["erased"] for each in base.decisions()] == [False, True]


def test_a_purge_by_a_querys_own_id_takes_what_was_learned_from_it():
    base = memory(SCHEMA, ANN)
    key = base.feedback(base.recommend(BOB | {"x": 1}, log=True).key, 1)
    for dry_run in (True, False):
        purged = base.purge({}, where={"id": BOB["id"]}, dry_run=dry_run)
        assert (purged.cases, purged.decisions) == ([key], 1)
    assert base.cases() == [ANN]
    assert base.purge({}, where=key, decisions=True).decisions == 1
