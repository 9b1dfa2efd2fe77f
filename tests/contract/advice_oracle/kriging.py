"""Kriging: a Gaussian process among the nearest cases, with their similarity as its kernel."""

import itertools
import math
from typing import NamedTuple

from tests.contract import oracle
from tests.contract.advice_oracle import algebra, learning
from tests.contract.advice_oracle.question import nearest, top_k
from tests.contract.advice_oracle.voting import vote_weights

NOISES = [0.01 * 10 ** (5 * step / 7) for step in range(8)]


def neighbours(question, of_option=False):
    usual = 64 if question.method == "kriging" else 24 if of_option and not question.fades else 48
    return max(question.reuse.get("neighbours", usual), question.k)


def solutions_fade(question):
    return question.fades and "time" in question.schema


def counted(question, learned, cases):
    """The cases from which a class or a number is kriged, and what each counts for.

    Under a half-life, they are the best by nearness and freshness together. A repeat without a
    time does not fade, and the freshest case counts as at least one.
    """
    if not solutions_fade(question):
        return {case: case.count for case in nearest(cases, neighbours(question))}
    cases, latest = nearest(cases, max(neighbours(question), 100)), question.latest_time()
    counts = {x: question.strength(x, x.time, latest) + x.count - 1 for x in cases}
    usual = 1 / learned.distance if learned.is_auto else 4
    decay = question.reuse.get("decay", usual) * asked_share(question)
    kept = top_k(
        cases, neighbours(question), lambda x: math.log(min(counts[x], 1)) + decay * x.score
    )
    return {case: counts[case] / min(max(counts.values()), 1) for case in kept}


def learn(question, observations):
    """What is learned, and the question under the weights that advice then goes by."""
    learned = learning.Learned(question, observations)
    return learned, question.under(learned.weights) if learned.has_own_weights else question


def feature_weights(question, names):
    return {name: question.schema["features"][name].get("weight", 1) for name in names}


def asked_share(question):
    """The share of the features' weight that the query has values for."""
    if question.method == "auto":
        return 1
    asked = feature_weights(question, question.query)
    every = feature_weights(question, question.schema["features"])
    return sum(asked.values()) / sum(every.values())


def loss(keys, x, y):
    """1 less the similarity of two values, as the mean of both ways."""
    if x is None or y is None:
        missing = keys.get("missing", 0)
        return 0.5 if missing == "ignore" else 1 - missing
    return 1 - (oracle.local(keys, x, y) + oracle.local(keys, y, x)) / 2


def losses(question, a, b):
    """By queried feature, its weighted part in the distance between two cases."""
    weights = learning.normalised(feature_weights(question, question.query))
    features = question.schema["features"]
    return {
        name: 0 if a is b else weight * loss(features[name], a.record.get(name), b.record.get(name))
        for name, weight in weights.items()
    }


def distance(question, a, b):
    return sum(losses(question, a, b).values())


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

    guesses: list[float]
    """One for each column."""
    deviation: float
    """The error to expect, in the kernel's units."""


