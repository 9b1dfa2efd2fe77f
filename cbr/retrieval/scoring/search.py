"""The exact best k: score the cases that lose least in the scan, and then any other that could
still reach the k-th of those scores.
"""

import math
from typing import Any

import cython
import numpy as np

from cbr.core import budget
from cbr.core.arrays import Floats, Mask
from cbr.core.buffers import BOOL, FLOAT, INT, Buffer
from cbr.index.quantised_codes import BLOCK, QuantisedCodes
from cbr.index.table import Table
from cbr.retrieval.scoring.candidates import Candidates
from cbr.retrieval.scoring.cell_bounds import CellBounds
from cbr.retrieval.scoring.scan import Scan
from cbr.retrieval.scoring.top_k import Hits, TopK
from cbr.similarity.comparer import Comparer

SCAN_FROM_CELLS = 2000
"""Up to this many values, scoring them all is quicker than making the scan's tables."""
_MOST_WAITING = cython.declare(cython.Py_ssize_t, 4096)
_FEW = cython.declare(cython.Py_ssize_t, 256)  # So many come in order even with their ties.
# Far more than the rounding of a bound, and than the twelve decimals of a tie.
_SLACK = cython.declare(cython.double, 1e-9)
_NO_CAP = cython.declare(cython.int, 1 << 20)
_FEW_TO_THIN = cython.declare(cython.Py_ssize_t, 32)
# A scan is capped at so many times the usual loss, which fades by a tenth with each search.
_CAP_MARGIN = cython.declare(cython.double, 4)
_FADING = cython.declare(cython.double, 0.9)
_INF = cython.declare(cython.double, math.inf)
_spare_searches = cython.declare(list, [])


@cython.final
@cython.cclass
class _Search:
    """The room that one search needs. It is used again for the next, of whichever table."""

    scan: Scan
    candidates: Candidates
    hits: Hits
    """The cases that were among the best k, or tied with them, when they were scored."""
    comparer: Comparer | None
    quantised: QuantisedCodes | None
    feature_weight: float
    extra: Buffer | None
    _best: Buffer
    """The k best scores so far, as a heap with the least of them first."""
    _k: cython.Py_ssize_t
    _waiting: Buffer
    _waits: cython.Py_ssize_t
    _batch: cython.Py_ssize_t
    """How many rows are scored together. The first few soon tell what the others must beat."""
    _needed: Buffer
    _scores: Buffer

    def __init__(self) -> None:
        self.scan, self.hits = Scan(), Hits()
        self.candidates = Candidates()
        self._waiting = Buffer(np.zeros(_MOST_WAITING + BLOCK), INT)
        self._best, self._needed, self._scores = [
            Buffer(np.zeros(_MOST_WAITING + BLOCK), FLOAT) for _ in range(3)
        ]

    @cython.cfunc
    def run(self, k: cython.Py_ssize_t, least: float) -> cython.bint:
        """Gives up if the best cases lose as much as the scan's cap, for it then rules none out."""
        self._k = k
        self._best.reserve(k)
        for at in range(k):
            self._best.floats[at] = least
        self.hits.clear()
        self._waits = 0
        self._batch = min(2 * k + 8, _MOST_WAITING)
        # With twice k cases first, the k-th of their scores is close to the final k-th score.
        cut = self.candidates.loss_of_best(2 * k)
        bounds: CellBounds = self.scan.bounds
        at_cap = self.candidates.most_loss(1 - bounds.cap) if bounds.is_capped else _NO_CAP
        near_cap = at_cap - at_cap // 4
        if min(cut, self._most_loss()) >= near_cap:
            return False
        self._score_between(0, cut)
        if self._most_loss() >= near_cap:
            return False
        self._score_between(cut + 1, self._most_loss())
        self.hits.keep_from(self._best.floats[0])
        return True

    @cython.cfunc
    def kth_score(self) -> float:
        return self._best.floats[0]

    @cython.cfunc
    def _most_loss(self) -> cython.int:
        return self.candidates.most_loss(self._best.floats[0] - _SLACK)

    @cython.cfunc
    def _score_between(self, least: cython.int, most: cython.int) -> None:
        """Score the cases whose losses lie between two limits, as long as they have a chance."""
        most, minima = min(most, self._most_loss()), self.candidates.minima.shorts
        if least > most:
            return
        # The newest come first, for where cases drift, those are the most like the query.
        for block in range(self.scan.blocks - 1, -1, -1):
            if minima[block] > most:
                continue
            self._waits = self.scan.collect(
                self.candidates.losses, block, least, most, self._waiting.ints, self._waits
            )
            if self._waits >= self._batch:
                self._settle()
                self._batch = min(2 * self._batch, _MOST_WAITING)
                most = min(most, self._most_loss())
                if least > most:
                    return
        self._settle()

    @cython.cfunc
    def _settle(self) -> None:
        """Score the rows that wait."""
        count, self._waits = self._waits, 0
        rows, scores, needed = self._waiting.ints, self._scores.floats, self._needed.floats
        comparer, weight, extra = self.comparer, self.feature_weight, self.extra
        assert comparer is not None
        if not count:
            return
        if count >= _MOST_WAITING:
            budget.pause()
        least = self._best.floats[0] - _SLACK
        if count > _FEW_TO_THIN and least > -_INF and self.quantised is not None:
            count = self.candidates.thin_out(
                comparer, self.quantised, self.scan.bounds, rows, count, least
            )
        for at in range(count):
            needed[at] = least
            if extra is not None and weight > 0:
                needed[at] = (needed[at] - extra.floats[rows[at]]) / weight
        comparer.score(rows, count, self._needed if weight > 0 else None, scores)
        for at in range(count):
            score = weight * scores[at] + (0.0 if extra is None else extra.floats[rows[at]])
            if score >= self._best.floats[0] - _SLACK:
                self._offer(score)
                self.hits.add(rows[at], score)

    @cython.cfunc
    def _offer(self, score: float) -> None:
        heap, k = self._best.floats, self._k
        if not score > heap[0]:
            return
        at: cython.Py_ssize_t = 0
        while 2 * at + 1 < k:
            child: cython.Py_ssize_t = 2 * at + 1
            child += child + 1 < k and heap[child + 1] < heap[child]
            if heap[child] >= score:
                break
            heap[at], at = heap[child], child
        heap[at] = score


