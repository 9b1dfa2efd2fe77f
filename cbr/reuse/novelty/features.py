"""Novelty for a query of features alone."""

from collections.abc import Iterator

from cbr.core.arrays import Floats, Rows
from cbr.engine import Engine
from cbr.index import sampling
from cbr.index.cache import Stream, View
from cbr.index.table import Table
from cbr.query.query import FeatureSet
from cbr.retrieval.scoring import comparers, pairwise
from cbr.retrieval.scoring.scorer import Scorer
from cbr.reuse.novelty.reference import as_queries, few, nearest_other, remembered, streamed
from cbr.similarity.comparer import Comparer

_FEW_CELLS = 8000


class FeatureSimilarity:
    tolerance = 1.5e-12

    def __init__(self, engine: Engine, view: View, feature_set: FeatureSet) -> None:
        self._engine, self._view, self._feature_set = engine, view, feature_set

    def is_small(self, table: Table) -> bool:
        cells = table.size * len(self._feature_set.features)
        return cells <= _FEW_CELLS and not self._comparer(table).has_costly

    def _comparer(self, table: Table) -> Comparer:
        return comparers.of(table, self._feature_set, self._engine.functions)

    def scores(self, table: Table, asking: Rows, stored: Rows, to_beat: Floats) -> Floats:
        return pairwise.scores(self._comparer(table), asking, stored, to_beat)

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
        if held.version != view.version and not held.extend(self, view):
            held.renew(self, view)
        return held.scores

    def _few(self) -> tuple[Table, Rows]:
        return few(self._view)

    def typical_distance(self) -> float:
        table, rows = self._few()
        total = pairwise.distances(self._comparer(table), rows).sum()
        return float(total) / max(1, len(rows) * (len(rows) - 1))
