"""A numeric solution: kriged, or the neighbours' weighted mean, adapted where that helps."""

import numpy as np

from cbr.core.arrays import Floats
from cbr.index import case_outcomes
from cbr.retrieval.scoring import top_k
from cbr.retrieval.scoring.scorer import Scorer, TopK
from cbr.reuse import kriging, rewards, solutions, voting
from cbr.reuse.advice import Option
from cbr.reuse.attributions import Attribution, Term
from cbr.reuse.intervals import Z90, Estimate
from cbr.reuse.solutions import SolutionSummary
from cbr.similarity import abilities
from cbr.similarity.aggregation import contributions

NEIGHBOURHOOD = 60
"""The cases from which slopes are learned and errors measured."""
PENALTIES = (1e-6, 1.0, 5.0, 25.0)
CLEARLY_BETTER, MOST_LEVERAGE = 0.9, 0.7
_ENOUGH_REPEATS = 8  # Fewer cannot show how far the solutions of one problem vary.
_BORROWED = 8  # How many repeats the other problems' scatter counts for, beside the query's own.
SPREAD_OF_MEAN_ERROR = 1.2533
"""A normal error's standard deviation over its mean size."""


def _differences(scorer: Scorer, top: TopK) -> Floats:
    """A row for each case: its numbers less the query's, and its dissimilarity in the rest."""
    feature_set = scorer.query.feature_set
    local = scorer.local.similarities(top.rows)
    result = 1 - local
    for at, (feature, asked) in enumerate(
        zip(feature_set.features, scorer.query.asked, strict=True)
    ):
        stored = scorer.table.values[feature_set.columns[at], top.rows]
        if (offsets := abilities.offsets(feature.measure, asked, stored)) is not None:
            result[at] = offsets
    known = np.isfinite(result)
    means = np.where(known, result, 0).sum(1) / np.maximum(known.sum(1), 1)
    return np.where(known, result, means[:, None]).T


def _held_out_mean(scorer: Scorer, differences: Floats) -> Floats:
    """The matrix that predicts each case from its own k nearest among the others."""
    feature_set, count = scorer.query.feature_set, len(differences)
    ranges = np.ptp(differences, axis=0)
    ranges[ranges < 1e-12 * np.abs(differences).max(0)] = 0  # Rounding must not pass for a range.
    spans = np.where(np.isfinite(feature_set.reaches[:, 0]), feature_set.reaches[:, 0], ranges)
    scaled = (differences / np.where(spans, spans, 1)).T
    apart = contributions(
        np.abs(scaled[:, None] - scaled[..., None]), feature_set.shares[:, None, None]
    )
    distances = apart.total + np.diag(np.full(count, np.inf))
    k = min(scorer.query.ranking.k, count - 1)
    near = distances <= np.partition(distances, k - 1)[:, k - 1 : k] + 1e-12
    weights = near * np.clip(1 - distances, 1e-3, 1) ** min(
        scorer.table.schema.reuse_settings.sharpness, 80
    )
    matrix: Floats = weights / weights.sum(1, keepdims=True)
    return matrix


def _slopes(differences: Floats, amounts: Floats, held_out: Floats) -> tuple[Floats, float]:
    """Ridge slopes and their mean squared error, or no slopes if they do not clearly lower it."""
    plain = float(np.mean((amounts - held_out @ amounts) ** 2))
    best, least, error = np.zeros(differences.shape[1]), CLEARLY_BETTER * plain, plain
    scales = differences.std(0)
    scales[~(scales > 1e-12 * np.abs(differences).max(0))] = np.inf
    centred = (differences - differences.mean(0)) / scales
    if len(amounts) < 5 or not centred.size or not np.isfinite(centred).all():
        return best, error
    left, strengths, right = np.linalg.svd(centred, full_matrices=False)
    for penalty in PENALTIES:
        shrunk = strengths / (strengths**2 + penalty)
        slopes = right.T @ (shrunk * (left.T @ (amounts - amounts.mean()))) / scales
        rest = amounts - differences @ slopes
        # Dividing by one less the leverage undoes each case's own pull on the slopes.
        leverage = left**2 @ (strengths * shrunk) + 1 / len(amounts)
        trial = float(np.mean(((rest - held_out @ rest) / (1 - leverage)) ** 2))
        if trial < least and leverage.mean() < MOST_LEVERAGE:
            best, least, error = slopes, trial, trial
    return best, error


def _options(scorer: Scorer, top: TopK) -> list[Option]:
    """The voters, by their amounts."""

    most = max(scorer.query.ranking.k, voting.EVIDENCE)
    options = list(voting.Vote(scorer, top).options(most).values())
    total = sum(option.support for option in options)
    for option in options:
        option.probability = option.support / total
    return options


