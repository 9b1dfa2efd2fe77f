"""Ranking metrics, as trec_eval defines them. A case is relevant if its grade is above 0."""

import math
from collections.abc import Iterable, Mapping, Sequence

RECALL_DEPTH = 100


def _discounted_gain(grades: Iterable[float]) -> float:
    return sum(max(grade, 0) / math.log2(rank + 1) for rank, grade in enumerate(grades, 1))


def measure(ranked: Sequence[str], grades: Mapping[str, float]) -> dict[str, float]:
    """Each metric for one query, given the ids in ranked order and the grades by id.

    >>> measure(["x", "a"], {"a": 1, "b": 0})
    {'ndcg@10': 0.6309297535714575, 'mrr': 0.5, 'precision@5': 0.2, 'recall@100': 1.0}
    """
    retrieved = [grades.get(id, 0) for id in ranked[:RECALL_DEPTH]]
    hits = [rank for rank, grade in enumerate(retrieved, 1) if grade > 0]
    ideal = sorted((grade for grade in grades.values() if grade > 0), reverse=True)
    return {
        "ndcg@10": _discounted_gain(retrieved[:10]) / _discounted_gain(ideal[:10])
        if ideal
        else 0.0,
        "mrr": 1 / hits[0] if hits else 0.0,
        "precision@5": sum(rank <= 5 for rank in hits) / 5,
        f"recall@{RECALL_DEPTH}": len(hits) / len(ideal) if ideal else 0.0,
    }


def p_value(first: Sequence[float], second: Sequence[float]) -> float:
    """A two-sided paired t-test: the chance of so large a difference if there is none."""
    from scipy import stats

    differences = {a - b for a, b in zip(first, second, strict=True)}
    if len(differences) < 2:
        return 1.0 if differences <= {0} or len(first) < 2 else 0.0
    return float(stats.ttest_rel(first, second).pvalue)
