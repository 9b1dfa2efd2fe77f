"""A user's function may change its results, as when a game rebalances its units.

Scores and kriging call it anew each time. What a table remembers of how its cases lie to each other
would take a query for each case to renew, so it is dropped only when sampled pairs show a change.
"""

from collections.abc import Mapping

import numpy as np

from cbr.core.arrays import Floats
from cbr.errors import InputError
from cbr.index.columns import Column, SampledResults
from cbr.index.table import ABSORBER_SERIAL, NEAREST_DISTANCE, Table
from cbr.similarity import abilities
from cbr.similarity.measure import Function, Measure

_ASKING, _STORED = 16, 64


def _sample(entries: Floats) -> Floats:
    """Distinct entries, spread over the column."""
    distinct = np.unique(entries[:: max(1, len(entries) // (4 * _STORED))])
    distinct = distinct[~np.isnan(distinct)]
    return distinct[:: max(1, len(distinct) // _STORED)]


def _results(measure: Measure, column: Column, entries: Floats) -> Floats:
    asking = entries[:: max(1, len(entries) // _ASKING)].tolist()
    queries = [column.vocabulary.values[int(x)] for x in asking] if measure.coded else asking
    if not queries:
        return entries
    kernel = measure.kernel(column.vocabulary)
    return np.array([kernel.similarities(query, entries) for query in queries])


def _has_changed(measure: Measure, column: Column, entries: Floats) -> bool:
    before, changed = column.sampled, False
    if before is not None:
        changed = not np.array_equal(before.results, _results(measure, column, before.entries))
    if before is None or changed or len(entries) > 2 * before.table_size:
        sample = _sample(entries)
        column.sampled = SampledResults(len(entries), sample, _results(measure, column, sample))
    return changed


def notice_changes(table: Table, functions: Mapping[str, Function]) -> None:
    if not functions:
        return
    changed = False
    for feature in table.schema.features.values():
        try:
            bound = abilities.with_functions(feature.measure, functions)
        except InputError:  # The handle lacks this function, so nothing has used it.
            continue
        if bound is not feature.measure:
            entries, column = table.column(feature.reader)
            changed |= _has_changed(bound, column, entries)
    if changed:
        table.novelty_references.clear()
        table.facts[NEAREST_DISTANCE, : table.size] = 0
        table.facts[ABSORBER_SERIAL, : table.size] = np.nan
