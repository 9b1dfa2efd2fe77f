"""What each option has earned in the cases most like the query."""

import math
from collections.abc import Iterable, Mapping

import msgspec
import numpy as np

from cbr.core.arrays import Floats, Mask, Rows
from cbr.index import case_outcomes, case_times
from cbr.index.pages import Tally
from cbr.index.table import OUTCOMES, Table
from cbr.query.query import Query
from cbr.retrieval.scoring import top_k
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.scoring.top_k import TopK
from cbr.reuse import kriging, outcome_arithmetic, solutions, voting
from cbr.reuse.attributions import Attribution
from cbr.reuse.beliefs import PRIOR, UNKNOWN, Belief
from cbr.schema.reuse import DEFAULT_REWARD_NOISE
from cbr.storage import events

FAINT = 0.25
"""Outcomes count only if they weigh this share of one outcome of the nearest legal case."""


class RewardEstimate(msgspec.Struct, frozen=True, eq=False):
    """What is believed of one option, and the cases behind that."""

    belief: Belief
    top: TopK
    terms: list[float]
    """What each case adds to `prior`, on the scale of 0 to 1."""
    prior: float = UNKNOWN.mean
    scatter: float = 0.0
    """The cases' squared distances from their mean reward, each times its count of outcomes."""

    @classmethod
    def blank(cls, top: TopK) -> "RewardEstimate":
        return cls(UNKNOWN, top, [0.0] * len(top.rows))

    def attribution(self, table: Table) -> Attribution:
        units, raw = table.schema.rewards, self.prior + math.fsum(self.terms)
        terms = [term * (units.best - units.worst) for term in self.terms]
        found = Attribution.of(table, self.top.rows, terms, units.in_units(self.prior))
        return found.bounded(units.in_units(raw), units.in_units(self.belief.mean))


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

    def strength(times: Floats | np.float64, half_life: Floats) -> Floats:
        return np.exp2(-np.fmax(now - times, 0) / half_life)

    own = table.role("outcome")[rows]
    has_own = ~np.isnan(own)
    counts = strength(table.role("time")[rows], lives) * has_own
    rewards = counts * np.where(has_own, own, 0)
    tally = Tally(table.period, now)
    for at in table.facts[OUTCOMES].take(rows).nonzero()[0].tolist():
        row = rows.item(at)
        history = table.history_at(row)
        tally.over(history.contents(), table.has_first(row), lives.item(at))
        rewards[at] += tally.total
        counts[at] += tally.outcomes
        if table.has_first(row) and (first := history.first(has_own.item(at))):
            weight = strength(np.float64(events.instant(first.at)), lives[at])
            rewards[at] += weight * (first.reward or 0)
            counts[at] += weight
    return case_outcomes.in_wins(table.schema.rewards, rewards, counts), counts


def own_cases(scorer: Scorer, label: str, *, kriged: bool) -> TopK:
    """An option's nearest cases that have outcomes; if none has, its nearest cases."""
    table, ranking = scorer.table, scorer.query.ranking
    index = table.by_solution()
    cases = index.cases(table.labels().codes.get(label, -1))[: table.size]
    count = ranking.pool if scorer.query.fades else ranking.k
    if kriged:
        count = kriging.neighbours(scorer.query)
    all_rated = index.solved_and_rated + index.unsolved == table.size
    top = voting.nearest(scorer, count, cases if all_rated else cases & index.rated[: table.size])
    return top if len(top.rows) else voting.nearest(scorer, ranking.k, cases)


def _is_faint(top: TopK, counts: Floats, nearest: float) -> bool:
    """A stray outcome far from the query must not overrule close cases that have none."""
    return not len(top.rows) or top.scores.dot(counts) < (FAINT - 1e-12) * nearest


def by_vote(scorer: Scorer, now: float, label: str, nearest: float) -> RewardEstimate:
    """An option's outcomes, weighed by score. `nearest` is the best score of any legal case."""
    table, query = scorer.table, scorer.query
    top = own_cases(scorer, label, kriged=False)
    rewards, counts = case_outcomes.reward_totals(table, top.rows)
    if _is_faint(top, counts, nearest):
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
    return RewardEstimate(Belief(wins, losses), top, terms, scatter=scatter)


def _earned(table: Table, chosen: Mask | bool = True) -> dict[str, Belief]:
    codes, labels = table.role("solution"), solutions.labels(table)
    solved = ~np.isnan(codes) & chosen
    wins, counts = (
        np.bincount(codes[solved].astype(np.intp), each[solved], len(labels)).tolist()
        for each in table.derived(case_outcomes.reward_totals)
    )
    return {x: Belief(won, n - won) for x, won, n in zip(labels, wins, counts, strict=True)}


def overall(parts: Iterable[tuple[Table, Mask | None]]) -> dict[str, Belief]:
    """By label, what is believed of an option from its outcomes in the chosen cases, or in all."""
    beliefs: dict[str, Belief] = {}
    for table, chosen in parts:
        earned = table.derived(_earned) if chosen is None else _earned(table, chosen)
        for label, belief in earned.items():
            before = beliefs.get(label, UNKNOWN)
            beliefs[label] = Belief(before.wins + belief.wins, before.losses + belief.losses)
    return beliefs


def by_kriging(
    scorer: Scorer, earned: Mapping[str, Belief], now: float, label: str, nearest: float
) -> RewardEstimate:
    """An option's mean reward, moved by how its nearest cases differ from that."""
    table, query = scorer.table, scorer.query
    top = own_cases(scorer, label, kriged=True)
    rewards, counts = case_outcomes.reward_totals(table, top.rows)
    if _is_faint(top, counts, nearest):
        return RewardEstimate.blank(top)
    prior = earned[label]
    if query.fades:
        rewards, counts = faded(table, top.rows, now, query)
        # The mean of all time would bring back what has faded.
        prior = Belief(voting.total(rewards), voting.total(counts - rewards))
    fit = kriging.Kriging(scorer, top, np.maximum(counts, 1e-9), DEFAULT_REWARD_NOISE)
    rewards, counts = rewards[fit.kept], counts[fit.kept]
    terms = fit.influences * (rewards - prior.mean * counts) / np.maximum(counts, 1e-9)
    # The unknown part, in outcomes: that of the query's own place, and of the option's mean.
    unknown = fit.variance / fit.noise + (1 - fit.influences.sum()) ** 2 / sum(prior.alpha_beta)
    size = 2 * PRIOR + min(1 / max(unknown, 1e-300), prior.wins + prior.losses)
    wins = min(max((prior.mean + terms.sum()) * size - PRIOR, 0), size - 2 * PRIOR)
    belief = Belief(float(wins), float(size - 2 * PRIOR - wins))
    return RewardEstimate(
        belief, fit.top, terms.tolist(), prior.mean, outcome_arithmetic.scatter(rewards, counts)
    )
