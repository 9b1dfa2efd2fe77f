"""The measure of places on a map."""

import functools
from collections.abc import Sequence

import attrs
import numpy as np

from cbr import values
from cbr.arrays import Floats
from cbr.similarity.curves import CURVES, RADIUS, Curve, curve_keys, radius_of
from cbr.similarity.measure import Effort, ValueMeasure, fading
from cbr.similarity.recipe import FeatureType, Recipe, Settings
from cbr.similarity.vocabulary import Packed, Vocabulary


def _pack(points: Sequence[tuple[float, ...]]) -> Packed:
    return (np.array(points, np.float64).reshape(-1, 3),)


@attrs.frozen
class Distance(ValueMeasure):
    """A curve over the straight-line distance.

    >>> Distance(Curve("linear", 10, 10))((0, 0, 0), Vocabulary([(3, 4, 0)])).tolist()
    [0.5]
    """

    curve: Curve
    symmetric = True

    def __call__(self, query: tuple[float, ...], vocabulary: Vocabulary) -> Floats:
        (points,) = vocabulary.packed(_pack)
        return self.curve(0, 0, np.linalg.norm(points - query, axis=1))

    def between(
        self,
        queries: Sequence[tuple[float, ...]],
        vocabulary: Vocabulary,
        entries: Floats,
        effort: Effort = Effort.EXACT,
    ) -> Floats:
        from scipy.spatial.distance import cdist

        (points,) = vocabulary.packed(_pack)
        apart = cdist(_pack(queries)[0], points.take(entries.astype(np.intp), axis=0))
        return fading(apart, reach) if (reach := self.curve.ramp) else self.curve(0, 0, apart)


def _build(name: str, settings: Settings) -> Distance:
    return Distance(radius_of(settings, name), parse=settings.parse)


_POSITION = FeatureType("position", "other", lambda _: values.position)
RECIPES = [
    Recipe(_POSITION, name, functools.partial(_build, name), RADIUS | curve_keys(name))
    for name in CURVES
]
