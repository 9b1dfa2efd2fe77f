"""A record that takes a stored id. An outcome belongs to the solution that earned it."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from cbr.core import paths, records
from cbr.core.backend import Key
from cbr.core.records import Record
from cbr.errors import ValidationError
from cbr.index.histories import Found
from cbr.retention.change_set import ChangeSet
from cbr.schema.schema import Schema
from cbr.storage import events, experiences, supersession
from cbr.storage.events import Event, Merged, Outcome, Repeat, Time, Varying
from cbr.storage.experiences import Case
from cbr.storage.ingest.checking import Entry


def label(schema: Schema, solution: object) -> str | None:
    with contextlib.suppress(ValidationError):
        return None if solution is None else str(schema.role_readers["solution"].parse(solution))
    return None


def repeat_of(schema: Schema, record: Record, history: Sequence[Event], at: Time) -> Repeat:
    """A record as an event. The outcome of one that it replaced stands in for its own."""
    reward = paths.value_at(record, schema.outcome)
    if reward is None and (own := experiences.own_outcome(schema, record, history)):
        reward = own.reward
    return Repeat(paths.value_at(record, schema.id), at, reward)


class Predecessor(NamedTuple):
    """The stored experience that has a record's id."""

    changes: ChangeSet
    key: Key
    listed: Found | None
    """Its event, unless it is a case's own record."""
    record: Record

    @classmethod
    def of(cls, changes: ChangeSet, key: Key) -> "Predecessor | None":
        if point := changes.point(key):
            return cls(changes, key, None, supersession.split(point)[0])
        listed = changes.experience(key)
        if listed is None or (point := changes.point(listed.case)) is None:
            return None
        changes.rely_on(listed.case, point.stamp)
        fields = experiences.varying_in(changes.schema, changes.notes(listed.case))
        record = experiences.record_of(supersession.split(point)[0], fields, listed.event)
        return cls(changes, key, listed, record)

    @property
    def is_merged(self) -> bool:
        return self.listed is not None and isinstance(self.listed.event, Merged)

    @property
    def has_repeats(self) -> bool:
        notes = () if self.listed else self.changes.notes(self.key)
        if not any(isinstance(note, Varying) for note in notes):
            return False
        near = self.changes.edits.events(self.key, events.REPEAT_MARKS)
        return any(isinstance(event, Repeat) for event in near)

    def history(self) -> list[Event]:
        """The events that go where it goes. A case without repeats takes all of its own."""
        edits = self.changes.edits
        if self.listed:
            near = edits.events(self.listed.case, of=self.key[1])
            return experiences.events_of(self.key[1], near)
        history = edits.events(self.key)
        return [x for x in history if events.is_of_first(x)] if self.has_repeats else history

    def has_other_solution(self, entry: Entry) -> bool:
        """One that had no solution has earned nothing with one."""
        schema = self.changes.schema
        before = paths.value_at(self.record, schema.solution) if schema.solution else None
        return before is not None and label(schema, before) != label(schema, entry.solution)

    def must_stay(self, entry: Entry, *, corrects: bool) -> bool:
        """Whether it has earned something with another solution, or stands for merged experiences.

        If the record `corrects` it, the outcome in the one takes the place of that in the other.
        """
        if not self.has_other_solution(entry):
            return False
        schema, history = self.changes.schema, self.history()
        outcomes, _ = experiences.earnings(schema, self.record, history)
        if corrects and entry.rated and experiences.own_outcome(schema, self.record, history):
            outcomes -= 1
        return outcomes > 0 or events.count(history) > 1

    def has_state_of(self, record: Record) -> bool:
        free = experiences.free_fields(self.changes.schema)
        same = experiences.state(self.record, free) == experiences.state(record, free)
        return same and not self.is_merged

    def rename(self, id: str) -> None:
        """Leave it in use, under another id."""
        if self.listed is None:
            self.changes.rename(self.key, id)
            return

        def renamed(event: Event) -> Event:
            if events.owner(event) != self.key[1]:
                return event
            is_itself = isinstance(event, Repeat | Merged)
            return replace(event, id=id) if is_itself else replace(event, of=id)

        self.changes.edits.edit(self.listed.case, renamed, of=self.key[1])

    def take_out(self, *, alone: bool = False) -> Case:
        """With `alone`, what was merged into it stays behind, as it would beside repeats."""
        if self.listed is None:
            return self.changes.take_out_first(self.key, alone=alone)
        history = self.changes.take_out(self.listed.case, self.listed.event)
        event = self.listed.event
        if event.reward is not None and not self.changes.schema.outcome:
            history.insert(0, Outcome(events.FIRST, event.at, event.reward))
        return Case(self.record, history)

    def inherited_by(self, entry: Entry, history: Sequence[Event]) -> list[Event]:
        """The events for a record that replaces it. Its outcome outlives one that has none."""
        own = experiences.own_outcome(self.changes.schema, self.record, history)
        rest = [event for event in history if not experiences.is_inherited(event)]
        return [own, *rest] if own and not entry.rated else rest

    def update_repeat(self, record: Record) -> None:
        """Give a repeat the time and outcome of a record that has its state."""
        assert self.listed
        schema, old = self.changes.schema, self.listed.event
        at = events.time_in(schema, record) if schema.time else old.at
        new = replace(repeat_of(schema, record, (), at), stamp=old.stamp)
        if new.reward is None:
            new = replace(new, reward=old.reward)
        if records.encode(new) == records.encode(old):
            return

        def updated(event: Event) -> Event:
            if events.owner(event) != self.key[1]:
                return event
            if isinstance(event, Repeat):
                return new
            return replace(event, since=at) if isinstance(event, Outcome) else event

        self.changes.edits.edit(self.listed.case, updated, of=self.key[1])

    def give_way(self, entry: Entry, record: Record) -> list[Event] | None:
        """Make room for a record that may have what it earned. Gives the events to store it with.

        None if the record has been stored in its place as a repeat, or will be as a case that
        keeps its history.
        """
        if self.listed and self.has_state_of(record):
            self.update_repeat(record)
            return None
        if self.listed or (self.has_repeats and not self.has_state_of(record)):
            return self.inherited_by(entry, self.take_out().history)
        own = events.reward_in(self.changes.schema, self.record)
        if own is not None and not entry.rated:
            first = Outcome(events.FIRST, events.time_in(self.changes.schema, self.record), own)
            edits = self.changes.edits
            edits.edit(
                self.key,
                lambda x: None if experiences.is_inherited(x) else x,
                events.INHERITED_MARKS,
            )
            edits.append(self.key, [first])
        return None
