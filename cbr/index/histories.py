"""What each case of a table has been through, summed up as it arrives."""

import heapq
import itertools
import math
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from cbr.core import records
from cbr.core.backend import Address, Key, Partition, Point
from cbr.index.name_index import NameIndex
from cbr.index.pages import SCALE, SORTS, Contents, Page, sort_of
from cbr.schema.reuse import RewardRange
from cbr.storage import events, history_fields
from cbr.storage.events import Confirmation, Event, Merged, Outcome, Propensity, Receipt, Repeat

_E = TypeVar("_E", bound=Event)

# Python's overheads. An event's are those of its name and, once a period cuts its page, its row.
_HISTORY_BYTES, _PAGE_BYTES, _EVENT_BYTES = 450, 600, 48

OLD = ""
"""The name of the page that stands for all of a case's points of formats 1 to 5."""


class Summary(NamedTuple):
    """A history in figures, in the order of the rows REWARDS to EARLIEST of `Table.facts`."""

    rewards: float
    outcomes: float
    confirmed: float
    seen: float
    experiences: float
    earliest: float


class Found(NamedTuple):
    """An event, with its case and the name of its page."""

    case: Key
    page: str
    event: Any


def _time(latest: float) -> float:
    return latest if math.isfinite(latest) else math.nan


class History:
    """One case's pages. One more event takes the same time, however many there are."""

    __slots__ = (
        "_contents",
        "_sums",
        "has_timed_notes",
        "notes",
        "old",
        "open",
        "pages",
        "passing",
    )

    def __init__(self) -> None:
        self.pages: dict[str, Page] = {}
        self.old: dict[str, Point] | None = None
        self.open: str | None = None
        """The name of a page with room."""
        self.notes: tuple[Event, ...] = ()
        """Its events that are no experience or later outcome, and belong to none."""
        self.has_timed_notes = False
        """Whether one is an outcome or a confirmation."""
        self.passing: tuple[Hashable, History] | None = None
        """Some conditions, and the history of the experiences that pass them."""
        self._contents: Contents | None = None
        self._sums = 0, 0.0, 0.0, -math.inf, -math.inf, math.inf

    def _count(self, page: Page, before: tuple[int, float, float] = (0, 0, 0)) -> None:
        """Add what a page has gained since it had these figures."""
        total, outcomes, experiences, latest, seen, earliest = self._sums
        self._sums = (
            total + page.exact_total - before[0],
            outcomes + page.outcomes - before[1],
            experiences + page.experiences - before[2],
            max(latest, page.latest),
            max(seen, page.seen),
            min(earliest, page.earliest),
        )

    def _note(self, more: tuple[Event, ...]) -> None:
        self.notes += more
        self.has_timed_notes |= any(isinstance(note, Outcome | Confirmation) for note in more)

    def extend(self, page: Page, point: Point, more: list[Event]) -> None:
        """`point` has the page's events so far, and then `more`."""
        before, notes = (page.exact_total, page.outcomes, page.experiences), len(page.notes)
        page.point = point
        page.take_in(more)
        self.pages[point.event], self.passing, self._contents = page, None, None
        self._count(page, before)
        if len(page.notes) > notes:
            self._note(page.notes[notes:])
        if page.size < events.PAGE and point.event != OLD:
            self.open = max(self.open or "", point.event)
        elif self.open == point.event:
            self.open = None

    def remove(self, name: str) -> None:
        del self.pages[name]
        pages, old, still_open = self.pages, self.old, self.open if self.open != name else None
        History.__init__(self)
        self.pages, self.old, self.open = pages, old, still_open
        for page in pages.values():
            self._count(page)
            self._note(page.notes)

    @property
    def is_condensed(self) -> bool:
        """Whether it stands for experiences that may differ from its case."""
        return any(page.has_merged or page.has_sums for page in self.pages.values())

    def contents(self) -> Contents:
        if self._contents is None:
            self._contents = Contents(self.pages.values())
        return self._contents

    def note(self, kind: type[_E]) -> _E | None:
        """Its `Varying`, `Confirmation` or `Votes`; or the `Outcome` of a replaced record."""
        return next((note for note in self.notes if isinstance(note, kind)), None)

    def events(self) -> list[Event]:
        return events.in_order(page.point for page in self.pages.values())

    def events_of_first(self) -> list[Event]:
        """The later outcomes of the case's own record."""
        near = events.in_order(page.point for page in self.pages.values() if page.has_first)
        return [x for x in near if isinstance(x, Outcome) and x.of is None]

    def points(self) -> Iterator[Point]:
        yield from (self.old or {}).values()
        yield from (page.point for name, page in self.pages.items() if name != OLD)

    def first(self, has_own_outcome: bool) -> Outcome | None:
        """The outcome of a replaced record, unless the present record has one of its own."""
        found = None if has_own_outcome or not self.notes else self.note(Outcome)
        return found if found and found.reward is not None else None

    def confirmed_at(self) -> float:
        found = self.note(Confirmation) if self.notes else None
        return events.instant(found.at) if found else math.nan

    def summary(self, has_own_outcome: bool) -> Summary:
        """The outcome in the record itself is not counted."""
        total, outcomes, experiences, latest, seen, earliest = self._sums
        rewards = math.ldexp(total, -SCALE)
        if first := self.first(has_own_outcome):
            rewards, outcomes = rewards + (first.reward or 0), outcomes + 1
            latest = max(latest, events.instant(first.at))  # `max` passes over a NaN in this place.
        seen = max(seen, self.confirmed_at())
        return Summary(rewards, outcomes, _time(latest), _time(seen), 1 + experiences, earliest)


