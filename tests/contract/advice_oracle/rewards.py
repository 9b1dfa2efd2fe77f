"""What each option is expected to earn, from the outcomes of its own nearest cases."""

import collections
import itertools
import math
from typing import NamedTuple

from tests.contract.advice_oracle import best_option, kriging, learning, voting
from tests.contract.advice_oracle.cases import reward_range
from tests.contract.advice_oracle.option import UNTRIED, Belief, Option
from tests.contract.advice_oracle.question import nearest, top_k, with_solution


class Tally(NamedTuple):
    """A case's outcomes. Both sums shrink as the outcomes fade."""

    wins: float
    trials: float


class Evidence(NamedTuple):
    """The belief about one option, and the tally of each case behind it."""

    belief: Belief
    tallies: dict
    reward: float | None = None
    """If it is kriged, the estimate. The belief's mean is drawn further towards a half."""


def outcomes_decide(question):
    """Whether the nearest outcomes outweigh the cases without one that are at least as near."""
    rated = collections.Counter(case.solution for case in question.partition if case.outcomes)
    if not rated:
        return False
    runner_up = sorted(rated.values())[-2] if len(rated) > 1 else 0
    worth = max(question.k, runner_up)

    rated_cases = [case for case in question.legal_cases if case.outcomes]
    closest = top_k(rated_cases, 1, key=lambda case: case.score)
    score = closest[0].score if closest else 0
    outcomes = sum(len(case.outcomes) for case in closest)
    rivals = [x for x in question.legal_cases if not x.outcomes and x.score >= score - 1e-12]
    return len(rivals) < worth * max(outcomes, 1)


def tally(question, cases):
    """By case, its wins and trials, of which each counts for less as it ages."""
    latest = question.latest_time()
    tallies = {}
    for case in cases:
        wins = trials = 0.0
        for outcome in case.outcomes:
            strength = question.strength(case, outcome.time, latest)
            wins += strength * outcome.reward
            trials += strength
        tallies[case] = Tally(wins, trials)
    return tallies


def own_cases(question, solution, how_many):
    """An option's nearest cases that have outcomes, or if none has any, its k nearest cases."""
    own = with_solution(question.cases, solution)
    return nearest([case for case in own if case.outcomes], how_many) or nearest(own, question.k)


def evidence_share(question, cases):
    """The cases' outcomes, unfaded and weighted by score, over the score of the nearest case."""
    return sum(case.score * len(case.outcomes) for case in cases) / question.legal_cases[0].score


def weigh_outcomes(question, solution):
    """Add up the outcomes of an option's k nearest cases, each weighted by its score."""
    cases = own_cases(question, solution, max(question.k, 100) if question.fades else question.k)
    tallies = tally(question, cases)
    # A stray outcome far from the query must not overrule near cases that have none.
    if round(evidence_share(question, cases), 12) < 0.25:
        return Evidence(UNTRIED, tallies)

    sharpness = question.reuse.get("sharpness", 1)
    if question.fades:
        # Otherwise old cases that are a little nearer would hide everything recent.
        freshness = {case: tallies[case].trials / len(case.outcomes) for case in cases}
        cases = top_k(cases, question.k, key=lambda case: case.score**sharpness * freshness[case])

    # Above 1, sharpness only shifts weight between the cases: the nearest keeps its score.
    best = cases[0].score
    wins = losses = 0.0
    for case in cases:
        weight = best * (case.score / best) ** sharpness if sharpness > 1 else case.score**sharpness
        wins += weight * tallies[case].wins
        losses += weight * (tallies[case].trials - tallies[case].wins)
    return Evidence(Belief(wins, losses), {case: tallies[case] for case in cases})


def is_binary(case):
    """Only the total of a case's rewards is kept. A whole one is taken for wins and losses."""
    return len(case.outcomes) > 1 and abs(case.wins - round(case.wins)) < 1e-9


def as_known(case):
    """Its outcomes as counts with their mean rewards."""
    count, wins = len(case.outcomes), round(case.wins)
    if is_binary(case):
        return [(1, 1)] * wins + [(1, 0)] * (count - wins)
    return [(count, case.wins / count)] if count else []


def learn(question):
    seen = [
        learning.Observation(case.record, case.solution, count, {"reward": reward})
        for case in question.cases
        for count, reward in as_known(case)
    ]
    return kriging.learn(question, seen) if seen else (None, question)


