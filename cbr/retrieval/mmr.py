"""`diversity`, by maximal marginal relevance (Carbonell and Goldstein, 1998)."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.core.backend import DENSE, Address, Sparse, Vector
from cbr.engine import Engine
from cbr.index.table import Table
from cbr.retrieval.explain.reasons import Code
from cbr.retrieval.result import Match
from cbr.retrieval.scoring import comparers, pairwise
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.scoring.top_k import TopK, rounded


def diversify(engine: Engine, scorer: Scorer, top: TopK, matches: list[Match]) -> list[Match]:
    """The `k` of these matches that score well and are unlike each other."""
    query, ranking = scorer.query, scorer.query.ranking
    by_text = None
    if scorer.text or not query.schema.features:
        by_text = text_cosines(_stored_vectors(engine, scorer.table, top.rows))
    text_share = ranking.vector_weight if query.asked else 1.0
    every_feature = engine.parser.feature_set(tuple(query.schema.features), ranking)
    comparer = comparers.of(scorer.table, every_feature, engine.functions)

    def alike(at: int) -> Floats:
        by_features: Floats = pairwise.scores(comparer, top.rows[at : at + 1], top.rows)[0]
        if by_text is None:
            return by_features
        return (1 - text_share) * by_features + text_share * by_text(at)

    picked = pick(top.scores, alike, ranking.k, ranking.diversity)
    for place, rank in enumerate(picked):
        if rank > place:
            matches[rank]._tags = (Code.DIVERSITY,)
    return [matches[rank] for rank in picked]


def _stored_vectors(engine: Engine, table: Table, rows: Rows) -> list[Mapping[str, Vector]]:
    keys = [table.key(row) for row in rows.tolist()]
    points = engine.store.backend.fetch([Address("case", *key) for key in keys], vectors=True)
    by_key = {point.key: point.vectors for point in points}
    return [by_key.get(key) or {} for key in keys]


def pick(scores: Floats, alike: Callable[[int], Floats], k: int, diversity: float) -> list[int]:
    """Positions among scores that are in order. `alike` compares one of them with all.

    >>> similarities = np.array([[1.0, 1, 0], [1, 1, 0], [0, 0, 1]])
    >>> pick(np.array([0.9, 0.9, 0.6]), similarities.__getitem__, k=2, diversity=0.5)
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
    present = {leg for by_leg in vectors for leg in by_leg}
    legs = sorted(present, key=lambda leg: (leg != DENSE, leg))
    if not legs:
        return None
    if legs[0] == DENSE:
        blank = np.zeros(max(len(by_leg.get(DENSE, ())) for by_leg in vectors))
        matrix = np.array([by_leg.get(DENSE, blank) for by_leg in vectors], np.float64)
        # Backends agree on a vector to about seven digits, and ties must not hang on the rest.
        return lambda at: np.maximum(matrix @ matrix[at], 0).round(6)
    terms = [_unit_terms(by_leg.get(legs[0])) for by_leg in vectors]
    return lambda at: np.round(
        [sum(terms[at][t] * other[t] for t in terms[at].keys() & other.keys()) for other in terms],
        6,
    ).astype(np.float64)
