"""The tables that a handle holds, under its memory budget."""

import collections
import contextlib
import threading
from collections.abc import Iterable, Iterator, Sequence

import attrs

from cbr.core.backend import (
    Backend,
    Partition,
    Point,
    Scope,
    Selection,
    SnapshotCache,
    covers,
    scope_of,
    sole_partition,
)
from cbr.index import snapshots
from cbr.index.follower import Follower
from cbr.index.table import Table
from cbr.schema.schema import Schema
from cbr.storage.journal import Turn
from cbr.storage.store import EVERY_CASE, Store, with_outcomes

SNAPSHOT_FROM = 1000
"""Fewer cases load from the record in less time than the record takes to open."""
_MOST_READ_BACK = 250_000  # A larger partition gets its copy from its first query.


@attrs.frozen
class Stream:
    """A scope that is larger than the budget: a table for each page, read anew on each pass."""

    backend: Backend
    schema: Schema
    scope: Scope

    def __iter__(self) -> Iterator[Table]:
        for page in self.backend.scroll(Selection(EVERY_CASE, self.scope)):
            yield Table.of(self.schema, with_outcomes(self.backend, self.scope, page))


View = Table | Stream


def tables(view: View) -> Iterable[Table]:
    return (view,) if isinstance(view, Table) else view


@attrs.define
class _Held:
    table: Table
    follower: Follower | None
    bytes: int = 0
    width: int = 0