def _name(case: Key, event: Event) -> Hashable | None:
    """What an event is looked up by."""
    if isinstance(event, Repeat | Merged):
        return case[0], events.owner(event)
    if isinstance(event, Outcome):
        return case, event.of, event.event_id
    return (case[0], event.name, None, None) if isinstance(event, Receipt) else None


def _names(case: Key, event: Event) -> Iterator[Hashable]:
    """An event that belongs to a listed experience is also found by that one's key."""
    if (name := _name(case, event)) is not None:
        yield name
    if isinstance(event, Outcome | Receipt | Propensity) and event.of is not None:
        yield case[0], event.of


class Histories(dict[Key, History]):
    """By case. A page may arrive before its case does."""

    def __init__(self, rewards: RewardRange) -> None:
        self.nbytes = 0
        self.sizes = [0] * len(SORTS)
        """How many events there are of each of the `SORTS`."""
        self.condensed = self.summed = 0
        """How many pages have merged or summed experiences, and how many have summed ones."""
        self._rewards = rewards
        self._index: NameIndex | None = None
        self._numbers: dict[Page, int] = {}
        self._numbered: dict[int, Page] = {}
        self._counter = itertools.count()

    @classmethod
    def of(cls, rewards: RewardRange, points: Iterable[Point]) -> "Histories":
        histories = cls(rewards)
        histories.put([point for point in points if point.kind == "outcome"])
        return histories

    def index(self) -> NameIndex:
        """It is made on first use, for queries need none."""
        if self._index is None:
            index = NameIndex()
            self._numbers, self._numbered = {}, {}
            for history in self.values():
                for page in history.pages.values():
                    self._enter(index, page, events.decode(page.point.body))
            self._index = index
        return self._index

    def _enter(self, index: NameIndex, page: Page, more: list[Event]) -> None:
        if page not in self._numbers:
            self._numbers[page] = number = next(self._counter) % 2**32
            self._numbered[number] = page
        case, number = page.point.key, self._numbers[page]
        for event in more:
            for name in _names(case, event):
                index.add(name, number)

    def _find(self, name: Hashable) -> Found | None:
        if not self:
            return None
        for number in dict.fromkeys(self.index().numbers(name)):
            point = self._numbered[number].point
            for event in reversed(events.decode(point.body)):
                if _name(point.key, event) == name:
                    return Found(point.key, point.event, event)
        return None

    def pages_of(self, case: Key, id: str) -> list[Point]:
        """At least those of a case's pages that have an experience, or its events."""
        numbers = set(self.index().numbers((case[0], id)))
        return [x for number in numbers if (x := self._numbered[number].point).key == case]

    def experience(self, key: Key) -> Found | None:
        """The repeat, or the merged record, that has this key."""
        return self._find(key) if self.sizes[0] or self.sizes[1] else None

    def outcome(self, case: Key, of: str | None, event_id: str) -> Found | None:
        return self._find((case, of, event_id))

    def receipt(self, partition: Partition, name: str) -> Found | None:
        return self._find((partition, name, None, None))

    def oldest(self, sort: int, count: int) -> list[Found]:
        """The first written of one of the `SORTS`."""
        pages = [x for history in self.values() for x in history.pages.values() if x.sizes[sort]]
        found: list[Found] = []
        for page in heapq.nsmallest(count, pages, key=lambda page: page.oldest[sort]):
            if len(found) == count and page.oldest[sort] > found[-1].event.stamp:
                break
            point = page.point
            listed = (event for event in events.decode(point.body) if sort_of(event) == sort)
            found += (Found(point.key, point.event, event) for event in listed)
            found = sorted(found, key=lambda each: each.event.stamp)[:count]
        return found

    def stamp(self, address: Address) -> int | None:
        history = self.get((address.partition, address.id))
        if history is None or address.kind != "outcome":
            return None
        if history.old and address.event in history.old:
            return history.old[address.event].stamp
        page = history.pages.get(address.event)
        return page.point.stamp if page and address.event != OLD else None

    def points(self) -> Iterator[Point]:
        return (point for history in self.values() for point in history.points())

    def put(self, points: Iterable[Point]) -> set[Key]:
        """Take in pages, and their tombstones. Gives the cases whose histories they are."""
        touched, with_old = set(), set()
        for point in points:
            key = point.key
            touched.add(key)
            if (history := self.get(key)) is None:
                history = self[key] = History()
                self.nbytes += _HISTORY_BYTES
            if history.old and history.old.pop(point.event, None):
                with_old.add(key)
            if history_fields.is_old(point):
                history.old = history.old or {}
                history.old[point.event] = point
                with_old.add(key)
            elif point.event != OLD:
                self._put_page(history, point)
        for key in with_old:
            old = history_fields.stored(list((self[key].old or {}).values()))
            body = records.encode(old) if old else ""
            self._put_page(self[key], Point("outcome", *key, OLD, body=body))
        for key in touched:
            if not self[key].pages and not self[key].old:
                del self[key]
                self.nbytes -= _HISTORY_BYTES
        return touched

    def _put_page(self, history: History, point: Point) -> None:
        """A point without a body removes its page."""
        page = history.pages.get(point.event)
        if page:
            self._weigh(page, -1)
            kept = page.point.body[:-1]
            if not (point.body.startswith(kept) and point.body[len(kept)] in ",]"):
                self._forget(page)
                history.remove(point.event)
                page = None
        if not point.body:
            return
        rest = point.body[len(page.point.body) :] if page else point.body[1:]
        more = events.decode(f"[{rest or ']'}")
        page = page or Page(point, self._rewards)
        history.extend(page, point, more)
        self._weigh(page, 1)
        if self._index is not None:
            self._enter(self._index, page, more)

    def _weigh(self, page: Page, sign: int) -> None:
        self.nbytes += sign * (_PAGE_BYTES + _EVENT_BYTES * page.size + len(page.point.body))
        self.condensed += sign * (page.has_merged or page.has_sums)
        self.summed += sign * page.has_sums
        self.sizes = [x + sign * y for x, y in zip(self.sizes, page.sizes, strict=True)]

    def _forget(self, page: Page) -> None:
        if self._index is not None:
            number = self._numbers.pop(page)
            del self._numbered[number]
            for event in events.decode(page.point.body):
                for name in _names(page.point.key, event):
                    self._index.remove(name, number)
