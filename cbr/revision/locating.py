"""Finding an experience by its key: it is a case's own record, or an event in a case's history."""

from collections.abc import Collection
from typing import NamedTuple

from cbr.core.backend import Key, Partition, Point, Scope, scope_of
from cbr.core.records import RESERVED, Record
from cbr.engine import Engine
from cbr.errors import NotFound, show
from cbr.index.cache import tables
from cbr.index.histories import Found, Histories
from cbr.index.table import Table
from cbr.schema.schema import Schema
from cbr.storage import events, experiences, history_fields, keys, supersession
from cbr.storage.events import Event, Merged, Varying

_FEW_PAGES = 8


def histories(
    engine: Engine, partition: Partition, ids: Collection[str], receipts: Collection[str] = ()
) -> Histories:
    """At least those of the cases that have these ids, or list them or the receipts."""
    store, scope = engine.store, scope_of(partition)
    if not engine.cache.holds(scope) and not store.has_any(scope, "outcome"):
        return Histories(store.schema.rewards)
    view = engine.cache.view(scope)
    if isinstance(view, Table):
        return view.histories
    found = Histories(store.schema.rewards)
    for table in view:
        for key in holders(table.histories, partition, ids, receipts):
            found.put(table.histories[key].points())
    return found


def may_have_histories(engine: Engine, scope: Scope) -> bool:
    """As they stand now, whatever other handles have written."""
    if engine.cache.holds(scope) and not engine.store.backend.shared:
        return any(table.histories for table in tables(engine.cache.view(scope)))
    return engine.store.has_any(scope, "outcome")


def holders(
    among: Histories, partition: Partition, ids: Collection[str], receipts: Collection[str]
) -> set[Key]:
    named = [(partition, id) for id in ids]
    listing = [*map(among.experience, named), *(among.receipt(partition, x) for x in receipts)]
    return {key for key in named if key in among} | {x.case for x in listing if x}


class Located(NamedTuple):
    """An experience, and where it is."""

    point: Point
    """That of its case."""
    listed: Found | None
    """Its event, unless it is the case's own record."""
    histories: Histories

    @property
    def case(self) -> Key:
        return self.point.key

    @property
    def id(self) -> str | None:
        """As its events name it."""
        return events.owner(self.listed.event) if self.listed else None

    @property
    def is_merged(self) -> bool:
        return self.listed is not None and isinstance(self.listed.event, Merged)

    def record(self, schema: Schema) -> Record:
        case, _ = supersession.split(self.point)
        if self.listed is None:
            return case
        fields = self.histories[self.case].note(Varying) or experiences.varying(schema)
        return experiences.record_of(case, fields, self.listed.event)

    def events(self) -> list[Event]:
        """A case's whole history, or what belongs to a repeat, as if that were a case."""
        history = self.histories.get(self.case)
        if history is None or self.id is None:
            return history.events() if history else []
        near = events.in_order(self.histories.pages_of(self.case, self.id))
        return experiences.events_of(self.id, near)


def locate(engine: Engine, key: Key) -> Located | None:
    """To see what other handles have just written, call it inside a change, or use `look_up`."""
    store, (partition, id) = engine.store, key
    if not engine.cache.holds(scope_of(partition)):  # A short history is read without the rest.
        points = store.whole(partition, [id])
        if 0 < len(points) <= _FEW_PAGES:
            return Located(points[0], None, Histories.of(store.schema.rewards, points))
    known = histories(engine, partition, [id])
    if point := store.point(key):
        return Located(point, None, known)
    listed = known.experience(key)
    point = store.point(listed.case) if listed else None
    return Located(point, listed, known) if point else None


def look_up(engine: Engine, key: Key) -> Located | None:
    """As `locate`, for a call that only reads."""
    engine.cache.catch_up(scope_of(key[0]))
    return locate(engine, key)


def repeat(engine: Engine, key: Key, *, history: bool) -> Record | None:
    """The record of the repeat that has this key, if any has."""
    found = look_up(engine, key)
    if found is None or found.is_merged:
        return None
    record, own = found.record(engine.store.schema), found.events() if history else None
    return record | {RESERVED: history_fields.to_dict(own)} if own else record


def current_key(engine: Engine, key: Key) -> Key:
    """The key itself, or if its record was merged, that of the case which stands for it."""
    view = engine.cache.view(scope_of(key[0]))
    if isinstance(view, Table) and view.row(key) is not None:
        return key
    listed = histories(engine, key[0], [key[1]]).experience(key)
    return listed.case if listed and isinstance(listed.event, Merged) else key


def absent(schema: Schema, key: Key, what: str = "") -> NotFound:
    return NotFound(
        f"There is no case {show(keys.to_mapping(schema, key))}{what}. Check the key, or add the "
        "case first."
    )
