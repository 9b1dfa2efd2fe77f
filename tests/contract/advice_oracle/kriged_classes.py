"""Kriging for categories: each class is a column of 0 and 1, with calibrated probabilities."""

import math

from tests.contract.advice_oracle import algebra, kriging, learning, voting
from tests.contract.advice_oracle.option import Belief, Option
from tests.contract.advice_oracle.question import with_solution


def krige(question):
    """An option for each solution, the best first. Empty if there is no precedent."""
    seen = [learning.Observation(x.record, None, x.count, {x.solution: 1}) for x in question.cases]
    learned, question = kriging.learn(question, seen)
    if len({case.solution for case in question.legal_cases}) < 2:
        return voting.vote(question)
    counts = kriging.counted(question, learned, question.legal_cases)
    cases = list(counts)
    if not cases:
        return []
    experiences = sum(case.count for case in question.legal_cases)

    columns, trends = [], []
    for solution in question.solutions:
        columns.append({case: float(case.solution == solution) for case in cases})
        prior = sum(x.count for x in with_solution(question.legal_cases, solution)) / experiences
        # A regression over all the classes says nothing of a choice among some of them.
        all_legal = len(question.legal_cases) == len(question.cases)
        fades = kriging.solutions_fade(question)
        if fades:  # There is only the share among these cases, with the old one as one more.
            own = sum(counts[case] for case in with_solution(cases, solution))
            prior = (own + prior) / (sum(counts.values()) + 1)
        has_trend = all_legal and not fades
        trends.append((learned.trend if has_trend else learning.Trend)(seen, solution, prior))
    if kriging.solutions_fade(question):
        experiences = sum(counts.values()) + 1
    fit = kriging.Kriging(question, learned, counts, columns, trends)
    supports = as_shares(fit.estimates)

    # A schema's temperature was tuned on whole cases, so a partial query needs one of its own.
    temperature = question.reuse.get("temperature")
    if temperature is None or kriging.asked_share(question) < 0.8:
        temperature = fit_temperature(held_out_trials(fit), experiences)
    chances = probabilities(supports, temperature, experiences)

    sample_size = 1 / (fit.variance + fit.noise / sum(fit.sizes))
    options = []
    for solution, support, chance in zip(question.solutions, supports, chances, strict=True):
        option = Option(solution, support, with_solution(cases, solution), probability=chance)
        if option.cases or support == max(supports):
            option.belief = Belief(support * sample_size, (1 - support) * sample_size)
        options.append(option)
    return sorted(options, key=lambda x: (-round(x.support, 12), -len(x.cases), x.solution))


def as_shares(estimates):
    """A trend may carry an estimate below 0, which then counts as 0."""
    positive = [max(estimate, 0) for estimate in estimates]
    return [estimate / sum(positive) for estimate in positive]


def probabilities(supports, temperature, experiences):
    """A softmax of the log support. A small addition stands for what the cases cannot show."""
    addition = (0.2 + 2 / experiences) / len(supports)
    odds = [(support + addition) ** (1 / temperature) for support in supports]
    return [each / sum(odds) for each in odds]


def held_out_trials(fit):
    """For each problem, the classes' true shares and the supports that the others give them."""
    return [
        ([shares[i] for shares in fit.truths], as_shares(fit.leave_out(i).guesses))
        for i in range(len(fit.problems))
    ]


def fit_temperature(trials, experiences):
    """The posterior mean of the log temperature, over the seven temperatures 4, 2, 1 and so on.

    The prior is normal, about the log of 0.7 with a deviation of 0.5. Adding 0.001 to each
    probability keeps one mislabelled case from deciding the result.
    """
    logs = [math.log(4 / 2**step) for step in range(7)]
    log_posteriors = []
    for log in logs:
        log_posterior = -0.5 * ((log - math.log(0.7)) / 0.5) ** 2
        for true_shares, supports in trials:
            chances = probabilities(supports, math.exp(log), experiences)
            log_posterior += algebra.dot(true_shares, [math.log(x + 0.001) for x in chances])
        log_posteriors.append(log_posterior)
    posteriors = [math.exp(each - max(log_posteriors)) for each in log_posteriors]
    return math.exp(algebra.weighted_mean(logs, posteriors))
