"""The order of cases: by score to 12 decimals, then id, then identity values."""

from typing import Any

import cython
import numpy as np

from cbr.core.arrays import Floats, Mask, Rows
from cbr.core.buffers import FLOAT, INT, Buffer
from cbr.index.table import Table

if cython.compiled:
    from cython.cimports.libc.math import rint  # type: ignore[attr-defined]
else:
    rint = np.rint

TIE_SCALE = 1e12
"""Two scores tie if they round to the same whole number when multiplied by this."""
_TIE_SCALE = cython.declare(cython.double, TIE_SCALE)
_empty = np.empty


@cython.final
@cython.cclass
class TopK:
    rows: Rows
    scores: Floats
    local: Floats | None
    """The local similarities behind the scores, if they are at hand."""
    ordered: cython.bint
    left_out: cython.Py_ssize_t
    """How many more cases have the last score."""

    def __init__(
        self,
        rows: Rows,
        scores: Floats,
        local: Floats | None,
        ordered: cython.bint = False,
        left_out: cython.Py_ssize_t = 0,
    ) -> None:
        self.rows = rows
        self.scores = scores
        self.local = local
        self.ordered = ordered
        self.left_out = left_out

    def part(self, chosen: Mask | Rows) -> "TopK":
        is_mask = chosen.dtype.kind == "b"
        places = chosen.nonzero()[0] if is_mask else chosen
        local = None if self.local is None else self.local.take(places, 1)
        return TopK(self.rows[places], self.scores[places], local, self.ordered and is_mask)

    def only(self, places: Rows) -> "TopK":
        """Those of the cases, still in their order."""
        kept = np.zeros(len(self.rows), bool)
        kept[places] = True
        return self.part(kept)


@cython.final
@cython.cclass
class Hits:
    """Some scored rows, to be put in order."""

    count: cython.Py_ssize_t
    order: Buffer
    """Positions among them as they were added."""
    _rows: Buffer
    _scores: Buffer
    _units: Buffer

    def __init__(self) -> None:
        self.count = 0
        self.order, self._rows = Buffer([], INT), Buffer([], INT)
        self._scores, self._units = Buffer([], FLOAT), Buffer([], FLOAT)

    @cython.cfunc
    def clear(self) -> None:
        self.count = 0

    @cython.cfunc
    def reserve(self, count: cython.Py_ssize_t) -> None:
        self._rows.reserve(count)
        self._scores.reserve(count)
        self._units.reserve(count)
        self.order.reserve(count)

    @cython.cfunc
    def add(self, row: cython.Py_ssize_t, score: float) -> None:
        at = self.count
        if at >= self.order.size:
            self.reserve(2 * at + 64)
        self._rows.ints[at], self._scores.floats[at] = row, score
        self._units.floats[at] = rint(score * _TIE_SCALE)
        self.order.ints[at] = at
        self.count += 1

    @cython.cfunc
    def keep_from(self, least: float) -> None:
        """Forget those below a score. None may be added after this."""
        units: float = rint(least * _TIE_SCALE)
        count, self.count = self.count, 0
        for at in range(count):
            if self._units.floats[at] >= units:
                self.order.ints[self.count] = at
                self.count += 1

    @cython.cfunc
    def _behind(
        self,
        one: cython.Py_ssize_t,
        other: cython.Py_ssize_t,
        ids: list[Any],
        partitions: list[Any],
    ) -> cython.bint:
        if self._units.floats[one] != self._units.floats[other]:
            return self._units.floats[one] < self._units.floats[other]
        one, other = self._rows.ints[one], self._rows.ints[other]
        if partitions[one] is partitions[other]:
            return bool(ids[one] > ids[other])
        return (ids[one], partitions[one]) > (ids[other], partitions[other])

    @cython.cfunc
    def _sink(
        self, at: cython.Py_ssize_t, count: cython.Py_ssize_t, ids: list[Any], partitions: list[Any]
    ) -> None:
        """Mend a heap that has the last in order on top."""
        heap = self.order.ints
        while 2 * at + 1 < count:
            child: cython.Py_ssize_t = 2 * at + 1
            child += child + 1 < count and self._behind(
                heap[child + 1], heap[child], ids, partitions
            )
            if not self._behind(heap[child], heap[at], ids, partitions):
                return
            heap[at], heap[child], at = heap[child], heap[at], child

    @cython.cfunc
    def sort(self, first: cython.Py_ssize_t, ids: list[Any], partitions: list[Any]) -> None:
        """Bring the `first` best to the front of `order`."""
        heap = self.order.ints
        for at in range(first // 2 - 1, -1, -1):
            self._sink(at, first, ids, partitions)
        for at in range(first, self.count if first else 0):
            if self._behind(heap[0], heap[at], ids, partitions):
                heap[0], heap[at] = heap[at], heap[0]
                self._sink(0, first, ids, partitions)
        for at in range(first - 1, 0, -1):
            heap[0], heap[at] = heap[at], heap[0]
            self._sink(0, at, ids, partitions)

    @cython.cfunc
    def rows(self, count: cython.Py_ssize_t) -> Buffer:
        rows = Buffer(_empty(count, INT), INT)
        for at in range(count):
            rows.ints[at] = self._rows.ints[self.order.ints[at]]
        return rows

    @cython.cfunc
    def scores(self, count: cython.Py_ssize_t) -> Buffer:
        scores = Buffer(_empty(count), FLOAT)
        for at in range(count):
            scores.floats[at] = self._scores.floats[self.order.ints[at]]
        return scores


def ordered(table: Table, rows: Rows, scores: Floats, k: cython.Py_ssize_t) -> Rows:
    """The positions of the best k, best first."""
    hits, listed, scored = Hits(), Buffer(rows, INT), Buffer(scores, FLOAT)
    assert listed.size == scored.size
    hits.reserve(listed.size)
    for at in range(listed.size):
        hits.add(listed.ints[at], scored.floats[at])
    count = min(k, hits.count)
    hits.sort(count, table.ids, table.partitions)
    return hits.order.array[:count]


def rounded(scores: Floats) -> Floats:
    """Scores in units of the twelfth decimal."""
    return np.rint(scores * _TIE_SCALE)


def with_ties(scores: Floats, k: cython.Py_ssize_t) -> Rows:
    """The positions of the best k, and of all that tie with the last of them."""
    if len(scores) <= k:
        return np.arange(len(scores))
    units = rounded(scores)
    return np.flatnonzero(units >= np.partition(units, -k)[-k])


def tied(top: TopK, others: list[TopK]) -> int:
    """How many cases share the last of the scores, or 0 if none of them was left out.

    `others` are the tops of the pages that this one was taken from, if there were any.
    """
    if not len(top.scores):
        return 0
    units = rounded(top.scores).tolist()
    more = top.left_out
    for other in others:
        if other.left_out and rounded(other.scores)[-1] == units[-1]:
            more += other.left_out
    return more + units.count(units[-1]) if more else 0
