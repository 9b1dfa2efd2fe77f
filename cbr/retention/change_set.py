"""One change to a partition, point by point, in which no count and no reward is lost."""

import msgspec
import numpy as np

from cbr.core.backend import Address, Key, Point, tombstone
from cbr.core.lazy import lazy
from cbr.index import case_times
from cbr.index.table import Table
from cbr.retention import outcome_sums
from cbr.storage import events
from cbr.storage.events import CONDENSED, MERGED, MOVED, Event, Experience, Ledger, Sum, Time


class ChangeSet:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._points: dict[Address, Point] = {}
        self._ledgers: dict[Key, Ledger] = {}

    @lazy
    def _now(self) -> float:
        return self._table.derived(case_times.latest_confirmation)

    def points(self) -> list[Point]:
        ledgers = []
        for key, ledger in self._ledgers.items():
            if ledger.sums:
                now = self._now if len(ledger.sums) > outcome_sums.MOST else -np.inf
                ledger = ledger._replace(sums=outcome_sums.compressed(ledger.sums, now))
            ledgers.append(ledger.point(key))
        return [*self._points.values(), *ledgers]

    def put(self, point: Point) -> None:
        self._points[point.address] = point

    def _remove(self, address: Address) -> None:
        if (stamp := self._table.stamp(address)) is None:
            self._points.pop(address, None)
        else:
            self.put(tombstone(address, stamp))

    def _add_to_ledger(self, key: Key, more: Ledger) -> None:
        history = self._table.histories.get(key)
        old = self._ledgers.get(key) or (history and history.ledger) or Ledger()
        self._ledgers[key] = Ledger(
            old.experiences + more.experiences,
            events.latest(old.seen, more.seen),
            events.latest(old.confirmed, more.confirmed),
            old.sums + more.sums,
            votes=old.votes,
        )

    def _is_free(self, address: Address) -> bool:
        pending = self._points.get(address)
        return bool(pending.was) if pending else self._table.stamp(address) is None

    def _attach(self, absorber: Key, event: Event) -> None:
        """Add an event to a case, under another id if its own is taken."""
        while not self._is_free(Address("outcome", *absorber, event.event_id)):
            event = event._replace(event_id=MOVED + event.event_id)
        self.put(event.point(absorber))

    def take_in(
        self,
        absorber: Key,
        absorbed: str,
        own: Event,
        past: Experience,
        seen: Time,
        *,
        repeat: bool,
    ) -> None:
        """Give a case the experience of the record or case with the id `absorbed`.

        `own` is the absorbed one's own outcome, under the id that it is to have. A `repeat` has
        been counted before, and its events replace those of that time.
        """
        ledger = Ledger(experiences=0) if repeat else past.ledger or Ledger()
        self._add_to_ledger(absorber, ledger.at_least(seen, own.at))
        moved = [x._replace(event_id=events.moved_id(absorbed, x.event_id)) for x in past.later]
        if own.reward is not None or own.event_id.startswith((MERGED, CONDENSED)):
            moved.insert(0, own)  # Without a reward, it only links the id to its absorbing case.
        for event in moved:
            if repeat:
                self.put(event.point(absorber))
            else:
                self._attach(absorber, event)

    def unlink(self, key: Key) -> None:
        """Let an id that was merged name a new case. What it earned stays where it is."""
        if found := self._table.histories.absorber(key):
            absorber, event = found
            self._remove(Address("outcome", *absorber, event.event_id))
            if event.reward is not None:
                self._attach(absorber, event._replace(event_id=MOVED + event.event_id))

    def condense(self, row: int, into: int) -> None:
        table, schema = self._table, self._table.schema
        key, case = table.key(row), table.case(row)
        self.unlink(key)  # An earlier case may have had this id.
        past, seen = self._experience(key), events.time_in(schema, case)
        outcome = past.own(schema, case) or Event("", None, seen)
        own = outcome._replace(event_id=CONDENSED + key[1])
        self.take_in(table.key(into), key[1], own, past, seen, repeat=False)
        for point in past.points(key):
            self._remove(point.address)
        self._remove(Address("case", *key))

    def refile(self, key: Key, case: Point) -> None:
        """Move a case's experience to its copy under another id."""
        self.put(case)
        for point in self._experience(key).points(key):
            self._remove(point.address)
            self.put(msgspec.structs.replace(point, id=case.id))

    def _experience(self, key: Key) -> Experience:
        """A case's experience, with what this change has done to its events so far."""
        held = {point.address: point for point in self._table.experience(key).points(key)}
        held |= {x: y for x, y in self._points.items() if x.kind == "outcome" and y.key == key}
        return Experience.of(point for point in held.values() if not point.was)

    def sum_up(self, key: Key, event: Event) -> None:
        """Replace an event by its part in its case's sums."""
        self._remove(Address("outcome", *key, event.event_id))
        earned = () if event.reward is None else (Sum(event.at, 1, event.reward),)
        self._add_to_ledger(key, Ledger(experiences=0, confirmed=event.at, sums=earned))
