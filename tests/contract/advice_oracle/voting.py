"""The weighted vote of the k nearest cases."""

from tests.contract.advice_oracle.option import Belief, Option
from tests.contract.advice_oracle.question import nearest, with_solution


def vote_weights(question, cases):
    """The vote of one experience of each case: its score over the best, to the `sharpness`."""
    best = max((case.score for case in cases), default=0)
    sharpness = question.reuse.get("sharpness", 1)
    return {case: (case.score / best) ** sharpness for case in cases}


def vote(question):
    """An option for each solution, the winner first. Empty if there is no precedent."""
    voters = nearest(question.legal_cases, question.k)
    if not voters:
        return []
    weight = vote_weights(question, voters)
    total = sum(case.count * weight[case] for case in voters)
    # Kish's effective sample size, with a voter for each experience.
    sample_size = total**2 / sum(case.count * weight[case] ** 2 for case in voters)
    smoothing = question.reuse.get("smoothing", 0.5)
    even_split = 1 / max(len(question.solutions), 2)

    options = []
    for solution in question.solutions:
        own = with_solution(voters, solution)
        votes = sum(case.count * weight[case] for case in own)
        option = Option(solution, votes / total, own)
        option.probability = (option.support * sample_size + even_split * smoothing) / (
            sample_size + smoothing
        )
        if own:
            option.belief = Belief(votes, total - votes)
        options.append(option)
    return sorted(options, key=rank)


def rank(option):
    """Equal support goes to the option with the nearest case, and then to the first by name."""
    best_score = option.cases[0].score if option.cases else 0
    return -round(option.support, 12), -round(best_score, 12), str(option.solution)
