"""One handle's hold on a backend: its lock, its header, its reads and its writes."""

import atexit
import collections
import contextlib
import functools
import itertools
import os
import threading
import time
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Protocol, TypeVar

import attrs
import msgspec

from cbr.core import budget, records
from cbr.core.backend import (
    Address,
    Backend,
    Key,
    Kind,
    Partition,
    Point,
    Scope,
    Selection,
    scope_of,
    tombstone,
)
from cbr.core.locks import LockTable, OnePartition, ScopeLock, Use
from cbr.errors import Unavailable
from cbr.schema.schema import Schema
from cbr.storage import journal, supersession
from cbr.storage.events import Experience
from cbr.storage.header import Header
from cbr.storage.header_cache import HeaderCache
from cbr.storage.journal import Turn

_T = TypeVar("_T")
Change = tuple[Sequence[Point], _T]
"""The points of a change, with a tombstone for each removal; and what its caller is told.

A tombstone, or a case that is written anew from what was read, has the stamp that was then seen.
"""
EVERY_CASE: tuple[Kind, ...] = ("case", "superseded")
_TRACES: tuple[Kind, ...] = ("tombstone", "journal")
_PATIENCE_SECONDS = 60
_POINT_BYTES = 400
_REPEATS = 4
_WITH_VECTORS, _REMOVALS = 128, 256  # Edge holds the GIL for as long as one call takes.
LATE = 2_000_000
"""A write that lands so many microseconds after its stamp is announced to other handles."""
_HOUR = 3600 * 1_000_000
_LIVES: dict[Kind, int] = {"tombstone": _HOUR, "receipt": 7 * 24 * _HOUR}
"""An hour is far longer than a follower goes without a full comparison."""


def clock() -> int:
    """The stamp of a write: microseconds since 1970."""
    return int(time.time() * 1e6)


def with_outcomes(backend: Backend, scope: Scope, cases: Sequence[Point]) -> list[Point]:
    keys = {case.key for case in cases}
    wanted = Selection(("outcome",), scope, outcomes_of=tuple({case.id for case in cases}))
    found = (point for page in backend.scroll(wanted) for point in page)
    return [*cases, *(point for point in found if point.key in keys)]


def allowed(points: Iterable[Point]) -> Iterator[Point]:
    """Points that a call is about to hold all at once."""
    limit = budget.current()
    for point in points:
        if limit:
            limit.hold(_POINT_BYTES + budget.weight(point.body))
        yield point


class Watcher(Protocol):
    """Holds copies of stored points, and is told of each change that the handle makes."""

    def put(self, points: Sequence[Point]) -> None: ...

    def align(self, partition: Partition, turn: Turn | None) -> None:
        """Take in others' changes up to this turn; or for None, compare every point anew."""

    def aligned(self, partition: Partition, turn: Turn) -> None: ...

    def release(self, partitions: Iterable[Partition]) -> None: ...

    def clear(self) -> None: ...

    def save_snapshots(self) -> None:
        """The handle is about to close."""


_on_disk: "weakref.WeakSet[Store]" = weakref.WeakSet()


@atexit.register
def _rest_all() -> None:
    """So that a program which never closes its base still starts quickly the next time.

    The handles stay usable, for the program's own exit handlers may come later.
    """
    for store in list(_on_disk):
        # A daemon thread may be in the middle of a call.
        if os.getpid() == store._process and store._locks.idle:
            with contextlib.suppress(Unavailable), store.lock(Use.ALONE):
                store._rest()


