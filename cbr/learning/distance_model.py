"""The distance that tuning fits, as a function of its parameters, with its gradient.

It is the sum of three parts: the Manhattan distance along some axes, the squared Euclidean distance
along others, and the weighted distances of the fixed terms, which keep their measures. Every
parameter is 0 where nothing has been learned, and is scaled so that its prior is a standard normal.
"""

from typing import NamedTuple

import numpy as np

from cbr.core.arrays import Floats
from cbr.learning.feature_terms import Entry, Terms

# The priors' standard deviations.
_WEIGHT = 0.7  # Of a term's log weight.
_WIDTH = 0.2  # Of a stretch's log width.
_LABEL = 0.7  # Of an axis's log scale.
_SMOOTH = 2.0  # Of the logit of the smoothness.

# The values where nothing has been learned.
_DECAY = 2.0
_NOISE = 0.1
_LEAST_NOISE = 0.02
SHARED = 4
"""The first parameters are the decay, the noise, the smoothness and the traits' weight."""


class Distance(NamedTuple):
    """The model under one set of parameters."""

    weights: Floats
    """For each term: the numeric ones, then the categorical, then the fixed."""
    smooth: float
    widths: Floats
    """For each stretch of each numeric term."""
    scales: Floats
    """For each axis of each categorical term."""
    noise: float
    manhattan: Floats
    """Each problem's coordinates along the axes whose differences are summed."""
    euclidean: Floats
    """Each problem's coordinates along the axes whose squared differences are summed."""
    fixed: Floats
    """The weights of the fixed terms."""


class Partials(NamedTuple):
    """A loss's partial derivatives in the members of a `Distance` that have these names."""

    manhattan: Floats
    euclidean: Floats
    fixed: Floats
    noise: float


class DistanceModel:
    """After the `SHARED` parameters come one for each term, each stretch and each axis.

    A line is a numeric term. A trait is an axis that places labels by their solutions.
    """

    def __init__(self, terms: Terms, problems: int) -> None:
        self.terms = terms
        numeric, categorical = terms.numeric, terms.categorical
        no_columns = np.empty((problems, 0))
        self._filled = np.hstack([no_columns, *(term.filled for term in numeric)])
        self._widths = np.concatenate([np.empty(0), *(term.widths for term in numeric)])
        self._line = np.repeat(np.arange(len(numeric)), [len(x.widths) for x in numeric] or 0)
        """For each stretch, its term."""
        self._axes = np.hstack([no_columns, *(x.members @ x.points for x in categorical)])
        # For each axis: its term, whether it is a trait, and whether its own scale is fitted.
        axes = [
            (len(numeric) + at, axis >= len(term.labels), len(term.labels) > 2)
            for at, term in enumerate(categorical)
            for axis in range(term.points.shape[1])
        ]
        self._owner, self._trait, self._free = np.array(axes, np.intp).reshape(-1, 3).T
        self._ends = np.cumsum([SHARED, len(terms), len(self._widths)])
        self.size = int(self._ends[-1]) + len(axes)
        """How many parameters there are."""

    def at(self, parameters: Floats) -> Distance:
        shared, log_weights, stretches, axes = np.split(parameters, self._ends)
        decay, noise, smooth, traits = shared
        lines = len(self.terms.numeric)
        count = len(self.terms)
        weights = np.exp(decay + _WEIGHT * log_weights) * _DECAY / count
        smooth = 1 / (1 + np.exp(-_SMOOTH * smooth))
        widths = self._widths * np.exp(_WIDTH * stretches)
        widths /= np.bincount(self._line, widths, lines)[self._line]
        places = self._filled @ (widths[:, None] * (self._line[:, None] == np.arange(lines)))
        scales = (
            weights[self._owner] * np.exp(_LABEL * axes * self._free + traits * self._trait) / 2
        )
        euclidean = [places * np.sqrt(2 * smooth * weights[:lines]), self._axes * np.sqrt(scales)]
        return Distance(
            weights=weights,
            smooth=smooth,
            widths=widths,
            scales=scales,
            noise=_LEAST_NOISE + _NOISE * np.exp(noise),
            manhattan=places * ((1 - smooth) * weights[:lines]),
            euclidean=np.hstack(euclidean),
            fixed=weights[count - len(self.terms.fixed) :],
        )

    def gradient(self, distance: Distance, partials: Partials) -> Floats:
        """A loss's gradient in the parameters, by the chain rule."""
        lines = len(self.terms.numeric)
        weights, smooth = distance.weights, distance.smooth
        # Each of these is the slope in the log of a factor on the axis's part of the distance.
        by_manhattan = (partials.manhattan * distance.manhattan).sum(0)
        by_euclidean = (partials.euclidean * distance.euclidean).sum(0)
        by_smooth_part = by_euclidean[:lines] / 2
        by_axis = by_euclidean[lines:] / 2

        by_weight = np.bincount(self._owner, by_axis, len(weights)).astype(np.float64)
        by_weight[:lines] = by_manhattan + by_smooth_part
        by_weight[len(weights) - len(partials.fixed) :] = partials.fixed * distance.fixed

        by_place = partials.manhattan * ((1 - smooth) * weights[:lines])
        by_place += partials.euclidean[:, :lines] * np.sqrt(2 * smooth * weights[:lines])
        by_width = (self._filled.T @ by_place)[np.arange(len(self._line)), self._line]
        by_width *= distance.widths
        by_width -= distance.widths * np.bincount(self._line, by_width, lines)[self._line]

        shared = [
            by_weight.sum(),
            partials.noise * (distance.noise - _LEAST_NOISE),
            _SMOOTH * (by_smooth_part.sum() * (1 - smooth) - by_manhattan.sum() * smooth),
            by_axis @ self._trait,
        ]
        return np.concatenate(
            [shared, _WEIGHT * by_weight, _WIDTH * by_width, _LABEL * by_axis * self._free]
        )

    def entries(self, distance: Distance) -> dict[str, tuple[Entry, float]]:
        """By feature, the keys of a measure that gives this distance, and its weight."""
        entries = {}
        smooth = float(distance.smooth)
        for at, line in enumerate(self.terms.numeric):
            entry = line.entry(distance.widths[self._line == at], 2 * smooth / (1 + smooth))
            entries[line.feature.name] = entry, float(distance.weights[at]) * (1 + smooth)
        for at, term in enumerate(self.terms.categorical, len(self.terms.numeric)):
            entries[term.feature.name] = term.entry(distance.scales[self._owner == at])
        for fixed, weight in zip(self.terms.fixed, distance.fixed.tolist(), strict=True):
            entries[fixed.feature.name] = fixed.entry(), weight
        return entries
