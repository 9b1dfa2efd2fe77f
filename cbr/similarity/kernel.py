"""A kernel is a measure's arithmetic, bound to one column. Every similarity comes from one.

It is asked one query at a time, and works on many entries at once, in place. `place` turns entries
into the *places* that the measure compares, and `compare` turns those into similarities. NaN stands
for a missing value, and stays NaN through both.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import isnan

from cbr.core import budget
from cbr.core.arrays import Floats
from cbr.core.buffers import FLOAT, INT, Buffer
from cbr.similarity.asked import AnyOf, Span
from cbr.similarity.vocabulary import Vocabulary

_FEW_VALUES = cython.declare(cython.int, 64)
_STEPS_A_PAUSE = cython.declare(cython.double, 20_000)


@cython.cclass
class Kernel:
    axes: cython.int
    """How many coordinates a value has in the quantised codes. With none, it is never bounded."""
    costly: cython.bint
    """Whether it comes last, so that it is spared the cases that other features rule out."""
    needs_fine_cells: cython.bint
    """Whether sixteen cells bound it loosely, so that it also gets 256."""

    @cython.cfunc
    def ask(self, query: Any) -> None:
        """Take a parsed value as the query."""
        raise NotImplementedError

    @cython.cfunc
    def ask_place(self, place: float) -> None:
        """Take a stored value as the query."""
        raise NotImplementedError

    @cython.cfunc
    def asked(self, query: Any) -> "Kernel":
        """As `ask`, for any form of query. Gives the kernel that answers it."""
        self.ask(query)
        return self

    @cython.cfunc
    def place(self, entries: cython.p_double, count: cython.Py_ssize_t) -> None:
        """For most measures, an entry is its own place."""

    @cython.cfunc
    def compare(self, places: cython.p_double, count: cython.Py_ssize_t) -> None:
        raise NotImplementedError

    @cython.cfunc
    def compare_above(
        self, places: cython.p_double, floors: cython.p_double, count: cython.Py_ssize_t
    ) -> None:
        """As `compare`, but a similarity below its floor may come out as anything below that."""
        self.compare(places, count)

    @cython.cfunc
    def locate(self, entries: cython.p_double, axis: cython.int, count: cython.Py_ssize_t) -> None:
        """Turn entries into their coordinates on one axis. Similar values should lie close."""
        self.place(entries, count)

    @cython.cfunc
    def upper_bounds(
        self,
        lows: cython.p_double,
        highs: cython.p_double,
        best: cython.p_double,
        count: cython.Py_ssize_t,
    ) -> cython.bint:
        """For each of some boxes of coordinates, the most similar that a value in it can be.

        `lows` and `highs` have `count` ends for each axis, and may be written over. An empty box
        has NaN, and any bound.

        Tells whether the bounds are tight: for a box of one value, that value's similarity.
        """
        for box in range(count):
            best[box] = 1
        return False

    def similarities(self, query: Any, entries: Floats) -> Floats:
        """A new array, with each entry's similarity to a parsed value."""
        alike = Buffer(np.array(entries, np.float64), FLOAT)
        kernel = self.asked(query)
        kernel.place(alike.floats, alike.size)
        kernel.compare(alike.floats, alike.size)
        return alike.array


