"""Kriging for categories: each class is a column of 0 and 1, with calibrated probabilities."""

import math

from tests.contract.advice_oracle import algebra, kriging, voting
from tests.contract.advice_oracle.option import Belief, Option
from tests.contract.advice_oracle.question import nearest, with_solution


def krige(question):
    """An option for each solution, the best first. Empty if there is no precedent."""
    if len({case.solution for case in question.legal_cases}) < 2:
        return voting.vote(question)
    cases = nearest(question.legal_cases, kriging.neighbours(question))
    if not cases:
        return []
    fit = kriging.Kriging(question, {case: case.count for case in cases})
    experiences = sum(case.count for case in question.legal_cases)

    columns, priors = [], []
    for solution in question.solutions:
        columns.append({case: float(case.solution == solution) for case in cases})
        own = with_solution(question.legal_cases, solution)
        priors.append(sum(case.count for case in own) / experiences)
    supports = as_shares(map(fit.estimate, columns, priors))

    # A schema's temperature was tuned on whole cases, so a partial query needs one of its own.
    temperature = question.reuse.get("temperature")
    if temperature is None or kriging.asked_share(question) < 0.8:
        temperature = fit_temperature(held_out_trials(fit, columns, priors), experiences)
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


def held_out_trials(fit, columns, priors):
    """For each problem, the classes' true shares and the supports that the others give them."""
    true_shares = [fit.problem_means(column) for column in columns]
    trials = []
    for i in range(len(fit.problems)):
        influences = fit.leave_out(i).influences
        estimates = [
            prior + algebra.dot(influences, [share - prior for share in shares])
            for shares, prior in zip(true_shares, priors, strict=True)
        ]
        trials.append(([shares[i] for shares in true_shares], as_shares(estimates)))
    return trials


def fit_temperature(trials, experiences):
    """The posterior mean of the log temperature, over 20 temperatures from 0.1 to 4.

    The prior is normal, about the log of 0.7 with a deviation of 0.5. Adding 0.001 to each
    probability keeps one mislabelled case from deciding the result.
    """
    logs = [math.log(0.1) + step / 19 * math.log(4 / 0.1) for step in range(20)]
    log_posteriors = []
    for log in logs:
        log_posterior = -0.5 * ((log - math.log(0.7)) / 0.5) ** 2
        for true_shares, supports in trials:
            chances = probabilities(supports, math.exp(log), experiences)
            log_posterior += algebra.dot(true_shares, [math.log(x + 0.001) for x in chances])
        log_posteriors.append(log_posterior)
    posteriors = [math.exp(each - max(log_posteriors)) for each in log_posteriors]
    return math.exp(algebra.weighted_mean(logs, posteriors))
