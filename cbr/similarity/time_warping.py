"""Series of readings that may run at different speeds."""

import collections
from collections.abc import Sequence

import attrs
import numpy as np

from cbr import values
from cbr.arrays import Floats
from cbr.similarity.curves import RADIUS, Curve, radius_of
from cbr.similarity.measure import ValueMeasure
from cbr.similarity.recipe import FeatureType, Recipe
from cbr.similarity.vocabulary import Vocabulary

_BLOCK_CELLS = 1 << 15  # Keeps the diagonals in a core's own cache.


def _distances(query: Floats, cases: Sequence[Sequence[float]]) -> Floats:
    """Fill the tables of many cases at once, a diagonal at a time: its cells are independent."""
    size, lengths = len(query), np.array([len(case) for case in cases])
    longest = int(lengths.max())
    backwards = np.zeros((longest, len(cases)))
    for at, case in enumerate(cases):
        backwards[longest - len(case) :, at] = case[::-1]
    # Row i + 1 of a diagonal pairs the query's item i. Row 0 is the table's border.
    older, old, new = np.full((3, size + 1, len(cases)), np.inf)
    older[0], last_row = 0, np.empty((longest, len(cases)))
    for diagonal in range(size + longest - 1):
        first, end = max(0, diagonal - longest + 1), min(size, diagonal + 1)
        cells, start = new[first + 1 : end + 1], longest - 1 - diagonal
        np.minimum(old[first:end], old[first + 1 : end + 1], out=cells)
        np.minimum(cells, older[first:end], out=cells)
        cells += np.abs(backwards[start + first : start + end] - query[first:end, None])
        if end == size:
            last_row[diagonal - size + 1] = cells[-1]
        older[0] = np.inf
        older, old, new = old, new, older
    return np.asarray(last_row[lengths - 1, np.arange(len(cases))])


@attrs.frozen
class TimeWarp(ValueMeasure):
    """A curve over the dynamic time warping distance: the least sum of absolute differences.

    >>> TimeWarp(Curve("linear", 4, 4))((1, 2, 3), Vocabulary([(1, 1, 2, 4)])).tolist()
    [0.75]
    """

    curve: Curve
    symmetric = True

    def __call__(self, query: Sequence[float], vocabulary: Vocabulary) -> Floats:
        cases, asked = vocabulary.values, np.array(query, np.float64)
        alike_in_length = collections.defaultdict(list)
        for code, case in enumerate(cases):
            alike_in_length[len(case).bit_length()].append(code)
        distances = np.empty(len(cases))
        for bits, codes in alike_in_length.items():
            step = max(1, _BLOCK_CELLS // max(len(asked), 1 << bits))
            for block in (codes[start : start + step] for start in range(0, len(codes), step)):
                distances[block] = _distances(asked, [cases[code] for code in block])
        return self.curve(0, 0, distances)


RECIPES = [
    Recipe(
        FeatureType("series", "other", lambda _: values.series),
        "dtw",
        lambda settings: TimeWarp(radius_of(settings, "linear"), parse=settings.parse),
        RADIUS,
    )
]
