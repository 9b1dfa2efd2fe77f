"""Several handles and threads on one base."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from qdrant_client import QdrantClient

import cbr
from cbr.index import follower
from cbr.storage import store
from cbr_backends import MemoryBackend, QdrantBackend
from tests.samples import PLAIN, TENANTS, ids, scores, slow

A = {"tenant": "a"}


@pytest.fixture(params=["memory", "client"])
def shared(request):
    return MemoryBackend() if request.param == "memory" else QdrantBackend(QdrantClient(":memory:"))


@pytest.fixture
def later(monkeypatch):
    """Moves the clock that staleness is measured on."""
    now = [time.monotonic()]
    monkeypatch.setattr(
        follower, "time", type("Clock", (), {"time": time.time, "monotonic": lambda: now[0]})
    )

    def later(seconds):
        now[0] += seconds

    return later


def test_a_handle_sees_the_adds_updates_outcomes_and_deletes_of_another(shared):
    writer, reader = cbr.open(shared, TENANTS), cbr.open(shared, max_staleness=0)

    def seen(**ranking):
        return scores(reader.retrieve(A | {"x": 0}, **ranking))

    assert seen() == []
    writer.add([A | {"id": 1, "x": 1}, A | {"id": 2, "x": 2}])
    assert seen() == [0.9, 0.8]
    writer.add(A | {"id": 1, "x": 5})
    writer.record_outcome(A | {"id": 1}, 1)
    assert (seen(), seen(rerank={"outcome": 1})) == ([0.8, 0.5], [1, 0.5])
    writer.delete(A | {"id": 1})
    writer.add(A | {"id": 1, "x": 0})
    assert (seen(), seen(rerank={"outcome": 1})) == ([1, 0.8], [0.5, 0.5])
    writer.delete(A | {"id": 2})
    assert seen() == [1]
    writer.drop(A)
    assert seen() == []


def test_own_writes_show_at_once_and_others_within_max_staleness(shared, later):
    writer, reader = cbr.open(shared, PLAIN), cbr.open(shared)
    reader.warm()
    writer.add({"id": "theirs", "x": 1})
    reader.add({"id": "own", "x": 1})
    assert ids(reader.retrieve({"x": 1})) == ["own"]
    later(1.01)
    assert ids(reader.retrieve({"x": 1})) == ["own", "theirs"]


@pytest.mark.parametrize(("behind", "at_once"), [(4, True), (-3600, True), (7200, False)])
def test_a_wrong_clock_delays_a_write_and_cannot_hide_it(
    shared, later, monkeypatch, behind, at_once
):
    monkeypatch.setattr(store, "clock", lambda: follower.clock() - behind * 1_000_000)
    writer, reader = cbr.open(shared, PLAIN), cbr.open(shared, max_staleness=0)
    writer.add({"id": "old", "x": 1})
    reader.warm()
    writer.add({"id": "new", "x": 1})
    writer.delete({"id": "old"})
    assert ids(reader.retrieve({"x": 1})) == ["new" if at_once else "old"]
    later(follower.RECONCILE_SECONDS + 1)
    assert ids(reader.retrieve({"x": 1})) == ["new"]


@pytest.mark.parametrize("count", [60, slow(200)])
def test_two_handles_that_record_outcomes_at_once_lose_none(server, count):
    with (
        cbr.open(server.url, PLAIN) as one,
        cbr.open(server.url) as other,
        ThreadPoolExecutor(2) as pool,
    ):
        one.add(case := {"id": 1, "x": 1})
        list(
            pool.map(
                lambda base: [base.record_outcome(case, 1) for _ in range(count)], (one, other)
            )
        )
        assert len(one.outcomes(case)) == len(other.outcomes(case)) == 2 * count


def test_readers_never_see_half_a_write(tmp_path):
    with cbr.open(tmp_path, PLAIN) as base, ThreadPoolExecutor(3) as pool:

        def write(rounds):
            for x in range(rounds):
                base.add({"id": id, "x": x} for id in range(1500))

        def read():
            while not writing.done():
                result = base.retrieve({"x": 0}, k=1500)
                yield (
                    len(result),
                    len(set(scores(result))),
                    result[0].score == 1 - result[0].case["x"] / 10,
                )

        write(1)
        writing = pool.submit(write, 8)
        seen = set(itertools.chain(*pool.map(lambda _: set(read()), range(2))))
        writing.result()
    assert seen == {(1500, 1, True)}


def test_a_thousand_tenants_stay_under_the_budget_least_recently_used_out_first(tmp_path):
    with cbr.open(tmp_path, TENANTS, memory_budget=100_000) as base:
        base.add({"tenant": t, "id": x, "x": x} for t in range(1000) for x in range(10))
        cache = base._engine.cache
        favourite = cache.view((("0",),))
        for tenant in range(1000):
            for asked in (tenant, 0):
                (match,) = base.retrieve({"tenant": asked, "x": tenant % 10}, k=1)
                assert match.case == {"tenant": asked, "id": tenant % 10, "x": tenant % 10}
            assert 0 < cache.bytes <= 100_000
        assert cache.view((("0",),)) is favourite
        found = base.retrieve({"tenant": cbr.ANY, "x": 3}, k=3)  # Ten thousand cases: streamed.
        assert [(m.id, m.case["tenant"]) for m in found] == [("3", 0), ("3", 1), ("3", 10)]
        assert cache.bytes <= 100_000
