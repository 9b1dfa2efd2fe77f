"""Records as they are stored: plain JSON values, in one string."""

import datetime as dt
import enum
import math
import re
import uuid
from collections.abc import Iterable, Mapping
from collections.abc import Set as AbstractSet
from decimal import Decimal
from typing import Any

import msgspec
import numpy as np

from cbr.core import database_rows, frames, limits, own_vectors, values
from cbr.errors import InputError, ValidationError, printable, show

Record = dict[str, Any]
RESERVED = "_cbr"
TYPES = f"{RESERVED}_types"
STEP = f"{RESERVED}_step"
"""The field in which a step of a game says what followed it."""
UNFIT = "unfit"

_CONTAINERS = (dict, list, tuple, np.ndarray, Mapping, AbstractSet)  # The quickest checks first.
_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode
in_order = msgspec.json.Encoder(order="sorted").encode


class Stored(list[Record]):
    """Cases as a base holds them, some of whose values may be from before its schema changed."""


def encode(value: object) -> str:
    return _encode(value).decode()


def body_of(case: Record, vector_field: str | None) -> str:
    """A case as it is stored."""
    return encode(own_vectors.pack(case, vector_field) if vector_field else case)


def decode(text: str) -> Any:
    value = _decode(text)
    return own_vectors.unpack(value) if text.startswith(own_vectors.PACKED) else value


class _Copier:
    """Makes values plain, and stops once their JSON is sure to pass a size.

    A list may hold one object many times, and so be vastly larger as JSON than in memory. Such an
    object is copied once, and counted each time.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._size = 0
        self._copied: dict[tuple[int, int], tuple[Any, Any, int]] = {}
        """By id and depth: the container, kept so that its id is not reused; its copy; its size."""

    def _count(self, size: int) -> None:
        self._size += size
        if self._size > self._most:
            raise ValidationError(f"past the limit of {self._most:,} bytes")

    def copy(self, value: Any, depth: int = 0) -> Any:
        kind = type(value)
        if kind is str:
            if not value.isascii() or len(value) > limits.TEXT_CHARACTERS:
                values.valid_text(value)
            self._count(len(value))
            return value
        if kind is float:
            if math.isfinite(value):
                return value
            return None if math.isnan(value) else values.number(value)
        if kind is int and value.bit_length() > 64:
            bits = value.bit_length()
            if bits > values.LONGEST_INTEGER:
                raise ValidationError("too large a number")
            self._count(bits // 4)  # A decimal digit holds less than four bits.
        if kind is int or kind is bool or value is None:
            return value
        if isinstance(value, _CONTAINERS):
            return self._container(value, depth + 1)
        return self.copy(_simpler(value), depth)

    def _container(self, value: Any, depth: int) -> Any:
        if known := self._copied.get((id(value), depth)):
            _, copy, size = known
            self._count(size)
            return copy
        if depth > limits.NESTING:
            raise ValidationError(f"nested past the limit of {limits.NESTING} levels")
        before = self._size
        if isinstance(value, np.ndarray):
            copy = self._array(value, depth)
        else:
            copy = self._items(value, depth)
        self._copied[id(value), depth] = value, copy, self._size - before
        return copy

    def _array(self, array: Any, depth: int) -> Any:
        size = 2 * math.prod(length or 1 for length in array.shape)
        self._count(size)  # Before it is unpacked. Its items are then counted as any others.
        self._size -= size
        # Texts go one by one, for a few may pass the limit. So do times, since `tolist` makes bare
        # integers of nanoseconds.
        if array.dtype.kind in "SUmM":
            return self._items(array, depth) if array.ndim else self.copy(array[()], depth - 1)
        return self.copy(array.tolist(), depth - 1)

    def _items(self, value: Any, depth: int) -> Any:
        if len(value) > limits.LIST_ITEMS:
            raise ValidationError(f"past the limit of {limits.LIST_ITEMS:,} items")
        self._count(2 * len(value))  # Each takes a character and a comma, at the least.
        copy = self.copy
        if type(value) is not list and isinstance(value, (dict, Mapping)):
            return {
                copy(name if type(name) is str else values.spelling(name)): copy(item, depth)
                for name, item in value.items()
            }
        if type(value) is list and values.are_finite_floats(value):
            return value.copy()
        items = [copy(item, depth) for item in value]
        return items if isinstance(value, (list, tuple, np.ndarray)) else sorted(items, key=repr)


def plain(value: Any, depth: int = 0, most: int = limits.RECORD_BYTES) -> Any:
    """A copy made of JSON's types alone. Dates become ISO text, and NaN becomes None.

    >>> plain({"at": dt.date(2025, 3, 31), "xs": np.array([1.5, np.nan])})
    {'at': '2025-03-31', 'xs': [1.5, None]}
    """
    return _Copier(most).copy(value, depth)


def _seconds(duration: dt.timedelta | np.timedelta64) -> float:
    if isinstance(duration, dt.timedelta):
        return duration.total_seconds()
    if np.datetime_data(duration.dtype)[0] in ("Y", "M"):
        raise ValidationError("a duration in months or years, which vary. Give it in days")
    return float(duration / np.timedelta64(1, "s"))


def _simpler(value: object) -> object:
    if values.is_missing(value):
        return None
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, dt.date | dt.time | np.datetime64):
        return values.iso(value)
    if isinstance(value, dt.timedelta | np.timedelta64):
        return _seconds(value)
    if isinstance(value, Decimal) and value.is_finite() and 2**53 <= value.copy_abs() < 10**300:
        return int(value)  # A float would round a long account number.
    if isinstance(value, Decimal | float | np.floating):
        return float(value)
    if isinstance(value, np.generic):
        return value.tolist()
    if isinstance(value, uuid.UUID | str) or type(value).__name__ == "Interval":
        return str(value)  # An Interval comes from `pandas.cut`.
    raise ValidationError(
        f"a {type(value).__name__}, which JSON cannot hold. Convert it to text or numbers"
    )


def plain_record(record: Any, place: str, most: int = limits.RECORD_BYTES) -> Record:
    """A plain copy of a record. The reserved field is kept as it is, and its size is ignored."""
    if not hasattr(record, "items"):
        if not database_rows.is_row(record):
            raise InputError(f"{place} is {show(record)}, not a mapping of fields to values.")
        record = database_rows.as_record(record)
    result: Record = {}
    copy = _Copier(most).copy
    for name, value in record.items():
        if (
            type(name) is str
            and name.isascii()
            and (
                math.isfinite(value)
                if type(value) is float
                else type(value) is str and len(value) < 99 and value.isascii()
            )
        ):
            result[name] = value  # The commonest values need none of the checks below.
            continue
        try:
            if not isinstance(name, str):
                raise ValidationError("under a name that is not text. Name the field with a string")
            known = name if type(name) is str and name.isascii() else plain(name)
            result[known] = (
                value if name == RESERVED and type(value) in (dict, str) else copy(value)
            )
        except ValidationError as invalid:
            raise invalid.at(f"{place}: {printable(str(name))}", value) from None
    return result


def unfit(record: Record) -> list[str]:
    """The fields whose values a base held from before its schema changed, as an export lists them.

    They are taken as they are, and count as missing. The reserved field stands for the outcomes.
    """
    history = record.get(RESERVED)
    names = history.get(UNFIT) if isinstance(history, dict) else None
    return names if isinstance(names, list) else []


def with_unfit(record: Record, names: list[str]) -> Record:
    if not names:
        return record
    listed = list(dict.fromkeys([*unfit(record), *names]))
    return record | {RESERVED: record.get(RESERVED, {}) | {UNFIT: listed}}


def _normalised(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def respelled(names: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Match names to known ones, where only letter case or spacing sets the two apart.

    Args:
        names: Names as a person wrote them.
        known: The right spellings, such as `schema.fields`.

    Returns:
        By given name, its right spelling, or itself if it has none.

    Examples:
        >>> respelled(["Army Size", "map"], ["army_size"])
        {'Army Size': 'army_size', 'map': 'map'}
    """
    result = {name: name for name in names}
    exact = set(known)
    free = {_normalised(name): name for name in sorted(exact - result.keys())}
    if not free:
        return result
    for name in result:
        if name not in exact:
            result[name] = free.pop(_normalised(name), name)
    return result


