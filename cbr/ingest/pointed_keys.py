"""Whether a base has ids or identity values such as "155.0", which a file would give as "155"."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator

from cbr.claims import Use
from cbr.errors import InputError
from cbr.files import cells
from cbr.protocols import Address, Key, scope_of
from cbr.records import Record
from cbr.storage import keys
from cbr.storage.store import Store

_BATCH = 1000


def _is_pointed(text: str) -> bool:
    return cells.whole(text) is not None and not cells.is_integer(text)


def _keys(store: Store, rows: Iterable[Record]) -> Iterator[Key]:
    for row in rows:
        with contextlib.suppress(InputError):  # A bad row is told of when it is checked.
            yield keys.key(store.schema, row)


def any_held(store: Store, rows: Iterable[Record]) -> bool:
    """Whether the base has the case or the partition of some row, under a name with a point."""
    remaining, asked = _keys(store, rows), set[tuple[str, ...]]()
    while batch := list(itertools.islice(remaining, _BATCH)):
        partitions = {partition for partition, _ in batch}
        pointed = [each for each in partitions - asked if any(map(_is_pointed, each))]
        asked |= partitions
        cases = [Address("case", *key) for key in batch if _is_pointed(key[1])]
        with store.lock(Use.READ, set(map(scope_of, partitions))):
            if any(store.count(scope_of(each)) for each in pointed):
                return True
            if cases and store.backend.fetch(cases):
                return True
    return False
