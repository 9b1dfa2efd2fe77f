"""A case's experiences one by one: their records, their events and what they earned."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from cbr.core import paths, records, values
from cbr.core.records import Record
from cbr.schema.schema import Schema
from cbr.storage import events
from cbr.storage.events import (
    FIRST,
    Confirmation,
    Event,
    How,
    Merged,
    Outcome,
    Propensity,
    Receipt,
    Repeat,
    Sum,
    Time,
    Varying,
)


def varying(schema: Schema) -> Varying:
    return Varying(schema.id, schema.time, schema.outcome)


def varying_in(schema: Schema, history: Iterable[Event]) -> Varying:
    """As the history names them, for its repeats may be from before a change of schema."""
    found = (replace(event, stamp=0) for event in history if isinstance(event, Varying))
    return next(found, varying(schema))


def free_fields(schema: Schema) -> set[str]:
    """The fields in which repeats may differ. A time that is also a feature is not among them."""
    fixed: set[str | None] = {*schema.scored, *schema.identity, *schema.solution_fields}
    fixed |= {*schema.reuse_settings.distinct, schema.salience, schema.confidence, schema.half_life}
    return {name for name in (schema.id, schema.time, schema.outcome) if name and name not in fixed}


def state(record: Record, free: Iterable[str]) -> bytes:
    """What the repeats of a record have in common. A null field is as one that is left out."""
    rest = paths.without(record, free)
    given = {name: _whole(value) for name, value in rest.items() if value is not None}
    return records.in_order(given)


def _whole(value: object) -> object:
    """Some JSON writers, such as Godot's, turn 3 into 3.0."""
    return int(value) if type(value) is float and value.is_integer() else value


def record_of(case: Record, fields: Varying, experience: Repeat | Merged) -> Record:
    """A repeat's record. For a merged experience, the case's fields stand in for its own."""
    own = {fields.id: experience.id, fields.time: experience.at, fields.outcome: experience.reward}
    given = {name: value for name, value in own.items() if name and value is not None}
    return paths.replaced(paths.without(case, [x for x in own if x and x not in given]), given)


def filed_under(id: str | None, at: Time, history: Iterable[Event]) -> Iterator[Event]:
    """The events that belong to one experience, for when it has this id and time."""
    for event in history:
        if isinstance(event, Outcome):
            yield replace(event, of=id, since=None if id is None else at)
        elif isinstance(event, Receipt | Propensity):
            yield replace(event, of=id)


def events_of(id: str, history: Iterable[Event]) -> list[Event]:
    """The events that belong to a listed experience, as if that were a case."""
    return list(filed_under(None, None, (x for x in history if events.owner(x) == id)))


def is_inherited(event: Event) -> bool:
    """Whether it is the outcome of a record that was replaced by one without."""
    return isinstance(event, Outcome) and event.event_id == FIRST


def own_outcome(schema: Schema, case: Record, history: Iterable[Event]) -> Outcome | None:
    """The outcome in the record, or in one that this record replaced."""
    reward = events.reward_in(schema, case)
    if reward is not None:
        return Outcome(FIRST, events.time_in(schema, case), reward)
    return next((x for x in history if isinstance(x, Outcome) and is_inherited(x)), None)


def as_merged(schema: Schema, id: str, at: Time, case: "Case", how: How) -> Iterator[Event]:
    """A case as the events by which another stands for it."""
    own = own_outcome(schema, *case)
    yield Merged(id, at, own.reward if own else None, how)
    for event in case.history:
        if isinstance(event, Repeat):
            name = values.spelling(event.id)
            yield Merged(name, event.at, reward_of(schema, event), stamp=event.stamp)
        elif events.owner(event) is not None or isinstance(event, Sum):
            yield event
        elif isinstance(event, Confirmation):
            yield Sum(None, 0, 0.0, seen=event.at)
        elif not is_inherited(event):
            yield from filed_under(id, at, [event])


def reward_of(schema: Schema, event: Event) -> float | None:
    if not isinstance(event, Repeat | Merged | Outcome) or event.reward is None:
        return None
    return schema.rewards.unbounded(event.reward)


def counts(event: Event) -> bool:
    """Whether it adds an experience or an outcome to its case."""
    return isinstance(event, Repeat | Merged | Outcome | Sum)


def as_sum(schema: Schema, event: Event) -> Sum:
    """An event that `counts`, without its id."""
    if isinstance(event, Sum):
        return event
    assert isinstance(event, Repeat | Merged | Outcome)
    reward, happened = reward_of(schema, event), not isinstance(event, Outcome)
    seen = event.at if happened else None
    return Sum(event.at, int(reward is not None), reward or 0.0, int(happened), seen, event.at)


def earnings(schema: Schema, case: Record, history: Sequence[Event]) -> tuple[int, float]:
    """How many outcomes a case has, and the sum of their rewards."""
    own = own_outcome(schema, case, history)
    single = [own] if own else []
    rewards = [
        reward_of(schema, x) for x in (*single, *(x for x in history if not is_inherited(x)))
    ]
    earned = [reward for reward in rewards if reward is not None]
    sums = [event for event in history if isinstance(event, Sum)]
    return len(earned) + sum(x.outcomes for x in sums), sum(earned) + sum(x.total for x in sums)


class Case(NamedTuple):
    record: Record
    history: list[Event]


def has_true_repeats(schema: Schema, case: Case) -> bool:
    """False if its repeats come from another schema, and are cases of their own under this one."""
    repeats = [event for event in case.history if isinstance(event, Repeat)]
    fields, free = varying_in(schema, case.history), free_fields(schema)
    if repeats and fields != varying(schema):
        return False
    if free >= {name for name in (fields.id, fields.time, fields.outcome) if name}:
        return True
    own = state(case.record, free)
    return all(state(record_of(case.record, fields, x), free) == own for x in repeats)


def id_in(schema: Schema, record: Record) -> str:
    return values.spelling(paths.value_at(record, schema.id))


def unfolded(schema: Schema, case: Case) -> Iterator[Case]:
    """The case without its repeats, and then each of those as a case of its own."""
    repeats = {events.owner(x): x for x in case.history if isinstance(x, Repeat)}
    by_owner: dict[str | None, list[Event]] = {id: [] for id in (None, *repeats)}
    for event in case.history:
        if not isinstance(event, Varying):
            by_owner.get(events.owner(event), by_owner[None]).append(event)
    yield Case(case.record, by_owner[None])
    fields = varying_in(schema, case.history)
    for id, repeat in repeats.items():
        own = list(filed_under(None, None, by_owner[id]))
        record = record_of(case.record, fields, repeat)
        yield Case(paths.replaced(record, {schema.id: repeat.id}), own)
