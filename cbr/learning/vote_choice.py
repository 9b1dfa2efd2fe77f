"""Held-out votes for each sharpness and number of voters, and the smoothing of their confidence."""

from collections.abc import Sequence

import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.reuse import voting

_SMOOTHING = (0.1, 0.2, 0.35, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 5.0)


def votes(
    scores: Floats, counts: Floats, truths: Floats, sharpnesses: Sequence[float], ks: Rows
) -> tuple[Floats, Floats]:
    """For each sharpness, k and query: the voters' mean truths, and their effective number.

    Each array has a row for each query, with its voters from the nearest. A score of 0 has no vote,
    and with no voter the mean is 0.
    """
    scores = scores / np.maximum(scores[:, :1], 1e-300)
    within = np.arange(scores.shape[1]) < ks[:, None]
    means, voters = [], []
    for sharpness in sharpnesses:
        own = scores**sharpness
        weights = (own * counts)[:, None] * within
        totals = np.maximum(weights.sum(2), 1e-100)
        means.append((weights @ truths / totals[:, :, None]).swapaxes(0, 1))
        voters.append((totals**2 / np.maximum((weights @ own[:, :, None])[..., 0], 1e-100)).T)
    return np.array(means), np.array(voters)[..., None]


def smoothing(support: Floats, voters: Floats, truths: Floats) -> float:
    """That under which a vote's confidence has the least log loss."""
    right = truths[np.arange(len(truths)), support.argmax(1)]

    def log_loss(smoothing: float) -> float:
        chance = voting.confidence(support.max(1), voters, support.shape[1], smoothing)
        return -float(np.mean(right * np.log(chance) + (1 - right) * np.log(1 - chance)))

    return min(_SMOOTHING, key=log_loss)
