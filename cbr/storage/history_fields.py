"""A history as an export holds it, under the reserved field. Formats 1 to 5 stored it so too.

Merged experiences are listed among the `outcomes`, as "merged:ID" or "folded:ID", and their later
outcomes as "merged-from:ID:EVENT". A repeat says `after` how many of the `outcomes` it came.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from cbr.core import records, values
from cbr.core.backend import Point
from cbr.core.records import Record
from cbr.storage import events
from cbr.storage.events import (
    Confirmation,
    Event,
    Merged,
    Outcome,
    Propensity,
    Receipt,
    Repeat,
    Sum,
    Varying,
    Votes,
)

_MOVED = "merged-from:"
_LEDGER = " "  # Up to format 5, the event that held all but the outcomes.


def listed(event: Repeat | Merged | Outcome, repeats: Mapping[str | None, Any]) -> Record:
    """An event's outcome as users see it. `repeats` has the ids of the case's repeats."""
    owner = events.owner(event)
    if isinstance(event, Merged):
        name = f"{event.how}:{event.id}"
    elif isinstance(event, Repeat):
        name = events.FIRST
    elif owner is None or owner in repeats:
        name = event.event_id
    else:
        name = f"{_MOVED}{owner}:{event.event_id}"
    entry = {"event_id": name, "reward": event.reward, "at": event.at}
    return entry | {"id": owner} if owner in repeats else entry


def repeats_in(history: Iterable[Event]) -> dict[str | None, Repeat]:
    return {events.owner(event): event for event in history if isinstance(event, Repeat)}


def to_dict(history: Sequence[Event]) -> Record:
    fields: Record = {"outcomes": []}
    repeats = repeats_in(history)
    if (count := events.count(history)) > 1:
        fields["count"] = count
    for event in history:
        match event:
            case Merged() | Outcome():
                fields["outcomes"].append(listed(event, repeats))
            case Repeat(id, at, reward):
                place = {"after": len(fields["outcomes"])} if fields["outcomes"] else {}
                fields.setdefault("repeats", []).append(
                    {"id": id, "reward": reward, "at": at} | place
                )
            case Receipt(name, digest, of):
                fields.setdefault("receipts", []).append([name, digest, of])
            case Propensity(value, of):
                fields.setdefault("propensities", []).append([value, of])
            case Sum(at, outcomes, total, experiences, seen, confirmed):
                each = [at, outcomes, total, experiences, seen, confirmed]
                fields.setdefault("sums", []).append(each)
            case Varying(id, time, outcome):
                fields["varying"] = [id, time, outcome]
            case Confirmation(at):
                fields["seen"] = at
            case Votes(agreeing, total, checksum):
                fields["votes"] = [agreeing, total, checksum]
    return fields


def _event(entry: Record) -> Merged | Outcome:
    name, at, reward = entry["event_id"], entry.get("at"), entry.get("reward")
    if entry.get("id") is not None:
        return Outcome(name, at, reward, values.spelling(entry["id"]))
    how, _, rest = name.partition(":")
    if how in ("merged", "folded") and rest.strip():
        return Merged(rest, at, reward, how)
    of, _, event_id = rest.rpartition(":")
    if name.startswith(_MOVED) and of and event_id:
        return Outcome(event_id, at, reward, of)
    return Outcome(name, at, reward)


def _linked(event: Event, times: Mapping[str | None, events.Time]) -> Event:
    """An outcome with its experience's time. An event id and a case's may both have colons."""
    if not isinstance(event, Outcome) or event.of is None:
        return event
    whole = f"{event.of}:{event.event_id}"
    cuts = [len(event.of), *(at for at, letter in enumerate(whole) if letter == ":")]
    cut = next((at for at in cuts if whole[:at] in times), cuts[0])
    of, event_id = whole[:cut], whole[cut + 1 :]
    return Outcome(event_id, event.at, event.reward, of, times.get(of))


def _unlisted(fields: Record, history: Sequence[Event]) -> Iterable[Event]:
    """What `count`, `seen` and `confirmed` say beyond the events."""
    sums = [x for x in history if isinstance(x, Sum)]
    happened = [x.at for x in history if isinstance(x, Repeat | Merged)] + [x.seen for x in sums]
    seen, confirmed = fields.get("seen"), fields.get("confirmed")
    known = events.latest(*happened, *(x.at for x in history if isinstance(x, Outcome | Sum)))
    more = max(0, fields.get("count", 1) - events.count(history))
    if more or events.latest(known, confirmed) != known:
        yield Sum(seen if more else None, 0, 0.0, more, confirmed=confirmed)
    last = events.latest(*happened)
    if seen is not None and (confirmed is None or events.latest(last, seen) != last):
        yield Confirmation(seen)


def from_dict(fields: Record) -> list[Event]:
    history: list[Event] = [Sum(*each) for each in fields.get("sums", ())]
    if fields.get("varying"):
        history.append(Varying(*fields["varying"]))
    placed: list[tuple[int, Event]] = [
        (x.get("after", 0), Repeat(x["id"], x.get("at"), x.get("reward")))
        for x in fields.get("repeats", ())
    ]
    placed += enumerate(map(_event, fields.get("outcomes", ())))
    history += (event for _, event in sorted(placed, key=lambda each: each[0]))
    times = {events.owner(x): x.at for x in history if isinstance(x, Repeat | Merged)}
    history = [_linked(event, times) for event in history]
    history += (Receipt(*each) for each in fields.get("receipts", ()))
    history += (Propensity(*each) for each in fields.get("propensities", ()))
    if fields.get("votes"):
        agreeing, total, checksum = fields["votes"]
        history.append(Votes(agreeing, total, int(checksum)))
    return [*history, *_unlisted(fields, history)]


def is_old(point: Point) -> bool:
    """Up to format 5, each outcome had a point of its own."""
    return point.body.startswith("{")


def of_old(points: Iterable[Point]) -> Record:
    fields: Record = {"outcomes": []}
    for point in sorted(points, key=lambda point: (point.stamp, point.event)):
        body = records.decode(point.body)
        if point.event == _LEDGER:
            fields = body | fields
        else:
            fields["outcomes"].append(body | {"event_id": point.event})
    return fields


def stored(points: Sequence[Point]) -> list[Event]:
    """The history in a case's outcome points, of whichever format."""
    old = [point for point in points if is_old(point)]
    paged = events.in_order(point for point in points if not is_old(point))
    if not old:
        return paged
    converted = from_dict(of_old(old))
    # The events of the single outcomes come in their points' order, after any sums.
    stamps = iter(sorted(point.stamp for point in old if point.event != _LEDGER))
    oldest = min(point.stamp for point in old)
    single = Merged | Outcome
    return [
        *(replace(x, stamp=next(stamps) if isinstance(x, single) else oldest) for x in converted),
        *paged,
    ]
