"""A cross-encoder's reading of the leading cases, each beside the query's text."""

from collections.abc import Iterable

import attrs

from cbr.core import budget
from cbr.core.backend import CROSS_ENCODER, Key
from cbr.query.query import Query
from cbr.retrieval.scoring import top_k
from cbr.retrieval.scoring.scorer import Scorer
from cbr.storage.encoders import Encoders

_STEPS_A_CASE = 5_000_000


def without(query: Query) -> Query:
    """The query without the cross-encoder's signal."""
    rest = {name: weight for name, weight in query.ranking.rerank.items() if name != CROSS_ENCODER}
    return attrs.evolve(query, ranking=attrs.evolve(query.ranking, rerank=rest))


def first_stage(query: Query) -> Query:
    """The query that picks the cases to read. `min_score` applies to the final score only."""
    return attrs.evolve(query, ranking=attrs.evolve(without(query).ranking, min_score=None))


def judge(
    encoders: Encoders, query: Query, first: Iterable[Scorer]
) -> tuple[dict[Key, float], bool]:
    """The scores of the first stage's best `rerank_depth`, and whether those are all it had."""
    depth, search = query.ranking.rerank_depth, query.schema.search
    if limit := budget.current():
        limit.need(_STEPS_A_CASE * depth * limit.calls)
    best: list[tuple[float, str, Key, str]] = []
    for scorer in first:
        table = scorer.table
        top = scorer.top(depth + 1)
        for row, units in zip(top.rows.tolist(), top_k.rounded(top.scores).tolist(), strict=True):
            best.append((-units, table.ids[row], table.key(row), search.text(table.case(row))))
        best = sorted(best)[: depth + 1]
    texts = {key: text for _, _, key, text in best[:depth] if text}
    pairs = [(query.text or "", text) for text in texts.values()]
    scores = encoders.cross(search.cross_encoder or {}, pairs)
    return dict(zip(texts, scores, strict=True)), len(best) <= depth
