"""A numeric solution: the neighbours' weighted mean, adapted to the query where that helps."""

import numpy as np

from cbr.arrays import Floats
from cbr.retrieval import order, signals
from cbr.retrieval.scorer import Scorer, Top
from cbr.reuse import rewards, solutions, voting
from cbr.reuse.advice import Verdict
from cbr.reuse.solutions import SolutionSummary
from cbr.similarity.aggregation import contributions

NEIGHBOURHOOD = 60
"""The cases from which slopes are learned and errors measured."""
_PENALTIES = (1e-6, 1.0, 5.0, 25.0)
_CLEARLY_BETTER = 0.9
_Z90 = 1.645


def _differences(scorer: Scorer, top: Top) -> Floats:
    """A row for each case: its numbers less the query's, and its dissimilarity in the rest."""
    shape = scorer.query.shape
    local = scorer.local.similarities(top.rows)
    result = 1 - local
    for at, (feature, asked) in enumerate(zip(shape.features, scorer.query.asked, strict=True)):
        stored = scorer.table.values[shape.columns[at], top.rows]
        if (offsets := feature.measure.offsets(asked, stored)) is not None:
            result[at] = offsets
    known = np.isfinite(result)
    means = np.where(known, result, 0).sum(1) / np.maximum(known.sum(1), 1)
    return np.where(known, result, means[:, None]).T


def _held_out_mean(scorer: Scorer, differences: Floats) -> Floats:
    """The matrix that predicts each case from its own k nearest among the others."""
    shape, count = scorer.query.shape, len(differences)
    spans = np.where(
        np.isfinite(shape.reaches[:, 0]), shape.reaches[:, 0], np.ptp(differences, axis=0)
    )
    scaled = (differences / np.where(spans, spans, 1)).T
    apart = contributions(np.abs(scaled[:, None] - scaled[..., None]), shape.shares[:, None, None])
    distances = apart.total + np.diag(np.full(count, np.inf))
    k = min(scorer.query.ranking.k, count - 1)
    near = distances <= np.partition(distances, k - 1)[:, k - 1 : k] + 1e-12
    weights = near * np.clip(1 - distances, 1e-3, 1) ** min(
        scorer.table.schema.reuse.get("sharpness", 1), 80
    )
    matrix: Floats = weights / weights.sum(1, keepdims=True)
    return matrix


def _slopes(differences: Floats, amounts: Floats, held_out: Floats) -> tuple[Floats, float]:
    """Ridge slopes and their mean squared error, or no slopes if they do not clearly lower it."""
    plain = float(np.mean((amounts - held_out @ amounts) ** 2))
    best, least, error = np.zeros(differences.shape[1]), _CLEARLY_BETTER * plain, plain
    scales = differences.std(0)
    scales[~(scales > 1e-12 * np.abs(differences).max(0))] = np.inf
    centred = (differences - differences.mean(0)) / scales
    if len(amounts) < 5 or not centred.size or not np.isfinite(centred).all():
        return best, error
    left, strengths, right = np.linalg.svd(centred, full_matrices=False)
    for penalty in _PENALTIES:
        shrunk = strengths / (strengths**2 + penalty)
        slopes = right.T @ (shrunk * (left.T @ (amounts - amounts.mean()))) / scales
        rest = amounts - differences @ slopes
        # Dividing by one less the leverage undoes each case's own pull on the slopes.
        leverage = left**2 @ (strengths * shrunk) + 1 / len(amounts)
        trial = float(np.mean(((rest - held_out @ rest) / (1 - leverage)) ** 2))
        if trial < least and leverage.mean() < 0.7:
            best, least, error = slopes, trial, trial
    return best, error


def estimate(scorer: Scorer, summary: SolutionSummary, now: float) -> Verdict | None:
    table, k = scorer.table, scorer.query.ranking.k
    amounts = solutions.amounts(table)
    known = ~np.isnan(amounts)
    top = voting.nearest(scorer, k, known)
    if not len(top.rows):
        return None
    top = voting.part(top, order.first(table, top.rows, top.scores, len(top.rows)))
    weights = voting.votes(table.schema, top.scores) * table.counts[top.rows]
    if summary.rated:
        # As an outcome fades, its case is judged more and more like one without any.
        earned, left = rewards.faded(table, top.rows, now, scorer.query.ranking.half_life)
        counts = table.derived(signals.tallies)[1][top.rows]
        merited = weights * np.maximum(0.5 + (earned - left / 2) / np.maximum(counts, 1), 0)
        weights = merited if merited.any() else weights
    weights = weights / weights.sum()
    around = scorer.top(NEIGHBOURHOOD, known)
    with np.errstate(all="ignore"):
        slopes, error = np.zeros(len(scorer.query.asked)), summary.variance
        if len(around.rows) > 1:
            differences = _differences(scorer, around)
            held_out = _held_out_mean(scorer, differences)
            slopes, error = _slopes(differences, amounts[around.rows], held_out)
        adapted = amounts[top.rows] - (_differences(scorer, top) @ slopes if slopes.any() else 0)
    anchor = adapted[weights.argmax()]  # So that equal amounts give exactly that amount.
    value = float(anchor + weights @ (adapted - anchor))
    # No case vouches for the part of an adaptation that passes every amount seen nearby.
    seen = amounts[np.concatenate([around.rows, top.rows])]
    beyond = (value - float(np.clip(value, seen.min(), seen.max()))) / _Z90
    error += beyond * beyond
    margin = _Z90 * float(np.sqrt(error)) * (1 + 2 / len(around.rows))
    explained = 1 - error / summary.variance if summary.variance else float(summary.count > 1)
    shares = list(voting.tally(scorer, top).values())[: max(k, voting.EVIDENCE)]
    options = [voting.option(scorer, voting.part(top, own), share) for share, own in shares]
    how = ", adapted to the query's differences" if slopes.any() else ""
    reason = f"The weighted mean of the {len(top.rows)} nearest cases{how}."
    return Verdict(
        value, max(0.0, explained), options, reason, [], (value - margin, value + margin)
    )