def krige_outcomes(learned, question, solution):
    """Start from an option's trend, and move it by how its nearest cases differ from that."""
    how_many = kriging.neighbours(question, of_option=True)
    cases = own_cases(question, solution, max(how_many, 100) if question.fades else how_many)
    tallies = tally(question, cases)
    if not cases or round(evidence_share(question, cases), 12) < 0.25:
        return Evidence(UNTRIED, tallies)

    # Where outcomes fade, there is only the mean of the nearest cases, and fresh ones come first.
    everywhere = tally(question, with_solution(question.cases, solution))
    counted = tallies.values() if question.fades else everywhere.values()
    overall = Belief(sum(x.wins for x in counted), sum(x.trials - x.wins for x in counted))
    own = [each for each in learned.analysis.observations if each.group == solution]
    trend = (learning.Trend if question.fades else learned.trend)(own, "reward", overall.mean)
    if question.fades:
        usual = 1 / learned.distance if learned.is_auto else 4
        decay = question.reuse.get("decay", usual) * kriging.asked_share(question)
        cases = top_k(
            cases, how_many, lambda x: math.log(min(tallies[x].trials, 1)) + decay * x.score
        )
    else:  # Only so many are asked as have 40 outcomes between them, but at least three.
        so_far = itertools.accumulate(len(case.outcomes) for case in cases)
        cases = nearest(cases, max(3, 1 + sum(count < 40 for count in so_far)))
    tallies = {case: tallies[case] for case in cases}

    surprisal = -sum(
        x.wins * math.log(overall.mean) + (x.trials - x.wins) * math.log(1 - overall.mean)
        for x in tallies.values()
    )
    counts, means = (
        {x: tallies[x].trials for x in cases},
        {x: y.wins / y.trials for x, y in tallies.items()},
    )
    binary = [case for case in cases if is_binary(case) and counts[case] > 1]
    fit = kriging.Kriging(question, learned, counts, [means], [trend], surprisal / 2, binary)
    reward = min(max(fit.estimates[0], 0.5 / overall.size), 1 - 0.5 / overall.size)
    gap = (question.legal_cases[0].score - cases[0].score) / learned.distance
    return Evidence(kriged_belief(question, fit, overall, reward, gap), tallies, reward)


def kriged_belief(question, fit, overall, reward, gap):
    """It is worth as many outcomes as would leave the same variance, but no more than exist."""
    noise = min(fit.scale(fit.covariance, fit.noise) * fit.noise, overall.mean * (1 - overall.mean))
    of_mean = (1 - sum(fit.influence.values())) ** 2 / overall.size
    of_trend = fit.trends[0].leverage(question.query, fit.influence)
    variance = noise * (fit.variance / fit.noise + of_mean + of_trend)
    inner = min(max(reward, min(overall.mean, 0.5) / 2), 1 - min(1 - overall.mean, 0.5) / 2)
    shares = [sum(fit.influence[case] for case in problem) for problem in fit.problems]
    of_outcomes = sum(x**2 / size for x, size in zip(shares, fit.sizes, strict=True))
    variance = max(variance, inner * (1 - inner) * of_outcomes) + 0.25 * min(gap / 0.8, 1) ** 4
    trials = round(min(inner * (1 - inner) / variance, overall.wins + overall.losses), 6)
    wins = min(max(reward * (trials + 1) - 0.5, 0), trials)
    return Belief(wins, trials - wins)


def outcome_variance(evidence):
    """The variance of one outcome: that of a coin with the same mean, or less if the cases agree.

    The coin counts as two more cases.
    """
    tried = [each for each in evidence if each.belief != UNTRIED]
    if not tried:
        return 0.25
    beliefs = [each.belief for each in tried]
    coin = sum(x.size * x.mean * (1 - x.mean) for x in beliefs) / sum(x.size for x in beliefs)
    if any(each.reward is not None for each in tried):
        return coin  # A kriged belief has already been sized by the variance.
    squares = degrees_of_freedom = 0
    for each in tried:
        tallies = each.tallies.values()
        mean = sum(x.wins for x in tallies) / sum(x.trials for x in tallies)
        squares += sum(x.trials * (x.wins / x.trials - mean) ** 2 for x in tallies)
        degrees_of_freedom += len(tallies) - 1
    return min(coin, (squares + 2 * coin) / (degrees_of_freedom + 2))


def by_reward(question, judge):
    """The options, the best expected reward first. `judge` gives the evidence on one option."""
    support = {option.solution: option.support for option in voting.vote(question)}
    if not support:
        return []
    worst, best = reward_range(question.schema)
    options, evidence = [], []
    for solution in question.solutions:
        found = judge(question, solution)
        if found.tallies or question.among or question.method != "vote":
            option = Option(solution, support[solution], list(found.tallies), found.belief)
            reward = found.belief.mean if found.reward is None else found.reward
            option.expected_reward = worst + reward * (best - worst)
            options.append(option)
            evidence.append(found)

    chances = best_option.chances([x.belief for x in options], outcome_variance(evidence))
    for option, chance in zip(options, chances, strict=True):
        option.probability = chance
    return sorted((x for x in options if x.cases or question.among), key=rank)


def rank(option):
    """Options with cases come first. Equal expected rewards are settled by the vote."""
    reward, support = round(option.expected_reward, 11), round(option.support, 12)
    return not option.cases, -reward, -support, option.solution
