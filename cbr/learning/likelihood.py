"""The metric under which the solutions are likeliest, for a Gaussian process with it as kernel.

The marginal likelihood (Rasmussen and Williams 2006, chapter 5) is summed over blocks. It makes the
most of few cases, but takes the noise to be normal and the same everywhere. So the more cases there
are, the more the loss leans on the held-out squared error, which assumes nothing.
"""

from collections.abc import Callable

import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.learning import blocks
from cbr.learning.metric import SHARED, Metric, Point
from cbr.learning.sample import Sample

STEPS, LAST_STEPS = 25, 13
_FIRST_STEPS, _FEW = 10, 3000
_EVEN_AT = 1500  # With so many problems, the two losses weigh the same.
_TEMPER = 0.6  # The model is only roughly true, so its evidence counts for less than in full.
_SHARED_PRECISION = np.array([0.1, 0.1, 1, 1])
_SHARED_PACE, _LIMIT = 0.5, 8.0


class _Block:
    def __init__(self, rows: Rows, sample: Sample, metric: Metric, point: Point) -> None:
        self.rows, self.counts, self.weights = rows, sample.counts[rows], sample.weights[rows, None]
        self.truths = sample.centred[rows]
        self.truths = self.truths[:, :1] if self.truths.shape[1] == 2 else self.truths
        self.joined, self.grouped = sample.related(rows)
        places = point.straight[rows].astype(np.float32)
        self._signs = np.sign(places[:, :, None] - np.ascontiguousarray(places.T))
        """Stretching a line keeps its order, so these are the slopes of its distances for good."""
        given = [each.distances(rows).ravel() for each in metric.terms.given]
        self._given = np.array(given, np.float32).reshape(len(given), len(rows) ** 2)

    def solve(self, point: Point) -> tuple[float, float, float]:
        """The log determinant, the quadratic form, and the held-out squared error."""
        from scipy.spatial.distance import pdist, squareform

        square = point.square[self.rows]
        norms = (square * square).sum(1)
        logs = (2 * square) @ square.T
        logs -= norms
        logs -= norms[:, None]
        if point.straight.size:
            logs -= squareform(pdist(point.straight[self.rows], "cityblock"), checks=False)
        if len(self._given):
            logs -= (point.given.astype(np.float32) @ self._given).reshape(logs.shape)
        # Numbers near the smallest floats are slow, and here of no account.
        self._kernel = np.exp(np.maximum(logs, -25, out=logs), out=logs)
        if self.joined is not None:
            self._kernel *= self.joined
        self._inverse, size = blocks.inverse(self._kernel, point.noise / self.counts, sure=True)
        self._solved = self._inverse @ self.truths
        self._errors = blocks.unshared(self._inverse, self.grouped, self._solved)
        fit = float((self._solved * self.truths).sum())
        return size, fit, float((self.weights * self._errors**2).sum())

    def slopes(
        self, point: Point, factors: tuple[float, float, float]
    ) -> tuple[Floats, Floats, Floats, float]:
        """Those of the sum of what `solve` gave, each times its factor, in the point's members."""
        inverse, solved, errors = self._inverse, self._solved, self._errors
        pulls = blocks.unshared(inverse, self.grouped, self.weights * errors) * factors[2]
        if self.grouped is None:
            root = (inverse * np.sqrt((pulls * errors).sum(1) * 2)).astype(np.float32)
            by_kernel = factors[0] * inverse + root @ root.T
        else:
            inner = self.grouped * (pulls @ errors.T)
            by_kernel = factors[0] * inverse + inverse @ (inner + inner.T) @ inverse
        spread = inverse @ pulls + factors[1] / 2 * solved
        by_kernel -= np.hstack([spread, solved]) @ np.hstack([solved, spread]).T
        by_noise = float(by_kernel.diagonal() @ (1 / self.counts))
        by_kernel *= self._kernel
        single, square = by_kernel.astype(np.float32), point.square[self.rows]
        return (
            -2.0 * (self._signs @ single[:, :, None])[:, :, 0].astype(np.float64),
            -4 * (by_kernel.sum(1)[:, None] * square - by_kernel @ square),
            -(self._given @ single.ravel()).astype(np.float64),
            by_noise,
        )


class Loss:
    """The negative log posterior of the parameters, on the first `size` problems."""

    def __init__(self, sample: Sample, metric: Metric, start: Floats, size: int) -> None:
        point = metric.at(start)
        found = blocks.split(point, sample.strata, size)
        self._metric, self._size = metric, size
        self._blocks = [_Block(rows, sample, metric, point) for rows in found]
        # Cases of one group agree for reasons that no query shares, which only holding out shows.
        grouped = len(np.unique(sample.groups[:size])) < 0.9 * size
        self._held_out = 1.0 if grouped else sample.size / (sample.size + _EVEN_AT)
        self._strength = _TEMPER / 2 * max(1, sample.truths.shape[1] - 1) ** 0.5

    def __call__(self, parameters: Floats) -> tuple[float, Floats]:
        point, size = self._metric.at(parameters), self._size
        volume, fit, error = np.sum([block.solve(point) for block in self._blocks], 0) + 1e-12
        likely, held = self._strength * (1 - self._held_out), self._strength * self._held_out
        loss = likely * (volume + size * np.log(fit)) + held * size * np.log(error)
        factors = likely, likely * size / fit, held * size / error
        straight, square = np.zeros_like(point.straight), np.zeros_like(point.square)
        given, noise = np.zeros_like(point.given), 0.0
        for block in self._blocks:
            straight[block.rows], square[block.rows], by_given, by_noise = block.slopes(
                point, factors
            )
            given, noise = given + by_given, noise + by_noise
        prior = parameters.copy()
        prior[:SHARED] *= _SHARED_PRECISION
        slopes = self._metric.gradient(point, straight, square, given, noise)
        return float(loss + prior @ parameters / 2), slopes + prior


def _descend(loss: Loss, start: Floats, steps: int, tick: Callable[[], object]) -> Floats:
    from scipy.optimize import minimize

    pace = np.where(np.arange(len(start)) < SHARED, _SHARED_PACE, 1.0)

    def paced(scaled: Floats) -> tuple[float, Floats]:
        value, slopes = loss(scaled * pace)
        tick()
        return value, slopes * pace

    bounds = [(-_LIMIT / each, _LIMIT / each) for each in pace.tolist()]
    options: dict[str, int] = {"maxfun": steps, "maxiter": steps}
    best = minimize(
        paced, start / pace, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )  # type: ignore[call-overload]
    return np.asarray(best.x * pace)


def fit(sample: Sample, metric: Metric, tick: Callable[[], object]) -> Point:
    """The blocks are drawn anew for each stage, under the metric as it has been learned."""
    parameters, stages = np.zeros(metric.size), [(sample.size, STEPS)]
    if sample.size > blocks.SIZE:
        stages = [(sample.size, _FIRST_STEPS), (sample.size, STEPS - _FIRST_STEPS)]
    if sample.size > _FEW:  # Some of the problems find the way, and all of them the end of it.
        stages = [(_FEW, _FIRST_STEPS), (_FEW, _FIRST_STEPS), (sample.size, LAST_STEPS)]
    for size, steps in stages:
        parameters = _descend(Loss(sample, metric, parameters, size), parameters, steps, tick)
    return metric.at(parameters)
