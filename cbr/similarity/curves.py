"""Similarity that fades with the distance between two numbers or dates."""

import functools
import math
import sys
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import attrs
import cython
from cython.cimports.libc.math import exp, exp2, isnan
from msgspec import Meta

from cbr.core import records, validation
from cbr.core.arrays import Floats
from cbr.core.validation import Shape
from cbr.similarity.abilities import Exportable, Ramp, Rescalable, SinglePeak, Symmetric
from cbr.similarity.asked import NEVER
from cbr.similarity.feature_types import POINTS
from cbr.similarity.formula import Formula, Kind
from cbr.similarity.kernel import NumberKernel
from cbr.similarity.measure import Parse
from cbr.similarity.recipe import FeatureSettings, FeatureType, Recipe
from cbr.similarity.vocabulary import Vocabulary

_INF = cython.declare(cython.double, math.inf)
CURVES = ("linear", "exponential", "gaussian", "sigmoid", "step")
_LINEAR = cython.declare(cython.int, CURVES.index("linear"))
_EXPONENTIAL = cython.declare(cython.int, CURVES.index("exponential"))
_GAUSSIAN = cython.declare(cython.int, CURVES.index("gaussian"))
_SIGMOID = cython.declare(cython.int, CURVES.index("sigmoid"))
_LARGEST = cython.declare(cython.double, sys.float_info.max)
_SMALLEST = math.ulp(0)


@cython.cclass
class CurveKernel(NumberKernel):
    _shape: cython.int
    _below: float
    _above: float
    _steepness: float

    def __init__(self, curve: "Curve") -> None:
        NumberKernel.__init__(self)
        self._shape = CURVES.index(curve.name)
        self._below = curve.below or _SMALLEST  # With no reach, any distance is too far.
        self._above = curve.above or _SMALLEST
        self._steepness = curve.steepness

    @cython.cfunc
    def compare(self, places: cython.p_double, count: cython.Py_ssize_t) -> None:
        self.fade(self.low, self.high, places, count)

    @cython.cfunc
    def fade(
        self, low: float, high: float, places: cython.p_double, count: cython.Py_ssize_t
    ) -> None:
        """Distance is counted in reaches. Every curve but the step is at 0.5 halfway out."""
        below, above, steepness = self._below, self._above, self._steepness
        largest = _LARGEST  # An infinite distance over an infinite reach would be NaN.
        for at in range(count):
            distance = min(max(low - places[at], places[at] - high, 0.0), largest)
            places[at] = distance / (below if places[at] < low else above)
        if self._shape == _LINEAR:
            for at in range(count):
                places[at] = max(1 - places[at], 0.0)
        elif self._shape == _EXPONENTIAL:
            for at in range(count):
                places[at] = exp2(-2 * places[at])
        elif self._shape == _GAUSSIAN:
            for at in range(count):
                places[at] = exp2(-4 * places[at] * places[at])
        elif self._shape == _SIGMOID:
            for at in range(count):
                places[at] = 1 - 1 / (1 + exp(min(steepness * (0.5 - places[at]), 700.0)))
        else:
            for at in range(count):
                within = 1.0 if places[at] <= 1 + 1e-12 else 0.0
                places[at] = places[at] if isnan(places[at]) else within


@cython.cclass
class NeverKernel(CurveKernel):
    _horizon: float
    _margin: float

    def __init__(self, curve: "Curve", horizon: float, margin: float) -> None:
        CurveKernel.__init__(self, curve)
        self.several_peaks = True  # "Never" is stored above all times, and may stand before some.
        self._horizon = horizon
        self._margin = margin

    @cython.cfunc
    def compare(self, places: cython.p_double, count: cython.Py_ssize_t) -> None:
        horizon, margin = self._horizon, self._margin
        never: float = _INF
        if self.low == never:
            for at in range(count):
                wait = max(horizon - places[at], 0.0) + margin
                places[at] = 0.0 if places[at] == never else -wait
            self.fade(0, 0, places, count)
        else:
            stand_in = max(horizon, self.low if self.high == never else self.high) + margin
            for at in range(count):
                places[at] = stand_in if places[at] == never else places[at]
            self.fade(self.low, self.high, places, count)


