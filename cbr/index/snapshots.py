"""A table as bytes. A loaded table uses the columns in place, without a copy."""

import itertools
import struct
import sys
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from cbr.core import records
from cbr.core.arrays import Floats
from cbr.core.backend import Partition, Point
from cbr.index.case_rows import Unread
from cbr.index.columns import Column
from cbr.index.table import DRAW, STAMP, Table
from cbr.schema.schema import Schema
from cbr.storage import keys, packing

_LAYOUT = 1
"""Raise it with any change to these bytes, or to the number that some value is read as."""
_LENGTH = struct.Struct("<Q")
_PAGE = 4096


class _Head(msgspec.Struct):
    maker: str
    """What the bytes depend on: the layout, the schema and the platform."""
    ids: list[str]
    fields: set[str]
    has_missing: bool = msgspec.field(name="gaps")
    labels: list[list[str] | None]
    """Each column's vocabulary. None for a column that must be read anew."""
    superseded: dict[str, int]
    outcomes: list[packing.Packed]


def _maker(schema: Schema) -> str:
    """Python's release decides how text is normalised. The digest omits the features' order."""
    return (
        f"{_LAYOUT} {schema.digest} {sys.version_info[:2]} {sys.byteorder} {list(schema.features)}"
    )


def _in_use(column: Column, entries: Floats) -> tuple[Floats, list[str] | None]:
    """A column and its vocabulary, without the values of removed cases."""
    known = column.vocabulary.values
    if column.invalid_value or not set(map(type, known)) <= {str}:
        return entries, None
    if not known:
        return entries, []
    codes = np.fmin(entries, len(known)).astype(np.intp)  # NaN gets the code after the last.
    used = np.bincount(codes, minlength=len(known))[: len(known)] > 0
    return np.append(used.cumsum() - 1, np.nan)[codes], list(itertools.compress(known, used))


def _fields_in_use(table: Table) -> set[str]:
    unseen = set(table.fields)
    for row in itertools.takewhile(lambda _: unseen, range(table.size)):
        unseen.difference_update(table.case(row))
    return table.fields - unseen


def dump(table: Table) -> Iterator[bytes | memoryview]:
    """The head, rows of numbers, the bodies end to end, and where each body starts."""
    size = table.size
    bodies = table.all_bodies()
    columns = table.columns[: len(table.schema.readers)]
    kept = list(map(_in_use, columns, table.values[:, :size]))  # Text alone has no columns.
    rows = [row for row, _ in kept]
    feature_rows = rows[: len(table.schema.features)]
    head = _Head(
        maker=_maker(table.schema),
        ids=table.ids,
        fields=_fields_in_use(table),
        has_missing=table.has_missing and any(np.isnan(row).any() for row in feature_rows),
        labels=[labels for _, labels in kept],
        superseded={id: stamp for (_, id), stamp in table.superseded.items()},
        outcomes=list(map(packing.pack, table.histories.points())),
    )
    text = msgspec.json.encode(head)
    text += b" " * (-len(text) % _LENGTH.size)  # The numbers that follow must be aligned.
    yield _LENGTH.pack(len(text)) + text
    for row in (table.facts[STAMP], table.facts[DRAW], *rows):
        yield row[:size].data.cast("B")
    lengths = [0]
    for start in range(0, size, _PAGE):
        page = [body.encode() for body in bodies[start : start + _PAGE]]
        lengths += map(len, page)
        yield b"".join(page)
    yield np.cumsum(lengths, dtype=np.int64).tobytes()


class _Parts(NamedTuple):
    head: _Head
    rows: Floats
    """The stamps, the draws, and then a row for each column."""
    bodies: Unread


def _parts(data: memoryview) -> _Parts | None:
    """None if another release laid the bytes out."""
    start = _LENGTH.size + _LENGTH.unpack_from(data)[0]
    try:
        head = msgspec.json.decode(data[_LENGTH.size : start], type=_Head)
    except msgspec.DecodeError:
        return None
    if not head.maker.startswith(f"{_LAYOUT} "):
        return None
    size = len(head.ids)
    rows = np.frombuffer(data, np.float64, (2 + len(head.labels)) * size, start).reshape(-1, size)
    starts = np.frombuffer(data[-8 * (size + 1) :], np.int64)
    return _Parts(head, rows, Unread(data[start + rows.nbytes : -starts.nbytes], starts))


def load(schema: Schema, partition: Partition, data: memoryview) -> Table | None:
    """None if it was made under another schema, or by another release."""
    parts = _parts(data)
    if parts is None or parts.head.maker != _maker(schema):
        return None
    head, rows, bodies = parts
    table = Table.laid_out(schema, partition, head.ids, bodies, rows[2:], head.labels)
    table.facts[STAMP], table.facts[DRAW] = rows[:2]
    table.fields = head.fields
    table.has_missing = head.has_missing
    table.superseded = {(partition, id): stamp for id, stamp in head.superseded.items()}
    table.put(list(map(packing.unpack, head.outcomes)))
    return table


def points(schema: Schema, data: memoryview) -> Iterator[Point]:
    """The cases in use and all outcomes, under whichever features the snapshot was made."""
    if (parts := _parts(data)) is None:
        return
    head, rows, bodies = parts
    partition = keys.partition(schema, records.decode(bodies[0]), "A kept case")
    for id, stamp, body in zip(head.ids, rows[0].tolist(), bodies.read(), strict=True):
        yield Point("case", partition, id, "", int(stamp), body)
    yield from map(packing.unpack, head.outcomes)
