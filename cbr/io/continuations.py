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
from cbr.io.record_formats import LocatedRecord

_OUTCOMES = "outcomes"
_NEXT = "next"
_CONTINUES = "continues"
_ROOM = 100  # For the keys above, and their numbers.


def _history_entry(record: Record | InputError, name: str) -> Any:
    history = record.get(RESERVED) if isinstance(record, dict) else None
    return history.get(name) if isinstance(history, dict) else None


def _portions(history: Record, max_characters: int) -> Iterator[list[Any]]:
    """The first portion shares its cell with the rest of the history."""
    portion: list[Any] = []
    size = _ROOM + len(records.encode(history | {_OUTCOMES: []}))
    for outcome in history[_OUTCOMES]:
        length = len(records.encode(outcome).encode("utf-16-le")) // 2 + 1  # As Excel counts.
        if size + length > max_characters:
            yield portion
            portion, size = [], _ROOM
        portion.append(outcome)
        size += length
    yield portion


def split(source: Iterable[Record], max_characters: int) -> Iterator[Record]:
    """Rows in which the reserved field has at most `max_characters`."""
    numbers = itertools.count(1)
    for row in source:
        if _history_entry(row, _OUTCOMES):
            first, *others = _portions(row[RESERVED], max_characters)
            row = row | {RESERVED: row[RESERVED] | {_OUTCOMES: first}}
            for portion in others:
                number = next(numbers)
                row[RESERVED][_NEXT] = number
                yield row
                row = {RESERVED: {_CONTINUES: number, _OUTCOMES: portion}}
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
            outcomes = _history_entry(record, _OUTCOMES)
            more = _history_entry(last, _OUTCOMES)
            in_order = _history_entry(last, _CONTINUES) == number
            if not in_order or type(outcomes) is not list or type(more) is not list:
                raise _broken(place)
            outcomes += more
            record[RESERVED].pop(_NEXT, None)
        yield place, record
