"""A case's history as a file holds it, checked on its way back in."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from cbr.core import validation, values
from cbr.core.records import RESERVED, UNFIT, Record
from cbr.schema.reuse import ANY_REWARD
from cbr.similarity.measure import Parse
from cbr.storage import history_fields, supersession
from cbr.storage.events import Event, Repeat, Sum, time_of

_MOST_EVENTS = 10_000_000
_COUNT = validation.integer(0, 10**12)
_NAMES = validation.many(validation.Name)
# Longer than a key, for a merge puts the id of its case before an event's own.
_EVENT_ID = validation.annotated(str, max_length=5_000, title="a text of up to 5,000 characters")
_EVENT = {"id": Any, "reward": Any, "at": Any}
_OUTCOME = validation.table(_EVENT | {"event_id": _EVENT_ID}, ("event_id",))
_REPEAT = validation.table(_EVENT | {"after": _COUNT}, ("id",))
_EXPORTED = validation.table(
    {
        "outcomes": validation.many(_OUTCOME, most=_MOST_EVENTS),
        "repeats": validation.many(_REPEAT, most=_MOST_EVENTS),
        "varying": tuple[str, str | None, str | None],
        "receipts": validation.many(tuple[str, str, str | None], most=_MOST_EVENTS),
        "propensities": validation.many(tuple[validation.Share, str | None], most=_MOST_EVENTS),
        "count": validation.integer(1, 10**12),
        "seen": Any,
        "confirmed": Any,
        "sums": validation.many(validation.many(Any, 3, 6), most=_MOST_EVENTS),
        "votes": validation.many(validation.Weight, 3, 3),
    },
    ("outcomes",),
)


def _read(parse: Parse, given: object, place: str) -> Any:
    return None if given is None else validation.read(parse, given, place)


def _entry(given: Record, place: str, reward: Parse) -> Record:
    """An outcome, or a repeat. A repeat keeps its reward as its record gave it."""
    if given.get("event_id") == " ":
        raise validation.refuse(f"{place}.event_id", " ", "a name")
    if "id" in given:
        validation.read(values.key, given["id"], f"{place}.id")
    earned = _read(reward, given.get("reward"), f"{place}.reward")
    entry = given | {"at": _read(time_of, given.get("at"), f"{place}.at")}
    return entry | {"reward": earned} if "event_id" in given else entry


def _sum(given: Sequence[Any], place: str, reward: Parse) -> list[Any]:
    padded: list[Any] = [*given, *(0, None, None)[len(given) - 3 :]]
    at, outcomes, total, experiences, seen, confirmed = padded
    outcomes = validation.check(outcomes, _COUNT, f"{place}[1]")
    total = validation.check(total, validation.Number, f"{place}[2]")
    experiences = validation.check(experiences, _COUNT, f"{place}[3]")
    if outcomes:
        _read(reward, Sum(None, outcomes, total).mean, f"{place}, its mean reward,")
    elif total:
        raise validation.refuse(f"{place}[1]", outcomes, "a count from 1, as there is a total")
    at, seen, confirmed = (_read(time_of, x, f"{place}, a time,") for x in (at, seen, confirmed))
    return [at, outcomes, total, experiences, seen, confirmed]


def history(value: object, place: str, reward: Parse) -> list[Event]:
    """Check what `history_fields.to_dict` wrote, and read it back."""
    fields = dict(validation.check(value, _EXPORTED, place))
    for name, read in (("outcomes", _entry), ("repeats", _entry), ("sums", _sum)):
        numbered = enumerate(fields.get(name, ()))
        fields[name] = [read(each, f"{place}.{name}[{at}]", reward) for at, each in numbered]
    for name in ("seen", "confirmed"):
        fields[name] = _read(time_of, fields.get(name), f"{place}.{name}")
    votes = fields.get("votes")
    if votes and votes[0] > votes[1]:
        expected = "[those that agree, all of them, a checksum]"
        raise validation.refuse(f"{place}.votes", votes, expected)
    found = history_fields.from_dict(fields)
    if len(history_fields.repeats_in(found)) < sum(isinstance(x, Repeat) for x in found):
        raise validation.refuse(f"{place}.repeats", fields["repeats"], "a list without an id twice")
    return found


class Reserved(NamedTuple):
    """What an export holds in a case's reserved field."""

    history: list[Event] | None = None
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
    return Reserved(history(rest, place, read_reward), note, unfit)
