"""Local similarities, in float64. The scan only picks the cases to work them out for."""

from collections.abc import Mapping

import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.index.table import Table
from cbr.query.query import Query
from cbr.similarity import abilities
from cbr.similarity.abilities import Precision
from cbr.similarity.measure import AnyOf, Function, Measure, Similarity, Span
from cbr.similarity.vocabulary import Vocabulary


class LocalScorer:
    def __init__(self, query: Query, table: Table, functions: Mapping[str, Function]) -> None:
        self.feature_set = query.feature_set
        self.table = table
        self.asked = query.asked
        self.functions = functions
        self._prepared: dict[int, Similarity] = {}
        self.curved: tuple[int, ...] = self.feature_set.curved
        """The features that need their measure called. The rest are ramps around `centres`."""
        if query.spans:
            spans = [at for at, value in enumerate(self.asked) if type(value) in (Span, AnyOf)]
            self.curved = tuple({*self.curved, *spans})
        centres = self.asked.copy()
        columns = self.feature_set.columns.tolist()
        for at in self.feature_set.coded:
            centres[at] = table.columns[columns[at]].vocabulary.codes.get(centres[at], -1)
        for at in self.curved:
            centres[at] = 0
        self.centres: Floats = np.array(centres, np.float64)

    def vocabulary(self, at: int) -> Vocabulary:
        return self.table.columns[int(self.feature_set.columns[at])].vocabulary

    def measure(self, at: int) -> Measure:
        return abilities.with_functions(self.feature_set.features[at].measure, self.functions)

    def _similarity(self, at: int, entries: Floats, precision: Precision) -> Floats:
        if at in self.feature_set.costly:
            return abilities.between(
                self.measure(at), [self.asked[at]], self.vocabulary(at), entries, precision
            ).ravel()
        if at not in self._prepared:
            self._prepared[at] = self.measure(at).against(self.asked[at], self.vocabulary(at))
        return self._prepared[at](entries)

    def of_feature(self, at: int, stored: Floats, precision: Precision = Precision.EXACT) -> Floats:
        """One feature's similarity to each stored entry, and NaN where there is none."""
        missing = np.isnan(stored)
        if not np.count_nonzero(missing):
            return np.array(self._similarity(at, stored.copy(), precision), np.float64)
        local = np.full(len(stored), np.nan)
        local[~missing] = self._similarity(at, stored[~missing], precision)
        return local

    def similarities(self, rows: Rows | None, precision: Precision = Precision.EXACT) -> Floats:
        """A row for each feature, a column for each case; all the cases for None."""
        values, columns = self.table.values, self.feature_set.columns
        if rows is None:
            stored = values[columns, : self.table.size]
        else:
            stored = values.take(rows, axis=1).take(columns, axis=0)
        local = stored - self.centres[:, None]
        np.abs(local, out=local)
        local /= self.feature_set.reaches
        np.subtract(1, local, out=local)
        np.maximum(local, 0, out=local)
        for at in self.curved:
            local[at] = self.of_feature(at, stored[at], precision)
        return local
