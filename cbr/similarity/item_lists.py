"""Values that are made of items, as sets, grids and series are: stored end to end."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import cython
import numpy as np

from cbr.core.buffers import FLOAT, INT, INT32, Buffer
from cbr.similarity.kernel import CodedKernel
from cbr.similarity.vocabulary import Vocabulary

_NAN = cython.declare(cython.double, math.nan)
Items = Callable[[Any], Iterable[Any]]
"""From a parsed value to its items."""


@cython.final
@cython.cclass
class ItemLists:
    """The items of a vocabulary's values. A value's own lie from its start to the next one's."""

    numbers: dict[Any, int]
    items: Buffer
    starts: Buffer
    _items_of: Items
    _count: cython.Py_ssize_t

    def __init__(self, items_of: Items) -> None:
        self.numbers = {}
        self.items = Buffer(np.zeros(1), INT32)
        self.starts = Buffer(np.zeros(1), INT)
        self._items_of = items_of
        self._count = 0

    def extend(self, values: Sequence[Any]) -> None:
        self.starts.reserve(self._count + len(values) + 1)
        end = self.starts.ints[self._count]
        for value in values:
            for item in self._items_of(value):
                self.items.reserve(end + 1)
                self.items.int32s[end] = self.numbers.setdefault(item, len(self.numbers))
                end += 1
            self._count += 1
            self.starts.ints[self._count] = end


@cython.final
@cython.cclass
class NumberLists:
    """The numbers of a vocabulary's values, laid out likewise. None becomes NaN."""

    numbers: Buffer
    starts: Buffer
    _numbers_of: Items
    _count: cython.Py_ssize_t

    def __init__(self, numbers_of: Items) -> None:
        self.numbers = Buffer(np.zeros(1), FLOAT)
        self.starts = Buffer(np.zeros(1), INT)
        self._numbers_of = numbers_of
        self._count = 0

    def extend(self, values: Sequence[Any]) -> None:
        self.starts.reserve(self._count + len(values) + 1)
        end = self.starts.ints[self._count]
        for value in values:
            for number in self._numbers_of(value):
                self.numbers.reserve(end + 1)
                self.numbers.floats[end] = _NAN if number is None else number
                end += 1
            self._count += 1
            self.starts.ints[self._count] = end


@cython.cclass
class ItemKernel(CodedKernel):
    """It marks the query's items, so that a stored value is compared in one pass over its own."""

    lists: ItemLists
    wanted: Buffer
    """By item, how much of it the query has."""
    size: float
    """How many items the query has."""
    _items_of: Items
    _marked: list[int]

    def __init__(self, items_of: Items, vocabulary: Vocabulary) -> None:
        CodedKernel.__init__(self, vocabulary)
        self.lists = ItemLists(items_of)
        self.wanted = Buffer(np.zeros(1), FLOAT)
        self.size = 0
        self._items_of = items_of
        self._marked = []

    @cython.cfunc
    def extend(self, count: cython.Py_ssize_t) -> None:
        self.lists = self.vocabulary.indexed(ItemLists, self._items_of)
        self.wanted.reserve(len(self.lists.numbers))

    @cython.cfunc
    def unmark(self) -> None:
        while self._marked:
            self.wanted.floats[self._marked.pop()] = 0
        self.size = 0

    @cython.cfunc
    def mark(self, number: Any, amount: float) -> None:
        """`number` is None for an item that no stored value has."""
        self.size += 1
        if number is not None:
            self._marked.append(number)
            self.wanted.floats[number] = amount

    @cython.cfunc
    def ask(self, query: Any) -> None:
        self.unmark()
        for item in self._items_of(query):
            self.mark(self.lists.numbers.get(item), 1)

    @cython.cfunc
    def ask_place(self, place: float) -> None:
        self.unmark()
        starts, code = self.lists.starts.ints, cython.cast(cython.Py_ssize_t, place)
        for at in range(starts[code], starts[code + 1]):
            self.mark(self.lists.items.int32s[at], 1)

    @cython.cfunc
    def similarity(self, start: cython.Py_ssize_t, end: cython.Py_ssize_t) -> float:
        """That of the stored value whose items lie from `start` to `end`."""
        raise NotImplementedError

    @cython.cfunc
    def shared(self, start: cython.Py_ssize_t, end: cython.Py_ssize_t) -> float:
        items, wanted = self.lists.items.int32s, self.wanted.floats
        both = 0.0
        for at in range(start, end):
            both += wanted[items[at]]
        return both

    @cython.cfunc
    def compare(self, places: cython.p_double, count: cython.Py_ssize_t) -> None:
        starts = self.lists.starts.ints
        for at in range(count):
            if places[at] >= 0:
                code = cython.cast(cython.Py_ssize_t, places[at])
                places[at] = self.similarity(starts[code], starts[code + 1])
