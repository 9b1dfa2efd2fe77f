"""From records to numbers: each field's values, or their codes in a vocabulary. NaN is missing."""

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cbr.core import records, values
from cbr.core.arrays import Floats
from cbr.core.paths import Field, value_at
from cbr.errors import ValidationError, show
from cbr.schema.features import Reader
from cbr.similarity.vocabulary import Vocabulary

_NUMBERS = {float, int, type(None)}
_WORDS = {str, bool, type(None)}


class _Memo(dict[Any, float]):
    def __init__(self, read: Callable[[Any], float]) -> None:
        self._read = read

    def __missing__(self, value: Any) -> float:
        self[value] = float(self._read(value))
        return self[value]


class SampledResults(NamedTuple):
    """How alike a user's function found some entries, by which a change in it is noticed."""

    table_size: int
    entries: Floats
    results: Floats


class Column:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.vocabulary = Vocabulary()
        self.invalid_value: str | None = None
        """A stored value that does not fit the reader, as when a feature came after its cases."""
        self.sampled: SampledResults | None = None
        """Set if the feature's measure is the user's own function."""

    def one(self, value: Any) -> float:
        if value is None:
            return math.nan
        if type(value) is float and self.reader.parse is values.number:
            return value
        if type(value) is str and value in self.vocabulary.codes:
            return self.vocabulary.codes[value]  # Reading a label a second time leaves it as it is.
        try:
            parsed = self.reader.parse(value)
        except ValidationError:
            self.invalid_value = show(value)
            return math.nan
        number: float = self.vocabulary.add(parsed) if self.reader.coded else parsed
        return number

    def many(self, raw: Sequence[Any]) -> Floats:
        kinds = set(map(type, raw))
        if kinds <= _NUMBERS and self.reader.parse is values.number:
            with contextlib.suppress(OverflowError):
                return np.fromiter(raw, np.float64, len(raw))
        if kinds <= _NUMBERS or kinds <= _WORDS:  # Not both: True and 1 are one key.
            return np.fromiter(map(_Memo(self.one).__getitem__, raw), np.float64, len(raw))
        return np.fromiter(map(self.one, raw), np.float64, len(raw))


def row(columns: Sequence[Column], case: Mapping[Any, Any]) -> list[float]:
    """One case's number for each column."""
    numbers = []
    for column in columns:
        field = column.reader.field
        value = case.get(field)
        numbers.append(column.one(value_at(case, field) if value is None else value))
    return numbers


def block(columns: Sequence[Column], bodies: Sequence[str], names: set[str]) -> Floats:
    """A row for each column. `names` gains every field that the cases have.

    One case is decoded at a time, so that it is read and freed while still in the CPU's cache.
    """
    fields = [column.reader.field for column in columns]
    flat: list[Any] = []
    nested = [at for at, field in enumerate(fields) if not isinstance(field, str) or "." in field]
    order: list[str] = []
    for case in map(records.decode, bodies):
        flat += map(case.get, fields)
        for at in nested:
            flat[at - len(fields)] = value_at(case, fields[at])
        if list(case) != order:
            order = list(case)
            names.update(order)
            # The decoder reuses its strings, and a dictionary finds its own keys the fastest.
            decoded_names: dict[Field, str] = dict(zip(order, order, strict=True))
            fields = [decoded_names.get(field, field) for field in fields]
    rows = [column.many(flat[at :: len(fields)]) for at, column in enumerate(columns)]
    return np.array(rows).reshape(len(columns), len(bodies))
