"""Ids for the rows of a file or a query that has none, so that adding it twice makes no duplicates.

An id is the row's number and a digest of all the rows. A digest of one row would be shorter, and
would take the equal rows of two days' logs for one.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import Any

from cbr.core import paths, records
from cbr.core.backend import Address, scope_of
from cbr.core.warnings import warn
from cbr.errors import show
from cbr.schema.schema import Schema
from cbr.storage import experiences
from cbr.storage.ingest.checking import Entry
from cbr.storage.store import Store

_FIRST = re.compile(r"0*1-[0-9a-f]{12}")


def digest(contents: object) -> str:
    return hashlib.blake2b(records.encode(contents).encode(), digest_size=6).hexdigest()


def id_of(number: int, count: int, mark: str) -> str:
    digits = f"{number:0{len(str(count))}}"
    return f"{digits}-{mark}" if mark else digits


def numbered_rows(schema: Schema, placed: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """A query's rows. From the first that has no id, all are read before the next is given."""
    rows = ((place, records.plain_record(row, place)) for place, row in placed)
    for first in rows:
        if paths.value_at(first[1], schema.id) is not None:
            yield first
            continue
        listed = [first, *rows]
        mark = digest([row for _, row in listed])
        for number, (place, row) in enumerate(listed, 1):
            has_id = paths.value_at(row, schema.id) is not None
            yield place, row if has_id else row | {schema.id: id_of(number, len(listed), mark)}


def warn_if_added_before(store: Store, first: Entry) -> None:
    """Rows that have grown since they were added get new ids, and so are stored again."""
    partition, id = first.key
    if not _FIRST.fullmatch(id) or store.point(first.key):
        return
    pages = store.pages(scope_of(partition), bodies=False)
    others = [x.id for page in pages for x in page if _FIRST.fullmatch(x.id)]
    own = experiences.state(records.decode(first.body), [store.schema.id])
    for old in store.backend.fetch([Address("case", partition, other) for other in others]):
        if experiences.state(records.decode(old.body), [store.schema.id]) == own:
            warn(
                f"{first.place} is already stored, as the case {show(old.id)}. The rows have no "
                "ids, so any that you added before are now stored twice. To mend that, add them to "
                "a new base. Next time, give the rows ids or add only the new ones."
            )
            return
