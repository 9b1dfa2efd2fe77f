"""What each case of a table has been through, summed up as it arrives."""

import array
import collections
import heapq
import math
from collections.abc import Iterator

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
    return max((each for each in times if each == each), default=math.nan)


def _as_sum(event: Event) -> Sum:
    return Sum(event.at, 1, event.reward or 0)


def _triples(sums: list[Sum]) -> "array.array[float]":
    return array.array("d", [x for at, *rest in sums for x in (events.instant(at), *rest)])


class History:
    """One case's events and ledger. A new outcome takes the same time, however many there are."""

    __slots__ = ("_count", "_timeline", "_times", "_total", "events", "ledger")

    def __init__(self) -> None:
        self.events: dict[str, Event] = {}
        self.ledger: Ledger | None = None
        self._total = self._count = 0
        self._times: tuple[float, float] | None = (math.nan, math.nan)
        self._timeline: tuple[array.array[float], int] | None = None

    def _enter(self, event: Event, sign: int) -> None:
        if event.reward is not None and event.event_id != FIRST:
            self._total += sign * int(math.ldexp(event.reward, _SCALE))
            self._count += sign

    def add(self, event: Event) -> None:
        old, at = self.events.get(event.event_id), events.instant(event.at)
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
            self._times = _latest(self._times[0], at), _latest(self._times[1], sighting)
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

    def _first(self, own: bool) -> Event | None:
        return None if own else self.events.get(FIRST)

    def figures(self, own: bool) -> tuple[float, float, float, float, float]:
        """The rewards' sum and count, when it was last confirmed and seen, and its experiences.

        `own` says whether the record has an outcome, which then stands in for the first event.
        """
        if self._times is None:
            later = [(id, events.instant(x.at)) for id, x in self.events.items() if id != FIRST]
            sightings = [at for id, at in later if id.startswith(_SIGHTINGS)]
            self._times = _latest(*(at for _, at in later)), _latest(*sightings)
        (confirmed, seen), ledger = self._times, self.ledger or Ledger()
        totals = [math.ldexp(self._total, -_SCALE), *(each.total for each in ledger.sums)]
        count = self._count + sum(each.outcomes for each in ledger.sums)
        if (first := self._first(own)) and first.reward is not None:
            totals.append(first.reward)
            count, confirmed = count + 1, _latest(confirmed, events.instant(first.at))
        confirmed = _latest(confirmed, events.instant(ledger.confirmed))
        seen = _latest(seen, events.instant(ledger.seen))
        return math.fsum(totals), count, confirmed, seen, ledger.experiences

    def timeline(self, own: bool) -> "array.array[float]":
        """Triples of a time, the count of outcomes at that time, and the sum of their rewards."""
        if self._timeline is None:
            rated = [event for event in self.experience().later if event.reward is not None]
            sums = [*(self.ledger.sums if self.ledger else ()), *map(_as_sum, rated)]
            self._timeline = _triples(sums), rated[-1].stamp if rated else 0
        if (first := self._first(own)) and first.reward is not None:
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
        """The case that took in the record or case with this key, and the event that says so."""
        found = [
            (absorber, event)
            for absorber in self._absorbers.get(key, ())
            for prefix in (MERGED, CONDENSED)
            if (event := self[absorber].events.get(prefix + key[1]))
        ]
        return max(found, key=lambda pair: pair[1].stamp, default=None)

    def stamp(self, address: Address) -> int | None:
        history = self.get((address.partition, address.id))
        if history is None:
            return None
        held = history.ledger if address.event == LEDGER else history.events.get(address.event)
        return held.stamp if held else None

    def addresses(self) -> Iterator[Address]:
        for key, history in self.items():
            ids = [*history.events, LEDGER] if history.ledger else history.events
            yield from (Address("outcome", *key, id) for id in ids)

    def oldest(self, sort: Sort, count: int) -> list[tuple[Key, Event]]:
        found = (
            (key, event)
            for key in self._eventful
            for id, event in self[key].events.items()
            if id != FIRST and events.sort_of(id) == sort
        )
        return heapq.nsmallest(count, found, key=lambda x: (x[1].stamp, x[0], x[1].event_id))

    def put(self, point: Point) -> None:
        """Take in an outcome, a ledger, or the tombstone of either."""
        key, id = point.key, point.event
        if (history := self.get(key)) is None:
            history = self[key] = History()
            self.nbytes += _HISTORY_BYTES
        if id == LEDGER:
            old = history.ledger
            history.set_ledger(None if point.was else Ledger.of(point))
            for ledger, sign in ((old, -1), (history.ledger, 1)):
                self.nbytes += (
                    sign * (_EVENT_BYTES + _SUM_BYTES * len(ledger.sums)) if ledger else 0
                )
        else:
            known = id in history.events
            if not point.was:
                history.add(Event.of(point))
            elif known:
                history.remove(id)
            if known == bool(point.was):
                self._note(key, id, -1 if known else 1)
        if not history.events and not history.ledger:
            del self[key]
            self.nbytes -= _HISTORY_BYTES

    def _note(self, key: Key, id: str, change: int) -> None:
        held, sort = self[key].events, events.sort_of(id)
        self.nbytes += change * _EVENT_BYTES * (1 if sort == "other" else 2)
        self.sizes[sort] += change * (id != FIRST)
        (self._eventful.add if held else self._eventful.discard)(key)
        if sort != "other":
            absorbed = key[0], id.removeprefix(sort)
            absorbers = self._absorbers.setdefault(absorbed, {})
            absorbers[key] = None
            if MERGED + absorbed[1] not in held and CONDENSED + absorbed[1] not in held:
                del absorbers[key]
            if not absorbers:
                del self._absorbers[absorbed]
