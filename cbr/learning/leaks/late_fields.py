"""Fields that are filled in some time after their case, as a ticket's resolution is."""

from collections.abc import Collection

import numpy as np

from cbr.core.arrays import Floats, Mask
from cbr.core.paths import value_at
from cbr.errors import show
from cbr.index.table import Table

_NEWEST = (0.02, 0.05, 0.1, 0.2)  # The shares of the cases that are set against the older half.
_FEWEST, _LEAST_RISE, _CHANCE = 5, 0.25, 1e-5
_ALMOST_ALL = 0.98


def _times(table: Table) -> tuple[str, Floats] | None:
    """The schema's time, or else the earliest of the dates that every case has."""
    if table.schema.time:
        return table.schema.time, table.role("time")
    dates = [x for x in table.schema.features.values() if x.type == "date" and not x.reader.coded]
    columns = [(each.name, table.column(each.reader)[0]) for each in dates]
    whole = [each for each in columns if np.isfinite(each[1]).all()]
    return min(whole, key=lambda each: each[1].mean(), default=None)


def _empty(table: Table, name: str) -> Mask:
    if name in table.schema.features:
        return np.isnan(table.column(table.schema.features[name].reader)[0])
    return np.array([value_at(table.case(row), name) in (None, "") for row in range(table.size)])


def _emptier_of_late(empty: Mask, times: Floats) -> str | None:
    from scipy.special import bdtrc

    older = empty[times <= np.nanmedian(times)]
    usual = (older.sum() + 1) / (len(older) + 2)
    for share in _NEWEST:
        newest = empty[times >= np.nanquantile(times, 1 - share)]
        stands_out = len(newest) >= _FEWEST and newest.mean() >= usual + _LEAST_RISE
        if stands_out and bdtrc(newest.sum() - 1, len(newest), usual) < _CHANCE:
            return (
                f"it is empty in {newest.mean():.0%} of the newest {len(newest):,} cases, and in "
                f"{older.mean():.0%} of the older ones"
            )
    return None


def _pending_dates(table: Table, times: Floats) -> dict[str, Mask]:
    """The dates that lie after their case's time and are sometimes empty, with where they are."""
    found = {}
    for name, feature in table.schema.features.items():
        dates = table.column(feature.reader)[0]
        empty = np.isnan(dates)
        if feature.type != "date" or min(empty.sum(), (~empty).sum()) < _FEWEST:
            continue
        delays = (dates - times)[~empty]
        if np.mean(delays >= 0) >= _ALMOST_ALL and np.median(delays) > 0:
            found[name] = empty
    return found


def find(table: Table, asked: Collection[str]) -> dict[str, str]:
    """By field, what shows it."""
    timed = _times(table)
    if timed is None or np.isnan(timed[1]).all():
        return {}
    time_field, times = timed
    pending, found = _pending_dates(table, times), {}
    for name in asked:
        empty = _empty(table, name)
        if not empty.any():
            continue
        # Two fields that are empty in the same cases are filled in together.
        along = [
            x for x, y in pending.items() if (y & empty).sum() >= _ALMOST_ALL * (y | empty).sum()
        ]
        if name in pending:
            found[name] = f"it is later than {show(time_field)}, or still empty"
        elif along:
            found[name] = f"it is empty until there is a {show(along[0])}"
        elif why := _emptier_of_late(empty, times):
            found[name] = why
    return found
