"""How unusual a query is: the share of cases that lie nearer to another than it does to any.

The probes stand for them all. A table remembers each probe's nearest case, and mends that after
a write.
"""

from collections.abc import Callable, Hashable, Iterator
from typing import Any, Literal, Protocol

import numpy as np

from cbr.core import compiled
from cbr.core.arrays import Floats, Rows
from cbr.index import sampling
from cbr.index.cache import Stream, View
from cbr.index.table import DRAW, SERIAL, Table
from cbr.query.parser import Parser
from cbr.query.query import Query, Shape
from cbr.retrieval.retrieve import Engine
from cbr.retrieval.scoring import compiled_search, pairwise
from cbr.retrieval.scoring.scorer import SCAN_FROM_CELLS, Scorer
from cbr.schema.ranking import Ranking

_SHAPES = 16
_FEW_FRESH, _FEW_COSTLY = 32, 200


class Gauge(Protocol):
    """How similar a view's cases are to each other, on the scale that one query is measured on."""

    tolerance: float
    """Similarities that lie closer than this are the same."""

    def is_small(self, table: Table) -> bool:
        """Whether `scores` with every case is quicker than `nearest`."""

    def scores(self, table: Table, asking: Rows, stored: Rows) -> Floats:
        """A row for each case that asks."""

    def nearest(self, table: Table, rows: Rows) -> Iterator[tuple[float, int]]:
        """For each, the best similarity with another case, and that case's row."""

    def reference(self) -> Floats:
        """Each probe's similarity with the nearest other case."""

    def typical_distance(self) -> float:
        """The mean of 1 less the similarity, between any two cases."""


def as_queries(parser: Parser, shape: Shape, table: Table, rows: Rows) -> Iterator[Query]:
    """Each case as a query of those of the shape's features that it has."""
    names = [each.name for each in shape.features]
    ranking = Ranking(weights=dict(zip(names, shape.weights[:, 0].tolist(), strict=True)))
    columns = [table.columns[at] for at in shape.columns.tolist()]
    labels = [each.vocabulary.values if each.reader.coded else None for each in columns]
    for entries in pairwise.entries(table, shape, rows).T.tolist():
        given = {
            name: entry if known is None else known[int(entry)]
            for name, known, entry in zip(names, labels, entries, strict=True)
            if entry == entry
        }
        own = shape if len(given) == len(names) else parser.shape(tuple(given), ranking)
        asked = [given[each.name] for each in own.features]
        yield Query(table.schema, ranking, (), own, asked, False, given, [])


def nearest_other(scorer: Scorer, own: int | None) -> tuple[float, int]:
    """The best score and its row, among the cases but for `own`."""
    top = scorer.top(2)
    others = (x for x in zip(top.scores.tolist(), top.rows.tolist(), strict=True) if x[1] != own)
    return next(others, (0.0, 0))


class _Reference:
    """For one shape of query, each probe's best score, and the row that has it."""

    def __init__(self) -> None:
        self.version = (-1, -1)
        self.scores = np.zeros(0)
        self.rows = np.zeros((2, 0), np.intp)
        """The probes in order, and the nearest case of each."""
        self.serials = np.zeros((2, 0))
        self.texts: Any = None
        """The probes' vectors, if the query has text."""
        self._against: Callable[[Floats], Floats] | Literal[False] | None = None
        self._last_draw = np.inf

    def extend(self, engine: Engine, table: Table, shape: Shape) -> bool:
        """Mend it, if all that has happened is one more case, and that is no probe."""
        (writes, row), facts = self.version, table.facts
        if table.version != (writes + 1, row + 1) or len(self.scores) < sampling.PROBES:
            return False
        if not (draw := sampling.draw(table, row)) > self._last_draw:
            return False
        facts[DRAW, row] = draw
        if self._against is None and not table.gaps:
            self._against = compiled_search.against(table, shape, self.rows[0]) or False
        if self._against and not table.gaps:
            found = self._against(table.values[:, row])
        else:
            found = pairwise.scores(table, shape, self.rows[0], np.array([row]), engine.functions)[
                :, 0
            ]
        if len(better := (found > self.scores).nonzero()[0]):
            self.scores[better], self.rows[1, better] = found[better], row
            self.serials[1, better] = facts[SERIAL, row]
        self.version = table.version
        return True

    def renew(self, gauge: Gauge, table: Table) -> None:
        serials, asking = table.facts[SERIAL], table.derived(sampling.probes)
        fresh = (serials[: table.size] >= self.version[0]).nonzero()[0]
        best, nearest = np.full(len(asking), -1.0), asking.copy()
        stale = np.arange(len(asking))
        if len(fresh) <= _FEW_FRESH and len(self.scores):
            # What is known of a probe holds if it and its nearest case are still in their rows.
            before = np.minimum(self.rows[0].searchsorted(asking), len(self.scores) - 1)
            rows = self.rows.take(before, 1)
            holds = (rows < table.size) & (serials[rows] == self.serials.take(before, 1))
            known = holds[0] & holds[1] & (rows[0] == asking)
            best, nearest = np.where(known, self.scores[before], -1.0), rows[1]
            stale = (~known).nonzero()[0]
            _improve(gauge, table, asking, fresh, best, nearest)
        if gauge.is_small(table):
            found, rows = np.full(len(stale), -1.0), asking[stale]
            _improve(gauge, table, asking[stale], np.arange(table.size), found, rows)
            best[stale], nearest[stale] = found, rows
        elif len(stale):
            for at, pair in zip(stale.tolist(), gauge.nearest(table, asking[stale]), strict=True):
                best[at], nearest[at] = pair
        self.scores, self.rows = best, np.array([asking, nearest])
        self.serials, self.version = serials[self.rows], table.version
        self._against = None
        self._last_draw = table.facts[DRAW].take(asking).max(initial=0)


