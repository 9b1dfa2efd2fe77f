"""How far one observation strays from the kernel's surface, by marginal likelihood.

See Rasmussen and Williams (2006), section 5.4. The kernel is factored under eight noises side by
side, so that the innermost loop runs over those.
"""

import math

import cython
import numpy as np
from cython.cimports.libc.math import exp, log, sqrt

from cbr.core import budget
from cbr.core.buffers import FLOAT, Buffer

NOISES = np.geomspace(0.01, 1000, 8)
_NOISES = cython.declare(Buffer, Buffer(NOISES, FLOAT))
_INF = cython.declare(cython.double, math.inf)


@cython.final
@cython.cclass
class NoisePrior:
    """What is believed before the neighbours are seen."""

    noise: float
    """The likeliest. If `log_deviation` is 0, it is certain."""
    log_deviation: float
    """The standard deviation of its logarithm."""
    variance: float
    """That of one observation."""
    signal_variance: float
    """How much the kernel's surface varies among the cases, in the kernel's units."""
    prior_count: float
    """How many observations the belief in that variance counts for."""

    def __init__(
        self,
        noise: float,
        log_deviation: float,
        variance: float,
        signal_variance: float,
        prior_count: float,
    ) -> None:
        self.noise, self.log_deviation, self.variance = noise, log_deviation, max(variance, 1e-300)
        self.signal_variance, self.prior_count = signal_variance, prior_count

    def with_variance(self, variance: float) -> "NoisePrior":
        return NoisePrior(
            self.noise, self.log_deviation, variance, self.signal_variance, self.prior_count
        )

    @cython.cfunc
    def scale(self, noise: float, squares: float, observations: float) -> float:
        """The kernel's unit of variance, from the observations' squares in those units."""
        expected = self.variance / (noise + self.signal_variance)
        return (squares + self.prior_count * expected) / (observations + self.prior_count)

    @cython.cfunc
    def likeliest_noise(
        self,
        kernel: Buffer,
        counts: Buffer,
        residuals: Buffer,
        scatter: float,
        repeats: float,
        most_evidence: float,
    ) -> float:
        """The posterior mean of its logarithm.

        `residuals` has a row for each channel. `scatter` is the squares of so many `repeats` about
        their sites' means.
        """
        if not self.log_deviation:
            return self.noise
        found = _factor(kernel, counts, residuals)
        losses, least = found.floats, _INF
        for lane in range(8):
            noise, observations = _NOISES.floats[lane], counts.size + repeats
            scale = self.scale(noise, found.floats[8 + lane] + scatter / noise, observations)
            losses[lane] += repeats * log(noise) + (observations + self.prior_count) * log(scale)
            losses[lane] = (losses[lane] + self.prior_count * log(noise + self.signal_variance)) / 2
            least = min(least, losses[lane])
        evidence = losses[7] - least
        damping = most_evidence / evidence if most_evidence < evidence < _INF else 1.0
        least = _INF
        for lane in range(8):
            prior = log(_NOISES.floats[lane] / self.noise) / self.log_deviation
            losses[lane] = damping * losses[lane] + prior * prior / 2
            least = min(least, losses[lane])
        total = weighed = 0.0
        for lane in range(8):
            chance = exp(least - losses[lane])
            total, weighed = total + chance, weighed + chance * log(_NOISES.floats[lane])
        return exp(weighed / total) if total > 0 else self.noise


@cython.cfunc
def _factor(kernel: Buffer, counts: Buffer, residuals: Buffer) -> Buffer:
    """For each noise the log determinant, and then for each the residuals' quadratic form.

    The determinant is infinite where the kernel with that noise is no covariance.
    """
    size = counts.size
    found, lower = Buffer(16, FLOAT), Buffer(4 * (size + 1) * (size + 2), FLOAT)
    rest = cython.declare(cython.double[8], [0.0] * 8)  # type: ignore[misc, valid-type]
    pivots = cython.declare(cython.double[8], [1.0] * 8)  # type: ignore[misc, valid-type]
    for row in range(size + residuals.size // size):
        if size > 256:
            budget.pause()
        # A channel's residuals are solved for as if they were one more row of the kernel.
        own = lower.floats_from(4 * min(row, size) * (min(row, size) + 1))
        for column in range(min(row + 1, size)):
            above = lower.floats_from(4 * column * (column + 1))
            if row < size:
                given = kernel.floats[column * size + row]
            else:
                given = residuals.floats[(row - size) * size + column]
            for lane in range(8):
                rest[lane] = given
            for at in range(column):
                for lane in range(8):
                    rest[lane] -= own[8 * at + lane] * above[8 * at + lane]
            if column < row:
                for lane in range(8):
                    own[8 * column + lane] = rest[lane] * above[8 * column + lane]
                continue
            for lane in range(8):  # The diagonal holds one over the factor's.
                pivot = rest[lane] + _NOISES.floats[lane] / counts.floats[row]
                own[8 * column + lane] = 1 / sqrt(pivot) if pivot > 0 else 0.0
                pivots[lane] *= max(pivot, 0.0)
        if row < size and (row % 8 == 7 or row == size - 1):  # Before the products can overflow.
            for lane in range(8):
                found.floats[lane] += log(pivots[lane]) if pivots[lane] else _INF
                pivots[lane] = 1
        for at in range(8 * size if row >= size else 0):
            found.floats[8 + at % 8] += own[at] * own[at]
    return found
