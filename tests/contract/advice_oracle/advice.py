"""Which method answers a question, and which option is then advised."""

import collections
import functools
from typing import NamedTuple

from tests.contract.advice_oracle import intervals, kriged_classes, regression, rewards, voting
from tests.contract.advice_oracle.option import Option


class Advice(NamedTuple):
    solution: object
    confidence: float
    options: list[Option]
    """The advised option is the first."""


def uses_kriging(question):
    return question.method != "vote"


def estimate(question):
    """The advice for a numeric solution. The query must have a precedent."""
    if uses_kriging(question) and not rewards.outcomes_decide(question):
        return intervals.with_interval(question, regression.krige(question))
    return intervals.with_interval(question, regression.vote(question))


def recommend(question):
    """The advice for a categorical solution."""
    options = ranked_options(question)
    if not options:
        return Advice(None, 0.0, [])
    if question.costs:
        options = by_cost(question, options)
    best = options[0]

    # An untried option is expected to earn the middle of the range, which may beat all the others.
    untried = [option for option in options if not option.cases]
    if untried and best.expected_reward is not None and round(best.belief.mean, 12) < 0.5:
        best = min(untried, key=lambda option: question.among.index(option.solution))
        best.probability = 0.0
    others = [option for option in options if option is not best]
    return Advice(best.solution, best.probability, [best, *others])


def ranked_options(question):
    kriged = uses_kriging(question)
    if not question.costs and rewards.outcomes_decide(question):
        if not kriged:
            return rewards.by_reward(question, rewards.weigh_outcomes)
        learned, question = rewards.learn(question)
        return rewards.by_reward(question, functools.partial(rewards.krige_outcomes, learned))
    return kriged_classes.krige(question) if kriged else voting.vote(question)


def by_cost(question, truths):
    """The legal options, the least expected cost first. Any stored solution may be the truth."""
    known = {truth.solution: truth for truth in truths}
    options = [known.get(solution, Option(solution)) for solution in question.among or known]
    total = sum(truth.probability for truth in truths)
    for option in options:
        option.expected_cost = 0.0
        for truth in truths:
            default = 0 if option.solution == truth.solution else 1
            cost = question.costs.get(truth.solution, {}).get(option.solution, default)
            option.expected_cost += cost * truth.probability / total
    return sorted(options, key=lambda option: round(option.expected_cost, 12))


def thompson_shares(options, rng, draws):
    """How often each solution has the best of one draw from every belief (Thompson sampling)."""
    picks = collections.Counter()
    for _ in range(draws):
        picks[max(options, key=lambda option: option.belief.draw(rng)).solution] += 1
    return {option.solution: picks[option.solution] / draws for option in options}
