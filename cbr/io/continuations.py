"""A history that is too long for one line or one cell goes on in the rows below its case.

Such a row holds the reserved field alone, with more of its lists. The number under `next` in one
row stands under `continues` in the following one, so that a lost or moved row is noticed.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from cbr.core import records
from cbr.core.records import RESERVED, Record
from cbr.errors import InputError
from cbr.io.record_formats import LocatedRecord

_LISTS = ("repeats", "outcomes", "receipts", "propensities")
_NEXT = "next"
_CONTINUES = "continues"
_ROOM = 150  # For the keys above, and their numbers.


def _history_entry(record: Record | InputError, name: str) -> Any:
    history = record.get(RESERVED) if isinstance(record, dict) else None
    return history.get(name) if isinstance(history, dict) else None


def _portions(history: Record, max_characters: int) -> Iterator[Record]:
    """The first portion also has what is no list."""
    portion: Record = {name: [] if name in _LISTS else value for name, value in history.items()}
    size = _ROOM + len(records.encode(portion))
    for name in _LISTS:
        for item in history.get(name, ()):
            length = len(records.encode(item).encode("utf-16-le")) // 2 + 1  # As Excel counts.
            if size + length > max_characters:
                yield portion
                portion, size = {}, _ROOM
            portion.setdefault(name, []).append(item)
            size += length
    yield portion


def split(source: Iterable[Record], max_characters: int) -> Iterator[Record]:
    """Rows in which the reserved field has at most `max_characters`."""
    numbers = itertools.count(1)
    for row in source:
        if any(_history_entry(row, name) for name in _LISTS):
            first, *others = _portions(row[RESERVED], max_characters)
            row = row | {RESERVED: first}
            for portion in others:
                number = next(numbers)
                row[RESERVED][_NEXT] = number
                yield row
                row = {RESERVED: {_CONTINUES: number} | portion}
        yield row


def _broken(place: str) -> InputError:
    return InputError(
        f"{place}: a case's outcomes go on over several rows, and one of those is missing or out "
        "of order. Put the rows back as they were exported."
    )


def joined(source: Iterable[LocatedRecord]) -> Iterator[LocatedRecord]:
    """One record for each case, with its whole history."""
    rows = iter(source)
    for place, record in rows:
        if _history_entry(record, _CONTINUES) is not None:
            raise _broken(place)
        last = record
        while isinstance(record, dict):
            number = _history_entry(last, _NEXT)
            if number is None:
                break
            _, last = next(rows, (place, {}))
            if _history_entry(last, _CONTINUES) != number:
                raise _broken(place)
            for name in _LISTS:
                listed, more = record[RESERVED].get(name, []), _history_entry(last, name)
                if more is not None:
                    if type(listed) is not list or type(more) is not list:
                        raise _broken(place)
                    listed += more
                    record[RESERVED][name] = listed
            record[RESERVED].pop(_NEXT, None)
        yield place, record
