"""A query's similarity: its relevance, with text on a scale that owes nothing to the other hits."""

import attrs
import numpy as np

from cbr.retrieval.scoring import top_k
from cbr.retrieval.scoring.scorer import Scorer


def of(scorer: Scorer) -> Scorer:
    """The same cases, scored by their similarity: with no signals, and no least score."""
    query = scorer.query
    ranking = attrs.evolve(query.ranking, rerank={}, min_score=None, min_similarity=None)
    text = scorer.text and scorer.text.absolute
    return Scorer(attrs.evolve(query, ranking=ranking), scorer.table, scorer.functions, text)


def best(scorer: Scorer) -> float:
    """The highest similarity of any case that passes `where`."""
    return float(of(scorer).top(1).scores.max(initial=0))


def keep_to(scorer: Scorer, least: float) -> None:
    """Leave out the cases that are less similar, before any top is taken.

    A scorer of features alone sees to that itself, for its score is the similarity.
    """
    twin, units = of(scorer), np.rint(least * 1e12)
    rows = np.arange(twin.table.size) if scorer.eligible is None else scorer.eligible.nonzero()[0]
    with np.errstate(all="ignore"):
        scores = twin.score(rows).scores  # A cosine that is not yet known counts at its ceiling.
        if twin.text and (doubt := twin.text_weight * twin.text.upper_bound):
            hopeful = top_k.rounded(scores) >= units
            rows, scores = rows[hopeful], scores[hopeful]
            twin.settle(rows[scores - doubt <= least])
            scores = twin.score(rows).scores
    kept = np.zeros(twin.table.size, bool)
    kept[rows[top_k.rounded(scores) >= units]] = True
    scorer.keep_to(kept)
