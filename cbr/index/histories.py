"""What each case of a table has been through, summed up as it arrives."""

import array
import collections
import heapq
import math
from collections.abc import Iterator
from typing import NamedTuple

from cbr.core.backend import Address, Key, Point
from cbr.storage import events
from cbr.storage.events import (
    CONDENSED,
    FIRST,
    LEDGER,
    MERGED,
    Event,
    Experience,
    Ledger,
    Sort,
    Sum,
)

_HISTORY_BYTES, _EVENT_BYTES, _SUM_BYTES = 450, 360, 180  # Python's overheads.
_SCALE = 100  # Rewards are summed as whole multiples of 2**-100, so their order cannot matter.
_SIGHTINGS = (MERGED, CONDENSED, "confirmed")  # Format 1 has no other trace of a merge.


def _latest(*times: float) -> float:
    return max((at for at in times if not math.isnan(at)), default=math.nan)


def _as_sum(event: Event) -> Sum:
    return Sum(event.at, 1, event.reward or 0)


def _triples(sums: list[Sum]) -> "array.array[float]":
    return array.array("d", [x for at, *rest in sums for x in (events.instant(at), *rest)])


def _ledger_bytes(ledger: Ledger | None) -> int:
    return _EVENT_BYTES + _SUM_BYTES * len(ledger.sums) if ledger else 0


class Summary(NamedTuple):
    """A history in figures, in the order of the rows REWARDS to COUNT of `Table.facts`."""

    rewards: float
    outcomes: int
    confirmed: float
    seen: float
    experiences: int


class History:
    """One case's events and ledger. A new outcome takes the same time, however many there are."""

    __slots__ = ("_count", "_timeline", "_times", "_total", "events", "ledger")

    def __init__(self) -> None:
        self.events: dict[str, Event] = {}
        self.ledger: Ledger | None = None
        self._total = self._count = 0
        self._times: tuple[float, float] | None = (math.nan, math.nan)
        """When the events last confirmed the case, and last saw it. None until worked out anew."""
        self._timeline: tuple[array.array[float], int] | None = None
        """The cached triples of `timeline`, and the stamp of the last event in them."""

    def _enter(self, event: Event, sign: int) -> None:
        if event.reward is not None and event.event_id != FIRST:
            self._total += sign * int(math.ldexp(event.reward, _SCALE))
            self._count += sign

    def add(self, event: Event) -> None:
        old = self.events.get(event.event_id)
        at = events.instant(event.at)
        if old:
            times = self._times
            self.remove(event.event_id)
            self._times = times if at >= events.instant(old.at) else None
        self.events[event.event_id] = event
        self._enter(event, 1)
        if event.event_id == FIRST:
            return
        if self._times:
            sighting = at if event.event_id.startswith(_SIGHTINGS) else math.nan
            confirmed, seen = self._times
            self._times = _latest(confirmed, at), _latest(seen, sighting)
        if self._timeline and event.reward is not None:
            line, last = self._timeline
            line.extend((at, 1, event.reward))
            self._timeline = (line, event.stamp) if event.stamp > last else None

    def remove(self, event_id: str) -> None:
        self._enter(self.events.pop(event_id), -1)
        self._times = self._timeline = None

    def experience(self) -> Experience:
        ordered = sorted(self.events.values(), key=lambda event: (event.stamp, event.event_id))
        return Experience(tuple(ordered), self.ledger)

    def _first(self, has_own_outcome: bool) -> Event | None:
        """The outcome of a replaced record, unless the present record has one of its own."""
        return None if has_own_outcome else self.events.get(FIRST)

    def summary(self, has_own_outcome: bool) -> Summary:
        """The outcome in the record itself is not counted."""
        if self._times is None:
            later = [(id, events.instant(x.at)) for id, x in self.events.items() if id != FIRST]
            sightings = [at for id, at in later if id.startswith(_SIGHTINGS)]
            self._times = _latest(*(at for _, at in later)), _latest(*sightings)
        confirmed, seen = self._times
        ledger = self.ledger or Ledger()
        totals = [math.ldexp(self._total, -_SCALE), *(each.total for each in ledger.sums)]
        count = self._count + sum(each.outcomes for each in ledger.sums)
        first = self._first(has_own_outcome)
        if first and first.reward is not None:
            totals.append(first.reward)
            count += 1
            confirmed = _latest(confirmed, events.instant(first.at))
        confirmed = _latest(confirmed, events.instant(ledger.confirmed))
        seen = _latest(seen, events.instant(ledger.seen))
        return Summary(math.fsum(totals), count, confirmed, seen, ledger.experiences)

    def timeline(self, has_own_outcome: bool) -> "array.array[float]":
        """Triples of a time, the count of outcomes at that time, and the sum of their rewards."""
        if self._timeline is None:
            rated = [event for event in self.experience().later if event.reward is not None]
            summed = self.ledger.sums if self.ledger else ()
            last_stamp = rated[-1].stamp if rated else 0
            self._timeline = _triples([*summed, *map(_as_sum, rated)]), last_stamp
        first = self._first(has_own_outcome)
        if first and first.reward is not None:
            return _triples([_as_sum(first)]) + self._timeline[0]
        return self._timeline[0]

    def set_ledger(self, ledger: Ledger | None) -> None:
        if (ledger and ledger.sums) or (self.ledger and self.ledger.sums):
            self._timeline = None
        self.ledger = ledger


