"""Outcomes: events that are stored beside their case."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from cbr import records, values
from cbr.errors import Misfit
from cbr.protocols import Key, Point
from cbr.schema import rules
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


def _time(value: object) -> Any:
    values.instant(value)
    return records.plain(value)


REWARD = rules.parsed(values.fraction)
TIME = rules.parsed(_time)
EVENT_ID = rules.parsed(values.key)
_EVENT = rules.table({"event_id": rules.TEXT, "reward": REWARD, "at": TIME}, required=("event_id",))
_EXPORTED = rules.table({"outcomes": rules.many(_EVENT, most=10_000_000)}, required=("outcomes",))


def exported(value: object, place: str) -> tuple[Event, ...]:
    """The events that an export wrote under the reserved field."""
    found = _EXPORTED.read(value, place)["outcomes"]
    return tuple(Event(each["event_id"], each.get("reward"), each.get("at")) for each in found)


def first(schema: Schema, case: records.Record) -> Event | None:
    """The outcome in the record itself, if it has a readable one."""
    if not schema.outcome or case.get(schema.outcome) is None:
        return None
    try:
        at = case.get(schema.time) if schema.time else None
        return Event(FIRST, values.fraction(case[schema.outcome]), at and _time(at))
    except Misfit:
        return None


def history(schema: Schema, case: records.Record, stored: Iterable[Event]) -> list[Event]:
    """All of a case's events, in the order of their writing."""
    events = sorted(stored, key=lambda event: (event.event_id != FIRST, event.stamp))
    own = first(schema, case)
    return [own, *(event for event in events if event.event_id != FIRST)] if own else events
