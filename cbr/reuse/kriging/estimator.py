"""Kriging: a trend over all the cases, and a Gaussian process for what the nearest ones add to it.

The kernel among the cases is `K = exp(-decay * (1 - similarity))`, and `k` is the same for the
query. The cases' influences are `(K + noise)^-1 k`, so cases that repeat each other share one
weight. Leaving one out has a closed form (Dubrule, 1983).

An estimate is the mean, plus each case's influence times its distance from the mean, plus the
trend's adjustments for how the query differs from those cases.
"""

import math
from typing import NamedTuple

import cython
import numpy as np
from cython.cimports.libc.math import exp, sqrt

from cbr.core.arrays import Floats, Rows
from cbr.core.buffers import FLOAT, INT, Buffer
from cbr.retrieval.scoring import pairwise
from cbr.retrieval.scoring.scorer import Scorer
from cbr.reuse import near_ties, voting
from cbr.reuse.attributions import Attribution
from cbr.reuse.kriging import local_weights
from cbr.reuse.kriging.cholesky import Cholesky, covariances
from cbr.reuse.kriging.model import Model
from cbr.reuse.kriging.noise import NoisePrior
from cbr.reuse.kriging.sites import Sites
from cbr.reuse.kriging.trend import Design, Trend

_NAMED = 10  # How many cases an attribution names.
REFINED_OPTIMISM = 1.15
MOST_CELLS = 2_000_000  # Of the features' distances among the sites, for weights to be refined.


class Observed(NamedTuple):
    """What each case has seen: so many observations, whose mean is a value in one channel."""

    counts: Floats
    values: Floats | None = None
    """None for all 1, as classes are."""
    channels: Rows | None = None
    """None if there is one."""
    scatter: float = 0.0
    """The squares of the observations about their cases' means."""
    known: float | None = None
    """How many observations `scatter` covers. A case with only a mean counts as one."""
    most_evidence: float = math.inf
    """A cap on the log likelihood ratio by which they may favour a low noise."""
    presence: Floats | None = None
    """For each site, how far it belongs to the neighbourhood. None for all in full."""


class HeldOut(NamedTuple):
    """For each site, as if it were the query. The first two have a column for each channel."""

    truths: Floats
    guesses: Floats
    deviations: Floats
    """The error to expect, in the kernel's units."""


