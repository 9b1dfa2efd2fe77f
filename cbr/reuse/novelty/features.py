"""Novelty for a query of features alone."""

from collections.abc import Iterator

from cbr.core import compiled
from cbr.core.arrays import Floats, Rows
from cbr.engine import Engine
from cbr.index import sampling
from cbr.index.cache import Stream, View
from cbr.index.table import Table
from cbr.query.query import FeatureSet
from cbr.retrieval.scoring import compiled_search, pairwise
from cbr.retrieval.scoring.scorer import SCAN_FROM_CELLS, Scorer
from cbr.reuse.novelty.reference import as_queries, few, nearest_other, remembered, streamed

_FEW_COSTLY = 200


class FeatureSimilarity:
    tolerance = 1.5e-12

    def __init__(self, engine: Engine, view: View, feature_set: FeatureSet) -> None:
        self._engine, self._view, self._feature_set = engine, view, feature_set

    def is_small(self, table: Table) -> bool:
        feature_set = self._feature_set
        # With the compiled search, one query is very quick.
        compiled_query = compiled.in_use and compiled_search.of(table, feature_set)
        most_cells = SCAN_FROM_CELLS * (0.3 if compiled_query else 2)
        if feature_set.costly and table.size > _FEW_COSTLY:
            return False
        return table.size * len(feature_set.features) <= most_cells

    def scores(self, table: Table, asking: Rows, stored: Rows) -> Floats:
        return pairwise.scores(table, self._feature_set, asking, stored, self._engine.functions)

    def nearest(self, table: Table, rows: Rows) -> Iterator[tuple[float, int]]:
        queries = as_queries(self._engine.parser, self._feature_set, table, rows)
        for row, query in zip(rows.tolist(), queries, strict=True):
            yield nearest_other(Scorer(query, table, self._engine.functions), row)

    def _streamed(self, view: Stream) -> Floats:
        held, rows = sampling.sample(view)
        queries = list(as_queries(self._engine.parser, self._feature_set, held, rows))
        functions = self._engine.functions
        return streamed(view, held, lambda page: (Scorer(x, page, functions) for x in queries))

    def reference(self) -> Floats:
        view = self._view
        if not isinstance(view, Table):
            return self._streamed(view)
        held = remembered(view, self._feature_set)
        if held.version != view.version and not held.extend(self._engine, view, self._feature_set):
            held.renew(self, view)
        return held.scores

    def typical_distance(self) -> float:
        table, rows = few(self._view)
        total = pairwise.distances(table, self._feature_set, rows, self._engine.functions).sum()
        return float(total) / max(1, len(rows) * (len(rows) - 1))