@cython.cclass
class NumberKernel(Kernel):
    """A query is a span of places. Its bounds hold if similarity only falls with distance."""

    low: float
    high: float
    several_peaks: cython.bint
    """Whether a box's ends may also be its most similar values, as on a circle."""

    def __init__(self) -> None:
        self.axes = 1
        self.costly = self.needs_fine_cells = self.several_peaks = False
        self.low = self.high = 0

    @cython.cfunc
    def place_of(self, number: float) -> float:
        """Override it together with `place`."""
        return number

    @cython.cfunc
    def ask(self, query: Any) -> None:
        # The first test spares a plain number the lookup of `Span`.
        if type(query) is not float and type(query) is Span:
            self.low, self.high = self.place_of(query[0]), self.place_of(query[1])
        else:
            self.ask_place(self.place_of(query))

    @cython.cfunc
    def ask_place(self, place: float) -> None:
        self.low = self.high = place

    @cython.cfunc
    def upper_bounds(
        self,
        lows: cython.p_double,
        highs: cython.p_double,
        best: cython.p_double,
        count: cython.Py_ssize_t,
    ) -> cython.bint:
        peak = self.low
        for box in range(count):
            best[box] = min(max(lows[box], peak), highs[box])
        self.compare(best, count)
        if self.several_peaks:
            self.compare(lows, count)
            self.compare(highs, count)
            for box in range(count):
                best[box] = max(best[box], lows[box], highs[box])
        return True


@cython.cclass
class CodedKernel(Kernel):
    """Its entries are codes into a vocabulary, and its places are whole numbers."""

    vocabulary: Vocabulary
    values: list[Any]
    known: cython.Py_ssize_t
    """How many of the values `extend` has seen."""
    _table: Buffer | None

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.axes = 1
        self.costly = self.needs_fine_cells = False
        self.vocabulary = vocabulary
        self.values = vocabulary.values
        self.known = 0
        self._table = None

    @cython.cfunc
    def extend(self, count: cython.Py_ssize_t) -> None:
        """Make ready for the values from `known` up to `count`."""

    @cython.cfunc
    def follow(self) -> None:
        """Call it before reading anything by code, for the vocabulary grows."""
        count = len(self.values)
        if count > self.known:
            self.extend(count)
            self.known = count

    @cython.cfunc
    def place(self, entries: cython.p_double, count: cython.Py_ssize_t) -> None:
        self.follow()

    @cython.cfunc
    def place_count(self) -> cython.Py_ssize_t:
        return self.known

    @cython.cfunc
    def ask_place(self, place: float) -> None:
        self.ask(self.values[cython.cast(cython.Py_ssize_t, place)])

    @cython.cfunc
    def asked(self, query: Any) -> Kernel:
        self.follow()
        # The first test spares a plain label the lookup of `AnyOf`.
        if type(query) is not str and type(query) is AnyOf:
            return AnyOfKernel(self, query.labels)
        self.ask(query)
        return self

    @cython.cfunc
    def tabulate(self) -> Buffer:
        """The similarity of every place."""
        table = self._table = self._table or Buffer(np.zeros(1), FLOAT)
        count = self.place_count()
        table.reserve(count)
        for place in range(count):
            table.floats[place] = place
        self.compare(table.floats, count)
        return table

    @cython.cfunc
    def upper_bounds(
        self,
        lows: cython.p_double,
        highs: cython.p_double,
        best: cython.p_double,
        count: cython.Py_ssize_t,
    ) -> cython.bint:
        if self.known > _FEW_VALUES:
            return Kernel.upper_bounds(self, lows, highs, best, count)
        _highest(self.tabulate(), lows, highs, best, count)
        return True


@cython.cfunc
def _highest(
    table: Buffer,
    lows: cython.p_double,
    highs: cython.p_double,
    best: cython.p_double,
    count: cython.Py_ssize_t,
) -> None:
    for box in range(count):
        highest = 0.0
        if highs[box] < table.size:
            first = cython.cast(cython.Py_ssize_t, lows[box])
            for place in range(first, cython.cast(cython.Py_ssize_t, highs[box]) + 1):
                highest = max(highest, table.floats[place])
        best[box] = highest


