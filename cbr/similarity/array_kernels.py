"""The kernels of measures that work on whole arrays: with NumPy, a library or the user's code."""

from collections.abc import Callable
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import isnan

from cbr.core.arrays import Floats
from cbr.core.buffers import FLOAT, Buffer
from cbr.similarity.kernel import CostlyKernel, NumberKernel
from cbr.similarity.vocabulary import Vocabulary

_VALUES_A_CALL = cython.declare(cython.int, 64)  # A call takes about as long as so many values do.


def _quietly(measure: Callable[..., Floats], count: int, *arguments: Any) -> Floats:
    with np.errstate(all="ignore"):
        return np.reshape(measure(*arguments), count)


@cython.cclass
class NumberArrayKernel(NumberKernel):
    _measure: Callable[[Any, Floats], Floats]
    _query: Any

    def __init__(self, measure: Callable[[Any, Floats], Floats], single_peak: cython.bint) -> None:
        """`measure` takes a number or a `Span`, and an array without missing values."""
        NumberKernel.__init__(self)
        self.axes = 1 if single_peak else 0
        self.costly = True
        self._measure = measure
        self._query = None

    @cython.cfunc
    def ask(self, query: Any) -> None:
        NumberKernel.ask(self, query)
        self._query = query

    @cython.cfunc
    def ask_place(self, place: float) -> None:
        NumberKernel.ask_place(self, place)
        self._query = place

    @cython.cfunc
    def compare(self, places: cython.p_double, count: cython.Py_ssize_t) -> None:
        present: cython.Py_ssize_t = 0
        for at in range(count):
            present += not isnan(places[at])
        if not present:
            return
        numbers = Buffer(np.empty(present), FLOAT)
        taken: cython.Py_ssize_t = 0
        for at in range(count):
            if not isnan(places[at]):
                numbers.floats[taken] = places[at]
                taken += 1
        alike = Buffer(_quietly(self._measure, present, self._query, numbers.array), FLOAT)
        taken = 0
        for at in range(count):
            if not isnan(places[at]):
                places[at] = alike.floats[taken]
                taken += 1


@cython.cclass
class ValueArrayKernel(CostlyKernel):
    """It gives the measure only the values that are needed, until those are half of all."""

    _measure: Callable[[Any, Vocabulary], Floats]
    _query: Any
    _work: cython.Py_ssize_t

    def __init__(
        self, measure: Callable[[Any, Vocabulary], Floats], vocabulary: Vocabulary
    ) -> None:
        CostlyKernel.__init__(self, vocabulary)
        self.axes = 1
        self._measure = measure
        self._query = None
        self._work = 0

    @cython.cfunc
    def ask(self, query: Any) -> None:
        self.forget()
        self._query = query
        self._work = 0

    @cython.cfunc
    def work_out(
        self, places: cython.p_double, floors: cython.p_double, count: cython.Py_ssize_t
    ) -> None:
        needed: dict[Any, None] = {}
        for at in range(count):
            if self.is_pending(places[at]):
                needed[cython.cast(cython.Py_ssize_t, places[at])] = None
        if not needed:
            return
        self._work += _VALUES_A_CALL + len(needed)
        if 2 * self._work >= self.known:
            codes, vocabulary = list(range(self.known)), self.vocabulary
        else:
            codes = list(needed)
            vocabulary = Vocabulary([self.values[each] for each in codes])
        alike = Buffer(_quietly(self._measure, len(codes), self._query, vocabulary), FLOAT)
        for at in range(len(codes)):
            self.note(codes[at], alike.floats[at])
