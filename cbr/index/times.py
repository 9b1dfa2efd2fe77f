"""The latest of some times, which ages count from. One mistyped year must not age all the rest."""

import time

import numpy as np

from cbr.core.arrays import Floats

YEAR = 366.0


def today() -> float:
    """In days since 1970, as dates are."""
    return time.time() / 86_400


def latest(times: Floats) -> float:
    """The latest of the times, ignoring NaN. Minus infinity if there are none."""
    return float(np.fmax.reduce(times, initial=-np.inf))


def latest_date(days: Floats) -> float:
    """The latest, but for a few that lie over a year past both today and all the others.

    A game's calendar may lie in the future, or move there by smaller steps. Then all count.

    >>> latest_date(np.array([1, 2, 999_999.0])), latest_date(np.array([1, 999_998, 999_999.0]))
    (2.0, 999999.0)
    """
    now = today()
    last = latest(days)
    if last <= now + YEAR:
        return last
    near, far = days[days <= now + YEAR], days[days > now + YEAR]
    stray = len(far) <= len(near) and far.min() > max(now, latest(near)) + YEAR
    return latest(near) if stray else last
