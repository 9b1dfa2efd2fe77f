"""What makes a retain safe to repeat: a receipt, written in the same change as the experience."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from cbr.core import records, validation, values
from cbr.core.backend import Address, Key, Partition, Point
from cbr.errors import InputError, show
from cbr.storage.ingest import checking
from cbr.storage.ingest.checking import Entry
from cbr.storage.store import Store


class Receipt(NamedTuple):
    partition: Partition
    event_id: str
    step: int
    digest: str
    """Of all the call's records, which tells a retry from a mistake in the event id."""

    @property
    def address(self) -> Address:
        return Address("receipt", self.partition, f"{self.step}:{self.event_id}")

    def point(self, key: Key) -> Point:
        return Point(*self.address, body=records.encode([self.digest, key[1]]))

    def key_in(self, stored: Point) -> Key:
        digest, id = records.decode(stored.body)
        if digest != self.digest:
            raise InputError(
                f"event_id is {show(self.event_id)}, under which something else was retained. "
                "A retry must send the same values; give a new experience its own event_id."
            )
        return self.partition, id


def already_applied(store: Store, receipts: Sequence[Receipt | None]) -> list[Key]:
    """The keys that were given to those of the records that have been retained."""
    wanted = {receipt.address: receipt for receipt in receipts if receipt}
    stored = store.backend.fetch(list(wanted)) if wanted else ()
    return [wanted[point.address].key_in(point) for point in stored]


def of(entries: Sequence[Entry], id_field: str, event_id: object) -> Sequence[Receipt | None]:
    if event_id is None:
        return [None] * len(entries)
    name = validation.read(values.key, event_id, "event_id")
    digest = hashlib.blake2b(digest_size=12)
    for entry in entries:
        id = entry.key[1] if entry.has_id else None  # Else it is made up anew on each try.
        digest.update(checking.in_order(records.decode(entry.body) | {id_field: id}))
    return [Receipt(x.key[0], name, at, digest.hexdigest()) for at, x in enumerate(entries)]
