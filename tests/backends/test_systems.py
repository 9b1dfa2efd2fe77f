"""What a folder does on Windows and on macOS. Elsewhere, those systems' calls are simulated."""

import errno
import os
import pathlib
import random
import shutil
import struct

import pytest

import cbr
from cbr_backends import folder as folders
from cbr_backends import manifest, sparse_files
from tests.samples import PLAIN, ids
from tests.systems import System, not_on_windows

BLOCK = sparse_files.BLOCK
F_FULLFSYNC = 51  # As in macOS's fcntl.h.


@pytest.fixture
def ntfs(monkeypatch):
    """By file, the ranges that were let go. They are overwritten with zeros, as NTFS reads them."""
    released = {}

    def control(file, code, given=None):
        if code == sparse_files.SET_SPARSE:
            released[pathlib.Path(file.name)] = []
            return
        assert code == sparse_files.SET_ZERO_DATA
        start, end = struct.unpack("<qq", given)
        released[pathlib.Path(file.name)].append((start, end))  # Only if it was marked first.
        file.seek(start)
        file.write(bytes(min(end - start, 4 * BLOCK)))

    monkeypatch.setattr(sparse_files, "sys", System("win32"))
    monkeypatch.setattr(sparse_files, "_control", control)
    return released


def test_only_whole_blocks_of_zeros_are_let_go(tmp_path, ntfs):
    content = bytearray(7 * BLOCK + 10)
    content[2 * BLOCK - 1] = content[4 * BLOCK] = content[-1] = 1
    (path := tmp_path / "page").write_bytes(content)
    sparse_files.release_zeros(tmp_path)
    assert ntfs == {path: [(0, BLOCK), (2 * BLOCK, 4 * BLOCK), (5 * BLOCK, 7 * BLOCK)]}
    assert path.read_bytes() == content


def test_a_small_base_closes_small_on_ntfs(tmp_path, ntfs):
    with cbr.open(tmp_path, PLAIN) as base:
        base.add({"id": at, "x": 1, "blob": random.randbytes(200).hex()} for at in range(160))
        cases = base.cases()
    length = sum(status.st_size for _, status in folders.files_in(tmp_path))
    freed = sum(end - start for ranges in ntfs.values() for start, end in ranges)
    assert length - freed < 3 << 20 < 150 << 20 < length
    with cbr.open(tmp_path) as base:
        assert base.cases() == cases


def test_a_disk_without_sparse_files_still_closes_a_base_with_its_manifest(
    tmp_path, ntfs, monkeypatch
):
    def refuse(*_):
        raise OSError(errno.EINVAL, "Incorrect function")

    monkeypatch.setattr(sparse_files, "_control", refuse)
    with cbr.open(tmp_path, PLAIN) as base:
        base.add({"x": 1})
    assert manifest.Manifest(tmp_path / "shard").exists


def test_on_windows_the_room_that_is_asked_for_holds_a_new_shard(tmp_path, monkeypatch):
    schema = PLAIN | {"identity": ["a", "b", "c"], "search": {"vector": "v"}}
    with cbr.open(tmp_path / "first", schema) as base:
        base.add({"a": 1, "b": 1, "c": 1, "v": [1, 0]})
        length = sum(status.st_size for _, status in folders.files_in(tmp_path))
        short = shutil.disk_usage(tmp_path)._replace(free=length + (32 << 20))
        monkeypatch.setattr(shutil, "disk_usage", lambda _: short)
        monkeypatch.setattr(folders, "sys", System("win32"))
        with pytest.raises(cbr.Unavailable, match=r"is full.*a new base needs 320"):
            cbr.open(tmp_path / "second", schema)
        with pytest.raises(cbr.Unavailable, match=r"is full.*compacting needs"):
            base.compact()


def test_files_are_named_alike_on_every_system(tmp_path):
    (tmp_path / "a" / "b").mkdir(parents=True)
    (tmp_path / "a" / "b" / "c").touch()
    assert [name for name, _ in folders.files_in(tmp_path)] == ["/a/b/c"]


@pytest.fixture
def macos(monkeypatch):
    """The inode of each file or folder for which the drive's cache was emptied."""
    import fcntl

    emptied = []

    def control(handle, command):
        assert command == F_FULLFSYNC
        emptied.append(os.fstat(handle).st_ino)

    for module in ("cbr.core.disk", "cbr_backends.shards"):
        monkeypatch.setattr(f"{module}.sys", System("darwin"))
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", F_FULLFSYNC, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    return emptied


@not_on_windows("there is no fcntl to stand in for macOS's")
def test_on_macos_whatever_promises_safety_empties_the_drives_cache(tmp_path, macos):
    def emptied_by(call, path):
        macos.clear()
        call()
        return (tmp_path / path).stat().st_ino in macos

    with cbr.open(tmp_path / "base", PLAIN) as base:
        base.add({"x": 1})
        assert emptied_by(base.flush, "base/shard")
        assert emptied_by(base.compact, "base/shard")
        assert emptied_by(lambda: base.set_schema(PLAIN | {"name": "new"}), "base/cbr.json")
        assert emptied_by(lambda: base.save(tmp_path / "saved.cbr"), "saved.cbr")
        base.add({"x": 2})
        assert emptied_by(base.close, "base/shard/edge_config.json")


@not_on_windows("there is no fcntl to stand in for macOS's")
@pytest.mark.parametrize("code", [errno.ENOTSUP, errno.EIO])
def test_on_macos_a_share_gets_a_plain_sync_and_a_failing_disk_an_error(
    tmp_path, macos, monkeypatch, code
):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    synced = []
    monkeypatch.setattr("fcntl.fcntl", refuse)
    monkeypatch.setattr(os, "fsync", synced.append)
    base = cbr.open(":memory:", PLAIN)
    base.add({"id": 1, "x": 1})
    if code == errno.EIO:
        with pytest.raises((OSError, cbr.Error), match="Input/output error"):
            base.save(tmp_path / "saved.cbr")
    else:
        base.save(tmp_path / "saved.cbr")
        assert ids(cbr.load(tmp_path / "saved.cbr").retrieve({"x": 1})) == ["1"]
    assert len(synced) == (code != errno.EIO)
