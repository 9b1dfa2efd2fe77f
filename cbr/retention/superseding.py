"""Taking a case out of use without losing it, and bringing it back."""

from collections.abc import Mapping

from cbr import records, shapes
from cbr.errors import InputError, NotFound, show
from cbr.ingest import checking, writing
from cbr.protocols import Key, Point
from cbr.records import Record
from cbr.retrieval.pipeline import Engine
from cbr.storage import keys, supersession
from cbr.storage.store import Planned, Store


def _absent(store: Store, key: Key, what: str = "") -> NotFound:
    return NotFound(
        f"There is no case {show(keys.spelled(store.schema, key))}{what}. Check the key."
    )


def _successor(store: Store, key: Key, by: object) -> Key:
    own = keys.spelled(store.schema, key)
    found = keys.key(
        store.schema, by if isinstance(by, Mapping) else own | {store.schema.id: by}, "by"
    )
    if found == key:
        raise InputError(f"by is {show(own)}, the case itself. Name the one that takes its place.")
    if store.point(found) is None:
        raise _absent(store, found, ", which by names")
    return found


def supersede(store: Store, key: Key, by: object, reason: object) -> None:
    said = supersession.note(
        None if by is None else keys.spelled(store.schema, _successor(store, key, by)),
        None
        if reason is None
        else shapes.read(
            records.plain, shapes.check(reason, supersession.REASON, "reason"), "reason"
        ),
    )

    def plan() -> Planned[bool]:
        if (old := store.point(key)) is None:
            return [], False
        return [supersession.point(key, supersession.split(old)[0], said, old.stamp)], True

    if not store.change(key[0], plan):
        raise _absent(store, key)


def reinstate(engine: Engine, key: Key) -> bool:
    store = engine.store

    def plan() -> Planned[bool | None]:
        if (old := store.point(key)) is None or old.kind == "case":
            return [], None if old is None else False
        entry = checking.searchable(store.schema, key, supersession.split(old)[0])
        writing.encode(store, engine.encoders, [entry])
        return [Point("case", *key, "", old.stamp, entry.body, entry.vectors or None)], True

    if (changed := store.change(key[0], plan)) is None:
        raise _absent(store, key)
    return changed


def note_of(store: Store, key: Key) -> Record | None:
    if (found := store.point(key)) is None:
        raise _absent(store, key)
    return supersession.split(found)[1]
