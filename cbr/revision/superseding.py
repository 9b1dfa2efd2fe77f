"""Taking a case out of use without losing it, and bringing it back."""

from collections.abc import Mapping

from cbr.core import records, validation
from cbr.core.backend import Key, Point
from cbr.core.records import Record
from cbr.engine import Engine
from cbr.errors import InputError, show
from cbr.revision import locating
from cbr.storage import keys, supersession
from cbr.storage.ingest import checking, writing
from cbr.storage.store import Change, Store


def _case_of(engine: Engine, key: Key, what: str = "") -> Key:
    """A repeat's key stands for its case."""
    if engine.store.point(key):
        return key
    found = locating.look_up(engine, key)
    if found is None or found.is_merged:
        raise locating.absent(engine.store.schema, key, what)
    return found.case


def _successor(engine: Engine, key: Key, by: object) -> Key:
    store = engine.store
    own = keys.to_mapping(store.schema, key)
    found = keys.key(
        store.schema, by if isinstance(by, Mapping) else own | {store.schema.id: by}, "by"
    )
    found = _case_of(engine, found, ", which by names")
    if found == key:
        raise InputError(f"by is {show(own)}, the case itself. Name the one that takes its place.")
    return found


def _need_no_circle(store: Store, key: Key, successor: Key) -> None:
    """Cases that take each other's place would all be out of use."""
    key_fields = {*store.schema.identity, store.schema.id}
    at, seen = successor, set()
    while at not in seen:
        seen.add(at)
        point = store.point(at)
        note = supersession.split(point)[1] if point else None
        if not note or not note["by"] or note["by"].keys() != key_fields:
            return
        at = keys.key(store.schema, note["by"])
        if at == key:
            raise InputError(
                f"by is {show(successor[1])}, which is itself superseded by {show(key[1])}, so "
                f"neither would be in use. Reinstate {show(successor[1])} first."
            )


def supersede(engine: Engine, key: Key, by: object, reason: str | None) -> None:
    store, key = engine.store, _case_of(engine, key)
    successor = None if by is None else _successor(engine, key, by)
    if reason is not None:
        checked = validation.check(reason, supersession.REASON, "reason")
        reason = validation.read(records.plain, checked, "reason")
    note = supersession.note(successor and keys.to_mapping(store.schema, successor), reason)

    def prepare() -> Change[bool]:
        if (old := store.point(key)) is None:
            return [], False
        if successor:
            _need_no_circle(store, key, successor)
        return [supersession.point(key, supersession.split(old)[0], note, old.stamp)], True

    if not store.change(key[0], prepare):
        raise locating.absent(store.schema, key)


def reinstate(engine: Engine, key: Key) -> bool:
    store, key = engine.store, _case_of(engine, key)

    def prepare() -> Change[bool | None]:
        old = store.point(key)
        if old is None:
            return [], None
        if old.kind == "case":
            return [], False
        entry = checking.searchable(store.schema, key, supersession.split(old)[0])
        writing.encode(store, engine.encoders, [entry])
        return [Point("case", *key, "", old.stamp, entry.body, entry.vectors or None)], True

    if (changed := store.change(key[0], prepare)) is None:
        raise locating.absent(store.schema, key)
    return changed


def note_of(engine: Engine, key: Key) -> Record | None:
    store = engine.store
    if (found := store.point(_case_of(engine, key))) is None:
        raise locating.absent(store.schema, key)
    return supersession.split(found)[1]
