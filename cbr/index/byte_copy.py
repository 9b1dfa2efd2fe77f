"""A byte for each value, for the first pass of a query."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from cbr.arrays import Codes, Floats
from cbr.schema.features import Feature
from cbr.similarity.measure import NEVER

TOP, NEVER_CODE, MISSING_CODE = 253, 254, 255
FAR = 1e300
_BLOCK = 2048


def _grid(feature: Feature, column: Floats) -> tuple[float, float]:
    """The first point and the spacing. A range keeps outliers from stretching the grid."""
    if feature.reader.coded or not len(finite := column[np.isfinite(column)]):
        return 0.0, 1.0
    low, high = np.clip([finite.min(), finite.max()], *(feature.range or (-FAR, FAR)))
    low, high = np.clip([low, high], -FAR, FAR)
    return low, max((high - low) / TOP, 1 / FAR)


class ByteCopy:
    """Numbers are rounded to a grid and clipped to it. Vocabulary codes wrap around."""

    def __init__(self, features: Sequence[Feature], values: Floats, size: int) -> None:
        self.made_for = size
        grids = [_grid(feature, values[at, :size]) for at, feature in enumerate(features)]
        self.low, self.step = np.array(grids).reshape(-1, 2).T.copy()
        self._coded = np.array([feature.reader.coded for feature in features], bool)[:, None]
        self._grids = [
            (*map(float, grid), each.reader.coded)
            for grid, each in zip(grids, features, strict=True)
        ]
        self.prepared: dict[Hashable, Any] = {}
        """What queries have worked out from the grids."""
        self.losses: dict[Hashable, Floats | None] = {}
        """By column and queried value, the least that a case with each code loses."""
        self.codes: Codes = np.zeros((len(features), values.shape[1]), np.uint8)
        for start in range(0, size, _BLOCK):
            block = slice(start, min(start + _BLOCK, size))
            self.codes[:, block] = self.encode(values[:, block])

    def encode(self, values: Floats) -> Codes:
        values = values[: len(self.low)]
        with np.errstate(all="ignore"):
            points = np.rint((values - self.low[:, None]) / self.step[:, None])
            points[(points > TOP) & self._coded] %= TOP + 1
        np.clip(points, 0, TOP, out=points)
        points[values == NEVER] = NEVER_CODE
        return np.asarray(np.fmin(points, MISSING_CODE), np.uint8)

    def encode_one(self, values: Sequence[float]) -> list[int]:
        """As `encode`, which takes several times as long for a single case."""
        codes = []
        for value, (low, step, coded) in zip(values, self._grids, strict=False):
            if 0 <= (point := (value - low) / step) <= TOP:
                codes.append(int(point + 0.5))
            elif not value < NEVER:
                codes.append(NEVER_CODE if value == NEVER else MISSING_CODE)
            else:
                codes.append(int(value) % (TOP + 1) if coded else 0 if point < 0 else TOP)
        return codes

    def cells(self, at: int) -> tuple[Floats, Floats]:
        """For each of a numeric column's codes up to `NEVER_CODE`, the ends of its values."""
        points = np.arange(TOP + 1)
        starts, ends = (self.low[at] + self.step[at] * (points + side) for side in (-0.501, 0.501))
        starts[0], ends[-1] = np.finfo(float).min, np.finfo(float).max
        return np.append(starts, NEVER), np.append(ends, NEVER)
