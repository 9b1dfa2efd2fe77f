"""How many cases vote and how sharply, chosen by leave-one-out."""

import itertools
from typing import Any

import numpy as np

from cbr.arrays import Floats, Rows
from cbr.learning.examples import Examples
from cbr.reuse import voting

KS = (1, 3, 5, 8, 12, 20, 30, 50)
_SHARPNESS = (0.25, 0.5, 0.75, 1.0, 1.5)  # Times the sum of the fitted weights.
_SMOOTHING = (0.1, 0.2, 0.35, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 5.0)
_NEARLY = 1.01


def _brier(labels: Floats, truth: Floats, shares: Floats) -> float:
    alike = labels[:, :, None] == labels[:, None]
    support = np.einsum("ijk,ik->ij", alike, shares)
    return float(np.mean((shares * (support - 2 * (labels == truth[:, None]))).sum(1) + 1))


def choose(
    examples: Examples, cases: Rows, scores: Floats, scale: float
) -> tuple[int, dict[str, Any]]:
    """k and the keys of `[reuse]`, from each anchor's nearest cases and their scores."""
    usable = np.flatnonzero(scores[:, 0] > 0)
    if not len(usable):
        return KS[2], {}
    labels, truth, scores = (
        examples.targets[cases[usable]],
        examples.targets[usable],
        scores[usable],
    )

    def votes(k: int, sharpness: float) -> Floats:
        weights: Floats = (scores[:, :k] / scores[:, :1]) ** sharpness
        weights /= weights.sum(1, keepdims=True)
        return weights

    def error(k: int, sharpness: float) -> float:
        if examples.numeric:
            return float(np.abs((votes(k, sharpness) * labels[:, :k]).sum(1) - truth).mean())
        return _brier(labels[:, :k], truth, votes(k, sharpness))

    powers = sorted({1, *(max(1, round(scale * each)) for each in _SHARPNESS)})
    errors = {pair: error(*pair) for pair in itertools.product(KS, powers)}
    # Of the settings that do about equally well, that with the fewest cases is easiest to check.
    least = min(errors.values())
    k = min(k for (k, _), each in errors.items() if each <= _NEARLY * least + 1e-12)
    sharpness = min(powers, key=lambda power: errors[k, power])
    if examples.numeric:
        return k, {"type": "numeric", "sharpness": sharpness}
    shares, labels = votes(k, sharpness), labels[:, :k]
    support = np.einsum("ijk,ik->ij", labels[:, :, None] == labels[:, None], shares)
    right = labels[np.arange(len(labels)), support.argmax(1)] == truth
    voters, choices = 1 / (shares**2).sum(1), len(np.unique(examples.targets))

    def surprise(smoothing: float) -> float:
        chance = voting.confidence(support.max(1), voters, choices, smoothing)
        return -float(np.log(np.where(right, chance, 1 - chance)).mean())

    return k, {
        "type": "categorical",
        "sharpness": sharpness,
        "smoothing": min(_SMOOTHING, key=surprise),
    }
