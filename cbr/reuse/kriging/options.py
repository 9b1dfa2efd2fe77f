"""An option's reward by kriging, from the outcomes of its own cases."""

import math

import numpy as np

from cbr.core.arrays import Floats
from cbr.index import case_outcomes
from cbr.index.table import Table
from cbr.retrieval.scoring import top_k
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.scoring.top_k import TopK
from cbr.reuse import rewards, voting
from cbr.reuse.attributions import Attribution
from cbr.reuse.beliefs import PRIOR, Belief
from cbr.reuse.kriging import fading, fitting
from cbr.reuse.kriging.estimator import Kriging, Observed
from cbr.reuse.kriging.model import Model
from cbr.reuse.kriging.sites import Sites
from cbr.reuse.kriging.statistics import is_whole
from cbr.reuse.kriging.trend import Trend
from cbr.reuse.rewards import RewardEstimate

# Gaps are counted in distances between two cases. See `_gap`.
_REMOTE, UNKNOWN_FROM = 1 / 3, 0.8
ENOUGH_OUTCOMES, FEWEST_CASES = 40, 3
COIN = 0.25  # The most that a reward's variance can be.


def _freshest(scorer: Scorer, model: Model, top: TopK, now: float) -> tuple[TopK, Trend]:
    """The cases that are both near and recent, and the mean of what has not faded.

    The trend of all time would bring back what has faded, so there is none.
    """
    wins, counts = rewards.faded(scorer.table, top.rows, now, scorer.query)
    count = voting.total(counts)
    mean = (voting.total(wins) + PRIOR) / (count + 2 * PRIOR)
    neighbours = fitting.neighbours(scorer.query, "rewards")
    return fading.freshest(top, counts, model, neighbours), Trend([mean], count)


def _enough(top: TopK, counts: Floats) -> TopK:
    """The nearest cases that have enough outcomes between them.

    A case with many is already an average. If it has taken in others, as under a capacity, it also
    speaks for the states around it, and farther cases would only blur that.
    """
    if counts.sum() <= ENOUGH_OUTCOMES:
        return top
    nearest_first = np.argsort(-top.scores)
    needed = int(counts[nearest_first].cumsum().searchsorted(ENOUGH_OUTCOMES)) + 1
    return top.only(top_k.with_ties(top.scores, max(needed, FEWEST_CASES)))


def _observed(scorer: Scorer, top: TopK, now: float, overall: float) -> Observed:
    totals, counts = recorded = case_outcomes.reward_totals(scorer.table, top.rows)
    if scorer.query.fades:
        totals, counts = rewards.faded(scorer.table, top.rows, now, scorer.query)
        counts = np.maximum(counts, fading.LEAST)
    won = tried = scatter = known = 0.0
    for total, count, unfaded in zip(
        totals.tolist(), counts.tolist(), recorded[0].tolist(), strict=True
    ):
        won, tried = won + total, tried + count
        is_binary = count > 1 and is_whole(unfaded)
        scatter += total * max(1 - total / count, 0) if is_binary else 0
        known += count if is_binary else 1
    # To a normal model, a run of losses from an option that seldom wins looks like no noise. So
    # outcomes tell for a low noise only as far as they are surprising under the overall mean.
    surprisal = -won * math.log(overall) - (tried - won) * math.log1p(-overall)
    return Observed(counts, totals / counts, None, scatter, known, surprisal / 2 + 1e-9)


def _gap(model: Model, top: TopK, nearest: float) -> float:
    """How much farther off an option's nearest case lies than the nearest case of any."""
    return max(nearest - top.scores.item(0), 0.0) / model.distance


def _belief(fit: Kriging, trend: Trend, mean: float, gap: float) -> Belief:
    """It is worth as many outcomes as would leave the same variance, but no more than there are."""
    overall = trend.means.array.item(0)
    # A coin that always lands one way has no variance, so a mean at an end is drawn inward.
    inner = min(max(mean, min(overall, 0.5) / 2), 1 - min(1 - overall, 0.5) / 2)
    noise = min(fit.scale() * fit.noise, overall * (1 - overall))
    variance = noise * (fit.variance / fit.noise + fit.trend_variance())
    # However alike the outcomes seem, the estimate is worth no more than those that it rests on.
    coin = inner * (1 - inner)
    variance = max(variance, coin * fit.sampling_variance())
    # Across a gap, nothing shows that the option behaves as it did where it was tried.
    variance += COIN * min(gap / UNKNOWN_FROM, 1) ** 4
    worth = round(min(coin / max(variance, 1e-300), trend.count), 6)
    wins = min(max(mean * (worth + 2 * PRIOR) - PRIOR, 0), worth)
    return Belief(wins, worth - wins)


def estimate(
    scorer: Scorer, model: Model, now: float, label: str, nearest: float
) -> RewardEstimate:
    """`nearest` is the best score of any legal case."""
    neighbours = fitting.neighbours(scorer.query, "rewards")
    top = rewards.own_cases(scorer, label, neighbours)
    counts = case_outcomes.reward_totals(scorer.table, top.rows)[1]
    if rewards.is_faint(top, counts, nearest):
        return RewardEstimate.blank(top)
    if scorer.query.fades:
        top, trend = _freshest(scorer, model, top, now)
    else:
        top, trend = _enough(top, counts), model.trend((label,))
    sites = Sites(scorer, top, neighbours)
    observed = _observed(scorer, sites.top, now, trend.means.array.item(0))
    fit = Kriging(scorer, sites, observed, trend, model)

    # No estimate is surer of the worst or the best reward than all the option's outcomes could be.
    raw, least = fit.estimates.item(0), PRIOR / (trend.count + 2 * PRIOR)
    mean, gap = min(max(raw, least), 1 - least), _gap(model, sites.top, nearest)

    def attribution(table: Table) -> Attribution:
        units = table.rewards
        found = fit.attribution(0, units.worst, units.best - units.worst)
        return found.bounded(units.in_units(raw), units.in_units(mean))

    belief = _belief(fit, trend, mean, gap)
    return RewardEstimate(mean, belief, sites.top, attribution, math.inf, gap > _REMOTE)