class Kriging:
    """The influence of each case on the query. `counts` has each case's number of observations.

    Cases with the same problem are one observation of it, with less noise, and share its influence.
    Each of the `columns` has a value for each case, and a trend.
    """

    def __init__(self, question, learned, counts, columns, trends, most_evidence=None, binary=()):
        """`most_evidence` is given for rewards, with the cases of several wins and losses."""
        self.question, self.learned, self.counts, self.trends = question, learned, counts, trends
        self.problems = by_problem(question, counts)
        assert len(self.problems) <= 2 * neighbours(question), "the engine would sample the ties"
        self.places = [problem[0] for problem in self.problems]
        self.sizes = [sum(counts[case] for case in problem) for problem in self.problems]
        self.pool(columns, binary, are_rewards=most_evidence is not None)

        # Features that the query leaves out move from the kernel into the noise, as if two cases
        # were 0.3 apart in them.
        usual_decay = 1 / learned.distance if learned.is_auto else 4
        asked, decay = asked_share(question), question.reuse.get("decay", usual_decay)
        self.decay = decay * asked
        self.parts = [[losses(question, a, b) for b in self.places] for a in self.places]
        kernel = self.kernel(dict.fromkeys(question.query, 1))
        self.noise = question.reuse.get("noise", 0.2 if most_evidence is None else 4)
        self.noise += 1 - math.exp(-decay * (1 - asked) * 0.3)
        if learned.is_auto and "noise" not in question.reuse:
            self.noise = self.likeliest_noise(kernel, most_evidence or math.inf)
        noises = [self.noise / size for size in self.sizes]
        self.covariance = covariance(kernel, noises)
        distances = [1 - case.score for case in self.places]
        may_refine = learned.has_own_weights and most_evidence is None
        self.is_refined = may_refine and len(question.query) > 1 and len(self.places) > 2
        if self.is_refined:
            factors = self.weight_factors(kernel)
            self.covariance = covariance(self.kernel(factors), noises)
            distances = [self.distance_to_query(case, factors) for case in self.places]

        to_query = [math.exp(-self.decay * each) for each in distances]
        influences = algebra.solve(self.covariance, to_query)
        # What remains unknown about the query, in the kernel's units.
        self.variance = max(0, 1 - algebra.dot(influences, to_query))
        self.influence = {}
        for problem, size, influence in zip(self.problems, self.sizes, influences, strict=True):
            for case in problem:
                self.influence[case] = influence * counts[case] / size
        self.blend_with_vote(question)
        self.estimates = [
            trend(question.query)
            + sum(x * (column[case] - trend(case.record)) for case, x in self.influence.items())
            for column, trend in zip(columns, trends, strict=True)
        ]

    def pool(self, columns, binary, are_rewards):
        self.truths = [self.problem_means(column) for column in columns]
        self.residuals = [
            [truth - trend(case.record) for truth, case in zip(truths, self.places, strict=True)]
            for truths, trend in zip(self.truths, self.trends, strict=True)
        ]
        self.scatter = sum(
            self.counts[case] * (column[case] - truth) ** 2
            for column, truths in zip(columns, self.truths, strict=True)
            for problem, truth in zip(self.problems, truths, strict=True)
            for case in problem
        )
        self.scatter += sum(self.counts[x] * columns[0][x] * (1 - columns[0][x]) for x in binary)
        analysis, cases = self.learned.analysis, len(self.learned.analysis.observations)
        known = sum(1 if are_rewards else max(count, 1) for count in self.counts.values())
        self.repeats = known - len(self.problems)
        self.repeats += sum(self.counts[case] - 1 for case in binary)
        self.usual_variance = analysis.variance
        if are_rewards:  # Two more cases with a coin's variance are assumed.
            self.usual_variance = (analysis.variance * cases + 0.5) / (cases + 2)

    def kernel(self, factors):
        return [
            [math.exp(-self.decay * sum(factors[x] * y for x, y in part.items())) for part in row]
            for row in self.parts
        ]

    def distance_to_query(self, case, factors):
        total, question = 0, self.question
        for name, weight in self.learned.weights.items():
            keys, own = question.schema["features"][name], case.record.get(name)
            if own is None:
                total += factors[name] * weight * loss(keys, None, None)
            else:
                total += (
                    factors[name] * weight * (1 - oracle.local(keys, question.query[name], own))
                )
        return total

    def squares(self, matrix):
        return sum(algebra.dot(x, algebra.solve(matrix, x)) for x in self.residuals)

    def scale(self, matrix, noise):
        """The kernel's unit of variance. The variance of all cases counts as four observations."""
        usual = self.usual_variance / (noise + 1 - math.exp(-self.decay * self.learned.distance))
        squares = self.squares(matrix) + self.scatter / noise
        return (squares + 4 * usual) / (len(self.problems) + self.repeats + 4)

    def likeliest_noise(self, kernel, most_evidence):
        """The posterior mean of the log noise. Its prior has a deviation of 2."""
        varying, surprises = 1 - math.exp(-self.decay * self.learned.distance), {}
        for noise in NOISES:
            matrix = algebra.plus_diagonal(kernel, [noise / size for size in self.sizes])
            if (rows := algebra.eliminate(matrix)) is not None:
                twice = sum(math.log(row[at]) for at, row in enumerate(rows))
                twice += self.repeats * math.log(noise) + 4 * math.log(noise + varying)
                twice += (len(rows) + self.repeats + 4) * math.log(self.scale(matrix, noise))
                surprises[noise] = twice / 2
        evidence = surprises[NOISES[-1]] - min(surprises.values())
        heeded = most_evidence / evidence if evidence > most_evidence else 1
        guess = self.learned.likely_noise()
        logs = [-heeded * y - (math.log(x / guess) / 2) ** 2 / 2 for x, y in surprises.items()]
        chances = [math.exp(each - max(logs)) for each in logs]
        return math.exp(algebra.weighted_mean(list(map(math.log, surprises)), chances))

    def weight_factors(self, kernel):
        """Each log weight takes one step, of at most 1.5, up the log likelihood's gradient."""
        inverse, size = algebra.inverse(self.covariance), len(self.places)
        solved = [algebra.solve(self.covariance, x) for x in self.residuals]
        scale, factors = self.squares(self.covariance) / size, {}
        for name in self.question.query:
            gradient = 0
            for i, j in itertools.product(range(size), repeat=2):
                slope = -self.decay * self.parts[i][j][name] * kernel[i][j]
                gradient += (sum(x[i] * x[j] for x in solved) / scale - inverse[i][j]) * slope / 2
            factors[name] = math.exp(min(max(gradient, -1.5), 1.5))
        return factors

    def blend_with_vote(self, question):
        blend = question.reuse.get("blend", 0)
        weight = vote_weights(question, nearest(self.counts, question.k))
        votes = {case: weight[case] * self.counts[case] for case in weight}
        for case, influence in self.influence.items():
            share = votes.get(case, 0) / sum(votes.values())
            self.influence[case] = (1 - blend) * influence + blend * share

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
        guesses = [
            trend(self.places[i].record) + algebra.dot(influences, [residuals[j] for j in others])
            for trend, residuals in zip(self.trends, self.residuals, strict=True)
        ]
        return HeldOut(guesses, math.sqrt(variance))
