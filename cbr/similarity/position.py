"""The measure of places on a map."""

from collections.abc import Sequence

import attrs
import numpy as np

from cbr.arrays import Floats
from cbr.similarity.numeric import Curve
from cbr.similarity.vocabulary import Packed, Vocabulary


def _pack(points: Sequence[tuple[float, ...]]) -> Packed:
    return (np.array(points, np.float64).reshape(-1, 3),)


@attrs.frozen
class Distance:
    """A curve over the straight-line distance.

    >>> Distance(Curve("linear", 10, 10))((0, 0, 0), Vocabulary([(3, 4, 0)])).tolist()
    [0.5]
    """

    curve: Curve

    def __call__(self, query: tuple[float, ...], vocabulary: Vocabulary) -> Floats:
        (points,) = vocabulary.packed(_pack)
        return self.curve(0, 0, np.linalg.norm(points - query, axis=1))
