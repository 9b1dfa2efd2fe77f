"""From support and outcomes to probabilities that come true as often as they say."""

import collections
import statistics
from collections.abc import Sequence

import numpy as np

from cbr.core import compiled
from cbr.core.arrays import Floats

TEMPERATURE = 0.7
_TEMPERATURES = np.geomspace(0.1, 4, 20)
_PRIOR_PRECISION = 2.0  # One over twice the prior variance of the log temperature.
_MISLABELLED = 1e-3
_SPREADS = np.array([0.04, 0.1, 0.17, 0.25, 0.35])[:, None]
"""How far the options' true rewards may lie from their mean, each as likely as the others."""
_MEAN_VARIANCE = 0.25**2
_NODES = np.array([statistics.NormalDist().inv_cdf((at + 0.5) / 16) for at in range(16)])
_CONTENDERS = 64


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


def _chances(options: list[tuple[float, float, int]], variance: float) -> list[float]:
    """From wins, outcomes and how many options have just those, to a multiple of one's chance.

    The leader of several close options has mostly been lucky. So the true rewards are taken to
    scatter about one mean, and the options' own differences say how widely: a hierarchical normal
    model.
    """
    if compiled.in_use:
        return compiled.native.chances(options, variance, _MEAN_VARIANCE, _SPREADS, _NODES)
    wins, counts, copies = np.array(options).T
    precisions, offsets = counts / variance, wins / np.maximum(counts, 1e-300) - 0.5
    kept = 1 / (1 + _SPREADS**2 * precisions)  # Of the prior, for each spread and option.
    pulls = copies * precisions * kept
    certainty = pulls.sum(1) + 1 / _MEAN_VARIANCE
    centres = pulls @ offsets / certainty
    evidence = np.log(kept) @ copies - np.log(certainty) - pulls @ offsets**2
    evidence += centres**2 * certainty
    means = offsets + kept * (centres[:, None] - offsets)
    deviations = _SPREADS * np.sqrt(kept)
    draws = means[:, :, None] + deviations[:, :, None] * _NODES
    # The logistic curve at this slope is within 0.01 of the normal one.
    leads = (draws[..., None] - means[:, None, None]) * (-1.702 / deviations[:, None, None])
    beaten = np.log1p(np.exp(np.minimum(leads, 50)))
    rivals = copies - np.eye(len(copies))
    best = np.exp(-(beaten @ rivals[:, :, None])).sum((2, 3))
    chances: list[float] = (np.exp((evidence - evidence.max()) / 2) @ best).tolist()
    return chances


def chances_of_best(records: Sequence[tuple[float, float]], variance: float) -> list[float]:
    """For each option's wins and count of outcomes, the chance that its true reward is the highest.

    `variance` is that of one outcome.

    >>> [round(x, 1) for x in chances_of_best([(8, 10), (5, 10), (1, 10)], 0.25)]
    [0.8, 0.1, 0.0]
    """
    repeats = collections.Counter(records)
    hopeful = sorted(repeats, key=lambda x: (-(x[0] + 2) / (x[1] + 2), x))[:_CONTENDERS]
    chances = _chances([(*each, repeats[each]) for each in hopeful], variance)
    found = dict(zip(hopeful, chances, strict=True))
    total = sum([chance * repeats[each] for each, chance in found.items()])
    return [found.get(each, 0.0) / total for each in records]
