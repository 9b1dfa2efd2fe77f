"""A case's experience, stored beside it: single outcomes, and a ledger of what was merged."""

import math
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from cbr.core import records, values
from cbr.core.backend import Key, Point
from cbr.core.paths import value_at
from cbr.errors import ValidationError
from cbr.schema.reuse import RewardRange
from cbr.schema.schema import Schema

Time = str | float | None
FIRST = ""
"""The event that a record's own outcome field stands for."""
LEDGER = " "
"""The event under which a case's ledger is filed. No user's event has a blank id."""
MERGED, CONDENSED, MOVED = "merged:", "folded:", "merged-from:"
"""How event ids start. MERGED and CONDENSED are followed by the id of what was absorbed."""
Sort = Literal["merged:", "folded:", "other"]


def instant(at: Time) -> float:
    return math.nan if at is None else values.instant(at)


def latest(*times: Time) -> Time:
    return max((at for at in times if at is not None), key=values.instant, default=None)


def sort_of(event_id: str) -> Sort:
    if event_id.startswith(MERGED):
        return "merged:"
    return "folded:" if event_id.startswith(CONDENSED) else "other"


def moved_id(case_id: str, event_id: str) -> str:
    """What an event is called once its case is part of another, whose events it must not replace.

    >>> moved_id("a", "game-7"), moved_id("b", moved_id("a", "game-7"))
    ('merged-from:a:game-7', 'merged-from:a:game-7')
    """
    moved = event_id.startswith((MERGED, CONDENSED, MOVED))
    return event_id if moved else f"{MOVED}{case_id}:{event_id}"


class Event(NamedTuple):
    event_id: str
    reward: float | None  # None says only that the case was seen again.
    at: Time
    stamp: int = 0

    def point(self, key: Key) -> Point:
        body = records.encode({"reward": self.reward, "at": self.at})
        return Point("outcome", *key, self.event_id, self.stamp, body)

    @classmethod
    def of(cls, point: Point) -> "Event":
        body = records.decode(point.body)
        return cls(point.event, body["reward"], body["at"], point.stamp)

    def to_dict(self) -> dict[str, Any]:
        return {"event_id": self.event_id, "reward": self.reward, "at": self.at}


class Sum(NamedTuple):
    """Outcomes that are no longer kept one by one. `at` is their mean time."""

    at: Time
    outcomes: int
    total: float

    @property
    def mean(self) -> float:
        """Rounded, or the mean of rewards at the end of their range could lie past it."""
        return float(f"{self.total / self.outcomes:.12g}")


class Votes(NamedTuple):
    """What a recorded audit found around a case. It holds while the case has this `checksum`."""

    agreeing: float
    total: float
    checksum: int


def checksum(schema: Schema, case: records.Record) -> int:
    """A checksum of what an audit judges: the problem and its solution."""
    names = sorted({*schema.features, *schema.search.fields, *schema.solution_fields})
    return zlib.crc32(records.encode({name: value_at(case, name) for name in names}).encode())


class Ledger(NamedTuple):
    """What a case stands for beyond its own record and its events."""

    experiences: int = 1
    seen: Time = None
    """The latest time of a record that it absorbed, or at which it was confirmed."""
    confirmed: Time = None
    """The latest time of anything that it absorbed or summed."""
    sums: tuple[Sum, ...] = ()
    stamp: int = 0
    votes: Votes | None = None

    def at_least(self, seen: Time, confirmed: Time) -> "Ledger":
        """The ledger with each of its two times moved up to the given one, if that is later."""
        return self._replace(
            seen=latest(self.seen, seen), confirmed=latest(self.confirmed, confirmed)
        )

    def to_dict(self) -> dict[str, Any]:
        fields = {
            "count": self.experiences,
            "seen": self.seen,
            "confirmed": self.confirmed,
            "sums": [list(each) for each in self.sums] or None,
            "votes": self.votes and list(self.votes),
        }
        return {name: value for name, value in fields.items() if value is not None}

    def point(self, key: Key) -> Point:
        return Point("outcome", *key, LEDGER, self.stamp, records.encode(self.to_dict()))

    @classmethod
    def of(cls, point: Point) -> "Ledger":
        body = records.decode(point.body)
        sums = tuple(map(Sum._make, body.get("sums", ())))
        votes = body.get("votes")
        return cls(
            experiences=body["count"],
            seen=body.get("seen"),
            confirmed=body.get("confirmed"),
            sums=sums,
            stamp=point.stamp,
            votes=votes and Votes(*votes),
        )


class Experience(NamedTuple):
    """All that is stored beside one case. The events are in the order of their writing."""

    events: tuple[Event, ...] = ()
    ledger: Ledger | None = None

    @classmethod
    def of(cls, points: Iterable[Point]) -> "Experience":
        ordered = sorted(points, key=lambda point: (point.stamp, point.event))
        ledger = next((Ledger.of(point) for point in ordered if point.event == LEDGER), None)
        return cls(tuple(Event.of(point) for point in ordered if point.event != LEDGER), ledger)

    def points(self, key: Key) -> Iterator[Point]:
        yield from (event.point(key) for event in self.events)
        if self.ledger:
            yield self.ledger.point(key)

    def to_dict(self) -> dict[str, Any]:
        """As an export holds it, under the reserved field."""
        listed = {"outcomes": [event.to_dict() for event in self.events]}
        return listed | (self.ledger.to_dict() if self.ledger else {})

    def own(self, schema: Schema, case: records.Record) -> Event | None:
        """The outcome in the record, or in one that this record replaced."""
        return first(schema, case) or next((x for x in self.events if x.event_id == FIRST), None)

    @property
    def later(self) -> list[Event]:
        return [event for event in self.events if event.event_id != FIRST]

    @property
    def experiences(self) -> int:
        return self.ledger.experiences if self.ledger else 1

    def is_within(self, units: RewardRange) -> bool:
        """Whether its rewards fit a range. They may have been stored under another range."""
        single = [event.reward for event in self.events if event.reward is not None]
        sums = self.ledger.sums if self.ledger else ()
        means = [each.mean for each in sums]
        return all(units.worst <= reward <= units.best for reward in single + means)

    def rewards(self, schema: Schema, case: records.Record) -> list[Sum]:
        """All that the case has earned."""
        single = [x for x in (self.own(schema, case), *self.later) if x]
        sums = self.ledger.sums if self.ledger else ()
        return [*sums, *(Sum(x.at, 1, x.reward) for x in single if x.reward is not None)]


def time_of(value: object) -> Any:
    """A date or a tick, as it is stored."""
    values.instant(value)
    return records.plain(value)


def time_in(schema: Schema, case: records.Record) -> Time:
    """The record's time, if it has a readable one."""
    try:
        at = value_at(case, schema.time)
        return None if at is None else time_of(at)
    except ValidationError:
        return None


def first(schema: Schema, case: records.Record) -> Event | None:
    """The outcome in the record itself, if it has a readable one."""
    if (reward := value_at(case, schema.outcome)) is None:
        return None
    try:
        return Event(FIRST, schema.rewards(reward), time_in(schema, case))
    except ValidationError:
        return None
