"""Numbers compared on a scale that is stretched where a difference matters."""

import attrs
import cython
import numpy as np

from cbr.core import validation
from cbr.core.arrays import Floats
from cbr.similarity.abilities import Exportable, Rescalable, SinglePeak, Symmetric
from cbr.similarity.asked import NEVER
from cbr.similarity.curves import NEVER_KEY, OrNever
from cbr.similarity.feature_types import POINTS
from cbr.similarity.formula import Formula
from cbr.similarity.interpolation import Interpolation
from cbr.similarity.kernel import NumberKernel
from cbr.similarity.measure import Parse
from cbr.similarity.recipe import FeatureSettings, Recipe
from cbr.similarity.vocabulary import Vocabulary

_BEYOND = 1024.0  # How many times the knots' span the scale goes on past either end.
_LARGEST = np.finfo(float).max


@cython.cclass
class ScaleKernel(NumberKernel):
    _line: Interpolation
    _smooth: float

    def __init__(self, line: Interpolation, smooth: float) -> None:
        NumberKernel.__init__(self)
        self._line = line
        self._smooth = smooth

    @cython.cfunc
    def place_of(self, number: float) -> float:
        return self._line.place_of(number)

    @cython.cfunc
    def place(self, entries: cython.p_double, count: cython.Py_ssize_t) -> None:
        self._line.place(entries, count)

    @cython.cfunc
    def compare(self, places: cython.p_double, count: cython.Py_ssize_t) -> None:
        low, high, smooth = self.low, self.high, self._smooth
        for at in range(count):
            apart = min(max(low - places[at], places[at] - high, 0.0), 1.0)
            places[at] = 1 - apart * (1 - smooth * (1 - apart))


@attrs.frozen
class Scale(SinglePeak, Symmetric, Rescalable, Exportable):
    """Put each number at a place, read off the knots, and fade with the distance between places.

    Past the ends, a place moves by 1 for each span of the knots, so an outlier stays unlike them.

    >>> scale = Scale(knots=(0, 10, 100), places=(0, 0.5, 1))
    >>> similarities(scale, 0, [5, 55, -50])
    [0.75, 0.25, 0.5]
    """

    knots: tuple[float, ...]
    places: tuple[float, ...]
    smooth: float = 0.0
    never: tuple[float, ...] = ()
    _points: tuple[Floats, Floats] = attrs.field(init=False, eq=False, repr=False)

    @_points.default
    def _with_ends(self) -> tuple[Floats, Floats]:
        knots, places = self.knots, self.places
        span = knots[-1] - knots[0]
        # "Never" has place 1. Numbers stop halfway there, so that an outlier is neither.
        above = (1 - places[-1]) / 2 if self.never else _BEYOND
        last = np.nextafter(knots[-1] + above * span, np.inf)
        end = places[-1] + above
        return (
            np.array([knots[0] - _BEYOND * span, *knots, last, _LARGEST, NEVER]),
            np.array([places[0] - _BEYOND, *places, end, end, 1 if self.never else end]),
        )

    @property
    def formula(self) -> Formula:
        knots, places = self._points  # The last two are for "never".
        points = knots[:-2], places[:-2]
        return Formula("line", bend=self.smooth, points=points, never=self.never)

    def kernel(self, vocabulary: Vocabulary) -> ScaleKernel:
        return ScaleKernel(Interpolation(*self._points), self.smooth)

    @property
    def parse(self) -> Parse:
        return OrNever(self.number, self.never) if self.never else self.number

    def offsets(self, query: object, entries: Floats) -> Floats | None:
        return None if self.never else SinglePeak.offsets(self, query, entries)


def _build(settings: FeatureSettings) -> Scale:
    settings.need("knots", "[lowest, ..., highest]")
    knots = settings.numbers("knots")
    places = settings.need("places", "[0, ..., 1]")
    if list(knots) != sorted(set(knots)):
        raise settings.wrong("knots", "not in rising order. Sort them, and list each once")
    if max(map(abs, knots)) > 1e300:
        raise settings.wrong("knots", "past the limit of 1e300")
    if len(places) != len(knots) or list(places) != sorted(places):
        raise settings.wrong("places", f"not {len(knots)} numbers in rising order, one a knot")
    smooth = settings.keys.get("smooth", 0.0)
    return Scale(knots, tuple(places), smooth, settings.numbers("never"), number=settings.parse)


RECIPES = [
    Recipe(
        kind,
        "scale",
        _build,
        NEVER_KEY[kind]
        | validation.all_described(
            knots=(validation.many(point, 2), "Rising values; for quantile, at even quantiles."),
            places=(validation.many(validation.Share, 2), "Where each knot stands, from 0 to 1."),
            smooth=(validation.Share, "From 0, a loss of the distance, to 1, of its square."),
        ),
        implied_by="places",
    )
    for kind, point in POINTS.items()
]
