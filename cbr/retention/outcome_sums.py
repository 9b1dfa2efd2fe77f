"""Old outcomes as a few sums, which keep enough of their times for `half_life`."""

import datetime as dt
import math
from collections.abc import Callable, Iterable

from cbr.core import values
from cbr.storage.events import Sum, instant, latest

MOST = 8
"""A case keeps this many sums with a time, and one without."""


def _joined(older: Sum, newer: Sum) -> Sum:
    at = newer.at
    weights = [each.outcomes or each.experiences or 1 for each in (older, newer)]
    span = 0 if at is None else instant(at) - instant(older.at)
    if span:
        mean = instant(at) - span * weights[0] / sum(weights)
        if values.is_date(at):
            moment = values.EPOCH + dt.timedelta(seconds=round(mean * 86_400))
            at = moment.isoformat().replace("+00:00", "Z")
        else:
            at = round(mean, 3 - math.floor(math.log10(span)))  # More digits only fill a save.
    return Sum(
        at,
        older.outcomes + newer.outcomes,
        older.total + newer.total,
        older.experiences + newer.experiences,
        latest(older.seen, newer.seen),
        latest(older.confirmed, newer.confirmed),
    )


def compressed(sums: Iterable[Sum], now: Callable[[], float]) -> tuple[Sum, ...]:
    """Join the neighbours whose ages are nearest in ratio, as an exponential histogram does.

    Fading depends on age over half-life, so this serves every half-life about equally well.

    >>> ticks = [Sum(tick, 1, 1.0) for tick in (0, 10, 36, 68, 84, 92, 96, 98, 99)]
    >>> [(each.at, each.outcomes) for each in compressed(ticks, now=lambda: 100)[:2]]
    [(5.0, 2), (36, 1)]
    """
    by_time: dict[float, Sum] = {}
    for each in sums:
        at = -math.inf if each.at is None else instant(each.at)
        by_time[at] = _joined(by_time[at], each) if at in by_time else each
    timeless = [by_time.pop(-math.inf)] if -math.inf in by_time else []
    times = sorted(by_time)
    kept = [by_time[at] for at in times]
    end = max([now(), *times]) if len(kept) > MOST else 0
    while len(kept) > MOST:
        ratios = [(times[at + 1] - old) / (end - old or 1) for at, old in enumerate(times[:-1])]
        at = ratios.index(min(ratios))
        kept[at : at + 2] = [_joined(kept[at], kept[at + 1])]
        times[at : at + 2] = [instant(kept[at].at)]
    return (*timeless, *kept)
