"""Writers and a reader on one base while it suffers faults, and what must hold of all they saw."""

import collections
import contextlib
import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import cbr
from tests.backends.real import until

SCHEMA = {
    "identity": ["tenant"],
    "solution": "move",
    "outcome": "won",
    "features": {"x": {"type": "numeric", "range": [0, 100]}},
}
TENANTS, CONDENSING = ("a", "b"), "c"
STALENESS = 0.5
_MOVES = ("rush", "turtle")


def _loaded(base, tenant):
    return base.retrieve({"tenant": tenant, "x": 0}, k=100_000)


class History:
    """`opened(number, **keywords)` gives a new handle on the base."""

    def __init__(self, opened, seed, writers=4, stock=30):
        self._opened, self._seed = opened, seed
        self._mutex, self._stop = threading.Lock(), threading.Event()
        self.handles = [opened(at, max_staleness=STALENESS) for at in range(writers)]
        self.versions = {(t, f"stock-{at}"): 0 for t in TENANTS for at in range(stock)}
        self.retained, self.won = collections.Counter(), collections.Counter()
        self.outcomes = {tenant: set() for tenant in TENANTS}
        self.done, self.refused = [0] * (writers + 1), 0
        """The calls that each writer has had answered, and last, the reader's loads."""
        self.longest = 0
        self.handles[0].add(self._case(*key, 0) for key in self.versions)
        for base, tenant in itertools.product(self.handles, (*TENANTS, CONDENSING)):
            base.warm({"tenant": tenant})

    @staticmethod
    def _case(tenant, id, version):
        return {"tenant": tenant, "owner": tenant, "id": id, "x": 100, "version": version}

    def _insist(self, call, *values, **keywords):
        """As a client would: a call that fails is made again, under the same ids."""
        started = time.monotonic()
        while True:
            try:
                answer = call(*values, **keywords)
            except cbr.Unavailable:
                self.refused += 1
                if time.monotonic() - started > 180:
                    raise
            else:
                self.longest = max(self.longest, time.monotonic() - started)
                return answer

    def _step(self, base, rng, number, name):
        tenant = rng.choice(TENANTS)
        kind = rng.choice(["add", "retain", "condense", "game", "outcome"])
        if kind == "add":
            key = tenant, f"{number}-{rng.randrange(self.done[number] // 8 + 1)}"
            version = self.versions.get(key, 0) + 1
            self._insist(base.add, self._case(*key, version))
            with self._mutex:
                self.versions[key] = version
        elif kind == "outcome":
            self._insist(base.record_outcome, {"tenant": tenant, "id": "stock-0"}, 1, event_id=name)
            self.outcomes[tenant].add(name)
        else:
            tenant, places = (CONDENSING, 90) if kind == "condense" else (tenant, 4)
            steps = [
                {"tenant": tenant, "owner": tenant, "x": rng.randrange(places) * 90 / places}
                | {"move": rng.choice(_MOVES), "won": rng.randrange(2)}
                for _ in range(1 + (kind == "game"))
            ]
            if kind == "game":
                self._insist(base.retain_episode, steps, discount=0, event_id=name)
            else:
                self._insist(
                    base.retain, steps[0], capacity=4 if kind == "condense" else None, event_id=name
                )
            with self._mutex:
                for step in steps:
                    self.retained[tenant, step["move"]] += 1
                    self.won[tenant, step["move"]] += step["won"]

    def _write(self, number):
        rng = random.Random(f"{self._seed}/{number}")
        while not self._stop.is_set():
            self._step(self.handles[number], rng, number, f"{number}/{self.done[number]}")
            self.done[number] += 1

    def _load_once(self, number, tenant):
        with self._mutex:
            versions, retained = self.versions.copy(), self.retained.copy()
        with self._opened(number) as base:
            found = _loaded(base, tenant)
        assert {match.case["owner"] for match in found} == {tenant}, "a tenant was crossed"
        seen = {match.id: match.case.get("version") for match in found}
        short = [
            key for key, x in versions.items() if key[0] == tenant and seen.get(key[1], -1) < x
        ]
        assert not short, "a load lacked what had been written"
        for move in _MOVES:
            counted = sum(match.count for match in found if match.case.get("move") == move)
            assert counted >= retained[tenant, move], "a load lacked what had been retained"

    def _read(self):
        while not self._stop.is_set():
            self._insist(self._load_once, self.done[-1], TENANTS[self.done[-1] % 2])
            self.done[-1] += 1
            time.sleep(0.1)

    @contextlib.contextmanager
    def running(self):
        with ThreadPoolExecutor(len(self.done)) as pool:
            self._jobs = [pool.submit(self._write, at) for at in range(len(self.handles))]
            self._jobs.append(pool.submit(self._read))
            try:
                yield
            finally:
                self._stop.set()
        for job in self._jobs:
            job.result()

    def go_on(self, calls=2):
        """Wait until each writer, and the reader, has begun and ended another call."""
        wanted = [done + calls for done in self.done]

        def all_went_on():
            for job in (job for job in self._jobs if job.done()):
                job.result()
            return all(done >= each for done, each in zip(self.done, wanted, strict=True))

        until(all_went_on)

    def check_stored(self, base):
        cases, retained, won = base.cases(), collections.Counter(), collections.Counter()
        assert all(case["owner"] == case["tenant"] for case in cases)
        versions = {(x["tenant"], x["id"]): x["version"] for x in cases if "version" in x}
        assert versions == self.versions
        for tenant in TENANTS:
            listed = base.outcomes({"tenant": tenant, "id": "stock-0"})
            assert sorted(each["event_id"] for each in listed) == sorted(self.outcomes[tenant])
        for tenant in (*TENANTS, CONDENSING):
            for match in (match for match in _loaded(base, tenant) if "move" in match.case):
                rewards = [each["reward"] for each in base.outcomes(match.case)]
                assert len(rewards) == match.count
                retained[tenant, match.case["move"]] += match.count
                won[tenant, match.case["move"]] += round(sum(rewards))
        assert (retained, +won) == (self.retained, +self.won)

    def check(self):
        """Call it once the writers have stopped, and the faults have healed."""
        time.sleep(STALENESS)
        with self._opened(0) as fresh:
            for tenant in (*TENANTS, CONDENSING):
                views = [
                    [(match.case, match.count) for match in _loaded(base, tenant)]
                    for base in (*self.handles, fresh)
                ]
                assert views == views[-1:] * len(views), "the handles differ"
            self.check_stored(fresh)
        for base in self.handles:
            base.close()
