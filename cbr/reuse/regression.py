"""A numeric solution by vote: the neighbours' weighted mean, adapted where that helps."""

import numpy as np

from cbr.core.arrays import Floats, Mask
from cbr.index import case_outcomes
from cbr.retrieval.matching import matches
from cbr.retrieval.scoring import top_k
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.scoring.top_k import TopK
from cbr.reuse import comparables, near_ties, rewards, solutions, voting
from cbr.reuse.advice import Option
from cbr.reuse.attributions import Attribution
from cbr.reuse.comparables import Grid
from cbr.reuse.intervals import Z90, Estimate
from cbr.reuse.solutions import SolutionSummary
from cbr.similarity import abilities

NEIGHBOURHOOD = 60
"""The cases from which slopes are learned and errors measured."""
PENALTIES = (1e-6, 1.0, 5.0, 25.0)
CLEARLY_BETTER, MOST_LEVERAGE = 0.9, 0.7


def _neighbourhood(scorer: Scorer, known: Mask | None) -> TopK:
    """Cases that nearly tie for its last place go by their ids, as those that tie do."""
    top = near_ties.best(scorer, NEIGHBOURHOOD, known)
    last = near_ties.kth(top.scores, NEIGHBOURHOOD)
    is_tied = np.abs(top.scores - last) <= near_ties.WHOLE * near_ties.width(last)
    scores = np.where(is_tied, last, top.scores)
    return top.part(top_k.ordered(scorer.table, top.rows, scores, NEIGHBOURHOOD))


def _differences(scorer: Scorer, top: TopK, presence: Floats | float = 1.0) -> Floats:
    """A row for each case: its numbers less the query's, and its dissimilarity in the rest."""
    feature_set = scorer.query.feature_set
    local = scorer.similarities(top.rows) if top.local is None else top.local
    result = 1 - local
    for at, (feature, asked) in enumerate(
        zip(feature_set.features, scorer.query.asked, strict=True)
    ):
        stored = scorer.table.values[feature_set.columns[at], top.rows]
        if (offsets := abilities.offsets(feature.measure, asked, stored)) is not None:
            result[at] = offsets
    known = np.isfinite(result)
    totals = (np.where(known, result, 0) * presence).sum(1)
    means = totals / np.maximum((known * presence).sum(1), 1)
    return np.where(known, result, means[:, None]).T


def _held_out_mean(scorer: Scorer, differences: Floats) -> Floats:
    """The matrix that predicts each case from its own k nearest among the others."""
    feature_set, count = scorer.query.feature_set, len(differences)
    ranges = np.ptp(differences, axis=0)
    ranges[ranges < 1e-12 * np.abs(differences).max(0)] = 0  # Rounding must not pass for a range.
    spans = np.array(
        [each.ramp or span for each, span in zip(feature_set.features, ranges, strict=True)]
    )
    scaled = (differences / np.where(spans, spans, 1)).T
    apart = np.einsum("f,fij", feature_set.shares, np.abs(scaled[:, None] - scaled[..., None]))
    distances = apart + np.diag(np.full(count, np.inf))
    k = min(scorer.query.ranking.k, count - 1)
    near = distances <= np.partition(distances, k - 1)[:, k - 1 : k] + 1e-12
    weights = near * np.clip(1 - distances, 1e-3, 1) ** min(
        scorer.table.schema.reuse_settings.sharpness, 80
    )
    matrix: Floats = weights / weights.sum(1, keepdims=True)
    return matrix


def _slopes(differences: Floats, numbers: Floats, held_out: Floats) -> tuple[Floats, float]:
    """Ridge slopes and their mean squared error, or no slopes if they do not clearly lower it."""
    plain = float(np.mean((numbers - held_out @ numbers) ** 2))
    best, error = np.zeros(differences.shape[1]), plain
    to_beat = CLEARLY_BETTER * plain
    scales = differences.std(0)
    scales[~(scales > 1e-12 * np.abs(differences).max(0))] = np.inf
    centred = (differences - differences.mean(0)) / scales
    if len(numbers) < 5 or not centred.size or not np.isfinite(centred).all():
        return best, error
    left, strengths, right = np.linalg.svd(centred, full_matrices=False)
    for penalty in PENALTIES:
        shrunk = strengths / (strengths**2 + penalty)
        slopes = right.T @ (shrunk * (left.T @ (numbers - numbers.mean()))) / scales
        rest = numbers - differences @ slopes
        # Dividing by one less the leverage undoes each case's own pull on the slopes.
        leverage = left**2 @ (strengths * shrunk) + 1 / len(numbers)
        trial = float(np.mean(((rest - held_out @ rest) / (1 - leverage)) ** 2))
        if trial < to_beat and leverage.mean() < MOST_LEVERAGE:
            best = slopes
            to_beat = error = trial
    return best, error


