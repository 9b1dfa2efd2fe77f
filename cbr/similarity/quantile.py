"""Numbers compared by their rank, which outliers cannot flatten."""

import attrs
import cython
import numpy as np

from cbr.core import validation
from cbr.core.arrays import Floats
from cbr.similarity.abilities import Exportable, Rescalable, SinglePeak, Symmetric
from cbr.similarity.curves import Curve, CurveKernel, curve_of, line_keys
from cbr.similarity.feature_types import POINTS
from cbr.similarity.formula import Formula
from cbr.similarity.interpolation import Interpolation
from cbr.similarity.recipe import FeatureSettings, Recipe
from cbr.similarity.vocabulary import Vocabulary


def mid_ranks(knots: tuple[float, ...]) -> tuple[Floats, Floats]:
    """The distinct knots and their ranks from 0 to 1, as `np.interp` takes them."""
    distinct, first, repeats = np.unique(knots, return_index=True, return_counts=True)
    return distinct, (first + (repeats - 1) / 2) / (len(knots) - 1)


@cython.cclass
class QuantileKernel(CurveKernel):
    _line: Interpolation

    def __init__(self, curve: Curve, ranks: Interpolation) -> None:
        CurveKernel.__init__(self, curve)
        self._line = ranks

    @cython.cfunc
    def place_of(self, number: float) -> float:
        return self._line.place_of(number)

    @cython.cfunc
    def place(self, entries: cython.p_double, count: cython.Py_ssize_t) -> None:
        self._line.place(entries, count)


@attrs.frozen
class Quantile(SinglePeak, Symmetric, Rescalable, Exportable):
    """Apply a curve to ranks, read off knots that stand at evenly spaced quantiles.

    >>> similarities(Quantile((0, 1, 1000), Curve("linear", 1, 1)), 0, [1, 1000])
    [0.5, 0.0]
    """

    knots: tuple[float, ...]
    curve: Curve
    _ranks: tuple[Floats, Floats] = attrs.field(init=False, eq=False, repr=False)

    @_ranks.default
    def _mid_ranks(self) -> tuple[Floats, Floats]:
        return mid_ranks(self.knots)

    @property
    def symmetric(self) -> bool:
        return self.curve.symmetric

    @property
    def formula(self) -> Formula:
        return self.curve.formula._replace(points=self._ranks)

    def kernel(self, vocabulary: Vocabulary) -> QuantileKernel:
        return QuantileKernel(self.curve, Interpolation(*self._ranks))


def _build(settings: FeatureSettings) -> Quantile:
    settings.need("knots", "[lowest, ..., highest], at evenly spaced quantiles")
    knots = settings.numbers("knots")
    if list(knots) != sorted(knots):
        raise settings.wrong("knots", "not in rising order. Sort them")
    return Quantile(knots, curve_of(settings, "linear", default_reach=1.0), number=settings.parse)


RECIPES = [
    Recipe(
        kind,
        "quantile",
        _build,
        line_keys(kind)
        | {
            "knots": validation.described(
                validation.many(point, 2), "Values at evenly spaced quantiles."
            )
        },
        implied_by="knots",
    )
    for kind, point in POINTS.items()
]
