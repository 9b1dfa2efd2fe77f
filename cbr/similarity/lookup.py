"""Categories that are as alike as a table says."""

from collections.abc import Mapping
from typing import NamedTuple

import attrs
import cython
import numpy as np

from cbr.core import validation
from cbr.core.arrays import Floats, Rows
from cbr.core.buffers import FLOAT, INT, Buffer
from cbr.similarity.abilities import Exportable, KnownLabels, Symmetric
from cbr.similarity.feature_types import CATEGORICAL
from cbr.similarity.formula import Formula
from cbr.similarity.measure import LabelMeasure
from cbr.similarity.recipe import FeatureSettings, Recipe
from cbr.similarity.related_labels import RelatedKernel
from cbr.similarity.vocabulary import Vocabulary


class _SparseTable(NamedTuple):
    """A row's entries lie from its start to the next row's."""

    numbers: dict[str, int]
    starts: Rows
    columns: Rows
    similarities: Floats

    @classmethod
    def of(cls, table: Mapping[str, Mapping[str, float]]) -> "_SparseTable":
        numbers = {label: at for at, label in enumerate(sorted(set(table).union(*table.values())))}
        rows = [{label: 1.0, **table.get(label, {})} for label in numbers]
        return cls(
            numbers,
            np.cumsum([0, *map(len, rows)]),
            np.array([numbers[label] for row in rows for label in row], np.intp),
            np.array([similarity for row in rows for similarity in row.values()], np.float64),
        )


@cython.cclass
class LookupKernel(RelatedKernel):
    _starts: Buffer
    _columns: Buffer
    _similarities: Buffer

    def __init__(self, table: _SparseTable, vocabulary: Vocabulary) -> None:
        RelatedKernel.__init__(self, table.numbers, vocabulary)
        self._starts = Buffer(table.starts, INT)
        self._columns = Buffer(table.columns, INT)
        self._similarities = Buffer(table.similarities, FLOAT)

    @cython.cfunc
    def relate(self, asked: cython.Py_ssize_t, alike: cython.p_double) -> None:
        for at in range(self._starts.ints[asked], self._starts.ints[asked + 1]):
            alike[self._columns.ints[at]] = self._similarities.floats[at]


@attrs.frozen
class Lookup(LabelMeasure, Symmetric, KnownLabels, Exportable):
    """A table, from the query's value to the case's. Values that it lacks are equal or not.

    >>> similarities(Lookup({"van": {"bus": 0.5}}), "van", ["bus", "van", "car"])
    [0.5, 1.0, 0.0]
    """

    table: Mapping[str, Mapping[str, float]]
    symmetric: bool = False
    _sparse: _SparseTable = attrs.field(init=False, eq=False, repr=False)

    @_sparse.default
    def _make_sparse(self) -> _SparseTable:
        return _SparseTable.of(self.table)

    def knows(self, label: str) -> bool:
        return label in self.table

    @property
    def formula(self) -> Formula:
        return Formula("table", labels=tuple(self._sparse.numbers))

    def kernel(self, vocabulary: Vocabulary) -> LookupKernel:
        return LookupKernel(self._sparse, vocabulary)


def _build(settings: FeatureSettings) -> Lookup:
    label = settings.parse
    pairs = [
        (label(asked), label(stored), similarity)
        for asked, row in settings.need("table", "{ van = { bus = 0.5 } }").items()
        for stored, similarity in row.items()
    ]
    if settings.keys.get("symmetric", True):  # A pair that is written out overrides its mirror.
        pairs = [(stored, asked, similarity) for asked, stored, similarity in pairs] + pairs
    rows: dict[str, dict[str, float]] = {}
    for asked, stored, similarity in pairs:
        rows.setdefault(asked, {})[stored] = similarity
    symmetric = all(
        rows.get(stored, {}).get(asked, 0) == similarity
        for asked, row in rows.items()
        for stored, similarity in row.items()
    )
    return Lookup(rows, symmetric, parse=label)


_KEYS = {
    "table": validation.described(
        validation.named(validation.named(validation.Share)), "Query value, case value, similarity."
    ),
    "symmetric": validation.described(
        validation.Flag, "Whether the table also applies backwards; true by default."
    ),
}
RECIPES = [Recipe(CATEGORICAL, "table", _build, _KEYS, implied_by="table")]
