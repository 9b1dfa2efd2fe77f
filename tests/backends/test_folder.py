import json
import os
import pathlib
import shutil
import subprocess
import sys

import pytest

import cbr
from cbr.core import disk
from cbr_backends import EdgeBackend, edge, flushing
from cbr_backends.folder import Folder
from tests.samples import PLAIN, ids, scores
from tests.systems import IS_WINDOWS, needs_used_bytes, not_on_windows

FULL, DENIED = (112, 5) if IS_WINDOWS else (28, 13)


@pytest.fixture
def folder(tmp_path):
    with cbr.open(tmp_path / "base", PLAIN) as base:
        base.add({"id": 5000, "x": 1})
    return tmp_path / "base"


def test_ids_survive_reopening_and_another_schema_stays_with_its_handle(folder):
    wider = {"features": {"x": {"type": "numeric", "range": [0, 100]}}}
    with cbr.open(folder, wider) as base:
        assert scores(base.retrieve({"x": 0})) == [0.99]
    with cbr.open(folder) as base:
        assert [(m.id, m.case["id"], m.score) for m in base.retrieve({"x": 0})] == [
            ("5000", 5000, 0.9)
        ]
        base.set_schema(wider)
    with cbr.open(folder) as base:
        assert scores(base.retrieve({"x": 0})) == [0.99]


def test_a_second_process_is_told_who_holds_the_folder(folder):
    with cbr.open(folder):
        second = subprocess.run(
            [sys.executable, "-m", "cbr", "info", folder], capture_output=True, text=True
        )
    assert second.returncode == 2
    assert f"held by process {os.getpid()}" in second.stderr
    assert "cbr serve" in second.stderr


def test_a_mistyped_path_creates_nothing(tmp_path, run):
    with pytest.raises(cbr.NotFound):
        cbr.open(tmp_path / "typo")
    for command in (
        ["query", "x=1"],
        ["info"],
        ["export"],
        ["audit"],
        ["delete", "1"],
        ["migrate", tmp_path / "to"],
    ):
        assert "There is no" in run(command[0], tmp_path / "typo", *command[1:], fails=True)
    assert not list(tmp_path.iterdir())


def test_a_foreign_folder_is_left_alone(tmp_path):
    (tmp_path / "thesis.txt").write_text("years of work")
    with pytest.raises(cbr.InputError, match="not a case base"):
        cbr.open(tmp_path, PLAIN)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


