"""A case is a record and a history: a list of events, which is stored in pages beside it.

The record is the case's first experience. An event with `of` belongs to the experience that has
that id, and where `of` is None, to the first.
"""

import hashlib
import itertools
import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import msgspec

from cbr.core import records, values
from cbr.core.backend import Key, Partition, Point
from cbr.core.paths import value_at
from cbr.errors import ValidationError
from cbr.schema.reuse import RewardRange
from cbr.schema.schema import Schema

Time = str | int | float | None
How = Literal["merged", "folded"]

PAGE = 64
"""The most events in a page. A point costs hundreds of bytes, and a write repeats its page."""

FIRST = ""
"""The event id of the outcome in a record itself."""
FEEDBACK = "feedback"
"""That of a logged decision's reward, where the schema has no outcome field."""


class _Event(msgspec.Struct, array_like=True, frozen=True, gc=False, kw_only=True):
    stamp: int = 0
    """When it was written, which orders a history. 0 until then."""


class Repeat(_Event, tag="r", frozen=True):
    """A record that equals the case's own but for these three values, which are as it gave them."""

    id: Any
    at: Time
    reward: Any


class Varying(_Event, tag="f", frozen=True):
    """The fields that the values of the case's repeats stand in, whatever a later schema says."""

    id: str
    time: str | None
    outcome: str | None


class Merged(_Event, tag="m", frozen=True):
    """A record whose other fields were given up on request. One that was a case is "folded"."""

    id: str
    at: Time
    reward: float | None
    how: How = "merged"


class Outcome(_Event, tag="o", frozen=True):
    """An outcome that came after its experience, which happened at the time `since`."""

    event_id: str
    at: Time
    reward: float | None
    of: str | None = None
    since: Time = None


class Sum(_Event, tag="s", frozen=True):
    """Experiences and outcomes that a full partition no longer lists. `at` is their mean time."""

    at: Time
    outcomes: int
    total: float
    experiences: int = 0
    seen: Time = None
    """The time of the latest of the experiences."""
    confirmed: Time = None
    """The time of the latest of them all."""

    @property
    def mean(self) -> float:
        """Rounded, or the mean of rewards at the end of their range could lie past it."""
        return float(f"{self.total / self.outcomes:.12g}")


class Receipt(_Event, tag="e", frozen=True):
    """The event id that an experience was retained under, after its step's number."""

    name: str
    digest: str
    """Of all the call's records, which tells a retry from a mistake in the event id."""
    of: str | None = None

    def left_behind(self, partition: Partition) -> Point:
        """What stands for it once its experience is deleted. It has nothing of the record."""
        name = hashlib.blake2b(self.name.encode(), digest_size=12).hexdigest()
        return Point("receipt", partition, name, body=records.encode(self.digest))


class Propensity(_Event, tag="p", frozen=True):
    """The probability with which advice chose an experience's solution."""

    value: float
    of: str | None = None


class Confirmation(_Event, tag="c", frozen=True):
    at: Time


class Votes(_Event, tag="v", frozen=True):
    """What a recorded audit found around a case. It holds while the case has this `checksum`."""

    agreeing: float
    total: float
    checksum: int


Experience = Repeat | Merged
Belonging = Outcome | Receipt | Propensity
Event = Experience | Belonging | Varying | Sum | Confirmation | Votes

Marks = tuple[str, ...]
"""Texts, one of which is in every page that has some event. Other pages need not be decoded."""
SUM_MARKS, REPEAT_MARKS, INHERITED_MARKS = ('["s",',), ('["r",',), ('["o","",',)
VARYING_MARKS, ANY_PAGE = ('["f",',), ("",)

decode = msgspec.json.Decoder(list[Event]).decode


def pages(key: Key, history: Sequence[Event], written: int = 0) -> Iterator[Point]:
    """The points of a case's history, but for those that the first `written` events fill."""
    for start in range(written - written % PAGE, len(history), PAGE):
        body = records.encode(history[start : start + PAGE])
        yield Point("outcome", *key, page_name(start // PAGE), body=body)


def page_name(number: int) -> str:
    return f"#{number:06}"


def in_order(pages: Iterable[Point]) -> list[Event]:
    by_name = sorted(pages, key=lambda page: page.event)
    events = itertools.chain.from_iterable(decode(page.body) for page in by_name)
    return sorted(events, key=lambda event: event.stamp)


def owner(event: Event) -> str | None:
    """The id of the experience that an event is, or belongs to. None for the case's first."""
    if isinstance(event, Repeat | Merged):
        return str(event.id) if type(event.id) in (str, int) else values.spelling(event.id)
    return event.of if isinstance(event, Outcome | Receipt | Propensity) else None


def is_of_first(event: Event) -> bool:
    """Whether it belongs to the case's own record, and not to the case as a whole."""
    return isinstance(event, Outcome | Receipt | Propensity) and event.of is None


def marks_of(id: str) -> Marks:
    """Those of an experience's events. A repeat's id may be a number."""
    may_be_bare = id.lstrip("-")[:1].isdigit() or id in ("true", "false")
    return (records.encode(id), f'",{id},', f'",{id}.0,') if may_be_bare else (records.encode(id),)


def is_marked(body: str, marks: Marks) -> bool:
    return any(map(body.__contains__, marks))


def count(history: Iterable[Event]) -> int:
    """How many experiences a case stands for."""
    more = (
        x.experiences if isinstance(x, Sum) else isinstance(x, Repeat | Merged) for x in history
    )
    return 1 + sum(more)


def count_outcomes(history: Iterable[Event]) -> int:
    return sum(
        x.outcomes if isinstance(x, Sum) else getattr(x, "reward", None) is not None
        for x in history
    )


def instant(at: Time) -> float:
    return math.nan if at is None else values.instant(at)


def latest(*times: Time) -> Time:
    return max((at for at in times if at is not None), key=values.instant, default=None)


def checksum(schema: Schema, case: records.Record) -> int:
    """A checksum of what an audit judges: the problem and its solution."""
    names = sorted({*schema.features, *schema.search.fields, *schema.solution_fields})
    return zlib.crc32(records.encode({name: value_at(case, name) for name in names}).encode())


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


def reward_in(schema: Schema, case: records.Record) -> float | None:
    """The outcome in the record itself, if it has a readable one."""
    try:
        reward = value_at(case, schema.outcome)
        return None if reward is None else schema.rewards.any_reward(reward)
    except ValidationError:
        return None


def is_within(units: RewardRange, history: Iterable[Event]) -> bool:
    """Whether its rewards fit a range. They may have been stored under another."""
    for event in history:
        if isinstance(event, Sum) and event.outcomes:
            reward = event.mean
        elif isinstance(event, Repeat | Merged | Outcome) and event.reward is not None:
            reward = units.unbounded(event.reward)
        else:
            continue
        if not units.worst <= reward <= units.best:
            return False
    return True
