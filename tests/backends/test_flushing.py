import gc
import os
import sys
import threading

import pytest

import cbr
from cbr_backends import flushing, shard_files
from tests.samples import PLAIN

with_syncing = pytest.mark.skipif(sys.platform == "win32", reason="no thread syncs there")


class Shard:
    """Its flush takes so many seconds, on a clock of its own."""

    def __init__(self, seconds=0.0):
        self.seconds, self.flushes = seconds, 0

    def flush(self):
        self.flushes += 1

    def clock(self):
        return self.flushes * self.seconds


def flushed(folder):
    return sum(len(list(each.payloads())) for each in shard_files.segments(folder / "shard"))


def syncing():
    return [thread for thread in threading.enumerate() if thread.name == "cbr-sync"]


def test_small_writes_are_flushed_as_they_go_and_warming_flushes_the_rest(tmp_path, monkeypatch):
    monkeypatch.setattr(flushing, "_FIRST_INTERVAL", 20)
    monkeypatch.setattr(flushing, "_SECONDS_A_WRITE", 1e-12)
    with cbr.open(tmp_path, PLAIN) as base:
        for at in range(25):
            base.add({"id": at, "x": 1})
            for thread in syncing():
                thread.join()
        assert 20 <= flushed(tmp_path) < 25
        base.warm()
        assert flushed(tmp_path) == 25


@pytest.mark.parametrize(("seconds", "flushes"), [(0.01, 8), (0.06, 2)])
def test_a_disk_that_is_slow_to_sync_is_flushed_less_often(tmp_path, monkeypatch, seconds, flushes):
    shard, flusher = Shard(seconds), flushing.Flusher(tmp_path)
    monkeypatch.setattr(flushing.time, "perf_counter", shard.clock)
    monkeypatch.setattr(threading.Thread, "start", lambda _: None)
    for _ in range(6000):
        flusher.wrote(shard, 100)
    assert shard.flushes == flushes


def test_after_one_long_pause_the_next_waits_for_64_mib(tmp_path, monkeypatch):
    shard, flusher = Shard(0.2), flushing.Flusher(tmp_path)
    monkeypatch.setattr(flushing.time, "perf_counter", shard.clock)
    monkeypatch.setattr(threading.Thread, "start", lambda _: None)
    for _ in range(800 + 32 * 1024):
        flusher.wrote(shard, 2048)
    assert shard.flushes == 1
    flusher.wrote(shard, 1)
    assert shard.flushes == 2


@with_syncing
def test_writes_go_on_during_a_slow_sync_but_the_log_stays_bounded(tmp_path, monkeypatch):
    (tmp_path / "log").touch()
    shard, flusher, disk = Shard(), flushing.Flusher(tmp_path), threading.Event()
    monkeypatch.setattr(os, "fsync", lambda _: disk.wait(60))
    shard.flush = disk.set
    for _ in range(16):
        flusher.wrote(shard, 1 << 20)
    assert (disk.is_set(), len(syncing())) == (False, 1)
    flusher.wrote(shard, 1)
    assert (disk.is_set(), syncing()) == (True, [])


def test_a_flush_comes_even_if_no_thread_can_start(tmp_path, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    flushing.Flusher(tmp_path).wrote(shard := Shard(), 5 << 20)
    assert shard.flushes == 1


def test_turns_leave_nothing_for_the_garbage_collector_to_pause_for():
    with cbr.open(":memory:", PLAIN | {"solution": "move", "outcome": "won"}) as base:

        def play(turns):
            for at in turns:
                base.retain({"x": at % 10, "move": "ab"[at % 2], "won": at % 3 == 0})
                base.recommend({"x": at % 7})

        play(range(10))
        gc.collect(1)
        gc.disable()
        try:
            play(range(10, 30))
            assert gc.collect(0) == 0
        finally:
            gc.enable()
