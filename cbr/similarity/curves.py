"""Similarity that fades with the distance between two numbers or dates."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

import attrs
import numpy as np
from msgspec import Meta

from cbr.core import records, validation
from cbr.core.arrays import Floats
from cbr.core.validation import Shape
from cbr.similarity.abilities import Exportable, Ramp, Rescalable, SinglePeak, Symmetric
from cbr.similarity.feature_types import POINTS
from cbr.similarity.formula import Formula, Kind
from cbr.similarity.measure import NEVER, Parse
from cbr.similarity.recipe import FeatureSettings, FeatureType, Recipe


def _sigmoid(reaches: Floats, steepness: float) -> Floats:
    return np.asarray((1 - np.tanh(steepness * (reaches - 0.5) / 2)) / 2)


# Distance is counted in reaches. Every curve but the step is at 0.5 halfway out.
CURVES: dict[str, Callable[[Floats, float], Floats]] = {
    "linear": lambda reaches, _: np.maximum(0, 1 - reaches),
    "exponential": lambda reaches, _: np.exp2(-2 * reaches),
    "gaussian": lambda reaches, _: np.exp2(-4 * reaches**2),
    "sigmoid": _sigmoid,
    "step": lambda reaches, _: (reaches <= 1 + 1e-12).astype(np.float64),
}


def _in_reaches(distance: Floats, reach: float) -> Floats:
    if reach == math.inf:
        return np.zeros_like(distance)
    return np.maximum(distance, 0) / reach if reach else np.where(distance > 0, np.inf, 0.0)


@attrs.frozen
class Curve(SinglePeak, Symmetric, Rescalable, Ramp, Exportable):
    """Fade with the distance from the query, over one reach below it and one above.

    >>> Curve("linear", below=8, above=4)(10, 10, np.array([8.0, 12.0])).tolist()
    [0.75, 0.5]
    """

    name: str
    below: float
    above: float
    steepness: float = 12.0

    def __call__(self, low: float, high: float, column: Floats) -> Floats:
        reaches = _in_reaches(low - column, self.below) + _in_reaches(column - high, self.above)
        return CURVES[self.name](reaches, self.steepness)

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
    >>> measure(NEVER, NEVER, np.array([NEVER, 50, 10, 6])).tolist()
    [1.0, 0.9, 0.9, 0.5]
    """

    curve: Curve
    never: tuple[float, ...]
    horizon: float
    margin: float

    def __call__(self, low: float, high: float, column: Floats) -> Floats:
        never = column == NEVER
        if low == NEVER:
            wait = np.where(never, 0, np.maximum(self.horizon - column, 0) + self.margin)
            return self.curve(0, 0, -wait)
        stand_in = max(self.horizon, low if high == NEVER else high) + self.margin
        return self.curve(low, high, np.where(never, stand_in, column))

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