def by_vote(scorer: Scorer, summary: SolutionSummary, now: float) -> Estimate | None:
    table, query = scorer.table, scorer.query
    amounts, known = solutions.as_numbers(table), table.derived(solutions.with_number)
    top = voting.nearest(scorer, query.ranking.k, known)
    if not len(top.rows):
        return None
    top = top.part(top_k.ordered(table, top.rows, top.scores, len(top.rows)))
    weights = voting.votes(table.schema, top.scores) * table.counts[top.rows]
    if summary.rated:
        # As an outcome fades, its case is judged more and more like one without any.
        earned, left = rewards.faded(table, top.rows, now, query)
        counts = table.derived(case_outcomes.reward_totals)[1][top.rows]
        merited = weights * np.maximum(0.5 + (earned - left / 2) / np.maximum(counts, 1), 0)
        weights = merited if merited.any() else weights
    weights = weights / weights.sum()
    around = top if query.empty else scorer.top(NEIGHBOURHOOD, known)
    with np.errstate(all="ignore"):
        slopes, error = np.zeros(len(query.asked)), summary.variance
        if len(around.rows) > 1 and not query.empty:
            differences = _differences(scorer, around)
            held_out = _held_out_mean(scorer, differences)
            slopes, error = _slopes(differences, amounts[around.rows], held_out)
        shifts = -slopes * (weights @ _differences(scorer, top)) if slopes.any() else slopes
    own = amounts[top.rows]
    anchor = own[weights.argmax()]  # So that equal amounts give exactly that amount.
    value = float(anchor + weights @ (own - anchor) + shifts.sum())
    if len(own) > NEIGHBOURHOOD and not slopes.any():
        # So many tie that the nearest 60 are no sample.
        error = max(error, float(weights @ (own - value) ** 2))
    # No case vouches for the part of an adaptation that passes every amount seen nearby.
    seen = amounts[np.concatenate([around.rows, top.rows])]
    beyond = (value - float(np.clip(value, seen.min(), seen.max()))) / Z90
    moves = zip(query.feature_set.features, shifts.tolist(), strict=True)
    adjustments = [Term("adjustment", each.name, shift) for each, shift in moves if shift]
    how = ", adapted to the query's differences" if slopes.any() else ""
    return Estimate(
        value,
        error + beyond * beyond,
        len(around.rows),
        _options(scorer, top),
        f"The weighted mean of the {len(top.rows)} nearest cases{how}.",
        Attribution.of(table, top.rows, weights * own).plus(adjustments),
    )


def by_kriging(scorer: Scorer, summary: SolutionSummary, mean: float) -> Estimate | None:
    table, query = scorer.table, scorer.query
    top = voting.nearest(scorer, kriging.neighbours(query), table.derived(solutions.with_number))
    if not len(top.rows) or not 0 < summary.variance < np.inf:
        return by_vote(scorer, summary, 0.0)
    fit = kriging.Kriging(scorer, top, table.counts[top.rows])
    top, error = fit.top, summary.variance
    centred = solutions.as_numbers(table)[top.rows] - mean
    truths, guesses, deviations = fit.held_out(centred[:, None])
    if len(truths) > 1:
        scale = float(
            kriging.closeness(fit.distances) @ (np.abs(truths - guesses)[:, 0] / deviations)
        )
        error = (SPREAD_OF_MEAN_ERROR * scale) ** 2 * (fit.variance + fit.noise)
        error *= table.schema.reuse_settings.spread**2
    terms = fit.influences * centred
    counts, own = table.counts[top.rows], fit.site == 0
    scatter, repeats = counts * (centred - truths[fit.site, 0]) ** 2, counts.sum() - len(truths)
    if fit.distances[0] < 1e-12 and fit.counts[0] > 1 and repeats >= _ENOUGH_REPEATS:
        # The query's own problem has come up before, and shows directly how its solution varies.
        variance = (scatter[own].sum() + _BORROWED * scatter.sum() / repeats) / (
            fit.counts[0] - 1 + _BORROWED
        )
        error = variance * (1 + 1 / fit.counts[0]) + (terms.sum() - truths[0, 0]) ** 2
    else:
        error = max(error, scatter.sum() / (repeats + _ENOUGH_REPEATS))
    return Estimate(
        mean + float(terms.sum()),
        float(error),
        len(top.rows),
        _options(scorer, top.part(top_k.with_ties(top.scores, query.ranking.k))),
        f"Kriged from the {len(top.rows)} nearest cases.",
        Attribution.of(table, top.rows, terms, mean),
    )
