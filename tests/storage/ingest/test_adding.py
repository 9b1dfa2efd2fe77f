import contextlib
import warnings

import pytest

import cbr
from cbr.storage.ingest import spool
from cbr.storage.ingest.checking import Checker
from tests.samples import PLAIN, TENANTS, memory
from tests.service.clients import client


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ({"a": {"x": 1}, "b": {"x": 2}}, r"Record 1 has nothing.*\(a, b\).*records.values\(\)"),
        ([{"x": 1}, {"X": 1}, {"X": 2}], "Record 2, like 1 more,.*for: X. Scored are: x, colour"),
    ],
)
def test_a_record_with_nothing_to_score_is_stored_with_one_warning_at_the_callers_line(
    records, message
):
    with pytest.warns(UserWarning, match=message) as caught:
        ids = (base := memory(PLAIN)).add(records)
    assert ([each.filename for each in caught], len(base)) == ([__file__], len(ids))


def test_that_warning_reaches_retain_and_the_service_too():
    with pytest.warns(UserWarning, match="nothing to score"):
        memory(PLAIN).retain({"X": 1})
    reply = client(memory(PLAIN)).post("/v1/add", json={"records": [{"X": 1}]}).json()
    assert "nothing to score" in reply["warnings"][0]


def test_a_file_is_inferred_checked_and_added_twice_without_duplicates(file):
    path, skipped, stages = file("Team,x\n007,1\n007,many\n007,3\n007,4\n"), [], []
    with cbr.DataFile(path, constants={"year": 2020}, on_invalid=skipped.append) as rows:
        schema = cbr.Schema.infer(rows, identity="team")
        assert (len(rows), rows.check(schema), schema.identity) == (4, 3, ("Team",))
        ids = (base := memory(schema)).add(rows, progress=lambda *told: stages.append(told))
        assert (len(skipped), "line 3" in str(skipped[0])) == (1, True)
        assert (base.add(rows), len(base), stages) == (ids, 3, [("Storing", 3, 3)])
    assert base.cases()[0] == {"Team": "007", "x": 1, "year": 2020, "id": ids[0]}
    with pytest.raises(cbr.InputError, match="closed"):
        base.add(rows)


def test_rows_get_the_ids_that_release_4805cef_gave_them(run, file, tmp_path):
    """Or adding a file again after an upgrade would double its cases."""
    run("add", tmp_path / "base", file("x\n1\n2\n"), "--set", "b=2", "--set", "a=1")
    with cbr.open(tmp_path / "base") as base:
        assert [case["id"] for case in base.cases()] == ["1-92d50d5b5f48", "2-92d50d5b5f48"]


def test_so_do_those_whose_set_was_typed_with_spaces(run, file, tmp_path):
    run("add", tmp_path / "base", file("x\n1\n2\n"), "--set", "t = a")
    with cbr.open(tmp_path / "base") as base:
        assert base.cases()[0] == {"x": 1, "t": "a", "id": "1-86eb616e93af"}


def test_a_file_stands_for_records_in_the_other_calls_too(file):
    with cbr.DataFile(file("X,move\n1,a\n2,a\n8,b\n9,b\n")) as rows:
        assert cbr.evaluate(rows, PLAIN | {"solution": "move"}, k=1).accuracy == 1
        assert list(rows)[3] == {"X": 9, "move": "b"}
    with pytest.raises(cbr.InputError, match="not a file's path"):
        cbr.DataFile(None)


def test_a_check_under_one_schema_does_not_stand_for_another(file):
    with cbr.DataFile(file("x\n1\n")) as rows, warnings.catch_warnings(action="ignore"):
        rows.check(PLAIN)
        with pytest.raises(cbr.InputError, match='lacks the identity field "tenant"'):
            memory(TENANTS).add(rows)


def test_migrating_keeps_outcomes_and_fills_only_what_is_lacking():
    source, target = (
        memory(PLAIN, [{"id": 1, "x": 1}, {"id": 2, "x": 2, "tenant": "b"}]),
        memory(TENANTS),
    )
    source.record_outcome({"id": 1}, 0.5, at=3, event_id="e")
    assert source.migrate(target, constants={"tenant": "a"}) == 2
    assert [case["tenant"] for case in target.cases()] == ["a", "b"]
    assert target.outcomes({"tenant": "a", "id": 1}) == source.outcomes({"id": 1})
    for wrong in (source, "saves/new"):
        with pytest.raises(cbr.InputError, match="another base"):
            source.migrate(wrong)


def test_checked_records_past_a_size_wait_on_disk_and_keep_their_order(monkeypatch):
    monkeypatch.setattr(spool, "_HELD_BYTES", 100_000)
    checker = Checker(cbr.Schema.load(PLAIN))
    sizes = [0] * 100 + [60_000] * 20
    batches = [[checker.entry({"id": at, "x": 1, "z": "z" * x}, "")] for at, x in enumerate(sizes)]
    with contextlib.closing(spool.Spool(batches)) as held:
        assert len(held._held) == 1
        assert list(held) == batches
