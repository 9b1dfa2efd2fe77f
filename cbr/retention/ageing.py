"""How old each case is, for the audit and for a purge."""

import numpy as np

from cbr import values
from cbr.arrays import Floats
from cbr.index.table import STAMP, Table
from cbr.retrieval import signals

_DAY_MICROSECONDS = 86_400e6


def times(table: Table) -> Floats:
    """When it last happened or had an outcome. Without a time field, or was written."""
    found = signals.confirmations(table)
    if table.schema.time:
        return found
    return np.fmax(found, table.facts[STAMP, : table.size] / _DAY_MICROSECONDS)


def ages(table: Table, now: object) -> Floats:
    if now is not None:
        signals.check_now(now, table)
    found = times(table)
    return np.maximum((np.fmax.reduce(found) if now is None else values.instant(now)) - found, 0)
