"""The exact top k of one table.

A score is `feature_weight * F + extra`, where `extra` holds the text and the signals. The scan
bounds F for every case, and only those whose bound can reach the top k are scored in full.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbr.core import compiled
from cbr.core.arrays import Costs, Floats, Mask, Rows
from cbr.core.lazy import lazy
from cbr.index.table import Table
from cbr.query import where
from cbr.query.query import Query
from cbr.retrieval.scoring import (
    branch_and_bound,
    compiled_search,
    first_pass,
    scan,
    signals,
    top_k,
)
from cbr.retrieval.scoring.local_similarity import LocalScorer
from cbr.retrieval.scoring.scan import UNITS
from cbr.retrieval.text.scores import TextScores
from cbr.similarity.abilities import Precision
from cbr.similarity.aggregation import contributions
from cbr.similarity.measure import Function

SCAN_FROM_CELLS = 12_000
"""Up to this many values, scoring them all is quicker than a first pass."""
_COSTLY_CELLS = 100  # How many plain values one of a costly measure counts for.
_CHUNK_CELLS = 1 << 16
_array = np.ndarray  # Saves looking up an attribute for each query.
_ROW = np.dtype(np.intp)
_FLOAT = np.dtype(np.float64)


class TopK(NamedTuple):
    rows: Rows
    scores: Floats
    local: Floats | None
    """The local similarities behind the scores, if they are still at hand."""
    ordered: bool = False

    def part(self, chosen: Mask | Rows) -> "TopK":
        local = None if self.local is None else self.local[:, chosen]
        ordered = self.ordered and chosen.dtype == bool
        return TopK(self.rows[chosen], self.scores[chosen], local, ordered)


class Scorer:
    # The defaults suit a query of features alone, which then spends no time on setting them.
    allowed: Mask | None = None
    """The cases that pass `where`, or None for all."""
    eligible: Mask | None = None
    """The allowed cases that may be returned."""
    signals: Sequence[tuple[str, float, Floats]] = ()
    relevance = feature_weight = 1.0
    text_weight = blend = 0.0
    cut = 0.0, 0
    """Of the latest ordered top k: its last score, and how many cases with that were left out."""
    _best: float | None = None
    _extra: Floats | None = None
    """For each case, the part of its score that comes from text and signals."""
    _pending: Mask | None = None
    """The cases whose text score is not yet known."""
    _compiled: compiled_search.CompiledSearch | None = None
    _asked: list[Any] | None = None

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
        self._least_score = query.ranking.min_score
        if query.where:
            self.allowed = self.eligible = where.allowed(query.where, table)
        if text is not None or query.ranking.rerank or not query.asked:
            self._blend(now)
            return
        if query.ranking.min_similarity is not None:  # Here the score is the similarity.
            self._least_score = max(query.ranking.minimums.values())
        if compiled.in_use and not query.spans:
            self._compiled = compiled_search.of(table, query.feature_set)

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

    @lazy
    def local(self) -> LocalScorer:
        return LocalScorer(self.query, self.table, self.functions)

    @lazy
    def _losses(self) -> Costs:
        return first_pass.losses(self.local)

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

    def score(self, rows: Rows | None, precision: Precision = Precision.EXACT) -> TopK:
        """Score the rows, or all for None. Short of exact precision, these are upper bounds."""
        chosen = np.arange(self.table.size) if rows is None else rows
        step = max(64, _CHUNK_CELLS // max(1, len(self.query.asked)))
        if len(chosen) > step:
            parts = [
                self.score(chosen[at : at + step], precision).scores
                for at in range(0, len(chosen), step)
            ]
            return TopK(chosen, np.concatenate(parts), None)
        local = self.local.similarities(rows, precision)
        if len(local):
            feature_set = self.query.feature_set
            missing = feature_set.missing if self.table.has_missing else None
            scores = contributions(local, feature_set.weights, missing).mean
        else:
            scores = np.zeros(len(chosen))
        if self.feature_weight != 1:
            scores *= self.feature_weight
        return TopK(chosen, scores if self._extra is None else scores + self._extra[chosen], local)

    def _shortfall(self) -> tuple[NDArray[Any], float]:
        """An array and a peak, such that no score is above the peak less its entry.

        Both count in the scan's units.
        """
        if not self.feature_weight:
            scores = np.zeros(self.table.size) if self._extra is None else self._extra
            return -UNITS * scores, 1e-4
        losses = self._losses
        peak = UNITS * self.feature_weight + 1e-4
        if self._extra is None and self.feature_weight == 1:
            return losses, peak
        extra = 0 if self._extra is None else UNITS * self._extra
        return self.feature_weight * losses.astype(np.float64) - extra, peak

    def _mask(self, within: Mask | None) -> Mask | None:
        if within is None or self.eligible is None:
            return self.eligible if within is None else within
        return self.eligible & within

    def _contenders(self, k: int, within: Mask | None) -> TopK:
        """Scored rows that include the best k and all their ties."""
        mask = self._mask(within)
        rows = None if mask is None else mask.nonzero()[0]
        count = self.table.size if rows is None else len(rows)
        seeds = 4 * k + 64  # How many cases are scored first, to learn what the top k must beat.
        costly = self.query.feature_set.costly and self.feature_weight
        cells = count * max(_COSTLY_CELLS if costly else 4, len(self.query.asked))
        few = cells <= SCAN_FROM_CELLS or count <= seeds
        if few or self.feature_weight < 0:
            return self.score(rows)
        shortfall, peak = self._shortfall()
        if rows is not None:
            shortfall = shortfall.take(rows)
        if costly:
            upper_bounds = (peak - shortfall.astype(np.float64)) / UNITS
            rows = np.arange(count) if rows is None else rows
            rows, scores = branch_and_bound.contenders(
                rows, upper_bounds, k, lambda batch, precision: self.score(batch, precision).scores
            )
            return TopK(rows, scores, None)
        cut, near = scan.least(shortfall, seeds)
        top = self.score(near if rows is None else rows[near])
        needed = peak - UNITS * top_k.kth_largest(top.scores, k)
        if shortfall.dtype == np.uint16:
            # A float would have NumPy convert the whole array.
            needed = int(min(65_535, needed))
        if needed > cut:
            wider = (shortfall <= needed).nonzero()[0]
            if len(wider) > len(near):
                top = self.score(wider if rows is None else rows[wider])
        return top

    def _pick(self, k: int, within: Mask | None, ties: bool) -> TopK:
        rows, scores, local, _ = self._contenders(k, within)
        chosen = top_k.with_ties(scores, k) if ties else top_k.ordered(self.table, rows, scores, k)
        if within is None:
            self._best = float(scores.max(initial=0)) if ties else None
        if (least := self._least_score) is not None:
            chosen = chosen[top_k.rounded(scores[chosen]) >= np.rint(least * 1e12)]
        if not ties and len(chosen) == k < len(rows):
            units = top_k.rounded(scores)
            left_out = units == units[chosen[-1]]
            if self._pending is not None:
                left_out &= ~self._pending[rows]
            left_out[chosen] = False
            self.cut = float(scores[chosen[-1]]), int(np.count_nonzero(left_out))
        local = None if local is None else local.take(chosen, 1)
        return TopK(rows[chosen], scores[chosen], local, not ties)

    def _pick_compiled(
        self, prepared: compiled_search.CompiledSearch, k: int, within: Mask | None, ties: bool
    ) -> TopK:
        mask = self._mask(within)
        ahead = self.query.ahead
        if (
            ahead is not None
            and mask is None
            and ahead.search is prepared
            and ahead.table_version == self.table.version
            and ahead.k == k
            and ahead.ties == ties
        ):
            rows, scores, local, left_out = ahead.answer
        else:
            self._asked = self._asked or prepared.asked(self.query, self.functions)
            rows, scores, local, left_out = prepared.search.top(self._asked, k, mask, ties)
        count = len(scores) // 8  # The search answers in bytes.
        top = TopK(
            _array(count, _ROW, rows),
            _array(count, _FLOAT, scores),
            None if local is None else _array((len(self.query.asked), count), _FLOAT, local),
            local is not None,
        )
        if within is None and count:
            self._best = top.scores.item(0) if top.ordered else float(top.scores.max())
        self.cut = (top.scores.item(-1), left_out) if left_out else (0.0, 0)
        if (least := self._least_score) is not None:
            top = top.part(top_k.rounded(top.scores) >= np.rint(least * 1e12))
            if len(top.rows) != count:
                self.cut = 0.0, 0
        return top

    def top(self, k: int, within: Mask | None = None, *, ties: bool = False) -> TopK:
        """The best k in order; or with `ties`, unordered and with all that tie for the last."""
        if self._compiled:
            return self._pick_compiled(self._compiled, k, within, ties)
        more = 2 * k + 16
        with np.errstate(all="ignore"):
            while True:
                self.cut = 0.0, 0
                top = self._pick(k, within, ties)
                if not self.text or self._pending is None or not self._pending[top.rows].any():
                    return top
                rows = np.union1d(top.rows, self._pick(more, within, ties=False).rows)
                self.settle(rows)
                more *= 8

    def best(self) -> float:
        """The best score of any case that passes `where`, even if it is below `min_score`."""
        if self._best is None and self._compiled:
            self.top(1)
        if self._best is None:
            with np.errstate(all="ignore"):
                self._best = float(self._contenders(1, None).scores.max(initial=0))
        return self._best

    def settle(self, rows: Rows) -> None:
        """Ask the backend for the text scores of rows that its best hits left out."""
        if self.text and self._pending is not None:
            self.text.settle([self.table.key(row) for row in rows[self._pending[rows]].tolist()])
            self._sum_extra()
