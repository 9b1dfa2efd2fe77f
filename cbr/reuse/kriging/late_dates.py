"""A date past the last case is held at that case's.

Nearly every live query is later than all the cases. Taken as it is, its date would carry a slope on
into a time that nobody has seen, and would put every case far away.
"""

import math

import attrs
import numpy as np

from cbr.errors import show
from cbr.index import times
from cbr.index.cache import View, tables
from cbr.query import where
from cbr.query.query import Query

LATE = "The query is from long after the last case"
_FAR = 0.5  # From this share of the cases' own span, a gap is worth a warning.


def _stored(query: Query, view: View, at: int) -> tuple[float, float]:
    """A feature's first and last value among the cases that pass `where`."""
    first, last = math.inf, -math.inf
    is_date = query.feature_set.features[at].type == "date"
    for table in tables(view):
        column = table.values[query.feature_set.columns[at], : table.size]
        allowed = where.allowed(query.where, table) if query.where else None
        known = column[np.isfinite(column) if allowed is None else np.isfinite(column) & allowed]
        first = known.min(initial=first)
        last = max(last, times.latest_date(known) if is_date else times.latest(known))
    return first, last


def held(query: Query, view: View, warnings: list[str]) -> Query:
    asked = query.asked.copy()
    for at in query.feature_set.dated:
        first, last = _stored(query, view, at)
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
