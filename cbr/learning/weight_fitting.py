"""Weights by gradient on a soft leave-one-out loss.

After neighbourhood components analysis (Goldberger, Roweis, Hinton and Salakhutdinov, 2004): each
anchor case listens to the others in proportion to `exp(-weighted distance)`.
"""

from collections.abc import Sequence

import numpy as np

from cbr.arrays import Floats, Mask, Rows, Singles
from cbr.learning.candidate_measures import Candidate
from cbr.learning.examples import Examples
from cbr.similarity.aggregation import contributions

_NEAR, _FAR = 60, 20
_BLOCK_PAIRS, _BLOCK_CELLS = 1 << 16, 1 << 22
_CELLS = 40_000_000  # Distances held at once.
_FLOOR = 0.03  # Added to each chance, so that a case with a wrong label cannot rule the fit.
_SPARSITY, _RIDGE = 1.5, 0.5  # Fixed against a summed loss, so they matter less as cases grow.
_STEPS = 30


class Neighbourhoods:
    def __init__(self, examples: Examples, anchors: int, seed: int) -> None:
        self.examples, self.anchors = examples, anchors
        self._random = np.random.default_rng(seed)
        partitions = {each: at for at, each in enumerate(dict.fromkeys(examples.table.partitions))}
        self._partitions = np.array([partitions[each] for each in examples.table.partitions])

    def _barred(self, queries: Rows, cases: Rows) -> Mask:
        groups, partitions = self.examples.groups, self._partitions
        barred: Mask = (groups[queries] == groups[cases]) | (
            partitions[queries] != partitions[cases]
        )
        return barred

    def nearest(
        self, candidates: Sequence[Candidate], weights: Floats, count: int
    ) -> tuple[Rows, Singles]:
        """Each anchor's nearest cases in order, and their distances: infinite for a barred one."""
        cases = np.arange(self.examples.table.size)[None]
        pairs = min(_BLOCK_PAIRS, _BLOCK_CELLS // max(1, len(candidates)))
        count, step = min(count, cases.size), max(1, pairs // cases.size)
        rows, found = [], []
        local = np.empty((len(candidates), step, cases.size), np.float32)
        column = weights.astype(np.float32)[:, None, None]
        for start in range(0, self.anchors, step):
            queries = np.arange(start, min(start + step, self.anchors))[:, None]
            for at, candidate in enumerate(candidates):
                local[at, : len(queries)] = candidate(queries, cases)
            # A weighted mean of distances is 1 less that of the similarities.
            distances = contributions(local[:, : len(queries)], column).total
            distances[self._barred(queries, cases)] = np.inf
            rows.append(np.argpartition(distances, count - 1)[:, :count])
            found.append(np.take_along_axis(distances, rows[-1], 1))
        order = np.argsort(np.concatenate(found), kind="stable")
        return np.take_along_axis(np.concatenate(rows), order, 1), np.take_along_axis(
            np.concatenate(found), order, 1
        )

    def sample(self, candidates: Sequence[Candidate], weights: Floats) -> tuple[Rows, Singles]:
        """The nearest cases, and a few of the rest that stand for them all, with log counts."""
        size, queries = self.examples.table.size, np.arange(self.anchors)[:, None]
        felt = np.flatnonzero(weights > 0.01 * weights.max())
        near, _ = self.nearest([candidates[at] for at in felt.tolist()], weights[felt], _NEAR)
        far = self._random.integers(size, size=(self.anchors, _FAR))
        cases = np.concatenate([near, far], axis=1)
        counts = np.zeros(cases.shape, np.float32)
        counts[:, -_FAR:] = np.where(
            (far[:, :, None] == near[:, None]).any(2), -np.inf, np.log(size / _FAR)
        )
        counts[self._barred(queries, cases)] = -np.inf
        return cases, counts


def _loss(
    examples: Examples, targets: Floats, cases: Rows, shares: Singles
) -> tuple[float, Singles]:
    """The loss, and its slope in the log of each share."""
    if examples.numeric:
        spread = (examples.targets - examples.targets.mean()) / (examples.targets.std() or 1)
        truth = (targets - examples.targets.mean()) / (examples.targets.std() or 1)
        guess = (shares * spread[cases]).sum(1)
        error = float(np.mean((guess - truth) ** 2)) + 1e-3
        slope = shares * (spread[cases] - guess[:, None]) * ((guess - truth) / error)[:, None]
        return len(guess) * np.log(error) / 2, slope.astype(np.float32)
    right = shares * (examples.targets[cases] == targets[:, None])
    chance = right.sum(1, keepdims=True)
    return -float(np.log(chance + _FLOOR).sum(dtype=float)), (shares * chance - right) / (
        chance + _FLOOR
    )


def fit(
    around: Neighbourhoods, candidates: Sequence[Candidate], weights: Floats
) -> tuple[Floats, Floats]:
    """Better weights, and how much each candidate's distance varies among neighbours."""
    from scipy.optimize import minimize

    cases, counts = around.sample(candidates, weights)
    usable = np.flatnonzero(np.isfinite(counts).any(1))[
        : max(50, _CELLS // (len(candidates) * cases.shape[1]))
    ]
    if not len(usable):
        return weights, np.ones(len(candidates))
    cases, counts, targets = cases[usable], counts[usable], around.examples.targets[usable]
    distances = np.empty((len(candidates), cases.size), np.float32)
    for at, candidate in enumerate(candidates):
        distances[at] = candidate(usable[:, None], cases).ravel()

    def loss(roots: Floats) -> tuple[float, Floats]:
        logits = counts - ((roots**2).astype(np.float32) @ distances).reshape(cases.shape)
        shares = np.exp(np.maximum(logits - logits.max(1, keepdims=True), -40))
        shares /= shares.sum(1, keepdims=True)
        value, slope = _loss(around.examples, targets, cases, shares)
        penalty = _SPARSITY * roots @ roots + _RIDGE * np.sum(roots**4)
        pull = _SPARSITY + 2 * _RIDGE * roots**2 - distances @ slope.ravel()
        return value + float(penalty), 2 * roots * pull

    start = np.sqrt(np.maximum(weights, 0.01))
    best = minimize(
        loss, start, jac=True, method="L-BFGS-B", options={"maxfun": _STEPS, "maxiter": _STEPS}
    )
    return best.x**2, distances[:, :: 1 + cases.size // 20_000].std(1).astype(float)
