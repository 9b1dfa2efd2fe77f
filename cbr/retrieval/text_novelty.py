"""Novelty for a query with text: each probe's best similarity, over its features and its text."""

import functools
from collections.abc import Iterator
from typing import Any, Protocol

import attrs
import numpy as np

from cbr.arrays import Floats, Rows
from cbr.index.cache import View, tables
from cbr.index.table import SERIAL, Table
from cbr.protocols import DENSE, Address
from cbr.retrieval import novelty, pairs, probes
from cbr.retrieval.pipeline import Engine
from cbr.retrieval.query import Query
from cbr.retrieval.scorer import Scorer
from cbr.retrieval.text.keywords import Keywords
from cbr.retrieval.text.scores import Computed, TextScores
from cbr.retrieval.text.searching import Searcher, TextQuery
from cbr.schema.ranking import Ranking

_AT_ONCE = 2048  # Up to so many cases, reading all their texts is quicker than a search a probe.


class _Texts(Protocol):
    def cases(self, table: Table, rows: Rows) -> Any:
        """A matrix with a row for each."""

    def cosines(self, asking: Any, stored: Any) -> Floats: ...


class _Vectors:
    def __init__(self, engine: Engine) -> None:
        self._store = engine.store

    def cases(self, table: Table, rows: Rows) -> Floats:
        keys = list(map(table.key, rows.tolist()))
        found = self._store.backend.fetch([Address("case", *key) for key in keys], vectors=True)
        held = {x.key: x.vectors[DENSE] for x in found if x.vectors and DENSE in x.vectors}
        blank = np.zeros(self._store.header.dimension or 1)
        return np.array([held.get(key, blank) for key in keys], float).reshape(-1, len(blank))

    @staticmethod
    def cosines(asking: Floats, stored: Floats) -> Floats:
        return np.clip(asking @ stored.T, 0, 1)


class TextGauge:
    """How similar a view's cases are to each other, as one query is measured."""

    def __init__(self, engine: Engine, view: View, query: Query, text: TextScores) -> None:
        self._engine, self._view, self._query = engine, view, query
        self._blend = query.ranking.vector_weight if query.asked else 1.0
        self._dense = not isinstance(text.absolute, Computed)
        self._texts: _Texts = _Vectors(engine) if self._dense else Keywords.of(view)
        self.tolerance = 1e-6 if self._dense else 2e-12
        self._probes: tuple[Rows, Any] | None = None

    def _asking(self, table: Table, rows: Rows) -> Any:
        if self._probes is None:
            return self._texts.cases(table, rows)
        return self._probes[1][self._probes[0].searchsorted(rows)]

    def is_small(self, table: Table) -> bool:
        return table.size <= (probes.PROBES if self._query.shape.costly else _AT_ONCE)

    def scores(self, table: Table, asking: Rows, stored: Rows) -> Floats:
        texts, shape = self._texts, self._query.shape
        found = texts.cosines(self._asking(table, asking), texts.cases(table, stored))
        if not shape.features:
            return found
        features = pairs.scores(table, shape, asking, stored, self._engine.functions)
        has_features = np.count_nonzero(~np.isnan(pairs.entries(table, shape, asking)), axis=0)
        return np.where(has_features[:, None], features + self._blend * (found - features), found)

    def _queries(self, table: Table, rows: Rows) -> Iterator[Query]:
        for query in novelty.as_queries(self._engine.parser, self._query.shape, table, rows):
            query.ranking = attrs.evolve(query.ranking, vector_weight=self._blend)
            yield query

    def _text(self, own: Any, table: Table) -> TextScores:
        if isinstance(self._texts, Keywords):
            found = self._texts.cosines(own, self._texts.cases(table, None))[0]
            return Computed(functools.partial(_given, found))
        asked = TextQuery(None, None, self._query.scope, Ranking(depth=16), None)
        vector = own[0].astype(np.float32) if own.any() else None
        return Searcher(self._engine.store.backend, asked, table).single(DENSE, vector)

    def nearest(self, table: Table, rows: Rows) -> Iterator[tuple[float, int]]:
        own, functions = self._asking(table, rows), self._engine.functions
        for at, query in enumerate(self._queries(table, rows)):
            scorer = Scorer(query, table, functions, self._text(own[at : at + 1], table))
            yield novelty.nearest_other(scorer, rows.item(at))

    def _streamed(self, view: View) -> Floats:
        held, rows = probes.sample(view)
        own, queries = self._texts.cases(held, rows), list(self._queries(held, rows))
        best = np.zeros(len(rows))
        for page in tables(view):
            found = self._texts.cosines(own, self._texts.cases(page, np.arange(page.size)))
            for row, query in enumerate(queries):
                text = Computed(functools.partial(_given, found[row]))
                scorer = Scorer(query, page, self._engine.functions, text)
                best[row] = max(
                    best[row], novelty.nearest_other(scorer, page.row(held.key(row)))[0]
                )
        return best

    def reference(self) -> Floats:
        """Each probe's similarity with the nearest other case."""
        if not isinstance(table := self._view, Table):
            return self._streamed(table)
        name = self._query.shape, self._blend, self._dense
        held = novelty.remembered(table, name)
        if held.version != table.version:
            rows = table.derived(probes.probes)
            same = np.array_equal(table.facts[SERIAL].take(rows), held.serials[0])
            if not (same and self._dense and held.texts is not None):
                held.texts = self._texts.cases(table, rows)
            if not (same or self._dense):  # Other probes weigh every keyword anew.
                held.scores = np.zeros(0)
            self._probes = rows, held.texts
            held.renew(self, table)
        return held.scores

    def typical_distance(self) -> float:
        table, rows = novelty.few(self._view)
        self._probes = None
        apart = 1 - self.scores(table, rows, rows)
        return float(apart.sum() - apart.trace()) / max(1, len(rows) * (len(rows) - 1))


def _given(scores: Floats, table: Table, rows: Rows | None) -> Floats:
    return scores if rows is None else scores[rows]
