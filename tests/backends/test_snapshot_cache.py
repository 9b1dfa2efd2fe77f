"""The columns that are kept beside a folder's record."""

import mmap
import os
import pathlib
import shutil
import subprocess
import sys

import pytest
import qdrant_edge

import cbr
from cbr.index import cache
from cbr_backends import edge, snapshot_cache
from tests.samples import ids
from tests.systems import System

FEATURES = {
    "x": {"type": "numeric", "range": [0, 100]},
    "map": {"type": "categorical"},
    "units": {"type": "tags"},
}
SCHEMA = {"identity": ["tenant"], "solution": "move", "outcome": "won", "features": FEATURES}
QUERY = {"tenant": "a", "x": 3, "map": "m1", "units": ["u1"]}


def case(at, tenant="a"):
    drawn = {"x": at if at % 7 else None, "map": f"m{at % 5}", "units": [f"u{at % 3}", "ü"]}
    return drawn | {"tenant": tenant, "id": at, "move": "uv"[at % 2], "won": at % 3 / 2}


def answers(base):
    found = [base.retrieve(QUERY, k=50, where={"won": {"lt": 1}}), base.recommend(QUERY)]
    return [each.to_dict() | {"timings": None} for each in found]


def from_the_record(folder, schema=None):
    shutil.rmtree(folder / "columns")
    with cbr.open(folder, schema) as base:
        return answers(base)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "SNAPSHOT_FROM", 10)
    with cbr.open(tmp_path / "base", SCHEMA) as base:
        base.add(case(at, tenant) for at in range(40) for tenant in "ab")
        base.record_outcome(case(1), 1, at="2026-01-01")
        base.retain(case(3) | {"id": None})
        base.supersede(case(4))
    return tmp_path / "base"


@pytest.fixture
def loads(monkeypatch):
    """Has an entry for each time that Qdrant is opened."""
    seen, real = [], qdrant_edge.EdgeShard

    class Watched:
        create = real.create

        def load(path):
            seen.append(path)
            return real.load(path)

    monkeypatch.setattr(edge.edge, "EdgeShard", Watched)
    return seen


def test_a_reopened_base_answers_as_its_record_does_without_opening_it(folder, loads):
    for _ in range(2):
        with cbr.open(folder) as base:
            mapped = answers(base)
    assert not loads
    assert mapped == from_the_record(folder)


def test_mapped_columns_take_writes_and_leave_their_file_alone(folder):
    with cbr.open(folder) as base:
        answers(base)
        files = {path: path.read_bytes() for path in folder.glob("columns/*.columns")}
        base.delete(case(2))
        base.add([case(1) | {"x": 3.5}, case(99)])
        assert base.retain(case(4))["id"] == "4"
        assert files == {path: path.read_bytes() for path in files}
        played = answers(base)
    with cbr.open(folder) as base:
        assert answers(base) == played
    assert from_the_record(folder) == played


def test_a_write_to_one_partition_drops_its_copy_alone(folder, loads):
    with cbr.open(folder) as base:
        base.add(case(99) | QUERY)
    loads.clear()
    with cbr.open(folder) as base:
        base.retrieve(QUERY | {"tenant": "b"})
        assert not loads
        assert ids(base.retrieve(QUERY, k=1)) == ["99"]


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("files", ["*.columns", "seal.json"])
@pytest.mark.parametrize(
    "harm", [flip, os.unlink, lambda x: os.truncate(x, 0), lambda x: os.truncate(x, 99)]
)
def test_a_damaged_copy_is_made_anew(folder, loads, files, harm):
    with cbr.open(folder) as base:
        right = answers(base)
    for path in (folder / "columns").glob(files):
        harm(path)
    for _ in range(2):
        with cbr.open(folder) as base:
            assert answers(base) == right
        assert len(loads) == 1


@pytest.mark.parametrize("part", ["columns", "shard"])
def test_a_copy_and_a_record_from_different_times_are_not_mixed(folder, tmp_path, part):
    shutil.copytree(folder / part, tmp_path / "backup")
    with cbr.open(folder) as base:
        base.add(case(99) | QUERY)
        answers(base)
    shutil.rmtree(folder / part)
    (tmp_path / "backup").rename(folder / part)
    with cbr.open(folder) as base:
        assert ("99" in ids(base.retrieve(QUERY))) == (part == "columns")


def test_what_another_program_wrote_to_the_record_is_seen(folder):
    shard = qdrant_edge.EdgeShard.load(str(folder / "shard"))
    shard.update(qdrant_edge.UpdateOperation.delete_points_by_filter(qdrant_edge.Filter()))
    shard.close()
    with cbr.open(folder) as base:
        assert not base.retrieve(QUERY)


@pytest.mark.parametrize(
    "features", [dict(reversed(FEATURES.items())), FEATURES | {"map": FEATURES["x"]}]
)
def test_another_schema_reads_the_record(folder, features):
    schema, query = SCHEMA | {"features": features}, {"tenant": "a", "x": 3, "map": 5}
    found = []
    for _ in range(2):
        with cbr.open(folder, schema) as base:
            found.append(base.retrieve(query).to_dict() | {"timings": None})
    shutil.rmtree(folder / "columns")
    with cbr.open(folder, schema) as base:
        assert found == [base.retrieve(query).to_dict() | {"timings": None}] * 2


