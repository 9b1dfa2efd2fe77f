"""Keeps a table in step with what other handles write."""

import time

from cbr.core.backend import Address, Point, Scope, Selection, tombstone
from cbr.index.table import Table
from cbr.storage.journal import Turn
from cbr.storage.store import EVERY_CASE, LATE, Store, clock

SKEW_SECONDS = 5
"""How far a writer's clock may be behind before its writes wait for the next full comparison."""
RECONCILE_SECONDS = 30
_RECONCILE_SHARE = 20  # Full comparisons take at most a twentieth of the time.


class Follower:
    """Polls the backend for one table. Make it just before the table is loaded."""

    def __init__(self, store: Store, scope: Scope, table: Table) -> None:
        self._store = store
        self._scope = scope
        self._table = table
        self._cursor = clock()
        self._checked = time.monotonic()
        self._due = self._checked + RECONCILE_SECONDS
        self._drops: set[tuple[Address, int]] = set()
        self.turn: Turn | None = None
        """The latest change of the journal that the table is known to hold, with all before it."""
        store.finish_changes(scope)

    def catch_up(self, max_staleness: float) -> bool:
        started = time.monotonic()
        if started - self._checked < max_staleness:
            return False
        cursor = clock()
        if started < self._due:
            self._drops = self._poll(self._cursor - SKEW_SECONDS * 1_000_000 - LATE)
        else:
            self._reconcile()
        self._cursor, self._checked = cursor, started
        return True

    def align(self, turn: Turn | None) -> None:
        """Catch up with the journal's turn. Its stamps only rise, so this depends on no clock."""
        known = self.turn
        if not turn or not known or turn.era != known.era or time.monotonic() >= self._due:
            self._reconcile()
        elif turn != known:
            self._drops |= self._poll(known.stamp + 1)
        self.turn = turn

    def _listing(self, since: int) -> list[Point]:
        """Points without their bodies. A change that is under way is finished first."""
        wanted = Selection((*EVERY_CASE, "outcome", "tombstone", "journal"), self._scope, since)
        for last_try in (False, True):
            pages = self._store.backend.scroll(wanted, bodies=False)
            listed = [point for page in pages for point in page]
            if last_try or all(point.kind != "journal" for point in listed):
                break
            self._store.finish_changes(self._scope)
        return [point for point in listed if point.kind != "journal"]

    def _refresh(self, addresses: list[Address]) -> None:
        """Fetch these anew, and forget those that are gone. The table changes only at the end."""
        if addresses:
            fetched = self._store.backend.fetch(sorted(addresses))
            gone = set(addresses) - {point.address for point in fetched}
            self._table.put([*fetched, *map(tombstone, sorted(gone))])

    def _differing(self, listed: list[Point]) -> list[Address]:
        return [
            point.address
            for point in listed
            if (point.was or point.kind) != "tombstone"
            and self._table.stamp(point.address) != (None if point.was else point.stamp)
        ]

    def _poll(self, since: int) -> set[tuple[Address, int]]:
        recent = self._listing(since)
        # A tombstone without `was` announces a drop or a late write, or comes from format 1.
        drops = {(x.address, x.stamp) for x in recent if x.kind == "tombstone" and not x.was}
        if drops - self._drops:
            self._reconcile()
        else:
            self._refresh(self._differing(recent))
        return drops

    def _reconcile(self) -> None:
        """Compare every stored point with the table."""
        table = self._table
        started = time.monotonic()
        listed = self._listing(1)
        stored = {point.address for point in listed}
        in_table = [Address("case", *table.key(row)) for row in range(table.size)]
        in_table += [Address("case", *key) for key in table.superseded]
        in_table += (point.address for point in table.histories.points())
        gone = [address for address in in_table if address not in stored]
        self._refresh(self._differing(listed) + gone)
        took = time.monotonic() - started
        self._due = started + max(RECONCILE_SECONDS, _RECONCILE_SHARE * took)
