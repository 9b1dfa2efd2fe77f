"""What "auto" learns from the cases that pass `where`: weights, a trend and a guess at the noise.

The engine keeps running sums. Here everything is worked out from the cases. Numbers must have a
`range` and a plain curve.
"""

import collections
import itertools
import math
from typing import NamedTuple

from tests.contract.advice_oracle import algebra


class Observation(NamedTuple):
    record: dict
    group: object
    """The option, if rewards are estimated."""
    count: float
    targets: dict
    """By channel, the mean target."""


def size(keys, value):
    """From -0.5 to 0.5 over the range, and no more than one range beyond it."""
    low, high = keys["range"]
    return min(max((value - low) / (high - low), -1), 2) - 0.5


def bin_of(keys, value):
    if value is None or keys["type"] != "numeric":
        return value
    return min(max(math.floor(4 * (size(keys, value) + 0.5)), 0), 3)


def grouped(observations, key):
    cells = collections.defaultdict(list)
    for each in observations:
        cells[each.group, key(each.record)].append(each)
    return list(cells.values())


def count(cell):
    return sum(each.count for each in cell)


def channels(cell):
    return {channel for each in cell for channel in each.targets}


def mean(cell, value):
    return sum(each.count * value(each) for each in cell) / count(cell)


def mean_target(cell, channel):
    return mean(cell, lambda each: each.targets.get(channel, 0))


def squares_within(cells):
    return sum(
        each.count * (each.targets.get(channel, 0) - centre) ** 2
        for cell in cells
        for channel in channels(cell)
        for centre in [mean_target(cell, channel)]
        for each in cell
    )


class Analysis:
    """An analysis of variance, by the features of the query."""

    def __init__(self, features, observations):
        self.features, self.observations = features, observations
        self.groups = grouped(observations, lambda record: None)
        self.total = squares_within(self.groups)
        self.variance = self.total / count(observations)
        self.freedom = len(observations) - len(self.groups)
        self.columns = max(1, len(channels(observations)) - 1)
        self.error = math.sqrt(6 * len(self.groups) / self.columns) / max(self.freedom, 1)

    def explained(self, *names):
        """The squares that the bins of these features explain, and their degrees of freedom."""
        cells = grouped(
            self.observations, lambda x: tuple(bin_of(self.features[n], x.get(n)) for n in names)
        )
        return self.total - squares_within(cells), len(cells) - len(self.groups)

    def beyond_chance(self, squares, freedom, errors=0):
        if not 0 < freedom < self.freedom or self.total < 1e-12:
            return 0
        chance = (freedom + errors * math.sqrt(2 * freedom / self.columns)) / self.freedom
        return max(squares / self.total - chance, 0) / (1 - freedom / self.freedom)

    def sizes(self, cell, name):
        """The cases that have the number, how each differs from their mean, and the variance."""
        known = [each for each in cell if each.record.get(name) is not None]
        if not known:
            return [], None, 0
        keys = self.features[name]
        centre = mean(known, lambda each: size(keys, each.record[name]))

        def offset(each):
            return size(keys, each.record[name]) - centre

        return known, offset, mean(known, lambda each: offset(each) ** 2)

    def along_a_line(self, name):
        squares = 0
        for group in self.groups:
            known, offset, variance = self.sizes(group, name)
            for channel in channels(known) if variance > 1e-12 else ():
                product = sum(x.count * offset(x) * x.targets.get(channel, 0) for x in known)
                squares += product**2 / (variance * count(known))
        return squares

    def interaction(self, one, other):
        both, first, second = self.explained(one, other), self.explained(one), self.explained(other)
        extra = [both[at] - first[at] - second[at] for at in (0, 1)]
        return self.beyond_chance(*extra, math.sqrt(2 * math.log(len(self.features) + 1)))

    def share(self, name):
        alone = self.beyond_chance(*self.explained(name))
        if self.features[name]["type"] == "numeric":
            alone = max(alone, self.beyond_chance(self.along_a_line(name), len(self.groups)))
        together = [self.interaction(name, other) for other in self.features if other != name]
        return min(alone + max(together, default=0), 1)

    def distance(self, name):
        """About the similarity that two cases lose in a feature."""
        keys = self.features[name]
        if keys["type"] != "numeric":
            seen = collections.Counter()
            for each in self.observations:
                seen[each.record.get(name)] += each.count / count(self.observations)
            return 1 - sum(share**2 for value, share in seen.items() if value is not None)
        width = keys["range"][1] - keys["range"][0]
        reach = keys.get("reach", width)
        if isinstance(reach, dict):
            reach = min(float(reach.get(side, width)) for side in ("below", "above"))
        variance = self.sizes(self.observations, name)[2]
        return min(2 * math.sqrt(variance / math.pi) * width / reach, 1)


def normalised(weights):
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}


