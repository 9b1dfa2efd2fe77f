"""Maximal marginal relevance (Carbonell and Goldstein, 1998)."""

from collections.abc import Callable

import numpy as np

from cbr.arrays import Floats
from cbr.retrieval.order import rounded


def pick(scores: Floats, alike: Callable[[int], Floats], k: int, diversity: float) -> list[int]:
    """Positions among scores that are in order. `alike` compares one of them with all.

    >>> twins = np.array([[1.0, 1, 0], [1, 1, 0], [0, 0, 1]])
    >>> pick(np.array([0.9, 0.9, 0.6]), twins.__getitem__, k=2, diversity=0.5)
    [0, 2]
    """
    picked: list[int] = []
    nearest = np.zeros(len(scores))
    while len(picked) < min(k, len(scores)):
        if picked:
            nearest = np.maximum(nearest, alike(picked[-1]))
        merit = rounded((1 - diversity) * scores - diversity * nearest)
        merit[picked] = -np.inf
        picked.append(int(merit.argmax()))
    return picked
