"""One query's novelty."""

import msgspec
import numpy as np

from cbr.engine import Engine
from cbr.index import cache
from cbr.index.table import Table
from cbr.query.query import Query
from cbr.retrieval.retrieve import build_scorer, load
from cbr.retrieval.scoring import absolute, custom_measures
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.trace import Trace
from cbr.reuse.kriging import fitting
from cbr.reuse.novelty import past
from cbr.reuse.novelty.features import FeatureSimilarity
from cbr.reuse.novelty.reference import CaseSimilarity
from cbr.reuse.task import Task

UNPRECEDENTED = 0.99
"""From this novelty, no case is close enough to rely on."""
REMOTE_FROM = 0.9
OUTLYING = 0.01  # The share of cases that may lie farther out than a query that is not remote.


class Novelty(msgspec.Struct, frozen=True, eq=False):
    value: float | None
    """None if the query has nothing to measure it on."""
    best: float = 1.0
    """The query's best similarity."""
    cases: CaseSimilarity | None = None

    def remoteness(self) -> float:
        """How far the query lies beyond nearly every case, in distances between two cases."""
        if self.cases is None or (self.value or 0) <= REMOTE_FROM:
            return 0.0
        usual = self.cases.reference()
        outlying = float(np.quantile(usual, OUTLYING)) if len(usual) > 1 else 1.0
        excess = outlying - self.best
        if excess <= self.cases.tolerance:
            return 0.0
        return excess / (self.cases.typical_distance() or excess)


def of_query(engine: Engine, query: Query, trace: Trace) -> float | None:
    """The novelty alone. Of each page of a stream, it needs only the most similar case."""
    view = load(engine, query, trace)
    scorer = build_scorer(engine, query, view, trace, lambda page: absolute.of(page).top(1).rows)
    return _measured(engine, query, view, scorer).value


def assess(engine: Engine, task: Task, scorer: Scorer) -> Novelty:
    query = task.query
    if query.empty and not query.given and not (scorer.text and scorer.blend):
        return Novelty(0.0 if task.summary.count else 1.0)
    return _measured(engine, query, task.view, scorer)


def _measured(engine: Engine, query: Query, asked_of: cache.View, scorer: Scorer) -> Novelty:
    view = cache.whole(asked_of)
    if isinstance(view, Table):
        custom_measures.notice_changes(view, engine.functions)
    cases: CaseSimilarity
    if scorer.text and scorer.blend:
        from cbr.reuse.novelty.text import TextSimilarity

        cases = TextSimilarity(engine, view, query, scorer.text, scorer.blend)
    elif query.asked and query.as_of is not None:
        cases = past.similarity(engine, asked_of, query.feature_set)
    elif query.asked:
        cases = FeatureSimilarity(engine, view, query.feature_set)
    else:
        return Novelty(None)
    score_is_similarity = fitting.obstacle(query) is None
    best = scorer.best() if score_is_similarity else absolute.best(scorer)
    return Novelty(_share_nearer(cases, best), best, cases)


def _share_nearer(cases: CaseSimilarity, best: float) -> float:
    if best > 1 - cases.tolerance:
        return 0.0
    scores = cases.reference()
    if best <= 0 or len(scores) < 2:  # With nothing to compare, only an equal case is familiar.
        return 1.0
    return int(np.count_nonzero(scores > best + cases.tolerance)) / len(scores)
