"""What each option has earned in the cases most like the query."""

import math
from collections.abc import Callable, Iterable
from typing import Self

import msgspec
import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.index import case_outcomes, case_times
from cbr.index.pages import Tally
from cbr.index.table import OUTCOMES, Table
from cbr.query.query import Query
from cbr.retrieval.scoring import top_k
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.scoring.top_k import TopK
from cbr.reuse import outcome_arithmetic, voting
from cbr.reuse.attributions import Attribution
from cbr.reuse.beliefs import PRIOR, UNKNOWN, Belief
from cbr.storage import events

FAINT = 0.25
"""Outcomes count only if they weigh this share of one outcome of the nearest legal case."""


class RewardEstimate(msgspec.Struct, frozen=True, eq=False):
    """What is believed of one option, and the cases behind that. Rewards are from 0 to 1."""

    mean: float
    belief: Belief
    top: TopK
    attribution: Callable[[Table], Attribution]
    """The mean as a sum, in the user's units."""
    scatter: float = 0.0
    """The cases' squared distances from their mean reward, each times its count of outcomes."""
    is_remote: bool = False
    """Whether its outcomes all lie far from the query."""

    @classmethod
    def of_vote(cls, belief: Belief, top: TopK, terms: list[float], scatter: float) -> Self:
        """`terms` is what each case adds to the middle of the range."""

        def attribution(table: Table) -> Attribution:
            units, raw = table.rewards, UNKNOWN.mean + math.fsum(terms)
            scaled = [term * (units.best - units.worst) for term in terms]
            found = Attribution.of(table, top.rows, scaled, units.in_units(UNKNOWN.mean))
            return found.bounded(units.in_units(raw), units.in_units(belief.mean))

        return cls(belief.mean, belief, top, attribution, scatter, belief == UNKNOWN)

    @classmethod
    def blank(cls, top: TopK) -> Self:
        return cls.of_vote(UNKNOWN, top, [0.0] * len(top.rows), 0.0)


def variance(estimates: Iterable[RewardEstimate]) -> float:
    """One outcome's variance: at most a coin's with the same mean, or less if cases show it."""
    tried = [each for each in estimates if each.belief != UNKNOWN]
    if not tried:
        return 0.25
    sizes = [(sum(each.belief.alpha_beta), each.belief.mean) for each in tried]
    coin = sum(size * mean * (1 - mean) for size, mean in sizes) / sum(size for size, _ in sizes)
    freedom = sum(len(each.top.rows) - 1 for each in tried)
    return min(coin, (sum(each.scatter for each in tried) + 2 * coin) / (freedom + 2))


def faded(table: Table, rows: Rows, now: float, query: Query) -> tuple[Floats, Floats]:
    """As `case_outcomes.reward_totals`, with old outcomes faded. Those without a time stay."""
    if not query.fades:
        return case_outcomes.reward_totals(table, rows)
    lives = case_times.half_lives(table, query.ranking, rows)
    own = table.role("outcome")[rows]
    has_own = ~np.isnan(own)
    counts = case_times.strength(table.role("time")[rows], lives, now) * has_own
    rewards = counts * np.where(has_own, own, 0)
    tally = Tally(table.period, now)
    for at in table.facts[OUTCOMES].take(rows).nonzero()[0].tolist():
        row = rows.item(at)
        history = table.history_at(row)
        tally.over(history.contents(), table.has_first(row), lives.item(at))
        rewards[at] += tally.total
        counts[at] += tally.outcomes
        if table.has_first(row) and (first := history.first(has_own.item(at))):
            weight = case_times.strength(np.float64(events.instant(first.at)), lives[at], now)
            rewards[at] += weight * (first.reward or 0)
            counts[at] += weight
    return case_outcomes.in_wins(table.rewards, rewards, counts), counts


def own_cases(scorer: Scorer, label: str, count: int) -> TopK:
    """So many of an option's nearest cases that have outcomes; if none has, its nearest cases.

    Where outcomes fade there are more, from which the fresh ones can be picked.
    """
    table, ranking = scorer.table, scorer.query.ranking
    index = table.by_solution()
    cases = index.cases(table.labels().codes.get(label, -1))[: table.size]
    if scorer.query.fades:
        count = max(count, ranking.pool)
    all_rated = index.solved_and_rated + index.unsolved == table.size
    top = voting.nearest(scorer, count, cases if all_rated else cases & index.rated[: table.size])
    return top if len(top.rows) else voting.nearest(scorer, ranking.k, cases)


def is_faint(top: TopK, counts: Floats, nearest: float) -> bool:
    """A stray outcome far from the query must not overrule close cases that have none."""
    return not len(top.rows) or top.scores.dot(counts) < (FAINT - 1e-12) * nearest


def by_vote(scorer: Scorer, now: float, label: str, nearest: float) -> RewardEstimate:
    """An option's outcomes, weighed by score. `nearest` is the best score of any legal case."""
    table, query = scorer.table, scorer.query
    top = own_cases(scorer, label, query.ranking.k)
    rewards, counts = case_outcomes.reward_totals(table, top.rows)
    if is_faint(top, counts, nearest):
        return RewardEstimate.blank(top)
    sharpness = table.schema.reuse_settings.sharpness
    weights = top.scores if sharpness == 1 else top.scores**sharpness
    if query.fades:
        recorded = counts
        rewards, counts = faded(table, top.rows, now, query)
        if counts.any():
            # Otherwise old cases that are a little nearer would hide everything recent.
            freshness = counts / np.maximum(recorded, 1)
            kept = top_k.with_ties(weights * freshness, query.ranking.k)
            top, weights = top.part(kept), weights[kept]
            rewards, counts = rewards[kept], counts[kept]
    if sharpness > 1:
        # Sharpness shares the weight among cases. It must not make all of them count for nothing.
        weights = voting.vote_weights(table.schema, top.scores) * top.scores.max()
    wins, losses, terms = outcome_arithmetic.weighed(weights, rewards, counts, 2 * PRIOR)
    scatter = outcome_arithmetic.scatter(rewards, counts)
    return RewardEstimate.of_vote(Belief(wins, losses), top, terms, scatter)
