"""One handle's access to a backend: its locks, its header, its reads and its writes."""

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
from cbr.errors import InputError, NotFound, Unavailable
from cbr.schema.schema import Schema
from cbr.storage import journal, supersession
from cbr.storage.header import Header
from cbr.storage.header_cache import HeaderCache
from cbr.storage.journal import Turn

_T = TypeVar("_T")
Change = tuple[Sequence[Point], _T]
"""The points of a change, with a tombstone for each removal; and what its caller is told.

A point that rests on what was read has the stamp that was then seen, and a new page of a history
has 0. A case without a body is not written: the change only depends on its stamp.
"""
EVERY_CASE: tuple[Kind, ...] = ("case", "superseded")
LOG: tuple[Kind, ...] = ("evidence", "decision")
_TRACES: tuple[Kind, ...] = ("tombstone", "journal")
_PATIENCE_SECONDS = 60
_POINT_BYTES = 400
_REPEATS = 4
# The most points in one call to the backend. Edge holds the GIL for as long as a call takes.
_VECTOR_BATCH, _REMOVAL_BATCH = 128, 256
LATE = 2_000_000
"""A write that lands so many microseconds after its stamp is announced to other handles."""
_HOUR = 3600 * 1_000_000
WEEK = 7 * 24 * _HOUR
_LIFETIMES: dict[Kind, int] = {"tombstone": _HOUR, "receipt": WEEK}
"""An hour is far longer than a follower goes without a full comparison."""


def clock() -> int:
    """The stamp of a write: microseconds since 1970."""
    return int(time.time() * 1e6)


def with_outcomes(backend: Backend, scope: Scope, cases: Sequence[Point]) -> list[Point]:
    keys = {case.key for case in cases}
    wanted = Selection(("outcome",), scope, outcomes_of=tuple({case.id for case in cases}))
    outcomes = (point for page in backend.scroll(wanted) for point in page)
    return [*cases, *(point for point in outcomes if point.key in keys)]


def within_budget(points: Iterable[Point]) -> Iterator[Point]:
    """Pass on points that a call is about to hold all at once, charging them to its budget."""
    limit = budget.current()
    for point in points:
        if limit:
            limit.hold(_POINT_BYTES + budget.weight(point.body))
        yield point


class Outdated(Exception):
    """From the `prepare` of a change: another handle has removed a case that a table still has."""


class Watcher(Protocol):
    """Holds copies of stored points, and is told of each change that the handle makes."""

    def put(self, points: Sequence[Point]) -> None: ...

    def align(self, partition: Partition, turn: Turn | None) -> None:
        """Take in others' changes up to this turn; or for None, compare every point anew."""

    def aligned(self, partition: Partition, turn: Turn) -> None:
        """The handle's own change has brought the partition's journal to this turn."""

    def release(self, partitions: Iterable[Partition]) -> None: ...

    def clear(self) -> None: ...

    def save_snapshots(self) -> None:
        """The handle is about to close."""


_on_disk: "weakref.WeakSet[Store]" = weakref.WeakSet()


@atexit.register
def _shut_down_all() -> None:
    """Save snapshots at exit, so that a program which never closes its base still starts quickly.

    The handles stay usable, for the program's own exit handlers may come later.
    """
    for store in list(_on_disk):
        # A daemon thread may be in the middle of a call.
        if os.getpid() == store._process and store._locks.idle:
            with contextlib.suppress(Unavailable), store.lock(Use.ALONE):
                store._shut_down()


