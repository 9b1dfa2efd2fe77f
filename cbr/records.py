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

from cbr import frames, limits, own_vectors, values
from cbr.errors import InputError, Misfit, printable, show

Record = dict[str, Any]
RESERVED = "_cbr"
TYPES = f"{RESERVED}_types"

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode


def encode(value: object) -> str:
    return _encode(value).decode()


def body_of(case: Record, vector_field: str | None) -> str:
    """A case as it is stored."""
    return encode(own_vectors.pack(case, vector_field) if vector_field else case)


def decode(text: str) -> Any:
    value = _decode(text)
    return own_vectors.unpack(value) if text.startswith(own_vectors.PACKED) else value


def plain(value: Any, depth: int = 0) -> Any:
    """A copy made of JSON's types alone. Dates become ISO text, and NaN becomes None.

    >>> plain({"at": dt.date(2025, 3, 31), "xs": np.array([1.5, np.nan])})
    {'at': '2025-03-31', 'xs': [1.5, None]}
    """
    kind = type(value)
    if kind is str:
        short = value.isascii() and len(value) <= limits.TEXT_CHARACTERS
        return value if short else values.valid_text(value)
    if kind is float:
        return value if math.isfinite(value) else None if value != value else values.number(value)
    if kind is int and value.bit_length() > 4096:
        raise Misfit("too large a number")
    if kind is int or kind is bool or value is None:
        return value
    if isinstance(value, Mapping | list | tuple | AbstractSet):
        return _container(value, depth + 1)
    return plain(_simpler(value), depth)


def _container(value: Any, depth: int) -> Any:
    if depth > limits.NESTING:
        raise Misfit(f"nested past the limit of {limits.NESTING} levels")
    if len(value) > limits.LIST_ITEMS:
        raise Misfit(f"past the limit of {limits.LIST_ITEMS:,} items")
    if isinstance(value, Mapping):
        return {plain(values.spelling(name)): plain(item, depth) for name, item in value.items()}
    if type(value) is list and values.are_finite_floats(value):
        return value.copy()
    ordered = sorted(value, key=repr) if isinstance(value, AbstractSet) else value
    return [plain(item, depth) for item in ordered]


def _seconds(duration: dt.timedelta | np.timedelta64) -> float:
    if isinstance(duration, dt.timedelta):
        return duration.total_seconds()
    if np.datetime_data(duration.dtype)[0] in ("Y", "M"):
        raise Misfit("a duration in months or years, which vary. Give it in days")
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
    if isinstance(value, Decimal) and value.is_finite() and 2**53 <= abs(value) < 10**300:
        return int(value)  # A float would round a long account number.
    if isinstance(value, Decimal | float | np.floating):
        return float(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if (
        isinstance(value, uuid.UUID | str) or type(value).__name__ == "Interval"
    ):  # From `pandas.cut`.
        return str(value)
    raise Misfit(f"a {type(value).__name__}, which JSON cannot hold. Convert it to text or numbers")


def plain_record(record: Any, place: str) -> Record:
    if not hasattr(record, "items"):
        raise InputError(f"{place} is {show(record)}, not a mapping of fields to values.")
    result: Record = {}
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
                raise Misfit("under a name that is not text. Name the field with a string")
            result[name if type(name) is str and name.isascii() else plain(name)] = plain(value)
        except Misfit as misfit:
            raise misfit.at(f"{place}: {printable(str(name))}", value) from None
    return result


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def respelled(names: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Match names to known ones, where only letter case or spacing sets the two apart.

    Args:
        names: Names as a person wrote them.
        known: The right spellings, such as `schema.fields`.

    Returns:
        By given name, its right spelling, or itself if it has none.

    Example:
        >>> respelled(["Army Size", "map"], ["army_size"])
        {'Army Size': 'army_size', 'map': 'map'}
    """
    result = {name: name for name in names}
    exact = set(known)
    free = {_folded(name): name for name in sorted(exact - result.keys())}
    for name in result if free else ():
        if name not in exact:
            result[name] = free.pop(_folded(name), name)
    return result


def _frame_rows(frame: Any, known: Iterable[str], typed: frames.Typed) -> Iterable[Any]:
    names = list(map(str, frame.columns))
    if len(spelled := list(respelled(names, known).values())) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"The frame has two columns named {show(twice)}. Rename one.")
    rows = (dict(zip(spelled, row, strict=True)) for row in frames.rows(frame, spelled, typed))
    if TYPES in spelled:  # It is how an exported table reads back, and no part of a case.
        return ({name: row[name] for name in row if name != TYPES} for row in rows)
    return rows


def each(records: Any, known: Iterable[str], typed: frames.Typed) -> Iterable[Any]:
    """The records in one mapping, an iterable of them, or a pandas or Polars frame.

    As a file's do, a frame's columns take the spelling of the `known` names, and "?" is missing in
    the `typed` ones. Before there is a schema to list those, give None.
    """
    if isinstance(records, Mapping):
        return [records]
    if frames.is_frame(records):
        return _frame_rows(frames.with_labels(records), known, typed)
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