@cython.cclass
class TableKernel(CodedKernel):
    """As it is asked, it writes down the similarity of every place."""

    table: Buffer

    @cython.cfunc
    def compare(self, places: cython.p_double, count: cython.Py_ssize_t) -> None:
        table = self.table.floats
        size = cython.cast(cython.double, self.table.size)
        for at in range(count):
            if places[at] < size:
                places[at] = table[cython.cast(cython.Py_ssize_t, places[at])]

    @cython.cfunc
    def upper_bounds(
        self,
        lows: cython.p_double,
        highs: cython.p_double,
        best: cython.p_double,
        count: cython.Py_ssize_t,
    ) -> cython.bint:
        _highest(self.table, lows, highs, best, count)
        return True


@cython.cclass
class AnyOfKernel(TableKernel):
    """Of several labels, the most similar counts."""

    _single: CodedKernel

    def __init__(self, single: CodedKernel, labels: tuple[str, ...]) -> None:
        CodedKernel.__init__(self, single.vocabulary)
        self._single = single
        self.table = Buffer(np.zeros(single.place_count()), FLOAT)
        for label in labels:
            single.ask(label)
            alike = single.tabulate()
            for place in range(self.table.size):
                self.table.floats[place] = max(self.table.floats[place], alike.floats[place])

    @cython.cfunc
    def place(self, entries: cython.p_double, count: cython.Py_ssize_t) -> None:
        self._single.place(entries, count)


@cython.cclass
class CostlyKernel(CodedKernel):
    """It works each value out at most once for a query, and only if it has to."""

    _similarities: Buffer
    _rounds: Buffer
    """By code, the round in which the similarity was noted. Each query starts a new one."""
    _round: cython.Py_ssize_t
    _steps: float

    def __init__(self, vocabulary: Vocabulary) -> None:
        CodedKernel.__init__(self, vocabulary)
        self.axes = 0
        self.costly = True
        self._similarities = Buffer(np.zeros(1), FLOAT)
        self._rounds = Buffer(np.zeros(1), INT)
        self._round = 1
        self._steps = 0

    @cython.cfunc
    def extend(self, count: cython.Py_ssize_t) -> None:
        self._similarities.reserve(count)
        self._rounds.reserve(count)

    @cython.cfunc
    def forget(self) -> None:
        """Call it for each new query."""
        self._round += 1
        self._steps = 0

    @cython.cfunc
    def is_noted(self, code: cython.Py_ssize_t) -> cython.bint:
        return self._rounds.ints[code] == self._round

    @cython.cfunc
    def is_pending(self, place: float) -> cython.bint:
        """Whether a value is there, and has yet to be worked out for this query."""
        return not isnan(place) and not self.is_noted(cython.cast(cython.Py_ssize_t, place))

    @cython.cfunc
    def note(self, code: cython.Py_ssize_t, similarity: float) -> None:
        self._similarities.floats[code] = similarity
        self._rounds.ints[code] = self._round

    @cython.cfunc
    def work_out(
        self, places: cython.p_double, floors: cython.p_double, count: cython.Py_ssize_t
    ) -> None:
        """Note the similarity of each of these values that may reach its floor, if not done yet."""
        raise NotImplementedError

    @cython.cfunc
    def spend(self, steps: float) -> None:
        """Charge work before doing it. The call into Python also lets in threads and Ctrl-C."""
        self._steps += steps
        if self._steps > _STEPS_A_PAUSE:
            self._settle()

    @cython.cfunc
    def _settle(self) -> None:
        steps, self._steps = self._steps, 0
        budget.spend(steps)

    @cython.cfunc
    def compare(self, places: cython.p_double, count: cython.Py_ssize_t) -> None:
        floors = Buffer(np.zeros(count), FLOAT)
        self.compare_above(places, floors.floats, count)

    @cython.cfunc
    def compare_above(
        self, places: cython.p_double, floors: cython.p_double, count: cython.Py_ssize_t
    ) -> None:
        self.work_out(places, floors, count)
        if self._steps:
            self._settle()
        for at in range(count):
            if not isnan(places[at]):
                code = cython.cast(cython.Py_ssize_t, places[at])
                places[at] = self._similarities.floats[code] if self.is_noted(code) else 0
