"""Novelty for a query with text: similarity over both the features and the text."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.core.backend import DENSE, Address
from cbr.engine import Engine
from cbr.index import sampling
from cbr.index.cache import Stream, View
from cbr.index.table import SERIAL, Table
from cbr.query.query import Query
from cbr.retrieval.scoring import comparers, pairwise
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.text.keywords import Keywords
from cbr.retrieval.text.scores import Blended, Computed, TextScores
from cbr.retrieval.text.searching import Searcher, TextQuery
from cbr.reuse.novelty import reference
from cbr.schema.ranking import Ranking

_AT_ONCE = 2048  # Up to so many cases, reading all their texts beats a search for each.


class _Texts(NamedTuple):
    """Some cases' texts, a row each. A side that has no weight is None."""

    vectors: Floats | None
    keywords: Any

    def part(self, rows: Rows) -> "_Texts":
        return _Texts(*(None if side is None else side[rows] for side in self))


class TextSimilarity:
    """How similar a view's cases are to each other, as one query is measured."""

    def __init__(
        self, engine: Engine, view: View, query: Query, text: TextScores, blend: float
    ) -> None:
        """`blend` is the text's share of the similarity."""
        self._engine, self._view, self._query, self._blend = engine, view, query, blend
        self._weight = text.absolute.keyword_weight
        self._keywords = Keywords.of(view) if self._weight else None
        self.tolerance = 1e-6 if self._weight < 1 else 2e-12
        self._sample: tuple[Rows, _Texts] | None = None

    def _vectors(self, table: Table, rows: Rows) -> Floats | None:
        if self._weight == 1:
            return None
        store, keys = self._engine.store, list(map(table.key, rows.tolist()))
        found = store.backend.fetch([Address("case", *key) for key in keys], vectors=True)
        held = {x.key: x.vectors[DENSE] for x in found if x.vectors and DENSE in x.vectors}
        blank = np.zeros(len(next(iter(held.values()), ())) or store.header.dimension or 1)
        return np.array([held.get(key, blank) for key in keys], float).reshape(-1, len(blank))

    def _read(self, table: Table, rows: Rows, vectors: Floats | None = None) -> _Texts:
        vectors = self._vectors(table, rows) if vectors is None else vectors
        return _Texts(vectors, self._keywords and self._keywords.cases(table, rows))

    def _cosines(self, asking: _Texts, stored: _Texts) -> Floats:
        found: Any = 0.0
        if asking.vectors is not None and stored.vectors is not None:
            found = (1 - self._weight) * np.clip(asking.vectors @ stored.vectors.T, 0, 1)
        if self._weight:
            found += self._weight * Keywords.cosines(asking.keywords, stored.keywords)
        return np.asarray(found)

    def _asking(self, table: Table, rows: Rows) -> _Texts:
        if self._sample is None:
            return self._read(table, rows)
        return self._sample[1].part(self._sample[0].searchsorted(rows))

    def is_small(self, table: Table) -> bool:
        comparer = comparers.of(table, self._query.feature_set, self._engine.functions)
        return table.size <= (sampling.SAMPLE_SIZE if comparer.has_costly else _AT_ONCE)

    def scores(
        self, table: Table, asking: Rows, stored: Rows, to_beat: Floats | None = None
    ) -> Floats:
        found = self._cosines(self._asking(table, asking), self._read(table, stored))
        feature_set = self._query.feature_set
        if not feature_set.features:
            return found
        features = pairwise.scores(
            comparers.of(table, feature_set, self._engine.functions), asking, stored
        )
        has_features = np.count_nonzero(
            ~np.isnan(reference.entries_of(table, feature_set, asking)), axis=0
        )
        return np.where(has_features[:, None], features + self._blend * (found - features), found)

    def _queries(self, table: Table, rows: Rows) -> Iterator[Query]:
        for query in reference.as_queries(
            self._engine.parser, self._query.feature_set, table, rows
        ):
            query.ranking = attrs.evolve(query.ranking, vector_weight=self._blend)
            yield query

    def _text(self, own: _Texts, table: Table) -> TextScores:
        """That of one case as a query."""
        sides: list[Any] = []
        if own.vectors is not None:
            asked = TextQuery(None, None, self._query.scope, Ranking(depth=16), None)
            vector = own.vectors[0].astype(np.float32) if own.vectors.any() else None
            sides.append(Searcher(self._engine.store.backend, asked, table).single(DENSE, vector))
        if self._keywords:
            found = Keywords.cosines(own.keywords, self._keywords.cases(table, None))[0]
            sides.append(_given(found))
        return Blended(sides[0], sides[1], self._weight) if sides[1:] else sides[0]

    def nearest(self, table: Table, rows: Rows) -> Iterator[tuple[float, int]]:
        own, functions = self._asking(table, rows), self._engine.functions
        for at, query in enumerate(self._queries(table, rows)):
            scorer = Scorer(query, table, functions, self._text(own.part(np.array([at])), table))
            yield reference.nearest_other(scorer, rows.item(at))

    def _streamed(self, view: Stream) -> Floats:
        held, rows = sampling.sample(view)
        own, queries = self._read(held, rows), list(self._queries(held, rows))

        def scorers(page: Table) -> Iterator[Scorer]:
            found = self._cosines(own, self._read(page, np.arange(page.size)))
            for query, cosines in zip(queries, found, strict=True):
                yield Scorer(query, page, self._engine.functions, _given(cosines))

        return reference.streamed(view, held, scorers)

    def reference(self) -> Floats:
        """Each sampled case's similarity with the nearest other case."""
        table = self._view
        if not isinstance(table, Table):
            return self._streamed(table)
        name = self._query.feature_set, self._blend, self._weight
        held = reference.remembered(table, name)
        if held.version != table.version:
            rows = table.derived(sampling.sample_rows)
            same = np.array_equal(table.facts[SERIAL].take(rows), held.serials[0])
            held.texts = self._read(
                table, rows, held.texts.vectors if same and held.texts else None
            )
            if self._weight and not same:  # Another sample weighs every keyword anew.
                held.scores = np.zeros(0)
            self._sample = rows, held.texts
            held.renew(self, table)
        return held.scores

    def typical_distance(self) -> float:
        table, rows = reference.few(self._view)
        self._sample = None
        apart = 1 - self.scores(table, rows, rows)
        return float(apart.sum() - apart.trace()) / max(1, len(rows) * (len(rows) - 1))


def _given(scores: Floats) -> Computed:
    return Computed(lambda _, rows: scores if rows is None else scores[rows])
