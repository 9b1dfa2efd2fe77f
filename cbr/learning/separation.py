"""How well one figure tells real precedents from the best of the rest, and where to cut it."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from cbr.core.arrays import share_below

_Z95 = 1.96


@attrs.frozen
class Separation:
    """How well `similarity` tells known answers from the best matches of queries that have none.

    Attributes:
        threshold: The `min_similarity` that parts them best, with both errors counting alike.
        kept: The share of the known answers that reach it.
        false_alarms: The share of those other matches that reach it.
        auc: The chance that a known answer is more similar than such a match.
        interval: The 95% interval of `auc`.
    """

    threshold: float
    kept: float
    false_alarms: float
    auc: float
    interval: tuple[float, float]


def of(real: Sequence[float], others: Sequence[float]) -> Separation | None:
    """The threshold is by Youden's index, and the interval by DeLong's variance.

    None unless there are two scores of each kind.

    >>> of([0.9, 0.8, 0.3], [0.1, 0.2, 0.6, 0.4]).threshold
    0.7
    """
    if min(len(real), len(others)) < 2:
        return None
    positives, negatives = np.sort(real), np.sort(others)
    levels = np.unique(np.concatenate([[0], positives, negatives]))
    cuts = np.append(0, (levels[1:] + levels[:-1]) / 2).round(6)
    kept, alarms = (1 - each.searchsorted(cuts) / len(each) for each in (positives, negatives))
    best = int((kept - alarms).round(12).argmax())
    wins = share_below(positives, negatives)
    losses = share_below(negatives, positives)
    auc = float(wins.mean())
    margin = _Z95 * math.sqrt(
        wins.var(ddof=1) / len(positives) + losses.var(ddof=1) / len(negatives)
    )
    interval = max(auc - margin, 0.0), min(auc + margin, 1.0)
    return Separation(cuts.item(best), kept.item(best), alarms.item(best), auc, interval)