def top(
    table: Table,
    comparer: Comparer,
    k: cython.Py_ssize_t,
    mask: Mask | None,
    ties: cython.bint,
    least: float = -math.inf,
    feature_weight: float = 1,
    extra: Floats | None = None,
) -> TopK:
    """The best k that reach `least`, by `feature_weight * features + extra`.

    They come in order. With `ties`, so do all that tie for the last, unless those are many.
    """
    size: cython.Py_ssize_t = table.size
    count: cython.Py_ssize_t = min(k, size + 1)
    within = None if mask is None else Buffer(mask, BOOL)
    others = None if extra is None else Buffer(extra, FLOAT)
    assert count > 0
    assert size <= comparer.capacity()
    assert within is None or within.size == size
    assert others is None or others.size == size
    quantised: QuantisedCodes | None = None
    if feature_weight > 0 and count < size and size * len(comparer.features) > SCAN_FROM_CELLS:
        quantised = table.quantised()

    search: _Search = _spare_searches.pop() if _spare_searches else _Search()
    search.comparer, search.feature_weight, search.extra = comparer, feature_weight, others
    search.quantised = quantised
    # Where a few features have most of the weight, the others' losses are too small for the scan to
    # tell apart, unless it is capped. What recent searches needed is a good guess at the cap.
    cap = _CAP_MARGIN * comparer.usual_loss if comparer.usual_loss and others is None else 1.0
    while True:
        search.scan.run(comparer, quantised, table.has_missing, size, cap)
        search.candidates.take(search.scan, within, max(feature_weight, 0.0), others)
        if search.run(count, least):
            break
        cap = 1
    if others is None:
        loss = min(max(1 - search.kth_score(), 1e-6), 1.0)
        comparer.usual_loss = max(loss, _FADING * comparer.usual_loss)

    hits = search.hits
    kept = hits.count if ties else min(hits.count, count)
    ordered = not ties or hits.count <= _FEW
    hits.sort(kept if ordered else 0, table.ids, table.partitions)
    rows, scores = hits.rows(kept), hits.scores(kept)
    local: Any = comparer.local(rows.ints, kept) if ordered else None
    found = TopK(rows.array, scores.array, local, ordered, hits.count - kept)
    search.comparer = search.extra = search.quantised = None
    if hits.count <= _MOST_WAITING:  # Or else it would keep much memory.
        _spare_searches.append(search)
    return found
