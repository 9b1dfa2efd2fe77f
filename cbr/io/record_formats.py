"""Files whose values come with their types: JSON, JSON Lines and Parquet."""

import collections
import datetime as dt
import itertools
import json
import os
import uuid
import zoneinfo
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from cbr.core import limits, records, values
from cbr.core.records import Record
from cbr.errors import InputError, listing, printable, show

LocatedRecord = tuple[str, Record | InputError]
"""A place in a file, such as "cars.csv line 7", and the record there or its error."""
_ENVELOPES = {"result", "results", "data", "response", "payload", "body", "hits", "_embedded", "d"}


def _object(pairs: list[tuple[str, Any]]) -> Record:
    """A JSON object, unless it repeats a key."""
    record = dict(pairs)
    if len(record) < len(pairs):
        names = [name for name, _ in pairs]
        # The keys keep their order, so the first that differs from the record's is a repeat.
        twice = next(
            name for name, kept in zip(names, [*record, None], strict=False) if name != kept
        )
        raise ValueError(f"the key {show(twice)} is repeated")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def _parsed(text: str, place: str) -> Any:
    try:
        return _DECODER.decode(text)
    except RecursionError:
        return InputError(f"{place} is nested past the limit of {limits.NESTING} levels.")
    except json.JSONDecodeError as error:
        line = f"line {error.lineno} " if "\n" in text.strip() else ""
        there = text[error.pos : error.pos + 20].partition("\n")[0]
        return InputError(
            f"{place} is not valid JSON: {error.msg} at {line}column {error.colno}"
            + (f", where it has {show(there)}." if there else ".")
        )
    except ValueError as error:
        return InputError(f"{place}: {error}. Correct it.")


def placed(place: str, value: Any) -> LocatedRecord:
    try:
        return place, value if isinstance(value, InputError) else records.plain_record(value, place)
    except InputError as error:
        return place, error


def is_json_line(line: str) -> bool:
    return isinstance(_parsed(line, ""), dict)


def json_lines(lines: Iterable[str], name: str) -> Iterator[LocatedRecord]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            place = f"{name} line {number}"
            yield placed(place, _parsed(line, place))


def _lists(document: Record, path: tuple[str, ...] = ()) -> list[tuple[str, ...]]:
    """The paths to the outermost lists of records. A field's own mappings are not searched."""
    direct = [
        (*path, key)
        for key, value in document.items()
        if type(value) is list and value and type(value[0]) is dict
    ]
    if direct or len(path) >= limits.NESTING:
        return direct
    holders = {key: inner for key, inner in document.items() if type(inner) is dict}
    return [
        each
        for key, inner in holders.items()
        if path or len(holders) == len(document) or key.lower() in _ENVELOPES
        for each in _lists(inner, (*path, key))
    ]


def _is_keyed(document: Any) -> bool:
    """Whether an object's values are records of one kind, each under its name."""
    entries = list(document.values()) if type(document) is dict else []
    if not entries or not all(type(entry) is dict and entry for entry in entries):
        return False
    fields = collections.Counter(field for entry in entries for field in entry)
    if len(entries) == 1 or max(fields.values()) == 1:
        return False
    # pandas writes a frame column by column, with the row's number or label inside each.
    by_entry = [{type(x) is str for x in entry.values() if x is not None} for entry in entries]
    uniform = all(len(kinds) == 1 for kinds in by_entry) and len(set().union(*by_entry)) > 1
    is_index = all(field.isdigit() or values.is_iso(field) for field in fields)
    return not is_index and not (uniform and len(fields) > 1)


def _keyed(document: Record, name: str, warn: Callable[[str], None]) -> list[Record] | None:
    """The records of an object that is keyed by name, which may be inside an envelope."""
    inside = [x for x in document if len(document) == 1 or x.lower() in _ENVELOPES]
    holder = next((key for key in inside if _is_keyed(document[key])), None)
    if holder is None and not _is_keyed(document):
        return None
    entries = document if holder is None else document[holder]
    taken = {field.casefold() for entry in entries.values() for field in entry}
    field = "id"
    if "id" in taken:
        field = next(x for count in itertools.count() if (x := "_" * count + "key") not in taken)
    others = [key for key in document if holder not in (None, key)]
    warn(
        f"{name} is one object, so each of its entries is read as a record, with its key, such as "
        f"{show(next(iter(entries)))}, under {show(field)}. If it is one record, put it in [...]. "
        'If its entries are a frame\'s columns, write it with to_json(orient="records").'
        + (f" Left out: {listing(others)}." if others else "")
    )
    return [{field: key} | entry for key, entry in entries.items()]


def _unwrapped(document: Record, name: str, warn: Callable[[str], None]) -> Any:
    """The records that an object holds, by name or in one list; or else the object itself."""
    lists = _lists(document)
    enveloped = any(_ENVELOPES.issuperset(map(str.lower, path[:-1])) for path in lists)
    if not enveloped and (keyed := _keyed(document, name, warn)):
        return keyed
    if len(lists) == 1:
        others: list[str] = []
        for step in lists[0]:
            others += [key for key in document if key != step]
            document = document[step]
        if others:
            path = ".".join(lists[0])
            warn(f"{name}: the records are under {show(path)}. Left out: {listing(others)}.")
        return document
    if lists or (document and all(isinstance(inner, dict) for inner in document.values())):
        raise InputError(
            f"{name} is one object, and its keys could be fields, columns or ids. Write a list of "
            'records: [{...}, {...}], or from pandas, to_json(orient="records").'
        )
    return document


def json_document(text: str, name: str, warn: Callable[[str], None]) -> Iterator[LocatedRecord]:
    """A list of records, one record, or an object that holds the records."""
    document = _parsed(text, name)
    if isinstance(document, InputError):
        raise document
    if isinstance(document, dict):
        document = _unwrapped(document, name, warn)
    for number, value in enumerate(document if isinstance(document, list) else [document], 1):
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


def parquet(file: IO[bytes], name: str) -> Iterator[LocatedRecord]:
    try:
        for number, row in enumerate(_parquet_rows(file), 1):
            yield placed(f"{name} row {number}", row)
    except BaseException as error:  # arro3 raises plain `Exception`, and a Rust panic is not one.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise InputError(f"{name} cannot be read as Parquet: {printable(str(error))}.") from None
