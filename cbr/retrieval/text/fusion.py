"""From the legs' hits to a text score, split by leg.

Each function gives, by leg and case, a similarity and a weight. Their products sum to the score.
"""

from collections.abc import Mapping
from typing import TypeVar

from cbr.core.backend import RRF_K, Hits, Key, distribution_scores

_K = TypeVar("_K")
Parts = dict[Key, tuple[tuple[float, float], ...]]
"""For each case, a similarity and a weight for each leg in turn."""


def min_max(scores: Mapping[_K, float]) -> dict[_K, float]:
    """
    >>> min_max({"a": 0, "b": -1, "c": -2}), min_max({"a": 5, "b": 5})
    ({'a': 1.0, 'b': 0.5, 'c': 0.0}, {'a': 1.0, 'b': 1.0})
    """
    low, high = min(scores.values(), default=0), max(scores.values(), default=0)
    return {key: (x - low) / (high - low) if high > low else 1.0 for key, x in scores.items()}


def convex(hits: Hits, weights: Mapping[str, float]) -> Parts:
    """Bruch, Gai and Ingber (2023): a weighted mean of min-max scores."""
    total = sum(weights.get(leg, 1) for leg in hits.legs)
    legs = [(min_max(leg_hits), weights.get(leg, 1) / total) for leg, leg_hits in hits.legs.items()]
    keys = {key for leg_hits in hits.legs.values() for key in leg_hits}
    return {key: tuple([(scaled.get(key, 0.0), share) for scaled, share in legs]) for key in keys}


def _in_proportion(score: float, shares: list[float]) -> tuple[tuple[float, float], ...]:
    """Split a score among the legs in proportion to their shares, or evenly if all are 0.

    The legs weigh the same, so that each has its own similarity. Only a leg whose similarity would
    pass 1 weighs more.

    >>> _in_proportion(0.5, [3, 1]), _in_proportion(0.75, [3, 0])
    (((0.75, 0.5), (0.25, 0.5)), ((1.0, 0.75), (0.0, 0.25)))
    """
    total, even = sum(shares), 1 / len(shares)
    if not total:
        return ((score, even),) * len(shares)
    values = [score * share / total for share in shares]
    room = [max(even - value, 0.0) for value in values]
    filled = max(1 - score, 0.0) / (sum(room) or 1)
    weights = [value + spare * filled for value, spare in zip(values, room, strict=True)]
    return tuple([(x / w if w else 0.0, w) for x, w in zip(values, weights, strict=True)])


def reciprocal_rank(hits: Hits, weights: Mapping[str, float]) -> Parts:
    """Cormack, Clarke and Büttcher (2009), scaled so that first place in every leg is 1."""
    best = RRF_K + 1
    count = len(hits.legs)
    legs = [
        {key: best / (RRF_K + rank) for rank, key in enumerate(leg_hits, 1)}
        for leg_hits in hits.legs.values()
    ]
    parts: Parts = {}
    for key, fused in hits.fused.items():
        shares = [leg.get(key, 0.0) for leg in legs]
        score = min(fused * best / count, 1.0)
        # Qdrant sums in float32. Where the ranks account for its sum, they give the other digits.
        if abs(sum(shares) / count - score) < 1e-6:
            parts[key] = tuple([(share, 1 / count) for share in shares])
        else:
            parts[key] = _in_proportion(score, shares)
    return parts


def distribution_based(hits: Hits, weights: Mapping[str, float]) -> Parts:
    """Qdrant's DBSF sum, over the larger of the number of legs and the best sum."""
    legs = [distribution_scores(leg_hits) for leg_hits in hits.legs.values()]
    divisor = max(len(legs), max(hits.fused.values(), default=0))
    return {
        key: _in_proportion(max(fused / divisor, 0.0), [max(leg.get(key, 0.0), 0) for leg in legs])
        for key, fused in hits.fused.items()
    }


FUSIONS = {"rrf": reciprocal_rank, "dbsf": distribution_based, "convex": convex}
