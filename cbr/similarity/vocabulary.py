"""The distinct values of a column, so that a measure looks at each only once."""

import collections
import copy
import itertools
import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from cbr.core.arrays import Floats

_VALUE_BYTES, _NESTED_BYTES = 70, 16  # Python's overheads.


class Index(Protocol):
    """What a measure keeps of a vocabulary's values, in the form that its kernel reads."""

    def extend(self, values: Sequence[Any], /) -> None: ...


_I = TypeVar("_I", bound=Index)


def _item_bytes(value: Any) -> int:
    """About the bytes of a list's or a set's items, with their copies in a measure's arrays."""
    if not isinstance(value, tuple | frozenset):
        return 0
    if type(value) is tuple and value and type(value[0]) is float:  # A position or a series.
        return (sys.getsizeof(0.0) + 8) * len(value)
    # The cells of a grid share their texts, with each other and with every other grid.
    repeats = collections.Counter(map(id, value))
    items = [item for item in value if repeats[id(item)] == 1]
    nested = sum(_NESTED_BYTES + _item_bytes(x) for x in items if isinstance(x, tuple))
    return sum(map(sys.getsizeof, items)) + 4 * len(value) + nested


class Vocabulary:
    def __init__(self, values: Sequence[Hashable] = ()) -> None:
        self.values: list[Any] = list(dict.fromkeys(values))
        self.codes: dict[Hashable, int] = dict(zip(self.values, itertools.count()))
        self.nbytes = 0
        """Roughly what the values that `add` took in hold."""
        self.items = 0
        """How many items the lists among those values have in all."""
        self._indexes: dict[Hashable, tuple[int, Any]] = {}

    def code(self, value: Hashable) -> int:
        code = self.codes.setdefault(value, len(self.values))
        if code == len(self.values):
            self.values.append(value)
        return code

    def add(self, value: Hashable) -> int:
        """As `code`, for a stored value, whose size counts against the memory budget."""
        known = len(self.values)
        if (code := self.code(value)) == known:
            self.nbytes += _VALUE_BYTES + sys.getsizeof(value) + _item_bytes(value)
            self.items += len(value) if isinstance(value, tuple) else 0
        return code

    def lent(self) -> "Vocabulary":
        """A view of the same values, only to be read. What a measure caches is dropped with it."""
        loan = copy.copy(self)
        loan._indexes = {}
        return loan

    @property
    def entries(self) -> Floats:
        """Every code, as a column holds it."""
        return np.arange(float(len(self.values)))

    def indexed(self, make: Callable[..., _I], *settings: Hashable) -> _I:
        """A measure's index, which has been given each value once."""
        done, cached = self._indexes.pop((make, settings), (0, None))
        index: _I = make(*settings) if cached is None else cached
        if done < len(self.values):
            index.extend(self.values[done:])
        self._indexes[make, settings] = len(self.values), index
        return index
