"""Whatever happens, each solution's count and rewards are those of the raw log."""

import contextlib
import itertools
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from qdrant_client import QdrantClient

import cbr
from cbr.core.backend import Selection
from cbr.storage import store
from cbr_backends import EdgeBackend, MemoryBackend, QdrantBackend
from tests import processes
from tests.retention import player
from tests.retention.player import SCHEMA, Log, play, record, stored
from tests.samples import memory

pytestmark = pytest.mark.usefixtures("forgetful")


@pytest.fixture(params=["memory", "client"])
def shared(request):
    return MemoryBackend() if request.param == "memory" else QdrantBackend(QdrantClient(":memory:"))


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_retains_merges_and_condensing_agrees_with_the_log(make, seed):
    base = make(SCHEMA)
    assert play([base], seed, 120) == stored(base)
    assert any(x["event_id"] is None for case in base.cases() for x in base.outcomes(case))


def test_the_same_calls_give_the_same_cases_and_advice(make):
    def state(base):
        play([base], 7, 100)
        asked = [{"explore": 0.5, "seed": x} for x in range(5)] + [{"sample": True, "seed": 1}]
        advice = [base.recommend({"x": 3}, half_life=20, **each).to_dict() for each in asked]
        return base.cases(), [each | {"timings": None} for each in advice]

    assert state(make(SCHEMA)) == state(memory(SCHEMA))


@pytest.mark.parametrize("behind", [0, 7200])
def test_two_handles_that_never_look_for_news_lose_nothing(shared, monkeypatch, behind):
    rng, clock = random.Random(0), store.clock
    monkeypatch.setattr(store, "clock", lambda: clock() - rng.choice([0, behind]) * 1_000_000)
    handles = [cbr.open(shared, SCHEMA, max_staleness=float("inf")) for _ in range(2)]
    assert play(handles, 1, 80) == stored(cbr.open(shared))


def in_threads(location, handles, calls):
    def run(seed):
        with cbr.open(location, max_staleness=0) as base:
            log, start = Log(), seed * 1_000_000
            for step in map(record, range(start, start + calls)):
                base.record_outcome(base.retain(step, capacity=6), 0.5)
                log.note(step)
                log.rate(step["move"], 0.5)
            return log

    cbr.open(location, SCHEMA).close()
    with ThreadPoolExecutor(handles) as pool:
        log = Log(sum(pool.map(run, range(handles)), Log()))
    with cbr.open(location) as base:
        assert (stored(base), len(base)) == (log, 6)


def test_four_handles_at_once_lose_nothing():
    class Slow(MemoryBackend):
        def replace(self, points, stamps):
            for point in points:  # As on several shards, others see a change half made.
                time.sleep(0.0001)
                super().replace([point], stamps)

    in_threads(Slow(), 4, 60)


@pytest.mark.slow
def test_two_handles_at_once_on_a_server_lose_nothing(server):
    in_threads(server.url, 2, 12)


def test_a_near_duplicate_that_another_handle_has_just_deleted_takes_in_nothing(shared):
    one, other = cbr.open(shared, SCHEMA), cbr.open(shared, max_staleness=1000)
    for remove in (one.delete, lambda key: one.drop({})):
        one.add(case := {"id": "old", "x": 1, "move": "u"})
        other.retain({"x": 9, "move": "v"})
        other._engine.cache.clear()
        other.warm()
        remove(case)
        key = other.retain({"x": 1, "move": "u", "won": 1})
        one.add(case | {"x": 5})
        assert (one.outcomes(case), len(one.outcomes(key))) == ([], 1)
        one.delete(key)


def test_a_case_that_another_handle_has_just_replaced_is_not_condensed_as_it_was(shared):
    one, other = cbr.open(shared, SCHEMA), cbr.open(shared, max_staleness=1000)
    for id, x in (("a", 0), ("b", 1)):
        other.retain({"id": id, "x": x, "move": "u"})
    one.add({"id": "b", "x": 1, "move": "v"})
    other.retain({"id": "c", "x": 9, "move": "u"}, capacity=2)
    assert stored(cbr.open(shared)) == {("u", "count"): 2, ("v", "count"): 1}


def test_a_change_that_is_carried_out_again_much_later_undoes_nothing(shared, monkeypatch):
    base, sent, replace = cbr.open(shared, SCHEMA), [], shared.replace
    monkeypatch.setattr(shared, "replace", lambda *call: sent.append(call) or replace(*call))
    log = play([base], 2, 40)
    for call in sent[::-1]:
        replace(*call)
    assert stored(cbr.open(shared)) == log


def test_old_tombstones_are_swept(shared, monkeypatch):
    base, clock = cbr.open(shared, SCHEMA), store.clock
    base.add({"id": id, "x": 1} for id in "abc")
    base.delete({"id": "a"})
    base.delete({"id": "b"})
    base.add({"id": "b", "x": 2})
    monkeypatch.setattr(store, "clock", lambda: clock() + 7200 * 1_000_000)
    base.delete({"id": "c"})
    left = [point.id for page in shared.scroll(Selection(("tombstone",))) for point in page]
    assert (left, base.cases()) == (["c"], [{"id": "b", "x": 2}])


class Cut(BaseException):
    """Ends a call as a kill would, after a given number of points."""


@pytest.mark.parametrize("reopen", [True, False])
@pytest.mark.parametrize("kind", ["memory", "edge", "shared", "client"])
def test_condensing_that_is_cut_short_at_any_point_is_whole_or_absent(kind, reopen, tmp_path):
    backend = {
        "memory": lambda: MemoryBackend(shared=False),
        "edge": lambda: EdgeBackend(tmp_path),
        "shared": MemoryBackend,
        "client": lambda: QdrantBackend(QdrantClient(":memory:")),
    }[kind]()

    class Mortal:
        left = -1

        def __getattr__(self, name):
            def one_by_one(points, *more):
                for point in points:
                    self.left -= 1
                    if self.left == -1:
                        raise Cut
                    getattr(backend, name)([point], *more)

            return one_by_one if name in ("write", "replace", "remove") else getattr(backend, name)

    watcher = cbr.open(backend, SCHEMA, max_staleness=0) if backend.shared else None
    base, outcomes = cbr.open(mortal := Mortal(), SCHEMA), set()
    for points in range(12):
        base.drop({})
        base.add({"id": x, "x": x, "move": "u", "won": 1} for x in (0, 1))
        base.record_outcome({"id": 1}, 0.25)
        before, after, mortal.left = stored(base), stored(watcher or base), points
        after.note(step := {"x": 9, "move": "u", "won": 0.5})
        with contextlib.suppress(Cut):
            base.retain(step, capacity=2)
        mortal.left = -1
        if reopen:
            base = cbr.open(mortal)
        found = stored(watcher if watcher and not reopen else base)
        assert found in (before, after)
        assert stored(base) == found
        outcomes.add(found == after)
    assert outcomes == {False, True}
    base.close()


@pytest.mark.slow
def test_kill_9_in_the_middle_of_condensing_loses_nothing(tmp_path):
    cbr.open(tmp_path, SCHEMA).close()
    log, rng = Log(), random.Random(0)
    for start in range(0, 12_000_000, 1_000_000):
        when = {"after": rng.randint(1, 60), "wait": rng.uniform(0, 0.004)}
        done = len(processes.killed(player.retain_without_end, tmp_path, start, **when))
        *certain, doubtful = itertools.islice(map(record, itertools.count(start)), done + 1)
        for step in certain:
            log.note(step)
        with cbr.open(tmp_path) as base:
            if (found := stored(base)) != log:
                log.note(doubtful)
        assert found == log
