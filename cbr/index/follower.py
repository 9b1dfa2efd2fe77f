"""Keeps a table in step with what other handles write."""

import time

from cbr.index.table import STAMP, Table
from cbr.protocols import Address, Backend, Key, Point, Scope, Selection
from cbr.storage.store import clock

SKEW_SECONDS = 5
"""How far a writer's clock may be behind before its writes wait for the next full comparison."""
RECONCILE_SECONDS = 30
_RECONCILE_SHARE = 20  # Full comparisons take at most a twentieth of the time.


class Follower:
    """Make one just before the table is loaded."""

    def __init__(self, backend: Backend, scope: Scope, table: Table) -> None:
        self._backend, self._scope, self._table = backend, scope, table
        self._cursor, self._checked = clock(), time.monotonic()
        self._due = self._checked + RECONCILE_SECONDS
        self._tombstones: set[tuple[Key, int]] = set()

    def catch_up(self, max_staleness: float) -> bool:
        started = time.monotonic()
        if started - self._checked < max_staleness:
            return False
        cursor = clock()
        if started < self._due:
            self._poll()
        else:
            self._reconcile()
            took = time.monotonic() - started
            self._due = started + max(RECONCILE_SECONDS, _RECONCILE_SHARE * took)
        self._cursor, self._checked = cursor, started
        return True

    def _listing(self, selection: Selection) -> list[Point]:
        return [point for page in self._backend.scroll(selection, bodies=False) for point in page]

    def _differs(self, point: Point) -> bool:
        if point.kind == "case":
            row = self._table.row(point.key)
            return row is None or self._table.facts[STAMP, row] != point.stamp
        event = self._table.events.get(point.key, {}).get(point.event)
        return event is None or event.stamp != point.stamp

    def _apply(self, listed: list[Point], doubted: set[Key]) -> None:
        """Fetch what differs, and fetch doubted cases anew. The table changes only at the end."""
        wanted = {point.address for point in listed if self._differs(point)}
        for key in doubted:
            wanted.add(Address("case", *key))
            wanted.update(Address("outcome", *key, id) for id in self._table.events.get(key, ()))
        found = self._backend.fetch(sorted(wanted)) if wanted else []
        for key in doubted:
            self._table.forget(key)
        if found:
            self._table.put(found)

    def _poll(self) -> None:
        since = self._cursor - SKEW_SECONDS * 1_000_000
        recent = self._listing(Selection(("case", "outcome", "tombstone"), self._scope, since))
        tombstones = {(point.key, point.stamp) for point in recent if point.kind == "tombstone"}
        deleted = {key for key, _ in tombstones - self._tombstones}
        if any(not id for _, id in deleted):  # A drop's tombstone names no case.
            self._reconcile()
        else:
            self._apply([point for point in recent if point.kind != "tombstone"], deleted)
        self._tombstones = tombstones

    def _reconcile(self) -> None:
        table = self._table
        listed = self._listing(Selection(("case", "outcome"), self._scope))
        stored = {point.address for point in listed}
        held = [Address("case", *table.key(row)) for row in range(table.size)]
        held += [Address("outcome", *key, id) for key, ids in table.events.items() for id in ids]
        self._apply(listed, {(each.partition, each.id) for each in held if each not in stored})
