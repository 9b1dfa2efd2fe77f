"""With no capacity, every answer is that of a plain list of the experiences."""

import random

import pytest
from qdrant_client import QdrantClient

import cbr
from cbr.storage import events
from cbr_backends import MemoryBackend, QdrantBackend
from tests import processes
from tests.contract import experience_list
from tests.contract.experience_list import SCHEMA, Experiences, Player, matched, means, step
from tests.samples import slow


@pytest.fixture(autouse=True)
def short_pages(monkeypatch):
    monkeypatch.setattr(events, "PAGE", 3)
    monkeypatch.setattr("cbr.index.history_edits.PAGE", 3)


def opener(kind, folder):
    """Opens the handles of one base, again and again."""
    if kind == "folder":
        return lambda: [cbr.open(folder / "base", SCHEMA)]
    if kind == "streamed":
        backend = MemoryBackend(shared=False)
        return lambda: [cbr.open(backend, SCHEMA, memory_budget=0)]
    backend = QdrantBackend(QdrantClient(":memory:")) if kind == "client" else MemoryBackend()
    count = 2 if kind == "two handles" else 1
    return lambda: [cbr.open(backend, SCHEMA, max_staleness=0) for _ in range(count)]


@pytest.mark.parametrize("seed", [0, *map(slow, range(1, 6))])
@pytest.mark.parametrize("kind", ["memory", "folder", "client", "two handles", "streamed"])
def test_random_play_agrees_with_the_list(kind, seed, tmp_path):
    opened = opener(kind, tmp_path)

    def reopened(handles):
        if kind == "folder":
            handles[0].close()
        return opened()

    player = Player(f"{kind} {seed}", opened(), reopened)
    for _ in range(2):
        player.play(30 if kind == "client" else 90)
        player.check(player.base)
    for copy in player.copies(tmp_path):
        player.check(copy)
    player.base.close()


@pytest.mark.slow
def test_kill_9_leaves_each_retain_and_deletion_whole_or_absent(tmp_path):
    cbr.open(tmp_path, SCHEMA).close()
    listed, rng, start = Experiences(), random.Random(0), 0
    for _ in range(10):
        when = {"after": rng.randint(1, 60), "wait": rng.uniform(0, 0.004)}
        done = len(processes.killed(experience_list.play_without_end, tmp_path, start, **when))
        for number in range(start, start := start + done):
            step(listed, number)
        with cbr.open(tmp_path) as base:
            if matched(base) != means(listed):
                step(listed, start)
                start += 1
            assert matched(base) == means(listed)
            assert all(base.get(record) == record for record, _ in listed.values())
