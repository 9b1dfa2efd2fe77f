"""Recording what came of a case, and listing its outcomes."""

import secrets
import time

import numpy as np

from cbr.core import records, validation, values
from cbr.core.backend import Address, Key, scope_of
from cbr.core.paths import value_at
from cbr.engine import Engine
from cbr.errors import NotFound, show
from cbr.index import case_times
from cbr.index.cache import View, tables
from cbr.index.table import Table
from cbr.index.time_units import Timed
from cbr.schema.schema import Schema
from cbr.storage import events, keys
from cbr.storage.events import Event
from cbr.storage.store import Change


def default_time(engine: Engine, key: Key, case: records.Record) -> str | float | None:
    """The time of an event that was given none: the clock's, or the partition's latest tick."""
    field = engine.store.schema.time
    if field and value_at(case, field) is None:
        return None
    if field and not values.is_date(value_at(case, field)):
        latest = tick(engine.cache.view(scope_of(key[0])))
        return latest if np.isfinite(latest) else None
    return clock()


def clock() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time()))


def tick(view: View) -> float:
    return max((each.derived(case_times.latest_confirmation) for each in tables(view)), default=0.0)


def absent(schema: Schema, key: Key) -> NotFound:
    return NotFound(
        f"There is no case {show(keys.to_mapping(schema, key))}, and none of that key was merged "
        "or condensed lately. Check the key, or add the case first."
    )


def _absorber(engine: Engine, key: Key) -> Key | None:
    """The case that took in the record or case with this key, if that is still remembered."""
    for table in tables(engine.cache.view(scope_of(key[0]))):
        if link := table.histories.absorber(key):
            absorber, _ = link
            if table.stamp(Address("case", *absorber)):
                return absorber
    return None


def current_key(engine: Engine, key: Key) -> Key | None:
    """The case with this key, or else the one that it is now part of."""
    view = engine.cache.view(scope_of(key[0]))
    stored = view.row(key) if isinstance(view, Table) else engine.store.get(key)
    return _absorber(engine, key) if stored is None else key


def record_outcome(engine: Engine, key: Key, reward: object, at: object, event_id: object) -> str:
    store, schema = engine.store, engine.store.schema
    if event_id is None:
        id = secrets.token_hex(8)
    else:
        id = validation.read(values.key, event_id, "event_id")
    earned = validation.read(schema.rewards, reward, "reward")
    given = None if at is None else validation.read(events.time_of, at, "at")

    def prepare() -> Change[bool]:
        case = store.get(key)
        owner, filed_as = key, id
        absorber = _absorber(engine, key) if case is None else None
        if absorber:
            case = store.get(absorber)
            owner, filed_as = absorber, events.moved_id(key[1], id)
        if case is None:
            return [], False
        if given is not None and schema.time:
            engine.time_units.admit([Timed("at", key[0], given)])
        when = default_time(engine, owner, case) if given is None else given
        return [Event(filed_as, earned, when).point(owner)], True

    if not store.change(key[0], prepare):
        raise absent(schema, key)
    return id


def history(engine: Engine, key: Key) -> list[records.Record]:
    store = engine.store
    if (case := store.get(key)) is None:
        absorber = _absorber(engine, key)
        fix = f" It was merged into {show(absorber[1])}; use that id." if absorber else ""
        raise NotFound(f"There is no case {show(keys.to_mapping(store.schema, key))}.{fix}")
    past = store.experience(key)
    own = past.own(store.schema, case)
    listed = [own.to_dict()] if own else []
    if past.ledger:
        for at, count, total in past.ledger.sums:
            listed += [{"event_id": None, "reward": total / count, "at": at} for _ in range(count)]
    listed += [event.to_dict() for event in past.later]
    return [each for each in listed if each["reward"] is not None]
