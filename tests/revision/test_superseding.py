"""Superseding and reinstating."""

import io
import json

import pytest
from qdrant_client import QdrantClient

import cbr
from cbr.index import follower
from cbr.storage.store import Store
from cbr_backends import MemoryBackend, QdrantBackend
from tests.samples import HYBRID, TENANTS, TOY, ids, memory

A = {"tenant": "a"}
SCHEMA = TENANTS | {"solution": "move", "outcome": "won", "time": "tick"}
OLD, NEW = A | {"id": "old", "x": 1, "move": "rush"}, A | {"id": "new", "x": 3, "move": "hold"}
NOTE = {"by": A | {"id": "new"}, "reason": "=nerfed"}
AGED = [{"tenant": t, "id": n, "x": n, "tick": 10 * n} for t in "ab" for n in range(5)]


def retired(make=memory, **keywords):
    base = make(SCHEMA, [OLD, NEW], **keywords)
    base.retain(OLD | {"id": None, "won": 1})
    base.warm(A)
    base.supersede(OLD, "new", "=nerfed")
    return base


@pytest.mark.parametrize("budget", [0, 1 << 30])
def test_a_superseded_case_is_readable_and_unused_until_it_is_reinstated(make, budget):
    base = retired(make, memory_budget=budget)
    assert (ids(base.retrieve(OLD)), base.recommend(OLD).solution) == (["new"], "hold")
    assert (base.get(OLD), base.supersession(OLD), base.supersession(NEW)) == (OLD, NOTE, None)
    assert (len(base), base.cases(), base.info().superseded) == (1, [NEW], 1)
    assert [x.key["id"] for x in base.audit().cases] == ["new"]
    base.record_outcome(OLD, 0)
    assert (base.reinstate(OLD), base.reinstate(OLD)) == (True, False)
    assert [(x.case, x.count) for x in base.retrieve(OLD)] == [(OLD, 2), (NEW, 1)]
    assert [x["reward"] for x in base.outcomes(OLD)] == [1, 0]


def test_it_leaves_keyword_statistics_and_vectors(make):
    texts = ["red fox", "red hen", "blue fox", "red red cow", "red owl"]
    cases = [A | {"id": at, "notes": text} for at, text in enumerate(texts)]
    base, without = make(HYBRID, cases, **TOY), make(HYBRID, cases[:3], **TOY)

    def answers(base):
        found = [base.retrieve(A, text="red fox", strategy=x) for x in ("lexical", "semantic")]
        return [pytest.approx({x.id: x.score for x in each}, abs=1e-6) for each in found]

    before = answers(base)
    for case in cases[3:]:
        base.supersede(case)
    assert [x.expected for x in answers(base)] == answers(without)
    for case in cases[3:]:
        base.reinstate(case)
    assert [x.expected for x in answers(base)] == before


@pytest.mark.parametrize("budget", [0, 1 << 30])
def test_retaining_neither_merges_into_it_nor_takes_its_id(budget):
    base, record = memory(SCHEMA, memory_budget=budget), OLD | {"id": None, "won": 1}
    base.supersede(first := base.retain(record))
    second = base.retain(record)
    assert (second != first, len(base.outcomes(second))) == (True, 1)
    assert base.supersession(first) == {"by": None, "reason": None}


@pytest.mark.parametrize("budget", [0, 1 << 30])
def test_a_late_outcome_and_a_retry_reach_a_superseded_absorbing_case(budget):
    base = memory(SCHEMA, OLD, memory_budget=budget)
    base.retain(twin := OLD | {"id": "twin"})
    base.supersede(OLD)
    base.record_outcome(twin, 0.5)
    assert (base.retain(twin)["id"], len(base), base.outcomes(OLD)[0]["reward"]) == ("twin", 0, 0.5)
    base.reinstate(OLD)
    assert [match.count for match in base.retrieve(OLD)] == [2]


@pytest.mark.parametrize("budget", [0, 1 << 30])
def test_another_solution_under_its_id_does_not_inherit_its_experience(make, budget):
    base = retired(make, memory_budget=budget)
    base.retain(OLD | {"move": "turtle", "won": 0})
    assert ([x["reward"] for x in base.outcomes(OLD)], base.retrieve(OLD)[0].count) == ([0], 1)
    (aside,) = base.cases(superseded=True)
    assert (aside["move"], aside["won"], base.supersession(aside)) == ("rush", 1, NOTE)


def test_a_superseded_date_does_not_age_the_rest():
    base = memory(SCHEMA, [*AGED, wrong := A | {"id": "wrong", "x": 1, "tick": 9999}])
    base.supersede(wrong)
    assert base.purge(A, max_age=25) == 2