def _frame_rows(frame: Any, known: Iterable[str], typed: frames.Typed) -> Iterable[Any]:
    names = list(map(str, frame.columns))
    columns = list(respelled(names, known).values())
    if len(columns) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"The frame has two columns named {show(twice)}. Rename one.")
    rows = (dict(zip(columns, row, strict=True)) for row in frames.rows(frame, columns, typed))
    if TYPES in columns:  # An exported table's note of its types is no part of a case.
        return ({name: row[name] for name in row if name != TYPES} for row in rows)
    return rows


def each(records: Any, known: Iterable[str], typed: frames.Typed) -> Iterable[Any]:
    """The records in one mapping, an iterable of them, a pandas or Polars frame, or a cursor.

    As a file's do, a frame's columns take the spelling of the `known` names, and "?" is missing in
    the `typed` ones. Before there is a schema to list those, give None.
    """
    if isinstance(records, Mapping):
        return [records]
    if frames.is_frame(records):
        return _frame_rows(frames.with_labels(records), known, typed)
    if database_rows.are_given(records):
        return database_rows.as_records(records, lambda names: respelled(names, known))
    if hasattr(records, "items"):
        return [records]
    if isinstance(records, str | bytes) or not isinstance(records, Iterable):
        raise InputError(
            f"Expected records, not {show(records)}. Give a mapping, an iterable of mappings or "
            "a data frame; cbr.read(path) reads a file."
        )
    listed: Iterable[Any] = records
    return listed


def placed(records: Any, known: Iterable[str], typed: frames.Typed) -> Iterable[tuple[str, Any]]:
    """Each record with the words that locate it in a message."""
    numbered = enumerate(each(records, known, typed), 1)
    return ((f"Record {count}", record) for count, record in numbered)