def test_no_value_of_a_deleted_case_stays_in_the_folder_after_compacting(folder):
    with cbr.open(folder) as base:
        base.add(case(99) | {"map": "secret-map"})
        answers(base)
    with cbr.open(folder) as base:
        answers(base)
        base.delete(case(99))
        base.compact()
    assert len(list(folder.glob("columns/*.columns"))) == 2
    assert not any(b"secret-map" in x.read_bytes() for x in folder.rglob("*") if x.is_file())


def test_on_windows_no_kept_file_is_mapped_for_it_could_not_be_removed(folder, loads, monkeypatch):
    handles, real = [], mmap.mmap

    def watched(handle, *more, **keywords):
        handles.append(handle)
        return real(handle, *more, **keywords)

    monkeypatch.setattr(snapshot_cache, "sys", System("win32"))
    monkeypatch.setattr(mmap, "mmap", watched)
    with cbr.open(folder) as base:
        found = answers(base)
    assert (handles, loads) == ([-1], [])  # Memory that belongs to no file.
    assert found == from_the_record(folder)


def test_compacting_says_if_a_file_with_deleted_cases_cannot_be_removed(folder, monkeypatch):
    held, unlink = min(folder.glob("columns/*.columns")), pathlib.Path.unlink

    def refuse(path, **keywords):
        if path == held:
            raise PermissionError(13, "The file is being used by another process")
        unlink(path, **keywords)

    with cbr.open(folder) as base:
        for tenant in "ab":
            base.delete(case(9, tenant))
        with monkeypatch.context() as patch:
            patch.setattr(pathlib.Path, "unlink", refuse)
            with pytest.raises(cbr.Unavailable, match=f"{held.name} could not be removed"):
                base.compact()
        assert list(folder.glob("columns/*.columns")) == [held]
        base.compact()
        assert not held.exists()


def test_a_copy_past_the_budget_is_not_held(folder):
    with cbr.open(folder, memory_budget=100) as base:
        streamed = ids(base.retrieve(QUERY))
        assert not base._engine.cache.bytes
    with cbr.open(folder) as base:
        assert streamed == ids(base.retrieve(QUERY))


def test_a_program_that_never_closes_its_base_still_leaves_its_columns(tmp_path, loads):
    program = f"import cbr, sys; b = cbr.open(sys.argv[1], {SCHEMA}); b.add([{QUERY}] * 1000)"
    subprocess.run([sys.executable, "-c", program, tmp_path / "base"], check=True)
    with cbr.open(tmp_path / "base") as base:
        assert base.retrieve(QUERY).tied == 1000
    assert not loads


def test_a_programs_own_exit_handler_may_still_write(folder):
    program = f"""
import atexit, cbr, sys
atexit.register(lambda: base.add({case(99) | QUERY}))
(base := cbr.open(sys.argv[1])).warm()
"""
    done = subprocess.run([sys.executable, "-c", program, folder], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    with cbr.open(folder) as base:
        assert ids(base.retrieve(QUERY, k=1)) == ["99"]


def test_a_handle_that_shared_its_backend_leaves_no_stale_copy(folder):
    backend = edge.EdgeBackend(folder)
    with cbr.open(backend) as writer, cbr.open(backend) as reader:
        answers(reader)
        writer.add(case(99) | QUERY)
    with cbr.open(folder) as base:
        assert ids(base.retrieve(QUERY, k=1)) == ["99"]


def test_a_field_that_went_with_its_case_is_unknown_again(folder):
    with cbr.open(folder) as base:
        answers(base)
        base.add(case(99) | {"rare": 1})
        base.delete(case(99))
    with cbr.open(folder) as base:
        assert "rare" in base.retrieve(QUERY, where={"rare": 1}).warnings[0]


def test_a_change_that_was_cut_short_is_finished_before_a_copy_is_trusted(folder, monkeypatch):
    def fail(*_):
        raise cbr.Unavailable("The disk fell out.")

    with monkeypatch.context() as patch, cbr.open(folder) as base:
        patch.setattr(edge.EdgeBackend, "remove", fail)
        with pytest.raises(cbr.Unavailable):
            base.delete(case(3))
    with cbr.open(folder) as base:
        assert "3" not in ids(base.retrieve(QUERY, k=50))


def test_a_base_of_text_alone_has_no_columns_and_is_kept_too(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "SNAPSHOT_FROM", 10)
    with cbr.open(tmp_path / "base", {"search": {"fields": ["notes"], "bm25": "none"}}) as base:
        base.add({"id": at, "notes": f"word w{at}"} for at in range(20))
    assert any((tmp_path / "base" / "columns").iterdir())
    with cbr.open(tmp_path / "base") as base:
        base.add({"id": "new", "notes": "w7"})
        assert ids(base.retrieve(text="w7")) == ["new", "7"]
