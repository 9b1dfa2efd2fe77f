"""A history that is too long for one line or one cell goes on in the rows below its case.

Such a row holds the reserved field alone, with more `outcomes`. The number under `next` in one row
stands under `continues` in the following one, so that a lost or moved row is noticed.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from cbr.core import records
from cbr.core.records import RESERVED, Record
from cbr.errors import InputError
from cbr.io.record_formats import Placed

_OUTCOMES, _NEXT, _CONTINUES = "outcomes", "next", "continues"
_ROOM = 100  # For the keys above, and their numbers.


def _part(record: Record | InputError, name: str) -> Any:
    history = record.get(RESERVED) if isinstance(record, dict) else None
    return history.get(name) if isinstance(history, dict) else None


def _portions(history: Record, most: int) -> Iterator[list[Any]]:
    """The first portion shares its cell with the rest of the history."""
    portion: list[Any] = []
    size = _ROOM + len(records.encode(history | {_OUTCOMES: []}))
    for outcome in history[_OUTCOMES]:
        length = len(records.encode(outcome).encode("utf-16-le")) // 2 + 1  # As Excel counts.
        if size + length > most:
            yield portion
            portion, size = [], _ROOM
        portion.append(outcome)
        size += length
    yield portion


def split(source: Iterable[Record], most: int) -> Iterator[Record]:
    """Rows in which the reserved field has at most so many characters."""
    numbers = itertools.count(1)
    for row in source:
        if _part(row, _OUTCOMES):
            first, *others = _portions(row[RESERVED], most)
            row = row | {RESERVED: row[RESERVED] | {_OUTCOMES: first}}
            for portion in others:
                number = row[RESERVED][_NEXT] = next(numbers)
                yield row
                row = {RESERVED: {_CONTINUES: number, _OUTCOMES: portion}}
        yield row


def _broken(place: str) -> InputError:
    return InputError(
        f"{place}: a case's outcomes go on over several rows, and one of those is missing or out "
        "of order. Put the rows back as they were exported."
    )


def joined(source: Iterable[Placed]) -> Iterator[Placed]:
    """One record for each case, with its whole history."""
    rows = iter(source)
    for place, record in rows:
        if _part(record, _CONTINUES) is not None:
            raise _broken(place)
        last = record
        while isinstance(record, dict) and (number := _part(last, _NEXT)) is not None:
            _, last = next(rows, (place, {}))
            own, more = _part(record, _OUTCOMES), _part(last, _OUTCOMES)
            if _part(last, _CONTINUES) != number or not type(own) is type(more) is list:
                raise _broken(place)
            own += more
            record[RESERVED].pop(_NEXT, None)
        yield place, record
