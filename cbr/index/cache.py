"""The tables that a handle holds, under its memory budget."""

import collections
import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence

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
from cbr.storage.store import EVERY_CASE, LOG, Store, with_outcomes

SNAPSHOT_FROM = 1000
"""The fewest cases that get a snapshot. Fewer load from the backend faster than it opens."""
_MOST_READ_BACK = 250_000  # A larger partition gets its snapshot from its first query.


@attrs.frozen
class Stream:
    """A scope that is larger than the budget: a table for each page, read anew on each pass."""

    backend: Backend
    schema: Schema
    scope: Scope
    window: Callable[[Table], Table] | None = None
    """Narrows each page to some of its experiences."""

    def __iter__(self) -> Iterator[Table]:
        for page in self.backend.scroll(Selection(EVERY_CASE, self.scope)):
            table = Table.of(self.schema, with_outcomes(self.backend, self.scope, page))
            yield self.window(table) if self.window else table


View = Table | Stream


def whole(view: View) -> View:
    """The same cases, with all their experiences."""
    return view.whole if isinstance(view, Table) else attrs.evolve(view, window=None)


def tables(view: View) -> Iterable[Table]:
    return (view,) if isinstance(view, Table) else view


@attrs.define
class _Cached:
    table: Table
    follower: Follower | None
    bytes: int = 0
    width: int = 0
    """How many columns the table had when its bytes were last counted."""


