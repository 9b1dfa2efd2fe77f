"""Whether a base has ids or identity values such as "155.0", which a file would give as "155".

Or "7", which a spreadsheet would give as "007". Earlier releases stored them so.
"""

import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator

from cbr.core.backend import Address, Key, scope_of
from cbr.core.locks import Use
from cbr.core.records import Record
from cbr.errors import InputError
from cbr.io import cells
from cbr.storage import keys
from cbr.storage.store import Store

_BATCH = 1000
_PADDED = re.compile(r"\D*0[-\d ]+")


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


def _unpadded(text: str) -> str:
    return re.sub(r"\D", "", text).lstrip("0") or "0" if _PADDED.fullmatch(text) else text


def held_unpadded(store: Store, rows: Iterable[Record]) -> tuple[Key, Key] | None:
    """Among the first rows, a key that the base lacks, and has without its padding."""
    given = itertools.islice(_keys(store, rows), _BATCH)
    plain = {key: (tuple(map(_unpadded, key[0])), _unpadded(key[1])) for key in given}
    if not (pairs := [pair for pair in plain.items() if pair[0] != pair[1]]):
        return None
    sought = {key for pair in pairs for key in pair}
    with store.lock(Use.READ, {scope_of(partition) for partition, _ in sought}):
        held = {point.key for point in store.backend.fetch([Address("case", *x) for x in sought])}
    return next((pair for pair in pairs if pair[0] not in held and pair[1] in held), None)