@cython.final
@cython.cclass
class Kriging:
    estimates: Floats
    """One for each channel."""
    influences: Floats
    """One for each case."""
    counts: Floats
    """For each site, how many observations it has."""
    observations: float
    noise: float
    variance: float
    """What is left unknown of the query's own place, in the kernel's units."""
    scatter: float
    repeats: float
    """The squares of the observations about their sites' means, and their degrees of freedom."""
    _present: float
    """How many sites there are, if those at the edge count in part."""
    _scorer: Scorer
    _sites: Sites
    _trend: Trend
    _prior: NoisePrior
    _decay: float
    _distances: Buffer
    """From each site to the query, under the weights that the kernel has."""
    _is_refined: cython.bint
    _design: Design
    _channels: cython.Py_ssize_t
    _channel: Buffer
    _value: Buffer
    _truths: Buffer
    """A row for each site, and a column for each channel."""
    _residuals: Buffer
    """The truths less the trend, with a row for each channel."""
    _factor: Cholesky
    _by_site: Buffer
    """The sites' influences."""

    def __init__(
        self,
        scorer: Scorer,
        sites: Sites,
        observed: Observed,
        trend: Trend,
        model: Model,
        prior: NoisePrior | None = None,
    ) -> None:
        self._scorer, self._sites, self._trend = scorer, sites, trend
        self._prior = prior or model.noise_prior
        self._decay, self._channels = model.decay, trend.means.size
        self._design = trend.design(scorer.table, sites.rows, scorer.query.asked)
        own = Buffer(observed.counts, FLOAT)
        counts = self._pool(observed, own)
        self._distances, features = sites.distances, len(scorer.query.asked)
        has_room = sites.size**2 * features <= MOST_CELLS
        self._is_refined = model.refines and features > 1 and sites.size > 2 and has_room
        if self._is_refined:
            parts = pairwise.distances_by_feature(scorer.comparer, sites.rows.array)
            apart = local_weights.combined(parts, np.ones(features))
        else:
            parts, apart = None, pairwise.distances(scorer.comparer, sites.rows.array)
        kernel = Buffer(covariances(apart, self._decay), FLOAT)
        beyond_sites = self.repeats + (self._present - sites.size)
        self.noise = self._prior.likeliest_noise(
            kernel, counts, self._residuals, self.scatter, beyond_sites, observed.most_evidence
        )
        noises = self.noise / self.counts
        self._factor = Cholesky(kernel.array, noises, model.is_covariance)
        if parts is not None:
            self._factor = Cholesky(self._refined(parts, kernel), noises, model.is_covariance)
        self._weigh(own, counts, model.blend)
        self._estimate()

    @cython.cfunc
    def _pool(self, observed: Observed, own: Buffer) -> Buffer:
        """Find each site's truths and residuals. Gives the sites' counts."""
        site, size, width = self._sites.site.ints, self._sites.size, self._channels
        values, channels = observed.values, observed.channels
        self._value = Buffer(np.ones(own.size) if values is None else values, FLOAT)
        self._channel = Buffer(np.zeros(own.size, INT) if channels is None else channels, INT)
        self._truths = Buffer(np.zeros((size, width)), FLOAT)
        counts, truths = Buffer(size, FLOAT), self._truths.floats
        value, channel, observations = self._value.floats, self._channel.ints, 0.0
        for case in range(own.size):
            counts.floats[site[case]] += own.floats[case]
            observations += own.floats[case]
        for case in range(own.size):
            share = own.floats[case] / counts.floats[site[case]]
            truths[site[case] * width + channel[case]] += share * value[case]
        self.counts, self.observations, self.scatter = counts.array, observations, observed.scatter
        self._present = size if observed.presence is None else observed.presence.sum()
        self.repeats = (observations if observed.known is None else observed.known) - self._present
        for case in range(own.size if own.size > size else 0):
            for at in range(width):
                off = (value[case] if at == channel[case] else 0) - truths[site[case] * width + at]
                self.scatter += own.floats[case] * off * off

        self._residuals = Buffer(np.empty((width, size)), FLOAT)
        for at in range(width):
            for one in range(size):
                level = self._trend.at(self._design, one, at)
                self._residuals.floats[at * size + one] = truths[one * width + at] - level
        return counts

    @cython.cfunc
    def _refined(self, parts: Floats, kernel: Buffer) -> Floats:
        """Take weights that suit these sites, and give the kernel under them."""
        scorer, sites = self._scorer, self._sites
        factors = local_weights.factors(
            parts, kernel, self._factor, self._residuals.array, self._decay, self._present
        )
        local = sites.top.local
        if local is None or sites.size < len(sites.top.rows):
            local = scorer.similarities(sites.rows.array)
        self._distances = Buffer(
            local_weights.to_query(scorer.query.feature_set, factors, local), FLOAT
        )
        return covariances(local_weights.combined(parts, factors), self._decay)

    @cython.cfunc
    def _weigh(self, own: Buffer, counts: Buffer, blend: float) -> None:
        sites = self._sites
        towards = Buffer(sites.size, FLOAT)
        for at in range(sites.size):
            towards.floats[at] = exp(-self._decay * self._distances.floats[at])
        self._by_site = Buffer(self._factor.solve(towards.array), FLOAT)
        known, influences = 0.0, Buffer(own.size, FLOAT)
        for at in range(sites.size):
            known += self._by_site.floats[at] * towards.floats[at]
        for case in range(own.size):
            site = sites.site.ints[case]
            share = own.floats[case] / counts.floats[site]
            influences.floats[case] = self._by_site.floats[site] * share
        self.variance, self.influences = max(1 - known, 0.0), influences.array
        if blend:
            scores, query = sites.top.scores, self._scorer.query
            votes = voting.vote_weights(query.schema, scores) * own.array
            votes *= near_ties.presence(scores, query.ranking.k)
            self.influences += blend * (votes / votes.sum() - self.influences)
            self._by_site = Buffer(np.bincount(sites.site.array, self.influences), FLOAT)

    @cython.cfunc
    def _estimate(self) -> None:
        size, found = self._sites.size, Buffer(self._channels, FLOAT)
        for at in range(self._channels):
            found.floats[at] = self._trend.at(self._design, size, at)
            for one in range(size):
                found.floats[at] += (
                    self._by_site.floats[one] * self._residuals.floats[at * size + one]
                )
        self.estimates = found.array

    def scale(self) -> float:
        """The kernel's unit of variance, as the neighbours show it."""
        squares = self._factor.norm(self._residuals) + self.scatter / self.noise
        return self._prior.scale(self.noise, squares, self._present + self.repeats)

    def optimism(self) -> float:
        """How much larger a new case's squared error is than a held-out neighbour's.

        The trend was fitted to the neighbours too, which Akaike's final prediction error (1969)
        corrects for. Refined weights were also fitted to them, and add a fixed factor.
        """
        count, freedom = self._trend.count, self._trend.freedom()
        of_trend = (count + freedom) / max(count - freedom, 1.0) if freedom else 1.0
        return of_trend * (REFINED_OPTIMISM if self._is_refined else 1.0)

    def sampling_variance(self) -> float:
        """What the neighbours' own noise adds, where one observation has a variance of 1."""
        counts, total = Buffer(self.counts, FLOAT), 0.0
        for at in range(counts.size):
            total += self._by_site.floats[at] ** 2 / counts.floats[at]
        return total

    def trend_variance(self) -> float:
        """What the trend's own error adds, where one observation has a variance of 1."""
        rest = 1.0
        for at in range(self._sites.size):
            rest -= self._by_site.floats[at]
        unmatched = self._trend.unmatched(self._design, self._by_site)
        return rest * rest / (self._trend.count + 1) + self._trend.leverage(unmatched)

    def held_out(self) -> HeldOut:
        size, width = self._sites.size, self._channels
        precisions = Buffer(self._factor.precisions(), FLOAT)
        guesses = Buffer(np.empty((size, width)), FLOAT)
        for at in range(width):
            solved = Buffer(self._factor.solve(self._residuals.array[at]), FLOAT)
            for one in range(size):
                error = solved.floats[one] / precisions.floats[one]
                guesses.floats[one * width + at] = self._truths.floats[one * width + at] - error
        for one in range(size):
            precisions.floats[one] = 1 / sqrt(precisions.floats[one])
        return HeldOut(self._truths.array, guesses.array, precisions.array)

    def attribution(
        self, channel: cython.Py_ssize_t, low: float = 0, unit: float = 1
    ) -> Attribution:
        """One channel's estimate as a sum, in units where 0 is `low` and 1 is `unit` above it."""
        mean, influences = self._trend.means.floats[channel], Buffer(self.influences, FLOAT)
        terms = []
        for case in range(influences.size):
            value = self._value.floats[case] if self._channel.ints[case] == channel else 0.0
            terms.append(unit * influences.floats[case] * (value - mean))
        shifts = self._trend.adjustments(
            self._trend.unmatched(self._design, self._by_site), channel
        )
        return Attribution.of(
            self._scorer.table,
            self._sites.top.rows,
            terms,
            low + unit * mean,
            features=self._scorer.query.feature_set.names[: shifts.size],
            adjustments=[unit * shifts.floats[at] for at in range(shifts.size)],
            named=_NAMED,
        )
