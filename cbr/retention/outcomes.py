"""Recording what came of a case."""

import secrets
import time

import numpy as np

from cbr import records, shapes, values
from cbr.errors import NotFound, show
from cbr.index.cache import tables
from cbr.protocols import Key, scope_of
from cbr.retrieval import signals
from cbr.retrieval.pipeline import Engine
from cbr.storage import events, keys
from cbr.storage.events import Event
from cbr.storage.store import Store


def default_time(engine: Engine, key: Key, case: records.Record) -> str | float | None:
    """The time of an event that was given none: the clock's, or the partition's latest tick."""
    field = engine.store.schema.time
    if field and case.get(field) is None:
        return None
    if field and not values.is_date(case[field]):
        view = engine.cache.view(scope_of(key[0]))
        latest = max(
            (each.derived(signals.latest_confirmation) for each in tables(view)), default=0.0
        )
        return latest if np.isfinite(latest) else None
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time()))


def record_outcome(engine: Engine, key: Key, reward: object, at: object, event_id: object) -> str:
    store = engine.store
    id = (
        secrets.token_hex(12) if event_id is None else shapes.read(values.key, event_id, "event_id")
    )
    event = Event(
        id,
        shapes.read(values.fraction, reward, "reward"),
        None if at is None else shapes.read(events.time_of, at, "at"),
    )
    if (case := store.get(key)) is None:
        host = merged_into(engine, key)
        fix = f"It was merged into {show(host[1])}; use that id" if host else "Add it first"
        raise NotFound(f"There is no case {show(keys.spelled(store.schema, key))}. {fix}.")
    if at is None:
        event = event._replace(at=default_time(engine, key, case))
    elif store.schema.time:
        signals.need_same_clock("at", event.at, case.get(store.schema.time))
    store.write([event.point(key)])
    return event.event_id


def history(store: Store, key: Key) -> list[records.Record]:
    if (case := store.get(key)) is None:
        raise NotFound(f"There is no case {show(keys.spelled(store.schema, key))}.")
    found = events.history(store.schema, case, store.events(key))
    return [event.to_dict() for event in found if event.reward is not None]


def merge_event_id(key: Key) -> str:
    return f"merged:{key[1]}"


def merged_into(engine: Engine, key: Key) -> Key | None:
    """The case that took in a record with this id before, so that a repeat counts once."""
    for table in tables(engine.cache.view(scope_of(key[0]))):
        for other, held in table.events.items():
            if merge_event_id(key) in held and table.row(other) is not None:
                return other
    return None