class Histories(dict[Key, History]):
    """By case. An outcome may arrive before its case does."""

    def __init__(self) -> None:
        self.nbytes = 0
        self.sizes: collections.Counter[Sort] = collections.Counter()
        """How many events there are of each sort, but for first outcomes."""
        self._eventful: set[Key] = set()
        self._absorbers: dict[Key, dict[Key, None]] = {}

    def absorber(self, key: Key) -> tuple[Key, Event] | None:
        """The case that absorbed the record or case with this key, and the event that says so."""
        candidates = []
        for absorber in self._absorbers.get(key, ()):
            for prefix in (MERGED, CONDENSED):
                if event := self[absorber].events.get(prefix + key[1]):
                    candidates.append((absorber, event))
        return max(candidates, key=lambda pair: pair[1].stamp, default=None)

    def stamp(self, address: Address) -> int | None:
        history = self.get((address.partition, address.id))
        if history is None:
            return None
        stored = history.ledger if address.event == LEDGER else history.events.get(address.event)
        return stored.stamp if stored else None

    def addresses(self) -> Iterator[Address]:
        for key, history in self.items():
            ids = [*history.events, LEDGER] if history.ledger else history.events
            yield from (Address("outcome", *key, id) for id in ids)

    def oldest(self, sort: Sort, count: int) -> list[tuple[Key, Event]]:
        candidates = (
            (key, event)
            for key in self._eventful
            for id, event in self[key].events.items()
            if id != FIRST and events.sort_of(id) == sort
        )
        return heapq.nsmallest(count, candidates, key=lambda x: (x[1].stamp, x[0], x[1].event_id))

    def put(self, point: Point) -> None:
        """Take in an outcome, a ledger, or the tombstone of either."""
        key, id = point.key, point.event
        if (history := self.get(key)) is None:
            history = self[key] = History()
            self.nbytes += _HISTORY_BYTES
        if id == LEDGER:
            old = history.ledger
            history.set_ledger(None if point.was else Ledger.of(point))
            self.nbytes += _ledger_bytes(history.ledger) - _ledger_bytes(old)
        else:
            known = id in history.events
            if not point.was:
                history.add(Event.of(point))
                if not known:
                    self._note(key, id, 1)
            elif known:
                history.remove(id)
                self._note(key, id, -1)
        if not history.events and not history.ledger:
            del self[key]
            self.nbytes -= _HISTORY_BYTES

    def _note(self, key: Key, id: str, change: int) -> None:
        """Update the counts and indexes for an event that was added (1) or removed (-1)."""
        remaining = self[key].events
        sort = events.sort_of(id)
        self.nbytes += change * _EVENT_BYTES * (1 if sort == "other" else 2)
        self.sizes[sort] += 0 if id == FIRST else change
        if remaining:
            self._eventful.add(key)
        else:
            self._eventful.discard(key)
        if sort != "other":
            absorbed = key[0], id.removeprefix(sort)
            absorbers = self._absorbers.setdefault(absorbed, {})
            absorbers[key] = None
            if MERGED + absorbed[1] not in remaining and CONDENSED + absorbed[1] not in remaining:
                del absorbers[key]
            if not absorbers:
                del self._absorbers[absorbed]
