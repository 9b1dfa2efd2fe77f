"""What each of a table's cases has earned, and how far it is trusted."""

from typing import TypeVar

import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.index.table import AGREEING, OUTCOMES, REWARDS, VOTES, Table

_N = TypeVar("_N", float, Floats)


def reward_totals(table: Table, rows: Rows | None = None) -> tuple[Floats, Floats]:
    """Each case's sum of rewards, each on the scale of 0 to 1, and its count of them."""
    in_record = table.role("outcome") if rows is None else table.role("outcome").take(rows)
    counts = (~np.isnan(in_record)).astype(np.float64)
    if not table.histories:
        return table.schema.rewards.wins(in_record, counts), counts  # It takes NaN for no wins.
    at = slice(table.size) if rows is None else rows
    totals = np.where(counts, in_record, 0) + table.facts[REWARDS][at]
    counts += table.facts[OUTCOMES][at]
    return table.schema.rewards.wins(totals, counts), counts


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
