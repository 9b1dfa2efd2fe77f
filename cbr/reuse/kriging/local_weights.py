"""The features' weights, refined for one query by what matters among its own neighbours.

A feature that matters little overall may decide here, as the last of three that act together does.
Each weight takes one step up the gradient of the neighbours' marginal likelihood (Rasmussen and
Williams 2006, equation 5.9).
"""

import cython
import numpy as np
from cython.cimports.libc.math import exp, isnan

from cbr.core.arrays import Floats
from cbr.core.buffers import FLOAT, Buffer
from cbr.query.query import FeatureSet
from cbr.reuse.kriging.cholesky import Cholesky

LONGEST_STEP = 1.5  # In the logarithm of a weight.
_LONGEST_STEP = cython.declare(cython.double, LONGEST_STEP)


def combined(parts: Floats, factors: Floats) -> Floats:
    """The upper triangle of the distances, with each feature's part multiplied by its factor."""
    size: cython.Py_ssize_t = parts.shape[1]
    given, weights = Buffer(parts, FLOAT), Buffer(factors, FLOAT)
    found = Buffer(np.zeros((size, size)), FLOAT)
    for feature in range(weights.size):
        part, weight = given.floats_from(feature * size * size), weights.floats[feature]
        sums = found.floats
        for row in range(size):
            for at in range(row * size + row + 1, (row + 1) * size):
                sums[at] += weight * part[at]
    return found.array


def to_query(feature_set: FeatureSet, factors: Floats, similarities: Floats) -> Floats:
    """Each site's distance to the query, under those factors.

    `similarities` has a row for each feature.
    """
    alike, missing = Buffer(similarities, FLOAT), Buffer(feature_set.missing, FLOAT)
    weights = Buffer(feature_set.shares * factors, FLOAT)
    found = Buffer(alike.size // weights.size, FLOAT)
    for feature in range(weights.size):
        if_missing = 0.5 if isnan(missing.floats[feature]) else missing.floats[feature]
        own = alike.floats_from(feature * found.size)
        for at in range(found.size):
            found.floats[at] += weights.floats[feature] * (
                1 - (if_missing if isnan(own[at]) else own[at])
            )
    return found.array


def factors(
    parts: Floats, kernel: Buffer, cholesky: Cholesky, residuals: Floats, decay: float, sites: float
) -> Floats:
    """What to multiply each weight by. `parts` has each feature's distances among the sites."""
    size: cython.Py_ssize_t = parts.shape[1]
    pulls, squares = Buffer(size * size, FLOAT), 0.0
    for channel in residuals:
        given, solved = Buffer(channel, FLOAT), Buffer(cholesky.solve(channel), FLOAT)
        for row in range(size):
            own, pull = solved.floats[row], pulls.floats_from(row * size)
            squares += own * given.floats[row]
            for column in range(row + 1, size):
                pull[column] += own * solved.floats[column]
    found = Buffer(np.ones(len(parts)), FLOAT)
    if not 1e-200 < squares < 1e200:
        return found.array

    negated, by_feature = cholesky.negated_inverse(), Buffer(parts, FLOAT)
    for row in range(size):
        for column in range(row + 1, size):
            at = row * size + column
            slope = pulls.floats[at] * sites / squares + negated.floats[column * size + row]
            pulls.floats[at] = -decay * slope * kernel.floats[at]
    sums = Buffer(size, FLOAT)  # One for each column, so that the inner loop has no running sum.
    for feature in range(found.size):
        for row in range(size):
            part, pull = (
                by_feature.floats_from((feature * size + row) * size),
                pulls.floats_from(row * size),
            )
            for column in range(row + 1, size):
                sums.floats[column] += pull[column] * part[column]
        gradient = 0.0
        for column in range(size):
            gradient, sums.floats[column] = gradient + sums.floats[column], 0
        found.floats[feature] = exp(min(max(gradient, -_LONGEST_STEP), _LONGEST_STEP))
    return found.array