class Cache:
    """A table may be used by the call that has locked its scope. A mutex guards their list."""

    def __init__(self, store: Store, budget: int, staleness: float) -> None:
        store.watcher = self
        self.bytes = 0
        self._store = store
        self._budget = budget
        self._staleness = staleness
        self._cached: collections.OrderedDict[Scope, _Cached] = collections.OrderedDict()
        self._wide: set[Scope] = set()  # The cached scopes that span several partitions.
        self._too_large: dict[Scope, int] = {}  # The count of points that passed the budget.
        self._pinned: dict[Scope, bool] = {}  # By scope in `pinned`, that call's `whole`.
        self._mutex = threading.RLock()
        self._wide_lock = threading.Lock()  # Writers of different partitions meet in a wide table.

    @contextlib.contextmanager
    def pinned(self, scope: Scope, *, whole: bool) -> Iterator[None]:
        """Keep other handles' changes out of a scope's table meanwhile, so that its rows stay put.

        With `whole`, the table is cached meanwhile even if it is larger than the budget.
        """
        if scope in self._cached:
            self.view(scope)
        try:
            with self._mutex:
                self._pinned[scope] = whole
            yield
        finally:
            with self._mutex:
                self._pinned.pop(scope, None)
                self._count_bytes(scope)

    def holds(self, scope: Scope) -> bool:
        return scope in self._cached

    def held(self, scope: Scope) -> Table | None:
        cached = self._cached.get(scope)
        return cached.table if cached else None

    def catch_up(self, scope: Scope) -> None:
        """Take in other handles' writes now, and not within the allowed staleness."""
        cached = self._cached.get(scope)
        if cached and cached.follower and cached.follower.catch_up(0):
            self._count_bytes(scope)

    def view(self, scope: Scope) -> View:
        if () in scope:
            return Table(self._store.schema)
        with self._mutex:
            if cached := self._cached.get(scope):
                self._cached.move_to_end(scope)
        if cached is None:
            return self._load(scope)
        follower = None if scope in self._pinned else cached.follower
        changed = follower is not None and follower.catch_up(self._staleness)
        if changed or cached.width != len(cached.table.columns):
            self._count_bytes(scope)
        return cached.table

    def _load(self, scope: Scope) -> View:
        everything = Selection((*EVERY_CASE, "outcome"), scope)
        backend = self._store.backend
        schema = self._store.schema
        stream = Stream(backend, schema, scope)
        whole = self._pinned.get(scope)
        if scope in self._too_large and not whole:
            if backend.count(everything) >= self._too_large[scope]:
                return stream
            del self._too_large[scope]
        table = self._from_snapshot(scope)
        if table and (whole or table.nbytes <= self._budget):
            return self._hold(scope, _Cached(table, None))
        table = Table(schema)
        count = 0
        follower = Follower(self._store, scope, table) if backend.shared else None
        for page in backend.scroll(everything):
            table.put(page)
            count += len(page)
            if table.nbytes > self._budget and not whole:
                self._too_large[scope] = count
                return stream
        return self._hold(scope, _Cached(table, follower))

    def _from_snapshot(self, scope: Scope) -> Table | None:
        snapshot_cache = self._store.backend.snapshot_cache
        partition = sole_partition(scope)
        if snapshot_cache is None or partition is None:
            return None
        if (data := snapshot_cache.take(partition)) is None:
            return None
        if len(data) > self._budget and not self._pinned.get(scope):
            return None
        if (table := snapshots.load(self._store.schema, partition, data)) is None:
            snapshot_cache.drop(partition)
        return table

    def save_snapshots(self) -> None:
        """Snapshot each large partition that is cached, or that the handle largely wrote."""
        snapshot_cache = self._store.backend.snapshot_cache
        # With the records' own vectors, a snapshot would be mostly a second copy of those.
        if snapshot_cache is None or self._store.schema.search.vector:
            return
        written = list(snapshot_cache.written.items())  # Saving a snapshot changes the mapping.
        for scope in list(self._cached):
            self._save_snapshot(snapshot_cache, scope, self._cached[scope].table)
        for partition, count in written:
            if count >= SNAPSHOT_FROM and not snapshot_cache.has(partition):
                scope = scope_of(partition)
                if self._store.count(scope) <= min(8 * count, _MOST_READ_BACK):
                    self.clear()
                    self._save_snapshot(snapshot_cache, scope, self.view(scope))

    @staticmethod
    def _save_snapshot(snapshot_cache: SnapshotCache, scope: Scope, view: View) -> None:
        partition = sole_partition(scope)
        if partition is None or snapshot_cache.has(partition):
            return
        if isinstance(view, Table) and view.size >= SNAPSHOT_FROM:
            snapshot_cache.put(partition, snapshots.dump(view))

    def _hold(self, scope: Scope, cached: _Cached) -> Table:
        with self._mutex:
            self._cached[scope] = cached
            if sole_partition(scope) is None:
                self._wide.add(scope)
            self._count_bytes(scope)
        return cached.table

    def _count_bytes(self, scope: Scope) -> None:
        with self._mutex:
            if (cached := self._cached.get(scope)) is None:
                return
            size = cached.table.nbytes
            self.bytes += size - cached.bytes
            cached.bytes = size
            cached.width = len(cached.table.columns)
            if self._pinned.get(scope):
                return
            if cached.table.needs_reload or size > self._budget:
                self._release(scope)
            if self.bytes > self._budget:
                self._make_room()

    def _make_room(self) -> None:
        """Evict the least recently used tables. Steady ones stay, and do not count meanwhile."""
        busy = sum(self._cached[scope].bytes for scope in self._pinned if scope in self._cached)
        while self.bytes - busy > self._budget:
            self._release(next(scope for scope in self._cached if scope not in self._pinned))

    def _release(self, scope: Scope) -> None:
        with self._mutex:
            if cached := self._cached.pop(scope, None):
                self.bytes -= cached.bytes
                self._wide.discard(scope)

    def _wide_over(self, partition: Partition) -> list[Scope]:
        with self._mutex:
            return [scope for scope in self._wide if covers(scope, partition)]

    def _put(self, scope: Scope, points: Sequence[Point]) -> None:
        if cached := self._cached.get(scope):
            cached.table.put(points)
            self._count_bytes(scope)

    def put(self, points: Sequence[Point]) -> None:
        if not self._cached:
            return
        grouped = collections.defaultdict(list)
        for point in points:
            if point.kind not in LOG and point.was not in LOG:
                grouped[point.partition].append(point)
        for partition, group in grouped.items():
            self._put(scope_of(partition), group)
            if self._wide:
                for scope in self._wide_over(partition):
                    with self._wide_lock:
                        self._put(scope, group)

    def align(self, partition: Partition, turn: Turn | None) -> None:
        scope = scope_of(partition)
        cached = self._cached.get(scope)
        if cached and cached.follower:
            cached.follower.align(turn)
            self._count_bytes(scope)

    def aligned(self, partition: Partition, turn: Turn) -> None:
        cached = self._cached.get(scope_of(partition))
        if cached and cached.follower:
            cached.follower.turn = turn

    def release(self, partitions: Iterable[Partition]) -> None:
        for partition in partitions:
            for scope in (scope_of(partition), *self._wide_over(partition)):
                self._release(scope)

    def clear(self) -> None:
        for scope in list(self._cached):
            self._release(scope)
