"""From an estimate and its error to a 90% interval and a confidence."""

import itertools
import math
import statistics
from typing import NamedTuple

from tests.contract import oracle
from tests.contract.advice_oracle import kriging
from tests.contract.advice_oracle.regression import Z90, mean_solution, solution_variance


class NumericAdvice(NamedTuple):
    solution: float
    confidence: float
    interval: tuple[float, float]
    novelty: float


def nearest_other_scores(question):
    """Each case's best score with another case, when it asks by the queried features."""
    assert len(question.partition) <= 256, "the engine would sample the cases"
    scores = []
    for case in question.partition:
        query = {name: case.record.get(name) for name in question.query}
        others = [other.record for other in question.partition if other is not case]
        found = [oracle.feature_score(question.schema, query, other) for other in others]
        scores.append(max(found, default=0))
    return scores


def novelty(question):
    """The share of the cases that lie nearer to another case than the query does to any."""
    best = question.cases[0].score
    if best > 1 - 1e-12:
        return 0.0
    if len(question.partition) == 1:
        return 1.0
    return statistics.fmean(score > best + 1e-12 for score in nearest_other_scores(question))


def remoteness(question):
    """How much farther out the query lies than 99% of the cases, in mean distances between two."""
    best = question.cases[0].score
    if len(question.partition) == 1:
        return 1.0
    scores = nearest_other_scores(question)
    excess = statistics.quantiles(scores, n=100, method="inclusive")[0] - best
    if excess <= 1e-12:
        return 0.0
    assert len(question.partition) <= 48, "the engine would sample the cases"
    pairs = itertools.combinations(question.partition, 2)
    mean_distance = statistics.fmean(kriging.distance(question, a, b) for a, b in pairs)
    return excess / mean_distance if mean_distance else 1.0


def with_interval(question, estimate):
    solutions = [case.solution for case in question.partition]
    unusual = novelty(question)
    remote = remoteness(question) if unusual > 0.9 else 0.0
    if min(solutions) < max(solutions):
        # Two cases at the mean distance differ by twice the variance. A trend adds the square.
        variance = solution_variance(question.partition)
        error = estimate.squared_error + 2 * variance * (remote + remote**2)
        margin = Z90 * math.sqrt(error) * (1 + 2 / estimate.sample_size)
        confidence = 1 - error / variance
    else:
        # Equal solutions give no scale but their own size.
        experiences = sum(case.count for case in question.partition)
        doubt = remote + (1 / experiences if experiences < 9 else 0)
        margin = doubt * (abs(estimate.value) or 1)
        confidence = 1 - doubt

    default_bounds = [0 if min(solutions) >= 0 else -math.inf, math.inf]
    low, high = question.reuse.get("bounds", default_bounds)
    value = min(max(estimate.value, low), high)
    ends = value - margin, value + margin
    mean = mean_solution(question.partition)
    is_skewed = min(solutions) > 0 and max(solutions) - mean > 2 * (mean - min(solutions))
    if estimate.may_skew and value > 0 and is_skewed:
        # A log-normal truth of the same mean and variance, with no less room above, and less below.
        variance = math.log(1 + (margin / Z90 / value) ** 2)
        centre, reach = math.log(value) - variance / 2, Z90 * math.sqrt(variance)
        ends = (
            (math.exp(centre - reach) + max(ends[0], 0)) / 2,
            max(math.exp(centre + reach), ends[1]),
        )
    interval = max(ends[0], low), min(ends[1], high)
    return NumericAdvice(value, max(confidence, 0), interval, unusual)
