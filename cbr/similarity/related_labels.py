"""The kernel of categories that a schema lists and relates. Any other label is equal or not."""

from collections.abc import Mapping
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import isnan

from cbr.core.buffers import FLOAT, Buffer
from cbr.similarity.kernel import TableKernel
from cbr.similarity.vocabulary import Vocabulary


@cython.cclass
class RelatedKernel(TableKernel):
    """A listed label's place is its number in the list. The other labels come after those."""

    listed: cython.Py_ssize_t
    _numbers: Mapping[str, int]
    _others: dict[str, int]
    _by_code: Buffer

    def __init__(self, numbers: Mapping[str, int], vocabulary: Vocabulary) -> None:
        TableKernel.__init__(self, vocabulary)
        self.listed = len(numbers)
        self.needs_fine_cells = self.listed >= 16
        self.table = Buffer(np.zeros(self.listed), FLOAT)
        self._numbers = numbers
        self._others = {}
        self._by_code = Buffer(np.zeros(1), FLOAT)

    @cython.cfunc
    def relate(self, asked: cython.Py_ssize_t, alike: cython.p_double) -> None:
        """Write each listed label's similarity to one of them, over zeros."""
        raise NotImplementedError

    @cython.cfunc
    def extend(self, count: cython.Py_ssize_t) -> None:
        self._by_code.reserve(count)
        for code in range(self.known, count):
            label = self.values[code]
            place = self._numbers.get(label)
            if place is None:
                place = self._others.setdefault(label, self.place_count())
            self._by_code.floats[code] = place
        self.table.reserve(self.place_count())

    @cython.cfunc
    def place_count(self) -> cython.Py_ssize_t:
        return self.listed + len(self._others)

    @cython.cfunc
    def place(self, entries: cython.p_double, count: cython.Py_ssize_t) -> None:
        self.follow()
        by_code = self._by_code.floats
        for at in range(count):
            if not isnan(entries[at]):
                entries[at] = by_code[cython.cast(cython.Py_ssize_t, entries[at])]

    @cython.cfunc
    def ask(self, query: Any) -> None:
        place = self._numbers.get(query)
        self.ask_place(self._others.get(query, -1) if place is None else place)

    @cython.cfunc
    def ask_place(self, place: float) -> None:
        alike, asked = self.table.floats, cython.cast(cython.Py_ssize_t, place)
        for at in range(self.place_count()):
            alike[at] = 0
        if asked >= self.listed:
            alike[asked] = 1
        elif asked >= 0:
            self.relate(asked, alike)
