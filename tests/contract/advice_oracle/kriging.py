"""Kriging: a Gaussian process among the nearest cases, with their similarity as its kernel."""

import math
from typing import NamedTuple

from tests.contract import oracle
from tests.contract.advice_oracle import algebra
from tests.contract.advice_oracle.question import nearest
from tests.contract.advice_oracle.voting import vote_weights


def neighbours(question):
    return max(question.reuse.get("neighbours", 64), question.k)


def feature_weights(question, names):
    return {name: question.schema["features"][name].get("weight", 1) for name in names}


def asked_share(question):
    """The share of the features' weight that the query has values for."""
    asked = feature_weights(question, question.query)
    every = feature_weights(question, question.schema["features"])
    return sum(asked.values()) / sum(every.values())


def distance(question, a, b):
    """1 less the similarity of two cases in the queried features, as the mean of both ways."""
    if a is b:
        return 0.0
    weights = feature_weights(question, question.query)
    similarities = []
    for name in weights:
        keys = question.schema["features"][name]
        x, y = a.record.get(name), b.record.get(name)
        if x is None or y is None:
            missing = keys.get("missing", 0)
            similarities.append(0.5 if missing == "ignore" else missing)
        else:
            similarities.append((oracle.local(keys, x, y) + oracle.local(keys, y, x)) / 2)
    return 1 - algebra.weighted_mean(similarities, weights.values())


def by_problem(question, cases):
    """Group the cases that have the same value in every queried feature."""
    groups = {}
    for case in cases:
        values = tuple(case.record.get(name) for name in question.query)
        groups.setdefault(values, []).append(case)
    return list(groups.values())


def covariance(kernel, noises):
    """The kernel plus the noise, which is raised until half of it would give a covariance."""
    extra = 0.0
    while True:
        with_half = algebra.plus_diagonal(kernel, [(noise + extra) / 2 for noise in noises])
        if algebra.is_positive_definite(with_half):
            return algebra.plus_diagonal(kernel, [noise + extra for noise in noises])
        extra = 3 * extra if extra else 0.01


class HeldOut(NamedTuple):
    """How the other problems predict one that is left out."""

    influences: list[float]
    """One for each problem, with 0 for the problem that is left out."""
    deviation: float
    """The error to expect, in the kernel's units."""


class Kriging:
    """The influence of each case on the query. `counts` has each case's number of observations.

    Cases with the same problem are one observation of it, with less noise, and share its influence.
    """

    def __init__(self, question, counts, default_noise=0.2):
        self.counts = counts
        self.problems = by_problem(question, counts)
        assert len(self.problems) <= 2 * neighbours(question), "the engine would sample the ties"
        self.sizes = [sum(counts[case] for case in problem) for problem in self.problems]

        # Features that the query leaves out move from the kernel into the noise, as if two cases
        # were 0.3 apart in them.
        asked, decay = asked_share(question), question.reuse.get("decay", 4)
        self.noise = question.reuse.get("noise", default_noise)
        self.noise += 1 - math.exp(-decay * (1 - asked) * 0.3)

        places = [problem[0] for problem in self.problems]
        kernel = [
            [math.exp(-decay * asked * distance(question, a, b)) for b in places] for a in places
        ]
        self.covariance = covariance(kernel, [self.noise / size for size in self.sizes])
        to_query = [math.exp(-decay * asked * (1 - case.score)) for case in places]
        influences = algebra.solve(self.covariance, to_query)
        # What remains unknown about the query, in the kernel's units.
        self.variance = max(0, 1 - algebra.dot(influences, to_query))

        self.influence = {}
        for problem, size, influence in zip(self.problems, self.sizes, influences, strict=True):
            for case in problem:
                self.influence[case] = influence * counts[case] / size
        self.blend_with_vote(question)

    def blend_with_vote(self, question):
        blend = question.reuse.get("blend", 0)
        weight = vote_weights(question, nearest(self.counts, question.k))
        votes = {case: weight[case] * self.counts[case] for case in weight}
        for case, influence in self.influence.items():
            share = votes.get(case, 0) / sum(votes.values())
            self.influence[case] = (1 - blend) * influence + blend * share

    def estimate(self, values, mean):
        """From a value for each case: the mean, moved by how far the cases lie from it."""
        return mean + sum(self.influence[case] * (values[case] - mean) for case in self.influence)

    def problem_means(self, values):
        """From a value for each case, the mean of each problem's cases."""
        return [
            algebra.weighted_mean([values[x] for x in problem], [self.counts[x] for x in problem])
            for problem in self.problems
        ]

    def leave_out(self, i):
        """Krige problem number i from the others."""
        others = [j for j in range(len(self.problems)) if j != i]
        among_others = [[self.covariance[a][b] for b in others] for a in others]
        to_problem = [self.covariance[i][j] for j in others]
        influences = algebra.solve(among_others, to_problem)
        variance = self.covariance[i][i] - algebra.dot(influences, to_problem)
        return HeldOut([*influences[:i], 0.0, *influences[i:]], math.sqrt(variance))
