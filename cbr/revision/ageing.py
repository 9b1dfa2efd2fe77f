"""How old each case is, for the audit and for a purge."""

from collections.abc import Sequence

import numpy as np

from cbr.core import values
from cbr.core.arrays import Floats, Mask
from cbr.index import case_times
from cbr.index.table import SEEN, STAMP, Table
from cbr.index.times import latest_date

_DAY_MICROSECONDS = 86_400e6


def _activity(table: Table) -> Floats:
    """When each case last happened or had an outcome; without a time field, also its writing."""
    found = case_times.confirmations(table)
    if table.schema.time:
        return found
    return np.fmax(found, table.facts[STAMP, : table.size] / _DAY_MICROSECONDS)


def times(table: Table) -> Floats:
    """What each case's age counts from: its last activity, or its confirmation."""
    return np.fmax(_activity(table), table.facts[SEEN, : table.size])


def latest(table: Table, rows: Sequence[int] = ()) -> float:
    """What ages count to, by default. Confirming one case must not make all the others old."""
    found = _activity(table)[list(rows) or slice(None)]
    return case_times.latest(table, found) if table.schema.time else latest_date(found)


def can_expire(table: Table) -> Mask:
    return np.asarray(table.role("half_life") != np.inf)


def ages(table: Table, now: object) -> Floats:
    if now is not None:
        case_times.check_now(now, table)
    return np.maximum((latest(table) if now is None else values.instant(now)) - times(table), 0)