class Cache:
    """A table is its claimant's to use. The list of tables is every thread's, under a mutex."""

    def __init__(self, store: Store, budget: int, staleness: float) -> None:
        store.watcher = self
        self.bytes = 0
        self._store, self._budget, self._staleness = store, budget, staleness
        self._held: collections.OrderedDict[Scope, _Held] = collections.OrderedDict()
        self._wide: set[Scope] = set()  # Those held that span several partitions.
        self._too_large: dict[Scope, int] = {}  # The count of points that passed the budget.
        self._steady: dict[Scope, bool] = {}  # Whether it is held whole.
        self._mutex = threading.RLock()
        self._widely = threading.Lock()  # Writers of different partitions meet in a wide table.

    @contextlib.contextmanager
    def steady(self, scope: Scope, *, whole: bool) -> Iterator[None]:
        """Let a scope's table change with this handle's own changes alone, so that rows stay put.

        With `whole`, it is held meanwhile even if it is larger than the budget.
        """
        if scope in self._held:
            self.view(scope)
        try:
            with self._mutex:
                self._steady[scope] = whole
            yield
        finally:
            with self._mutex:
                self._steady.pop(scope, None)
                self._count_bytes(scope)

    def holds(self, scope: Scope) -> bool:
        return scope in self._held

    def view(self, scope: Scope) -> View:
        if () in scope:
            return Table(self._store.schema)
        with self._mutex:
            if held := self._held.get(scope):
                self._held.move_to_end(scope)
        if held is None:
            return self._load(scope)
        follower = None if scope in self._steady else held.follower
        changed = follower is not None and follower.catch_up(self._staleness)
        if changed or held.width != len(held.table.columns):
            self._count_bytes(scope)
        return held.table

    def _load(self, scope: Scope) -> View:
        everything = Selection((*EVERY_CASE, "outcome"), scope)
        backend, schema = self._store.backend, self._store.schema
        stream = Stream(backend, schema, scope)
        whole = self._steady.get(scope)
        if scope in self._too_large and not whole:
            if backend.count(everything) >= self._too_large[scope]:
                return stream
            del self._too_large[scope]
        if (table := self._from_snapshot(scope)) and (whole or table.nbytes <= self._budget):
            return self._hold(scope, _Held(table, None))
        table, count = Table(schema), 0
        follower = Follower(self._store, scope, table) if backend.shared else None
        for page in backend.scroll(everything):
            table.put(page)
            count += len(page)
            if table.nbytes > self._budget and not whole:
                self._too_large[scope] = count
                return stream
        return self._hold(scope, _Held(table, follower))

    def _from_snapshot(self, scope: Scope) -> Table | None:
        snapshot_cache, partition = self._store.backend.snapshot_cache, sole_partition(scope)
        if (
            snapshot_cache is None
            or partition is None
            or (data := snapshot_cache.take(partition)) is None
        ):
            return None
        if len(data) > self._budget and not self._steady.get(scope):
            return None
        if (table := snapshots.load(self._store.schema, partition, data)) is None:
            snapshot_cache.drop(partition)
        return table

    def save_snapshots(self) -> None:
        """Leave a copy of each large partition that is held, or that the handle largely wrote."""
        # With own vectors, it would be mostly a second copy of those.
        if (
            snapshot_cache := self._store.backend.snapshot_cache
        ) is None or self._store.schema.search.vector:
            return
        written = [
            (x, count) for x, count in snapshot_cache.written.items() if count >= SNAPSHOT_FROM
        ]
        for scope in list(self._held):
            self._save_snapshot(snapshot_cache, scope, self._held[scope].table)
        for partition, count in written:
            if not snapshot_cache.has(partition):
                size = self._store.count(scope := scope_of(partition))
                if size <= min(8 * count, _MOST_READ_BACK):
                    self.clear()
                    self._save_snapshot(snapshot_cache, scope, self.view(scope))

    @staticmethod
    def _save_snapshot(snapshot_cache: SnapshotCache, scope: Scope, view: View) -> None:
        partition = sole_partition(scope)
        if partition is None or snapshot_cache.has(partition):
            return
        if isinstance(view, Table) and view.size >= SNAPSHOT_FROM:
            snapshot_cache.put(partition, snapshots.dump(view))

    def _hold(self, scope: Scope, held: _Held) -> Table:
        with self._mutex:
            self._held[scope] = held
            if sole_partition(scope) is None:
                self._wide.add(scope)
            self._count_bytes(scope)
        return held.table

    def _count_bytes(self, scope: Scope) -> None:
        with self._mutex:
            if (held := self._held.get(scope)) is None:
                return
            weight = held.table.nbytes
            self.bytes += weight - held.bytes
            held.bytes, held.width = weight, len(held.table.columns)
            if self._steady.get(scope):
                return
            if held.table.needs_reload or weight > self._budget:
                self._release(scope)
            if self.bytes > self._budget:
                self._make_room()

    def _make_room(self) -> None:
        """What another call holds steady stays, and counts only once that is over."""
        busy = sum(self._held[scope].bytes for scope in self._steady if scope in self._held)
        while self.bytes - busy > self._budget:
            self._release(next(scope for scope in self._held if scope not in self._steady))

    def _release(self, scope: Scope) -> None:
        with self._mutex:
            if held := self._held.pop(scope, None):
                self.bytes -= held.bytes
                self._wide.discard(scope)

    def _wide_over(self, partition: Partition) -> list[Scope]:
        with self._mutex:
            return [scope for scope in self._wide if covers(scope, partition)]

    def _put(self, scope: Scope, points: Sequence[Point]) -> None:
        if held := self._held.get(scope):
            held.table.put(points)
            self._count_bytes(scope)

    def put(self, points: Sequence[Point]) -> None:
        grouped = collections.defaultdict(list)
        for point in points if self._held else ():
            grouped[point.partition].append(point)
        for partition, group in grouped.items():
            self._put(scope_of(partition), group)
            for scope in self._wide_over(partition) if self._wide else ():
                with self._widely:
                    self._put(scope, group)

    def align(self, partition: Partition, turn: Turn | None) -> None:
        if (held := self._held.get(scope := scope_of(partition))) and held.follower:
            held.follower.align(turn)
            self._count_bytes(scope)

    def aligned(self, partition: Partition, turn: Turn) -> None:
        if (held := self._held.get(scope_of(partition))) and held.follower:
            held.follower.turn = turn

    def release(self, partitions: Iterable[Partition]) -> None:
        for partition in partitions:
            for scope in (scope_of(partition), *self._wide_over(partition)):
                self._release(scope)

    def clear(self) -> None:
        for scope in list(self._held):
            self._release(scope)
