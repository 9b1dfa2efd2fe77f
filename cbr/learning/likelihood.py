"""The distance under which the solutions are likeliest, for a Gaussian process with its kernel.

The marginal likelihood (Rasmussen and Williams 2006, chapter 5) is summed over blocks. It makes the
most of few cases, but takes the noise to be normal and the same everywhere. So the more cases there
are, the more the loss leans on the held-out squared error, which assumes nothing.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.learning import kernel_blocks
from cbr.learning.distance_model import SHARED, Distance, DistanceModel, Partials
from cbr.learning.training_set import TrainingSet

STEPS = 25
LAST_STEPS = 13
_FIRST_STEPS = 10
_FEW = 3000  # Of more problems than this, the first stages use only so many.
_EVEN_AT = 1500  # With so many problems, the two losses weigh the same.
_TEMPER = 0.6  # The model is only roughly true, so its evidence counts for less than in full.
_SHARED_PRECISION = np.array([0.1, 0.1, 1, 1])
_SHARED_PACE = 0.5  # The shared parameters take shorter steps than the others.
_LIMIT = 8.0  # No parameter goes further from 0.


class _LossParts(NamedTuple):
    """A number for each of the three sums that the loss is made from."""

    log_determinant: float
    quadratic_form: float
    held_out_error: float


class _Block:
    """One block of problems. `partials` uses the matrices that the last `solve` left."""

    def __init__(
        self, rows: Rows, training: TrainingSet, model: DistanceModel, distance: Distance
    ) -> None:
        self.rows = rows
        self.counts = training.counts[rows]
        self.weights = training.weights[rows, None]
        self.truths = training.centred[rows]
        if self.truths.shape[1] == 2:  # Of two classes, the second column adds nothing.
            self.truths = self.truths[:, :1]
        self.same_stratum = training.same_stratum(rows)
        self.same_group = training.same_group(rows)
        places = distance.manhattan[rows].astype(np.float32)
        self._signs = np.sign(places[:, :, None] - np.ascontiguousarray(places.T))
        """The slopes of the Manhattan distances. They last, as stretching keeps the order."""
        fixed = [term.distances(rows).ravel() for term in model.terms.fixed]
        self._fixed = np.array(fixed, np.float32).reshape(len(fixed), len(rows) ** 2)

    def solve(self, distance: Distance) -> _LossParts:
        from scipy.spatial.distance import pdist, squareform

        euclidean = distance.euclidean[self.rows]
        norms = (euclidean * euclidean).sum(1)
        logs = (2 * euclidean) @ euclidean.T
        logs -= norms
        logs -= norms[:, None]
        if distance.manhattan.size:
            logs -= squareform(pdist(distance.manhattan[self.rows], "cityblock"), checks=False)
        if len(self._fixed):
            logs -= (distance.fixed.astype(np.float32) @ self._fixed).reshape(logs.shape)
        # Numbers near the smallest floats are slow, and make no difference here.
        self._kernel = np.exp(np.maximum(logs, -25, out=logs), out=logs)
        if self.same_stratum is not None:
            self._kernel *= self.same_stratum
        noise = distance.noise / self.counts
        self._inverse, log_determinant = kernel_blocks.inverse(
            self._kernel, noise, is_covariance=True
        )
        self._solved = self._inverse @ self.truths
        self._errors = kernel_blocks.leave_group_out(self._inverse, self.same_group, self._solved)
        return _LossParts(
            log_determinant=log_determinant,
            quadratic_form=float((self._solved * self.truths).sum()),
            held_out_error=float((self.weights * self._errors**2).sum()),
        )

    def partials(self, distance: Distance, factors: _LossParts) -> Partials:
        """The derivatives of the sum of the parts that `solve` gave, each times its factor."""
        inverse, solved, errors = self._inverse, self._solved, self._errors
        pulls = kernel_blocks.leave_group_out(inverse, self.same_group, self.weights * errors)
        pulls = pulls * factors.held_out_error
        if self.same_group is None:
            root = (inverse * np.sqrt((pulls * errors).sum(1) * 2)).astype(np.float32)
            by_kernel = factors.log_determinant * inverse + root @ root.T
        else:
            inner = self.same_group * (pulls @ errors.T)
            by_kernel = factors.log_determinant * inverse + inverse @ (inner + inner.T) @ inverse
        spread = inverse @ pulls + factors.quadratic_form / 2 * solved
        by_kernel -= np.hstack([spread, solved]) @ np.hstack([solved, spread]).T
        by_noise = float(by_kernel.diagonal() @ (1 / self.counts))
        by_kernel *= self._kernel
        single = by_kernel.astype(np.float32)
        euclidean = distance.euclidean[self.rows]
        return Partials(
            manhattan=-2.0 * (self._signs @ single[:, :, None])[:, :, 0].astype(np.float64),
            euclidean=-4 * (by_kernel.sum(1)[:, None] * euclidean - by_kernel @ euclidean),
            fixed=-(self._fixed @ single.ravel()).astype(np.float64),
            noise=by_noise,
        )


class Loss:
    """The negative log posterior of the parameters, on the first `size` problems."""

    def __init__(
        self, training: TrainingSet, model: DistanceModel, start: Floats, size: int
    ) -> None:
        distance = model.at(start)
        blocks = kernel_blocks.split(distance, training.strata, size)
        self._model = model
        self._size = size
        self._blocks = [_Block(rows, training, model, distance) for rows in blocks]
        # Cases of one group agree for reasons that no query shares, which only holding out shows.
        grouped = len(np.unique(training.groups[:size])) < 0.9 * size
        held_out_share = 1.0 if grouped else training.size / (training.size + _EVEN_AT)
        strength = _TEMPER / 2 * max(1, training.truths.shape[1] - 1) ** 0.5
        self._likelihood_weight = strength * (1 - held_out_share)
        self._held_out_weight = strength * held_out_share

    def __call__(self, parameters: Floats) -> tuple[float, Floats]:
        """The loss and its gradient."""
        distance = self._model.at(parameters)
        size = self._size
        parts = [block.solve(distance) for block in self._blocks]
        log_determinant, quadratic_form, error = np.sum(parts, 0) + 1e-12
        loss = self._likelihood_weight * (log_determinant + size * np.log(quadratic_form))
        loss += self._held_out_weight * size * np.log(error)
        factors = _LossParts(
            log_determinant=self._likelihood_weight,
            quadratic_form=self._likelihood_weight * size / quadratic_form,
            held_out_error=self._held_out_weight * size / error,
        )
        gradient = self._model.gradient(distance, self._partials(distance, factors))
        prior = parameters.copy()
        prior[:SHARED] *= _SHARED_PRECISION
        return float(loss + prior @ parameters / 2), gradient + prior

    def _partials(self, distance: Distance, factors: _LossParts) -> Partials:
        manhattan = np.zeros_like(distance.manhattan)
        euclidean = np.zeros_like(distance.euclidean)
        fixed = np.zeros_like(distance.fixed)
        noise = 0.0
        for block in self._blocks:
            partials = block.partials(distance, factors)
            manhattan[block.rows] = partials.manhattan
            euclidean[block.rows] = partials.euclidean
            fixed += partials.fixed
            noise += partials.noise
        return Partials(manhattan, euclidean, fixed, noise)


def _descend(loss: Loss, start: Floats, steps: int, tick: Callable[[], object]) -> Floats:
    from scipy.optimize import minimize

    pace = np.where(np.arange(len(start)) < SHARED, _SHARED_PACE, 1.0)

    def paced(scaled: Floats) -> tuple[float, Floats]:
        value, gradient = loss(scaled * pace)
        tick()
        return value, gradient * pace

    bounds = [(-_LIMIT / each, _LIMIT / each) for each in pace.tolist()]
    options: dict[str, int] = {"maxfun": steps, "maxiter": steps}
    best = minimize(
        paced, start / pace, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )  # type: ignore[call-overload]
    return np.asarray(best.x * pace)


def _stages(problems: int) -> list[tuple[int, int]]:
    """For each stage, how many of the problems it uses and how many steps it takes."""
    if problems > _FEW:  # Some of the problems find the way, and all of them the end of it.
        return [(_FEW, _FIRST_STEPS), (_FEW, _FIRST_STEPS), (problems, LAST_STEPS)]
    if problems > kernel_blocks.SIZE:
        return [(problems, _FIRST_STEPS), (problems, STEPS - _FIRST_STEPS)]
    return [(problems, STEPS)]


def fit(training: TrainingSet, model: DistanceModel, tick: Callable[[], object]) -> Distance:
    """The blocks are drawn anew for each stage, under the distance as it has been learned."""
    parameters = np.zeros(model.size)
    for size, steps in _stages(training.size):
        parameters = _descend(Loss(training, model, parameters, size), parameters, steps, tick)
    return model.at(parameters)
