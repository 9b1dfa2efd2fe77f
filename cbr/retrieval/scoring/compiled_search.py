"""From a query to its ordered best k in one compiled call, for the measures that the call knows."""

import enum
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cbr.core import compiled
from cbr.core.arrays import Floats, Rows
from cbr.index.columns import Column
from cbr.index.table import Table
from cbr.query.query import FeatureSet, Query
from cbr.similarity import abilities
from cbr.similarity.measure import Function, Measure

QUANTISE_FROM_CELLS = 2000
"""Up to this many values, scoring them all is quicker than a first pass."""
_MOST_CACHED_SEARCHES = 64
_FEW_LABELS = 128


class _Kind(enum.IntEnum):
    """As in native/native.h."""

    RAMP, EQUAL, LINE, LISTED = range(4)


def _form(measure: Measure, column: Column) -> tuple[_Kind, Any] | None:
    """How the compiled call is to work a measure out, if it can."""
    if reach := abilities.ramp(measure):
        return (_Kind.EQUAL, column.vocabulary.codes) if measure.coded else (_Kind.RAMP, reach)
    line = abilities.line(measure)
    if line and line.points:
        return _Kind.LINE, (*line.points, line.smooth)
    if measure.coded and not isinstance(measure, abilities.Costly):
        return _Kind.LISTED, None
    return None


def _similarities(
    measure: Measure, asked: Any, column: Column, functions: Mapping[str, Function]
) -> Floats:
    """The similarity of each of the column's values. Queries repeat labels, so it is cached."""
    vocabulary = column.vocabulary
    by_code = column.similarities.get(asked)
    if by_code is None or len(by_code) != len(vocabulary.values):
        bound = abilities.with_functions(measure, functions)
        with np.errstate(all="ignore"):
            by_code = bound.against(asked, vocabulary)(vocabulary.entries).astype(float, order="C")
        # A user's own function may change its results.
        if bound is measure and len(by_code) <= _FEW_LABELS and asked in vocabulary.codes:
            column.similarities[asked] = by_code
    return by_code


def _features(feature_set: FeatureSet, forms: list[Any]) -> tuple[Any, ...]:
    """Each feature as `_native.Search` takes it."""
    settings = (
        feature_set.columns,
        feature_set.weights[:, 0],
        feature_set.shares,
        feature_set.missing[:, 0],
    )
    features = zip(forms, *(each.tolist() for each in settings), strict=True)
    return tuple((kind, *rest, detail) for (kind, detail), *rest in features)


class CompiledSearch:
    """A table's arrays, made ready for queries of one feature set."""

    def __init__(self, table: Table, feature_set: FeatureSet, forms: list[Any]) -> None:
        # The table's capacity counts, for it may fill up while this search is in use.
        large = table.values.shape[1] * len(forms) > QUANTISE_FROM_CELLS
        self.search = compiled.native.Search(
            _features(feature_set, forms),
            table.values,
            table.quantised().arrays if large else None,
            table.ids,
            table.partitions,
        )
        self._listed = [
            (at, feature_set.features[at].measure, table.columns[feature_set.columns[at]])
            for at, (kind, _) in enumerate(forms)
            if kind is _Kind.LISTED
        ]

    def asked(self, query: Query, functions: Mapping[str, Function]) -> list[Any]:
        """The query's values, as the search takes them."""
        if not self._listed:
            return query.asked
        asked = query.asked.copy()
        for at, measure, column in self._listed:
            asked[at] = _similarities(measure, asked[at], column, functions)
        return asked


def against(table: Table, feature_set: FeatureSet, rows: Rows) -> Callable[[Floats], Floats] | None:
    """A function from one case's values to its scores with these rows.

    None unless the compiled search can give them, and they are the same whichever case is the
    query. The caller must also make sure that the table has no missing values.
    """
    forms: list[tuple[_Kind, Any] | None] = []
    for feature, at in zip(feature_set.features, feature_set.columns.tolist(), strict=True):
        reach = feature.ramp
        forms.append((_Kind.RAMP, reach) if reach else _form(feature.measure, table.columns[at]))
    if not compiled.in_use or not all(form and form[0] is not _Kind.LISTED for form in forms):
        return None
    copied = compiled.native.Search(
        _features(feature_set, forms), table.values.take(rows, 1), None, [], []
    )
    return lambda case: np.frombuffer(copied.scores(case.take(feature_set.columns).tolist()))


def of(table: Table, feature_set: FeatureSet) -> CompiledSearch | None:
    """The table's search for this feature set, or None if a measure has no compiled form."""
    try:
        search: CompiledSearch | None = table.searches[feature_set]
    except KeyError:
        pairs = zip(feature_set.features, feature_set.columns.tolist(), strict=True)
        forms = [_form(feature.measure, table.columns[at]) for feature, at in pairs]
        search = CompiledSearch(table, feature_set, forms) if forms and None not in forms else None
        if len(table.searches) >= _MOST_CACHED_SEARCHES:
            del table.searches[next(iter(table.searches))]
        table.searches[feature_set] = search
    return search
