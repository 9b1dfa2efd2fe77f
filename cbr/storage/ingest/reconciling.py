"""An imported case that is stored already: one history, as it stood at two times.

Single outcomes have ids, so the two lists join. Counts and sums have none, so the longer stays.
"""

from collections.abc import Sequence

from msgspec import structs

from cbr.core.backend import Address, Key, Point, tombstone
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
            points: dict[Address, Point] = {
                x.address: tombstone(x.address, x.stamp) for x in stored
            }
            return list((points | {x.address: x for x in given.points(key)}).values()), None

        self._store.change(key[0], prepare)

    def _one(self, entry: Entry, given: Experience) -> Entry:
        stored = self._store.experience(entry.key)
        if _condensed_ids(stored) != _condensed_ids(given):
            self.warning = (
                f"Case {show(entry.key[1])} was stored already, with other cases folded into it "
                "than this copy has. Any that folded in between now count twice. For a true copy, "
                "start from an empty base."
            )
        if given.ledger and (old := stored.ledger):  # It may have been confirmed in between.
            given = given._replace(ledger=given.ledger.at_least(old.seen, old.confirmed))
        if not _summed(stored) and not _summed(given):
            newer = given.experiences >= stored.experiences
            return structs.replace(
                entry, experience=given if newer else given._replace(ledger=None)
            )
        if _length(given) >= _length(stored):
            self._replace(entry.key, given)
        return structs.replace(entry, experience=None)

    def settled(self, batch: Sequence[Entry]) -> Sequence[Entry]:
        """The entries, each with that part of its experience which is still to be written."""
        wanted = [
            Address("case", *x.key) if x.experience.ledger else Address("outcome", *x.key, LEDGER)
            for x in batch
            if x.experience
        ]
        if not wanted:
            return batch
        known = {point.key for point in self._store.backend.fetch(wanted)}
        return [self._one(x, x.experience) if x.experience and x.key in known else x for x in batch]
