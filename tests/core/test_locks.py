"""Threads on one handle: calls on different partitions do not wait for each other."""

import contextlib
import functools
import io
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import cbr
from cbr.core.locks import Use
from tests.backends.real import until
from tests.retention.player import SCHEMA, Log, record, stored
from tests.samples import ids, memory

A, B, EVERY = {"tenant": "a"}, {"tenant": "b"}, {"tenant": cbr.ANY}
OWN = {
    "identity": ["tenant"],
    "solution": "move",
    "features": {"x": {"type": "numeric", "measure": "own"}},
}
STALLS = 99


class Stall:
    """A measure that holds up whoever asks for STALLS."""

    def __init__(self):
        self.entered, self.released = threading.Event(), threading.Event()

    def __call__(self, query, column):
        if query == STALLS:
            self.entered.set()
            assert self.released.wait(60)
        return column == query

    @contextlib.contextmanager
    def during(self, call):
        with ThreadPoolExecutor(12) as pool:
            stalled = pool.submit(call)
            try:
                assert self.entered.wait(60)
                yield pool
            finally:
                self.released.set()
        stalled.result()


@pytest.fixture
def stall():
    return Stall()


@pytest.fixture
def base(make, stall):
    return make(OWN, [x | {"id": 1, "x": 1, "move": "go"} for x in (A, B)], measures={"own": stall})


def stalled_write(base):
    return lambda: base.retain(A | {"id": "new", "x": STALLS, "move": "go"}, threshold=0.9)


def whole_life(base):
    key = base.retain(B | {"x": 2, "move": "go"}, capacity=5, event_id="e")
    base.record_outcome(key, 1)
    base.add(B | {"id": 3, "x": 3})
    base.export(io.BytesIO(), B)
    base.ping()
    base.flush()
    return base.recommend(B | {"x": 2}).solution, base.delete(key), base.count(B), base.drop(B)


def test_one_partitions_call_holds_up_no_other(base, stall):
    with stall.during(stalled_write(base)) as pool:
        assert pool.submit(whole_life, base).result(30) == ("go", True, 2, 2)


def test_calls_on_all_partitions_wait_their_turn_and_pass_no_delay_on(base, stall):
    with stall.during(stalled_write(base)) as pool:
        calls = (base.cases, lambda: base.retrieve(A | {"x": STALLS}, k=1), base.set_schema)
        listed, found, _ = waiting = [pool.submit(call) for call in calls]
        pool.submit(whole_life, base).result(30)
        assert not any(each.done() for each in waiting)
    assert ([x["id"] for x in listed.result()], ids(found.result())) == ([1, "new"], ["new"])


def test_calls_that_waited_together_for_a_schema_do_not_then_wait_for_each_other(base, stall):
    with ThreadPoolExecutor(2) as pool:
        try:
            with base._store.lock(Use.ALONE):
                jobs = []
                for call in (stalled_write(base), lambda: base.retrieve(B | {"x": 1})):
                    jobs.append(pool.submit(call))
                    until(
                        lambda: sum(bool(x._awaits) for x in base._store._locks.live) == len(jobs)
                    )
            assert ids(jobs[1].result(30)) == ["1"]
        finally:
            stall.released.set()


def test_a_slow_first_pass_over_one_partition_holds_up_no_other(stall):
    base = memory(
        OWN, [x | {"x": at} for x in (A, B) for at in range(4000)], measures={"own": stall}
    )
    with stall.during(lambda: base.retrieve(A | {"x": STALLS})) as pool:
        assert pool.submit(base.retrieve, B | {"x": 1}).result(30)[0].score == 1


def test_a_query_of_all_partitions_holds_up_writes_alone(base, stall):
    with stall.during(lambda: base.retrieve(EVERY | {"x": STALLS})) as pool:
        adding = pool.submit(base.add, B | {"id": 2, "x": 1})
        assert ids(pool.submit(base.retrieve, A | {"x": 1}).result(30)) == ["1"]
        assert not adding.done()
    assert len(base.retrieve(EVERY | {"x": 1})) == 3


def test_two_adapters_that_ask_for_each_others_partition_do_not_hang():
    both = threading.Barrier(2)

    def ask_the_other(query, advice):
        both.wait(30)
        return base.retrieve({"tenant": "ba"[query["tenant"] == "b"], "x": 1})[0].case["tenant"]

    schema = SCHEMA | {"identity": ["tenant"], "reuse": {"adapt": "ask"}}
    cases = [each | {"x": 1, "move": "go"} for each in (A, B)]
    base, found = memory(schema, cases, adapters={"ask": ask_the_other}), {}

    def ask(tenant):
        found[tenant] = base.recommend({"tenant": tenant, "x": 1}).solution

    threads = [threading.Thread(target=ask, args=[x], daemon=True) for x in "ab"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(30)
    assert found == {"a": "b", "b": "a"}


@pytest.mark.parametrize("budget", [1 << 30, 30_000])
@pytest.mark.parametrize("place", [":memory:", "folder"])
@pytest.mark.slow
def test_threads_on_shared_and_separate_partitions_lose_nothing(place, budget, tmp_path, request):
    request.addfinalizer(functools.partial(sys.setswitchinterval, sys.getswitchinterval()))
    sys.setswitchinterval(1e-5)
    schema = SCHEMA | {"identity": ["tenant"]}
    with cbr.open(tmp_path if place == "folder" else place, schema, memory_budget=budget) as base:

        def play(seed):
            log, rng = Log(), random.Random(seed)
            for step in map(record, range(seed * 1000, seed * 1000 + 60)):
                key = base.retain(step | {"tenant": rng.choice("abcd")}, capacity=6)
                base.record_outcome(key, 0.5)
                log.note(step)
                log.rate(step["move"], 0.5)
                base.retrieve(rng.choice([EVERY, {"tenant": ["a", "b"]}, A]) | {"x": 1})
            return log

        with ThreadPoolExecutor(5) as pool:
            log = Log(sum(pool.map(play, range(5)), Log()))
        assert stored(base, EVERY) == log
        assert len(base.retrieve(EVERY | {"x": 1}, k=99)) == len(base) == 24
