"""When each of a table's cases happened, and the time that ages count from."""

import itertools
from collections.abc import Callable

import numpy as np

from cbr.core import values
from cbr.core.arrays import Floats, Rows
from cbr.core.paths import value_at
from cbr.errors import InputError, show
from cbr.index import times
from cbr.index.cache import View, tables
from cbr.index.table import CONFIRMED, SEEN, Table
from cbr.schema.ranking import Ranking
from cbr.storage import history_fields

_ALL = slice(None)


def sightings(table: Table) -> Floats:
    """When each case last happened: its own time, a merged record's, or its confirmation's."""
    own = table.role("time")
    merged = table.histories and table.schema.time
    return np.fmax(own, table.facts[SEEN, : table.size]) if merged else own


def _counts_dates(table: Table) -> bool:
    """Whether its times are dates. Without a time field, a sample of its outcomes decides."""
    if table.schema.time:
        return values.is_date(table.derived(sample_time))
    pages = itertools.islice(table.histories.points(), 32)
    happened = (getattr(x, "at", None) for page in pages for x in history_fields.stored([page]))
    dated = [values.is_date(at) for at in itertools.islice(happened, 32) if at is not None]
    return 2 * sum(dated) >= len(dated)


def latest(table: Table, moments: Floats) -> float:
    """The latest of some of a table's times. A stray date far in the future is ignored."""
    last = times.latest(moments)
    last_date = times.latest_date(moments)
    return last_date if last_date != last and table.derived(_counts_dates) else last


def latest_time(table: Table) -> float:
    return latest(table, table.derived(sightings))


def confirmations(table: Table) -> Floats:
    """When each case last happened or had an outcome."""
    return np.fmax(table.role("time"), table.facts[CONFIRMED, : table.size])


def latest_confirmation(table: Table) -> float:
    return latest(table, confirmations(table))


def sample_time(table: Table) -> object:
    """One case's time, as it was given: the median of three, for one may be a typo."""
    own = table.role("time")
    rows = sorted(np.flatnonzero(~np.isnan(own))[:3].tolist(), key=own.item)
    return value_at(table.case(rows[len(rows) // 2]), table.schema.time) if rows else None


def sample_time_in(view: View) -> object:
    """The `sample_time` of its first table that has one."""
    samples = (table.derived(sample_time) for table in tables(view))
    return next((each for each in samples if each is not None), None)


def check_now(now: object, table: Table, name: str = "now") -> None:
    stored = table.whole.derived(sample_time)
    if stored is not None and values.is_date(now) != values.is_date(stored):
        raise InputError(
            f"{name} is {show(now)}, and the cases have times such as {show(stored)}. "
            "Use dates throughout, or ticks throughout."
        )


def half_lives(table: Table, ranking: Ranking, rows: Rows | slice = _ALL) -> Floats:
    """Each case's own, or else the query's. Infinite for a case that does not fade."""
    own = table.role("half_life")[rows]
    return np.where(np.isnan(own), ranking.half_life or np.inf, own)


def strength(times: Floats | np.float64, half_life: Floats, now: float) -> Floats:
    """What is left of something from each time, from 1 to 0. Without a time, it does not fade."""
    return np.exp2(-np.fmax(now - times, 0) / half_life)


def now(given: str | float | None, view: View, latest_of: Callable[[Table], float]) -> float:
    """The time that a query gave, or else the latest of its cases."""
    if given is None:
        return max((table.whole.derived(latest_of) for table in tables(view)), default=0.0)
    if isinstance(view, Table):
        check_now(given, view)
    return values.instant(given)
