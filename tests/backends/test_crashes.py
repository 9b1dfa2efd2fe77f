import itertools
import random

import pytest

import cbr
from cbr.index import cache
from cbr_backends import EdgeBackend
from tests import processes
from tests.backends import writer
from tests.samples import PLAIN, ids


@pytest.mark.slow
@pytest.mark.parametrize("kills", [20, 50])
def test_kills_lose_no_write_that_returned(tmp_path, kills):
    folder, rng = tmp_path / "base", random.Random(0)
    cbr.open(
        folder, PLAIN | {"search": {"fields": ["notes"], "bm25": "english", "vector": "v"}}
    ).close()
    kept, rated, unsure = set(), set(), set()
    for start in range(0, kills * 1_000_000, 1_000_000):
        when = {"after": rng.randint(1, 45), "wait": rng.uniform(0, rng.choice([0.003, 0.05]))}
        last = processes.killed(writer.write, folder, start, **when)[-1]
        for action, id in map(writer.step, range(start, last + 1)):
            {"add": kept.add, "outcome": rated.add, "delete": kept.remove}[action](id)
        unsure.add(writer.step(last + 1)[1])
        with cbr.open(folder) as base:
            found = ids(base.retrieve({"x": 1}, k=9999))
            stored = {case["id"]: case for case in base.cases()}
            assert sorted(found) == sorted(map(str, stored))
            assert len(base) == len(stored)
            assert stored.keys() - unsure == kept - unsure
            assert all(case == writer.case(id) for id, case in stored.items())
            assert all(
                len(base.outcomes({"id": id})) == 1 for id in rated if id >= start - 1_000_000
            )
            assert ids(base.retrieve(text=f"word{start}")) == [str(start)]


@pytest.mark.slow
def test_a_kill_before_any_step_of_compacting_or_closing_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "SNAPSHOT_FROM", 1)
    cbr.open(folder := tmp_path / "base", PLAIN).close()
    for steps in itertools.count():
        status = processes.status_of(writer.die_in_upkeep, folder, steps)
        with cbr.open(folder) as base:
            assert sorted(map(int, ids(base.retrieve({"x": 1}, k=99)))) == list(range(steps + 1))
            assert len(base) == steps + 1
        assert {x.name for x in folder.iterdir()} == {"cbr.json", "cbr.lock", "columns", "shard"}
        assert len(list(folder.glob("columns/*"))) == 2
        if status != 9:
            break
    assert (status, steps > 15) == (0, True)


def test_an_interrupted_add_is_finished_by_running_it_again(tmp_path, run, file, monkeypatch):
    path, write, calls = file("x\n" + "1\n2\n" * 1200), EdgeBackend.write, []

    def failing(self, points):
        calls.append(write(self, points))
        if len(calls) == 2:
            raise cbr.Unavailable("The disk fell out.")

    monkeypatch.setattr(EdgeBackend, "write", failing)
    assert "1,024 of 2,400 records were stored" in run("add", tmp_path / "base", path, fails=True)
    assert "holds 2,400" in run("add", tmp_path / "base", path)
    assert "holds 2,402" in run("add", tmp_path / "base", file("x\n1\n2\n", "other.csv"))
