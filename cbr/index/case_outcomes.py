"""What each of a table's cases has earned, and how far it is trusted."""

from typing import TypeVar

import cython
import numpy as np
from cython.cimports.libc.math import isnan

from cbr.core.arrays import Floats, Rows
from cbr.core.buffers import FLOAT, INT, Buffer
from cbr.index.table import AGREEING, OUTCOMES, REWARDS, VOTES, Table
from cbr.schema.reuse import RewardRange

_N = TypeVar("_N", float, Floats)


@cython.ccall
def wins(total: float, count: float, worst: float, best: float) -> float:
    """A sum of rewards on the scale of 0 to 1. Those from a wider range count as its ends."""
    return min(max((total - count * worst) / (best - worst), 0.0), count)


def reward_totals(table: Table, rows: Rows | None = None) -> tuple[Floats, Floats]:
    """Each case's sum of rewards, each on the scale of 0 to 1, and its count of them."""
    chosen = Buffer(np.arange(table.size) if rows is None else rows, INT)
    totals, counts = Buffer(np.empty(chosen.size), FLOAT), Buffer(np.empty(chosen.size), FLOAT)
    own, facts = Buffer(table.role("outcome"), FLOAT), Buffer(table.facts, FLOAT)
    width: cython.Py_ssize_t = table.facts.shape[1]
    later, later_counts = facts.floats_from(REWARDS * width), facts.floats_from(OUTCOMES * width)
    worst: float = table.rewards.worst
    best: float = table.rewards.best
    for at in range(chosen.size):
        row = chosen.ints[at]
        assert 0 <= row < own.size
        total, count = later[row], later_counts[row]
        if not isnan(own.floats[row]):
            total, count = total + own.floats[row], count + 1
        totals.floats[at], counts.floats[at] = wins(total, count, worst, best), count
    return totals.array, counts.array


def in_wins(scale: RewardRange, totals: Floats, counts: Floats) -> Floats:
    """As `wins`, for arrays."""
    found, tried = Buffer(totals.copy(), FLOAT), Buffer(counts, FLOAT)
    for at in range(min(found.size, tried.size)):
        found.floats[at] = wins(found.floats[at], tried.floats[at], scale.worst, scale.best)
    return found.array


def mean_rewards(table: Table, rows: Rows | None = None) -> Floats:
    """Each case's mean reward on the scale of 0 to 1. NaN for a case without an outcome."""
    rewards, counts = table.derived(reward_totals) if rows is None else reward_totals(table, rows)
    return rewards / np.where(counts > 0, counts, np.nan)


def mean_rewards_or_half(table: Table) -> Floats:
    """As `mean_rewards`, but a case without an outcome counts as halfway from worst to best."""
    return np.nan_to_num(mean_rewards(table), nan=0.5)


def confidence(agreeing: _N, votes: _N, rewards: _N, outcomes: _N) -> _N:
    """The share of the votes around a case, and of its own outcomes, that speak for it."""
    return (agreeing + rewards + 0.5) / (votes + outcomes + 1)


def confidences(table: Table) -> Floats:
    """Each case's stated confidence, or else one from its outcomes and a recorded audit's votes."""
    agreeing, votes = table.facts[AGREEING : VOTES + 1, : table.size]
    stated = table.role("confidence")
    rewards, outcomes = table.derived(reward_totals)
    earned = confidence(agreeing, votes, rewards, outcomes)
    return np.where(np.isnan(stated), earned, stated)