@pytest.mark.parametrize("seconds", [0, 30])
@pytest.mark.parametrize(
    "backend", [MemoryBackend, lambda: QdrantBackend(QdrantClient(":memory:"))]
)
def test_every_handle_follows(backend, seconds, monkeypatch):
    monkeypatch.setattr(follower, "RECONCILE_SECONDS", seconds)
    monkeypatch.setattr(follower, "_RECONCILE_SHARE", 0)
    writer = cbr.open(shared := backend(), SCHEMA)
    writer.add([OLD, NEW])
    reader, seen = cbr.open(shared, max_staleness=0), []
    for change in (writer.get, writer.supersede, writer.reinstate, writer.supersede, writer.add):
        change(OLD)
        seen.append(len(reader.retrieve(OLD)))
    writer.purge(A, where={"move": "rush"})
    assert [*seen, len(reader.retrieve(OLD))] == [2, 1, 2, 1, 2, 1]


def test_a_replacement_that_comes_in_between_is_not_lost(monkeypatch):
    one = cbr.open(shared := MemoryBackend(), SCHEMA)
    one.add(OLD)
    other, fetch, rivals = cbr.open(shared), Store.point, [OLD | {"x": 9}]
    monkeypatch.setattr(
        Store, "point", lambda *x: (fetch(*x), rivals and other.add(rivals.pop()))[0]
    )
    one.supersede(OLD)
    assert one.get(OLD)["x"] == 9


@pytest.mark.filterwarnings("ignore:A table leaves out")
@pytest.mark.parametrize("way", ["jsonl", "csv", "xlsx", "save", "migrate"])
def test_it_survives_a_copy(way, tmp_path):
    base, copy = retired(), memory(SCHEMA)
    if way == "save":
        base.save(tmp_path / "slot")
        copy = cbr.load(tmp_path / "slot")
    elif way == "migrate":
        assert base.migrate(copy) == 2
    else:
        base.export(tmp_path / f"all.{way}")
        copy.add(cbr.read(tmp_path / f"all.{way}"))
    assert (ids(copy.retrieve(OLD)), copy.get(OLD), copy.supersession(OLD)) == (["new"], OLD, NOTE)
    copy.reinstate(OLD)
    assert copy.retrieve(OLD)[0].count == 2


def test_tuning_leaves_it_out_even_from_an_export():
    base = memory(SCHEMA, [A | {"id": n, "x": n % 11, "move": "ab"[n % 11 > 5]} for n in range(22)])
    clean = cbr.tune(base.cases(), SCHEMA)
    for n in range(11):
        base.supersede(A | {"id": base.add(A | {"x": n + 0.5, "move": "c"})[0]})
    base.export(file := io.BytesIO())
    exported = [json.loads(line) for line in file.getvalue().splitlines()]
    assert (len(exported), cbr.evaluate(exported, SCHEMA).cases) == (33, 22)
    assert cbr.tune(base.cases(), SCHEMA) == clean


def test_bad_keys_change_nothing():
    base = memory(SCHEMA, [OLD, NEW])
    for call in (base.supersede, base.reinstate, lambda key: base.supersede(OLD, key)):
        with pytest.raises(cbr.NotFound, match="nobody"):
            call(A | {"id": "nobody"})
    with pytest.raises(cbr.InputError, match="the case itself"):
        base.supersede(OLD, OLD)
    assert len(base) == 2


def test_deleting_and_dropping_reach_it(make):
    base = retired(make)
    base.supersede(NEW)
    assert (base.delete(OLD), base.drop(A), base.get(NEW), base.info().outcomes) == (
        True,
        2,  # Its repeat has taken its place.
        None,
        0,
    )


def test_the_commands(run, tmp_path):
    with cbr.open(tmp_path, SCHEMA) as base:
        base.add([OLD, NEW])
    run("supersede", tmp_path, "old", "tenant=a", "--by", "new", "--reason", "nerfed")
    assert "Superseded by case a/new: nerfed" in run("get", tmp_path, "old", "tenant=a")
    assert "1 case and 1 superseded" in run("info", tmp_path)
    assert "rush" in run("cases", tmp_path, "--superseded")
    run("save", tmp_path, "-o", slot := tmp_path.with_suffix(".cbr"))
    run("supersede", tmp_path, "new", "tenant=a")
    assert "already" in run("load", slot, tmp_path, fails=True)
    run("reinstate", tmp_path, "new", "tenant=a")
    assert "Give --where" in run("purge", tmp_path, "tenant=a", fails=True)
    assert "lacks the identity" in run("purge", tmp_path, "--superseded", fails=True)
    assert "Would delete 1" in run("purge", tmp_path, "tenant=a", "--superseded", "--dry-run")
    assert "Reinstated" in run("reinstate", tmp_path, "old", "tenant=a")
    assert "Deleted 1 case" in run("purge", tmp_path, "--any", "tenant", "--where", "x>2")
