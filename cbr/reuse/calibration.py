"""From kriged support to probabilities that come true as often as they say."""

import numpy as np

from cbr.core.arrays import Floats

TEMPERATURE = 0.7
_TEMPERATURES = np.geomspace(0.1, 4, 20)
_PRIOR_PRECISION = 2.0  # One over twice the prior variance of the log temperature.
_MISLABELLED = 1e-3


def supports(scores: Floats) -> Floats:
    """Kriged scores as shares, along the last axis. A trend may have carried one below 0."""
    kept = np.maximum(scores, 0)
    shares: Floats = kept / kept.sum(-1, keepdims=True)
    return shares


def _logits(support: Floats, cases: float) -> Floats:
    logits = np.log(support + (0.2 + 2 / cases) / support.shape[-1])
    return np.asarray(logits - logits.max(-1, keepdims=True))


def probabilities(support: Floats, temperature: float, cases: float) -> Floats:
    """A softmax of the log support. What is added to it stands for what the cases cannot show.

    >>> probabilities(np.array([1.0, 0.0]), 0.5, cases=1e9).round(3).tolist()
    [0.992, 0.008]
    """
    odds = np.exp(_logits(support, cases) / temperature)
    return np.asarray(odds / odds.sum())


def temperature(support: Floats, truths: Floats, cases: float) -> float:
    """That under which held-out truths are likeliest. With few, it stays near the usual one."""
    logs, logits = np.log(_TEMPERATURES), _logits(support, cases).T.copy()
    classes, rows = (truths.T > 1e-9).nonzero()
    losses = _PRIOR_PRECISION * (logs - np.log(TEMPERATURE)) ** 2
    odds = np.exp(logits / _TEMPERATURES[:, None, None])
    chances = odds[:, classes, rows] / odds.sum(1)[:, rows]
    losses -= np.log(chances + _MISLABELLED) @ truths[rows, classes]
    likelihoods = np.exp(losses.min() - losses)
    return float(np.exp(likelihoods @ logs / likelihoods.sum()))
