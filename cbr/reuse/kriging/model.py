"""Kriging's parameters for one set of features: what the schema gives, and the rest from the sums.

With `method = "kriging"`, the weights, the decay and the noise are the schema's or their defaults,
and there is no trend unless it asks. With "auto", whatever the schema leaves out is learned.
"""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from cbr.core.arrays import Floats
from cbr.query.query import FeatureSet, Query
from cbr.reuse.beliefs import PRIOR
from cbr.reuse.kriging.axes import Axis
from cbr.reuse.kriging.noise import NoisePrior
from cbr.reuse.kriging.relevance import Relevance
from cbr.reuse.kriging.statistics import Statistics
from cbr.reuse.kriging.trend import Trend, round_off
from cbr.schema.reuse import DEFAULT_DECAY, DEFAULT_NOISE, DEFAULT_REWARD_NOISE

USUAL_DISTANCE = 0.3  # About that between two values of a feature.
POWER = 0.75  # It keeps the most telling feature from taking all the weight.
ERROR_SHARE, UNEXPLAINED_SHARE = 0.3, 0.2  # The parts of the floor under each share.
LEAST_DISTANCE = 0.002
RIDGE = 2.5  # In observations, on a feature that has all the importance.
USUALLY_UNEXPLAINED, LEAST_RIDGE_FACTOR = 0.2, 1e-6  # See `_ridge_factor`.
NEGLIGIBLE = 0.003  # A share of the variance.
SURE_ERROR = 0.1  # With a larger standard error, a share says too little to drop a feature by.
NOISE_FACTOR = 1.6  # The likely noise, over the ratio of unexplained to explained variance.
NOISE_LOG_DEVIATION = 2.0  # The standard deviation of its logarithm.
VARIANCE_PRIOR_COUNT = 4.0  # How many neighbours the variance of all the cases counts for.


def asked_share(query: Query) -> float:
    """How much of the features' weight the query has values for."""
    if len(query.given) == len(query.schema.features):
        return 1.0
    weights = {name: query.ranking.weight_of(x) for name, x in query.schema.features.items()}
    top = max(weights.values())
    asked = sum(weights[each.name] / top for each in query.feature_set.features)
    return asked / sum(weight / top for weight in weights.values())


def is_weighted(query: Query) -> bool:
    """A weight of 0 only leaves a feature out, and says nothing of the others."""
    return query.schema._has_weights or any(query.ranking.weights.values())


def _learn_weights(relevance: Relevance) -> tuple[list[float], Floats]:
    """Each feature's share of what matters; and its weight, of which the largest is 1.

    A feature without bins counts as the most telling one does. Each gets a floor, for the error of
    its share and for the variance that none explains, which may come of three or more together.
    """
    most = max([0.0, *[x for x in relevance.shares if not math.isnan(x)]])
    shares = [most if math.isnan(x) else x for x in relevance.shares]
    unexplained = max(1 - sum(shares), 0) / len(shares)
    floor = ERROR_SHARE * relevance.error + UNEXPLAINED_SHARE * unexplained
    importance = [(share + floor) ** POWER for share in shares]
    # Where the cases lie close together, a feature needs more weight to count as it should. That
    # holds only as far as it is seen to matter, or one that never varies would get the most.
    least = [LEAST_DISTANCE + USUAL_DISTANCE * (floor / (x + floor)) ** 2 for x in shares]
    weights = np.array(importance) / np.maximum(relevance.distances, least)
    total = sum(importance)
    return [x / total for x in importance], np.maximum((weights / weights.max()).round(6), 1e-6)


def _likely_noise(relevance: Relevance) -> float:
    """From how much of the variance the features may explain. One without bins may explain half."""
    rest = [0.5 if math.isnan(x) else 1 - min(x + relevance.error, 1) for x in relevance.shares]
    unexplained = math.prod(rest) if relevance.can_tell else 0.0
    return round(NOISE_FACTOR * (unexplained + NEGLIGIBLE) / (1 - unexplained + NEGLIGIBLE), 9)


def _penalties(
    relevance: Relevance, importance: list[float], *, by_option: bool
) -> list[tuple[float, float]]:
    """For each feature, the ridge penalty on its levels and on its slope.

    Rewards are mostly luck. So once there are enough to tell, a feature that explains next to none
    of them gets 0, which leaves it out of the trend: its slope would be mere chance.
    """
    may_drop = by_option and relevance.error < SURE_ERROR
    least = min(2 * relevance.error, NEGLIGIBLE) if may_drop else -1
    ridges = [
        RIDGE / max(weight, 1e-9) if share > least else 0.0
        for weight, share in zip(importance, relevance.shares, strict=True)
    ]
    return [(x, x * y) for x, y in zip(ridges, relevance.size_variances, strict=True)]


