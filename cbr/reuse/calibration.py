"""From kriged support to probabilities that come true as often as they say."""

import math

import cython
from cython.cimports.libc.math import exp, exp2, log, log2

from cbr.core.arrays import Floats
from cbr.core.buffers import FLOAT, Buffer

USUAL, HOTTEST = 0.7, 4.0
HALVINGS = 7  # The temperatures 4, 2, 1 and so on.
PRIOR_PRECISION = 2.0  # One over twice the log's prior variance.
MISLABELLED = 1e-3
UNSHOWN, UNSHOWN_CASES = 0.2, 2.0
"""The support that stands for what cases cannot show: a share, and so many cases' worth."""

_HALVINGS = cython.declare(cython.int, HALVINGS)
_HOTTEST = cython.declare(cython.double, HOTTEST)
_MISLABELLED = cython.declare(cython.double, MISLABELLED)
_UNSHOWN = cython.declare(cython.double, UNSHOWN)
_UNSHOWN_CASES = cython.declare(cython.double, UNSHOWN_CASES)


@cython.cfunc
def _to_logits(shares: cython.p_double, classes: cython.Py_ssize_t, cases: float) -> None:
    """The largest support gives 0."""
    added, largest = (_UNSHOWN + _UNSHOWN_CASES / cases) / classes, 0.0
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

    >>> import numpy as np
    >>> probabilities(np.array([1.0, 0.0]), 0.5, cases=1e9).round(3).tolist()
    [0.992, 0.008]
    """
    chances = Buffer(support.copy(), FLOAT)
    _to_logits(chances.floats, chances.size, cases)
    _softmax(chances.floats, chances.size, temperature, chances.floats)
    return chances.array


@cython.cfunc
def _add_losses(
    odds: cython.p_double,
    truth: cython.p_double,
    classes: cython.Py_ssize_t,
    losses: cython.p_double,
) -> None:
    """One problem's log loss under a temperature, and under each halving of that."""
    for trial in range(_HALVINGS):
        total = 0.0
        for at in range(classes):
            if truth[at] > 1e-9:
                losses[trial] -= truth[at] * log(odds[at] + _MISLABELLED)
            odds[at] *= odds[at]
            total += odds[at]
        for at in range(classes):
            odds[at] /= total


def temperature(support: Floats, truths: Floats, cases: float, steps: cython.int = 1) -> float:
    """That under which held-out truths are likeliest. With few, it stays near the usual one.

    Both arrays have a row for each held-out problem, and a column for each class. So many `steps`
    are tried to each halving of the temperature: more problems can tell finer ones apart.
    """
    classes: cython.Py_ssize_t = support.shape[1]
    logits, true = Buffer(support.copy(), FLOAT), Buffer(truths, FLOAT)
    odds, losses = Buffer(classes, FLOAT), Buffer(steps * _HALVINGS, FLOAT)
    assert logits.size == true.size
    for row in range(logits.size // classes):
        own, truth = logits.floats_from(row * classes), true.floats_from(row * classes)
        _to_logits(own, classes, cases)
        for step in range(steps):
            _softmax(own, classes, _tried(step * _HALVINGS, steps), odds.floats)
            _add_losses(odds.floats, truth, classes, losses.floats_from(step * _HALVINGS))

    least: float = math.inf
    for trial in range(losses.size):
        losses.floats[trial] += PRIOR_PRECISION * log(_tried(trial, steps) / USUAL) ** 2
        least = min(least, losses.floats[trial])
    total = weighed = 0.0
    for trial in range(losses.size):
        likelihood = exp(least - losses.floats[trial])
        total, weighed = total + likelihood, weighed + likelihood * log(_tried(trial, steps))
    return exp(weighed / total)


@cython.cfunc
def _tried(trial: cython.Py_ssize_t, steps: float) -> float:
    return _HOTTEST / exp2(trial % _HALVINGS + (trial // _HALVINGS) / steps)