class Store:
    """Make each call inside `with store.lock(...)`, so that it has its partitions to itself."""

    watcher: Watcher
    """Set by the cache, as it is made."""

    def __init__(self, backend: Backend, schema: Schema | None) -> None:
        self.name = backend.name
        self._backend, self._closed = backend, False
        self._cut_short = self._made_good = 0
        self._doubted: set[Partition] = set()
        self._stamping = threading.Lock()
        self._journaling: AbstractContextManager[object] = (
            contextlib.nullcontext() if backend.shared else threading.RLock()
        )
        """Without rivals, a change is not safe to finish twice. So none may be seen under way."""
        self._header_cache = HeaderCache(backend, schema)
        self.schema = schema._typed_like(self.header.schema) if schema else self.header.schema
        self.header.admit(self.schema)
        self._locks = LockTable() if self.schema.identity else OnePartition()
        self._process = os.getpid()
        self._stamp, self._swept = 0, dict[Partition, int]()
        self._contender = journal.Contender(self._landed)
        if not (backend.snapshot_cache and backend.snapshot_cache.sealed):
            self.finish_changes(())
        self._alone = True
        """Whether no other handle has had this backend at the same time, and written unseen."""
        if backend.snapshot_cache:
            for other in (other for other in list(_on_disk) if other._backend is backend):
                self._alone = other._alone = False
            _on_disk.add(self)

    @property
    def backend(self) -> Backend:
        """Checked at each use, as another thread may close the handle while a call waits."""
        self._need_open()
        if (cut_short := self._cut_short) > self._made_good:
            self.finish_changes(())
            if doubted := set(self._doubted):
                self._announce(self._backend, doubted, again=False)  # It may lack the right.
                self._doubted -= doubted
            self._made_good = cut_short
        return self._backend

    def finish_changes(self, scope: Scope) -> None:
        """Carry out what a writer left in a journal. On a server, a reader may lack the right."""
        with self._journaling:
            for point in journal.unfinished(self._backend, scope):
                with contextlib.suppress(*[Unavailable] * self._backend.shared):
                    self._contender.finish(self._backend, point)

    def _need_open(self) -> None:
        if self._closed:
            raise Unavailable("This case base is closed. Open it again with cbr.open.")

    def _need_usable(self) -> None:
        if os.getpid() != self._process:
            raise Unavailable(
                "This handle was opened before a fork, and cannot be used in the child process. "
                'Open the base after the fork, or start processes with "spawn".'
            )
        self._need_open()

    def lock(self, use: Use = Use.READ, scopes: Collection[Scope] = ()) -> ScopeLock | OnePartition:
        """With no scopes, it only keeps the handle open and its schema as it is."""
        self._need_usable()
        return self._locks.lock(use, scopes)

    def _rest(self) -> None:
        try:
            with contextlib.suppress(Unavailable):  # The next handle can do without.
                if self._alone:
                    self.watcher.save_snapshots()
        finally:
            self.watcher.clear()
            self._backend.close()

    def close(self) -> None:
        if os.getpid() == self._process:
            with self._locks.lock(Use.ALONE, ()):
                try:
                    if not self._closed:
                        self._rest()
                except BaseException:
                    self._backend.close()  # Ctrl-C may have cut short the backend's own clean-up.
                    raise
                finally:
                    self._closed = True
                    _on_disk.discard(self)

    @property
    def header(self) -> Header:
        return self._header_cache.header

    def refresh_header(self) -> Header:
        self._need_open()
        return self._header_cache.refresh()

    def ping(self) -> None:
        """It waits for no other call, not even for one that has the handle to itself."""
        self._need_usable()
        if self._backend.shared:
            self._header_cache.read()

    def set_schema(self, schema: Schema) -> None:
        self._need_open()
        schema = schema._typed_like(self.refresh_header().schema)
        self._header_cache.set_schema(schema)
        self.schema = schema
        self.watcher.clear()

    def settle_type(self, kind: str) -> None:
        """Store whether the solutions are classes or amounts, unless another handle has by now."""
        stored = self.refresh_header().schema
        self.schema = self.schema._typed_like(stored)
        if not self.schema.reuse_settings.type:
            self.schema = attrs.evolve(self.schema, reuse={**self.schema.reuse, "type": kind})
            self._header_cache.set_schema(stored._typed_like(self.schema))
        self.watcher.clear()

    def mark_upgraded(self) -> None:
        self._header_cache.mark_upgraded()

    def note_encoders(self, dimension: int | None, fingerprints: Mapping[str, str]) -> None:
        self._need_open()
        self._header_cache.note_encoders(dimension, fingerprints)

    def _stamped(self, points: Sequence[Point], after: int = 0) -> list[Point]:
        self._need_open()
        with self._stamping:
            first = max(clock(), self._stamp + 1, after + 1)
            self._stamp = first + len(points)
        return [msgspec.structs.replace(x, stamp=first + at) for at, x in enumerate(points)]

    def _doubt(self, partitions: Iterable[Partition]) -> None:
        """Have the next call finish what a failure left, and tell other handles of it."""
        if self._backend.shared:
            self._doubted.update(partitions)
        self._cut_short += 1

    @contextlib.contextmanager
    def _changing(self, points: Sequence[Point]) -> Iterator[Backend]:
        backend = self.backend
        try:
            yield backend
        except BaseException:
            self.watcher.release(partitions := {point.partition for point in points})
            self._doubt(partitions)  # Some of it may have been applied.
            raise

    def _put(self, backend: Backend, points: Sequence[Point]) -> list[Point]:
        """Stamp points and write them, outside any journal.

        A node that was paused carries out the requests that it held, long after they were sent to
        another. So with replicas a write replaces older points alone, and is repeated if overtaken.
        """
        if not backend.replicated:
            backend.write(stamped := self._stamped(points))
            return stamped
        latest = backend.latest(addresses := [point.address for point in points])
        for _ in range(_REPEATS):
            stamped = self._stamped(points, latest)
            backend.replace(stamped, range(stamped[0].stamp))
            if (latest := backend.latest(addresses)) <= stamped[-1].stamp:
                break
        return stamped

    def _announce(
        self, backend: Backend, partitions: Collection[Partition], again: bool = True
    ) -> None:
        """Have other handles compare these partitions anew. The write that it is about stands."""
        try:
            for _ in range(_REPEATS):
                started = clock()
                self._put(backend, [Point("tombstone", each, "") for each in partitions])
                if clock() - started < LATE:
                    return
        except Unavailable:
            if again:
                self._doubt(partitions)

    def _landed(self, backend: Backend, points: Sequence[Point]) -> None:
        """Other handles look at recent stamps alone, and retries may have made these old."""
        if backend.shared and points and clock() - points[0].stamp > LATE:
            self._announce(backend, {point.partition for point in points})

    def write(self, points: Sequence[Point]) -> None:
        step = _WITH_VECTORS if any(point.vectors for point in points) else len(points) or 1
        for part in (points[at : at + step] for at in range(0, len(points), step)):
            with self._changing(part) as backend:
                self.watcher.put(stamped := self._put(backend, part))
            self._landed(backend, stamped)

    def restore(self, points: Sequence[Point]) -> None:
        """Write points with the stamps that they have, before anything is cached."""
        self._stamp = max([self._stamp, *(point.stamp for point in points)])
        self.backend.write(points)

    def change(self, partition: Partition, prepare: Callable[[], Change[_T]]) -> _T:
        """Make a change whole or not at all. If another handle's comes first, plan it again."""
        if self.backend.shared:
            return self._contend(partition, prepare)
        points, answer = prepare()
        if points:
            stamped = self._stamped(points)
            with self._changing(points) as backend:
                with self._journaling:
                    journal.write_alone(backend, stamped)
                self.watcher.put(stamped)
            if points[-1].kind == "receipt":
                self._sweep(partition)
        return answer

    def _contend(self, partition: Partition, prepare: Callable[[], Change[_T]]) -> _T:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for tries in itertools.count():
            head, started = self._contender.head(self.backend, partition), time.monotonic()
            if started > deadline:
                break
            self.watcher.align(partition, head.turn)
            points, answer = prepare()
            if self._commit(head, points):
                return answer
            if tries:
                self._contender.plead(self.backend, partition, time.monotonic() - started)
        raise Unavailable(
            f"Other handles kept changing the partition for {_PATIENCE_SECONDS} seconds, and this "
            "change was not made. Try again, or spread the writers over more partitions."
        )

    def _commit(self, head: journal.Head, points: Sequence[Point]) -> bool:
        if not points:  # Even "there is no such case" may rest on half of another's change.
            return self._contender.head(self.backend, head.partition).turn == head.turn
        held = {x.address: x.stamp for x in self.backend.fetch([x.address for x in points])}
        read = (x for x in points if x.was or (x.stamp and x.address.kind == "case"))
        if any(held.get(x.address) != x.stamp for x in read):
            self.watcher.align(head.partition, None)  # `add` writes past the journal.
            return False
        stamped = self._stamped(points, max([head.stamp, *held.values()]))
        with self._changing(points) as backend:
            if (turn := self._contender.commit(backend, head, stamped)) is None:
                return False
            self.watcher.put(stamped)
            self.watcher.aligned(head.partition, turn)
        if any(point.was or point.kind == "receipt" for point in points):
            self._sweep(head.partition)
        return True

    def point(self, key: Key) -> Point | None:
        """A case as it is stored, be it in use or superseded."""
        return next(iter(self.backend.fetch([Address("case", *key)])), None)

    def whole(self, partition: Partition, ids: Sequence[str]) -> list[Point]:
        """The points of those cases that are stored, with their outcomes."""
        found = self.backend.fetch([Address("case", partition, id) for id in ids])
        return with_outcomes(self.backend, scope_of(partition), found) if found else []

    def get(self, key: Key) -> records.Record | None:
        return None if (found := self.point(key)) is None else supersession.split(found)[0]

    def experience(self, key: Key) -> Experience:
        wanted = Selection(("outcome",), scope_of(key[0]), outcomes_of=(key[1],))
        return Experience.of(point for page in self.backend.scroll(wanted) for point in page)

    def pages(
        self, scope: Scope, *, bodies: bool = True, kinds: tuple[Kind, ...] = ("case",)
    ) -> Iterator[list[Point]]:
        if () in scope:
            return iter(())
        return self.backend.scroll(Selection(kinds, scope), bodies=bodies)

    def count(self, scope: Scope = (), kind: Kind = "case") -> int:
        return 0 if () in scope else self.backend.count(Selection((kind,), scope))

    def turns(self, scope: Scope) -> dict[Partition, int]:
        """How far each journal has come. Equal before and after a read, they show it whole."""
        if () in scope or not self.backend.shared:
            return {}
        self.finish_changes(scope)
        pages = self.backend.scroll(Selection(("journal",), scope), bodies=False)
        return {x.partition: abs(x.stamp) for page in pages for x in page if not x.id}

    def _bury(self, points: Sequence[Point]) -> None:
        """Remove points through the journal. At a free address, a held-up write would come back."""
        by_partition = collections.defaultdict(list)
        for point in points:
            by_partition[point.partition].append(point.address)

        def prepare(addresses: list[Address]) -> Change[None]:
            return [tombstone(x.address, x.stamp) for x in self.backend.fetch(addresses)], None

        for partition, addresses in by_partition.items():
            self.change(partition, functools.partial(prepare, addresses))

    def _remove(self, points: Sequence[Point]) -> None:
        for part in (points[at : at + _REMOVALS] for at in range(0, len(points), _REMOVALS)):
            with self._changing(part) as backend:
                backend.remove([point.address for point in part])

    def drop(self, scope: Scope) -> int:
        if () in scope:
            return 0
        self.finish_changes(scope)
        count, partitions, replicated = 0, set(), self.backend.replicated
        # Outcomes go first: a drop that is cut short must leave none without their case.
        kinds: tuple[Kind, ...] = ("receipt", "outcome", *EVERY_CASE)
        for kind in kinds if replicated else (*kinds, *_TRACES):
            for page in self.backend.scroll(Selection((kind,), scope), bodies=False):
                self.watcher.release(fresh := {point.partition for point in page})
                (self._bury if replicated else self._remove)(page)
                partitions |= fresh
                count += len(page) * (kind in EVERY_CASE)
        if replicated:
            self._expire("tombstone", ())  # No later change may come to those of earlier drops.
        elif self.backend.shared and partitions:
            self._announce(self.backend, partitions)
        return count

    def _expire(self, kind: Kind, scope: Scope) -> None:
        """The change before it was made, so a failure here is no news."""
        expired = Selection((kind,), scope, before=clock() - _LIVES[kind])
        with contextlib.suppress(Unavailable):
            if self.backend.count(expired):
                self.backend.discard(expired)

    def _sweep(self, partition: Partition) -> None:
        if (now := clock()) - self._swept.get(partition, 0) > _HOUR // 10:
            self._swept[partition] = now
            for kind in _LIVES:
                self._expire(kind, scope_of(partition))