class Learned:
    def __init__(self, question, observations):
        features = {name: question.schema["features"][name] for name in question.query}
        self.analysis = analysis = Analysis(features, observations)
        self.weights = self.importance = normalised(
            {name: keys.get("weight", 1) for name, keys in features.items()}
        )
        self.is_auto = question.method == "auto"
        unweighted = not any("weight" in keys for keys in question.schema["features"].values())
        self.has_own_weights = self.is_auto and unweighted
        self.shares = {name: analysis.share(name) for name in features if self.is_auto}
        if self.has_own_weights:
            unexplained = max(1 - sum(self.shares.values()), 0)
            floor = 0.3 * analysis.error + 0.2 * unexplained / len(features)
            self.importance = normalised({x: (y + floor) ** 0.75 for x, y in self.shares.items()})
            least = {x: 0.002 + 0.3 * (floor / (y + floor)) ** 2 for x, y in self.shares.items()}
            found = {x: y / max(analysis.distance(x), least[x]) for x, y in self.importance.items()}
            most = max(found.values())
            self.weights = normalised({x: round(y / most, 6) for x, y in found.items()})
        self.distance = max(sum(y * analysis.distance(x) for x, y in self.weights.items()), 1e-6)

    def likely_noise(self):
        rest = math.prod(1 - min(x + self.analysis.error, 1) for x in self.shares.values())
        analysis = self.analysis
        if (
            analysis.total
            and analysis.freedom
            and all(
                keys["type"] != "numeric" and analysis.explained(name)[1] >= analysis.freedom
                for name, keys in analysis.features.items()
            )
        ):
            rest = 0  # No label repeats, so nothing shows that there is any noise.
        return 1.6 * (rest + 0.003) / (1 - rest + 0.003)

    def terms(self, cell):
        """Each as a function of a record, with its penalty."""
        error = self.analysis.error
        for name, share in self.shares.items():
            if cell[0].group is not None and error < 0.1 and share <= min(2 * error, 0.003):
                continue
            keys, ridge = self.analysis.features[name], 2.5 / self.importance[name]
            labels = {each.record.get(name) for each in cell}
            if keys["type"] == "numeric":
                labels &= {None}
                if (variance := self.analysis.sizes(self.analysis.observations, name)[2]) > 1e-12:
                    yield (
                        lambda x, n=name, k=keys: 0 if x.get(n) is None else size(k, x[n]),
                        ridge * variance,
                    )
            for label in labels:
                yield lambda x, n=name, v=label: float(x.get(n) == v), ridge

    def trend(self, cell, channel, overall):
        """For numbers that follow a line almost exactly, the penalties shrink."""
        terms, doubt = list(self.terms(cell)), 1
        if channel == "number" and terms:
            free = Trend(cell, channel, overall, [(x, 1e-6 * y) for x, y in terms])
            if (spare := len(cell) - 1 - round(free.freedom, 2)) >= 2:
                unexplained = (1 - free.explained / self.analysis.total) * (len(cell) - 1) / spare
                doubt = float(f"{min(max(unexplained / 0.2, 1e-6), 1):.3g}")
        return Trend(cell, channel, overall, [(x, doubt * y) for x, y in terms])


class Trend:
    """A ridge regression. With no terms, it is the overall mean."""

    def __init__(self, cell, channel, overall, terms=()):
        self.overall, self.terms = overall, [term for term, _ in terms]
        self.centres = [mean(cell, lambda x, f=term: f(x.record)) for term in self.terms]
        rows, counts = [self.offsets(each.record) for each in cell], [x.count for x in cell]
        columns = list(zip(*rows, strict=True)) if terms else []
        weighted = [[n * x for n, x in zip(counts, column, strict=True)] for column in columns]
        penalties = [penalty for _, penalty in terms]
        products = [[algebra.dot(a, b) for b in columns] for a in weighted]
        self.matrix = algebra.plus_diagonal(products, penalties)
        towards = [algebra.dot(a, [x.targets.get(channel, 0) for x in cell]) for a in weighted]
        self.coefficients = algebra.solve(self.matrix, towards)
        self.explained = algebra.dot(self.coefficients, towards)
        inverse = algebra.inverse(self.matrix)
        self.freedom = sum(1 - x * inverse[at][at] for at, x in zip(itertools.count(), penalties))

    def offsets(self, record):
        return [term(record) - x for term, x in zip(self.terms, self.centres, strict=True)]

    def __call__(self, record):
        return self.overall + algebra.dot(self.coefficients, self.offsets(record))

    def leverage(self, query, influences):
        """The variance of the adjustments. `influences` is by case."""
        unmatched = self.offsets(query)
        for case, influence in influences.items():
            own = self.offsets(case.record)
            unmatched = [x - influence * y for x, y in zip(unmatched, own, strict=True)]
        return algebra.dot(unmatched, algebra.solve(self.matrix, unmatched))