class Store:
    """Make each call inside `with store.lock(...)`, so that it has its partitions to itself."""

    watcher: Watcher
    """Set by the cache, as it is made."""

    def __init__(self, backend: Backend, schema: Schema | None) -> None:
        self.name = backend.name
        self._backend = backend
        self._closed = False
        self._failures = 0
        """How many writes were cut short. The next use of the backend recovers from them."""
        self._failures_recovered = 0
        self._unannounced: set[Partition] = set()
        """The partitions of failed writes that other handles have yet to be told of."""
        self._stamping = threading.Lock()
        self._journaling: AbstractContextManager[object] = (
            contextlib.nullcontext() if backend.shared else threading.RLock()
        )
        """On an unshared backend, finishing a change twice is unsafe, so none is seen under way."""
        self._header_cache = HeaderCache(backend, schema)
        self.schema = schema._typed_like(self.header.schema) if schema else self.header.schema
        self.header.admit(self.schema)
        self._locks = LockTable() if self.schema.identity else OnePartition()
        self._process = os.getpid()
        self._stamp = 0
        self._last_swept: dict[Partition, int] = {}
        self._contender = journal.Contender(self._landed)
        if not (backend.snapshot_cache and backend.snapshot_cache.sealed):
            self.finish_changes(())
        self._alone = True
        """Whether no other handle has had this backend at the same time, and written unseen."""
        if backend.snapshot_cache:
            for other in list(_on_disk):
                if other._backend is backend:
                    self._alone = other._alone = False
            _on_disk.add(self)

    @property
    def backend(self) -> Backend:
        """Checked at each use, as another thread may close the handle while a call waits."""
        self._need_open()
        if self._failures > self._failures_recovered:
            self._recover()
        return self._backend

    def _recover(self) -> None:
        """Finish the changes that failed writes left, and tell other handles of those writes."""
        failures = self._failures  # One that happens meanwhile needs another recovery.
        self.finish_changes(())
        if partitions := set(self._unannounced):
            # No retry, for this handle may lack the right to write.
            self._announce(self._backend, partitions, again=False)
            self._unannounced -= partitions
        self._failures_recovered = failures

    def finish_changes(self, scope: Scope) -> None:
        """Carry out what a writer left in a journal. On a server, a reader may lack the right."""
        with self._journaling:
            for point in journal.unfinished(self._backend, scope):
                try:
                    self._contender.finish(self._backend, point)
                except Unavailable:
                    if not self._backend.shared:
                        raise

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

    def _shut_down(self) -> None:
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
                        self._shut_down()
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
        """Raise if the base cannot be used. It takes no lock, so it waits for no other call."""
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
        """Store whether the solutions are classes or numbers, unless another handle already has."""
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

    def stamp(self) -> int:
        """A stamp for an event, later than any that this handle has given."""
        with self._stamping:
            self._stamp = max(clock(), self._stamp + 1)
            return self._stamp

    def _stamped(self, points: Sequence[Point], after: int = 0) -> list[Point]:
        """The points with consecutive new stamps, all later than `after`."""
        self._need_open()
        with self._stamping:
            first = max(clock(), self._stamp + 1, after + 1)
            self._stamp = first + len(points)
        return [msgspec.structs.replace(point, stamp=first + at) for at, point in enumerate(points)]

    def _note_failure(self, partitions: Iterable[Partition]) -> None:
        """Have the next call finish what a failure left, and tell other handles of it."""
        if self._backend.shared:
            self._unannounced.update(partitions)
        self._failures += 1

    @contextlib.contextmanager
    def _changing(self, points: Sequence[Point]) -> Iterator[Backend]:
        backend = self.backend
        try:
            yield backend
        except BaseException:
            partitions = {point.partition for point in points}
            self.watcher.release(partitions)
            self._note_failure(partitions)  # Some of it may have been applied.
            raise

    def _put(self, backend: Backend, points: Sequence[Point]) -> list[Point]:
        """Stamp points and write them, outside any journal.

        A node that was paused carries out the requests that it held, long after they were sent to
        another. So with replicas a write replaces older points alone, and is repeated if overtaken.
        """
        if not backend.replicated:
            stamped = self._stamped(points)
            backend.write(stamped)
            return stamped
        addresses = [point.address for point in points]
        latest = backend.latest(addresses)
        for _ in range(_REPEATS):
            stamped = self._stamped(points, latest)
            backend.replace(stamped, range(stamped[0].stamp))
            latest = backend.latest(addresses)
            if latest <= stamped[-1].stamp:
                break
        return stamped

    def _announce(
        self, backend: Backend, partitions: Collection[Partition], again: bool = True
    ) -> None:
        """Have other handles compare these partitions anew.

        A failure here does not fail the announced write. With `again`, the next call retries.
        """
        try:
            for _ in range(_REPEATS):
                started = clock()
                self._put(backend, [Point("tombstone", each, "") for each in partitions])
                if clock() - started < LATE:
                    return
        except Unavailable:
            if again:
                self._note_failure(partitions)

    def _landed(self, backend: Backend, points: Sequence[Point]) -> None:
        """Announce a write that landed late, for other handles look only at recent stamps."""
        if backend.shared and points and clock() - points[0].stamp > LATE:
            self._announce(backend, {point.partition for point in points})

    def write(self, points: Sequence[Point]) -> None:
        step = _VECTOR_BATCH if any(point.vectors for point in points) else len(points) or 1
        for start in range(0, len(points), step):
            part = points[start : start + step]
            with self._changing(part) as backend:
                stamped = self._put(backend, part)
                self.watcher.put(stamped)
            self._landed(backend, stamped)

    def restore(self, points: Sequence[Point]) -> None:
        """Write points with the stamps that they have, before anything is cached."""
        self._stamp = max([self._stamp, *(point.stamp for point in points)])
        self.backend.write(points)

    def change(self, partition: Partition, prepare: Callable[[], Change[_T]]) -> _T:
        """Make a change whole or not at all. If another handle's comes first, prepare it again."""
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
        if likely := self._contender.likely_head(partition):
            # This saves a request: the journal is read later, with the points that are to change.
            self.watcher.align(partition, likely.turn)
            try:
                points, answer = prepare()
            except (InputError, NotFound, Outdated):
                pass  # That may rest on what is out of date.
            else:
                if self._commit(likely, points, unread=True):
                    return answer
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for tries in itertools.count():
            head = self._contender.head(self.backend, partition)
            started = time.monotonic()
            if started > deadline:
                break
            self.watcher.align(partition, head.turn)
            try:
                points, answer = prepare()
            except Outdated:
                self.watcher.align(partition, None)
                continue
            if self._commit(head, points):
                return answer
            if tries:
                self._contender.request_pause(self.backend, partition, time.monotonic() - started)
        raise Unavailable(
            f"Other handles kept changing the partition for {_PATIENCE_SECONDS} seconds, and this "
            "change was not made. Try again, or spread the writers over more partitions."
        )

    def _commit(self, head: journal.Head, points: Sequence[Point], *, unread: bool = False) -> bool:
        """Try to make a change on top of `head`. False if it must be prepared again."""
        if not points:  # Even "there is no such case" may rest on half of another's change.
            return self._contender.head(self.backend, head.partition).turn == head.turn
        also = journal.addresses(head.partition) if unread else []
        stored = self.backend.fetch([*(point.address for point in points), *also])
        if unread and not self._contender.bears_out(head, stored):
            return False
        stamps = {point.address: point.stamp for point in stored}
        # These carry the stamp that `prepare` read, which must still be the stored one.
        read = (x for x in points if x.stamp or x.kind in ("outcome", "decision"))
        if any(stamps.get(point.address, 0) != point.stamp for point in read):
            self.watcher.align(head.partition, None)  # `add` bypasses the journal.
            return False
        points = [point for point in points if point.body or point.was]
        stamped = self._stamped(points, max([head.stamp, *stamps.values()]))
        with self._changing(points) as backend:
            if (turn := self._contender.commit(backend, head, stamped)) is None:
                return False
            self.watcher.put(stamped)
            self.watcher.aligned(head.partition, turn)
        if any(point.was for point in points):
            self._sweep(head.partition)
        return True

    def point(self, key: Key) -> Point | None:
        """A case as it is stored, whether in use or superseded."""
        return next(iter(self.backend.fetch([Address("case", *key)])), None)

    def whole(self, partition: Partition, ids: Sequence[str]) -> list[Point]:
        """The points of those cases that are stored, with their outcomes."""
        cases = self.backend.fetch([Address("case", partition, id) for id in ids])
        return with_outcomes(self.backend, scope_of(partition), cases) if cases else []

    def get(self, key: Key) -> records.Record | None:
        point = self.point(key)
        return None if point is None else supersession.split(point)[0]

    def pages(
        self,
        scope: Scope,
        *,
        bodies: bool = True,
        kinds: tuple[Kind, ...] = ("case",),
        limit: int | None = None,
    ) -> Iterator[list[Point]]:
        if () in scope:
            return iter(())
        return self.backend.scroll(Selection(kinds, scope), bodies=bodies, limit=limit)

    def case_pages(self, *, vectors: bool, scope: Scope = ()) -> Iterator[list[Point]]:
        """Every case, in use or superseded. A scroll gives no vectors, so those take a fetch."""
        for page in self.pages(scope, bodies=not vectors, kinds=EVERY_CASE):
            yield self.backend.fetch([x.address for x in page], vectors=True) if vectors else page

    def count(self, scope: Scope = (), kind: Kind = "case") -> int:
        return 0 if () in scope else self.backend.count(Selection((kind,), scope))

    def has_any(self, scope: Scope, kind: Kind) -> bool:
        return any(self.pages(scope, bodies=False, kinds=(kind,), limit=1))

    def turns(self, scope: Scope) -> dict[Partition, int]:
        """How far each journal has come. If it is equal after a read, the read saw no change."""
        if () in scope or not self.backend.shared:
            return {}
        self.finish_changes(scope)
        pages = self.backend.scroll(Selection(("journal",), scope), bodies=False)
        return {
            point.partition: abs(point.stamp) for page in pages for point in page if not point.id
        }

    def _remove_by_journal(self, points: Sequence[Point]) -> None:
        """Leave tombstones in the points' places, or a delayed write could bring them back."""
        by_partition = collections.defaultdict(list)
        for point in points:
            by_partition[point.partition].append(point.address)

        def prepare(addresses: list[Address]) -> Change[None]:
            return [tombstone(x.address, x.stamp) for x in self.backend.fetch(addresses)], None

        for partition, addresses in by_partition.items():
            self.change(partition, functools.partial(prepare, addresses))

    def _remove(self, points: Sequence[Point]) -> None:
        for start in range(0, len(points), _REMOVAL_BATCH):
            part = points[start : start + _REMOVAL_BATCH]
            with self._changing(part) as backend:
                backend.remove([point.address for point in part])

    def drop(self, scope: Scope) -> int:
        if () in scope:
            return 0
        self.finish_changes(scope)
        replicated = self.backend.replicated
        remove = self._remove_by_journal if replicated else self._remove
        # Outcomes go first: a drop that is cut short must leave none without their case.
        kinds: tuple[Kind, ...] = (*LOG, "receipt", "outcome", *EVERY_CASE)
        if not replicated:
            kinds += _TRACES
        count = 0
        partitions: set[Partition] = set()
        for kind in kinds:
            for page in self.backend.scroll(Selection((kind,), scope), bodies=False):
                in_page = {point.partition for point in page}
                self.watcher.release(in_page)
                remove(page)
                partitions |= in_page
                if kind in EVERY_CASE:
                    count += len(page)
        if replicated:
            # Partitions that were dropped earlier may never get a change that sweeps them.
            self._expire("tombstone", ())
        elif self.backend.shared and partitions:
            self._announce(self.backend, partitions)
        return count

    def _expire(self, kind: Kind, scope: Scope) -> None:
        """Discard old points of a kind. The caller's change is made, so a failure is ignored."""
        expired = Selection((kind,), scope, before=clock() - _LIFETIMES[kind])
        with contextlib.suppress(Unavailable):
            if self.backend.count(expired):
                self.backend.discard(expired)

    def _sweep(self, partition: Partition) -> None:
        now = clock()
        if now - self._last_swept.get(partition, 0) > _HOUR // 10:
            self._last_swept[partition] = now
            for kind in _LIFETIMES:
                self._expire(kind, scope_of(partition))
