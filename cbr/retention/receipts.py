"""What makes a retain safe to repeat: a receipt, which is an event of the experience itself."""

import hashlib
from collections.abc import Sequence
from contextvars import ContextVar

from cbr.core import paths, records, validation, values
from cbr.core.backend import Key
from cbr.errors import InputError, show
from cbr.index.histories import Histories
from cbr.storage.events import Merged, Receipt
from cbr.storage.ingest.checking import Entry
from cbr.storage.store import Store

filled_in: ContextVar[tuple[str, ...]] = ContextVar("filled_in", default=())
"""Fields that a front end added to what its caller sent. A retry may have other values there."""


def of(entries: Sequence[Entry], id_field: str, event_id: object) -> Sequence[Receipt | None]:
    if event_id is None:
        return [None] * len(entries)
    name = validation.read(values.key, event_id, "event_id")
    digest = hashlib.blake2b(digest_size=12)
    for entry in entries:
        id = entry.key[1] if entry.has_id else None  # Else it is made up anew on each try.
        sent = paths.without(records.decode(entry.body), filled_in.get())
        digest.update(records.in_order(sent | {id_field: id}))
    return [Receipt(f"{step}:{name}", digest.hexdigest()) for step in range(len(entries))]


def _need_same(receipt: Receipt, digest: str) -> None:
    if digest != receipt.digest:
        raise InputError(
            f"event_id is {show(receipt.name.partition(':')[2])}, under which something else was "
            "retained. A retry must send the same values; give a new experience its own event_id."
        )


def earlier_key(store: Store, histories: Histories, key: Key, receipt: Receipt) -> Key | None:
    """The key that stands for a record, if it has been retained. For one since deleted, `key`."""
    partition, _ = key
    if (found := histories.receipt(partition, receipt.name)) is None:
        for point in store.backend.fetch([receipt.left_behind(partition).address]):
            _need_same(receipt, records.decode(point.body))
            return key
        return None
    _need_same(receipt, found.event.digest)
    listed = found.event.of and histories.experience((partition, found.event.of))
    is_repeat = listed and not isinstance(listed.event, Merged)
    return (partition, found.event.of) if is_repeat else found.case
