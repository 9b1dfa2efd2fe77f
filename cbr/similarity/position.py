"""The measure of places on a map."""

import functools
from collections.abc import Sequence

import attrs
import numpy as np

from cbr.core import values
from cbr.core.arrays import Floats
from cbr.similarity import ramps
from cbr.similarity.abilities import Batched, Exportable, Precision, Symmetric
from cbr.similarity.curves import CURVES, RADIUS, Curve, curve_keys, radius_of
from cbr.similarity.formula import Formula
from cbr.similarity.measure import ValueMeasure
from cbr.similarity.recipe import FeatureSettings, FeatureType, Recipe
from cbr.similarity.vocabulary import Packed, Vocabulary


def _pack(points: Sequence[tuple[float, ...]]) -> Packed:
    """An array for each axis."""
    return tuple(np.array(points, np.float64).reshape(-1, 3).T.copy())


@attrs.frozen
class Distance(ValueMeasure, Symmetric, Batched, Exportable):
    """A curve over the straight-line distance.

    >>> Distance(Curve("linear", 10, 10))((0, 0, 0), Vocabulary([(3, 4, 0)])).tolist()
    [0.5]
    """

    curve: Curve

    @property
    def formula(self) -> Formula:
        return self.curve.formula._replace(kind="distance")

    def __call__(self, query: tuple[float, ...], vocabulary: Vocabulary) -> Floats:
        points = np.array(vocabulary.packed(_pack))
        return self.curve(0, 0, ramps.distances(np.array(query, float)[:, None], points).ravel())

    def between(
        self,
        queries: Sequence[tuple[float, ...]],
        vocabulary: Vocabulary,
        entries: Floats,
        precision: Precision = Precision.EXACT,
    ) -> Floats:
        asked = _pack(queries)
        codes = entries.astype(np.intp)
        axes = [axis.take(codes) for axis in vocabulary.packed(_pack)]
        count = 3 if asked[2].any() or axes[2].any() else 2
        points = np.array(asked[:count]), np.array(axes[:count])
        if reach := self.curve.ramp:
            return ramps.similarities(*points, reach, exact=precision is Precision.EXACT)
        return self.curve(0, 0, ramps.distances(*points))


def _build(name: str, settings: FeatureSettings) -> Distance:
    return Distance(radius_of(settings, name), parse=settings.parse)


_POSITION = FeatureType("position", "other", lambda _: values.position)
RECIPES = [
    Recipe(_POSITION, name, functools.partial(_build, name), RADIUS | curve_keys(name))
    for name in CURVES
]
