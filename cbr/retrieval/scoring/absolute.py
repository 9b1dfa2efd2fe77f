"""A query's similarity: its relevance, with text scores not normalised against the other hits."""

import attrs
import numpy as np

from cbr.core.arrays import Mask
from cbr.retrieval.scoring import top_k
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.scoring.top_k import TIE_SCALE


def of(scorer: Scorer) -> Scorer:
    """The same cases, scored by their similarity: with no signals, and no least score."""
    query = scorer.query
    ranking = attrs.evolve(query.ranking, rerank={}, min_score=None, min_similarity=None)
    text = scorer.text and scorer.text.absolute
    return Scorer(attrs.evolve(query, ranking=ranking), scorer.table, scorer.functions, text)


def best(scorer: Scorer) -> float:
    """The highest similarity of any case that passes `where`."""
    return float(of(scorer).top(1).scores.max(initial=0))


def reaching(scorer: Scorer, least: float) -> Mask:
    """Which of the scorer's cases are at least so similar."""
    absolute = of(scorer)
    units = np.rint(least * TIE_SCALE)
    size = scorer.table.size
    rows = np.arange(size) if scorer.eligible is None else scorer.eligible.nonzero()[0]
    scores = absolute.score(
        rows
    ).scores  # A cosine that is not yet known counts at its upper bound.
    uncertainty = absolute.text_weight * absolute.text.upper_bound if absolute.text else 0
    if uncertainty:
        may_pass = top_k.rounded(scores) >= units
        rows, scores = rows[may_pass], scores[may_pass]
        absolute.settle(rows[scores - uncertainty <= least])
        scores = absolute.score(rows).scores
    kept = np.zeros(size, bool)
    kept[rows[top_k.rounded(scores) >= units]] = True
    return kept
