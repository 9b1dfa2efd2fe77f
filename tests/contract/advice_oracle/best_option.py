"""Each option's chance of having the highest true reward, by a hierarchical normal model.

The true rewards scatter about one common mean, with a spread that is one of `SPREADS`. The common
mean is itself normal, about 0.5 with a deviation of 0.25.
"""

import math
from statistics import NormalDist

from tests.contract.advice_oracle.algebra import dot
from tests.contract.advice_oracle.option import UNTRIED

SPREADS = (0.04, 0.1, 0.17, 0.25, 0.35)
QUANTILES = [NormalDist().inv_cdf((step + 0.5) / 16) for step in range(16)]


def chances(beliefs, variance):
    """`variance` is that of one outcome. A lone option is compared with an untried one."""
    assert len(set(beliefs)) <= 64, "the engine would keep only the most hopeful options"
    if len(beliefs) == 1:
        return [(as_normal(UNTRIED) - as_normal(beliefs[0])).cdf(0)]
    totals = [0.0] * len(beliefs)
    for spread in SPREADS:
        likelihood, rewards = posterior(beliefs, variance, spread)
        for i, reward in enumerate(rewards):
            totals[i] += likelihood * chance_to_beat(reward, rewards[:i] + rewards[i + 1 :])
    return [total / sum(totals) for total in totals]


def as_normal(belief):
    """The normal distribution with a beta distribution's mean and variance."""
    return NormalDist(belief.mean, math.sqrt(belief.mean * (1 - belief.mean) / (belief.size + 1)))


def posterior(beliefs, variance, spread):
    """For one spread: how likely it makes the outcomes, and each option's true reward."""
    observed, precisions, shrinkages = [], [], []
    for belief in beliefs:
        trials = belief.wins + belief.losses
        observed.append(belief.wins / trials if trials else 0.5)
        # An observed mean differs from the common one by the spread, and by its own luck.
        precisions.append(1 / (spread**2 + variance / trials) if trials else 0.0)
        shrinkages.append(variance / (variance + trials * spread**2))

    prior_precision = 1 / 0.25**2
    precision = prior_precision + sum(precisions)
    common = (prior_precision * 0.5 + dot(precisions, observed)) / precision
    misfit = prior_precision * (0.5 - common) ** 2
    misfit += dot(precisions, [(mean - common) ** 2 for mean in observed])
    likelihood = math.sqrt(math.prod(shrinkages) / precision) * math.exp(-misfit / 2)

    rewards = [
        NormalDist(mean + shrinkage * (common - mean), spread * math.sqrt(shrinkage))
        for mean, shrinkage in zip(observed, shrinkages, strict=True)
    ]
    return likelihood, rewards


def chance_to_beat(reward, rivals):
    """The mean over 16 quantiles of the reward. A logistic curve stands in for the normal one."""
    total = 0.0
    for quantile in QUANTILES:
        value = reward.mean + quantile * reward.stdev
        leads = [(value - rival.mean) / rival.stdev for rival in rivals]
        total += math.prod((1 + math.tanh(1.702 * lead / 2)) / 2 for lead in leads)
    return total / len(QUANTILES)
