"""The estimate of a numeric solution, by vote or by kriging, and the error to expect of it."""

import math
from typing import NamedTuple

from tests.contract.advice_oracle import kriging, learning, rewards, slopes, voting
from tests.contract.advice_oracle.algebra import weighted_mean
from tests.contract.advice_oracle.question import nearest

Z90 = 1.645
"""Nine tenths of a normal distribution lie within this many deviations of its mean."""


class Estimate(NamedTuple):
    value: float
    squared_error: float
    sample_size: float
    """How many cases the error was measured on."""
    may_skew: bool = False


def mean_solution(cases):
    return weighted_mean([case.solution for case in cases], [case.count for case in cases])


def solution_variance(cases):
    mean = mean_solution(cases)
    return weighted_mean([(x.solution - mean) ** 2 for x in cases], [x.count for x in cases])


def voter_weights(question, voters):
    """A case's vote, times its mean reward. Without outcomes, or once they fade, that is 0.5."""
    weight, tallies = voting.vote_weights(question, voters), rewards.tally(question, voters)
    votes = [weight[case] * case.count for case in voters]
    rewarded = []
    for case, vote in zip(voters, votes, strict=True):
        wins, trials = tallies[case]
        rewarded.append(vote * (0.5 + (wins - trials / 2) / max(len(case.outcomes), 1)))
    return rewarded if any(rewarded) else votes


def nearly_nearest(cases, k):
    """How far each counts. Past the k-th it fades out, from a fifth of the edge's width on."""
    last = min(case.score for case in nearest(cases, k))
    width = min(5e-5 * last, max((1 - last) / 100, 1e-11))
    shares = {case: min((1 - (last - case.score) / width) / 0.8, 1) for case in cases}
    return {case: share for case, share in shares.items() if share > 0}


def vote(question):
    """The weighted mean of the k nearest solutions, adapted by slopes from the 60 nearest."""
    presence, sample = nearly_nearest(question.cases, question.k), question.cases[:60]
    voters = list(presence)
    weights = [
        presence[x] * y for x, y in zip(voters, voter_weights(question, voters), strict=True)
    ]
    found, error = {}, solution_variance(question.partition)
    if len(sample) > 1:
        found, error = slopes.fit(question, sample)
    value = weighted_mean(
        slopes.adapt(voters, slopes.differences(question, voters), found), weights
    )
    if len(voters) > 60 and not found:
        # So many cases tie that the first 60 are no fair sample.
        error = max(error, weighted_mean([(x.solution - value) ** 2 for x in voters], weights))

    # The interval must reach back to the solutions nearby, if the slopes lead past them all.
    seen = [case.solution for case in sample + voters]
    beyond = max(value - max(seen), min(seen) - value, 0)
    return Estimate(value, error + (beyond / Z90) ** 2, len(sample))


def krige(question):
    if len({case.solution for case in question.partition}) == 1:
        return vote(question)
    seen = [
        learning.Observation(x.record, None, x.count, {"number": x.solution})
        for x in question.cases
    ]
    learned, question = kriging.learn(question, seen)
    counts = kriging.counted(question, learned, question.cases)
    cases, solutions = list(counts), {x: x.solution for x in counts}
    trend = learned.trend(seen, "number", mean_solution(question.cases))
    mean = weighted_mean(solutions.values(), counts.values())
    variance = weighted_mean([(x.solution - mean) ** 2 for x in cases], counts.values())
    misses = weighted_mean([(x.solution - trend(x.record)) ** 2 for x in cases], counts.values())
    can_judge = learned.is_auto and len(kriging.by_problem(question, cases)) >= 8
    if can_judge and misses > 3 * variance:  # The trend gives way, wholly from 3.25 times on.
        share = min((misses / variance - 3) / 0.25, 1) if variance else 1
        trend.overall += share * (mean - trend.overall)
        trend.coefficients = [(1 - share) * each for each in trend.coefficients]
        trend.freedom *= 1 - share
        learned.analysis.variance += share * (variance - learned.analysis.variance)
    if not learned.is_auto and kriging.solutions_fade(question):
        trend = learning.Trend(seen, "number", mean)
    fit = kriging.Kriging(question, learned, counts, [solutions], [trend])
    (value,) = fit.estimates

    # Where a problem repeats, its solutions show directly how much they vary.
    squares = [
        sum(counts[x] * (x.solution - truth) ** 2 for x in problem)
        for problem, truth in zip(fit.problems, fit.truths[0], strict=True)
    ]
    repeats = fit.repeats
    own_size = fit.sizes[0]
    has_come_up = sum(each[0].score > 1 - 1e-12 for each in fit.problems) == 1
    if has_come_up and own_size > 1 and repeats >= 8:
        # The variance over all the problems counts as 8 more repeats of the query's own.
        variance = (squares[0] + 8 * sum(squares) / repeats) / (own_size - 1 + 8)
        error = variance * (1 + 1 / own_size) + (value - fit.truths[0][0]) ** 2
    else:
        error = max(held_out_error(question, fit), sum(squares) / (repeats + 8))
    size = sum(math.sqrt(min(count, 1)) for count in counts.values())
    return Estimate(value, error, size, may_skew=True)


def held_out_error(question, fit):
    """Kriging's own variance, scaled by how far off it is for each neighbour that is left out."""
    if len(fit.problems) == 1:
        return solution_variance(question.partition)
    errors = []
    for i, truth in enumerate(fit.truths[0]):
        (guess,), deviation = fit.leave_out(i)
        if fit.sizes[i] < 1:  # A faded case misses by as much as a whole one would.
            deviation = math.sqrt(deviation**2 - fit.noise / fit.sizes[i] + fit.noise)
        errors.append(abs(truth - guess) / deviation)

    # Errors near the query count most. The bandwidth reaches to the 21st problem, or to the last.
    scores = [problem[0].score for problem in fit.problems]
    bandwidth = scores[0] - scores[min(20, len(scores) - 1)] + 1e-9
    closeness = [math.exp(-(scores[0] - score) / bandwidth) for score in scores]
    closeness = [x * math.sqrt(min(size, 1)) for x, size in zip(closeness, fit.sizes, strict=True)]
    # A normal error's deviation is 1.2533 times its mean size.
    scale = 1.2533 * weighted_mean(errors, closeness) * question.reuse.get("spread", 1)
    # The trend and refined weights have seen the neighbours, and fit them better than a new case.
    count, freedom = sum(case.count for case in question.cases), round(fit.trends[0].freedom, 6)
    optimism = (count + freedom) / max(count - freedom, 1) * (1.15 if fit.is_refined else 1)
    return scale**2 * (fit.variance + fit.noise) * optimism
