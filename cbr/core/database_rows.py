"""The rows of a database query, as records."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

from cbr.errors import InputError, show

_BATCH = 1024


def is_cursor(value: object) -> bool:
    """As PEP 249 describes one."""
    return hasattr(value, "fetchmany") and hasattr(value, "description")


def is_row(value: object) -> bool:
    sqlite = sys.modules.get("sqlite3")  # No row exists before it is imported.
    return sqlite is not None and isinstance(value, sqlite.Row)


def are_given(records: Any) -> bool:
    first = records[0] if isinstance(records, list | tuple) and records else records
    return is_cursor(records) or (is_row(first) and (first is records or all(map(is_row, records))))


def _need_distinct(names: list[str]) -> None:
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"The query has two columns named {show(twice)}. Rename one with AS.")


def as_record(row: Any) -> dict[str, Any]:
    _need_distinct(row.keys())
    return dict(row)


def _fetched(cursor: Any) -> Iterator[Any]:
    while rows := cursor.fetchmany(_BATCH):
        yield from rows


def as_records(given: Any, respelled: Callable[[list[str]], dict[str, str]]) -> Iterator[Any]:
    """From what `are_given` accepts."""
    if not is_cursor(given):
        rows = [given] if is_row(given) else given
        names = rows[0].keys()
    elif given.description is None:
        raise InputError("The cursor has no rows to give. Execute a SELECT with it first.")
    else:
        rows, names = _fetched(given), [str(column[0]) for column in given.description]
    _need_distinct(names)
    fields = list(respelled(names).values())
    for row in rows:
        if is_row(row) and row.keys() != names:  # A list may hold the rows of several queries.
            yield row
        else:
            yield dict(zip(fields, row.values() if isinstance(row, dict) else row, strict=True))
