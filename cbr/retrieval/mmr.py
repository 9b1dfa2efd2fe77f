"""Maximal marginal relevance (Carbonell and Goldstein, 1998)."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from cbr.core.arrays import Floats
from cbr.core.backend import DENSE, Sparse, Vector
from cbr.retrieval.scoring.top_k import rounded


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


def _unit_terms(vector: Vector | None) -> dict[int, float]:
    if not isinstance(vector, Sparse):
        return {}
    length = float(np.linalg.norm(vector.values)) or 1.0
    return {term: weight / length for term, weight in zip(*vector, strict=True)}


def text_cosines(vectors: Sequence[Mapping[str, Vector]]) -> Callable[[int], Floats] | None:
    """Compares one case's text with all: by dense vectors if there are any, or else by keywords."""
    legs = sorted({leg for held in vectors for leg in held}, key=lambda leg: (leg != DENSE, leg))
    if not legs:
        return None
    if legs[0] == DENSE:
        blank = np.zeros(max(len(held.get(DENSE, ())) for held in vectors))
        matrix = np.array([held.get(DENSE, blank) for held in vectors], np.float64)
        # Backends agree on a vector to about seven digits, and ties must not hang on the rest.
        return lambda at: np.maximum(matrix @ matrix[at], 0).round(6)
    terms = [_unit_terms(held.get(legs[0])) for held in vectors]
    return lambda at: np.round(
        [sum(terms[at][t] * other[t] for t in terms[at].keys() & other.keys()) for other in terms],
        6,
    ).astype(np.float64)
