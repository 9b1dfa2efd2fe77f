"""The exact top k of one table.

A score is `feature_weight * F + extra`, where F is the features' weighted mean, and `extra` holds
the text and the signals.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import cython
import numpy as np

from cbr.core.arrays import Floats, Mask, Rows
from cbr.index.table import Table
from cbr.query import where
from cbr.query.query import FeatureSet, Query
from cbr.retrieval.scoring import comparers, search, signals
from cbr.retrieval.scoring.top_k import TopK
from cbr.retrieval.text.scores import TextScores
from cbr.similarity.comparer import Comparer
from cbr.similarity.measure import Function

_ANY_SCORE = cython.declare(cython.double, -math.inf)


@cython.final
@cython.cclass
class Scorer:
    query: Query
    table: Table
    functions: Mapping[str, Function]
    text: TextScores | None
    comparer: Comparer
    allowed: Mask | None
    """The cases that pass `where`, or None for all."""
    eligible: Mask | None
    """The allowed cases that may be returned."""
    signals: Sequence[tuple[str, float, Floats]]
    relevance: float
    feature_weight: float
    text_weight: float
    blend: float
    _asked: list[Any]
    _least_score: float
    _best: Any
    _extra: Floats | None
    """For each case, the part of its score that comes from text and signals."""
    _pending: Mask | None
    """The cases whose text score is not yet known."""

    def __init__(
        self,
        query: Query,
        table: Table,
        functions: Mapping[str, Function],
        text: TextScores | None = None,
        now: float = 0.0,
    ) -> None:
        self.query = query
        self.table = table
        self.functions = functions
        self.text = text
        self.comparer = comparers.of(table, query.feature_set, functions)
        self._asked = query.asked.copy()  # The comparer knows a query by its list.
        self.allowed = self.eligible = self._best = self._extra = self._pending = None
        self.signals = ()
        self.relevance = self.feature_weight = 1
        self.text_weight = self.blend = 0
        ranking = query.ranking
        self._least_score = _ANY_SCORE if ranking.min_score is None else ranking.min_score
        if query.where:
            self.allowed = self.eligible = where.allowed(query.where, table)
        if text is not None or ranking.rerank or not query.asked:
            self._blend(now)
            return
        if ranking.min_similarity is not None:  # Here the score is the similarity.
            self._least_score = max(ranking.minimums.values())

    def _blend(self, now: float) -> None:
        """Share the score among the features, the text and the signals."""
        query, table, text = self.query, self.table, self.text
        if query.ranking.rerank:
            shares = signals.shares(query.ranking.rerank)
            self.relevance = shares.pop(signals.RELEVANCE, 0.0)
            inputs = signals.Inputs(table, query.ranking, now, text)
            self.signals = [
                (name, share, signals.SIGNALS[name](inputs)) for name, share in shares.items()
            ]
        blend = 0.0
        if text is not None:
            blend = query.ranking.vector_weight if query.asked else 1.0
        self.blend = blend
        self.feature_weight = self.relevance * (1 - blend) if query.asked else 0.0
        self.text_weight = self.relevance * blend
        if text or self.signals or query.empty:
            self._sum_extra()

    def under(self, feature_set: FeatureSet, allowed: Mask | None) -> "Scorer":
        """A scorer of these cases under other weights, with no least score."""
        query = self.query
        plain = Query(
            query.schema,
            query.ranking,
            query.scope,
            feature_set,
            query.asked,
            False,
            query.given,
            [],
        )
        other = Scorer(plain, self.table, self.functions)
        other.allowed = other.eligible = allowed
        other._least_score = _ANY_SCORE
        return other

    def keep_to(self, rows: Mask) -> None:
        """Leave the other cases out of every top."""
        self.allowed = self.eligible = rows

    def _sum_extra(self) -> None:
        """Sum the text and the signals. A text score that is not yet known counts at its best."""
        extra = np.full(self.table.size, self.relevance if self.query.empty else 0.0)
        if self.text:
            totals, found, self._pending = self.text.over(self.table)
            if self._pending is not None and self.text_weight > 0:
                totals[self._pending] += self.text.upper_bound
            extra += self.text_weight * totals
            if not self.query.asked:
                found = found if self._pending is None else found | self._pending
                self.eligible = found if self.allowed is None else found & self.allowed
        for _, weight, signal in self.signals:
            extra += weight * signal
        self._extra = extra

    def similarities(self, rows: Rows) -> Floats:
        """The local similarities: a row for each feature, and a column for each case."""
        self.comparer.ask(self._asked)
        return self.comparer.similarities(rows)

    def score(self, rows: Rows) -> TopK:
        self.comparer.ask(self._asked)
        scores = self.feature_weight * self.comparer.scores(rows)
        return TopK(rows, scores if self._extra is None else scores + self._extra[rows], None)

    @cython.cfunc
    def _search(self, k: Any, within: Any, ties: cython.bint, least: float) -> TopK:
        if self.eligible is not None:
            within = self.eligible if within is None else self.eligible & within
        self.comparer.ask(self._asked)
        return search.top(
            self.table, self.comparer, k, within, ties, least, self.feature_weight, self._extra
        )

    def top(
        self,
        k: cython.Py_ssize_t,
        within: Mask | None = None,
        *,
        ties: cython.bint = False,
        least: float = -math.inf,
    ) -> TopK:
        """The best k that reach `least`. With `ties`, also all that tie for the last."""
        if least < self._least_score:
            least = self._least_score
        top = self._search(k, within, ties, least)
        if self._pending is not None:
            return self._settled(top, k, within, ties, least)
        if within is None and top.ordered and len(top.rows):
            self._best = top.scores.item(0)
        return top

    def _settled(self, top: TopK, k: int, within: Mask | None, ties: bool, least: float) -> TopK:
        """Search again, until no case of the top has a text score that is not yet known."""
        more = 2 * k + 16
        while self._pending is not None and self._pending[top.rows].any():
            self.settle(np.union1d(top.rows, self._search(more, within, False, least).rows))
            more *= 8
            top = self._search(k, within, ties, least)
        if self._pending is None or not top.left_out:
            return top
        known = ~self._pending if within is None else within & ~self._pending
        return self._search(k, known, ties, least)  # The others only may tie.

    def best(self) -> float:
        """The best score of any case that passes `where`, even if it is below `min_score`."""
        if self._best is None:
            self._best = float(self._search(1, None, False, _ANY_SCORE).scores.max(initial=0))
        best: float = self._best
        return best

    def settle(self, rows: Rows) -> None:
        """Ask the backend for the text scores of rows that its best hits left out."""
        if self.text and self._pending is not None:
            self.text.settle([self.table.key(row) for row in rows[self._pending[rows]].tolist()])
            self._sum_extra()
