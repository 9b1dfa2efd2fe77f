"""The best k where a measure is too costly to work out for many: branch and bound.

Cases are taken in the order of their rough ceilings. Each batch gets close ceilings, and those that
could still reach the best k are scored in full, the most hopeful first.
"""

from collections.abc import Callable, Iterator

import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.retrieval.scoring import top_k
from cbr.similarity.abilities import Precision

_FIRST_BATCH, _GROWTH = 1024, 4
_SLACK = 1e-9  # Far more than a ceiling's rounding, and than the twelve decimals of a tie.


def _hopeful(
    rows: Rows, upper_bounds: Floats, size: int, floor: Callable[[], float]
) -> Iterator[Rows]:
    """Ever larger batches of the highest, for as long as any reaches the floor."""
    while len(rows := rows[kept := upper_bounds >= floor() - _SLACK]):
        upper_bounds = upper_bounds[kept]
        if len(rows) <= size:
            yield np.sort(rows)
            return
        ranked = np.argpartition(-upper_bounds, size)
        yield np.sort(rows[ranked[:size]])  # In the order of memory.
        rows, upper_bounds, size = rows[ranked[size:]], upper_bounds[ranked[size:]], size * _GROWTH


def contenders(
    rows: Rows, rough: Floats, k: int, score: Callable[[Rows, Precision], Floats]
) -> tuple[Rows, Floats]:
    """Rows that include the best k and all their ties, and their scores."""
    found, scores, least = rows[:0], np.zeros(0), -np.inf

    def floor() -> float:
        return least

    for batch in _hopeful(rows, rough, max(_FIRST_BATCH, 2 * k), floor):
        for some in _hopeful(batch, score(batch, Precision.CLOSE), 2 * k + 8, floor):
            found, scores = np.append(found, some), np.append(scores, score(some, Precision.EXACT))
            if len(scores) >= k:
                least = top_k.kth_largest(scores, k)
    return found, scores
