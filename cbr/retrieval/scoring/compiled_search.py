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
_FEATURE_SETS = 64
_FEW_LABELS = 128


class _Kind(enum.IntEnum):
    """As in native/native.h."""

    RAMP, EQUAL, LINE, LISTED = range(4)


def _form(measure: Measure, column: Column) -> tuple[_Kind, Any] | None:
    """How the compiled call is to work a measure out, if it can."""
    if reach := abilities.ramp(measure):
        return (_Kind.EQUAL, column.vocabulary.codes) if measure.coded else (_Kind.RAMP, reach)
    if (line := abilities.line(measure)) and line.points:
        return _Kind.LINE, (*line.points, line.smooth)
    return (
        (_Kind.LISTED, None)
        if measure.coded and not isinstance(measure, abilities.Costly)
        else None
    )


def _similarities(
    measure: Measure, asked: Any, column: Column, functions: Mapping[str, Function]
) -> Floats:
    """That of each of the column's values. Queries repeat their labels, so these are kept."""
    vocabulary, known = column.vocabulary, column.similarities
    if (found := known.get(asked)) is None or len(found) != len(vocabulary.values):
        bound = abilities.with_functions(measure, functions)
        with np.errstate(all="ignore"):
            found = bound.against(asked, vocabulary)(vocabulary.entries).astype(float, order="C")
        # A user's own function may change its mind.
        if bound is measure and len(found) <= _FEW_LABELS and asked in vocabulary.codes:
            known[asked] = found
    return found


def _features(feature_set: FeatureSet, forms: list[Any]) -> tuple[Any, ...]:
    settings = (
        feature_set.columns,
        feature_set.weights[:, 0],
        feature_set.shares,
        feature_set.missing[:, 0],
    )
    features = zip(forms, *(each.tolist() for each in settings), strict=True)
    return tuple((kind, *rest, detail) for (kind, detail), *rest in features)


class CompiledSearch:
    """A table's arrays, made ready for queries of one shape."""

    def __init__(self, table: Table, feature_set: FeatureSet, forms: list[Any]) -> None:
        large = table.values.shape[1] * len(forms) > QUANTISE_FROM_CELLS  # It may fill its room.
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
    """From one case's values to its scores with these rows, if it makes no odds which asks.

    That also takes a table without gaps.
    """
    forms = [
        (_Kind.RAMP, reach) if (reach := each.ramp) else _form(each.measure, table.columns[at])
        for each, at in zip(feature_set.features, feature_set.columns.tolist(), strict=True)
    ]
    if not compiled.in_use or not all(form and form[0] is not _Kind.LISTED for form in forms):
        return None
    copied = compiled.native.Search(
        _features(feature_set, forms), table.values.take(rows, 1), None, [], []
    )
    return lambda case: np.frombuffer(copied.scores(case.take(feature_set.columns).tolist()))


def of(table: Table, feature_set: FeatureSet) -> CompiledSearch | None:
    try:
        found: CompiledSearch | None = table.searches[feature_set]
    except KeyError:
        pairs = zip(feature_set.features, feature_set.columns.tolist(), strict=True)
        forms = [_form(feature.measure, table.columns[at]) for feature, at in pairs]
        found = CompiledSearch(table, feature_set, forms) if forms and None not in forms else None
        if len(table.searches) >= _FEATURE_SETS:
            del table.searches[next(iter(table.searches))]
        table.searches[feature_set] = found
    return found
