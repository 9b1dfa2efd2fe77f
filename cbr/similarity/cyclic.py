"""Numbers that come round again, such as hours and angles."""

from collections.abc import Mapping

import attrs
import numpy as np

from cbr.core import validation
from cbr.core.arrays import Floats
from cbr.similarity.abilities import Exportable, Symmetric
from cbr.similarity.curves import line_keys
from cbr.similarity.feature_types import POINTS
from cbr.similarity.formula import Formula
from cbr.similarity.measure import NumberMeasure
from cbr.similarity.recipe import FeatureSettings, Recipe


@attrs.frozen
class Cyclic(NumberMeasure, Symmetric, Exportable):
    """Fade with the shorter way round. A span may wrap, as 22 to 2 o'clock does.

    >>> Cyclic(period=24, reach=12)(23, 23, np.array([2.0])).tolist()
    [0.75]
    """

    period: float
    reach: float
    wraps = True

    def __call__(self, low: float, high: float, column: Floats) -> Floats:
        if high - low >= self.period:
            return np.ones_like(column)
        onward = (column - low) % self.period
        distance = np.minimum(onward - (high - low) % self.period, self.period - onward)
        return np.maximum(0, 1 - np.maximum(distance, 0) / self.reach)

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
