"""Files whose values come with their types: JSON, JSON Lines and Parquet."""

import datetime as dt
import json
import os
import uuid
import zoneinfo
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from cbr.core import limits, records
from cbr.core.records import Record
from cbr.errors import InputError, listing, printable, show

Placed = tuple[str, Record | InputError]
_ENVELOPES = {"result", "results", "data", "response", "payload", "body", "hits", "_embedded", "d"}


def _object(pairs: list[tuple[str, Any]]) -> Record:
    if len(found := dict(pairs)) < len(pairs):
        names = [name for name, _ in pairs]
        twice = next(
            name for name, kept in zip(names, [*found, None], strict=False) if name != kept
        )
        raise ValueError(f"the key {show(twice)} is repeated")
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def _parsed(text: str, place: str) -> Any:
    try:
        return _DECODER.decode(text)
    except RecursionError:
        return InputError(f"{place} is nested past the limit of {limits.NESTING} levels.")
    except json.JSONDecodeError as error:
        line = f"line {error.lineno} " * ("\n" in text.strip())
        return InputError(f"{place} is not valid JSON: {error.msg} at {line}column {error.colno}.")
    except ValueError as error:
        return InputError(f"{place}: {error}. Correct it.")


def placed(place: str, value: Any) -> Placed:
    try:
        return place, value if isinstance(value, InputError) else records.plain_record(value, place)
    except InputError as error:
        return place, error


def is_json_line(line: str) -> bool:
    return isinstance(_parsed(line, ""), dict)


def json_lines(lines: Iterable[str], name: str) -> Iterator[Placed]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield placed(place := f"{name} line {number}", _parsed(line, place))


def _lists(found: Record, path: tuple[str, ...] = ()) -> list[tuple[str, ...]]:
    """The paths to the outermost lists of records. A field's own mappings are not searched."""
    own = [(*path, key) for key, x in found.items() if type(x) is list and x and type(x[0]) is dict]
    if own or len(path) >= limits.NESTING:
        return own
    holders = {key: inner for key, inner in found.items() if type(inner) is dict}
    return [
        each
        for key, inner in holders.items()
        if path or len(holders) == len(found) or key.lower() in _ENVELOPES
        for each in _lists(inner, (*path, key))
    ]


def _unwrapped(found: Record, name: str, warn: Callable[[str], None]) -> Any:
    if len(lists := _lists(found)) == 1:
        others: list[str] = []
        for step in lists[0]:
            others += [key for key in found if key != step]
            found = found[step]
        if others:
            path = ".".join(lists[0])
            warn(f"{name}: the records are under {show(path)}. Left out: {listing(others)}.")
        return found
    if lists or (found and all(isinstance(inner, dict) for inner in found.values())):
        raise InputError(
            f"{name} is one object, and its keys could be fields, columns or ids. Write a list of "
            'records: [{...}, {...}], or from pandas, to_json(orient="records").'
        )
    return found


def json_document(text: str, name: str, warn: Callable[[str], None]) -> Iterator[Placed]:
    """A list of records, one record, or an object that holds the list."""
    if isinstance(found := _parsed(text, name), InputError):
        raise found
    if isinstance(found, dict):
        found = _unwrapped(found, name, warn)
    for number, value in enumerate(found if isinstance(found, list) else [found], 1):
        yield placed(f"{name} record {number}", value)


def _cells(column: Any) -> list[Any]:
    import arro3.core

    try:
        return list(column.to_pylist())
    except zoneinfo.ZoneInfoNotFoundError:  # The times are stored in UTC, whatever their zone.
        if not arro3.core.DataType.is_timestamp(column.type):
            raise
        moments = column.cast(arro3.core.DataType.timestamp(column.type.time_unit)).to_pylist()
        return [moment and moment.replace(tzinfo=dt.UTC) for moment in moments]


def _parquet_rows(file: IO[bytes]) -> Iterator[Record]:
    import arro3.io

    file.seek(-4, os.SEEK_END)
    if file.read() != b"PAR1":  # arro3 would print a panic.
        raise ValueError("its end is missing")
    reader = arro3.io.read_parquet(file)
    names = list(_object([(name, None) for name in reader.schema.names]))
    kinds = [reader.schema.field(name).metadata_str.get("ARROW:extension:name") for name in names]
    for batch in reader:
        columns = [
            [x and uuid.UUID(bytes=x) for x in cells] if kind == "arrow.uuid" else cells
            for kind, cells in zip(kinds, map(_cells, batch.columns), strict=True)
        ]
        yield from (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))


def parquet(file: IO[bytes], name: str) -> Iterator[Placed]:
    try:
        for number, row in enumerate(_parquet_rows(file), 1):
            yield placed(f"{name} row {number}", row)
    except BaseException as error:  # arro3 raises plain `Exception`, and a Rust panic is not one.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise InputError(f"{name} cannot be read as Parquet: {printable(str(error))}.") from None
