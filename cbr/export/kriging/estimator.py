"""The one estimator for classes, numbers and rewards.

With S the roots of the sites' counts, `(K + noise / counts)^-1` is `S (S K S + noise)^-1 S`. In
that form a site without cases drops out by itself, and one resolvent serves every noise.
"""

import math
from typing import NamedTuple

import attrs
import numpy as np

from cbr.core.arrays import Floats
from cbr.export import top_k, voting
from cbr.export.contents import Contents
from cbr.export.kriging import resolvent
from cbr.export.kriging.model import Model
from cbr.export.kriging.resolvent import Resolvent
from cbr.export.kriging.sites import Sites
from cbr.export.layout import Slot
from cbr.export.scoring import Comparison, Scan, column
from cbr.export.tensors import Tensor, constant, identity, int64, maximum, minimum, op, ratio, where
from cbr.export.top_k import BARRED
from cbr.reuse.kriging import estimator as engine
from cbr.reuse.kriging import local_weights, noise
from cbr.reuse.kriging.model import NOISE_LOG_DEVIATION, VARIANCE_PRIOR_COUNT
from cbr.schema.reuse import AUTO_NEIGHBOURS, DEFAULT_NOISE

_NOISES = noise.NOISES[:, None]
_LEAST_EXTRA = 0.01  # As in `Cholesky`, which triples it until the kernel is a covariance.
_MUCH_NOISE, _DEFICIT_DEPTH = 100, 24
_SAFE_CURVES = "linear", "exponential", "gaussian"


class Observed(NamedTuple):
    """The first two have a row for each of the top cases."""

    counts: Tensor
    values: Tensor
    """A column for each channel."""
    scatter: Tensor | float = 0.0
    known: Tensor | None = None
    most_evidence: Tensor | None = None
    presence: Tensor | None = None
    """A row for each site."""


class Expected(NamedTuple):
    """What is believed before the neighbours are asked, with a column for each channel."""

    at_sites: Tensor
    at_query: Tensor
    variance: Tensor

    @classmethod
    def of(cls, levels: Tensor, variance: Tensor) -> "Expected":
        """From a row for each site, and a last one for the query."""
        return cls(levels.slice(0, -1, 2), levels.at(-1, 2), variance)


def _keeps_covariance(slot: Slot, scan: Scan) -> bool:
    """Whether the feature's similarity is sure to be positive definite, and so the kernel too."""
    formula, is_lacking = slot.formula, slot in scan.cases.lacking
    if not slot.weight:
        return True
    if is_lacking and slot.feature.missing:
        return False
    if formula.kind == "curve":
        return (
            formula.curve in _SAFE_CURVES and formula.below == formula.above and not formula.never
        )
    if formula.kind == "cycle":
        return formula.below <= formula.period / 2
    return formula.kind in ("ramp", "line", "jaccard")


def _losses(scan: Scan, records: Tensor) -> Tensor:
    """From each record to each site, by feature. The last three axes are those, features second."""
    sites = attrs.evolve(scan.cases, columns=records.slice(0, -1, 2).swapped().unsqueeze(2))
    pairs = Comparison(scan.slots, records, sites)
    losses = pairs.raw + (1 - pairs.worst) * pairs.spans
    if not scan.cases.lacking:
        return losses
    stand_ins = [0.5 if x.feature.missing == "ignore" else x.feature.missing for x in scan.slots]
    has = (~pairs.blank).floats() * (~pairs.missing).floats()
    lost = (1 - column(stand_ins)) * pairs.spans
    return (losses - lost) * has + lost


def _combined(losses: Tensor, rates: Tensor) -> Tensor:
    return (rates.as_row().unsqueeze(2) @ losses).squeeze(3)


