"""What holds for a handle whatever the call."""

import pickle
import random
import signal
import threading

import pytest

import cbr
from cbr.core.locks import LockTable, ScopeLock, Use
from cbr_backends import MemoryBackend
from tests.samples import HYBRID, PLAIN, TENANTS, TOY, memory

A = {"tenant": "a"}


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="there are no timer signals here")
@pytest.mark.parametrize("identity", [[], ["tenant"]])
def test_ctrl_c_at_any_moment_leaves_the_handle_free_for_other_threads(identity):
    base, rng = memory(PLAIN | {"identity": identity}), random.Random(0)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(3000):
            try:
                signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-5, 1e-4))
                while True:
                    base.flush()
            except KeyboardInterrupt:
                pass
    finally:
        signal.signal(signal.SIGALRM, before)
    (other := threading.Thread(target=base.close, daemon=True)).start()
    other.join(10)
    assert not other.is_alive()


def test_a_call_that_waited_for_a_handle_that_was_then_closed_says_so(monkeypatch):
    base = memory(PLAIN, {"x": 1})
    base.warm()
    base.close()
    monkeypatch.setattr(base._store, "lock", lambda *_: ScopeLock(LockTable(), (Use.READ, ())))
    for call in (lambda: base.retrieve({"x": 1}), lambda: base.add({"x": 1}), base.count):
        with pytest.raises(cbr.Unavailable, match="closed"):
            call()


@pytest.mark.parametrize("strategy", ["lexical", "semantic", "hybrid", "cascading"])
def test_what_a_call_returns_can_be_pickled(strategy):
    schema = HYBRID | {"solution": "move", "features": {"x": {"type": "numeric", "measure": "own"}}}
    cases = [A | {"id": at, "x": at, "notes": f"cat w{at}", "move": "go"} for at in range(500)]
    base = memory(schema, cases, measures={"own": lambda x, column: column == x}, **TOY)
    query, keywords = A | {"x": 7}, {"text": "cat", "strategy": strategy}
    for found in (
        base.retrieve(query, **keywords),
        base.recommend(query, **keywords),
        base.compare(query, *cases[-2:], **keywords),
        base.info(),
    ):
        assert pickle.loads(pickle.dumps(found)).to_dict() == found.to_dict()


def test_a_partition_is_warm_once_it_is_loaded_unless_others_may_write():
    base, shared = memory(TENANTS), cbr.open(MemoryBackend(), TENANTS)
    assert not base.is_warm(A)
    for each in (base, shared):
        each.warm(A | {"x": 1})
    assert [base.is_warm(A), base.is_warm({"tenant": "b"}), shared.is_warm(A)] == [
        True,
        False,
        False,
    ]


def test_a_missing_measure_can_wait_until_a_call_scores():
    schema = {"features": {"x": {"type": "numeric", "measure": "own"}}}
    with pytest.raises(cbr.InputError, match="not built in"):
        memory(PLAIN).set_schema(schema)
    base = memory(schema, {"x": 1}, check_measures=False)
    base.set_schema()
    with pytest.raises(cbr.InputError, match="not built in"):
        base.retrieve({"x": 1})
