"""What a query's novelty is measured against: how near each sampled case lies to another.

A table remembers the nearest case of each, and mends that after a write.
"""

import math
from collections.abc import Callable, Hashable, Iterator
from typing import Any, Protocol

import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.index import sampling
from cbr.index.cache import Stream, View
from cbr.index.table import DRAW, SERIAL, Table
from cbr.query.parser import Parser
from cbr.query.query import FeatureSet, Query
from cbr.retrieval.scoring.scorer import Scorer
from cbr.schema.ranking import Ranking

_FEATURE_SETS = 16
_FEW_FRESH = 32
FEW = 48


class CaseSimilarity(Protocol):
    """How similar a view's cases are to each other, on the scale that one query is measured on."""

    tolerance: float
    """Similarities that lie closer than this are the same."""

    def is_small(self, table: Table) -> bool:
        """Whether `scores` with every case is quicker than `nearest`."""

    def scores(self, table: Table, asking: Rows, stored: Rows, to_beat: Floats) -> Floats:
        """A row for each asking case. A score below its entry of `to_beat` may come out lower."""

    def nearest(self, table: Table, rows: Rows) -> Iterator[tuple[float, int]]:
        """For each, the best similarity with another case, and that case's row."""

    def reference(self) -> Floats:
        """Each sampled case's similarity with the nearest other case."""

    def typical_distance(self) -> float:
        """The mean of 1 less the similarity, between any two cases."""


def entries_of(table: Table, feature_set: FeatureSet, rows: Rows) -> Floats:
    """The cases' stored entries, with a row for each feature of the set."""
    return table.values.take(rows, 1).take(feature_set.columns, 0)


def as_queries(
    parser: Parser, feature_set: FeatureSet, table: Table, rows: Rows
) -> Iterator[Query]:
    """Each case as a query of those features of the set that it has."""
    names = [each.name for each in feature_set.features]
    ranking = Ranking(weights=dict(zip(names, feature_set.weights.tolist(), strict=True)))
    columns = [table.columns[at] for at in feature_set.columns.tolist()]
    labels = [each.vocabulary.values if each.reader.coded else None for each in columns]
    for entries in entries_of(table, feature_set, rows).T.tolist():
        given = {
            name: entry if known is None else known[int(entry)]
            for name, known, entry in zip(names, labels, entries, strict=True)
            if not math.isnan(entry)
        }
        own = feature_set if len(given) == len(names) else parser.feature_set(tuple(given), ranking)
        asked = [given[each.name] for each in own.features]
        yield Query(table.schema, ranking, (), own, asked, spans=False, given=given, ignored=[])


def nearest_other(scorer: Scorer, own: int | None) -> tuple[float, int]:
    """The best score and its row, among the cases but for `own`."""
    top = scorer.top(2)
    others = (x for x in zip(top.scores.tolist(), top.rows.tolist(), strict=True) if x[1] != own)
    return next(others, (0.0, 0))


class _Reference:
    """For one feature set, each sampled case's best score, and the row that has it."""

    def __init__(self) -> None:
        self.version = (-1, -1)
        self.scores = np.zeros(0)
        self.rows = np.zeros((2, 0), np.intp)
        """The sampled cases in order, and the nearest case of each."""
        self.serials = np.zeros((2, 0))
        self.texts: Any = None
        """The sampled cases' vectors, if the query has text."""
        self._last_draw = np.inf

    def extend(self, cases: CaseSimilarity, table: Table) -> bool:
        """Mend it, if all that has happened is one more case, which is not in the sample."""
        writes, row = self.version
        facts = table.facts
        if table.version != (writes + 1, row + 1) or len(self.scores) < sampling.SAMPLE_SIZE:
            return False
        draw = sampling.draw(table, row)
        if not draw > self._last_draw:
            return False
        facts[DRAW, row] = draw
        found = cases.scores(table, self.rows[0], np.array([row]), self.scores)[:, 0]
        better = (found > self.scores).nonzero()[0]
        if len(better):
            self.scores[better], self.rows[1, better] = found[better], row
            self.serials[1, better] = facts[SERIAL, row]
        self.version = table.version
        return True

    def renew(self, cases: CaseSimilarity, table: Table) -> None:
        serials, asking = table.facts[SERIAL], table.derived(sampling.sample_rows)
        fresh = (serials[: table.size] >= self.version[0]).nonzero()[0]
        best, nearest = np.full(len(asking), -1.0), asking.copy()
        stale = np.arange(len(asking))
        if len(fresh) <= _FEW_FRESH and len(self.scores):
            # What is known of a case holds if it and its nearest are still in their rows.
            before = np.minimum(self.rows[0].searchsorted(asking), len(self.scores) - 1)
            rows = self.rows.take(before, 1)
            holds = (rows < table.size) & (serials[rows] == self.serials.take(before, 1))
            known = holds[0] & holds[1] & (rows[0] == asking)
            best, nearest = np.where(known, self.scores[before], -1.0), rows[1]
            stale = (~known).nonzero()[0]
            _improve(cases, table, asking, fresh, best, nearest)
        if cases.is_small(table):
            found, rows = np.full(len(stale), -1.0), asking[stale]
            _improve(cases, table, asking[stale], np.arange(table.size), found, rows)
            best[stale], nearest[stale] = found, rows
        elif len(stale):
            for at, pair in zip(stale.tolist(), cases.nearest(table, asking[stale]), strict=True):
                best[at], nearest[at] = pair
        self.scores, self.rows = best, np.array([asking, nearest])
        self.serials, self.version = serials[self.rows], table.version
        self._last_draw = table.facts[DRAW].take(asking).max(initial=0)


def _improve(
    cases: CaseSimilarity,
    table: Table,
    asking: Rows,
    stored: Rows,
    best: Floats,
    nearest: Rows,
) -> None:
    """Update `best` and `nearest` wherever one of the `stored` cases is nearer."""
    if len(asking) and len(stored):
        scores = cases.scores(table, asking, stored, best)
        scores[asking[:, None] == stored] = -1
        top = scores.max(1)
        better = top > best
        best[better], nearest[better] = top[better], stored[scores.argmax(1)[better]]


def remembered(table: Table, name: Hashable) -> _Reference:
    held: _Reference = table.novelty_references.pop(name, None) or _Reference()
    if len(table.novelty_references) >= _FEATURE_SETS:
        del table.novelty_references[next(iter(table.novelty_references))]
    table.novelty_references[name] = held
    return held


def streamed(view: Stream, held: Table, scorers: Callable[[Table], Iterator[Scorer]]) -> Floats:
    """Each `held` case's best score with another. `scorers` gives a page's scorer for each."""
    best = np.zeros(held.size)
    for page in view:
        for row, scorer in enumerate(scorers(page)):
            best[row] = max(best[row], nearest_other(scorer, page.row(held.key(row)))[0])
    return best


def few(view: View) -> tuple[Table, Rows]:
    """A table, and a few of the sampled cases in it."""
    table, rows = sampling.sample(view)
    return table, rows[np.argsort(sampling.draws(table)[rows])[:FEW]]
