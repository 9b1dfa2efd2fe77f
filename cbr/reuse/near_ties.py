"""The edge of an estimate's neighbourhood, where cases fade out instead of dropping out.

With a sharp edge, the last digit of a score could swap one neighbour for another, and the estimate
would jump. An exported model, which has fewer digits, could then never agree with the engine.
"""

import numpy as np

from cbr.core.arrays import Floats, Mask
from cbr.retrieval.scoring import top_k
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.scoring.top_k import TopK

OF_SCORE, OF_LOSS = 5e-5, 1e-2
"""The edge's width is a share of the k-th score, or if that is less, of what it lacks of 1."""
WHOLE = 0.2
"""A case counts in full if it falls short by no more than this share of the width."""
_TIE = 1e-12
_SPARE = 2
_MOST_SCORES = 8  # Where more different ones crowd into the edge, it is sharp after these.


def kth(scores: Floats, k: int) -> float:
    """The k-th best, or of fewer, the last."""
    place = max(len(scores) - k, 0)
    return float(np.partition(scores, place)[place])


def width(last: float) -> float:
    return min(OF_SCORE * last, max(OF_LOSS * (1 - last), 10 * _TIE))


def fade(shortfalls: Floats, width: float) -> Floats:
    return np.minimum(np.maximum((1 - shortfalls / width) / (1 - WHOLE), 0), 1)


def presence(scores: Floats, k: int) -> Floats:
    """For each score above 0, how far its case counts among the best k: from 0 to 1.

    >>> presence(np.array([0.9, 0.5, 0.499999, 0.499985, 0.4]), 2).round(3).tolist()
    [1.0, 1.0, 1.0, 0.5, 0.0]
    """
    last = kth(scores, k)
    return fade(last - scores, width(last))


def best(scorer: Scorer, k: int, within: Mask | None) -> TopK:
    """The best k, and those that nearly tie with the last of them."""
    count = k + _SPARE
    while True:
        top = scorer.top(count, within, ties=True)
        if len(top.rows) <= k:
            return top
        last = kth(top.scores, k)
        is_near = top.scores >= last - 0.999 * width(last)
        if np.count_nonzero(is_near) > k + _MOST_SCORES:
            units = top_k.rounded(top.scores)
            below = np.unique(units[top.scores <= last])
            is_near &= units >= below[-_MOST_SCORES - 1 :][0]
        if len(top.rows) < count or not last or not is_near.all():
            return top.only(is_near.nonzero()[0])
        count = 2 * len(top.rows)


def nearest(scorer: Scorer, k: int, within: Mask | None) -> TopK:
    """As `best`. A case that scores nothing is no precedent."""
    top = best(scorer, k, within)
    return top if top.scores.all() else top.only(top.scores.nonzero()[0])
