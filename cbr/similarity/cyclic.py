"""Numbers that come round again, such as hours and angles."""

from collections.abc import Mapping
from typing import Any

import attrs
import cython
from cython.cimports.libc.math import fmod

from cbr.core import validation
from cbr.similarity.abilities import Exportable, Symmetric
from cbr.similarity.asked import Span
from cbr.similarity.curves import line_keys
from cbr.similarity.feature_types import POINTS
from cbr.similarity.formula import Formula
from cbr.similarity.kernel import NumberKernel
from cbr.similarity.measure import NumberMeasure
from cbr.similarity.recipe import FeatureSettings, Recipe
from cbr.similarity.vocabulary import Vocabulary


@cython.cclass
class CyclicKernel(NumberKernel):
    """A number's place is how far it is into its cycle."""

    _period: float
    _reach: float

    def __init__(self, period: float, reach: float) -> None:
        NumberKernel.__init__(self)
        self.several_peaks = True
        self._period = period
        self._reach = reach

    @cython.cfunc
    def place_of(self, number: float) -> float:
        if number < 0 or number >= self._period:
            number = fmod(number, self._period)
        return number + self._period if number < 0 else number

    @cython.cfunc
    def place(self, entries: cython.p_double, count: cython.Py_ssize_t) -> None:
        for at in range(count):
            entries[at] = CyclicKernel.place_of(self, entries[at])

    @cython.cfunc
    def ask(self, query: Any) -> None:
        if type(query) is Span and query.high - query.low >= self._period:
            self.low, self.high = 0, self._period
        else:
            NumberKernel.ask(self, query)

    @cython.cfunc
    def compare(self, places: cython.p_double, count: cython.Py_ssize_t) -> None:
        low, period, reach = self.low, self._period, self._reach
        width = self.high - low + (period if self.high < low else 0.0)
        for at in range(count):
            onward = places[at] - low + (period if places[at] < low else 0.0)
            distance = max(min(onward - width, period - onward), 0.0)
            places[at] = max(1 - distance / reach, 0.0)


@attrs.frozen
class Cyclic(NumberMeasure, Symmetric, Exportable):
    """Fade with the shorter way round. A span may wrap, as 22 to 2 o'clock does.

    >>> similarities(Cyclic(period=24, reach=12), 23, [2])
    [0.75]
    """

    period: float
    reach: float
    wraps = True

    def kernel(self, vocabulary: Vocabulary) -> CyclicKernel:
        return CyclicKernel(self.period, self.reach)

    @property
    def formula(self) -> Formula:
        return Formula("cycle", self.reach, self.reach, period=self.period)


def reach_of(settings: FeatureSettings, period: float) -> float:
    reach = settings.keys.get("reach", period / 2)
    if isinstance(reach, Mapping) or not reach:
        raise settings.wrong("reach", "not one number above 0, as a cyclic measure needs")
    return float(reach)


def _build(settings: FeatureSettings) -> Cyclic:
    period = settings.keys.get("period")
    if period is None and "range" in settings.keys:
        low, high = settings.range()
        period = high - low
    period = period or settings.need("period", "24 for hours, or 360 for degrees")
    return Cyclic(period, reach_of(settings, period), number=settings.parse)


_PERIOD = {"period": validation.described(validation.Positive, "The length of one cycle.")}
RECIPES = [
    Recipe(kind, "cyclic", _build, line_keys(kind) | _PERIOD, implied_by="period")
    for kind in POINTS
]
