"""Recording what came of an experience, listing its outcomes, and taking one back."""

import functools
import secrets
import time
from collections.abc import Iterator, Mapping

import numpy as np
from msgspec.structs import replace

from cbr.core import paths, records, validation, values
from cbr.core.backend import Key, Partition, Point, scope_of
from cbr.core.paths import value_at
from cbr.core.records import STEP
from cbr.engine import Engine
from cbr.errors import NotFound, show
from cbr.index import case_times
from cbr.index.cache import View, tables
from cbr.index.history_edits import HistoryEdits
from cbr.index.time_units import Timed
from cbr.revision import locating
from cbr.revision.locating import Located
from cbr.schema.schema import Schema
from cbr.storage import events, experiences, history_fields, keys, supersession
from cbr.storage.events import FIRST, Event, Merged, Outcome, Repeat, Sum
from cbr.storage.experiences import Case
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


def is_of_a_game(engine: Engine, partition: Partition) -> bool:
    if engine.store.schema.reuse_settings.backup:
        return True
    return any(STEP in table.fields for table in tables(engine.cache.view(scope_of(partition))))


def read_reward(engine: Engine, partition: Partition, reward: object) -> float:
    """In a game, it may lie outside `reward_range`."""
    rewards = engine.store.schema.rewards
    earned: float = validation.read(rewards.any_reward, reward, "reward")
    if not rewards.worst <= earned <= rewards.best and not is_of_a_game(engine, partition):
        validation.read(rewards, reward, "reward")
    return earned


def record_outcome(engine: Engine, key: Key, reward: object, at: object, event_id: object) -> str:
    store, schema = engine.store, engine.store.schema
    if event_id is None:
        id = secrets.token_hex(8)
    else:
        id = validation.read(values.key, event_id, "event_id")
    earned = read_reward(engine, key[0], reward)
    given = None if at is None else validation.read(events.time_of, at, "at")

    def prepare() -> Change[bool]:
        if (found := locating.locate(engine, key)) is None:
            return [], False
        if given is not None and schema.time:
            engine.time_units.admit([Timed("at", key[0], given)])
        when = default_time(engine, key, found.record(schema)) if given is None else given
        since = found.listed.event.at if found.listed else None
        outcome = Outcome(id, when, earned, found.id, since)
        edits = HistoryEdits(found.histories, store.stamp)
        if event_id is not None:
            _remove(edits, found, id)
        edits.append(found.case, [outcome])
        return edits.points(), True

    if not store.change(key[0], prepare):
        raise locating.absent(schema, key, ", and none of that key was merged or condensed lately")
    return id


def _remove(edits: HistoryEdits, found: Located, event_id: str) -> None:
    if old := found.histories.outcome(found.case, found.id, event_id):
        edits.edit(found.case, lambda x: None if x == old.event else x, pages=[old.page])


def _without_reward(schema: Schema, edits: HistoryEdits, found: Located) -> list[Point]:
    """Take the outcome out of the record itself. Gives the case's point, if that changes."""
    _remove(edits, found, FIRST)
    if (listed := found.listed) is not None:
        blank = replace(listed.event, reward=None)
        edits.edit(found.case, lambda x: blank if x == listed.event else x, pages=[listed.page])
        return []
    case, note = supersession.split(found.point)
    if not schema.outcome or value_at(case, schema.outcome) is None:
        return []
    case = paths.without(case, [schema.outcome])
    if note:
        return [supersession.point(found.case, case, note, found.point.stamp)]
    return [replace(found.point, body=records.body_of(case, schema.search.vector))]


def delete_outcome(engine: Engine, key: Key, event_id: object) -> bool:
    store = engine.store
    name = FIRST if event_id == FIRST else validation.read(values.key, event_id, "event_id")

    def prepare() -> Change[bool | None]:
        if (found := locating.locate(engine, key)) is None:
            return [], None
        edits, changed = HistoryEdits(found.histories, store.stamp), []
        if name == FIRST:
            (point,) = store.backend.fetch([found.point.address], vectors=True)
            changed = _without_reward(store.schema, edits, found._replace(point=point))
        elif found.listed:
            _remove(edits, found, name)
        else:
            repeats = history_fields.repeats_in(edits.events(found.case))
            edits.edit(found.case, functools.partial(_unless_listed_as, name, repeats))
        changed += edits.points()
        return changed, bool(changed)

    if (removed := store.change(key[0], prepare)) is None:
        raise locating.absent(store.schema, key)
    return removed


def _unless_listed_as(
    name: str, repeats: Mapping[str | None, Repeat], event: Event
) -> Event | None:
    """A case lists the outcomes of what was merged into it as its own, but not its repeats'."""
    if not isinstance(event, Merged | Outcome) or events.owner(event) in repeats:
        return event
    if history_fields.listed(event, repeats)["event_id"] != name:
        return event
    return replace(event, reward=None) if isinstance(event, Merged) else None


def _listed(schema: Schema, case: Case) -> Iterator[records.Record]:
    if own := experiences.own_outcome(schema, *case):
        yield history_fields.listed(own, {})
    for event in case.history:
        if isinstance(event, Sum):
            for _ in range(event.outcomes):
                yield {"event_id": None, "reward": event.total / event.outcomes, "at": event.at}
    repeats = history_fields.repeats_in(case.history)
    for event in case.history:
        if isinstance(event, Repeat | Merged | Outcome) and not experiences.is_inherited(event):
            yield history_fields.listed(event, repeats) | {
                "reward": experiences.reward_of(schema, event)
            }


def history(engine: Engine, key: Key) -> list[records.Record]:
    schema = engine.store.schema
    found = locating.look_up(engine, key)
    if found is None or found.is_merged:
        fix = f" It was merged into {show(found.case[1])}; use that id." if found else ""
        raise NotFound(f"There is no case {show(keys.to_mapping(schema, key))}.{fix}")
    case = Case(found.record(schema), found.events())
    return [each for each in _listed(schema, case) if each["reward"] is not None]