def _ridge_factor(
    statistics: Statistics,
    axes: list[Axis],
    penalties: list[tuple[float, float]],
    count: float,
    variance: float,
) -> float:
    """A factor on the penalties: below 1 where numbers follow a straight line almost exactly."""
    free = Trend([0.0], count)
    least = [(LEAST_RIDGE_FACTOR * x, LEAST_RIDGE_FACTOR * y) for x, y in penalties]
    free.fit(statistics, [0], axes, least, math.sqrt(variance))
    spare = statistics.cases - 1 - round(free.freedom(), 2)
    if spare < 2 or not 0 < variance < math.inf:
        return 1.0
    unexplained = (1 - free.explained / (variance * count)) * (statistics.cases - 1) / spare
    return float(f"{min(max(unexplained / USUALLY_UNEXPLAINED, LEAST_RIDGE_FACTOR), 1):.3g}")


class Model:
    feature_set: FeatureSet
    """The query's, with the weights that advice goes by."""
    distance: float
    """That between two cases, on average."""
    decay: float
    noise_prior: NoisePrior
    asked: float
    """The query's share of the weight that the parameters are meant for."""

    def __init__(self, statistics: Statistics, query: Query) -> None:
        reuse, given = query.schema.reuse_settings, query.feature_set
        self._statistics, self.is_auto = statistics, reuse.method == "auto"
        self.has_trend = self.is_auto or (reuse.trend and statistics.target == "numbers")
        self._axes = [statistics.axes[column] for column in given.columns.tolist()]
        self._trends: dict[tuple[Sequence[str], bool], Trend] = {}
        relevance = Relevance(statistics, self._axes)
        self._variance = round_off(relevance.variance, relevance.variance)
        self.blend = reuse.blend
        self.is_covariance = given.has_ramps
        """Whether the kernel is sure to be a covariance."""

        self.feature_set, importance = given, given.shares.tolist()
        if self.is_auto and not is_weighted(query):
            importance, weights = _learn_weights(relevance)
            shares, origin = weights / weights.sum(), (given, statistics.target)
            self.feature_set = attrs.evolve(given, weights=weights, shares=shares, origin=origin)
        # An option has too few outcomes near a query, and they are too noisy, to refine weights by.
        self.refines = self.feature_set is not given and not statistics.by_option
        self.distance = max(round(float(self.feature_set.shares @ relevance.distances), 9), 1e-6)

        self._penalties = _penalties(relevance, importance, by_option=statistics.by_option)

        if self.is_auto:
            self.asked, self.decay = 1.0, reuse.decay or 1 / self.distance
            noise = reuse.noise or _likely_noise(relevance)
            log_deviation = 0.0 if reuse.noise else NOISE_LOG_DEVIATION
        else:
            self.asked, decay = asked_share(query), reuse.decay or DEFAULT_DECAY
            self.decay = decay * self.asked
            default = DEFAULT_REWARD_NOISE if statistics.by_option else DEFAULT_NOISE
            # What the query leaves out still moves the solution, and so counts as noise.
            unknown = -math.expm1(-decay * (1 - self.asked) * USUAL_DISTANCE)
            noise, log_deviation = (reuse.noise or default) + unknown, 0.0
        variance = self._variance
        if statistics.by_option:  # A few equal rewards do not show that all are.
            variance = (variance * statistics.cases + 0.25 * 2) / (statistics.cases + 2)
        signal_variance = -math.expm1(-self.decay * self.distance)
        self.noise_prior = NoisePrior(
            noise, log_deviation, variance, signal_variance, VARIANCE_PRIOR_COUNT
        )

    def trend(self, labels: tuple[str, ...], *, sloped: bool = False) -> Trend:
        """That of some classes, or of one option's rewards. Numbers have the one label "".

        Without `has_trend` it is only the mean, unless it is asked to be `sloped`.
        """
        key = labels, sloped or self.has_trend
        if key not in self._trends:
            self._trends[key] = self._fitted(*key)
        return self._trends[key]

    def _fitted(self, labels: tuple[str, ...], sloped: bool) -> Trend:
        statistics = self._statistics
        channels = [statistics.channels.get(label, -1) for label in labels]
        sums, counts = statistics.sums.cells.array, statistics.counts.cells.array
        totals = [sums.item(at, 0) if at >= 0 else 0.0 for at in channels]
        group = channels[0] if statistics.by_option else 0
        count = whole = counts.item(group, 0) if group >= 0 else 0.0
        scale = 1.0
        if statistics.target == "classes":
            count = sum(totals)
            means = [total / (count or 1) for total in totals]
        elif statistics.target == "rewards":
            means = [round_off((totals[0] + PRIOR) / (count + 2 * PRIOR), scale)]
        else:
            scale = math.sqrt(self._variance)
            means = [round_off(statistics.origin + totals[0] / (count or 1), scale)]
        trend = Trend(means, count)
        # A regression over all the classes says nothing of a choice among some of them.
        if sloped and statistics.has_pairs and count == whole > 0:
            penalties = self._penalties
            # A trend that the schema asks for keeps its full penalties, as repeated rows can make a
            # line look exact.
            if statistics.target == "numbers" and (self.is_auto or not self.has_trend):
                factor = _ridge_factor(statistics, self._axes, penalties, count, self._variance)
                penalties = [(factor * x, factor * y) for x, y in penalties]
            trend.fit(statistics, channels, self._axes, penalties, scale)
        return trend
