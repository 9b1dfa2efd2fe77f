"""From kriged support to probabilities that come true as often as they say."""

import math

import cython
import numpy as np
from cython.cimports.libc.math import exp2, log, log2

from cbr.core.arrays import Floats
from cbr.core.buffers import FLOAT, Buffer

TEMPERATURE = 0.7
_TEMPERATURES = np.geomspace(0.1, 4, 20)
_PRIOR_PRECISION = 2.0  # One over twice the prior variance of the log temperature.
_LOGS = np.log(_TEMPERATURES)
_PRIOR_LOSSES = _PRIOR_PRECISION * (_LOGS - math.log(TEMPERATURE)) ** 2
_TRIED = cython.declare(Buffer, Buffer(_TEMPERATURES, FLOAT))
_MISLABELLED = cython.declare(cython.double, 1e-3)


@cython.cfunc
def _to_logits(shares: cython.p_double, classes: cython.Py_ssize_t, cases: float) -> None:
    """What is added to each support stands for what the cases cannot show. The largest gives 0."""
    added, largest = (0.2 + 2 / cases) / classes, 0.0
    for at in range(classes):
        largest = max(largest, shares[at])
    for at in range(classes):
        shares[at] = log2((shares[at] + added) / (largest + added))


@cython.cfunc
def _softmax(
    logits: cython.p_double,
    classes: cython.Py_ssize_t,
    temperature: float,
    chances: cython.p_double,
) -> None:
    total = 0.0
    for at in range(classes):
        chances[at] = exp2(logits[at] / temperature) if logits[at] else 1.0
        total += chances[at]
    for at in range(classes):
        chances[at] /= total


def supports(scores: Floats) -> Floats:
    """Kriged scores as shares, along the last axis. A trend may have carried one below 0."""
    shares = Buffer(scores.copy(), FLOAT)
    classes: cython.Py_ssize_t = scores.shape[-1]
    for row in range(shares.size // classes):
        own, total = shares.floats_from(row * classes), 0.0
        for at in range(classes):
            own[at] = max(own[at], 0.0)
            total += own[at]
        for at in range(classes):
            own[at] = own[at] / total if total else 1.0 / classes
    return shares.array


def probabilities(support: Floats, temperature: float, cases: float) -> Floats:
    """A softmax of the log support.

    >>> probabilities(np.array([1.0, 0.0]), 0.5, cases=1e9).round(3).tolist()
    [0.992, 0.008]
    """
    chances = Buffer(support.copy(), FLOAT)
    _to_logits(chances.floats, chances.size, cases)
    _softmax(chances.floats, chances.size, temperature, chances.floats)
    return chances.array


def temperature(support: Floats, truths: Floats, cases: float) -> float:
    """That under which held-out truths are likeliest. With few, it stays near the usual one.

    Both arrays have a row for each held-out problem, and a column for each class.
    """
    classes: cython.Py_ssize_t = support.shape[1]
    logits, true = Buffer(support.copy(), FLOAT), Buffer(truths, FLOAT)
    chances, losses = Buffer(np.empty(classes), FLOAT), Buffer(_PRIOR_LOSSES.copy(), FLOAT)
    assert logits.size == true.size
    for row in range(logits.size // classes):
        own, truth = logits.floats_from(row * classes), true.floats_from(row * classes)
        _to_logits(own, classes, cases)
        for trial in range(losses.size):
            _softmax(own, classes, _TRIED.floats[trial], chances.floats)
            for at in range(classes):
                if truth[at] > 1e-9:
                    losses.floats[trial] -= truth[at] * log(chances.floats[at] + _MISLABELLED)
    likelihoods = np.exp(losses.array.min() - losses.array)
    return math.exp(likelihoods.dot(_LOGS) / likelihoods.sum())
