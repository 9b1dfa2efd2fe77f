"""How old each case is, for the audit and for a purge."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from cbr.core import values
from cbr.core.arrays import Floats, Mask
from cbr.index import case_times
from cbr.index.table import SEEN, STAMP, Table
from cbr.index.times import latest_date
from cbr.storage import events
from cbr.storage.events import Merged, Outcome, Repeat, Sum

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


def by_experience(table: Table, row: int) -> Callable[[Repeat | Merged | Sum | None], float]:
    """As `times`, for each experience of a case that has a history. None stands for its record."""
    history, has_times = table.history_at(row), bool(table.schema.time)
    rated: dict[str | None, float] = {}
    for event in history.events():
        if isinstance(event, Outcome) and event.at is not None:
            rated[event.of] = max(rated.get(event.of, -np.inf), values.instant(event.at))

    def time(event: Repeat | Merged | Sum | None) -> float:
        if isinstance(event, Sum):
            own = [events.instant(events.latest(event.at, event.seen, event.confirmed))]
        elif event is None:
            own = [table.role("time").item(row), rated.get(None, np.nan)]
        else:
            own = [events.instant(event.at), rated.get(events.owner(event), np.nan)]
        if not has_times:
            own.append((event.stamp if event else table.facts[STAMP, row]) / _DAY_MICROSECONDS)
        return max(
            (x for x in (*own, history.confirmed_at()) if not math.isnan(x)), default=math.nan
        )

    return time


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
