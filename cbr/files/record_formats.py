"""Files whose values come with their types: JSON, JSON Lines, Parquet and ARFF."""

import json
import os
import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from cbr import limits, records
from cbr.errors import InputError, listing, printable, show
from cbr.records import Record

Placed = tuple[str, Record | InputError]
# liac-arff cuts the fraction off an integer attribute, and has no date type.
_RETYPED = re.compile(r"""(\s*@attribute\s+(?:'.*'|".*"|\S+)\s+)(?:(integer)\s*|date\b.*)$""", re.I)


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


def _placed(place: str, value: Any) -> Placed:
    try:
        return place, value if isinstance(value, InputError) else records.plain_record(value, place)
    except InputError as error:
        return place, error


def is_json_line(line: str) -> bool:
    return isinstance(_parsed(line, ""), dict)


def json_lines(lines: Iterable[str], name: str) -> Iterator[Placed]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield _placed(place := f"{name} line {number}", _parsed(line, place))


def _unwrapped(found: Record, name: str, warn: Callable[[str], None]) -> Any:
    lists = [key for key, x in found.items() if isinstance(x, list) and x and type(x[0]) is dict]
    if len(lists) == 1:
        if others := [key for key in found if key != lists[0]]:
            warn(f"{name}: the records are under {show(lists[0])}. Left out: {listing(others)}.")
        return found[lists[0]]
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
        yield _placed(f"{name} record {number}", value)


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
            for kind, cells in zip(kinds, (each.to_pylist() for each in batch.columns), strict=True)
        ]
        yield from (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))


def parquet(file: IO[bytes], name: str) -> Iterator[Placed]:
    try:
        for number, row in enumerate(_parquet_rows(file), 1):
            yield _placed(f"{name} row {number}", row)
    except BaseException as error:  # arro3 raises plain `Exception`, and a Rust panic is not one.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise InputError(f"{name} cannot be read as Parquet: {printable(str(error))}.") from None


def arff(lines: Iterable[str], name: str) -> Iterator[Placed]:
    import arff as liac

    number = 0

    def counted() -> Iterator[str]:
        nonlocal number
        for line in lines:
            number += 1
            line = line.strip()
            if line.startswith("@"):
                line = _RETYPED.sub(lambda at: at[1] + ("numeric" if at[2] else "string"), line)
                line = re.sub(r"\s+", " ", line, count=1)
            yield line

    try:
        loaded = liac.load(counted(), return_type=liac.DENSE_GEN)
        names = [attribute for attribute, _ in loaded["attributes"]]
        for row in loaded["data"]:
            cells = [int(x) if isinstance(x, float) and x.is_integer() else x for x in row]
            yield _placed(f"{name} line {number}", dict(zip(names, cells, strict=True)))
    except InputError:
        raise
    except (liac.ArffException, ValueError) as error:
        if isinstance(error, liac.ArffException):
            error.line = number
        raise InputError(
            f"{name} line {number} is not valid ARFF: {printable(str(error))}"
        ) from None
