"""Taking a case out of use without losing it, and bringing it back."""

from collections.abc import Mapping

from cbr.core import records, validation
from cbr.core.backend import Key, Point
from cbr.core.records import Record
from cbr.engine import Engine
from cbr.errors import InputError, NotFound, show
from cbr.storage import keys, supersession
from cbr.storage.ingest import checking, writing
from cbr.storage.store import Change, Store


def _absent(store: Store, key: Key, what: str = "") -> NotFound:
    return NotFound(
        f"There is no case {show(keys.to_mapping(store.schema, key))}{what}. Check the key."
    )


def _successor(store: Store, key: Key, by: object) -> Key:
    own = keys.to_mapping(store.schema, key)
    found = keys.key(
        store.schema, by if isinstance(by, Mapping) else own | {store.schema.id: by}, "by"
    )
    if found == key:
        raise InputError(f"by is {show(own)}, the case itself. Name the one that takes its place.")
    if store.point(found) is None:
        raise _absent(store, found, ", which by names")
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


def supersede(store: Store, key: Key, by: object, reason: str | None) -> None:
    successor = None if by is None else _successor(store, key, by)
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
        raise _absent(store, key)


def reinstate(engine: Engine, key: Key) -> bool:
    store = engine.store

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
        raise _absent(store, key)
    return changed


def note_of(store: Store, key: Key) -> Record | None:
    if (found := store.point(key)) is None:
        raise _absent(store, key)
    return supersession.split(found)[1]