def options(scorer: Scorer, top: TopK) -> list[Option]:
    """The voters, by their solutions."""
    most = max(scorer.query.ranking.k, voting.EVIDENCE)
    listed = list(voting.Vote(scorer, top).options(most).values())
    total = sum(option.support for option in listed)
    for option in listed:
        option.probability = option.support / total
    return listed


def _weights(scorer: Scorer, top: TopK, summary: SolutionSummary, now: float) -> Floats:
    """Each case's share of the mean: by its score, its count, and how well it did."""
    table = scorer.table
    weights = voting.vote_weights(table.schema, top.scores) * table.counts[top.rows]
    weights *= near_ties.presence(top.scores, scorer.query.ranking.k)
    if summary.rated:
        # As an outcome fades, its case is judged more and more like one without any.
        earned, unfaded = rewards.faded(table, top.rows, now, scorer.query)
        _, recorded = table.derived(case_outcomes.reward_totals)
        mean_rewards = 0.5 + (earned - unfaded / 2) / np.maximum(recorded[top.rows], 1)
        merited = weights * np.maximum(mean_rewards, 0)
        weights = merited if merited.any() else weights
    shares: Floats = weights / weights.sum()
    return shares


def by_vote(scorer: Scorer, summary: SolutionSummary, now: float) -> Estimate | None:
    table, query = scorer.table, scorer.query
    numbers = solutions.as_numbers(table)
    known = table.derived(solutions.with_number)
    top = near_ties.nearest(scorer, query.ranking.k, known)
    if not len(top.rows):
        return None
    top = top.part(top_k.ordered(table, top.rows, top.scores, len(top.rows)))
    weights = _weights(scorer, top, summary, now)
    around = top if query.empty else _neighbourhood(scorer, known)
    with np.errstate(all="ignore"):
        slopes, error = np.zeros(len(query.asked)), summary.variance
        if len(around.rows) > 1 and not query.empty:
            differences = _differences(scorer, around)
            held_out = _held_out_mean(scorer, differences)
            slopes, error = _slopes(differences, numbers[around.rows], held_out)
        moves = np.zeros((len(top.rows), len(slopes)))
        if slopes.any():
            presence = near_ties.presence(top.scores, query.ranking.k)
            moves = -slopes * _differences(scorer, top, presence)
        shifts = weights @ moves
    own = numbers[top.rows]
    anchor = own[weights.argmax()]  # So that equal solutions give exactly that number.
    value = float(anchor + weights @ (own - anchor) + shifts.sum())
    if len(own) > NEIGHBOURHOOD and not slopes.any():
        # So many tie that the nearest 60 are no sample.
        error = max(error, float(weights @ (own - value) ** 2))
    # No case vouches for the part of an adaptation that passes every solution seen nearby.
    seen = numbers[np.concatenate([around.rows, top.rows])]
    beyond = (value - float(np.clip(value, seen.min(), seen.max()))) / Z90
    names, few = query.feature_set.names, np.arange(min(len(own), comparables.MOST))
    how = ", adapted to the query's differences" if slopes.any() else ""
    return Estimate(
        value=value,
        error=error + beyond * beyond,
        cases=len(around.rows),
        options=options(scorer, top),
        reason=f"The weighted mean of the {len(top.rows)} nearest cases{how}.",
        attribution=Attribution.of(
            table, top.rows, weights * own, features=names, adjustments=shifts.tolist()
        ),
        grid=Grid(matches(scorer, top.part(few)), own[few], weights[few], names, moves[few]),
    )
