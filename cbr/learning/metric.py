"""The distance that tuning fits, as a function of its parameters, with its gradient.

It is the sum of three parts: straight, the sum of differences along some axes; square, the sum of
their squares along others; and given, the weighted distances of the measures that are kept. Every
parameter is 0 where nothing has been learned, and is scaled so that its prior is a standard normal.
"""

from typing import NamedTuple

import numpy as np

from cbr.core.arrays import Floats
from cbr.learning.terms import Entry, Terms

_WEIGHT, _WIDTH, _LABEL, _SMOOTH = 0.7, 0.2, 0.7, 2.0
"""The priors' standard deviations: of a log weight, a log width, a log axis and a logit."""
_DECAY, _NOISE, _LEAST_NOISE = 2.0, 0.1, 0.02
SHARED = 4
"""The first parameters are the decay, the noise, the smoothness and the traits' weight."""


class Point(NamedTuple):
    """The metric under one set of parameters."""

    weights: Floats
    smooth: float
    widths: Floats
    scales: Floats
    noise: float
    straight: Floats
    square: Floats
    given: Floats


class Metric:
    def __init__(self, terms: Terms, size: int) -> None:
        self.terms, numbers, labels = terms, terms.numbers, terms.labels
        self._filled = np.hstack([np.empty((size, 0)), *(each.filled for each in numbers)])
        self._widths = np.concatenate([np.empty(0), *(each.widths for each in numbers)])
        self._line = np.repeat(np.arange(len(numbers)), [len(x.widths) for x in numbers] or 0)
        self._axes = np.hstack([np.empty((size, 0)), *(x.members @ x.points for x in labels)])
        axes = [
            (len(numbers) + at, axis >= len(each.labels), len(each.labels) > 2)
            for at, each in enumerate(labels)
            for axis in range(each.points.shape[1])
        ]
        self._owner, self._trait, self._free = np.array(axes, np.intp).reshape(-1, 3).T
        self._ends = np.cumsum([SHARED, len(terms), len(self._widths)])
        self.size = int(self._ends[-1]) + len(axes)

    def at(self, parameters: Floats) -> Point:
        (decay, noise, smooth, traits), logs, stretches, axes = np.split(parameters, self._ends)
        lines, count = len(self.terms.numbers), len(self.terms)
        weights = np.exp(decay + _WEIGHT * logs) * _DECAY / count
        smooth = 1 / (1 + np.exp(-_SMOOTH * smooth))
        widths = self._widths * np.exp(_WIDTH * stretches)
        widths /= np.bincount(self._line, widths, lines)[self._line]
        places = self._filled @ (widths[:, None] * (self._line[:, None] == np.arange(lines)))
        scales = (
            weights[self._owner] * np.exp(_LABEL * axes * self._free + traits * self._trait) / 2
        )
        square = [places * np.sqrt(2 * smooth * weights[:lines]), self._axes * np.sqrt(scales)]
        return Point(
            weights,
            smooth,
            widths,
            scales,
            _LEAST_NOISE + _NOISE * np.exp(noise),
            places * ((1 - smooth) * weights[:lines]),
            np.hstack(square),
            weights[count - len(self.terms.given) :],
        )

    def gradient(
        self, point: Point, straight: Floats, square: Floats, given: Floats, noise: float
    ) -> Floats:
        """In the parameters, from those in the point's last four members."""
        lines, weights, smooth = len(self.terms.numbers), point.weights, point.smooth
        # Each of these is the slope in the log of a factor on the axis's part of the distance.
        by_straight, by_square = (straight * point.straight).sum(0), (square * point.square).sum(0)
        by_bent, by_axis = by_square[:lines] / 2, by_square[lines:] / 2
        by_weight = np.bincount(self._owner, by_axis, len(weights)).astype(np.float64)
        by_weight[:lines] = by_straight + by_bent
        by_weight[len(weights) - len(given) :] = given * point.given
        by_place = straight * ((1 - smooth) * weights[:lines])
        by_place += square[:, :lines] * np.sqrt(2 * smooth * weights[:lines])
        by_width = (self._filled.T @ by_place)[np.arange(len(self._line)), self._line]
        by_width *= point.widths
        by_width -= point.widths * np.bincount(self._line, by_width, lines)[self._line]
        shared = [
            by_weight.sum(),
            noise * (point.noise - _LEAST_NOISE),
            _SMOOTH * (by_bent.sum() * (1 - smooth) - by_straight.sum() * smooth),
            by_axis @ self._trait,
        ]
        return np.concatenate(
            [shared, _WEIGHT * by_weight, _WIDTH * by_width, _LABEL * by_axis * self._free]
        )

    def entries(self, point: Point) -> dict[str, tuple[Entry, float]]:
        """By feature, the keys of a measure that gives this distance, and its weight."""
        found, lines, smooth = {}, len(self.terms.numbers), float(point.smooth)
        for at, line in enumerate(self.terms.numbers):
            entry = line.entry(point.widths[self._line == at], 2 * smooth / (1 + smooth))
            found[line.feature.name] = entry, float(point.weights[at]) * (1 + smooth)
        for at, labels in enumerate(self.terms.labels, lines):
            found[labels.feature.name] = labels.entry(point.scales[self._owner == at])
        for given, weight in zip(self.terms.given, point.given.tolist(), strict=True):
            found[given.feature.name] = given.entry(), weight
        return found
