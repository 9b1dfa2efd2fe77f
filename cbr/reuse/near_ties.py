"""The edge of an estimate's neighbourhood, where cases fade out instead of dropping out.

With a sharp edge, the last digit of a score could swap one neighbour for another, and the estimate
would jump. An exported model, which has fewer digits, could then never agree with the engine.
"""

import numpy as np

from cbr.core.arrays import Floats, Mask
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.scoring.top_k import TopK

WHOLE, NOTHING = 1e-5, 5e-5
"""A case counts in full if it falls short of the k-th score by the first share of that score, and
not at all if by the second."""
_SPARE = 2


def kth(scores: Floats, k: int) -> float:
    """The k-th best, or of fewer, the last."""
    place = max(len(scores) - k, 0)
    return float(np.partition(scores, place)[place])


def fade(shortfalls: Floats) -> Floats:
    return np.minimum(np.maximum((NOTHING - shortfalls) / (NOTHING - WHOLE), 0), 1)


def presence(scores: Floats, k: int) -> Floats:
    """For each score above 0, how far its case counts among the best k: from 0 to 1.

    >>> presence(np.array([0.9, 0.5, 0.499999, 0.499985, 0.4]), 2).round(3).tolist()
    [1.0, 1.0, 1.0, 0.5, 0.0]
    """
    return fade(1 - scores / kth(scores, k))


def best(scorer: Scorer, k: int, within: Mask | None) -> TopK:
    """The best k, and all that nearly tie with the last of them."""
    count = k + _SPARE
    while True:
        top = scorer.top(count, within, ties=True)
        if len(top.rows) <= k:
            return top
        least = kth(top.scores, k) * (1 - NOTHING * 0.999)
        is_near = top.scores >= least
        if len(top.rows) < count or not least or not is_near.all():
            return top.only(is_near.nonzero()[0])
        count = 2 * len(top.rows)


def nearest(scorer: Scorer, k: int, within: Mask | None) -> TopK:
    """As `best`. A case that scores nothing is no precedent."""
    top = best(scorer, k, within)
    return top if top.scores.all() else top.only(top.scores.nonzero()[0])
