"""The distinct values of a column, so that a measure looks at each only once."""

import collections
import copy
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from cbr.core.arrays import Floats

_VALUE_BYTES, _NESTED_BYTES = 70, 16  # Python's overheads.
Packed = tuple[NDArray[Any], ...]
Packer = Callable[[Sequence[Any]], Packed]


class Index(Protocol):
    """What a measure keeps of a vocabulary's values, where plain arrays will not do."""

    def extend(self, values: Sequence[Any], /) -> None: ...


_I = TypeVar("_I", bound=Index)


def _item_bytes(value: Any) -> int:
    """About the bytes of a list's or a set's items, with their copies in a measure's arrays."""
    if not isinstance(value, tuple | frozenset):
        return 0
    # The cells of a grid share their texts, with each other and with every other grid.
    repeats = collections.Counter(map(id, value))
    items = [item for item in value if repeats[id(item)] == 1]
    nested = sum(_NESTED_BYTES + _item_bytes(x) for x in items if isinstance(x, tuple))
    return sum(map(sys.getsizeof, items)) + 2 * len(value) + nested


class Vocabulary:
    def __init__(self, values: Sequence[Hashable] = ()) -> None:
        self.values: list[Any] = []
        self.codes: dict[Hashable, int] = {}
        self.nbytes = 0
        """Roughly what the values that `add` took in hold."""
        self.items = 0
        """How many items the lists among those values have in all."""
        self._packed: dict[Packer, tuple[int, Packed]] = {}
        self._indexes: dict[Hashable, tuple[int, Any]] = {}
        for value in values:
            self.code(value)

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
        loan._packed = {}
        loan._indexes = {}
        return loan

    @property
    def entries(self) -> Floats:
        """Every code, as a column holds it."""
        return np.arange(float(len(self.values)))

    def spread(self, similarities: Mapping[Any, float]) -> Floats:
        """Some values' similarities as an array by code, with 0 for all the rest."""
        result = np.zeros(len(self.values))
        for value, similarity in similarities.items():
            if (code := self.codes.get(value)) is not None:
                result[code] = similarity
        return result

    def packed(self, pack: Packer) -> Packed:
        """The values as a measure's arrays. Only those added since the last call are packed."""
        done, arrays = self._packed.get(pack, (0, ()))
        if done < len(self.values) or not arrays:
            fresh = pack(self.values[done:])
            arrays = tuple(map(np.concatenate, zip(arrays, fresh, strict=True))) if done else fresh
            self._packed[pack] = len(self.values), arrays
        return arrays

    def indexed(self, make: Callable[..., _I], *settings: Hashable) -> _I:
        """A measure's index, which has been given each value once."""
        done, cached = self._indexes.pop((make, settings), (0, None))
        index: _I = make(*settings) if cached is None else cached
        if done < len(self.values):
            index.extend(self.values[done:])
        self._indexes[make, settings] = len(self.values), index
        return index
