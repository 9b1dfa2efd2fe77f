"""The best k where a measure is too costly to work out for many: branch and bound.

Cases are taken in the order of their rough upper bounds. Each batch gets close upper bounds, and
the cases that could still reach the best k are scored in full, the highest bound first.
"""

from collections.abc import Callable, Iterator

import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.retrieval.scoring import top_k
from cbr.similarity.abilities import Precision

_FIRST_BATCH, _GROWTH = 1024, 4
_SLACK = 1e-9  # Far more than a bound's rounding, and than the twelve decimals of a tie.


def _promising_batches(
    rows: Rows, upper_bounds: Floats, size: int, threshold: Callable[[], float]
) -> Iterator[Rows]:
    """Ever larger batches of the rows with the highest bounds, while any reaches the threshold."""
    while True:
        kept = upper_bounds >= threshold() - _SLACK
        rows, upper_bounds = rows[kept], upper_bounds[kept]
        if not len(rows):
            return
        if len(rows) <= size:
            yield np.sort(rows)
            return
        ranked = np.argpartition(-upper_bounds, size)
        yield np.sort(rows[ranked[:size]])  # In the order of memory.
        rest = ranked[size:]
        rows, upper_bounds = rows[rest], upper_bounds[rest]
        size *= _GROWTH


def contenders(
    rows: Rows, rough: Floats, k: int, score: Callable[[Rows, Precision], Floats]
) -> tuple[Rows, Floats]:
    """Rows that include the best k and all their ties, and their scores."""
    scored = rows[:0]
    scores = np.zeros(0)
    kth_score = -np.inf

    def threshold() -> float:
        return kth_score

    for batch in _promising_batches(rows, rough, max(_FIRST_BATCH, 2 * k), threshold):
        close = score(batch, Precision.CLOSE)
        for finalists in _promising_batches(batch, close, 2 * k + 8, threshold):
            scored = np.append(scored, finalists)
            scores = np.append(scores, score(finalists, Precision.EXACT))
            if len(scores) >= k:
                kth_score = top_k.kth_largest(scores, k)
    return scored, scores