def _improve(
    gauge: Gauge, table: Table, asking: Rows, stored: Rows, best: Floats, nearest: Rows
) -> None:
    if len(asking) and len(stored):
        scores = gauge.scores(table, asking, stored)
        scores[asking[:, None] == stored] = -1
        better = (top := scores.max(1)) > best
        best[better], nearest[better] = top[better], stored[scores.argmax(1)[better]]


def remembered(table: Table, name: Hashable) -> _Reference:
    held: _Reference = table.references.pop(name, None) or _Reference()
    if len(table.references) >= _SHAPES:
        del table.references[next(iter(table.references))]
    table.references[name] = held
    return held


def streamed(view: Stream, held: Table, scorers: Callable[[Table], Iterator[Scorer]]) -> Floats:
    """Each held probe's best score with another case. `scorers` gives a page's, probe by probe."""
    best = np.zeros(held.size)
    for page in view:
        for row, scorer in enumerate(scorers(page)):
            best[row] = max(best[row], nearest_other(scorer, page.row(held.key(row)))[0])
    return best


def few(view: View) -> tuple[Table, Rows]:
    """A table, and some of the probes in it."""
    table, rows = sampling.sample(view)
    return table, rows[np.argsort(sampling.draws(table)[rows])[:48]]


class FeatureGauge:
    tolerance = 1.5e-12

    def __init__(self, engine: Engine, view: View, shape: Shape) -> None:
        self._engine, self._view, self._shape = engine, view, shape

    def is_small(self, table: Table) -> bool:
        shape = self._shape
        searched = compiled.in_use and compiled_search.of(
            table, shape
        )  # One search is then very quick.
        cells = table.size * len(shape.features) <= SCAN_FROM_CELLS * (0.3 if searched else 2)
        return cells and (table.size <= _FEW_COSTLY or not shape.costly)

    def scores(self, table: Table, asking: Rows, stored: Rows) -> Floats:
        return pairwise.scores(table, self._shape, asking, stored, self._engine.functions)

    def nearest(self, table: Table, rows: Rows) -> Iterator[tuple[float, int]]:
        queries = as_queries(self._engine.parser, self._shape, table, rows)
        for row, query in zip(rows.tolist(), queries, strict=True):
            yield nearest_other(Scorer(query, table, self._engine.functions), row)

    def _streamed(self, view: Stream) -> Floats:
        held, rows = sampling.sample(view)
        queries = list(as_queries(self._engine.parser, self._shape, held, rows))
        functions = self._engine.functions
        return streamed(view, held, lambda page: (Scorer(x, page, functions) for x in queries))

    def reference(self) -> Floats:
        if not isinstance(view := self._view, Table):
            return self._streamed(view)
        held = remembered(view, self._shape)
        if held.version != view.version and not held.extend(self._engine, view, self._shape):
            held.renew(self, view)
        return held.scores

    def typical_distance(self) -> float:
        table, rows = few(self._view)
        total = pairwise.distances(table, self._shape, rows, self._engine.functions).sum()
        return float(total) / max(1, len(rows) * (len(rows) - 1))


def of(gauge: Gauge, best: float) -> float:
    """`best` is the query's best similarity."""
    if best > 1 - gauge.tolerance:
        return 0.0
    scores = gauge.reference()
    if best <= 0 or len(scores) < 2:  # With nothing to compare, only a twin is familiar.
        return 1.0
    return int(np.count_nonzero(scores > best + gauge.tolerance)) / len(scores)
