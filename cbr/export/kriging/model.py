"""Kriging's parameters for the features that each query has."""

from cbr.export.contents import Contents
from cbr.export.kriging.statistics import Sums
from cbr.export.scoring import column
from cbr.export.tensors import Tensor, constant, maximum, minimum, ratio, where
from cbr.reuse.kriging import model as engine
from cbr.schema.reuse import DEFAULT_DECAY, DEFAULT_NOISE, DEFAULT_REWARD_NOISE


class Model:
    """The axes are the batch, the features, and one of length 1.

    The other figures have four axes, of which the first is the batch, as the estimator needs them.
    """

    def __init__(self, contents: Contents, sums: Sums, asked: Tensor) -> None:
        """`asked` is 1 for each feature with a weight that the query has."""
        reuse, slots = contents.schema.reuse_settings, sums.axes.slots
        is_auto, by_option = reuse.method == "auto", sums.target == "rewards"
        self.sums, self.asked = sums, asked
        self.has_trend = is_auto or (reuse.trend and sums.target == "numbers")
        self._is_binless = column([x not in (*sums.axes.lines, *sums.axes.labelled) for x in slots])
        self.features = maximum(asked.sum(1), 1)
        self.explained = self._explained()
        given = column([slot.weight for slot in slots])
        given /= given.max()

        learns = is_auto and not contents.is_weighted
        importance, self.weights = self._learned() if learns else (asked * given, asked * given)
        self.importance = ratio(importance, importance.sum(1))
        self.refines = learns and not by_option
        distance = ratio((self.weights * sums.distances).sum(1), self.weights.sum(1))
        self.distance = maximum(distance, 1e-6).unsqueeze(1)

        self.share = ((asked * given).sum(1) / given.sum()).unsqueeze(1)
        """How much of the features' weight the query has values for."""
        self.noise_varies = is_auto and not reuse.noise
        if is_auto:
            self.decay = constant(reuse.decay) if reuse.decay else 1 / self.distance
            self.noise = constant([[[[reuse.noise]]]]) if reuse.noise else self._likely_noise()
        else:
            decay = reuse.decay or DEFAULT_DECAY
            self.decay = self.share * decay
            default = DEFAULT_REWARD_NOISE if by_option else DEFAULT_NOISE
            unknown = 1 - ((self.share - 1) * (decay * engine.USUAL_DISTANCE)).exp()
            self.noise = unknown + (reuse.noise or default)
        self.variance = sums.variance
        if by_option:
            self.variance = (sums.variance * sums.cases + 0.25 * 2) / (sums.cases + 2)
        self.signal_variance = 1 - (-self.decay * self.distance).exp()

    def _explained(self) -> Tensor:
        """Each feature's share of the variance, with the most that it adds to one other."""
        sums, asked = self.sums, self.asked
        if not sums.interactions:
            return sums.shares * asked
        together, error = sums.interactions
        errors = (2 * (self.features + 1).log()).sqrt()
        added = ((together - errors * error) * asked.as_row()).max(2)
        return minimum(sums.shares + maximum(added, 0), 1) * asked

    def _learned(self) -> tuple[Tensor, Tensor]:
        shares = self.explained
        if self._is_binless.any():
            shares += shares.max(1) * self.asked * self._is_binless
        unexplained = maximum(1 - shares.sum(1), 0) / self.features
        floor = engine.ERROR_SHARE * self.sums.error + engine.UNEXPLAINED_SHARE * unexplained
        importance = (shares + floor) ** engine.POWER * self.asked
        least = engine.LEAST_DISTANCE + engine.USUAL_DISTANCE * ratio(floor, shares + floor) ** 2
        return importance, importance / maximum(self.sums.distances, least)

    def _likely_noise(self) -> Tensor:
        rest = 1 - minimum(self.explained + self.sums.error, 1)
        rest = rest * (1 - self._is_binless) + 0.5 * self._is_binless
        can_tell = (maximum(self.sums.can_tell, self._is_binless) * self.asked).max(1)
        unexplained = (where(self.asked > 0, rest, 1).product(1) * can_tell).unsqueeze(1)
        least = engine.NEGLIGIBLE
        return engine.NOISE_FACTOR * (unexplained + least) / ((1 + least) - unexplained)

    def scales(self) -> Tensor:
        """For each group and term, one over the root of its ridge penalty, or 0 to leave it out."""
        sums = self.sums
        scales = (self.importance * (1 / engine.RIDGE)).sqrt()
        if sums.target == "rewards":
            least = where(
                sums.error < engine.SURE_ERROR, minimum(2 * sums.error, engine.NEGLIGIBLE), -1
            )
            scales *= (self.explained > least).floats()
        owners = sums.axes.owners(sums.terms)
        variances = sums.size_variances.take(owners, 0)
        of_sizes = ratio((variances > 0).floats(), variances).sqrt()
        is_size = constant(column([term.bin is None for term in sums.terms])) > 0
        own = where(is_size, of_sizes, (sums.term_sums > 0).floats())
        return scales.take(owners, 1).unsqueeze(1) * own
