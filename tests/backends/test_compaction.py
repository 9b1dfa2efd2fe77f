import itertools
import random
import shutil

import numpy as np
import pytest

import cbr
from cbr_backends import compaction, edge, flushing
from cbr_backends.folder import bytes_in
from tests import processes
from tests.backends import writer
from tests.samples import PLAIN, ids
from tests.systems import needs_used_bytes

SCHEMA = PLAIN | {
    "identity": ["tenant"],
    "search": {"fields": ["notes"], "bm25": "english", "vector": "v"},
}


def case(at, tenant="live", size=8):
    vector = np.random.default_rng(at).standard_normal(size).astype(np.float32).tolist()
    return {"tenant": tenant, "id": at, "x": at % 10, "notes": f"word{at % 9} cat", "v": vector}


def state(base, size=8):
    live = {"tenant": "live"}
    found = [
        base.retrieve(live, text="word3 cat"),
        base.retrieve(live, vector=case(1, size=size)["v"]),
    ]
    assert all(result.exact for result in found)
    return base.cases(history=True), [(x.id, round(x.score, 6)) for result in found for x in result]


@needs_used_bytes
def test_compacting_gives_the_space_back_and_changes_no_answer(tmp_path, run):
    with cbr.open(folder := tmp_path / "base", SCHEMA) as base:
        base.add([case(at, "live" if at < 50 else "gone", 384) for at in range(1200)])
        base.record_outcome(case(1), 1)
        base.drop({"tenant": "gone"})
        before, used = state(base, 384), bytes_in(folder)
        assert base.compact() == pytest.approx(used - bytes_in(folder), rel=0.01)
        assert bytes_in(folder) < used / 4
        assert state(base, 384) == before
    assert "Freed" in run("compact", folder)
    with cbr.open(folder) as base:
        assert state(base, 384) == before


def test_a_base_whose_vectors_are_all_gone_takes_more_after_compacting(make):
    base = make(SCHEMA, [case(1)])
    base.delete(case(1))
    assert base.compact() >= 0
    base.add(case(2))
    assert ids(base.retrieve({"tenant": "live"}, vector=case(2)["v"])) == ["2"]


@pytest.mark.slow
def test_a_base_that_churns_stays_the_size_of_its_live_cases(tmp_path, monkeypatch):
    monkeypatch.setattr(flushing, "MOST_BYTES", 1 << 20)
    monkeypatch.setattr(edge, "_REVIEW_BYTES", 1 << 20)
    monkeypatch.setattr(compaction, "_LEAST_WASTE", 1 << 20)
    sizes, gone = [], [case(at, "gone", 384) for at in range(200)]
    with cbr.open(folder := tmp_path / "base", SCHEMA) as base:
        base.add(case(at, size=384) for at in range(20))
        for round in range(30):
            base.add(each | {"id": f"{round}-{each['id']}"} for each in gone)
            base.drop({"tenant": "gone"})
            sizes.append(bytes_in(folder))
        assert len(base) == 20
    assert max(sizes) < 30 * 200 * 384 * 4 * 0.75  # What the vectors alone came to.
    assert bytes_in(folder) < 3 << 20


def test_writes_during_a_compaction_reach_the_new_shard(tmp_path, monkeypatch):
    monkeypatch.setattr(compaction.Compaction, "is_due", lambda *_: True)
    monkeypatch.setattr(compaction, "_PACE", 2)
    monkeypatch.setattr(compaction, "_PAGE", 2)
    monkeypatch.setattr(compaction, "_STEP", 2)
    rng = random.Random(0)
    in_memory = cbr.open(":memory:", SCHEMA)
    busy = 0
    with cbr.open(folder := tmp_path / "base", SCHEMA) as base:
        for turn in range(300):
            at, draw = rng.randrange(120), rng.random()
            for each in (base, in_memory):
                if draw < 0.3:
                    each.delete(case(at))
                elif draw < 0.5 and each.get(case(at)):
                    each.record_outcome(case(at), 1, at="2026-01-01", event_id=turn)
                else:
                    each.add(case(at) | {"x": draw})
            if turn % 60 == 59:
                base.flush()
            busy += (folder / "shard.new").exists()
        assert 30 < busy < 240
    with cbr.open(folder) as base:
        assert state(base) == state(in_memory)
    assert {path.name for path in folder.glob("shard*")} == {"shard"}


def test_without_room_for_a_copy_nothing_is_lost(tmp_path, monkeypatch):
    with cbr.open(folder := tmp_path / "base", SCHEMA) as base:
        base.add(map(case, range(300)))
        before, tight = state(base), shutil.disk_usage(folder)._replace(free=66 << 20)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: tight)
        with pytest.raises(cbr.Unavailable, match="compacting needs"):
            base.compact()
        assert not (folder / "shard.new").exists()
        monkeypatch.setattr(compaction.Compaction, "is_due", lambda *_: True)
        base.flush()
        base.add(case(1))
    with cbr.open(folder) as base:
        assert state(base) == before


@pytest.mark.slow
@needs_used_bytes
def test_a_base_whose_writers_are_always_killed_stays_small(tmp_path):
    cbr.open(folder := tmp_path / "base", SCHEMA).close()
    for _ in range(6):
        assert processes.status_of(writer.churn_and_die, folder) == 0
        assert bytes_in(folder) < 14 << 20


@needs_used_bytes
def test_a_few_cases_that_were_written_over_and_over_close_small(tmp_path):
    with cbr.open(folder := tmp_path / "base", PLAIN) as base:
        for turn in range(60):
            base.add(
                {"id": at, "x": turn, "blob": random.randbytes(2000).hex()} for at in range(50)
            )
    assert bytes_in(folder) < 2 << 20


@pytest.mark.parametrize("closings", [0, 1], ids=["the copy", "the old shard"])
def test_ctrl_c_as_compacting_closes_a_shard_leaves_the_handle_usable(
    tmp_path, monkeypatch, closings
):
    close, passed = edge.edge.EdgeShard.close, itertools.count()

    def interrupted(shard):
        close(shard)
        if next(passed) == closings:
            raise KeyboardInterrupt

    with cbr.open(tmp_path, PLAIN) as base:
        base.add({"x": 1})
        monkeypatch.setattr(edge.edge.EdgeShard, "close", interrupted)
        with pytest.raises(KeyboardInterrupt):
            base.compact()
        base.add({"x": 2})
        assert len(base) == 2
    assert not (tmp_path / "shard.new").exists()