def test_a_read_only_folder_says_so(folder, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(pathlib.Path, "write_text", refuse)  # Modes would not bind root.
    with pytest.raises(cbr.Unavailable, match=r"Permission denied.*write to"):
        cbr.open(folder)


def test_a_full_disk_is_refused_before_the_write(folder, monkeypatch):
    with cbr.open(folder) as base:
        full = shutil.disk_usage(folder)._replace(free=1 << 20)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
        with pytest.raises(cbr.Unavailable, match=r"is full.*0 of 1 records"):
            base.add({"x": 2})
        assert ids(base.retrieve({"x": 2})) == ["5000"]


def test_a_full_disk_keeps_a_crashed_base_shut_and_a_closed_one_readable(folder, monkeypatch):
    full = shutil.disk_usage(folder)._replace(free=4 << 20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    with cbr.open(folder) as base:
        assert len(base) == 1
    program = "import cbr, os, sys; (base := cbr.open(sys.argv[1])).add({'x': 2}); os._exit(0)"
    subprocess.run([sys.executable, "-c", program, folder], check=True)
    for _ in range(2):
        with pytest.raises(cbr.Unavailable, match=r"is full: 4 MiB.*crash"):
            cbr.open(folder)
    monkeypatch.undo()
    with cbr.open(folder) as base:
        assert len(base) == 2


@pytest.mark.parametrize("size", [2, 3])
def test_a_kill_between_the_first_vector_and_its_header_leaves_any_size_open(tmp_path, size):
    cbr.open(tmp_path / "base", PLAIN | {"search": {"vector": "v"}}).close()
    program = """
import cbr, cbr_backends, os, sys
cbr_backends.EdgeBackend.write_header = lambda *_: os._exit(0)
cbr.open(sys.argv[1]).add({"v": [1, 0]})
sys.exit(1)
"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "base"], check=True)
    with cbr.open(tmp_path / "base") as base:
        base.add({"id": "a", "v": [1] * size})
    with cbr.open(tmp_path / "base") as base:
        assert ids(base.retrieve(vector=[2] * size)) == ["a"]


@not_on_windows("Windows cannot sync a folder")
def test_a_new_header_is_synced_and_then_its_folder(folder, monkeypatch):
    synced = []
    with cbr.open(folder) as base:
        monkeypatch.setattr(disk, "sync", lambda handle: synced.append(os.fstat(handle).st_ino))
        base.set_schema(PLAIN | {"name": "new"})
        assert synced == [(folder / "cbr.json").stat().st_ino, folder.stat().st_ino]


@pytest.mark.parametrize(("code", "told"), [(112, "is full"), (5, "Permission denied"), (28, None)])
def test_windows_has_its_own_numbers_for_refusals(tmp_path, monkeypatch, code, told):
    monkeypatch.setattr(sys, "platform", "win32")
    fault = Folder(tmp_path, 0).system_fault(Exception(f"It failed. (os error {code})"))
    assert told in str(fault) if told else fault is None


@pytest.mark.parametrize(
    ("said", "told"),
    [
        (f"No space left on device (os error {FULL})", "is full"),
        (f"Can't init WAL: Os {{ code: {FULL}, kind: StorageFull }}", "is full"),
        (f"Permission denied (os error {DENIED})", "Permission denied"),
    ],
)
def test_a_refusal_by_the_system_is_not_called_damage(folder, monkeypatch, said, told):
    class Refused:
        def load(_):
            raise Exception(f"Failed to save structure on disk with error: {said}")

    monkeypatch.setattr(edge.edge, "EdgeShard", Refused)
    with pytest.raises(cbr.Unavailable, match=told) as caught, cbr.open(folder) as base:
        len(base)
    assert "damaged" not in str(caught.value)


@pytest.mark.parametrize(
    "part", ["cbr.json", "shard/edge_config.json", "shard/segments/*/segment.json"]
)
@pytest.mark.parametrize("harm", [pathlib.Path.unlink, lambda path: path.write_text("{ torn")])
def test_a_damaged_base_is_never_taken_for_an_empty_one(folder, part, harm):
    for path in folder.glob(part):
        harm(path)
    with pytest.raises(cbr.Unavailable, match="damaged"), cbr.open(folder, PLAIN) as base:
        len(base)


def test_a_closed_handle_says_so(folder):
    (base := cbr.open(folder)).close()
    with pytest.raises(cbr.Unavailable, match="closed"):
        base.retrieve({"x": 1})


@not_on_windows("Windows has no fork")
def test_use_after_fork_is_refused_and_the_parent_goes_on(folder):
    program = """
import cbr, os, sys
base = cbr.open(sys.argv[1])
len(base)
if not os.fork():
    try:
        base.retrieve({"x": 1})
    except cbr.Unavailable as error:
        print(error)
    sys.exit()
os.wait()
base.add({"x": 2})
print(len(base))
"""
    said = subprocess.check_output([sys.executable, "-c", program, folder], text=True, timeout=60)
    assert "before a fork" in said
    assert said.endswith("2\n")


@needs_used_bytes
def test_the_log_stays_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(flushing, "MOST_BYTES", 4 << 20)
    with cbr.open(EdgeBackend(tmp_path / "base"), PLAIN) as base:
        for _ in range(400):
            base.add({"id": 1, "x": 1, "blob": "x" * 500_000})
        used = sum(path.stat().st_blocks * 512 for path in (tmp_path / "base/shard/wal").iterdir())
    assert used < 400 * 500_000 / 2


def test_a_newer_format_is_refused_by_name(folder):
    header = folder / "cbr.json"
    header.write_text(json.dumps(json.loads(header.read_text()) | {"format": 99}))
    with pytest.raises(cbr.Unavailable, match="has format 99"):
        cbr.open(folder)
