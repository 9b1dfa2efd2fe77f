"""Importing a case that is stored already: the two copies hold one history, from two times.

Single outcomes have ids, so the two lists are joined. Counts and sums have none, so the longer
history is kept.
"""

from collections.abc import Sequence

from msgspec import structs

from cbr.core.backend import Address, Key, tombstone
from cbr.errors import show
from cbr.storage.events import CONDENSED, LEDGER, Experience
from cbr.storage.ingest.checking import Entry
from cbr.storage.store import Change, Store


def _summed(past: Experience) -> int:
    return sum(each.outcomes for each in past.ledger.sums) if past.ledger else 0


def _length(past: Experience) -> tuple[int, int]:
    return past.experiences, _summed(past) + sum(x.reward is not None for x in past.later)


def _condensed_ids(past: Experience) -> set[str]:
    return {event.event_id for event in past.events if event.event_id.startswith(CONDENSED)}


class Reconciler:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.warning = ""

    def _replace(self, key: Key, given: Experience) -> None:
        def prepare() -> Change[None]:
            stored = self._store.experience(key).points(key)
            removed = {point.address: tombstone(point.address, point.stamp) for point in stored}
            written = {point.address: point for point in given.points(key)}
            return list((removed | written).values()), None

        self._store.change(key[0], prepare)

    def _reconciled(self, entry: Entry, given: Experience) -> Entry:
        stored = self._store.experience(entry.key)
        if _condensed_ids(stored) != _condensed_ids(given):
            self.warning = (
                f"Case {show(entry.key[1])} was stored already, with other cases folded into it "
                "than this copy has. Any that folded in between now count twice. For a true copy, "
                "start from an empty base."
            )
        if given.ledger and stored.ledger:  # It may have been confirmed in between.
            ledger = given.ledger.at_least(stored.ledger.seen, stored.ledger.confirmed)
            given = given._replace(ledger=ledger)
        if not _summed(stored) and not _summed(given):
            if given.experiences < stored.experiences:
                given = given._replace(ledger=None)
            return structs.replace(entry, experience=given)
        if _length(given) >= _length(stored):
            self._replace(entry.key, given)
        return structs.replace(entry, experience=None)

    def settled(self, batch: Sequence[Entry]) -> Sequence[Entry]:
        """The entries, each with that part of its experience which is still to be written."""
        wanted = [
            Address("case", *entry.key)
            if entry.experience.ledger
            else Address("outcome", *entry.key, LEDGER)
            for entry in batch
            if entry.experience
        ]
        if not wanted:
            return batch
        known = {point.key for point in self._store.backend.fetch(wanted)}
        return [
            self._reconciled(entry, entry.experience)
            if entry.experience and entry.key in known
            else entry
            for entry in batch
        ]
