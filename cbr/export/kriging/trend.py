"""The ridge regression over all the cases of each group, for the features that a query has.

For a query with every feature it is the same each time, and the runtime works it out as it loads
the model. So the regression that runs with each query has only the terms of the partial ones.
"""

import functools
import operator
from collections.abc import Callable

import numpy as np

from cbr.export.contents import Contents
from cbr.export.kriging import resolvent
from cbr.export.kriging.model import Model
from cbr.export.kriging.resolvent import Resolvent
from cbr.export.scoring import column
from cbr.export.tensors import Tensor, constant, identity, int64, op, ratio, where
from cbr.reuse.kriging import model as engine

_DEEPEST = 23  # float32 could not tell smaller eigenvalues from 0.


class _Ridge:
    """A fit on the terms that are in use. Each is scaled so that its penalty is 1."""

    def __init__(self, contents: Contents, model: Model, scales: Tensor, *, of_all: bool) -> None:
        """With `of_all`, it keeps even the terms whose scales are 0."""
        sums, size = model.sums, int64([len(model.sums.terms)])
        self._terms = int64(range(len(sums.terms)))
        if not of_all:
            used = scales.max(0).max(1).reshape(-1) + np.eye(1, len(sums.terms))[0]
            self._terms = op("NonZero", used > 0).squeeze(0)
            size = self._terms.length(0)
        self._scales = scales.take(self._terms, 2)
        self._matrix = sums.products(self._terms) * (self._scales @ self._scales.swapped())
        self._towards = sums.towards.take(self._terms, 1) * self._scales
        # Numbers that follow a line almost exactly have next to no penalty.
        is_eased = sums.target == "numbers" and contents.schema.reuse_settings.method == "auto"
        depth = resolvent.depth_for(3 * contents.most_observations / engine.RIDGE, _DEEPEST)
        self._resolvent = Resolvent(self._matrix, identity(size), _DEEPEST if is_eased else depth)
        penalty = self._eased_penalty(model) if is_eased else constant(1)
        self._inverse = self._resolvent.inverse(penalty)
        solved = self._solve(self._inverse, penalty, 2 if is_eased else 0) * self._scales
        is_used = self._terms.floats().equals(column(range(len(sums.terms)))).floats()
        self.coefficients = is_used @ solved
        self.freedom = self._freedom(self._inverse)

    def _solve(self, inverse: Tensor, penalty: Tensor, refinements: int) -> Tensor:
        solved = inverse @ self._towards
        for _ in range(refinements):
            solved += inverse @ (self._towards - self._matrix @ solved - penalty * solved)
        return solved

    def _freedom(self, inverse: Tensor) -> Tensor:
        return (self._matrix * inverse).sum(-1).sum(-2)

    def _eased_penalty(self, model: Model) -> Tensor:
        """As `_ridge_factor` in the engine."""
        sums, least = model.sums, constant(engine.LEAST_RIDGE_FACTOR)
        inverse = self._resolvent.inverse(least)
        solved = self._solve(inverse, least, 2)
        explained = (solved * (2 * self._towards - self._matrix @ solved)).sum(-2)
        spare = sums.cases - 1 - self._freedom(inverse)
        unexplained = 1 - ratio(explained, sums.variance * sums.counts)
        factor = ratio(unexplained * (sums.cases - 1), spare * engine.USUALLY_UNEXPLAINED)
        return where(
            (spare > 1.5) & (sums.variance > 0), factor.clip(engine.LEAST_RIDGE_FACTOR, 1), 1
        )

    def leverage(self, unmatched: Tensor) -> Tensor:
        some = unmatched.take(self._terms, 2) * self._scales
        return (some * (self._inverse @ some)).sum(-2)


class Trend:
    """What the regression adds to the means."""

    def __init__(self, contents: Contents, model: Model) -> None:
        self._sums = sums = model.sums
        self._fits: list[tuple[Tensor | float, _Ridge]] = []
        if contents.learning:
            self._fits.append((1.0, _Ridge(contents, model, model.scales(), of_all=False)))
        else:
            weighted = column([slot.weight > 0 for slot in sums.axes.slots])
            whole = Model(contents, sums, constant(weighted[None]))
            is_whole = model.asked.sum(1).equals(weighted.sum()).floats().unsqueeze(1)
            self._fits.append((is_whole, _Ridge(contents, whole, whole.scales(), of_all=True)))
            self._fits.append(
                (1.0, _Ridge(contents, model, model.scales() * (1 - is_whole), of_all=False))
            )
        self.coefficients = self._summed(lambda fit: fit.coefficients)
        self.freedom = self._summed(lambda fit: fit.freedom)

    def _summed(self, figure: Callable[[_Ridge], Tensor]) -> Tensor:
        return functools.reduce(operator.add, (figure(fit) * share for share, fit in self._fits))

    def design(self, columns: Tensor) -> Tensor:
        """Some records' terms about their means: a row for each term, and a column for each."""
        sums = self._sums
        return sums.axes.read(columns, sums.terms) - ratio(sums.term_sums, sums.counts)

    def leverage(self, design: Tensor, influences: Tensor) -> Tensor:
        """For how far the query lies from the means, beyond what the sites make up."""
        unmatched = design.at(-1, 3) - design.slice(0, -1, 3) @ influences
        return self._summed(lambda fit: fit.leverage(unmatched))


def of(contents: Contents, model: Model) -> Trend | None:
    return Trend(contents, model) if model.has_trend and model.sums.terms else None
