"""Local similarities and the feature score, in float64. The scan only says where to look."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cbr.arrays import Floats, Rows
from cbr.retrieval.query import Query, Shape, Span
from cbr.similarity.custom import Custom, Function
from cbr.similarity.vocabulary import Vocabulary
from cbr.storage.table import Table


def weigh(shape: Shape, local: Floats, gaps: bool) -> Floats:
    """The weighted mean of each column. A perfect match gives exactly 1."""
    if gaps:
        local = np.where(np.isnan(local), shape.missing, local)
    gained = local * shape.weights
    lost = shape.weights - gained
    if gaps:
        gained, lost = np.fmax(gained, 0), np.fmax(lost, 0)  # What is ignored leaves both sums.
    total = np.add.reduce(gained)
    whole = total + np.add.reduce(lost)
    scores: Floats = total / (np.where(whole, whole, 1) if gaps else whole)
    return scores


class LocalScorer:
    def __init__(self, query: Query, table: Table, functions: Mapping[str, Function]) -> None:
        self.shape, self.table, self.asked = query.shape, table, query.asked
        self._functions = functions
        self._by_code: dict[int, Floats] = {}
        self.curved: tuple[int, ...] = self.shape.curved
        """The features that need their measure called. The rest are ramps around `centres`."""
        if query.spans:
            spans = [at for at, value in enumerate(self.asked) if isinstance(value, Span)]
            self.curved = tuple({*self.curved, *spans})
        centres, columns = self.asked.copy(), self.shape.columns.tolist()
        for at in self.shape.coded:
            centres[at] = table.columns[columns[at]].vocabulary.codes.get(centres[at], -1)
        for at in self.curved:
            centres[at] = 0
        self.centres: Floats = np.array(centres, np.float64)

    def vocabulary(self, at: int) -> Vocabulary:
        return self.table.columns[int(self.shape.columns[at])].vocabulary

    def span(self, at: int) -> Span:
        value = self.asked[at]
        return value if isinstance(value, Span) else Span(value, value)

    def by_code(self, at: int) -> Floats:
        """The similarity of each distinct value of a coded feature."""
        if at not in self._by_code:
            feature, vocabulary = self.shape.features[at], self.vocabulary(at)
            if not vocabulary.values:
                found = np.zeros(0)
            elif feature.measure is None:
                found = np.asarray(np.arange(len(vocabulary.values)) == self.centres[at], float)
            elif isinstance(feature.measure, Custom):
                distinct = np.fromiter(vocabulary.values, object, len(vocabulary.values))
                found = feature.measure.apply(self._functions, self.asked[at], distinct)
            else:
                found = feature.measure(self.asked[at], vocabulary)
            self._by_code[at] = found
        return self._by_code[at]

    def measure(self, at: int, stored: Floats) -> Floats:
        """One feature's similarity to each stored value, and NaN where there is none."""
        feature, present = self.shape.features[at], stored == stored
        known = stored[present]
        local = np.full(len(stored), np.nan)
        if feature.reader.coded:
            local[present] = self.by_code(at)[known.astype(np.intp)]
        elif not isinstance(feature.measure, Custom):
            local[present] = feature.measure(*self.span(at), known)
        elif len(known):
            asked: Any = self.asked[at]
            local[present] = feature.measure.apply(self._functions, asked, known)
        return local

    def similarities(self, rows: Rows | None) -> Floats:
        """A row for each feature, a column for each case; all the cases for None."""
        values, columns = self.table.values, self.shape.columns
        if rows is None:
            stored = values[columns, : self.table.size]
        else:
            stored = values.take(rows, axis=1).take(columns, axis=0)
        local = stored - self.centres[:, None]
        np.abs(local, out=local)
        local /= self.shape.reaches
        np.subtract(1, local, out=local)
        np.maximum(local, 0, out=local)
        for at in self.curved:
            local[at] = self.measure(at, stored[at])
        return local
