"""A date past the last case is held at that case's.

Nearly every live query is later than all the cases. Taken as it is, its date would carry a slope on
into a time that nobody has seen, and would put every case far away.
"""

import math

import attrs
import numpy as np

from cbr.core.arrays import Floats
from cbr.errors import show
from cbr.index import times
from cbr.index.cache import View, tables
from cbr.index.table import Table
from cbr.query import where
from cbr.query.query import Query

LATE = "The query is from long after the last case"
_FAR = 0.5  # From this share of the cases' own span, a gap is worth a warning.
_Span = tuple[float, float]


def _span(numbers: Floats, *, is_date: bool) -> _Span:
    known = numbers[np.isfinite(numbers)]
    return known.min(initial=math.inf), times.latest_date(known) if is_date else times.latest(known)


def _remembered(table: Table) -> dict[int, _Span]:
    """Through `Table.derived`: the span of each column that has been asked about."""
    return {}


def _span_in(table: Table, query: Query, at: int) -> _Span:
    column = query.feature_set.columns.item(at)
    numbers = table.values[column, : table.size]
    is_date = query.feature_set.features[at].type == "date"
    if query.where:
        return _span(numbers[where.allowed(query.where, table)], is_date=is_date)
    spans = table.derived(_remembered)
    if column not in spans:
        spans[column] = _span(numbers, is_date=is_date)
    return spans[column]


def stored_span(query: Query, view: View, at: int) -> _Span:
    """A feature's first and last value among the cases that pass `where`."""
    first, last = math.inf, -math.inf
    for table in tables(view):
        own_first, own_last = _span_in(table, query, at)
        first, last = min(first, own_first), max(last, own_last)
    return first, last


def held(query: Query, view: View, warnings: list[str]) -> Query:
    asked = query.asked.copy()
    for at in query.feature_set.dated:
        first, last = stored_span(query, view, at)
        if not -math.inf < last < asked[at] < math.inf:
            continue
        if asked[at] - last > _FAR * (last - first) > 0:
            name = query.feature_set.names[at]
            warnings.append(
                f"{LATE}: {show(name)} is {show(query.given[name])}. The advice is for the time of "
                "that case, and things may have changed since."
            )
        asked[at] = last
    return attrs.evolve(query, asked=asked)
