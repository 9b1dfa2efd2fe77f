"""Before a change of schema: repeats that the new one would tell apart become cases."""

import functools

from cbr.core.backend import Key
from cbr.index.histories import Histories
from cbr.retention.change_set import ChangeSet
from cbr.schema.schema import Schema
from cbr.storage import events, experiences
from cbr.storage.store import Change, Store


def _unfold(store: Store, schema: Schema, key: Key) -> Change[None]:
    points = store.whole(key[0], [key[1]])
    changes = ChangeSet(store, Histories.of(store.schema.rewards, points))
    if points and not experiences.has_true_repeats(schema, case := changes.case(key)):
        first, *others = experiences.unfolded(schema, case)
        for other in others:
            changes.copy(key, experiences.id_in(schema, other.record), other)
        changes.edits.set(key, first.history)
    return changes.points(), None


def regroup(store: Store, schema: Schema) -> None:
    """It loses nothing, so it may be cut short."""
    old = store.refresh_header().schema
    same = experiences.varying(old) == experiences.varying(schema)
    if same and experiences.free_fields(old) <= experiences.free_fields(schema):
        return
    store.header.admit(schema)
    pages = store.pages((), kinds=("outcome",))
    for key in sorted(
        {x.key for page in pages for x in page if events.is_marked(x.body, events.REPEAT_MARKS)}
    ):
        store.change(key[0], functools.partial(_unfold, store, schema, key))
