"""Outcomes: events that are stored beside their case."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from cbr import records, shapes, values
from cbr.errors import Misfit
from cbr.protocols import Key, Point
from cbr.schema.model import Schema

FIRST = ""
"""The event that a record's own outcome field stands for."""


class Event(NamedTuple):
    event_id: str
    reward: float | None  # None says only that the case was seen again.
    at: str | float | None
    stamp: int = 0

    @property
    def time(self) -> float:
        return math.nan if self.at is None else values.instant(self.at)

    def point(self, key: Key) -> Point:
        body = records.encode({"reward": self.reward, "at": self.at})
        return Point("outcome", *key, self.event_id, self.stamp, body)

    @classmethod
    def of(cls, point: Point) -> "Event":
        body = records.decode(point.body)
        return cls(point.event, body["reward"], body["at"], point.stamp)

    def to_dict(self) -> dict[str, Any]:
        return {"event_id": self.event_id, "reward": self.reward, "at": self.at}


def time_of(value: object) -> Any:
    """A date or a tick, as it is stored."""
    values.instant(value)
    return records.plain(value)


_EVENT = shapes.table({"event_id": shapes.Text, "reward": Any, "at": Any}, ("event_id",))
_EXPORTED = shapes.table({"outcomes": shapes.many(_EVENT, most=10_000_000)}, ("outcomes",))


def exported(value: object, place: str) -> tuple[Event, ...]:
    """The events that an export wrote under the reserved field."""
    found = []
    for number, each in enumerate(shapes.check(value, _EXPORTED, place)["outcomes"]):
        within = f"{place}.outcomes[{number}]"
        reward, at = (
            None if each.get(name) is None else shapes.read(parse, each[name], f"{within}.{name}")
            for name, parse in (("reward", values.fraction), ("at", time_of))
        )
        found.append(Event(each["event_id"], reward, at))
    return tuple(found)


def first(schema: Schema, case: records.Record) -> Event | None:
    """The outcome in the record itself, if it has a readable one."""
    if not schema.outcome or case.get(schema.outcome) is None:
        return None
    try:
        at = case.get(schema.time) if schema.time else None
        return Event(FIRST, values.fraction(case[schema.outcome]), at and time_of(at))
    except Misfit:
        return None


def history(schema: Schema, case: records.Record, stored: Iterable[Event]) -> list[Event]:
    """All of a case's events, in the order of their writing."""
    events = sorted(stored, key=lambda event: (event.event_id != FIRST, event.stamp))
    own = first(schema, case)
    return [own, *(event for event in events if event.event_id != FIRST)] if own else events
