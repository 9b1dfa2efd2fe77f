"""Removing some of a case's experiences, and leaving the others as they were."""

import functools
from collections.abc import Sequence

import attrs

from cbr.core.backend import Key
from cbr.core.records import Record
from cbr.retention.change_set import ChangeSet
from cbr.storage import events
from cbr.storage.events import Event, Merged, Receipt, Repeat, Sum
from cbr.storage.experiences import Case


@attrs.frozen(slots=False)
class Removal:
    """What goes of one case."""

    case: Key
    whole: bool = False
    first: bool = False
    """Whether its own record goes."""
    listed: Sequence[Repeat | Merged | Sum] = ()
    erases_fields: bool = False
    """Whether the record's fields must go with it, and so may not stand for merged experiences."""

    @functools.cached_property
    def _names(self) -> set[str | Sum | None]:
        return {x if isinstance(x, Sum) else events.owner(x) for x in self.listed}

    def takes(self, event: Event) -> bool:
        """Whether it is one of the `listed`, or belongs to one."""
        return (event if isinstance(event, Sum) else events.owner(event)) in self._names

    def survivors(self, history: Sequence[Event]) -> list[Event] | None:
        """What is left of the case's history. None if nothing is left of the case."""
        if self.whole:
            return None
        kept = [event for event in history if not self.takes(event)]
        if not self.first:
            return kept
        kept = [event for event in kept if not events.is_of_first(event)]
        has_heir = any(isinstance(event, Repeat) for event in kept)
        return kept if has_heir or (events.count(kept) > 1 and not self.erases_fields) else None


@attrs.define
class Gone:
    """What some removals took."""

    ids: set[str] = attrs.field(factory=set)
    summed: int = 0
    """How many more experiences there were, which had no ids."""
    cases: list[Record] = attrs.field(factory=list)
    """The records of the cases of which nothing is left."""

    def note(self, removal: Removal, case: Case) -> None:
        listed: Sequence[Event] = removal.listed
        if removal.survivors(case.history) is None:
            self.cases.append(case.record)
            listed = case.history
        if removal.whole or removal.first:
            self.ids.add(removal.case[1])
        self.summed += sum(x.experiences for x in listed if isinstance(x, Sum))
        self.ids.update(events.owner(x) or "" for x in listed if isinstance(x, Repeat | Merged))


def remove(changes: ChangeSet, removal: Removal, gone: Gone) -> None:
    key, case = removal.case, changes.case(removal.case)
    gone.note(removal, case)
    kept = removal.survivors(case.history)
    receipts = {event for event in case.history if isinstance(event, Receipt)}
    changes.leave_behind(
        key[0], receipts.difference(x for x in kept or () if isinstance(x, Receipt))
    )
    if kept is None:
        changes.remove(key)
    elif removal.first:
        changes.hand_over(key, kept)
    else:
        changes.edits.edit(key, lambda event: None if removal.takes(event) else event)


def remove_one(changes: ChangeSet, key: Key) -> Gone:
    """Remove the experience with this key. Of a repeat's case, only its own pages are read."""
    gone = Gone()
    if changes.point(key):
        remove(changes, Removal(key, first=True, erases_fields=True), gone)
    if listed := changes.experience(key):
        taken = changes.take_out(listed.case, listed.event)
        changes.leave_behind(key[0], (event for event in taken if isinstance(event, Receipt)))
        gone.ids.add(key[1])
    return gone