@attrs.frozen
class Curve(SinglePeak, Symmetric, Rescalable, Ramp, Exportable):
    """Fade with the distance from the query, over one reach below it and one above.

    >>> similarities(Curve("linear", below=8, above=4), 10, [8, 12])
    [0.75, 0.5]
    """

    name: str
    below: float
    above: float
    steepness: float = 12.0

    def kernel(self, vocabulary: Vocabulary) -> CurveKernel:
        return CurveKernel(self)

    @property
    def symmetric(self) -> bool:
        return self.below == self.above

    @property
    def ramp(self) -> float | None:
        even = self.name == "linear" and 0 < self.below == self.above < math.inf
        return self.below if even else None

    @property
    def formula(self) -> Formula:
        kind: Kind = "ramp" if self.ramp else "curve"
        return Formula(kind, self.below, self.above, self.name, self.steepness)


@attrs.frozen
class OrNever:
    """Reads a number, and gives `NEVER` for one that means "has not happened"."""

    number: Parse
    never: tuple[float, ...]

    def __call__(self, value: object) -> Any:
        number = self.number(value)
        return NEVER if number in self.never else number


@attrs.frozen
class WithNever(SinglePeak, Symmetric, Rescalable, Exportable):
    """Place "never" a margin after both the horizon and the time that it is compared with.

    >>> measure = WithNever(Curve("linear", 10, 10), never=(-1,), horizon=10, margin=1)
    >>> similarities(measure, NEVER, [NEVER, 50, 10, 6])
    [1.0, 0.9, 0.9, 0.5]
    """

    curve: Curve
    never: tuple[float, ...]
    horizon: float
    margin: float

    def kernel(self, vocabulary: Vocabulary) -> NeverKernel:
        return NeverKernel(self.curve, self.horizon, self.margin)

    @property
    def parse(self) -> Parse:
        return OrNever(self.number, self.never)

    @property
    def symmetric(self) -> bool:
        return self.curve.symmetric

    @property
    def formula(self) -> Formula:
        return self.curve.formula._replace(
            kind="curve", never=self.never, horizon=self.horizon, margin=self.margin
        )

    def offsets(self, query: Any, entries: Floats) -> None:
        """What has not happened lies on no slope."""


def never_margin(low: float, high: float) -> float:
    return 0.1 * (high - low) or 1.0


def curve_of(settings: FeatureSettings, name: str, default_reach: float | None = None) -> Curve:
    """The curve that a feature's keys give. A side without a reach takes the range's width."""
    reach = settings.keys.get("reach", {})
    sides = reach if isinstance(reach, Mapping) else {"below": reach, "above": reach}
    if len(sides) < 2 and default_reach is None:
        low, high = settings.range()
        default_reach = high - low
    below, above = (float(sides.get(side, default_reach or 0)) for side in ("below", "above"))
    return Curve(name, below, above, settings.keys.get("steepness", 12.0))


def radius_of(settings: FeatureSettings, name: str) -> Curve:
    """A curve over a distance that has no sides."""
    settings.need("reach", "the distance at which two values have nothing in common")
    return curve_of(settings, name)


def _build(name: str, settings: FeatureSettings) -> Curve | WithNever:
    curve = curve_of(settings, name)
    if not (never := settings.numbers("never")):
        return attrs.evolve(curve, number=settings.parse)
    low, high = settings.range()
    return WithNever(curve, never, high, never_margin(low, high), number=settings.parse)


def _finite_or_inf(value: object) -> object:
    return "inf" if isinstance(value, float) and value == math.inf else records.plain(value)


_SIDE = Annotated[
    validation.Weight | Literal["inf"],
    Meta(title='a distance of 0 or more, or "inf"', extra={"read": _finite_or_inf}),
]
REACH = validation.annotated(
    validation.table({"below": _SIDE, "above": _SIDE}) | validation.Weight,
    title="a number of 0 or more",
    description="The distance at which linear similarity reaches 0, or one a side.",
)
_STEEPNESS = validation.described(
    validation.Positive, "How sharply the sigmoid falls; 12 by default."
)
RADIUS = {
    "reach": validation.described(
        validation.Weight, "The distance at which linear similarity is 0."
    )
}
NEVER_KEY = {
    kind: {
        "never": validation.described(
            validation.many(point), 'Values that mean "has not happened".'
        )
    }
    for kind, point in POINTS.items()
}


def line_keys(kind: FeatureType) -> dict[str, Shape]:
    """The keys that every measure of numbers or dates has."""
    ends = validation.many(POINTS[kind], 2, 2)
    return {
        "range": validation.described(ends, "[low, high]. Its width is the default reach."),
        "reach": REACH,
    }


def curve_keys(name: str) -> dict[str, Shape]:
    return {"steepness": _STEEPNESS} if name == "sigmoid" else {}


RECIPES = [
    Recipe(
        kind,
        name,
        functools.partial(_build, name),
        line_keys(kind) | curve_keys(name) | NEVER_KEY[kind],
    )
    for kind in POINTS
    for name in CURVES
]
