"""Equal or not."""

from typing import Any

import attrs
import cython
from cython.cimports.libc.math import fabs

from cbr.similarity.abilities import KnownLabels, Ramp, Symmetric
from cbr.similarity.feature_types import BOOLEAN, CATEGORICAL, TEXT
from cbr.similarity.kernel import CodedKernel
from cbr.similarity.measure import LabelMeasure
from cbr.similarity.recipe import Recipe
from cbr.similarity.vocabulary import Vocabulary


@cython.cclass
class EqualKernel(CodedKernel):
    _codes: dict[Any, int]
    _code: float

    def __init__(self, vocabulary: Vocabulary) -> None:
        CodedKernel.__init__(self, vocabulary)
        self._codes = vocabulary.codes
        self._code = -1

    @cython.cfunc
    def ask(self, query: Any) -> None:
        self._code = self._codes.get(query, -1)

    @cython.cfunc
    def ask_place(self, place: float) -> None:
        self._code = place

    @cython.cfunc
    def compare(self, places: cython.p_double, count: cython.Py_ssize_t) -> None:
        code = self._code
        for at in range(count):
            places[at] = max(1 - fabs(places[at] - code), 0.0)

    @cython.cfunc
    def upper_bounds(
        self,
        lows: cython.p_double,
        highs: cython.p_double,
        best: cython.p_double,
        count: cython.Py_ssize_t,
    ) -> cython.bint:
        code = self._code
        for box in range(count):
            best[box] = min(max(lows[box], code), highs[box])
        self.compare(best, count)
        return True


@attrs.frozen
class Equal(LabelMeasure, Symmetric, Ramp, KnownLabels):
    """1 for the same label, and 0 for any other.

    >>> similarities(Equal(), "van", ["bus", "van"])
    [0.0, 1.0]
    """

    ramp = 1.0  # Two codes are equal, or at least 1 apart.

    def knows(self, label: str) -> bool:
        return False

    def kernel(self, vocabulary: Vocabulary) -> EqualKernel:
        return EqualKernel(vocabulary)


RECIPES = [
    Recipe(kind, "equal", lambda settings: Equal(parse=settings.parse))
    for kind in (CATEGORICAL, BOOLEAN, TEXT)
]