class Kriging:
    def __init__(
        self,
        contents: Contents,
        scan: Scan,
        records: Tensor,
        sites: Sites,
        observed: Observed,
        expected: Expected,
        model: Model,
    ) -> None:
        """`records` has a row for each site, and a last one for the query."""
        self._contents, self._scan, self._sites, self._model = contents, scan, sites, model
        self._variance = maximum(expected.variance, 1e-20)
        self._pool(observed)
        self.residuals = (self.truths - expected.at_sites) * sites.real
        self._identity = identity(sites.rows.length(-1))
        parts, rates = _losses(scan, records), scan.rates.unsqueeze(1)
        kernel = self._kernel(_combined(parts, rates))
        self._is_covariance = all(_keeps_covariance(slot, scan) for slot in scan.slots)
        solver = self._resolvent(kernel, self._weights, definite=self._is_covariance)
        self.noise = self._likeliest_noise(solver, observed) if model.noise_varies else model.noise
        self._precisions, distances = self._inverse(kernel, solver), sites.distances
        self.is_refined = constant(0)
        if model.refines:
            features = model.features.unsqueeze(1)
            has_room = sites.size**2 * features <= engine.MOST_CELLS
            self.is_refined = ((features > 1) & (sites.size > 2) & has_room).floats()
            rates *= self._factors(parts, rates, kernel)
            refined = _combined(parts, rates)
            self._precisions = self._inverse(self._kernel(refined))
            distances = where(self.is_refined > 0, refined.at(-1, 2).swapped(), distances)
        self._weigh((-model.decay * distances).exp())
        self.estimates = expected.at_query + self.influences.swapped() @ self.residuals

    def _pool(self, observed: Observed) -> None:
        members = self._sites.members
        self.counts = members @ observed.counts
        self.observations = self.counts.sum(2)
        self.truths = ratio(members @ (observed.counts * observed.values), self.counts)
        self.offsets = observed.values - members.swapped() @ self.truths
        """From its site's mean, each case's."""
        self.scatter = (observed.counts * self.offsets**2).sum(3).sum(2) + observed.scatter
        self._known = observed.known or self.observations
        self._present = observed.presence.sum(2) if observed.presence else self._sites.size
        self.repeats = self._known - self._present
        self._roots = self.counts.sqrt()
        self._weights = self._roots @ self._roots.swapped()

    def _kernel(self, distances: Tensor) -> Tensor:
        distances = distances.slice(0, -1, 2)
        if not self._contents.features.symmetric:
            distances = (distances + distances.swapped()) * 0.5
        powers = distances * (self._identity - 1) * self._model.decay
        return maximum(powers, -20).exp()

    def _resolvent(self, kernel: Tensor, weights: Tensor, *, definite: bool) -> Resolvent:
        reuse = self._contents.schema.reuse_settings
        least_noise = _NOISES.min() if self._model.noise_varies else reuse.noise or DEFAULT_NOISE
        # All the observations seldom meet in one neighbourhood, and then in few sites.
        observations = max(self._contents.most_observations / 5, 2 * AUTO_NEIGHBOURS)
        depth = resolvent.depth_for(observations / least_noise)
        # Rounding must not make an eigenvalue negative.
        return Resolvent(
            (kernel + self._identity * 1e-6) * weights, self._identity, depth, definite=definite
        )

    def _inverse(self, kernel: Tensor, solver: Resolvent | None = None) -> Tensor:
        """As in `Cholesky`, the noise is raised until half of it would make a covariance."""
        if self._is_covariance:
            solver = solver or self._resolvent(kernel, self._weights, definite=True)
            return solver.inverse(self.noise) * self._weights
        real, noises = self._sites.real, ratio(self.noise, self.counts)
        # A site with very much noise stands alone, and is scaled down to where that still shows.
        scales = real / maximum(noises / _MUCH_NOISE, 1).sqrt()
        halved = (
            kernel * (scales @ scales.swapped())
            + self._identity * minimum(noises, _MUCH_NOISE) * 0.5
        )
        needed = 2 * Resolvent(halved, self._identity, _DEFICIT_DEPTH, definite=False).deficit()
        triplings = op("Ceil", maximum(needed / _LEAST_EXTRA, 1).log() / math.log(3))
        extra = where(needed > 0, (triplings * math.log(3)).exp() * _LEAST_EXTRA, 0)
        roots = (self.counts * self.noise / (self.noise + extra * self.counts)).sqrt()
        weights = roots @ roots.swapped()
        return self._resolvent(kernel, weights, definite=False).inverse(self.noise) * weights

    def _scale(self, noise: Tensor | Floats, squares: Tensor) -> Tensor:
        expected = self._variance / (self._model.signal_variance + noise)
        total = squares + self.scatter / noise + VARIANCE_PRIOR_COUNT * expected
        return total / (self._known + VARIANCE_PRIOR_COUNT)

    def _likeliest_noise(self, solver: Resolvent, observed: Observed) -> Tensor:
        determinants, squares = solver.likelihood_terms(_NOISES, self.residuals * self._roots)
        scales = maximum(self._scale(_NOISES, squares) * _NOISES, 1e-30)
        losses = (
            determinants + (self._known + VARIANCE_PRIOR_COUNT) * (scales / scales.at(-1, 2)).log()
        )
        losses += VARIANCE_PRIOR_COUNT * (self._model.signal_variance / _NOISES + 1).log()
        if not self._is_covariance:
            losses = where(solver.deficit() < _NOISES, losses, 1e9)
        losses *= 0.5
        if observed.most_evidence:
            evidence = losses.at(-1, 2) - losses.min(2)
            losses *= observed.most_evidence / maximum(evidence, observed.most_evidence)
        prior: Tensor = (np.log(_NOISES) - self._model.noise.log()) / NOISE_LOG_DEVIATION
        return (constant(np.log(_NOISES).T) @ (prior**2 * -0.5 - losses).softmax(2)).exp()

    def _factors(self, parts: Tensor, rates: Tensor, kernel: Tensor) -> Tensor:
        """As `local_weights.factors`."""
        solved = self._precisions @ self.residuals
        squares = (solved * self.residuals).sum(3).sum(2)
        slopes = (solved * ratio(self._present, squares)) @ solved.swapped() - self._precisions
        pulls = op("Pad", slopes * kernel * (self._identity - 1), int64([0] * 6 + [1, 0]))
        gradients = (parts @ pulls.unsqueeze(4)).sum(2, keep=False) * rates
        gradients *= self._model.decay * 0.5 * self.is_refined * (squares > 1e-30).floats()
        return gradients.clip(-local_weights.LONGEST_STEP, local_weights.LONGEST_STEP).exp()

    def _weigh(self, towards: Tensor) -> None:
        self.influences = self._precisions @ towards
        """A row for each site."""
        self.variance = maximum(1 - (self.influences * towards).sum(2), 0)
        reuse, top = self._contents.schema.reuse_settings, self._sites.top
        if reuse.blend:
            k = self._contents.at_most(self._contents.ranking.k)
            last = top_k.kth(where(top.presence > 0, top.losses, BARRED), k)
            presence = top_k.nearly_within(self._scan, self._sites.losses, last).unsqueeze(3)
            scores = (1 - self._sites.distances) * self._sites.real
            votes = voting.vote_weights(reuse, scores.swapped()).swapped() * self.counts * presence
            self.influences += (ratio(votes, votes.sum(2)) - self.influences) * reuse.blend

    def scale(self) -> Tensor:
        """The kernel's unit of variance, as the neighbours show it."""
        return self._scale(
            self.noise, (self.residuals * (self._precisions @ self.residuals)).sum(2)
        )

    def held_out(self) -> tuple[Tensor, Tensor]:
        """For each site as if it were the query: its guess, and the error to expect."""
        precisions = maximum((self._precisions * self._identity).sum(3), 1e-20)
        return self.truths - self._precisions @ self.residuals / precisions, 1 / precisions.sqrt()
