"""Whether two cases pose nearly the same problem."""

import numpy as np

from cbr import values
from cbr.arrays import Floats
from cbr.errors import Misfit
from cbr.records import Record
from cbr.retrieval.scorer import Scorer, Top
from cbr.schema.search import SearchSettings


def mutual(scorer: Scorer, top: Top) -> Floats:
    """Feature scores, lowered by the weight of the features that only one of the two has."""
    table, asked = scorer.table, scorer.query.shape.columns
    weights = np.array([feature.weight for feature in table.schema.features.values()], float)
    held = ~np.isnan(table.values[: len(weights), top.rows])
    queried = np.zeros((len(weights), 1), bool)
    queried[asked] = True
    either = weights @ (held | queried)
    ignoring = np.zeros_like(queried)
    ignoring[asked] = np.isnan(scorer.query.shape.missing)
    counted = weights @ (queried & (held | ~ignoring))
    return np.where(either > 0, top.scores * counted / np.where(either, either, 1), 1.0)


def of_texts(search: SearchSettings, first: Record, second: Record, least: float) -> float:
    """How alike two cases are in their text and their own vectors. Below `least` it may be 0."""
    alike = 1.0
    if search.fields:
        from rapidfuzz.distance import Indel

        one, other = (" ".join(search.text(case).casefold().split()) for case in (first, second))
        alike = Indel.normalized_similarity(one, other, score_cutoff=least)
    if search.vector and first.get(search.vector) != second.get(search.vector):
        try:
            cosine = values.vector(first.get(search.vector)) @ values.vector(
                second.get(search.vector)
            )
        except Misfit:
            return 0.0
        alike = min(alike, float(cosine))
    return alike
