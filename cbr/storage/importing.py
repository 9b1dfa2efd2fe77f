"""A case's experience as a file holds it, checked on its way back in."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from cbr.core import validation, values
from cbr.core.records import RESERVED, UNFIT, Record
from cbr.schema.reuse import ANY_REWARD
from cbr.similarity.measure import Parse
from cbr.storage import supersession
from cbr.storage.events import LEDGER, Event, Experience, Ledger, Sum, Votes, time_of

_COUNT = validation.integer(1, 10**12)
_NAMES = validation.many(validation.Name)
# Longer than a key, for a merge puts the id of its case before an event's own.
_EVENT_ID = validation.annotated(str, max_length=5_000, title="a text of up to 5,000 characters")
_EVENT = validation.table({"event_id": _EVENT_ID, "reward": Any, "at": Any}, ("event_id",))
_EXPORTED = validation.table(
    {
        "outcomes": validation.many(_EVENT, most=10_000_000),
        "count": _COUNT,
        "seen": Any,
        "confirmed": Any,
        "sums": validation.many(validation.many(Any, 3, 3), most=1000),
        "votes": validation.many(validation.Weight, 3, 3),
    },
    ("outcomes",),
)


def _votes(listed: Sequence[float] | None, place: str) -> Votes | None:
    if not listed:
        return None
    agreeing, total, checksum = listed
    if agreeing > total:
        raise validation.refuse(place, listed, "[those that agree, all of them, a checksum]")
    return Votes(agreeing, total, int(checksum))


def experience(value: object, place: str, reward: Parse) -> Experience:
    """Check what `Experience.to_dict` wrote, and read it back."""

    def read(parse: Parse, given: object, name: str) -> Any:
        return None if given is None else validation.read(parse, given, f"{place}.{name}")

    fields = validation.check(value, _EXPORTED, place)
    events = []
    for number, each in enumerate(fields["outcomes"]):
        name = f"outcomes[{number}]"
        if each["event_id"] == LEDGER:
            raise validation.refuse(f"{place}.{name}.event_id", LEDGER, "a name")
        earned = read(reward, each.get("reward"), f"{name}.reward")
        events.append(Event(each["event_id"], earned, read(time_of, each.get("at"), f"{name}.at")))
    sums = []
    for number, (at, outcomes, total) in enumerate(fields.get("sums", ())):
        name = f"sums[{number}]"
        outcomes = validation.check(outcomes, _COUNT, f"{place}.{name}[1]")
        total = validation.check(total, validation.Number, f"{place}.{name}[2]")
        read(reward, Sum(None, outcomes, total).mean, f"{name}, its mean reward,")
        sums.append(Sum(read(time_of, at, f"{name}[0]"), outcomes, total))
    seen = read(time_of, fields.get("seen"), "seen")
    confirmed = read(time_of, fields.get("confirmed"), "confirmed")
    votes = _votes(fields.get("votes"), f"{place}.votes")
    ledger = Ledger(
        experiences=fields.get("count", 1),
        seen=seen,
        confirmed=confirmed,
        sums=tuple(sums),
        votes=votes,
    )
    has_ledger = len(fields) > 1  # Every key but "outcomes" belongs to the ledger.
    return Experience(tuple(events), ledger if has_ledger else None)


class Reserved(NamedTuple):
    """What an export holds in a case's reserved field."""

    experience: Experience | None = None
    note: Record | None = None
    """Why it is superseded, if it is."""
    unfit: Sequence[str] = ()


def reserved(value: object, place: str, reward: Parse) -> Reserved:
    """Check the reserved field. A table holds it as JSON text."""
    value = values.structure(value)
    if not isinstance(value, dict):
        raise validation.refuse(place, value, "a table of names and values")
    rest = dict(value)
    unfit = validation.check(rest.pop(UNFIT, None) or [], _NAMES, f"{place}.{UNFIT}")
    note = None
    if (given := rest.pop(supersession.NOTE, None)) is not None:
        fields = validation.check(given, supersession.SHAPE, f"{place}.superseded")
        note = supersession.note(**fields)
    if not rest and (note or unfit):
        return Reserved(None, note, unfit)
    read_reward = ANY_REWARD if RESERVED in unfit else reward
    return Reserved(experience(rest, place, read_reward), note, unfit)
