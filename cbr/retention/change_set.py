"""One change to a partition's cases and histories, in which no count and no reward is lost."""

from collections.abc import Callable, Collection, Iterable, Sequence

from msgspec.structs import replace

from cbr.core import paths, records
from cbr.core.backend import Address, Key, Partition, Point, tombstone
from cbr.index.histories import Found, Histories
from cbr.index.history_edits import HistoryEdits
from cbr.retention import outcome_sums
from cbr.storage import events, experiences, steps, supersession
from cbr.storage.events import Event, Experience, How, Merged, Receipt, Repeat, Sum, Time, Varying
from cbr.storage.experiences import Case
from cbr.storage.ingest import checking
from cbr.storage.store import Outdated, Store


def _first_heir(key: Key, history: list[Event]) -> Repeat | Merged:
    """A repeat, a merged record, or else an experience that is taken out of a sum."""
    for kind in (Repeat, Merged):
        for event in history:
            if isinstance(event, kind):
                return event
    at, summed = next(
        (at, x) for at, x in enumerate(history) if isinstance(x, Sum) and x.experiences
    )
    history[at] = replace(summed, experiences=summed.experiences - 1)
    return Merged(checking.fresh_id({"after": key[1]}), summed.at, None)


class ChangeSet:
    """Each method sees what the earlier ones did."""

    def __init__(self, store: Store, histories: Histories) -> None:
        self.store, self.schema, self.histories = store, store.schema, histories
        self.edits = HistoryEdits(histories, store.stamp)
        self._written: dict[Key, Point | None] = {}
        """None for a case that is removed."""
        self._read: dict[Key, Point | None] = {}
        self._relied_on: dict[Key, int] = {}
        self._receipts: list[Point] = []
        self._moved: dict[Key, Key] = {}

    def points(self) -> list[Point]:
        found = self.edits.points()
        for key, point in self._written.items():
            old = self._read.get(key)
            if point:
                found.append(replace(point, stamp=old.stamp) if old else point)
            elif old:
                found.append(tombstone(old.address, old.stamp))
        if found and self._relied_on:
            unwritten = self._relied_on.keys() - self._written.keys()
            found += (Point("case", *key, stamp=self._relied_on[key]) for key in unwritten)
        return found + self._receipts

    def leave_behind(self, partition: Partition, receipts: Iterable[Receipt]) -> None:
        """So that a retry does not bring back what is deleted."""
        self._receipts += (receipt.left_behind(partition) for receipt in receipts)

    def touches(self, key: Key) -> bool:
        return key in self._written or self.edits.touches(key)

    def rely_on(self, key: Key, stamp: int) -> None:
        """Have the change prepared again if another handle has replaced this case."""
        if self.store.backend.shared:
            self._relied_on[key] = stamp

    def take_as_read(self, point: Point) -> None:
        """A case that is at hand, without its vectors. The change fails if it is no longer so."""
        self._read.setdefault(point.key, point)

    def read(self, keys: Collection[Key]) -> None:
        """Fetch at once the cases that will be needed."""
        if unread := [key for key in keys if key not in self._read]:
            vectors = bool(self.schema.search.names)
            stored = self.store.backend.fetch(
                [Address("case", *x) for x in unread], vectors=vectors
            )
            self._read |= dict.fromkeys(unread) | {point.key: point for point in stored}

    def point(self, key: Key) -> Point | None:
        if key in self._written:
            return self._written[key]
        self.read([key])
        return self._read[key]

    def experience(self, key: Key) -> Found | None:
        """The event of a repeat or a merged record that is stored, in the case that has it now."""
        found = self.histories.experience(key)
        if found is None or not self.touches(found.case):
            return found
        case = found.case
        while case in self._moved:
            case = self._moved[case]
        near = self.edits.events(case, of=key[1])
        listed = (x for x in near if isinstance(x, Repeat | Merged) and events.owner(x) == key[1])
        return next((Found(case, "", event) for event in listed), None)

    def notes(self, key: Key) -> Sequence[Event]:
        """Some of its events, among them any `Varying`."""
        if key in self._written:
            return self.edits.events(key, events.VARYING_MARKS)
        return self.histories[key].notes if key in self.histories else ()

    def case(self, key: Key) -> Case:
        if (point := self.point(key)) is None:
            raise Outdated
        return Case(supersession.split(point)[0], self.edits.events(key))

    def put(self, point: Point) -> None:
        self._written[point.key] = point

    def copy(self, source: Key, id: str, case: Case) -> None:
        """Store a case that has the vectors of another, and is superseded if that one is."""
        point, key = self.point(source), (source[0], id)
        assert point
        if note := supersession.split(point)[1]:
            self.put(supersession.point(key, case.record, note))
        else:
            body = records.body_of(case.record, self.schema.search.vector)
            self.put(Point("case", *key, body=body, vectors=point.vectors))
        self.edits.set(key, case.history)
        self._moved[source] = key

    def remove(self, key: Key) -> None:
        self.read([key])
        self._written[key] = None
        self.edits.set(key, [])

    def rename(self, key: Key, id: str) -> None:
        record, history = self.case(key)
        self.copy(key, id, Case(paths.replaced(record, {self.schema.id: id}), history))
        self.remove(key)

    def repeat(self, key: Key, repeat: Repeat, belongings: Sequence[Event] = ()) -> None:
        """Add an experience to a case that it equals."""
        added: list[Event] = [repeat]
        if not any(isinstance(note, Varying) for note in self.notes(key)):
            added.insert(0, experiences.varying(self.schema))
        if belongings:
            added += experiences.filed_under(events.owner(repeat), repeat.at, belongings)
        self.edits.append(key, added)

    def merge(
        self, key: Key, id: str, at: Time, case: Case, how: How, now: Callable[[], float]
    ) -> None:
        """Let a case stand for another, whose fields are given up."""
        added = list(experiences.as_merged(self.schema, id, at, case, how))
        sums = [event for event in added if isinstance(event, Sum)]
        self.edits.append(key, [event for event in added if not isinstance(event, Sum)])
        if sums:
            self.add_sums(key, sums, now)

    def unlink(self, key: Key) -> None:
        """Leave a step of a game with its return alone."""
        if point := self.point(key):
            record = steps.ending(self.schema, records.decode(point.body))
            self.put(replace(point, body=records.body_of(record, self.schema.search.vector)))

    def add_sums(self, key: Key, more: Sequence[Sum], now: Callable[[], float]) -> None:
        sums = list(more)

        def gathered(event: Event) -> Event | None:
            if isinstance(event, Sum):
                sums.append(event)
                return None
            return event

        self.edits.edit(key, gathered, events.SUM_MARKS)
        self.edits.append(key, outcome_sums.compressed(sums, now))

    def take_out(self, key: Key, experience: Experience) -> list[Event]:
        """Remove an experience that a case lists. Gives its events, as if it were a case."""
        id, taken = events.owner(experience), []

        def unless_own(event: Event) -> Event | None:
            if events.owner(event) != id:
                return event
            taken.append(event)
            return None

        self.edits.edit(key, unless_own, of=id)
        return list(experiences.filed_under(None, None, sorted(taken, key=lambda x: x.stamp)))

    def take_out_first(self, key: Key, *, alone: bool) -> Case:
        """Remove a case's own record, for another to replace it. One of its repeats takes over.

        Without a repeat, and unless it goes `alone`, it takes its whole history.
        """
        case = self.case(key)
        repeats = [event for event in case.history if isinstance(event, Repeat)]
        if not repeats and not (alone and events.count(case.history) > 1):
            self.remove(key)
            return case
        # The others may well be replaced next, in order, and each heir costs the whole history.
        heir = repeats[len(repeats) // 2] if repeats else None
        self.hand_over(key, [x for x in case.history if not events.is_of_first(x)], heir)
        return Case(case.record, list(filter(events.is_of_first, case.history)))

    def hand_over(self, key: Key, history: list[Event], heir: Experience | None = None) -> None:
        """Replace a case by one whose own record is in this history: by default, its first."""
        heir = heir or _first_heir(key, history)
        id = events.owner(heir)
        assert id
        fields = experiences.varying_in(self.schema, history)
        record = experiences.record_of(self.case(key).record, fields, heir)
        kept: list[Event] = []
        for event in history:
            kept += (
                experiences.filed_under(None, None, [event])
                if events.owner(event) == id
                else [event]
            )
        if heir.reward is not None and not fields.outcome:
            kept.insert(0, events.Outcome(events.FIRST, heir.at, heir.reward))
        if not any(isinstance(event, Repeat) for event in kept):
            kept = [event for event in kept if not isinstance(event, Varying)]
        self.copy(key, id, Case(record, kept))
        self.remove(key)
