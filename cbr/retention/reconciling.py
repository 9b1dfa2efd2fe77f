"""Importing a history of which some is stored already: the two are one history, from two times.

Experiences and single outcomes have ids, so the two lists are joined. Sums have none, so where
there are any, the longer history is kept.
"""

from collections.abc import Container, Hashable, Iterator, Sequence

from msgspec.structs import replace

from cbr.core.backend import Key
from cbr.retention.change_set import ChangeSet
from cbr.retention.replacing import Predecessor
from cbr.storage import events, experiences
from cbr.storage.events import Confirmation, Event, Merged, Outcome, Receipt, Repeat, Sum


def _name(event: Event) -> Hashable:
    if isinstance(event, Repeat | Merged):
        return events.owner(event)
    if isinstance(event, Outcome):
        return event.of, event.event_id
    return type(event), event.name if isinstance(event, Receipt) else events.owner(event)


def _length(history: Sequence[Event]) -> tuple[int, int]:
    return events.count(history), events.count_outcomes(history)


def joined(stored: Sequence[Event], given: Sequence[Event]) -> list[Event]:
    """Where both have an event, the given one counts, in the stored one's place."""
    confirmed = events.latest(*(x.at for x in (*stored, *given) if isinstance(x, Confirmation)))
    if any(isinstance(x, Sum) and x.outcomes for x in (*stored, *given)):
        kept = list(given if _length(given) >= _length(stored) else stored)
    else:
        by_name = {_name(x): x for x in stored if not isinstance(x, Sum)}
        for event in given:
            if not isinstance(event, Sum):
                old = by_name.get(_name(event))
                by_name[_name(event)] = replace(event, stamp=old.stamp) if old else event
        sums = ([x for x in each if isinstance(x, Sum)] for each in (stored, given))
        kept = [*by_name.values(), *max(sums, key=events.count)]
    if confirmed is None or any(isinstance(x, Confirmation) and x.at == confirmed for x in kept):
        return kept
    return [*(x for x in kept if not isinstance(x, Confirmation)), Confirmation(confirmed)]


def listed_keys(key: Key, history: Sequence[Event] | None) -> list[Key]:
    """Those of the experiences in a history."""
    ids = (events.owner(x) for x in history or () if isinstance(x, Repeat | Merged))
    return [(key[0], id) for id in ids if id and id != key[1]]


def gathered(
    changes: ChangeSet, key: Key, given: Sequence[Event], arriving: Container[Key]
) -> Iterator[Event]:
    """Take the experiences that `given` lists out of other cases, and give their events.

    Up to format 5, a merged id could also be a case's. So a case that is `arriving` stays.
    """
    listed = {events.owner(x): x for x in given if isinstance(x, Repeat | Merged)}
    in_place = set(listed_keys(key, changes.edits.events(key)))
    for other in listed_keys(key, given):
        experience = listed[other[1]]
        if other in in_place or (old := Predecessor.of(changes, other)) is None:
            continue
        if isinstance(experience, Merged) and other in arriving:
            continue
        for event in old.take_out().history:
            if events.is_of_first(event) and not experiences.is_inherited(event):
                yield from experiences.filed_under(other[1], experience.at, [event])
            elif events.owner(event) is not None:
                yield event
