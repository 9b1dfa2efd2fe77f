import json
import os
import pathlib
import shutil
import subprocess
import sys

import numpy as np
import pytest

import cbr
from cbr_backends import EdgeBackend, edge
from cbr_backends.folder import Folder
from tests.samples import PLAIN, ids, scores, unpack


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


def test_a_new_header_is_synced_and_then_its_folder(folder, monkeypatch):
    synced = []
    with cbr.open(folder) as base:
        monkeypatch.setattr(os, "fsync", lambda handle: synced.append(os.fstat(handle).st_ino))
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
        ("No space left on device (os error 28)", "is full"),
        ("Permission denied (os error 13)", "Permission denied"),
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


def test_the_log_stays_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(edge, "_FLUSH_BYTES", 4 << 20)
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


def test_a_base_of_format_1_opens_whole(tmp_path):
    """The archive is never made anew: it stands for what users have stored."""
    unpack(1, tmp_path)
    first = {
        "tenant": "a",
        "id": "007",
        "x": 0.1,
        "move": "go",
        "won": 1,
        "notes": "café cat",
        "v": [1, 0],
    }
    with cbr.open(tmp_path / "base") as base:
        assert (len(base), base.get(first)) == (3, first)
        assert base.outcomes(first)[1:] == [
            {"event_id": "game", "reward": 0.25, "at": "2026-01-02"}
        ]
        assert scores(base.retrieve({"tenant": "a"}, vector=[1, 0])) == pytest.approx([1, 0.6])
        assert ids(base.retrieve({"tenant": "a"}, text="dogs")) == ["2"]
        assert base.recommend({"tenant": "a", "x": 0.1}).options[0].expected_reward == 1.75 / 3
        base.add(first | {"x": 5})
        assert (len(base), base.info().format) == (3, 1)
        assert {x.count for x in base.retrieve({"tenant": cbr.ANY, "x": 1})} == {1}
        base.retain(first | {"id": None, "x": 5, "won": 0})
    with cbr.open(tmp_path / "base") as base:
        assert (base.info().format, base.retrieve({"tenant": "a", "x": 5})[0].count) == (2, 2)
        assert [x["reward"] for x in base.outcomes(first)] == [1, 0.25, 0]
        base.supersede(first)
        assert base.info().format == 3


@pytest.mark.parametrize(("opener", "name"), [(cbr.open, "base"), (cbr.load, "slot.cbr")])
def test_a_base_of_format_2_opens_whole(tmp_path, opener, name):
    """The folder was cut off in the middle of a fold. Never make this archive anew, either."""
    unpack(2, tmp_path)
    a = {"tenant": "a"}
    with opener(tmp_path / name) as base:
        found = base.retrieve(a, vector=[1, 0])
        assert [(x.id, x.count, x.case["move"]) for x in found] == [
            ("007", 404, "Go"),
            ("2", 1, "go"),
        ]
        assert (len(base), scores(found)) == (3, pytest.approx([1, 0.6]))
        assert ids(base.retrieve(a, text="dogs")) == ["2"]
        base.record_outcome(a | {"id": "folded"}, 1, event_id="game")  # In place of 0.25.
        base.record_outcome(a | {"id": "twin"}, -1)
        outcomes = base.outcomes(a | {"id": "007"})
        assert (len(outcomes), sum(x["reward"] for x in outcomes)) == (405, pytest.approx(201))
        assert (outcomes[1]["event_id"], outcomes[1]["at"] < 100) == (None, True)


@pytest.mark.parametrize(("opener", "name"), [(cbr.open, "base"), (cbr.load, "slot.cbr")])
def test_a_base_of_format_3_opens_whole(tmp_path, opener, name):
    """Never make this archive anew, either."""
    unpack(3, tmp_path)
    old, query = {"tenant": "a", "id": "old"}, {"tenant": "a", "me": {"units": [{"hp": 1}]}}
    with opener(tmp_path / name) as base:
        assert (ids(base.retrieve(query, text="fox")), base.info().format) == (["new"], 3)
        assert base.supersession(old) == {"by": old | {"id": "new"}, "reason": "patch"}
        assert base.recommend(query).solution == ["gate", "core"]
        base.reinstate(old)
        assert [(x.id, x.count) for x in base.retrieve({"tenant": "a"}, text="red")] == [("old", 2)]
        assert [x["reward"] for x in base.outcomes(old)] == [1, 0]


@pytest.mark.parametrize(("opener", "name"), [(cbr.open, "base"), (cbr.load, "slot.cbr")])
def test_a_base_of_format_4_opens_whole(tmp_path, opener, name):
    """Never make this archive anew, either."""
    unpack(4, tmp_path)
    singles, tenths = np.float32(range(1, 41)) / np.float32(7), [n / 10 for n in range(-20, 20)]
    with opener(tmp_path / name) as base:
        found = base.retrieve({"tenant": "a", "x": 2})
        assert [match.case["v"] for match in found] == [singles.tolist(), tenths]
        assert ids(base.retrieve({"tenant": "a"}, vector=tenths)) == ["tenths", "singles"]
        assert base.info().format == 4


@pytest.mark.parametrize(("opener", "name"), [(cbr.open, "base"), (cbr.load, "slot.cbr")])
def test_a_base_of_format_5_opens_whole(tmp_path, opener, name):
    """Never make this archive anew, either."""
    unpack(5, tmp_path)
    a = {"tenant": "a"}
    with opener(tmp_path / name) as base:
        assert [ids(base.retrieve(a, text=x)) for x in ("reseau", "磁盘")] == [["fr"], ["zh"]]
        found = [
            base.retrieve(a | {"x": 1}, rerank={x: 1}, now=20) for x in ("temporal", "confidence")
        ]
        assert (list(map(scores, found)), base.info().format) == ([[1, 0.5], [0.75, 0.75]], 5)


def test_an_older_base_takes_the_format_that_its_points_need(tmp_path):
    cbr.open(
        older := tmp_path / "older", PLAIN | {"search": {"vector": "v"}, "solution": "move"}
    ).close()
    header = older / "cbr.json"
    header.write_text(json.dumps(json.loads(header.read_text()) | {"format": 3}))
    with cbr.open(older) as base:
        base.add({"x": 1})
        assert base.info().format == 3
        base.add({"v": [1] * 32})
        assert base.info().format == 4
        base.confirm(base.cases()[0])
        assert base.info().format == 4
        base.add([{"x": 1, "move": "go"}] * 2)
        base.record_audit()
        assert base.info().format == 5
